/* Reductions, running totals and softmax. */
#include <float.h>

#include "import/onnx/rule.h"

static value *as_real(builder *b, value *x)
{
    return x && !dtype_is_real(x->type.dtype) ? cast(b, x, ONNCC_F64) : x;
}

static value *log_sum_exp(builder *b, value *x, int64_t mask)
{
    /* Bounded, so that an infinite maximum does not give infinity minus infinity. */
    double largest = x && x->type.dtype == ONNCC_F32 ? FLT_MAX : DBL_MAX;
    value *shift = clamp(b, over(b, "reduce_max", x, mask), -largest, largest);
    value *total = over(b, "reduce_add", unary(b, "exp", sub(b, x, shift)), mask);
    return add(b, unary(b, "log", total), shift);
}

static value *reduction(lowering *l, value *x, int64_t mask)
{
    builder *b = l->b;
    if (l->row->detail)
        return over(b, l->row->detail, x, mask);
    x = widen(b, x);
    if (is_operator(l, "ReduceL1"))
        return over(b, "reduce_add", unary(b, "abs", x), mask);
    if (is_operator(l, "ReduceSumSquare"))
        return over(b, "reduce_add", mul(b, x, x), mask);
    x = as_real(b, x);
    if (is_operator(l, "ReduceL2"))
        return unary(b, "sqrt", over(b, "reduce_add", mul(b, x, x), mask));
    return is_operator(l, "ReduceLogSum") ? unary(b, "log", over(b, "reduce_add", x, mask))
                                          : log_sum_exp(b, x, mask);
}

static value *finish_reduction(lowering *l, value *kept_axes, int64_t mask)
{
    if (attr_int(l, "keepdims", 1)) {
        carry_length_unless(l, 0, mask);
        return kept_axes;
    }
    carry_length_dropping(l, 0, mask);
    return drop_axes(l->b, kept_axes, mask);
}

/* Over a run-time length, the entries past it become the reduction's identity. */
static value *reduce_within_length(lowering *l, int64_t mask)
{
    builder *b = l->b;
    operand *x = &l->operands[0];
    bool is_mean = is_operator(l, "ReduceMean");
    const char *primitive = is_mean ? "reduce_add" : l->row->detail;
    value *nothing = identity_of(b, primitive, x->tensor->type.dtype);
    value *total = over(b, primitive, filled_past_length(l, 0, nothing), mask);
    int64_t others = masked_elements(&x->tensor->type, mask & ~((int64_t)1 << x->length_axis));
    x->length_used = true;
    return is_mean ? divide(b, total, cast_like(b, mul(b, x->length, scalar_int(b, others)), total))
                   : total;
}

static value *lower_reduce(lowering *l)
{
    value *x = l->in[0];
    onncc_ints axes;
    int64_t mask = list_argument(l, 1, "axes", &axes) ? mask_of(l, axes, rank_of(x)) : -1;
    if (mask < 0)
        return NULL;
    if (axes.count == 0 && !attr_int(l, "noop_with_empty_axes", 0))
        mask = axis_mask(0, rank_of(x));
    if (l->operands[0].length && mask >> l->operands[0].length_axis & 1 && l->row->detail)
        return finish_reduction(l, reduce_within_length(l, mask), mask);
    return finish_reduction(l, cast_like(l->b, reduction(l, x, mask), x), mask);
}

static value *lower_arg(lowering *l)
{
    builder *b = l->b;
    value *x = l->in[0];
    int axis = axis_in(l, attr_int(l, "axis", 0), rank_of(x));
    if (axis < 0)
        return NULL;
    bool last = attr_int(l, "select_last_index", 0);
    value *index = along(b, l->row->detail, last ? flip(b, x, axis) : x, axis);
    if (last)
        index = sub(b, scalar_int(b, dim(x, axis) - 1), index);
    return finish_reduction(l, index, (int64_t)1 << axis);
}

static value *lower_cumulative(lowering *l)
{
    builder *b = l->b;
    value *x = l->in[0];
    int64_t given = 0;
    int axis = known_int(l, l->in[1], "the axis", &given) ? axis_in(l, given, rank_of(x)) : -1;
    if (axis < 0)
        return NULL;
    int64_t length = dim(x, axis);
    bool reverse = attr_int(l, "reverse", 0);
    x = along(b, l->row->detail, reverse ? flip(b, x, axis) : x, axis);
    if (attr_int(l, "exclusive", 0))
        x = slice_axis(b, pad_axis(b, x, axis, 1, 0, is_operator(l, "CumProd")), axis, 0, length,
                       1);
    return reverse ? flip(b, x, axis) : x;
}

/* Before opset 13, these work on all the axes from `axis` on. */
static int64_t softmax_mask(lowering *l)
{
    int rank = rank_of(l->in[0]);
    int axis = axis_in(l, attr_int(l, "axis", l->opset < 13 ? 1 : -1), rank);
    return axis < 0 ? -1 : axis_mask(axis, l->opset < 13 ? rank : axis + 1);
}

static value *lower_softmax(lowering *l)
{
    int64_t mask = softmax_mask(l);
    carry_length_unless(l, 0, mask);
    return mask < 0 ? NULL : over(l->b, l->row->detail, l->in[0], mask);
}

static value *lower_hardmax(lowering *l)
{
    builder *b = l->b;
    const onncc_type *type = &l->in[0]->type;
    int64_t mask = softmax_mask(l);
    if (mask <= 0)
        return NULL;
    int64_t before = (mask & -mask) - 1;
    int64_t length = masked_elements(type, mask);
    value *x = RESHAPE(b, l->in[0], masked_elements(type, before), length,
                       masked_elements(type, ~(mask | before)));
    value *hot = binary(b, "equal", along(b, "arg_max", x, 1), iota(b, length, 1));
    return reshape_like(b, cast(b, hot, type->dtype), type);
}

/* clang-format off */
#define REDUCE(name, primitive) \
    {name, 1, 2, 1, lower_reduce, "I:axes i:keepdims i:noop_with_empty_axes", .detail = (primitive)}

const rule reduce_rules[] = {
    REDUCE("ReduceSum", "reduce_add"), REDUCE("ReduceProd", "reduce_mul"),
    REDUCE("ReduceMin", "reduce_min"), REDUCE("ReduceMax", "reduce_max"),
    REDUCE("ReduceMean", "reduce_mean"), REDUCE("ReduceL1", NULL), REDUCE("ReduceL2", NULL),
    REDUCE("ReduceSumSquare", NULL), REDUCE("ReduceLogSum", NULL), REDUCE("ReduceLogSumExp", NULL),
    {"ArgMax",     1, 1, 1, lower_arg,        "i:axis i:keepdims i:select_last_index", .detail = "arg_max"},
    {"ArgMin",     1, 1, 1, lower_arg,        "i:axis i:keepdims i:select_last_index", .detail = "arg_min"},
    {"CumSum",     2, 2, 1, lower_cumulative, "i:exclusive i:reverse", .detail = "accumulate_add"},
    {"CumProd",    2, 2, 1, lower_cumulative, "i:exclusive i:reverse", .detail = "accumulate_mul"},
    {"Softmax",    1, 1, 1, lower_softmax,    "i:axis", .detail = "softmax"},
    {"LogSoftmax", 1, 1, 1, lower_softmax,    "i:axis", .detail = "log_softmax"},
    {"Hardmax",    1, 1, 1, lower_hardmax,    .attributes = "i:axis"},
    {0},
};
/* clang-format on */
