/* A body that takes several steps computes in at least f32, and rounds once at the end. */
#include "ir/composites.h"

#include <math.h>

#include "ir/shorthand.h"

static value *operand(const onncc_node *node)
{
    return onncc_node_input(node, 0);
}

static int64_t stride_of(const onncc_node *node, int64_t axis)
{
    return type_product(input_type(node, 0), (int)axis + 1, input_type(node, 0)->rank);
}

static value *view(builder *b, const onncc_node *node, int64_t offset, const int64_t *strides)
{
    onncc_ints shape = type_shape(output_type(node));
    onncc_ints steps = {shape.count, strides};
    return onncc_build(b, "view", ONNCC_VALUES(operand(node)),
                       ONNCC_ATTRS(ONNCC_INTS_ATTR("shape", shape),
                                   ONNCC_INT_ATTR("offset", offset),
                                   ONNCC_INTS_ATTR("strides", steps)));
}

value *expand_transpose(builder *b, const onncc_node *node)
{
    onncc_ints order = onncc_node_ints(node, "order");
    int64_t strides[ONNCC_MAX_RANK] = {0};
    for (size_t axis = 0; axis < order.count; axis++)
        strides[axis] = stride_of(node, order.items[axis]);
    return view(b, node, 0, strides);
}

value *expand_slice(builder *b, const onncc_node *node)
{
    int64_t strides[ONNCC_MAX_RANK] = {0};
    int64_t offset = 0;
    for (int axis = 0; axis < output_type(node)->rank; axis++) {
        int64_t count = output_type(node)->dims[axis];
        if (count > 0)
            offset += onncc_node_ints(node, "starts").items[axis] * stride_of(node, axis);
        if (count > 1)
            strides[axis] = onncc_node_ints(node, "steps").items[axis] * stride_of(node, axis);
    }
    return view(b, node, offset, strides);
}

value *expand_broadcast(builder *b, const onncc_node *node)
{
    const onncc_type *input = input_type(node, 0);
    int64_t strides[ONNCC_MAX_RANK] = {0};
    for (int axis = 0; axis < input->rank; axis++)
        if (input->dims[axis] != 1)
            strides[axis + output_type(node)->rank - input->rank] = stride_of(node, axis);
    return view(b, node, 0, strides);
}

value *expand_clamp(builder *b, const onncc_node *node)
{
    double min = onncc_node_real(node, "min", -INFINITY);
    double max = onncc_node_real(node, "max", INFINITY);
    value *x = min == -INFINITY ? operand(node) : with_number(b, "max", operand(node), min);
    return max == INFINITY ? x : with_number(b, "min", x, max);
}

value *expand_leaky_relu(builder *b, const onncc_node *node)
{
    value *x = widen(b, operand(node));
    value *leaked = with_number(b, "mul", x, onncc_node_real(node, "slope", 0));
    return cast_like(b, choose(b, with_number(b, "less", x, 0), leaked, x), operand(node));
}

value *expand_prelu(builder *b, const onncc_node *node)
{
    value *x = operand(node);
    return choose(b, with_number(b, "less", x, 0), mul(b, x, onncc_node_input(node, 1)), x);
}

value *expand_sigmoid(builder *b, const onncc_node *node)
{
    value *decay = unary(b, "exp", unary(b, "neg", widen(b, operand(node))));
    return cast_like(b, number_with(b, "div", 1, with_number(b, "add", decay, 1)), operand(node));
}

value *expand_hard_sigmoid(builder *b, const onncc_node *node)
{
    value *x = with_number(b, "mul", widen(b, operand(node)), onncc_node_real(node, "slope", 0));
    x = with_number(b, "add", x, onncc_node_real(node, "offset", 0));
    return cast_like(b, clamp(b, x, 0, 1), operand(node));
}

/* max(x, 0) + log(1 + exp(-|x|)), which cannot overflow. */
value *expand_softplus(builder *b, const onncc_node *node)
{
    value *x = widen(b, operand(node));
    value *tail = unary(b, "log1p", unary(b, "exp", unary(b, "neg", unary(b, "abs", x))));
    return cast_like(b, add(b, with_number(b, "max", x, 0), tail), operand(node));
}

/* x * (1 + gate) / 2 */
static value *gated(builder *b, const onncc_node *node, value *x, value *gate)
{
    value *half = with_number(b, "mul", x, 0.5);
    return cast_like(b, mul(b, half, with_number(b, "add", gate, 1)), operand(node));
}

value *expand_gelu(builder *b, const onncc_node *node)
{
    value *x = widen(b, operand(node));
    return gated(b, node, x, unary(b, "erf", with_number(b, "div", x, M_SQRT2)));
}

value *expand_gelu_tanh(builder *b, const onncc_node *node)
{
    value *x = widen(b, operand(node));
    value *cubic = add(b, x, with_number(b, "mul", with_number(b, "pow", x, 3), 0.044715));
    return gated(b, node, x, unary(b, "tanh", with_number(b, "mul", cubic, sqrt(2 / M_PI))));
}

value *expand_reduce_mean(builder *b, const onncc_node *node)
{
    int64_t mask = onncc_node_int(node, "mask", 0);
    bool real = dtype_is_real(input_type(node, 0)->dtype);
    value *x = real ? widen(b, operand(node)) : cast(b, operand(node), ONNCC_F64);
    double count = (double)masked_elements(input_type(node, 0), mask);
    return cast_like(b, with_number(b, "div", over(b, "reduce_add", x, mask), count),
                     operand(node));
}

static value *below_largest(builder *b, const onncc_node *node)
{
    value *x = widen(b, operand(node));
    return sub(b, x, over(b, "reduce_max", x, onncc_node_int(node, "mask", 0)));
}

value *expand_softmax(builder *b, const onncc_node *node)
{
    value *powers = unary(b, "exp", below_largest(b, node));
    value *total = over(b, "reduce_add", powers, onncc_node_int(node, "mask", 0));
    return cast_like(b, divide(b, powers, total), operand(node));
}

value *expand_log_softmax(builder *b, const onncc_node *node)
{
    value *x = below_largest(b, node);
    value *total = over(b, "reduce_add", unary(b, "exp", x), onncc_node_int(node, "mask", 0));
    return cast_like(b, sub(b, x, unary(b, "log", total)), operand(node));
}

value *expand_standardise(builder *b, const onncc_node *node)
{
    int64_t mask = onncc_node_int(node, "mask", 0);
    value *x = widen(b, operand(node));
    value *centred = sub(b, x, over(b, "reduce_mean", x, mask));
    value *variance = over(b, "reduce_mean", mul(b, centred, centred), mask);
    value *padded = with_number(b, "add", variance, onncc_node_real(node, "epsilon", 0));
    return cast_like(b, divide(b, centred, unary(b, "sqrt", padded)), operand(node));
}

value *expand_lrn(builder *b, const onncc_node *node)
{
    value *x = widen(b, operand(node));
    value *squares =
        onncc_build(b, "channel_squares", ONNCC_VALUES(x),
                    ONNCC_ATTRS(ONNCC_INT_ATTR("before", onncc_node_int(node, "before", 0)),
                                ONNCC_INT_ATTR("after", onncc_node_int(node, "after", 0))));
    value *base = with_number(b, "mul", squares, onncc_node_real(node, "factor", 0));
    base = with_number(b, "add", base, onncc_node_real(node, "bias", 1));
    value *divisor = with_number(b, "pow", base, onncc_node_real(node, "power", 1));
    return cast_like(b, divide(b, x, divisor), operand(node));
}

value *expand_quantise(builder *b, const onncc_node *node)
{
    value *zero = onncc_node_input(node, 2);
    onncc_dtype to = zero->type.dtype;
    value *steps = unary(b, "round", divide(b, operand(node), onncc_node_input(node, 1)));
    value *moved = add(b, steps, cast(b, zero, ONNCC_F32));
    return cast(b, clamp(b, moved, (double)dtype_min(to), (double)dtype_max(to)), to);
}

value *expand_dequantise(builder *b, const onncc_node *node)
{
    value *zero = cast(b, onncc_node_input(node, 2), ONNCC_F32);
    return mul(b, sub(b, cast(b, operand(node), ONNCC_F32), zero), onncc_node_input(node, 1));
}
