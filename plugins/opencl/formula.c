/* Element-wise nodes as expressions of the functions in kernels/prelude.cl. */
#include "target.h"

#define BUILT_IN                                                                       \
    " floor ceil sqrt exp expm1 log log1p sin cos tan asin acos atan sinh cosh asinh " \
    "acosh atanh pow "
#define FOR_FLOATS " abs neg sign round erf tanh add sub mul div rem min max "
#define FOR_INTEGERS " neg add sub mul min max and or xor "
#define FOR_ANY " equal less less_equal select "

/* Rescalings are wider than the tensors that kernels compute. */
static bool is_readable(const onncc_node *node, const value *x)
{
    return suits_device(x) || (onncc_node_is(node, "requantise") && dtype_of(x) == ONNCC_I64 &&
                               onncc_value_data(x) && elements_of(x) <= MAX_ELEMENTS);
}

bool is_formula_step(const onncc_node *node)
{
    if (!is_one_of(node, BUILT_IN FOR_FLOATS FOR_INTEGERS FOR_ANY "cast requantise lookup ") ||
        !suits_device(result_of(node)))
        return false;
    for (size_t i = 0; i < onncc_node_input_count(node); i++)
        if (!is_readable(node, onncc_node_input(node, i)))
            return false;
    return is_one_of(node, FOR_ANY "cast requantise lookup ") ||
           is_one_of(node, is_real(result_of(node)) ? BUILT_IN FOR_FLOATS : FOR_INTEGERS);
}

size_t positional_inputs(const onncc_node *node)
{
    return onncc_node_is(node, "lookup") ? 1 : onncc_node_input_count(node);
}

static const char *cast_text(onncc_job *job, const onncc_node *node, const char *x)
{
    const bool from_real = is_real(onncc_node_input(node, 0));
    const char *function = result_type(node)->dtype == ONNCC_BOOL  ? "any_truth"
                           : from_real == is_real(result_of(node)) ? ""
                           : from_real                             ? "float_truncate"
                                                                   : "int_real";
    return onncc_format(job, "%s(%s)", function, x);
}

static const char *requantise_text(onncc_job *job, const onncc_node *node, const char *const *in)
{
    const char *second =
        onncc_node_input_count(node) > RQ_Y
            ? onncc_format(job, " + ulongs_of(%s) * ulongs_of(%s)", in[RQ_Y], in[RQ_Y_MULTIPLIER])
            : "";
    return onncc_format(
        job,
        "OWN(rescale)(ulongs_of(%s) * ulongs_of(%s) + ulongs_of(%s)%s, "
        "ulongs_of(%s), ROUND_%s, %lld, %lld, %lld)",
        in[RQ_X], in[RQ_MULTIPLIER], in[RQ_OFFSET], second, in[RQ_SHIFT],
        onncc_node_text(node, "rounding", ""), (long long)onncc_node_int(node, "zero", 0),
        (long long)onncc_node_int(node, "min", 0), (long long)onncc_node_int(node, "max", 0));
}

static const char *lookup_text(kernel *k, const onncc_node *node, const char *bytes)
{
    const element *e = element_of(result_type(node)->dtype);
    const char *table = add_operand(k, onncc_node_input(node, 1));
    onncc_text_add(&k->definitions, "#define ENTRY_%s(lane) (((const int *)&%s)[lane] & 255)\n",
                   table, bytes);
    return onncc_format(k->job, "FROM_%s(SCATTERED(%s, %s, ENTRY_%s, 0))", e->name, e->stored,
                        table, table);
}

static const char *call_text(onncc_job *job, const onncc_node *node, const char *const *inputs)
{
    double exponent = 0;
    if (onncc_node_is(node, "pow") && read_scalar(onncc_node_input(node, 1), &exponent) &&
        (exponent == 2 || exponent == 3))
        return onncc_format(job, "float_%s(%s)", exponent == 2 ? "square" : "cube", inputs[0]);
    const char *call = onncc_format(job, "%s%s(%s",
                                    is_one_of(node, FOR_ANY)    ? "any_"
                                    : is_one_of(node, BUILT_IN) ? ""
                                    : is_real(result_of(node))  ? "float_"
                                                                : "int_",
                                    onncc_node_op(node), inputs[0]);
    for (size_t i = 1; i < onncc_node_input_count(node); i++)
        call = onncc_format(job, "%s, %s", call, inputs[i]);
    return onncc_format(job, "%s)", call);
}

const char *step_text(kernel *k, const onncc_node *node, const char *const *inputs)
{
    return onncc_node_is(node, "cast")         ? cast_text(k->job, node, inputs[0])
           : onncc_node_is(node, "requantise") ? requantise_text(k->job, node, inputs)
           : onncc_node_is(node, "lookup")     ? lookup_text(k, node, inputs[0])
                                               : call_text(k->job, node, inputs);
}
