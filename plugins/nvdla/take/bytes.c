/* Layers of bytes, read backwards from the node that rounds them. */
#include <math.h>

#include "take.h"

static bool rounds_to_nearest(const onncc_node *requantise)
{
    return rounding_of(requantise) >= ONNCC_ROUND_HALF_UP;
}

/* Reading a requantise */

static double listed_number(const onncc_node *node, size_t input, int64_t index)
{
    const value *numbers = onncc_node_input(node, input);
    return onncc_value_element(numbers, index % onncc_type_elements(onncc_value_type(numbers)));
}

static double scale_by(const onncc_node *node, size_t input, int64_t index)
{
    return ldexp(listed_number(node, input, index),
                 -((int)listed_number(node, RQ_SHIFT, index) & 63));
}

/* From the offset to the stored result, which SDP rounds to the nearest. */
static double stored_offset(const onncc_node *node, double offset)
{
    return offset + (double)onncc_node_int(node, "zero", 0) -
           storage_offset(dtype_of(result_of(node))) - (rounds_to_nearest(node) ? 0 : 0.5);
}

static bool has_constant_numbers(const onncc_node *node)
{
    for (size_t i = RQ_MULTIPLIER; i < onncc_node_input_count(node); i++)
        if (i != RQ_Y && !onncc_value_data(onncc_node_input(node, i)))
            return false;
    return true;
}

/* Whether each of its numbers is one for all, or one for each position of this axis. */
static bool varies_only_along(const onncc_node *node, int axis)
{
    const onncc_type *result = result_type(node);
    for (size_t i = RQ_MULTIPLIER; i < onncc_node_input_count(node); i++) {
        const onncc_type *type = input_type(node, i);
        int own = axis - (result->rank - type->rank);
        if (i != RQ_Y && onncc_type_elements(type) > 1 &&
            (own < 0 || type->dims[own] != onncc_type_elements(type)))
            return false;
    }
    return true;
}

extent requantise_extent(const offer *o)
{
    extent all = {1, 1, 1, 1};
    for (size_t i = RQ_MULTIPLIER; i <= RQ_SHIFT; i++) {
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
    double numbers[RQ_SHIFT + 1];
    for (size_t i = RQ_MULTIPLIER; i <= RQ_SHIFT; i++)
        numbers[i] =
            element_at(input_of(o, i), extent_within(input_of(o, i), o->type), channel, y, x);
    *scale = ldexp(numbers[RQ_MULTIPLIER], -((int)numbers[RQ_SHIFT] & 63));
    *offset = stored_offset(o->node, ldexp(numbers[RQ_OFFSET], -((int)numbers[RQ_SHIFT] & 63)));
}

static int32_t stored_bound(const onncc_node *node, const char *name)
{
    return (int32_t)(onncc_node_int(node, name, 0) - storage_offset(dtype_of(result_of(node))));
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
    size_t other = RQ_Y - main;
    r->addend = input_of(o, other);
    r->addend_scale = r->addend ? scale_by(o->node, other + 1, 0) : 0;
    for (int32_t i = 0; i < r->count; i++) {
        r->scales[i] = scale_by(o->node, main + 1, i / phases);
        r->offsets[i] = stored_offset(o->node, scale_by(o->node, RQ_OFFSET, i / phases));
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
    return is_one_of(node, "conv matmul conv_transpose");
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
    onncc_node *sum = onncc_value_only_user(result_of(o->node));
    int64_t zero = onncc_node_int(o->node, "zero", 0) - storage_offset(o->type->dtype);
    bool only_rounds = stored_bound(o->node, "min") <= -INT8_MAX &&
                       stored_bound(o->node, "max") == INT8_MAX && zero > -INT8_MAX &&
                       zero < INT8_MAX && rounds_to_nearest(o->node) && !comes_from_clamp(o->node);
    if (!only_rounds || !onncc_option_bool(o->job, "fuse") ||
        onncc_option_bool(o->job, "saturate") || !onncc_node_is(sum, "requantise") ||
        !onncc_node_input(sum, RQ_Y) || !has_constant_numbers(sum) || !varies_only_along(sum, -1) ||
        !rounds_to_nearest(sum))
        return NULL;
    const onncc_type *type = result_type(sum);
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
    whole.type = result_type(whole.node);
    rescaling second = bounds_of_requantise(&whole, 1);
    read_terms(&whole, input_of(&whole, RQ_X) == result_of(o->node) ? RQ_X : RQ_Y, 1, &second);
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
    onncc_builder_absorb(whole.b, onncc_value_producer(input_of(o, RQ_X)));
    value *result = add_rescaled(&whole, p->d, both);
    return result && !conclude(&whole, result);
}

static const char *take_product(offer *o, size_t main)
{
    const onncc_node *sums = onncc_value_producer(input_of(o, main));
    value *addend = input_of(o, RQ_Y - main);
    const char *wrong = refuses_product(o, sums);
    if (wrong || (addend && (wrong = refuses_operand(o, addend))))
        return wrong;
    if (!varies_only_along(o->node, onncc_node_is(sums, "matmul") ? o->type->rank - 1 : 1) ||
        elements_of(input_of(o, main)) != onncc_type_elements(o->type))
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
    if (onncc_node_is(centring, "requantise") && onncc_node_input_count(centring) == RQ_Y &&
        has_constant_numbers(centring) && varies_only_along(centring, -1) &&
        scale_by(centring, RQ_MULTIPLIER, 0) == 1) {
        x = onncc_node_input(centring, RQ_X);
        moved = scale_by(centring, RQ_OFFSET, 0) + (double)onncc_node_int(centring, "zero", 0);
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
    if (!read_factor(onncc_node_input(multiplying, RQ_X), &sides[0]) ||
        !read_factor(onncc_node_input(multiplying, RQ_MULTIPLIER), &sides[1]) ||
        onncc_node_input_count(multiplying) != RQ_Y || !varies_only_along(o->node, -1) ||
        !onncc_value_data(onncc_node_input(multiplying, RQ_OFFSET)) ||
        !onncc_value_data(onncc_node_input(multiplying, RQ_SHIFT)) ||
        listed_number(multiplying, RQ_OFFSET, 0) != 0 ||
        listed_number(multiplying, RQ_SHIFT, 0) != 0)
        return "SDP multiplies two tensors of bytes, with one scale";
    size_t main = elements_of(sides[0].bytes) != onncc_type_elements(o->type);
    if (!same_extent(extent_of(sides[main].bytes), extent_of_type(o->type)))
        return "SDP broadcasts only one of two tensors";
    const char *wrong = refuses_operand(o, sides[!main].bytes);
    if (wrong)
        return wrong;
    onncc_builder_absorb(o->b, multiplying);
    rescaling r = bounds_of_requantise(o, 1);
    read_terms(o, RQ_X, 1, &r);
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
    value *x = input_of(o, RQ_X);
    if (input_of(o, RQ_Y) || requantise_extent(o).batch > 1 || o->type->rank > 4 ||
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
    for (size_t main = RQ_X; main < onncc_node_input_count(o->node); main += RQ_Y) {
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
    if (rounding_of(o->node) == ONNCC_ROUND_TOWARD_ZERO &&
        onncc_node_int(o->node, "min", 0) < onncc_node_int(o->node, "zero", 0))
        return "SDP cannot round toward zero";
    for (size_t main = RQ_X; main < onncc_node_input_count(o->node); main += RQ_Y)
        if (is_product(onncc_value_producer(input_of(o, main))))
            return take_product(o, main);
    const char *wrong = refuses_tensor(o, o->type);
    const onncc_node *source = onncc_value_producer(underlying(input_of(o, RQ_X)));
    if (wrong || is_byte(dtype_of(input_of(o, RQ_X))) || input_of(o, RQ_Y))
        return wrong ? wrong : take_sum(o);
    if (onncc_node_is(source, "integer_softmax") && varies_only_along(o->node, -1))
        return take_byte_softmax(o, source);
    if (onncc_node_is(source, "sum_pool") && requantise_extent(o).batch == 1 &&
        (varies_only_along(o->node, -1) ||
         same_extent(extent_of(result_of(source)), extent_of_type(o->type))))
        return take_byte_average(o, source);
    if (onncc_node_is(source, "requantise") && source == onncc_value_producer(input_of(o, RQ_X)))
        return take_tensor_product(o, source);
    return "it rounds numbers that the host has made";
}
