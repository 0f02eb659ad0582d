/* Moves transposes towards the outputs until they cancel.
 *
 * A target with its own layout wraps each layer that it claims in two transposes. This pass then
 * rewrites the operators between those layers to work in that layout too. */
#include "eval/builder.h"
#include "passes/passes.h"
#include "support/text.h"

/* Axis `i` of what the node sees is axis order[i] of the transposes' inputs. */
typedef struct {
    onncc_ints order;
    int64_t inverse[ONNCC_MAX_RANK];
} permutation;

static bool is_transposed_by(const value *x, onncc_ints order)
{
    onncc_ints own = onncc_node_is(x->producer, "transpose") ? onncc_node_ints(x->producer, "order")
                                                             : (onncc_ints){0};
    for (size_t i = 0; i < own.count && own.count == order.count; i++)
        if (own.items[i] != order.items[i])
            return false;
    return own.count == order.count;
}

/* How many inputs are in the node's layout: the rest, such as indices, stay as they are. */
static size_t data_inputs(const onncc_node *node)
{
    const char *name = node->op->name;
    if (node_positional_inputs(node))
        return node_positional_inputs(node);
    if (text_equal(name, "concat"))
        return node->input_count;
    if (text_equal(name, "gather"))
        return input_type(node, 1)->rank == 1;
    return text_starts_with(name, "reduce_") ||
           text_has_word("slice pad resample softmax log_softmax standardise", name);
}

/* The order of the first input that is a transpose and is not broadcast. */
static onncc_ints order_to_sink(const onncc_node *node, size_t inputs)
{
    for (size_t i = 0; i < inputs; i++) {
        const value *x = node->inputs[i].value;
        bool whole = !(node->op->traits & ELEMENTWISE) ||
                     (x->type.rank == output_type(node)->rank &&
                      onncc_type_elements(&x->type) == onncc_type_elements(output_type(node)));
        if (whole && onncc_node_is(x->producer, "transpose"))
            return onncc_node_ints(x->producer, "order");
    }
    return (onncc_ints){0};
}

/* Sinking pays when it adds no more elements to transpose than it saves. */
static bool pays(const onncc_node *node, size_t inputs, onncc_ints order)
{
    int64_t saved = 0;
    for (size_t i = 0; i < inputs; i++) {
        const value *x = node->inputs[i].value;
        if (!x->constant)
            saved += onncc_type_elements(&x->type) * (is_transposed_by(x, order) ? 1 : -1);
    }
    return saved >= 0;
}

static value *into_layout(builder *b, value *x, const permutation *p)
{
    while (x && x->type.rank < (int)p->order.count)
        x = insert_axis(b, x, 0);
    return onncc_build_transpose(b, x, (onncc_ints){p->order.count, p->inverse});
}

static attribute permute_attribute(onncc_job *job, attribute attr, const permutation *p)
{
    if (text_equal(attr.name, "axis")) {
        attr.integer = p->order.items[attr.integer];
    } else if (text_equal(attr.name, "mask")) {
        int64_t mask = 0;
        for (size_t axis = 0; axis < p->order.count; axis++)
            mask |= (attr.integer >> axis & 1) << p->order.items[axis];
        attr.integer = mask;
    } else if (attr.kind == ONNCC_ATTR_INTS) {
        int64_t *items = NEW_ARRAY(job, int64_t, p->order.count);
        for (size_t axis = 0; axis < p->order.count; axis++)
            items[axis] = attr.ints.items[p->inverse[axis]];
        attr.ints.items = items;
    }
    return attr;
}

static void sink_through(onncc_job *job, onncc_node *node, size_t inputs, onncc_ints order)
{
    builder *b = onncc_builder_before(node);
    permutation p = {.order = order};
    for (size_t axis = 0; axis < order.count; axis++)
        p.inverse[order.items[axis]] = (int64_t)axis;
    value_list operands = {0};
    for (size_t i = 0; i < node->input_count; i++)
        PUSH(job, &operands,
             i < inputs ? into_layout(b, node->inputs[i].value, &p) : node->inputs[i].value);
    onncc_node permuted = {.op = node->op, .assignment = node->assignment};
    for (size_t i = 0; i < node->attributes.count; i++)
        PUSH(job, &permuted.attributes, permute_attribute(job, node->attributes.items[i], &p));
    value *result = rebuild(b, &permuted, (onncc_values){operands.count, operands.items});
    onncc_node_replace(node, onncc_build_transpose(b, result, order));
}

static onncc_outcome sink_transposes(onncc_job *job, onncc_node *node)
{
    if (onncc_node_is(node, "transpose") &&
        onncc_node_is(node->inputs[0].value->producer, "transpose")) {
        /* The builder merges the two. */
        onncc_node_replace(node, rebuild(onncc_builder_before(node), node, node_inputs(node)));
        return ONNCC_CHANGED;
    }
    size_t inputs = data_inputs(node);
    onncc_ints order = order_to_sink(node, inputs);
    if (!order.count || !pays(node, inputs, order))
        return ONNCC_UNCHANGED;
    sink_through(job, node, inputs, order);
    return ONNCC_CHANGED;
}

const onncc_pass sink_transposes_pass = PASS("sink-transposes", .on_compute = sink_transposes);
