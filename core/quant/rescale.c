#include "quant/rescale.h"

#include <math.h>

#include "kernels/walk.h"
#include "support/text.h"

enum { MULTIPLIER_BITS = 31, SUM_BITS = 62, MAX_SHIFT = 62 };

coefficient_table tabulate(builder *b, const scaled_sum *sum)
{
    coefficient_table made = {.type = sum->offset->type};
    for (int k = 0; k < sum->count; k++)
        type_broadcast(&made.type, &sum->terms[k].scale->type);
    made.count = onncc_type_elements(&made.type);
    made.items = NEW_ARRAY(b->job, coefficients, (size_t)made.count);
    k_type shape = type_for_kernel(&made.type);
    for (int k = 0; k <= sum->count; k++) {
        const value *source = k < sum->count ? sum->terms[k].scale : sum->offset;
        k_type own = type_for_kernel(&source->type);
        for (int64_t i = 0; i < made.count; i++) {
            int64_t at = 0;
            for (int64_t axis = shape.rank - 1, rest = i; axis >= 0; rest /= shape.dims[axis--])
                at += rest % shape.dims[axis] * k_broadcast_stride(&own, shape.rank, (int)axis);
            *(k < sum->count ? &made.items[i].scales[k] : &made.items[i].offset) =
                constant_real(source, at);
        }
    }
    return made;
}

interval sum_range(builder *b, const scaled_sum *sum)
{
    coefficient_table numbers = tabulate(b, sum);
    interval range = {INFINITY, -INFINITY};
    for (int64_t i = 0; i < numbers.count; i++) {
        interval own = {numbers.items[i].offset, numbers.items[i].offset};
        for (int k = 0; k < sum->count; k++) {
            double ends[] = {sum->terms[k].range.low * numbers.items[i].scales[k],
                             sum->terms[k].range.high * numbers.items[i].scales[k]};
            own = (interval){own.low + fmin(ends[0], ends[1]), own.high + fmax(ends[0], ends[1])};
        }
        range = (interval){fmin(range.low, own.low), fmax(range.high, own.high)};
    }
    return range;
}

/* The largest shift at which the multipliers and the sum fit. Negative if there is none. */
static int finest_shift(const scaled_sum *sum, const coefficients *c)
{
    double scale = 0;
    double total = fabs(c->offset) + 1;
    for (int k = 0; k < sum->count; k++) {
        scale = fmax(scale, fabs(c->scales[k]) * (1 + 0x1p-30)); /* it may round up */
        total += fabs(c->scales[k]) * magnitude(sum->terms[k].range);
    }
    if (!isfinite(total))
        return -1;
    double shift = SUM_BITS - 1 - ilogb(total);
    return (int)fmin(scale > 0 ? fmin(shift, MULTIPLIER_BITS - 1 - ilogb(scale)) : shift,
                     MAX_SHIFT);
}

/* The smallest shift that makes every number whole, or one past the limit. */
static int exact_shift(const coefficients *c)
{
    const double numbers[] = {c->scales[0], c->scales[1], c->offset};
    int shift = 0;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        while (shift <= MAX_SHIFT && ldexp(numbers[i], shift) != floor(ldexp(numbers[i], shift)))
            shift++;
    return shift;
}

/* `inputs` are those of requantise, with constants to fill at position `i`. */
static void write_numbers(const scaled_sum *sum, const coefficients *c, int shift, bool rounds_down,
                          value *const *inputs, int64_t i)
{
    double offset = round(ldexp(c->offset, shift));
    for (int k = 0; k < sum->count; k++) {
        double wanted = ldexp(c->scales[k], shift);
        constant_set_real(inputs[k ? RQ_Y_MULTIPLIER : RQ_MULTIPLIER], i, round(wanted));
        /* A sum that should be whole must not fall just short, and then round down. */
        if (rounds_down)
            offset += ceil(fabs(round(wanted) - wanted) * magnitude(sum->terms[k].range));
    }
    constant_set_real(inputs[RQ_OFFSET], i, offset);
    constant_set_int(inputs[RQ_SHIFT], i, shift);
}

double rescale_error(builder *b, const scaled_sum *sum)
{
    coefficient_table numbers = tabulate(b, sum);
    double units = 1;
    for (int k = 0; k < sum->count; k++)
        units += magnitude(sum->terms[k].range) + 1;
    double error = 0;
    for (int64_t i = 0; i < numbers.count; i++)
        error = fmax(error, ldexp(units, -finest_shift(sum, &numbers.items[i])));
    return error;
}

value *rescale_constant(builder *b, size_t input, const onncc_type *shape)
{
    onncc_dtype dtype = input == RQ_OFFSET ? ONNCC_I64 : input == RQ_SHIFT ? ONNCC_U8 : ONNCC_I32;
    onncc_type type = type_of(dtype, type_shape(shape));
    return constant_zeros(b->job, &type);
}

value *build_rescale(builder *b, const scaled_sum *sum, narrowing how, bool *exact)
{
    coefficient_table numbers = tabulate(b, sum);
    int needed = 0;
    int allowed = MAX_SHIFT;
    bool representable = true;
    for (int64_t i = 0; i < numbers.count; i++) {
        int finest = finest_shift(sum, &numbers.items[i]);
        if (finest < 0)
            return NULL;
        int shift = exact_shift(&numbers.items[i]);
        representable &= shift <= finest;
        needed = shift > needed ? shift : needed;
        allowed = finest < allowed ? finest : allowed;
    }
    *exact &= representable;
    /* Rounded multipliers make no true ties, so the cheapest rule for them will do. */
    if (!representable && how.params.rounding == K_HALF_EVEN)
        how.params.rounding = K_HALF_UP;
    value *inputs[] = {[RQ_X] = sum->terms[0].integers, [RQ_Y] = sum->terms[1].integers, NULL};
    size_t count = 2 + 2 * (size_t)sum->count;
    for (size_t k = 0; k < count; k++)
        inputs[k] = inputs[k] ? inputs[k] : rescale_constant(b, k, &numbers.type);
    for (int64_t i = 0; i < numbers.count; i++)
        write_numbers(sum, &numbers.items[i],
                      needed <= allowed ? needed : finest_shift(sum, &numbers.items[i]),
                      how.params.rounding == K_DOWN, inputs, i);
    for (size_t k = 0; k < count; k++)
        inputs[k] = k != RQ_X && k != RQ_Y && k != RQ_OFFSET ? compact(b, inputs[k]) : inputs[k];
    return build_requantise(b, (onncc_values){count, inputs}, how);
}

value *build_requantise(builder *b, onncc_values inputs, narrowing how)
{
    k_requantise_params p = how.params;
    if (p.rounding == K_TOWARD_ZERO && p.min >= p.zero)
        p.rounding = K_DOWN; /* the two differ only on what is clamped away */
    return onncc_build(
        b, "requantise", inputs,
        ONNCC_ATTRS(ONNCC_TEXT_ATTR("to", dtype_name(how.to)),
                    ONNCC_TEXT_ATTR("rounding", text_word_at(b->job, K_ROUNDINGS, (int)p.rounding)),
                    ONNCC_INT_ATTR("zero", p.zero), ONNCC_INT_ATTR("min", p.min),
                    ONNCC_INT_ATTR("max", p.max)));
}

narrowing narrowing_of(const onncc_node *node)
{
    return (narrowing){output_type(node)->dtype,
                       {text_word_position(K_ROUNDINGS, onncc_node_text(node, "rounding", "")),
                        onncc_node_int(node, "zero", 0), onncc_node_int(node, "min", 0),
                        onncc_node_int(node, "max", 0)}};
}

int rescale_shift(const onncc_node *node)
{
    return (int)(constant_int(node->inputs[RQ_SHIFT].value, 0) & 63);
}

static double shifted_number(const onncc_node *node, size_t input)
{
    return ldexp(constant_real(node->inputs[input].value, 0), -rescale_shift(node));
}

double term_scale(const onncc_node *node, int side)
{
    return shifted_number(node, side ? RQ_Y_MULTIPLIER : RQ_MULTIPLIER);
}

double rescale_offset(const onncc_node *node)
{
    return shifted_number(node, RQ_OFFSET);
}

bool is_flip(const onncc_node *node)
{
    if (!onncc_node_is(node, "requantise") || node->input_count != RQ_Y)
        return false;
    for (size_t i = RQ_MULTIPLIER; i <= RQ_SHIFT; i++)
        if (!node->inputs[i].value->constant || input_type(node, i)->rank > 0 ||
            constant_int(node->inputs[i].value, 0) != (i == RQ_MULTIPLIER))
            return false;
    onncc_dtype from = input_type(node, RQ_X)->dtype;
    k_requantise_params p = narrowing_of(node).params;
    return dtype_is_byte(from) && p.zero == (from == ONNCC_U8 ? -128 : 128) &&
           p.min == dtype_min(from) + p.zero && p.max == dtype_max(from) + p.zero;
}
