/* Operators that make a tensor from attributes and shapes. */
#include <math.h>

#include "import/onnx/rule.h"

static value *tensor_attribute(const lowering *l, const char *name)
{
    const attribute *attr = attribute_find(&l->node->attributes, name);
    return attr ? attr->tensor : NULL;
}

static value *lower_constant(lowering *l)
{
    if (has_attr(l, "value") || has_attr(l, "sparse_value"))
        return tensor_attribute(l, has_attr(l, "value") ? "value" : "sparse_value");
    if (has_attr(l, "value_float"))
        return scalar(l->b, ONNCC_F32, attr_real(l, "value_float", 0));
    if (has_attr(l, "value_int"))
        return scalar_int(l->b, attr_int(l, "value_int", 0));
    if (has_attr(l, "value_floats"))
        return real_vector(l->b, attr_reals(l, "value_floats"));
    if (has_attr(l, "value_ints"))
        return int_vector(l->b, attr_ints(l, "value_ints"));
    return UNSUPPORTED(l, "the constant holds no numbers");
}

static value *lower_constant_of_shape(lowering *l)
{
    size_list shape;
    value *fill = has_attr(l, "value") ? tensor_attribute(l, "value") : scalar(l->b, ONNCC_F32, 0);
    if (!known_sizes(l, l->in[0], "the shape", &shape))
        return NULL;
    set_length(l, shape.length, shape.position);
    return broadcast(l->b, as_scalar(l->b, fill), shape.bounds);
}

static int clamp_axis(int64_t axis, int rank)
{
    return axis < -rank ? 0 : axis < 0 ? (int)axis + rank : axis > rank ? rank : (int)axis;
}

/* The dimensions, with the run-time length in place of its bound. */
static value *true_shape(lowering *l)
{
    builder *b = l->b;
    operand *x = &l->operands[0];
    value *bounds = int_vector(b, type_shape(&x->tensor->type));
    x->length_used = true;
    if (!x->length)
        return bounds;
    /* In three parts, so that a later slice of the fixed dimensions is still constant. */
    int axis = x->length_axis;
    ((value *)value_storage(x->length))->bound = dim(x->tensor, axis);
    value *after = slice_axis(b, bounds, 0, axis + 1, rank_of(x->tensor) - axis - 1, 1);
    return concat(
        b, ONNCC_VALUES(slice_axis(b, bounds, 0, 0, axis, 1), flatten(b, x->length), after), 0);
}

static value *lower_shape(lowering *l)
{
    int rank = rank_of(l->in[0]);
    int start = clamp_axis(attr_int(l, "start", 0), rank);
    int end = clamp_axis(attr_int(l, "end", rank), rank);
    return slice_axis(l->b, true_shape(l), 0, start, end > start ? end - start : 0, 1);
}

static value *lower_size(lowering *l)
{
    return as_scalar(l->b, over(l->b, "reduce_mul", true_shape(l), 1));
}

static value *lower_range(lowering *l)
{
    builder *b = l->b;
    value *start = known(l, as_scalar(b, l->in[0]), "the start");
    value *limit = known(l, as_scalar(b, l->in[1]), "the limit");
    value *delta = known(l, as_scalar(b, l->in[2]), "the step");
    if (!start || !limit || !delta)
        return NULL;
    double span = dtype_is_real(start->type.dtype)
                      ? constant_real(limit, 0) - constant_real(start, 0)
                      : (double)((long double)constant_int(limit, 0) - constant_int(start, 0));
    double count = ceil(span / constant_real(delta, 0));
    if (!(count <= (double)MAX_TENSOR_ELEMENTS) || constant_real(delta, 0) == 0)
        return REFUSE(l, "the range has no end, or more than 2^34 elements");
    value *steps = cast_like(b, iota(b, count > 0 ? (int64_t)count : 0, 0), start);
    return add(b, start, mul(b, steps, delta));
}

/* column - row, for each element of a matrix. */
static value *diagonals(builder *b, const value *x)
{
    return sub(b, iota(b, dim(x, rank_of(x) - 1), 0), iota(b, dim(x, rank_of(x) - 2), 1));
}

static value *lower_eye_like(lowering *l)
{
    onncc_dtype dtype = attr_dtype(l, "dtype", l->in[0]->type.dtype);
    if (!dtype || !has_rank(l, l->in[0], 2, 2))
        return NULL;
    value *wanted = scalar_int(l->b, attr_int(l, "k", 0));
    return cast(l->b, binary(l->b, "equal", diagonals(l->b, l->in[0]), wanted), dtype);
}

static value *lower_trilu(lowering *l)
{
    builder *b = l->b;
    value *x = l->in[0];
    if (!has_rank(l, x, 2, ONNCC_MAX_RANK))
        return NULL;
    value *k = l->in[1] ? as_scalar(b, l->in[1]) : scalar_int(b, 0);
    value *kept = attr_int(l, "upper", 1) ? binary(b, "less_equal", k, diagonals(b, x))
                                          : binary(b, "less_equal", diagonals(b, x), k);
    return choose(b, kept, x, scalar_like(b, x, 0));
}

static value *lower_one_hot(lowering *l)
{
    builder *b = l->b;
    int rank = rank_of(l->in[0]) + 1;
    int axis = axis_in(l, attr_int(l, "axis", -1), rank);
    int64_t depth = 0;
    if (axis < 0 || !known_int(l, l->in[1], "the depth", &depth) ||
        !has_rank(l, l->in[0], 0, ONNCC_MAX_RANK - 1))
        return NULL;
    value *indices = insert_axis(b, wrap_indices(b, l->in[0], depth), axis);
    value *hot = binary(b, "equal", indices, iota(b, depth, rank - axis - 1));
    value *pair = flatten(b, l->in[2]);
    return choose(b, hot, slice_axis(b, pair, 0, 1, 1, 1), slice_axis(b, pair, 0, 0, 1, 1));
}

/* clang-format off */
const rule generate_rules[] = {
    {"Constant", 0, 0, 1, lower_constant, .attributes = "t:value t:sparse_value f:value_float "
     "i:value_int F:value_floats I:value_ints s:value_string S:value_strings"},
    {"ConstantOfShape", 1, 1, 1, lower_constant_of_shape, .attributes = "t:value"},
    {"Shape",           1, 1, 1, lower_shape,             .attributes = "i:start i:end"},
    {"Size",            1, 1, 1, lower_size,              .attributes = ""},
    {"Range",           3, 3, 1, lower_range,             .attributes = ""},
    {"EyeLike",         1, 1, 1, lower_eye_like,          .attributes = "i:dtype i:k"},
    {"Trilu",           1, 2, 1, lower_trilu,             .attributes = "i:upper"},
    {"OneHot",          3, 3, 1, lower_one_hot,           .attributes = "i:axis"},
    {0},
};
/* clang-format on */
