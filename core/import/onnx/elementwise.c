/* Arithmetic, comparisons, activations and casts. */
#include <float.h>
#include <math.h>

#include "import/onnx/rule.h"

static value *lower_unary(lowering *l)
{
    return unary(l->b, l->row->detail, l->in[0]);
}

/* ONNX lets integers into a few functions of reals. */
static value *lower_real_function(lowering *l)
{
    value *x = dtype_is_real(l->in[0]->type.dtype) ? l->in[0] : cast(l->b, l->in[0], ONNCC_F64);
    return cast_like(l->b, unary(l->b, l->row->detail, x), l->in[0]);
}

static value *lower_binary(lowering *l)
{
    return binary(l->b, l->row->detail, l->in[0], l->in[1]);
}

static value *lower_swapped(lowering *l)
{
    return binary(l->b, l->row->detail, l->in[1], l->in[0]);
}

static value *lower_variadic(lowering *l)
{
    value *total = l->in[0];
    for (size_t i = 1; i < l->input_count; i++)
        total = binary(l->b, l->row->detail, total, l->in[i]);
    return is_operator(l, "Mean") ? with_number(l->b, "div", total, (double)l->input_count) : total;
}

static value *lower_pow(lowering *l)
{
    value *base = l->in[0];
    value *exponent = l->in[1];
    onncc_dtype common = base->type.dtype;
    if (exponent->type.dtype != common &&
        (dtype_is_real(common) || dtype_is_real(exponent->type.dtype)))
        common = common == ONNCC_F32 && exponent->type.dtype != ONNCC_F64 ? ONNCC_F32 : ONNCC_F64;
    return cast_like(
        l->b, binary(l->b, "pow", cast(l->b, base, common), cast(l->b, exponent, common)), base);
}

static value *lower_mod(lowering *l)
{
    return binary(l->b, attr_int(l, "fmod", 0) ? "rem" : "mod", l->in[0], l->in[1]);
}

static value *lower_shift(lowering *l)
{
    int direction = attr_choice(l, "direction", "LEFT RIGHT");
    return direction < 0 ? NULL : binary(l->b, direction ? "shr" : "shl", l->in[0], l->in[1]);
}

static value *lower_not(lowering *l)
{
    return binary(l->b, "xor", l->in[0], cast_like(l->b, scalar_int(l->b, -1), l->in[0]));
}

static value *lower_reciprocal(lowering *l)
{
    return number_with(l->b, "div", 1, l->in[0]);
}

static value *lower_is_nan(lowering *l)
{
    return negate_bool(l->b, binary(l->b, "equal", l->in[0], l->in[0]));
}

static value *lower_is_inf(lowering *l)
{
    value *x = widen(l->b, l->in[0]);
    double above = attr_int(l, "detect_positive", 1) ? INFINITY : NAN;
    double below = attr_int(l, "detect_negative", 1) ? -INFINITY : NAN;
    return binary(l->b, "or", with_number(l->b, "equal", x, above),
                  with_number(l->b, "equal", x, below));
}

static value *lower_where(lowering *l)
{
    return choose(l->b, l->in[0], l->in[1], l->in[2]);
}

static value *lower_relu(lowering *l)
{
    return dtype_is_real(l->in[0]->type.dtype) ? clamp(l->b, l->in[0], 0, INFINITY)
                                               : with_number(l->b, "max", l->in[0], 0);
}

/* False if the bound is not a number that is known now. */
static bool clip_bound(const value *given, double *bound)
{
    if (given && given->constant && onncc_type_elements(&given->type) == 1)
        *bound = constant_real(given, 0);
    return !given || (given->constant && onncc_type_elements(&given->type) == 1);
}

static value *lower_clip(lowering *l)
{
    value *x = l->in[0];
    double min = attr_real(l, "min", l->opset < 11 ? -FLT_MAX : -INFINITY);
    double max = attr_real(l, "max", l->opset < 11 ? FLT_MAX : INFINITY);
    if (dtype_is_real(x->type.dtype) && clip_bound(l->in[1], &min) && clip_bound(l->in[2], &max))
        return clamp(l->b, x, min, max);
    x = l->in[1] ? binary(l->b, "max", x, as_scalar(l->b, l->in[1])) : x;
    return l->in[2] ? binary(l->b, "min", x, as_scalar(l->b, l->in[2])) : x;
}

static value *lower_leaky_relu(lowering *l)
{
    return leaky_relu(l->b, l->in[0], attr_real(l, "alpha", 0.01));
}

static value *lower_prelu(lowering *l)
{
    return binary(l->b, "prelu", l->in[0], l->in[1]);
}

static value *lower_hard_sigmoid(lowering *l)
{
    return hard_sigmoid(l->b, l->in[0], attr_real(l, "alpha", 0.2), attr_real(l, "beta", 0.5));
}

static value *lower_gelu(lowering *l)
{
    int approximate = attr_choice(l, "approximate", "none tanh");
    return approximate < 0 ? NULL : unary(l->b, approximate ? "gelu_tanh" : "gelu", l->in[0]);
}

/* Activations of several steps compute in at least f32. */
static value *activation(lowering *l, value *x)
{
    builder *b = l->b;
    double alpha = attr_real(l, "alpha", is_operator(l, "Selu") ? 1.67326319217681884765625 : 1);
    if (is_operator(l, "Elu"))
        return elu(b, x, alpha);
    if (is_operator(l, "Selu"))
        return with_number(b, "mul", elu(b, x, alpha),
                           attr_real(l, "gamma", 1.05070102214813232421875));
    if (is_operator(l, "Celu"))
        return with_number(b, "mul", elu(b, with_number(b, "div", x, alpha), 1), alpha);
    if (is_operator(l, "HardSwish"))
        return mul(b, x, hard_sigmoid(b, x, 1.0 / 6, 0.5));
    if (is_operator(l, "Mish"))
        return mul(b, x, unary(b, "tanh", unary(b, "softplus", x)));
    if (is_operator(l, "Swish"))
        return mul(b, x, unary(b, "sigmoid", with_number(b, "mul", x, alpha)));
    return is_operator(l, "Softsign") ? softsign(b, x) : thresholded_relu(b, x, alpha);
}

static value *lower_activation(lowering *l)
{
    return cast_like(l->b, activation(l, widen(l->b, l->in[0])), l->in[0]);
}

static value *lower_shrink(lowering *l)
{
    builder *b = l->b;
    value *x = l->in[0]->type.dtype == ONNCC_F32 ? l->in[0] : cast(b, l->in[0], ONNCC_F64);
    double limit = attr_real(l, "lambd", 0.5);
    double bias = attr_real(l, "bias", 0);
    value *upper = choose(b, number_with(b, "less", limit, x), with_number(b, "sub", x, bias),
                          scalar_like(b, x, 0));
    value *shrunk =
        choose(b, with_number(b, "less", x, -limit), with_number(b, "add", x, bias), upper);
    return cast_like(b, shrunk, l->in[0]);
}

static value *lower_binarizer(lowering *l)
{
    value *above = number_with(l->b, "less", attr_real(l, "threshold", 0), l->in[0]);
    return cast_like(l->b, above, l->in[0]);
}

/* The kernel rounds to the nearest power of two; the other modes correct that by one step. */
static value *cast_to_power_of_two(lowering *l)
{
    enum { UP, DOWN, NEAREST };
    builder *b = l->b;
    int mode = attr_choice(l, "round_mode", "up down nearest");
    value *x = cast(b, l->in[0], ONNCC_F64);
    if (attr_int(l, "saturate", 1))
        x = clamp(b, x, 0x1p-127, 0x1p127);
    value *near = cast(b, cast(b, x, ONNCC_F8E8M0), ONNCC_F64);
    if (mode == UP)
        near = choose(b, binary(b, "less", near, x), with_number(b, "mul", near, 2), near);
    else if (mode == DOWN)
        near = choose(b, binary(b, "less", x, near), with_number(b, "div", near, 2), near);
    return mode < 0 ? NULL : cast(b, near, ONNCC_F8E8M0);
}

static value *lower_cast(lowering *l)
{
    value *x = l->in[0];
    onncc_dtype to = l->in[1] ? l->in[1]->type.dtype : attr_dtype(l, "to", ONNCC_UNTYPED);
    l->operands[1] = (operand){0}; /* only its type matters */
    if (!to || to == x->type.dtype)
        return to ? x : NULL;
    if (to == ONNCC_F8E8M0)
        return cast_to_power_of_two(l);
    if (dtype_is_real(to) && dtype_bits(to) == 8 && attr_int(l, "saturate", 1))
        return saturate(l->b, dtype_is_real(x->type.dtype) ? x : cast(l->b, x, ONNCC_F64), to);
    return cast(l->b, x, to);
}

static value *lower_bit_cast(lowering *l)
{
    onncc_dtype to = attr_dtype(l, "to", ONNCC_UNTYPED);
    return to ? onncc_build(l->b, "bitcast", ONNCC_VALUES(l->in[0]),
                            ONNCC_ATTRS(ONNCC_TEXT_ATTR("to", dtype_name(to))))
              : NULL;
}

static value *lower_dropout(lowering *l)
{
    int64_t training = 0;
    if (l->in[2] && !known_int(l, l->in[2], "training_mode", &training))
        return NULL;
    if (training && l->in[1] && !(l->in[1] = known(l, l->in[1], "the ratio")))
        return NULL;
    if (training &&
        (!l->in[1] || !onncc_type_elements(&l->in[1]->type) || constant_real(l->in[1], 0) != 0))
        return UNSUPPORTED(l, "Dropout in training mode is random");
    onncc_type mask = l->in[0]->type;
    mask.dtype = l->opset < 10 ? mask.dtype : ONNCC_BOOL;
    if (wants_output(l, 1))
        l->results[1].tensor = filled(l->b, &mask, 1);
    return l->in[0];
}

/* clang-format off */
#define UNARY(name, primitive) {name, 1, 1, 1, lower_unary, "", primitive, BROADCASTS}
#define BINARY(name, primitive) {name, 2, 2, 1, lower_binary, "", primitive, BROADCASTS}
#define RULE(name, min, max, function, attributes, primitive) \
    {name, min, max, 1, lower_##function, attributes, primitive, BROADCASTS}

const rule elementwise_rules[] = {
    UNARY("Abs", "abs"), UNARY("Neg", "neg"), UNARY("Sign", "sign"), UNARY("Floor", "floor"),
    UNARY("Ceil", "ceil"), UNARY("Round", "round"), UNARY("Exp", "exp"), UNARY("Sin", "sin"),
    UNARY("Cos", "cos"), UNARY("Tan", "tan"), UNARY("Asin", "asin"), UNARY("Acos", "acos"),
    UNARY("Atan", "atan"), UNARY("Sinh", "sinh"), UNARY("Cosh", "cosh"), UNARY("Tanh", "tanh"),
    UNARY("Asinh", "asinh"), UNARY("Acosh", "acosh"), UNARY("Atanh", "atanh"),
    UNARY("Sigmoid", "sigmoid"), UNARY("Softplus", "softplus"),
    BINARY("Add", "add"), BINARY("Sub", "sub"), BINARY("Mul", "mul"), BINARY("Div", "div"),
    BINARY("And", "and"), BINARY("Or", "or"), BINARY("Xor", "xor"), BINARY("BitwiseAnd", "and"),
    BINARY("BitwiseOr", "or"), BINARY("BitwiseXor", "xor"), BINARY("Equal", "equal"),
    BINARY("Less", "less"), BINARY("LessOrEqual", "less_equal"),
    RULE("Greater",         2, 2,        swapped,       "", "less"),
    RULE("GreaterOrEqual",  2, 2,        swapped,       "", "less_equal"),
    RULE("Sqrt",            1, 1,        real_function, "", "sqrt"),
    RULE("Log",             1, 1,        real_function, "", "log"),
    RULE("Erf",             1, 1,        real_function, "", "erf"),
    RULE("Sum",             1, VARIADIC, variadic,      "", "add"),
    RULE("Mean",            1, VARIADIC, variadic,      "", "add"),
    RULE("Min",             1, VARIADIC, variadic,      "", "min"),
    RULE("Max",             1, VARIADIC, variadic,      "", "max"),
    RULE("Pow",             2, 2,        pow,           "", NULL),
    RULE("Mod",             2, 2,        mod,           "i:fmod", NULL),
    RULE("BitShift",        2, 2,        shift,         "s:direction", NULL),
    RULE("Not",             1, 1,        not,           "", NULL),
    RULE("BitwiseNot",      1, 1,        not,           "", NULL),
    RULE("Reciprocal",      1, 1,        reciprocal,    "", NULL),
    RULE("IsNaN",           1, 1,        is_nan,        "", NULL),
    RULE("IsInf",           1, 1,        is_inf,        "i:detect_negative i:detect_positive", NULL),
    RULE("Where",           3, 3,        where,         "", NULL),
    RULE("Relu",            1, 1,        relu,          "", NULL),
    RULE("Clip",            1, 3,        clip,          "f:min f:max", NULL),
    RULE("LeakyRelu",       1, 1,        leaky_relu,    "f:alpha", NULL),
    RULE("PRelu",           2, 2,        prelu,         "", NULL),
    RULE("HardSigmoid",     1, 1,        hard_sigmoid,  "f:alpha f:beta", NULL),
    RULE("Gelu",            1, 1,        gelu,          "s:approximate", NULL),
    RULE("Elu",             1, 1,        activation,    "f:alpha", NULL),
    RULE("Selu",            1, 1,        activation,    "f:alpha f:gamma", NULL),
    RULE("Celu",            1, 1,        activation,    "f:alpha", NULL),
    RULE("HardSwish",       1, 1,        activation,    "", NULL),
    RULE("Mish",            1, 1,        activation,    "", NULL),
    RULE("Swish",           1, 1,        activation,    "f:alpha", NULL),
    RULE("Softsign",        1, 1,        activation,    "", NULL),
    RULE("ThresholdedRelu", 1, 1,        activation,    "f:alpha", NULL),
    RULE("Shrink",          1, 1,        shrink,        "f:bias f:lambd", NULL),
    RULE("Cast",            1, 1,        cast,          "i:to i:saturate s:round_mode", NULL),
    RULE("CastLike",        2, 2,        cast,          "i:saturate s:round_mode", NULL),
    RULE("BitCast",         1, 1,        bit_cast,      "i:to", NULL),
    RULE("ai.onnx.ml.Binarizer", 1, 1,   binarizer,     "f:threshold", NULL),
    {"Dropout", 1, 3, 2, lower_dropout, "f:ratio i:seed", NULL, BROADCASTS},
    {0},
};
/* clang-format on */
