/* The quantised operators that onnxruntime's quantiser writes in the domain com.microsoft. Each is
 * an ONNX operator between a dequantisation and a quantisation. */
#include "import/onnx/rule.h"

/* Input number `at`, whose scale and zero point follow it. */
static value *real_input(lowering *l, size_t at, int axis)
{
    if (!l->in[at] || !l->in[at + 1])
        return REFUSE(l, "input %zu or its scale is missing", at);
    return dequantised(l, l->in[at], l->in[at + 1], l->in[at + 2], axis);
}

/* With the scale at input number `at`, and the type of `like` if there is no zero point. */
static value *stored_result(lowering *l, value *real, size_t at, const value *like)
{
    if (!real || !l->in[at])
        return real ? REFUSE(l, "the result's scale is missing") : NULL;
    value *zero = l->in[at + 1];
    return quantised(l, real, as_scalar(l->b, l->in[at]), as_scalar(l->b, zero),
                     (zero ? zero : like)->type.dtype);
}

static value *lower_binary(lowering *l)
{
    value *result = binary(l->b, l->row->detail, real_input(l, 0, 0), real_input(l, 3, 0));
    return stored_result(l, result, 6, l->in[0]);
}

static value *lower_unary(lowering *l)
{
    value *x = real_input(l, 0, 0);
    if (!x)
        return NULL;
    int last = rank_of(x) - 1;
    int channels = attr_int(l, "channels_last", 0) && last > 1 ? last : 1;
    if (channels != 1)
        x = move_axis(l->b, x, channels, 1);
    x = lower_as(l, l->row->detail, attr_int(l, "opset", 13), ONNCC_VALUES(x));
    return stored_result(l, channels != 1 ? move_axis(l->b, x, 1, channels) : x, 3, l->in[0]);
}

static value *lower_concat(lowering *l)
{
    size_t count = (l->input_count - 2) / 3;
    if (l->input_count != 2 + 3 * count)
        return REFUSE(l, "each input needs a scale and a zero point");
    value **parts = NEW_ARRAY(l->job, value *, count);
    for (size_t i = 0; i < count; i++)
        parts[i] = real_input(l, 2 + 3 * i, 0);
    return stored_result(l, lower_as(l, "Concat", 13, (onncc_values){count, parts}), 0, l->in[2]);
}

static value *lower_where(lowering *l)
{
    return stored_result(l, choose(l->b, l->in[0], real_input(l, 1, 0), real_input(l, 4, 0)), 7,
                         l->in[1]);
}

/* The bias is in units of the product, and without a scale the result stays a float. */
static value *lower_gemm(lowering *l)
{
    builder *b = l->b;
    value *right = real_input(l, 3, !attr_int(l, "transB", 0));
    value *result = lower_as(l, "Gemm", 13, ONNCC_VALUES(real_input(l, 0, 0), right));
    if (result && l->in[6]) {
        value *unit = mul(b, l->in[1], flatten(b, l->in[4]));
        unit = with_number(b, "mul", unit, attr_real(l, "alpha", 1));
        result = add(b, result, mul(b, cast_like(b, l->in[6], unit), unit));
    }
    return l->in[7] ? stored_result(l, result, 7, l->in[0]) : result;
}

/* clang-format off */
#define MICROSOFT(name, min, max, function, attributes, detail) \
    {"com.microsoft." name, min, max, 1, lower_##function, attributes, detail, 0}

const rule microsoft_rules[] = {
    MICROSOFT("QLinearAdd",               2, 8,        binary, "", "add"),
    MICROSOFT("QLinearMul",               2, 8,        binary, "", "mul"),
    MICROSOFT("QLinearSigmoid",           2, 5,        unary,  "", "Sigmoid"),
    MICROSOFT("QLinearLeakyRelu",         2, 5,        unary,  "f:alpha", "LeakyRelu"),
    MICROSOFT("QLinearSoftmax",           2, 5,        unary,  "i:axis i:opset", "Softmax"),
    MICROSOFT("QLinearGlobalAveragePool", 2, 5,        unary,  "i:channels_last", "GlobalAveragePool"),
    MICROSOFT("QLinearAveragePool",       2, 5,        unary,  WINDOW_ATTRIBUTES " i:ceil_mode i:count_include_pad i:channels_last", "AveragePool"),
    MICROSOFT("QLinearConcat",            5, VARIADIC, concat, "i:axis", NULL),
    MICROSOFT("QLinearWhere",             9, 9,        where,  "", NULL),
    MICROSOFT("QGemm",                    2, 9,        gemm,   "f:alpha i:transA i:transB", NULL),
    {0},
};
/* clang-format on */
