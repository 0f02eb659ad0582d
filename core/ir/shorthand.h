/* Short ways to call the builder, for composites' bodies, legalisation and passes. Like the builder
 * itself, each passes a NULL value through. */
#ifndef CORE_IR_SHORTHAND_H
#define CORE_IR_SHORTHAND_H

#include "ir/ir.h"

struct onncc_builder {
    onncc_job *job;
    onncc_graph *graph;
    onncc_node *before; /* NULL while the graph is unfinished */
    origin_list origins;
    const onncc_diagnostic *fault; /* what an ill-typed node means: a bad model or a bad pass */
};

typedef onncc_builder builder;
typedef onncc_value value;

value *unary(builder *b, const char *name, value *x);
value *binary(builder *b, const char *name, value *x, value *y);
/* With a number of the type of `x` on the right, or on the left. */
value *with_number(builder *b, const char *name, value *x, double number);
value *number_with(builder *b, const char *name, double number, value *x);
value *add(builder *b, value *x, value *y);
value *sub(builder *b, value *x, value *y);
value *mul(builder *b, value *x, value *y);
value *divide(builder *b, value *x, value *y);
value *choose(builder *b, value *condition, value *x, value *y);
value *negate_bool(builder *b, value *x);
value *cast(builder *b, value *x, onncc_dtype to);
value *cast_like(builder *b, value *x, const value *like);
/* Casts floats narrower than f32 up to it. */
value *widen(builder *b, value *x);
value *clamp(builder *b, value *x, double min, double max);
value *leaky_relu(builder *b, value *x, double slope);
value *hard_sigmoid(builder *b, value *x, double slope, double offset);
/* Both note a single constant scale and zero point on the integers, as their encoding. */
value *quantise(builder *b, value *x, value *scale, value *zero);
value *dequantise(builder *b, value *x, value *scale, value *zero);
value *sort_order(builder *b, value *x, int axis, bool descending);
value *along(builder *b, const char *name, value *x, int64_t axis);
value *over(builder *b, const char *name, value *x, int64_t mask);

value *scalar(builder *b, onncc_dtype dtype, double number);
value *scalar_like(builder *b, const value *like, double number);
value *scalar_int(builder *b, int64_t number);
value *int_vector(builder *b, onncc_ints list);
value *real_vector(builder *b, real_list reals);
/* 0 to count - 1 as i64 along the first axis, followed by `trailing` axes of length 1. */
value *iota(builder *b, int64_t count, int trailing);
value *filled(builder *b, const onncc_type *type, double number);

#define RESHAPE(b, x, ...) onncc_build_reshape(b, x, ONNCC_INTS(__VA_ARGS__))
#define TRANSPOSE(b, x, ...) onncc_build_transpose(b, x, ONNCC_INTS(__VA_ARGS__))

value *reshape_like(builder *b, value *x, const onncc_type *type);
value *flatten(builder *b, value *x);
/* Adds an axis of length 1, or drops those in the mask. */
value *insert_axis(builder *b, value *x, int axis);
value *drop_axes(builder *b, value *x, int64_t mask);
/* Reshapes a vector so that it broadcasts along `axis` of a tensor of rank `rank`. */
value *on_axis(builder *b, value *vector, int axis, int rank);
value *move_axis(builder *b, value *x, int from, int to);
value *broadcast(builder *b, value *x, onncc_ints shape);
value *slice_axis(builder *b, value *x, int axis, int64_t start, int64_t count, int64_t step);
value *flip(builder *b, value *x, int axis);
value *pad_with(builder *b, value *x, value *fill, onncc_ints before, onncc_ints after);
value *pad_axis(builder *b, value *x, int axis, int64_t before, int64_t after, double fill);
value *concat(builder *b, onncc_values parts, int64_t axis);
value *gather(builder *b, value *x, value *indices, int64_t axis);

static inline int64_t axis_mask(int first_axis, int end_axis)
{
    return ((int64_t)1 << end_axis) - ((int64_t)1 << first_axis);
}

int64_t masked_elements(const onncc_type *type, int64_t mask);

#endif
