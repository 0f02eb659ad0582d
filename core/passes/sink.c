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

/* A normalisation of the last axis is fastest where it is. */
static bool scatters_rows(const onncc_node *node, onncc_ints order)
{
    int64_t last = (int64_t)order.count - 1;
    return text_has_word("softmax log_softmax standardise", node->op->name) &&
           onncc_node_int(node, "mask", 0) == (int64_t)1 << last && order.items[last] != last;
}

/* Reshapes */

/* A factor that one axis before a reshape and one axis after it have in common. */
typedef struct {
    int64_t length;
    int64_t source; /* the axis of the transpose's input that it is cut from */
    int target;
} factor;

/* Returns how many there are, or 0 if the shapes do not cut each other evenly. */
static size_t common_factors(const onncc_node *reshape, onncc_ints order, factor *found)
{
    onncc_type from = *input_type(reshape, 0);
    onncc_type to = *output_type(reshape);
    size_t count = 0;
    for (int i = 0, j = 0; i < from.rank && j < to.rank;) {
        int64_t length = from.dims[i] < to.dims[j] ? from.dims[i] : to.dims[j];
        if (length == 0 || from.dims[i] % length || to.dims[j] % length ||
            (length > 1 && count == ONNCC_MAX_RANK))
            return 0;
        if (length > 1)
            found[count++] = (factor){length, order.items[i], j};
        i += (from.dims[i] /= length) == 1;
        j += (to.dims[j] /= length) == 1;
    }
    return count;
}

/* Where each item would stand after a stable sort by these keys. Returns whether any would move. */
static bool rank_by(const int64_t *keys, size_t count, int64_t *places)
{
    bool moves = false;
    for (size_t i = 0; i < count; i++) {
        places[i] = 0;
        for (size_t j = 0; j < count; j++)
            places[i] += keys[j] < keys[i] || (keys[j] == keys[i] && j < i);
        moves |= places[i] != (int64_t)i;
    }
    return moves;
}

/* The new axes keep the order that their last factors have in memory. Factors that are merged and
 * are not neighbours there, as in a channel shuffle, still take a transpose of their own. */
static value *sink_through_reshape(builder *b, const onncc_node *reshape,
                                   const onncc_node *transpose)
{
    const onncc_type *result = output_type(reshape);
    factor factors[ONNCC_MAX_RANK];
    size_t count = common_factors(reshape, onncc_node_ints(transpose, "order"), factors);
    int64_t keys[ONNCC_MAX_RANK] = {0};
    int64_t in_memory[ONNCC_MAX_RANK];
    for (size_t i = 0; i < count; i++)
        keys[i] = factors[i].source;
    rank_by(keys, count, in_memory);
    for (size_t axis = 0, i = 0; axis < (size_t)result->rank; axis++)
        for (keys[axis] = axis ? keys[axis - 1] : -1; i < count && factors[i].target == (int)axis;)
            keys[axis] = in_memory[i++];
    int64_t outer[ONNCC_MAX_RANK];
    if (!rank_by(keys, (size_t)result->rank, outer))
        return NULL;
    int64_t gathered[ONNCC_MAX_RANK];
    for (size_t i = 0; i < count; i++)
        keys[i] = outer[factors[i].target];
    rank_by(keys, count, gathered);
    onncc_type cut = {result->dtype, (int)count, {0}};
    onncc_type merged = *result;
    int64_t inner[ONNCC_MAX_RANK];
    for (size_t i = 0; i < count; i++)
        cut.dims[inner[gathered[i]] = in_memory[i]] = factors[i].length;
    for (int axis = 0; axis < result->rank; axis++)
        merged.dims[outer[axis]] = result->dims[axis];
    value *x = reshape_like(b, transpose->inputs[0].value, &cut);
    x = reshape_like(b, onncc_build_transpose(b, x, (onncc_ints){count, inner}), &merged);
    return onncc_build_transpose(b, x, (onncc_ints){(size_t)result->rank, outer});
}

static onncc_outcome sink_transposes(onncc_job *job, onncc_node *node)
{
    const onncc_node *producer = node->input_count ? node->inputs[0].value->producer : NULL;
    if (producer && onncc_node_is(node, "reshape") && onncc_node_is(producer, "transpose")) {
        value *sunk = sink_through_reshape(onncc_builder_before(node), node, producer);
        onncc_node_replace(node, sunk);
        return sunk ? ONNCC_CHANGED : ONNCC_UNCHANGED;
    }
    if (onncc_node_is(node, "transpose") && onncc_node_is(producer, "transpose")) {
        /* The builder merges the two. */
        onncc_node_replace(node, rebuild(onncc_builder_before(node), node, node_inputs(node)));
        return ONNCC_CHANGED;
    }
    size_t inputs = data_inputs(node);
    onncc_ints order = order_to_sink(node, inputs);
    if (!order.count || scatters_rows(node, order) || !pays(node, inputs, order))
        return ONNCC_UNCHANGED;
    sink_through(job, node, inputs, order);
    return ONNCC_CHANGED;
}

const onncc_pass sink_transposes_pass = PASS("sink-transposes", .on_compute = sink_transposes);
