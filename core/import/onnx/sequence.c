/* Sequences and optionals inside a model. They are resolved while compiling, so every position must
 * be known, and none can be an input or an output of the model. */
#include "import/onnx/rule.h"

enum { MAX_PARTS = WORK_LIMIT(1 << 16) };

static value *give_sequence(lowering *l, const value_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (!list->items[i])
            return NULL;
    onncc_values items = {list->count, list->items};
    l->results[0].sequence = memory_copy(l->job, &items, sizeof items);
    return NULL;
}

static const onncc_values *sequence_input(lowering *l)
{
    if (!l->operands[0].sequence)
        REFUSE(l, "input 0 is not a sequence");
    return l->operands[0].sequence;
}

static value *fixed_input(lowering *l, size_t index)
{
    return l->in[index] && !l->operands[index].length
               ? l->in[index]
               : UNSUPPORTED(l, "input %zu is not a tensor of a fixed shape", index);
}

/* An absent position is `last`. -1 after reporting. */
static int64_t position_in(lowering *l, size_t input, const onncc_values *items, int64_t last)
{
    int64_t count = (int64_t)items->count;
    int64_t position = last;
    if ((l->in[input] && !known_int(l, l->in[input], "the position", &position)) ||
        !in_range(l, "the position", position, -count, last))
        return -1;
    return position < 0 ? position + count : position;
}

static value *lower_identity(lowering *l)
{
    l->results[0] = l->operands[0];
    return NULL;
}

static value *lower_has_element(lowering *l)
{
    return scalar(l->b, ONNCC_BOOL, operand_is_set(&l->operands[0]));
}

static value *lower_construct(lowering *l)
{
    value_list list = {0};
    for (size_t i = 0; i < l->input_count; i++)
        PUSH(l->job, &list, fixed_input(l, i));
    return give_sequence(l, &list);
}

static value *lower_edit(lowering *l)
{
    bool inserts = is_operator(l, "SequenceInsert");
    const onncc_values *items = sequence_input(l);
    int64_t at =
        items ? position_in(l, inserts ? 2 : 1, items, (int64_t)items->count - !inserts) : -1;
    if (at < 0)
        return NULL;
    value_list list = {0};
    for (size_t i = 0; i <= items->count; i++) {
        if (inserts && i == (size_t)at)
            PUSH(l->job, &list, fixed_input(l, 1));
        if (i < items->count && (inserts || i != (size_t)at))
            PUSH(l->job, &list, items->items[i]);
    }
    return give_sequence(l, &list);
}

static value *lower_at(lowering *l)
{
    const onncc_values *items = sequence_input(l);
    int64_t at = items ? position_in(l, 1, items, (int64_t)items->count - 1) : -1;
    return at < 0 ? NULL : items->items[at];
}

static value *lower_length(lowering *l)
{
    const onncc_values *items = sequence_input(l);
    return items ? scalar_int(l->b, (int64_t)items->count) : NULL;
}

static value *lower_join(lowering *l)
{
    const onncc_values *items = sequence_input(l);
    if (!items)
        return NULL;
    if (attr_int(l, "new_axis", 0) || items->count == 0)
        return stack(l, *items, attr_int(l, "axis", 0));
    int axis = axis_in(l, attr_int(l, "axis", 0), rank_of(items->items[0]));
    return axis < 0 ? NULL : concat(l->b, *items, axis);
}

/* Sequences give the body one item at a time, and tensors are passed whole. */
static value *lower_map(lowering *l)
{
    const onncc_values *first = sequence_input(l);
    const onncc_graph *body = node_graph(l->node, "body");
    size_t count = l->node->output_count;
    if (!first || !body || body->inputs.count != l->input_count ||
        graph_result_count(body) != count)
        return first ? REFUSE(l, "the body's inputs and outputs do not match the node's") : NULL;
    value_list *lists = NEW_ARRAY(l->job, value_list, count);
    operand *arguments = NEW_ARRAY(l->job, operand, l->input_count);
    for (size_t item = 0; item < first->count; item++) {
        for (size_t i = 0; i < l->input_count; i++) {
            const onncc_values *items = l->operands[i].sequence;
            if (items && items->count != first->count)
                return REFUSE(l, "the sequences differ in length");
            arguments[i] = items ? (operand){.tensor = items->items[item]} : l->operands[i];
        }
        const operand *results = lower_graph(l, l->b, body, arguments);
        for (size_t i = 0; i < count; i++)
            if (!fixed_tensors(l, results ? &results[i] : NULL, 1, &lists[i]))
                return NULL;
    }
    for (size_t i = 0; i < count; i++)
        l->results[i].sequence = memory_copy(
            l->job, &(onncc_values){lists[i].count, lists[i].items}, sizeof(onncc_values));
    return NULL;
}

static value *lower_split(lowering *l)
{
    value *x = l->in[0];
    int axis = axis_in(l, attr_int(l, "axis", 0), rank_of(x));
    onncc_ints sizes = ONNCC_INTS(1);
    if (axis < 0 || (l->in[1] && !known_ints(l, l->in[1], "the split", &sizes)))
        return NULL;
    bool repeats = !l->in[1] || rank_of(l->in[1]) == 0;
    int64_t dropped = l->in[1] || attr_int(l, "keepdims", 1) ? 0 : (int64_t)1 << axis;
    value_list list = {0};
    int64_t left = dim(x, axis);
    while (repeats ? left > 0 : list.count < sizes.count) {
        int64_t size = sizes.items[repeats ? 0 : list.count];
        size = repeats && size > left ? left : size;
        if (!in_range(l, "a part's size", size, repeats, left) ||
            !in_range(l, "the number of parts", (int64_t)list.count + 1, 1, MAX_PARTS))
            return NULL;
        PUSH(l->job, &list,
             drop_axes(l->b, slice_axis(l->b, x, axis, dim(x, axis) - left, size, 1), dropped));
        left -= size;
    }
    return left ? REFUSE(l, "the sizes %s leave elements over", ints_text(l->job, sizes))
                : give_sequence(l, &list);
}

/* clang-format off */
#define RULE(name, min, max, function, attributes) \
    {name, min, max, 1, lower_##function, attributes, NULL, ANY_OPERANDS}

const rule sequence_rules[] = {
    RULE("Identity",           1, 1,        identity,    ""),
    RULE("Optional",           1, 1,        identity,    "I:type"),
    RULE("OptionalGetElement", 1, 1,        identity,    ""),
    RULE("OptionalHasElement", 0, 1,        has_element, ""),
    RULE("SequenceEmpty",      0, 0,        construct,   "i:dtype"),
    RULE("SequenceConstruct",  1, VARIADIC, construct,   ""),
    RULE("SequenceInsert",     2, 3,        edit,        ""),
    RULE("SequenceErase",      1, 2,        edit,        ""),
    RULE("SequenceAt",         2, 2,        at,          ""),
    RULE("SequenceLength",     1, 1,        length,      ""),
    RULE("ConcatFromSequence", 1, 1,        join,        "i:axis i:new_axis"),
    {"SequenceMap", 1, VARIADIC, VARIADIC, lower_map, "g:body", .traits = ANY_OPERANDS},
    {"SplitToSequence", 1, 2, 1, lower_split, .attributes = "i:axis i:keepdims"},
    {0},
};
/* clang-format on */
