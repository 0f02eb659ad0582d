/* Convolutions and matrix products of forms, and the proof that their sums fit. */
#include <math.h>
#include <stdlib.h>

#include "passes/recipe.h"
#include "quant/form.h"
#include "quant/layer.h"
#include "support/text.h"

/* One side of a product: (integers - zero) * scale. */
typedef struct {
    value *integers;
    int64_t zero;
    interval range; /* of integers - zero */
    value *scale;
    int kept_axis;
} factor;

static const interval widest_factor = {-0xffff, 0xffff};

/* Weights have their zero points taken out now, and take the narrowest signed type. */
static bool take_weights(builder *b, value *stored, value *zeros, factor *taken)
{
    if (zeros && magnitude(constant_range(zeros)) > 0)
        stored = sub(b, cast(b, stored, ONNCC_I32), cast(b, zeros, ONNCC_I32));
    if (!stored || !stored->constant || !is_whole(stored))
        return false;
    taken->range = constant_range(stored);
    if (!interval_within(taken->range, widest_factor))
        return false;
    taken->integers =
        cast(b, stored, dtype_holding((interval){fmin(taken->range.low, -1), taken->range.high}));
    return taken->integers != NULL;
}

static value *zero_points(builder *b, const form *f)
{
    value *scale = f->sum.terms[0].scale;
    value *unscaled = with_number(b, "equal", scale, 0);
    value *zeros = unary(b, "neg", divide(b, f->sum.offset, scale));
    value *whole = choose(b, unscaled, f->sum.offset, unary(b, "round", zeros));
    value *error = add(b, mul(b, whole, scale), f->sum.offset);
    return error && magnitude(constant_range(error)) <= 1e-9 * magnitude(constant_range(scale))
               ? whole
               : NULL;
}

static bool read_factor(builder *b, const onncc_node *node, size_t side, const form *f,
                        factor *read)
{
    value *operand = node->inputs[side].value;
    *read = (factor){.scale = scalar(b, ONNCC_F64, 1), .kept_axis = kept_axis(node, side)};
    if (!f)
        return operand->constant && take_weights(b, operand, NULL, read);
    const term *only = &f->sum.terms[0];
    read->scale = only->scale;
    if (!varies_only_along(&only->scale->type, &operand->type, read->kept_axis))
        return false;
    if (only->integers->constant) {
        value *zeros = zero_points(b, f);
        return zeros && take_weights(b, only->integers, zeros, read);
    }
    if (!form_zero(b, f, &read->zero))
        return false;
    read->range =
        (interval){only->range.low - (double)read->zero, only->range.high - (double)read->zero};
    read->integers = only->integers;
    if (dtype_bits(only->integers->type.dtype) > 16) {
        const form *narrow =
            form_rounded(b, form_of_integers(b, only->integers, only->range), (narrowing){0});
        read->integers = narrow ? narrow->sum.terms[0].integers : NULL;
    }
    return read->integers && interval_within(read->range, widest_factor);
}

/* The range of every partial sum. With known weights it is that of the worst filter, each of whose
 * terms is at its worst; a padded position adds nothing. */
static interval sum_bound(onncc_job *job, const factor *weights, const factor *data, int64_t depth)
{
    if (!weights->integers->constant || weights->kept_axis < 0) {
        double worst = (double)depth * magnitude(weights->range) * magnitude(data->range);
        return (interval){-worst, worst};
    }
    const onncc_type *type = &weights->integers->type;
    int64_t filters = type->dims[weights->kept_axis];
    int64_t inner = type_product(type, weights->kept_axis + 1, type->rank);
    interval reach = {fmin(data->range.low, 0), fmax(data->range.high, 0)};
    interval *sums = NEW_ARRAY(job, interval, (size_t)filters);
    interval bound = {0, 0};
    for (int64_t i = 0, run = 0, count = onncc_type_elements(type); i < count; run++) {
        int64_t total = 0;
        int64_t magnitudes = 0;
        for (const int64_t end = i + inner; i < end; i++) {
            int64_t weight =
                k_integer_at(weights->integers->constant->data, (k_dtype)type->dtype, i);
            total += weight;
            magnitudes += llabs(weight);
        }
        double positive = (double)(total + magnitudes) / 2;
        double negative = (double)total - positive;
        interval *own = &sums[run % filters];
        own->low += positive * reach.low + negative * reach.high;
        own->high += positive * reach.high + negative * reach.low;
        bound.low = own->low < bound.low ? own->low : bound.low;
        bound.high = own->high > bound.high ? own->high : bound.high;
    }
    return bound;
}

static int64_t depth_of(const onncc_node *node)
{
    const onncc_type *right = input_type(node, 1);
    if (onncc_node_is(node, "matmul"))
        return right->dims[right->rank - 2];
    return type_product(right, 2, right->rank) * right->dims[onncc_node_is(node, "conv")];
}

static value *multiply(builder *b, const onncc_node *node, const factor *sides, onncc_dtype sum)
{
    onncc_node recipe = recipe_without(node, "zero weight_zero to");
    for (size_t side = 0; side < 2; side++)
        if (sides[side].zero)
            recipe_add_int(b->job, &recipe, side ? "weight_zero" : "zero", sides[side].zero);
    value *inputs[] = {sides[0].integers, sides[1].integers, NULL};
    if (node->input_count > 2)
        inputs[2] = filled(b, &(onncc_type){sum, 1, {output_type(node)->dims[1]}}, 0);
    else if (sum != ONNCC_I32)
        PUSH(b->job, &recipe.attributes,
             (attribute){"to", ONNCC_ATTR_TEXT, .text = dtype_name(sum)});
    return rebuild(b, &recipe, (onncc_values){node->input_count, inputs});
}

const form *form_of_product(builder *b, const onncc_node *node, const form *const *operands)
{
    value *bias = onncc_node_input(node, 2);
    const form *settled[2];
    factor sides[2];
    if ((!operands[0] && !operands[1]) || (bias && !bias->constant))
        return NULL;
    for (size_t side = 0; side < 2; side++) {
        settled[side] = form_settled(b, operands[side]);
        if ((operands[side] && !settled[side]) ||
            !read_factor(b, node, side, settled[side], &sides[side]))
            return NULL;
    }
    size_t known = !sides[0].integers->constant || sides[1].integers->constant;
    interval range = sum_bound(b->job, &sides[known], &sides[!known], depth_of(node));
    bool fits = interval_within(range, dtype_range(ONNCC_I32));
    form traits = {.binding = true,
                   .exact =
                       (!settled[0] || settled[0]->exact) && (!settled[1] || settled[1]->exact)};
    const form *result =
        form_derived(b, &traits, multiply(b, node, sides, fits ? ONNCC_I32 : ONNCC_I64), range);
    int rank = output_type(node)->rank;
    value *scale =
        mul(b, sides[0].scale, bias ? on_axis(b, sides[1].scale, 1, rank) : sides[1].scale);
    const form *scaled = form_scaled(b, result, "mul", scale);
    return bias ? form_moved(b, scaled, on_axis(b, bias, 1, rank)) : scaled;
}
