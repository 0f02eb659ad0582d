/* A rule may need a value when compiling. If that comes from the model's inputs, they are made
 * constant where --data has them, and otherwise the message names the flags to add. */
#include "import/legaliser.h"

/* An input with more elements than this is data, not a shape. */
enum { MAX_SHAPE_INPUT_ELEMENTS = 64 };
/* Shape arithmetic is short, so a longer computation is not searched. */
enum { MAX_TRACED_VALUES = 4096 };

/* Collects the inputs that `x` is computed from. False if it depends on anything else. */
static bool trace_inputs(legaliser *state, value *x, table *found)
{
    onncc_job *job = state->job;
    table seen = {0};
    value_list open = {0};
    PUSH(job, &open, x);
    while (open.count) {
        value *at = open.items[--open.count];
        const char *key = onncc_format(job, "%zu", at->id);
        if (at->constant || table_get(&seen, key))
            continue;
        table_put(job, &seen, key, at);
        if (at->producer ? at->producer->op->class == OP_CONTROL || seen.count > MAX_TRACED_VALUES
                         : at->graph != state->graph ||
                               onncc_type_elements(&at->type) > MAX_SHAPE_INPUT_ELEMENTS)
            return false;
        if (!at->producer)
            table_put(job, found, at->name, table_get(&state->input_indices, at->name));
        for (size_t i = 0; at->producer && i < at->producer->input_count; i++)
            PUSH(job, &open, at->producer->inputs[i].value);
    }
    return found->count > 0;
}

value *known(lowering *l, value *x, const char *what)
{
    if (!x || x->constant)
        return x;
    if (onncc_node_is(x->producer, "dequantise") && x->producer->inputs[0].value->constant)
        return known(l, x->producer->op->expand(l->b, x->producer), what);
    legaliser *state = l->state;
    table found = {0};
    if (!trace_inputs(state, x, &found))
        return FAIL_NULL(l->job, MODEL_DYNAMIC, l->node,
                         "%s is computed at run time, but shapes must be known when compiling",
                         what);
    text flags = {.job = l->job};
    for (size_t i = 0; i < found.capacity; i++) {
        const table_entry *entry = &found.entries[i];
        if (!entry->key)
            continue;
        size_t index = (size_t)((bound_input *)entry->value - state->inputs);
        state->rebound |= bind_input_to_data(l->job, state->inputs, index);
        text_add(&flags, " --const %s",
                 text_for_shell(l->job, onncc_format(l->job, "%s=FILE", entry->key)));
    }
    return FAIL_NULL(l->job,
                     with_remedy(l->job, MODEL_DYNAMIC, onncc_format(l->job, "add%s", flags.chars)),
                     l->node, "%s depends on an input, but must be known when compiling", what);
}
