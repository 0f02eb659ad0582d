/* x86.chain(operands...): element-wise steps on one running value. "steps" lists the functions,
 * each binary one takes the next operand, and "parameters" has the bits of two floats for each
 * step. */
#include <math.h>
#include <string.h>

#include "target.h"

enum { MAX_STEPS = 16 };

#define STEP_ROW(id, name) [X86_##id] = {name, "X86_" #id},
static const struct {
    const char *op, *enumerator;
} functions[] = {STEP_ROW(TAKE, "") STEP_ROW(SUB_FROM, "") STEP_ROW(DIV_FROM, "")
                     X86_BINARY_STEPS(STEP_ROW) X86_UNARY_STEPS(STEP_ROW)};

enum { FUNCTION_COUNT = sizeof functions / sizeof *functions };

typedef struct {
    size_t step_count, operand_count;
    int64_t steps[MAX_STEPS];
    int64_t parameters[2 * MAX_STEPS];
    value *operands[MAX_STEPS];
} chain;

static bool is_binary(int64_t function)
{
    return function < X86_CLAMP;
}

static bool read_chain(const onncc_node *node, chain *c)
{
    onncc_ints steps = onncc_node_ints(node, "steps");
    onncc_ints parameters = onncc_node_ints(node, "parameters");
    *c = (chain){.step_count = steps.count};
    if (steps.count == 0 || steps.count > MAX_STEPS || parameters.count != 2 * steps.count ||
        steps.items[0] != X86_TAKE)
        return false;
    memcpy(c->parameters, parameters.items, parameters.count * sizeof(int64_t));
    for (size_t i = 0; i < steps.count; i++) {
        if ((c->steps[i] = steps.items[i]) < 0 || c->steps[i] >= FUNCTION_COUNT)
            return false;
        if (is_binary(c->steps[i]))
            c->operands[c->operand_count] = onncc_node_input(node, c->operand_count),
            c->operand_count++;
    }
    return c->operand_count == onncc_node_input_count(node);
}

typedef enum { REPEATS, VARIES, MIXED } extent;

/* How an operand covers the result's axes from `first` up to `end`. */
static extent extent_of(const onncc_type *operand, const onncc_type *result, int first, int end)
{
    bool repeats = true;
    bool varies = true;
    for (int axis = first; axis < end; axis++) {
        int own = axis - (result->rank - operand->rank);
        int64_t length = own < 0 ? 1 : operand->dims[own];
        repeats &= length == 1;
        varies &= length == result->dims[axis];
    }
    return varies ? VARIES : repeats ? REPEATS : MIXED;
}

/* The first axis of the columns: as early as leaves every operand regular on both sides, or -1. */
static int find_split(const chain *c, const onncc_type *result)
{
    for (int split = 0; split <= result->rank; split++) {
        bool regular = true;
        for (size_t i = 0; i < c->operand_count; i++) {
            const onncc_type *type = onncc_value_type(c->operands[i]);
            regular &= type->rank <= result->rank && extent_of(type, result, 0, split) != MIXED &&
                       extent_of(type, result, split, result->rank) != MIXED;
        }
        if (regular)
            return split;
    }
    return -1;
}

static const char *infer(const onncc_node *node, onncc_type *result)
{
    *result = (onncc_type){.dtype = ONNCC_F32};
    for (size_t i = 0; i < onncc_node_input_count(node); i++)
        result->rank =
            input_type(node, i)->rank > result->rank ? input_type(node, i)->rank : result->rank;
    for (size_t i = 0; i < onncc_node_input_count(node); i++) {
        const onncc_type *type = input_type(node, i);
        for (int back = 1; back <= type->rank; back++)
            if (type->dims[type->rank - back] > result->dims[result->rank - back])
                result->dims[result->rank - back] = type->dims[type->rank - back];
    }
    chain c;
    return has_plain_inputs(node) && read_chain(node, &c) && find_split(&c, result) >= 0
               ? NULL
               : "its steps do not fit its operands";
}

typedef union {
    float real;
    uint32_t bits;
} parameter;

static void emit(onncc_writer *w, const onncc_node *node)
{
    const onncc_type *result = result_type(node);
    chain c;
    read_chain(node, &c);
    int split = find_split(&c, result);
    onncc_write_line(w, "const x86_step steps[] = {");
    for (size_t i = 0, operand = 0; i < c.step_count; i++) {
        const char *function = functions[c.steps[i]].enumerator;
        if (is_binary(c.steps[i])) {
            const onncc_type *type = input_type(node, operand);
            onncc_write_line(w, "    {%s, %s, %d, %d, 0, 0},", function,
                             input_address(w, node, operand++),
                             extent_of(type, result, 0, split) == VARIES,
                             extent_of(type, result, split, result->rank) == VARIES);
        } else {
            onncc_write_line(
                w, "    {%s, NULL, 0, 0, %s, %s},", function,
                onncc_write_real(w, (parameter){.bits = (uint32_t)c.parameters[2 * i]}.real),
                onncc_write_real(w, (parameter){.bits = (uint32_t)c.parameters[2 * i + 1]}.real));
        }
    }
    onncc_write_line(w, "};");
    onncc_write_line(w, "x86_run_chain(%s, &(x86_chain){%lld, %lld, %zu, steps, %s});",
                     onncc_write_state(w), (long long)product(result, 0, split),
                     (long long)product(result, split, result->rank), c.step_count,
                     result_address(w, node));
}

const onncc_op_def chain_op = {sizeof(onncc_op_def), "x86.chain", 1, MAX_STEPS, infer,
                               .emit = emit};

static void add_step(chain *c, x86_function function, value *operand, double first, double second)
{
    c->parameters[2 * c->step_count] = (parameter){(float)first}.bits;
    c->parameters[2 * c->step_count + 1] = (parameter){(float)second}.bits;
    c->steps[c->step_count++] = function;
    if (operand)
        c->operands[c->operand_count++] = operand;
}

static bool is_square(const onncc_node *node)
{
    const float *exponent =
        onncc_node_is(node, "pow") ? onncc_value_data(onncc_node_input(node, 1)) : NULL;
    return exponent && onncc_type_elements(input_type(node, 1)) == 1 && *exponent == 2 &&
           input_type(node, 1)->rank <= input_type(node, 0)->rank;
}

/* X86_TAKE if the node is none of the functions. */
static x86_function function_of(const onncc_node *node)
{
    for (int function = X86_ADD; function < FUNCTION_COUNT; function++)
        if (onncc_node_is(node, functions[function].op))
            return (x86_function)function;
    return is_square(node) ? X86_MUL : X86_TAKE;
}

/* Adds the node to a chain whose running value is its input `side`. */
static void extend(chain *c, const onncc_node *node, size_t side)
{
    x86_function function = function_of(node);
    if (side == 1)
        function = function == X86_SUB   ? X86_SUB_FROM
                   : function == X86_DIV ? X86_DIV_FROM
                                         : function;
    if (function == X86_CLAMP)
        add_step(c, function, NULL, onncc_node_real(node, "min", -INFINITY),
                 onncc_node_real(node, "max", INFINITY));
    else
        add_step(c, function, onncc_node_input(node, is_square(node) ? 0 : 1 - side),
                 onncc_node_real(node, "slope", 0), onncc_node_real(node, "offset", 0));
}

static bool can_continue(onncc_job *job, const onncc_node *node, size_t side, chain *c)
{
    const value *x = onncc_node_input(node, side);
    const onncc_node *producer = onncc_value_producer(x);
    if (!onncc_option_bool(job, "fuse") || !onncc_node_is(producer, "x86.chain") ||
        onncc_value_only_user(x) != node || is_square(node) ||
        onncc_type_elements(onncc_value_type(x)) != onncc_type_elements(result_type(node)) ||
        !read_chain(producer, c) || c->step_count == MAX_STEPS)
        return false;
    extend(c, node, side);
    return find_split(c, result_type(node)) >= 0;
}

onncc_outcome claim_chains(onncc_job *job, onncc_node *node)
{
    if (!is_claimable(node) || function_of(node) == X86_TAKE)
        return ONNCC_UNCHANGED;
    size_t count = onncc_node_input_count(node);
    size_t side = 0;
    chain c;
    while (side < count && !can_continue(job, node, side, &c))
        side++;
    onncc_node *producer = side < count ? onncc_value_producer(onncc_node_input(node, side)) : NULL;
    if (!producer) {
        side = count == 2 &&
               onncc_type_elements(input_type(node, 1)) > onncc_type_elements(input_type(node, 0));
        c = (chain){0};
        add_step(&c, X86_TAKE, onncc_node_input(node, side), 0, 0);
        extend(&c, node, side);
        if (find_split(&c, result_type(node)) < 0)
            return ONNCC_UNCHANGED;
    }
    onncc_builder *b = onncc_builder_before(node);
    if (producer)
        onncc_builder_absorb(b, producer);
    onncc_node_replace(
        node,
        onncc_build(b, "x86.chain", (onncc_values){c.operand_count, c.operands},
                    ONNCC_ATTRS(ONNCC_INTS_ATTR("steps", ((onncc_ints){c.step_count, c.steps})),
                                ONNCC_INTS_ATTR("parameters",
                                                ((onncc_ints){2 * c.step_count, c.parameters})))));
    onncc_node_drop(producer);
    return ONNCC_CHANGED;
}
