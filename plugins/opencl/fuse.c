/* Gathers element-wise nodes, and at most one kernel before them, into one kernel.
 *
 * The graph is walked backwards. A group starts at its last node, and takes in each producer that
 * has as many elements and no user outside the group. What it reads from outside, it reads through
 * the transposes, slices and broadcasts before it. */
#include "target.h"

enum { MAX_INPUTS = 6, MAX_MEMBERS = 32 };
/* Rows that are shorter than this are not worth keeping whole. */
enum { SHORT_RUN = 4 };

typedef struct {
    onncc_job *job;
    const onncc_graph *graph;
    onncc_node *members[MAX_MEMBERS]; /* each after all its users */
    const char *names[MAX_MEMBERS];   /* of their results in `finish` */
    size_t count;
    size_t inputs; /* of all members */
    const onncc_node *anchor;
    kernel made;
    onncc_text statements;
    size_t statement_count;
} group;

static size_t fused_inputs(const onncc_node *node)
{
    return kernel_of(node) || onncc_node_is_view(node) ? 0 : positional_inputs(node);
}

static size_t uses_within(const group *g, const value *x)
{
    size_t uses = 0;
    for (size_t m = 0; m < g->count; m++)
        for (size_t i = 0; i < fused_inputs(g->members[m]); i++)
            uses += onncc_node_input(g->members[m], i) == x;
    return uses;
}

/* Its place among the members, or their count. */
static size_t member_making(const group *g, const value *x)
{
    size_t m = 0;
    while (m < g->count && result_of(g->members[m]) != x)
        m++;
    return m;
}

/* A reshape joins only on the way to something that does, since a view can read through it. */
static bool can_join(const group *g, const value *x)
{
    const onncc_node *node = onncc_value_producer(x);
    if (!node || onncc_value_note(g->job, x) != g->graph)
        return false;
    if (onncc_node_is(node, "reshape"))
        return onncc_value_only_user(onncc_node_input(node, 0)) &&
               !onncc_node_is(producer_of(node, 0), "reshape") &&
               can_join(g, onncc_node_input(node, 0));
    return kernel_of(node) ? !g->anchor : is_formula_step(node);
}

static void add_member(group *g, onncc_node *node)
{
    g->members[g->count++] = node;
    g->inputs += onncc_node_input_count(node);
    g->anchor = kernel_of(node) ? node : g->anchor;
}

static void grow(group *g)
{
    for (size_t m = 0; m < g->count; m++) {
        for (size_t i = 0; i < fused_inputs(g->members[m]) && g->count < MAX_MEMBERS; i++) {
            const value *x = onncc_node_input(g->members[m], i);
            if (elements_of(x) == elements_of(result_of(g->members[0])) && can_join(g, x) &&
                member_making(g, x) == g->count && uses_within(g, x) == onncc_value_use_count(x) &&
                g->inputs + onncc_node_input_count(onncc_value_producer(x)) <= MAX_OPERANDS)
                add_member(g, onncc_value_producer(x));
        }
    }
}

/* Writing `finish` */

static onncc_view view_for(const onncc_node *reader, value *x)
{
    onncc_view v = trace_operand(x);
    if (elements_of(x) != elements_of(result_of(reader)))
        onncc_view_broadcast(&v, shape_of(result_type(reader)));
    return v;
}

/* The longest rows along which every operand has one stride. */
static int64_t choose_columns(const group *g)
{
    value *result = result_of(g->members[0]);
    int64_t columns = last_run(view_for(g->members[0], result));
    for (size_t m = 0; m < g->count; m++) {
        for (size_t i = 0; i < fused_inputs(g->members[m]); i++) {
            value *x = onncc_node_input(g->members[m], i);
            if (member_making(g, x) == g->count)
                columns = common_divisor(columns, last_run(view_for(g->members[m], x)));
        }
    }
    return columns < SHORT_RUN ? elements_of(result) : columns;
}

/* A type narrower than its register is rounded or wrapped at every step, as in memory. */
static const char *state(group *g, const value *x, const char *expression, bool settles)
{
    const element *e = element_of(dtype_of(x));
    const char *name = onncc_format(g->job, "t%zu", g->statement_count++);
    if (settles && cell_of(dtype_of(x)) < 4)
        expression = onncc_format(g->job, "FROM_%s(TO_%s(%s))", e->name, e->name, expression);
    onncc_text_add(&g->statements, "    const %ss %s = %s;\n", e->held, name, expression);
    return name;
}

static const char *read_operand(group *g, const onncc_node *reader, value *x)
{
    const onncc_view v = view_for(reader, x);
    if (elements_of(v.base) == 1 && onncc_value_data(v.base))
        return state(g, x, literal_text(g->job, v.base), false);
    const char *operand = add_operand(&g->made, v.base);
    const char *macro = onncc_format(g->job, "READ_%s", operand);
    define_reader(&g->made, macro, v);
    return state(g, x, onncc_format(g->job, "%s(%s, at)", macro, operand), false);
}

static const char *write_member(group *g, const onncc_node *node)
{
    if (kernel_of(node))
        return state(g, result_of(node), "sum", true);
    if (onncc_node_is_view(node))
        return read_operand(g, node, result_of(node));
    const char *inputs[MAX_INPUTS] = {0};
    for (size_t i = 0; i < fused_inputs(node); i++) {
        value *x = onncc_node_input(node, i);
        const size_t maker = member_making(g, x);
        inputs[i] = maker < g->count ? g->names[maker] : read_operand(g, node, x);
    }
    return onncc_node_is(node, "reshape")
               ? inputs[0]
               : state(g, result_of(node), step_text(&g->made, node, inputs), true);
}

static kernel start_from(const group *g)
{
    const onncc_type *result = result_type(g->members[0]);
    if (!g->anchor) {
        kernel k = start_kernel(g->job, OPENCL_MAP, result, choose_columns(g));
        define(&k, "SOURCE(row, column)", "0");
        return k;
    }
    kernel k = copy_kernel(kernel_of(g->anchor));
    k.result = *result;
    for (size_t i = 0; i < k.operand_count; i++)
        k.operands[i] = onncc_node_input(g->anchor, i);
    return k;
}

static void fuse_group(group *g)
{
    onncc_builder *b = onncc_builder_before(g->members[0]);
    g->made = start_from(g);
    for (size_t m = g->count; m-- > 0;) {
        g->names[m] = write_member(g, g->members[m]);
        onncc_builder_absorb(b, g->members[m]);
    }
    onncc_text_add(&g->statements, "    STORE(TO_%s(%s), result + at);\n",
                   element_of(g->made.result.dtype)->name, g->names[0]);
    g->made.finish = g->statements.chars;
    onncc_node_replace(g->members[0], build_kernel(b, &g->made));
    for (size_t m = 1; m < g->count; m++)
        onncc_node_drop(g->members[m]);
}

static bool starts_group(const onncc_node *node)
{
    return kernel_of(node) || is_formula_step(node) ||
           (onncc_node_is_view(node) && suits_device(result_of(node)) &&
            trace_operand(result_of(node)).base != result_of(node));
}

static bool is_fusible(const onncc_node *node)
{
    return starts_group(node) || onncc_node_is(node, "reshape");
}

onncc_outcome fuse_kernels(onncc_job *job, onncc_graph *graph)
{
    size_t count = 0;
    onncc_node **nodes = list_nodes(job, graph, is_fusible, &count);
    for (size_t i = 0; i < count; i++)
        onncc_value_set_note(job, result_of(nodes[i]), graph);
    for (size_t i = count; i-- > 0;) {
        if (!onncc_value_use_count(result_of(nodes[i]))) {
            onncc_node_drop(nodes[i]);
        } else if (starts_group(nodes[i])) {
            group g = {job, graph, .statements = {job}};
            add_member(&g, nodes[i]);
            if (onncc_option_bool(job, "fuse"))
                grow(&g);
            fuse_group(&g);
        }
    }
    return count ? ONNCC_CHANGED : ONNCC_UNCHANGED;
}
