/* Curves in f16: any run of element-wise nodes that is a function of one tensor becomes a table.
 * The builder folds those very nodes over all 65,536 halves, so no activation is known by name. */
#include <math.h>

#include "tables.h"
#include "take.h"

/* How far ahead a function's nodes are looked for. */
enum { HORIZON = 32 };

#define STRAIGHT " add sub mul div min max neg abs clamp leaky_relu prelu hard_sigmoid cast "
#define CURVED                                                                                  \
    " sigmoid tanh erf softplus gelu gelu_tanh exp expm1 log log1p sqrt pow atan asinh select " \
    "less less_equal "

typedef struct {
    value *root;
    onncc_node *nodes[HORIZON];
    size_t count;
} run;

static bool is_scalar(const value *x)
{
    return onncc_value_data(x) && elements_of(x) == 1;
}

/* The count of the nodes if `x` is none of their results. */
static size_t position_in(const run *r, const value *x)
{
    size_t i = 0;
    while (i < r->count && result_of(r->nodes[i]) != x)
        i++;
    return i;
}

static bool continues(const run *r, const onncc_node *node)
{
    if (!is_one_of(node, STRAIGHT CURVED) ||
        result_type(node)->rank != onncc_value_type(r->root)->rank)
        return false;
    for (size_t i = 0; i < onncc_node_input_count(node); i++) {
        const value *x = onncc_node_input(node, i);
        if (!is_scalar(x) && x != r->root && position_in(r, x) == r->count)
            return false;
    }
    return true;
}

static size_t uses_within(const run *r, const value *x)
{
    size_t uses = 0;
    for (size_t k = 0; k < r->count; k++)
        for (size_t i = 0; i < onncc_node_input_count(r->nodes[k]); i++)
            uses += onncc_node_input(r->nodes[k], i) == x;
    return uses;
}

/* Whether only its last result is read from outside, and plain stages could not do it as well. */
static bool is_worth_a_table(const run *r)
{
    bool curves = uses_within(r, r->root) > 1;
    for (size_t k = 0; k < r->count; k++) {
        const value *x = result_of(r->nodes[k]);
        if (k + 1 < r->count && uses_within(r, x) != onncc_value_use_count(x))
            return false;
        curves |= is_one_of(r->nodes[k], CURVED);
    }
    onncc_dtype dtype = dtype_of(result_of(r->nodes[r->count - 1]));
    return curves && (dtype == ONNCC_F32 || dtype == ONNCC_F16);
}

static const float *tabulate(const offer *o, const run *r)
{
    float *halves = NULL;
    value *all =
        onncc_build_constant(o->b, &(onncc_type){ONNCC_F32, 1, {HALF_COUNT}}, (void **)&halves);
    for (int bits = 0; bits < HALF_COUNT; bits++)
        halves[bits] = dla_half_to_float((uint16_t)bits);
    all = cast_to(o->b, all, dtype_of(r->root));
    value *results[HORIZON] = {0};
    for (size_t k = 0; k < r->count; k++) {
        value *inputs[3];
        size_t count = onncc_node_input_count(r->nodes[k]);
        for (size_t i = 0; i < count; i++) {
            value *x = onncc_node_input(r->nodes[k], i);
            inputs[i] = x == r->root   ? all
                        : is_scalar(x) ? onncc_build_reshape(o->b, x, ONNCC_INTS(1))
                                       : results[position_in(r, x)];
        }
        results[k] = onncc_build_like(o->b, r->nodes[k], (onncc_values){count, inputs});
    }
    value *last = cast_to(o->b, results[r->count - 1], ONNCC_F32);
    return last ? onncc_value_data(last) : NULL;
}

static bool replace_by_table(offer *o, const run *r)
{
    const float *function = tabulate(o, r);
    const dla_lut *table = function ? table_of_halves(o->job, function) : NULL;
    if (!table)
        return false;
    o->node = r->nodes[r->count - 1];
    o->type = result_type(o->node);
    o->b = onncc_builder_before(o->node);
    for (size_t k = r->count - 1; k-- > 0;)
        onncc_builder_absorb(o->b, r->nodes[k]);
    draft d;
    if (!reopen(o, r->root, uses_within(r, r->root), &d) || d.l.stages[DLA_Y].fields.enable)
        d = pointwise_draft(o, r->root);
    d.l.stages[DLA_Y].fields = (dla_sdp_stage){1, .activation = DLA_LUT};
    d.l.lut = table;
    d.l.function =
        memcpy(NEW_ARRAY(o->job, float, HALF_COUNT), function, HALF_COUNT * sizeof(float));
    conclude(o, add_draft(o, &d));
    return true;
}

/* The longest run that has a table wins. */
const char *take_function(offer *o)
{
    run r = {0};
    for (size_t i = onncc_node_input_count(o->node); i-- > 0;)
        r.root = is_scalar(input_of(o, i)) ? r.root : input_of(o, i);
    bool is_usable =
        r.root && !is_byte(dtype_of(r.root)) && !refuses_tensor(o, onncc_value_type(r.root));
    onncc_node *node = is_usable && continues(&r, o->node) ? o->node : NULL;
    for (int seen = 0; node && seen < HORIZON; seen++, node = onncc_node_next(node))
        if (continues(&r, node))
            r.nodes[r.count++] = node;
    for (; r.count; r.count--)
        if (is_worth_a_table(&r) && replace_by_table(o, &r))
            return NULL;
    const char *wrong = take_arithmetic(o);
    return wrong && is_one_of(o->node, CURVED)
               ? "SDP's table cannot follow it within 1% over the range of f16"
               : wrong;
}
