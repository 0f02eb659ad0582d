#include "ir/shorthand.h"

#include <math.h>

value *unary(builder *b, const char *name, value *x)
{
    return onncc_build(b, name, ONNCC_VALUES(x), ONNCC_NO_ATTRS);
}

value *binary(builder *b, const char *name, value *x, value *y)
{
    return onncc_build(b, name, ONNCC_VALUES(x, y), ONNCC_NO_ATTRS);
}

value *with_number(builder *b, const char *name, value *x, double number)
{
    return binary(b, name, x, scalar_like(b, x, number));
}

value *number_with(builder *b, const char *name, double number, value *x)
{
    return binary(b, name, scalar_like(b, x, number), x);
}

value *add(builder *b, value *x, value *y)
{
    return binary(b, "add", x, y);
}

value *sub(builder *b, value *x, value *y)
{
    return binary(b, "sub", x, y);
}

value *mul(builder *b, value *x, value *y)
{
    return binary(b, "mul", x, y);
}

value *divide(builder *b, value *x, value *y)
{
    return binary(b, "div", x, y);
}

value *choose(builder *b, value *condition, value *x, value *y)
{
    return onncc_build(b, "select", ONNCC_VALUES(condition, x, y), ONNCC_NO_ATTRS);
}

value *negate_bool(builder *b, value *x)
{
    return binary(b, "xor", x, scalar(b, ONNCC_BOOL, 1));
}

value *cast(builder *b, value *x, onncc_dtype to)
{
    const char *name = dtype_name(to) ? dtype_name(to) : "";
    return onncc_build(b, "cast", ONNCC_VALUES(x), ONNCC_ATTRS(ONNCC_TEXT_ATTR("to", name)));
}

value *cast_like(builder *b, value *x, const value *like)
{
    return like ? cast(b, x, like->type.dtype) : NULL;
}

value *widen(builder *b, value *x)
{
    bool narrow = x && dtype_is_real(x->type.dtype) && dtype_bits(x->type.dtype) < 32;
    return narrow ? cast(b, x, ONNCC_F32) : x;
}

value *clamp(builder *b, value *x, double min, double max)
{
    return onncc_build(b, "clamp", ONNCC_VALUES(x),
                       ONNCC_ATTRS(ONNCC_REAL_ATTR("min", min), ONNCC_REAL_ATTR("max", max)));
}

value *leaky_relu(builder *b, value *x, double slope)
{
    return onncc_build(b, "leaky_relu", ONNCC_VALUES(x),
                       ONNCC_ATTRS(ONNCC_REAL_ATTR("slope", slope)));
}

value *hard_sigmoid(builder *b, value *x, double slope, double offset)
{
    return onncc_build(
        b, "hard_sigmoid", ONNCC_VALUES(x),
        ONNCC_ATTRS(ONNCC_REAL_ATTR("slope", slope), ONNCC_REAL_ATTR("offset", offset)));
}

static value *encoded(builder *b, value *x, const value *scale, const value *zero)
{
    if (!x || !scale || !zero || x->encoding || !scale->constant || !zero->constant ||
        onncc_type_elements(&scale->type) != 1 || onncc_type_elements(&zero->type) != 1)
        return x;
    encoding meaning = {.scale = constant_real(scale, 0), .zero = constant_int(zero, 0)};
    x->encoding = isfinite(meaning.scale) ? memory_copy(b->job, &meaning, sizeof meaning) : NULL;
    return x;
}

value *quantise(builder *b, value *x, value *scale, value *zero)
{
    value *stored = onncc_build(b, "quantise", ONNCC_VALUES(x, scale, zero), ONNCC_NO_ATTRS);
    return encoded(b, stored, scale, zero);
}

value *dequantise(builder *b, value *x, value *scale, value *zero)
{
    return onncc_build(b, "dequantise", ONNCC_VALUES(encoded(b, x, scale, zero), scale, zero),
                       ONNCC_NO_ATTRS);
}

value *sort_order(builder *b, value *x, int axis, bool descending)
{
    return onncc_build(
        b, "sort", ONNCC_VALUES(x),
        ONNCC_ATTRS(ONNCC_INT_ATTR("axis", axis), ONNCC_INT_ATTR("descending", descending)));
}

value *along(builder *b, const char *name, value *x, int64_t axis)
{
    return onncc_build(b, name, ONNCC_VALUES(x), ONNCC_ATTRS(ONNCC_INT_ATTR("axis", axis)));
}

value *over(builder *b, const char *name, value *x, int64_t mask)
{
    return onncc_build(b, name, ONNCC_VALUES(x), ONNCC_ATTRS(ONNCC_INT_ATTR("mask", mask)));
}

/* Constants */

value *scalar(builder *b, onncc_dtype dtype, double number)
{
    value *constant = constant_zeros(b->job, &(onncc_type){.dtype = dtype});
    constant_set_real(constant, 0, number);
    return constant;
}

value *scalar_like(builder *b, const value *like, double number)
{
    return like ? scalar(b, like->type.dtype, number) : NULL;
}

value *scalar_int(builder *b, int64_t number)
{
    value *constant = constant_zeros(b->job, &(onncc_type){.dtype = ONNCC_I64});
    constant_set_int(constant, 0, number);
    return constant;
}

value *int_vector(builder *b, onncc_ints list)
{
    value *constant = constant_zeros(b->job, &(onncc_type){ONNCC_I64, 1, {(int64_t)list.count}});
    for (size_t i = 0; i < list.count; i++)
        constant_set_int(constant, (int64_t)i, list.items[i]);
    return constant;
}

value *real_vector(builder *b, real_list reals)
{
    value *constant = constant_zeros(b->job, &(onncc_type){ONNCC_F32, 1, {(int64_t)reals.count}});
    for (size_t i = 0; i < reals.count; i++)
        constant_set_real(constant, (int64_t)i, reals.items[i]);
    return constant;
}

value *iota(builder *b, int64_t count, int trailing)
{
    onncc_type type = {ONNCC_I64, 1 + trailing, {count, 1, 1, 1, 1, 1, 1, 1}};
    int64_t *items = NULL;
    value *constant = onncc_build_constant(b, &type, (void **)&items);
    for (int64_t i = 0; constant && i < count; i++)
        items[i] = i;
    return constant;
}

value *filled(builder *b, const onncc_type *type, double number)
{
    return broadcast(b, scalar(b, type->dtype, number), type_shape(type));
}

/* Rearrangements */

/* Rules pass axes that an operand of the right rank has. One may be `added` to it. */
static bool has_axis(builder *b, const value *x, int axis, int added)
{
    return x && ((axis >= 0 && axis < x->type.rank + added) ||
                 FAIL(b->job, b->fault, &(onncc_node){.origins = b->origins},
                      "%s has too few dimensions", type_text(b->job, &x->type)));
}

value *reshape_like(builder *b, value *x, const onncc_type *type)
{
    return onncc_build_reshape(b, x, type_shape(type));
}

value *flatten(builder *b, value *x)
{
    return x ? RESHAPE(b, x, onncc_type_elements(&x->type)) : NULL;
}

value *insert_axis(builder *b, value *x, int axis)
{
    if (!has_axis(b, x, axis, 1))
        return NULL;
    int64_t dims[ONNCC_MAX_RANK + 1];
    for (int i = 0; i <= x->type.rank; i++)
        dims[i] = i == axis ? 1 : x->type.dims[i - (i > axis)];
    return onncc_build_reshape(b, x, (onncc_ints){(size_t)x->type.rank + 1, dims});
}

value *drop_axes(builder *b, value *x, int64_t mask)
{
    if (!x)
        return NULL;
    onncc_type kept = {0};
    for (int axis = 0; axis < x->type.rank; axis++)
        if (!(mask >> axis & 1))
            kept.dims[kept.rank++] = x->type.dims[axis];
    return reshape_like(b, x, &kept);
}

value *on_axis(builder *b, value *vector, int axis, int rank)
{
    if (!vector)
        return NULL;
    int64_t dims[] = {onncc_type_elements(&vector->type), 1, 1, 1, 1, 1, 1, 1};
    return onncc_build_reshape(b, vector, (onncc_ints){(size_t)(rank - axis), dims});
}

value *move_axis(builder *b, value *x, int from, int to)
{
    if (!has_axis(b, x, from, 0) || !has_axis(b, x, to, 0))
        return NULL;
    int64_t order[ONNCC_MAX_RANK];
    for (int i = 0, next = 0; i < x->type.rank; i++) {
        next += i != to && next == from;
        order[i] = i == to ? from : next++;
    }
    return onncc_build_transpose(b, x, (onncc_ints){(size_t)x->type.rank, order});
}

value *broadcast(builder *b, value *x, onncc_ints shape)
{
    return onncc_build(b, "broadcast", ONNCC_VALUES(x),
                       ONNCC_ATTRS(ONNCC_INTS_ATTR("shape", shape)));
}

value *slice_axis(builder *b, value *x, int axis, int64_t start, int64_t count, int64_t step)
{
    if (!has_axis(b, x, axis, 0))
        return NULL;
    onncc_type shape = x->type;
    onncc_type starts = {.rank = shape.rank};
    onncc_type steps = {.rank = shape.rank, .dims = {1, 1, 1, 1, 1, 1, 1, 1}};
    shape.dims[axis] = count;
    starts.dims[axis] = count ? start : 0;
    steps.dims[axis] = count > 1 ? step : 1;
    return onncc_build(b, "slice", ONNCC_VALUES(x),
                       ONNCC_ATTRS(ONNCC_INTS_ATTR("shape", type_shape(&shape)),
                                   ONNCC_INTS_ATTR("starts", type_shape(&starts)),
                                   ONNCC_INTS_ATTR("steps", type_shape(&steps))));
}

value *flip(builder *b, value *x, int axis)
{
    return has_axis(b, x, axis, 0)
               ? slice_axis(b, x, axis, x->type.dims[axis] - 1, x->type.dims[axis], -1)
               : NULL;
}

value *pad_with(builder *b, value *x, value *fill, onncc_ints before, onncc_ints after)
{
    return onncc_build(
        b, "pad", ONNCC_VALUES(x, fill),
        ONNCC_ATTRS(ONNCC_INTS_ATTR("before", before), ONNCC_INTS_ATTR("after", after)));
}

value *pad_axis(builder *b, value *x, int axis, int64_t before, int64_t after, double fill)
{
    if (!has_axis(b, x, axis, 0))
        return NULL;
    onncc_type low = {.rank = x->type.rank};
    onncc_type high = low;
    low.dims[axis] = before;
    high.dims[axis] = after;
    return pad_with(b, x, scalar_like(b, x, fill), type_shape(&low), type_shape(&high));
}

value *concat(builder *b, onncc_values parts, int64_t axis)
{
    return onncc_build(b, "concat", parts, ONNCC_ATTRS(ONNCC_INT_ATTR("axis", axis)));
}

value *gather(builder *b, value *x, value *indices, int64_t axis)
{
    return onncc_build(b, "gather", ONNCC_VALUES(x, indices),
                       ONNCC_ATTRS(ONNCC_INT_ATTR("axis", axis)));
}

int64_t masked_elements(const onncc_type *type, int64_t mask)
{
    int64_t count = 1;
    for (int axis = 0; axis < type->rank; axis++)
        count *= mask >> axis & 1 ? type->dims[axis] : 1;
    return count;
}
