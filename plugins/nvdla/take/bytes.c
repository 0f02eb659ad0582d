/* Layers of bytes, read backwards from the node that rounds them. */
#include <math.h>

#include "tables.h"
#include "take.h"

enum { X, MULTIPLIER, OFFSET, SHIFT, Y, Y_MULTIPLIER };

static onncc_node *producer_of(value *x)
{
    return onncc_value_producer(underlying(x));
}

static const char *rounding_of(const onncc_node *requantise)
{
    return onncc_node_text(requantise, "rounding", "down");
}

static bool rounds_to_nearest(const onncc_node *requantise)
{
    return strncmp(rounding_of(requantise), "half", 4) == 0;
}

/* Reading a requantise */

static double listed_number(const onncc_node *node, size_t input, int64_t index)
{
    const value *numbers = onncc_node_input(node, input);
    return onncc_value_element(numbers, index % onncc_type_elements(onncc_value_type(numbers)));
}

static double scale_by(const onncc_node *node, size_t input, int64_t index)
{
    return ldexp(listed_number(node, input, index), -((int)listed_number(node, SHIFT, index) & 63));
}

/* From the offset to the stored result, which SDP rounds to the nearest. */
static double stored_offset(const onncc_node *node, double offset)
{
    return offset + (double)onncc_node_int(node, "zero", 0) -
           storage_offset(dtype_of(onncc_node_output(node, 0))) -
           (rounds_to_nearest(node) ? 0 : 0.5);
}

static bool has_constant_numbers(const onncc_node *node)
{
    for (size_t i = MULTIPLIER; i < onncc_node_input_count(node); i++)
        if (i != Y && !onncc_value_data(onncc_node_input(node, i)))
            return false;
    return true;
}

/* Whether each of its numbers is one for all, or one for each position of this axis. */
static bool varies_only_along(const onncc_node *node, int axis)
{
    const onncc_type *result = onncc_value_type(onncc_node_output(node, 0));
    for (size_t i = MULTIPLIER; i < onncc_node_input_count(node); i++) {
        const onncc_type *type = onncc_value_type(onncc_node_input(node, i));
        int own = axis - (result->rank - type->rank);
        if (i != Y && onncc_type_elements(type) > 1 &&
            (own < 0 || type->dims[own] != onncc_type_elements(type)))
            return false;
    }
    return true;
}

extent requantise_extent(const offer *o)
{
    extent all = {1, 1, 1, 1};
    for (size_t i = MULTIPLIER; i <= SHIFT; i++) {
        extent own = extent_within(input_of(o, i), o->type);
        all =
            (extent){(int32_t)most(all.batch, own.batch), (int32_t)most(all.channels, own.channels),
                     (int32_t)most(all.height, own.height), (int32_t)most(all.width, own.width)};
    }
    return all;
}

void read_requantise_at(const offer *o, int32_t channel, int32_t y, int32_t x, double *scale,
                        double *offset)
{
    double numbers[SHIFT + 1];
    for (size_t i = MULTIPLIER; i <= SHIFT; i++)
        numbers[i] =
            element_at(input_of(o, i), extent_within(input_of(o, i), o->type), channel, y, x);
    *scale = ldexp(numbers[MULTIPLIER], -((int)numbers[SHIFT] & 63));
    *offset = stored_offset(o->node, ldexp(numbers[OFFSET], -((int)numbers[SHIFT] & 63)));
}

static int32_t stored_bound(const onncc_node *node, const char *name)
{
    return (int32_t)(onncc_node_int(node, name, 0) -
                     storage_offset(dtype_of(onncc_node_output(node, 0))));
}

rescaling bounds_of_requantise(const offer *o, int32_t count)
{
    rescaling r = new_rescaling(o, count);
    r.min = stored_bound(o->node, "min");
    r.max = stored_bound(o->node, "max");
    r.is_exact = !rounds_to_nearest(o->node);
    return r;
}

/* With the term at `main` as the source, and the other, if there is one, as the addend. Each number
 * serves `phases` channels. False if the addend's scale is not the same for all. */
static bool read_terms(const offer *o, size_t main, int32_t phases, rescaling *r)
{
    size_t other = Y - main;
    r->addend = input_of(o, other);
    r->addend_scale = r->addend ? scale_by(o->node, other + 1, 0) : 0;
    for (int32_t i = 0; i < r->count; i++) {
        r->scales[i] = scale_by(o->node, main + 1, i / phases);
        r->offsets[i] = stored_offset(o->node, scale_by(o->node, OFFSET, i / phases));
        if (!r->addend)
            continue;
        r->offsets[i] += r->addend_scale * storage_offset(dtype_of(r->addend));
        if (fabs(scale_by(o->node, other + 1, i / phases) - r->addend_scale) > 1e-4)
            return false;
    }
    return true;
}

/* Products with weights */

static bool is_product(const onncc_node *node)
{
    return onncc_node_is(node, "conv") || onncc_node_is(node, "matmul") ||
           onncc_node_is(node, "conv_transpose");
}

static bool comes_from_clamp(const onncc_node *node)
{
    for (size_t i = 0; onncc_node_origin(node, i); i++)
        if (strstr(onncc_node_origin(node, i)->op, "Clip"))
            return true;
    return false;
}

/* A quantised model rounds a convolution's result to bytes before it adds that to a tensor. SDP can
 * do both only without the rounding and its saturation, so they must not stand for an activation.
 */
static onncc_node *sum_after(const offer *o)
{
    onncc_node *sum = onncc_value_only_user(onncc_node_output(o->node, 0));
    int64_t zero = onncc_node_int(o->node, "zero", 0) - storage_offset(o->type->dtype);
    bool only_rounds = stored_bound(o->node, "min") <= -INT8_MAX &&
                       stored_bound(o->node, "max") == INT8_MAX && zero > -INT8_MAX &&
                       zero < INT8_MAX && rounds_to_nearest(o->node) && !comes_from_clamp(o->node);
    if (!only_rounds || !onncc_option_bool(o->job, "fuse") ||
        onncc_option_bool(o->job, "saturate") || !onncc_node_is(sum, "requantise") ||
        !onncc_node_input(sum, Y) || !has_constant_numbers(sum) || !varies_only_along(sum, -1) ||
        !rounds_to_nearest(sum))
        return NULL;
    const onncc_type *type = onncc_value_type(onncc_node_output(sum, 0));
    return is_byte(type->dtype) && type->rank == o->type->rank &&
                   onncc_type_elements(type) == onncc_type_elements(o->type)
               ? sum
               : NULL;
}

static bool take_with_sum(const offer *o, const product *p, rescaling first)
{
    offer whole = *o;
    if (first.addend || !is_plain_product(p) || !(whole.node = sum_after(o)))
        return false;
    whole.type = onncc_value_type(onncc_node_output(whole.node, 0));
    rescaling second = bounds_of_requantise(&whole, 1);
    read_terms(&whole, input_of(&whole, X) == onncc_node_output(o->node, 0) ? X : Y, 1, &second);
    if (refuses_operand(&whole, second.addend))
        return false;
    rescaling both = bounds_of_requantise(&whole, first.count);
    both.addend = second.addend, both.addend_scale = second.addend_scale;
    for (int32_t i = 0; i < both.count; i++) {
        both.scales[i] = first.scales[i] * *second.scales;
        both.offsets[i] =
            (first.offsets[i] + storage_offset(o->type->dtype)) * *second.scales + *second.offsets;
    }
    whole.b = onncc_builder_before(whole.node);
    onncc_builder_absorb(whole.b, o->node);
    onncc_builder_absorb(whole.b, onncc_value_producer(input_of(o, X)));
    value *result = add_rescaled(&whole, p->d, both);
    return result && !conclude(&whole, result);
}

static const char *take_product(offer *o, size_t main)
{
    const onncc_node *sums = onncc_value_producer(input_of(o, main));
    value *addend = input_of(o, Y - main);
    const char *wrong = refuses_product(o, sums);
    if (wrong || (addend && (wrong = refuses_operand(o, addend))))
        return wrong;
    if (!varies_only_along(o->node, onncc_node_is(sums, "matmul") ? o->type->rank - 1 : 1) ||
        onncc_type_elements(onncc_value_type(input_of(o, main))) != onncc_type_elements(o->type))
        return "SDP rescales a product's sums only by channel";
    product p = read_product(o, sums);
    rescaling r = bounds_of_requantise(o, p.d.l.result.channels);
    if (!read_terms(o, main, p.d.l.phases, &r) || (addend && !is_plain_product(&p)))
        return "SDP cannot add this tensor to these sums";
    const value *bias = onncc_node_input(sums, 2);
    for (int32_t i = 0; bias && i < r.count; i++)
        r.offsets[i] += onncc_value_element(bias, i / p.d.l.phases) * r.scales[i];
    if (take_with_sum(o, &p, r))
        return NULL;
    value *result = finish_product(o, &p, add_rescaled(o, p.d, r));
    return result ? conclude(o, result) : BEYOND_SDP;
}

/* Products of two tensors */

typedef struct {
    value *bytes;
    int32_t zero; /* as stored */
} factor;

/* The core takes the zero point off each factor first, in a requantise of its own. */
static bool read_factor(value *x, factor *f)
{
    const onncc_node *centring = is_byte(dtype_of(x)) ? NULL : onncc_value_producer(x);
    double moved = 0;
    if (onncc_node_is(centring, "requantise") && onncc_node_input_count(centring) == Y &&
        has_constant_numbers(centring) && varies_only_along(centring, -1) &&
        scale_by(centring, MULTIPLIER, 0) == 1) {
        x = onncc_node_input(centring, X);
        moved = scale_by(centring, OFFSET, 0) + (double)onncc_node_int(centring, "zero", 0);
        if (moved != floor(moved) ||
            (double)onncc_node_int(centring, "max", 0) <
                127 + storage_offset(dtype_of(x)) + moved ||
            (double)onncc_node_int(centring, "min", 0) > storage_offset(dtype_of(x)) - 128 + moved)
            return false;
    }
    *f = (factor){x, (int32_t)-moved - storage_offset(dtype_of(x))};
    return is_byte(dtype_of(x)) && !onncc_value_data(x) && f->zero >= INT8_MIN &&
           f->zero <= INT8_MAX;
}

/* Only Y can take a zero point off an operand. Without Y, that is done first, at a coarser scale.
 */
static double set_second_factor(offer *o, draft *d, factor f)
{
    stage *s = &d->l.stages[f.zero && o->config->y_rate ? DLA_Y : DLA_X2];
    s->fields = (dla_sdp_stage){1, 0, DLA_USES_MUL};
    double coarser = 1;
    if (f.zero && o->config->y_rate) {
        s->fields.mul_in = (dla_convertor){1, 0, 1, f.zero};
    } else if (f.zero) {
        coarser = (double)most(INT8_MAX - f.zero, f.zero - INT8_MIN) / INT8_MAX;
        rescaling r = new_rescaling(o, 1);
        *r.scales = 1 / coarser, *r.offsets = -f.zero / coarser;
        const onncc_type *type = onncc_value_type(f.bytes);
        f.bytes = reshape_like(o->b, add_rescaled(o, pointwise_draft(o, f.bytes), r), type);
    }
    set_tensor_operand(o, d, s, f.bytes);
    return coarser;
}

static const char *take_tensor_product(offer *o, const onncc_node *multiplying)
{
    factor sides[2];
    if (!read_factor(onncc_node_input(multiplying, X), &sides[0]) ||
        !read_factor(onncc_node_input(multiplying, MULTIPLIER), &sides[1]) ||
        onncc_node_input_count(multiplying) != Y || !varies_only_along(o->node, -1) ||
        !onncc_value_data(onncc_node_input(multiplying, OFFSET)) ||
        !onncc_value_data(onncc_node_input(multiplying, SHIFT)) ||
        listed_number(multiplying, OFFSET, 0) != 0 || listed_number(multiplying, SHIFT, 0) != 0)
        return "SDP multiplies two tensors of bytes, with one scale";
    size_t main =
        onncc_type_elements(onncc_value_type(sides[0].bytes)) != onncc_type_elements(o->type);
    if (!same_extent(extent_of(sides[main].bytes), extent_of_type(o->type)))
        return "SDP broadcasts only one of two tensors";
    const char *wrong = refuses_operand(o, sides[!main].bytes);
    if (wrong)
        return wrong;
    onncc_builder_absorb(o->b, multiplying);
    rescaling r = bounds_of_requantise(o, 1);
    read_terms(o, X, 1, &r);
    draft d = pointwise_draft(o, sides[main].bytes);
    /* The factor of 64 keeps fractions of the offset. */
    d.l.stages[DLA_X1].fields = (dla_sdp_stage){1,
                                                DLA_ALU_SUM,
                                                DLA_USES_ALU | DLA_USES_MUL,
                                                .operand_precision = DLA_INT16,
                                                .alu_operand = -sides[main].zero,
                                                .mul_operand = 64};
    d.l.out = convertor_for(*r.scales * set_second_factor(o, &d, sides[!main]) / 64, *r.offsets);
    return conclude(o, add_clamp(o, add_draft(o, &d), r.min, r.max));
}

/* Rescaling and adding bytes */

static const char *take_by_element(offer *o)
{
    extent e = extent_of_type(o->type);
    value *x = input_of(o, X);
    if (input_of(o, Y) || requantise_extent(o).batch > 1 || o->type->rank > 4 ||
        !same_extent(extent_of(x), e))
        return "SDP's constants are the same for each item, and have a scale for each element only "
               "alone";
    rescaling r = bounds_of_requantise(o, (int32_t)(e.channels * area_of(e)));
    for (int32_t i = 0; i < r.count; i++) {
        read_requantise_at(o, i / e.width / e.height, i / e.width % e.height, i % e.width,
                           &r.scales[i], &r.offsets[i]);
        r.offsets[i] += r.scales[i] * storage_offset(dtype_of(x));
    }
    value *result = add_rescaled(o, pointwise_draft(o, x), r);
    return result ? conclude(o, result) : BEYOND_SDP;
}

static const char *take_sum(offer *o)
{
    extent whole = extent_of_type(o->type);
    if (!varies_only_along(o->node, o->type->rank > 1))
        return take_by_element(o);
    rescaling r = bounds_of_requantise(o, varies_only_along(o->node, -1) ? 1 : whole.channels);
    for (size_t main = X; main < onncc_node_input_count(o->node); main += Y) {
        value *x = input_of(o, main);
        if (!is_byte(dtype_of(x)) || onncc_value_data(x) || !same_extent(extent_of(x), whole) ||
            !read_terms(o, main, 1, &r) || (r.addend && refuses_operand(o, r.addend)))
            continue;
        for (int32_t i = 0; i < r.count; i++)
            r.offsets[i] += r.scales[i] * storage_offset(dtype_of(x));
        value *result = add_rescaled(o, pointwise_draft(o, x), r);
        if (result)
            return conclude(o, result);
    }
    return "SDP adds bytes with one scale to bytes with a scale for each channel";
}

const char *take_requantise(offer *o)
{
    if (!has_constant_numbers(o->node))
        return "SDP rescales only by constants";
    if (strcmp(rounding_of(o->node), "toward_zero") == 0 &&
        onncc_node_int(o->node, "min", 0) < onncc_node_int(o->node, "zero", 0))
        return "SDP cannot round toward zero";
    for (size_t main = X; main < onncc_node_input_count(o->node); main += Y)
        if (is_product(onncc_value_producer(input_of(o, main))))
            return take_product(o, main);
    const char *wrong = refuses_tensor(o, o->type);
    const onncc_node *source = producer_of(input_of(o, X));
    if (wrong || is_byte(dtype_of(input_of(o, X))) || input_of(o, Y))
        return wrong ? wrong : take_sum(o);
    if (onncc_node_is(source, "integer_softmax") && varies_only_along(o->node, -1))
        return take_byte_softmax(o, source);
    if (onncc_node_is(source, "sum_pool") && requantise_extent(o).batch == 1 &&
        (varies_only_along(o->node, -1) ||
         same_extent(extent_of(onncc_node_output(source, 0)), extent_of_type(o->type))))
        return take_byte_average(o, source);
    if (onncc_node_is(source, "requantise") && source == onncc_value_producer(input_of(o, X)))
        return take_tensor_product(o, source);
    return "it rounds numbers that the host has made";
}

/* Tables */

/* Y does the output convertor's rounding in its place, so that the table is read at whole steps. */
static bool round_in_y(layer *l)
{
    dla_sdp_stage *y = &l->stages[DLA_Y].fields;
    double zero = ldexp(-(double)l->out.offset * l->out.scale, -l->out.truncate);
    stage *x2 = &l->stages[DLA_X2];
    double rest = (zero - round(zero)) * ldexp(1.0 / l->out.scale, l->out.truncate);
    if (y->enable || (x2->fields.enable && fabs(zero - round(zero)) > 1.0 / 32) ||
        !(fabs(rest) <= INT16_MAX))
        return false;
    if (!x2->fields.enable)
        x2->fields = (dla_sdp_stage){1, DLA_ALU_SUM, DLA_USES_ALU, .operand_precision = DLA_INT16,
                                     .alu_operand = (int32_t)lround(rest)};
    *y = (dla_sdp_stage){1,
                         DLA_ALU_SUM,
                         DLA_USES_ALU | DLA_USES_MUL,
                         .truncate = l->out.truncate,
                         .operand_precision = DLA_INT16,
                         .alu_operand = (int32_t)lround(zero),
                         .mul_operand = l->out.scale};
    l->out = (dla_convertor){.scale = 1, .enable = 1};
    return true;
}

const char *take_lookup(offer *o)
{
    value *x = input_of(o, 0);
    const value *table = input_of(o, 1);
    const char *wrong =
        onncc_value_data(table) ? refuses_tensor(o, o->type) : "its table is not constant";
    if (wrong)
        return wrong;
    int8_t entries[256];
    for (int stored = INT8_MIN; stored <= INT8_MAX; stored++)
        entries[stored - INT8_MIN] =
            (int8_t)(onncc_value_element(table, (stored + storage_offset(dtype_of(x))) & 255) -
                     storage_offset(o->type->dtype));
    draft d;
    if (o->config->y_rate && reopen(o, x, 1, &d) && round_in_y(&d.l)) {
        d.l.stages[DLA_Y].fields.activation = DLA_LUT;
    } else {
        d = pointwise_draft(o, x);
        d.l.kind = CHANNEL_TABLE;
        d.l.cdp = (dla_cdp_op){
            .in = d.l.out, .out = d.l.out, 3, .bypass_squares = 1, .bypass_product = 1};
    }
    d.l.lut = table_of_bytes(o->job, entries);
    return conclude(o, add_draft(o, &d));
}

/* Operators that have no integer form in the core, between a dequantisation and a quantisation */

static bool read_meaning(const onncc_node *conversion, meaning *m)
{
    const value *scale = onncc_node_input(conversion, 1);
    const value *zero = onncc_node_input(conversion, 2);
    if (!onncc_value_data(scale) || !onncc_value_data(zero) || !is_byte(dtype_of(zero)) ||
        onncc_type_elements(onncc_value_type(scale)) * onncc_type_elements(onncc_value_type(zero)) >
            1)
        return false;
    *m = (meaning){onncc_value_element(scale, 0),
                   (int32_t)onncc_value_element(zero, 0) - storage_offset(dtype_of(zero))};
    return m->scale > 0;
}

static const char *take_prelu(offer *o, const value *slopes, value *x, meaning in, meaning out)
{
    enum { FINER = 1 << 8 };
    extent own = extent_within(slopes, o->type);
    if (!onncc_value_data(slopes) || own.batch * area_of(own) > 1 ||
        !same_extent(extent_of(x), extent_of_type(o->type)))
        return "SDP takes one constant slope for each channel";
    double largest = 1;
    for (int32_t c = 0; c < own.channels; c++)
        largest = fmax(largest, fabs(onncc_value_element(slopes, c)));
    if (!(largest < 1 << 14))
        return BEYOND_SDP;
    draft d = pointwise_draft(o, x);
    int truncate = 13 - ilogb(largest);
    int16_t *factors = NEW_ARRAY(o->job, int16_t, d.l.result.channels);
    for (int32_t c = 0; c < d.l.result.channels; c++)
        factors[c] = (int16_t)lround(ldexp(element_at(slopes, own, c, 0, 0), truncate));
    d.l.stages[DLA_X1].fields = (dla_sdp_stage){1,
                                                DLA_ALU_SUM,
                                                DLA_USES_ALU | DLA_USES_MUL,
                                                .operand_precision = DLA_INT16,
                                                .alu_operand = -in.zero,
                                                .mul_operand = FINER};
    d.l.stages[DLA_X2] =
        (stage){{1, 0, DLA_USES_MUL, DLA_PER_CHANNEL, DLA_PRELU, 0, (uint8_t)truncate, DLA_INT16},
                .mul = factors};
    d.l.out = convertor_for(in.scale / out.scale / FINER, out.zero);
    return conclude(o, add_draft(o, &d));
}

const char *take_quantise(offer *o)
{
    const onncc_node *middle = onncc_value_producer(input_of(o, 0));
    bool is_lrn = onncc_node_is(middle, "lrn");
    const onncc_node *first = is_lrn || onncc_node_is(middle, "prelu")
                                  ? onncc_value_producer(onncc_node_input(middle, 0))
                                  : NULL;
    meaning in;
    meaning out;
    if (!onncc_node_is(first, "dequantise") || !read_meaning(first, &in) ||
        !read_meaning(o->node, &out))
        return "it rounds floats that the host has";
    const char *wrong = refuses_tensor(o, o->type);
    if (wrong)
        return wrong;
    onncc_builder_absorb(o->b, middle);
    value *x = onncc_node_input(first, 0);
    return is_lrn ? take_byte_lrn(o, middle, x, in, out)
                  : take_prelu(o, onncc_node_input(middle, 1), x, in, out);
}
