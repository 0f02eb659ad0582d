/* Moves each quantisation ahead of the operators that only move or pick elements. That is exact,
 * and it brings the quantisation to the layer that makes the numbers, whatever scales that has. */
#include "eval/builder.h"
#include "passes/passes.h"
#include "quant/passes.h"
#include "support/text.h"

enum { MAX_HOIST_DEPTH = 256 };

static bool commutes(const value *x)
{
    return x->producer && x->use_count == 1 &&
           text_has_word("reshape transpose max_pool concat pad", x->producer->op->name);
}

/* The new nodes stand where the old ones do, so nothing lives longer than it did. */
static value *hoisted(const onncc_node *quantisation, onncc_node *user, value *x, int depth)
{
    if (!commutes(x) || depth == MAX_HOIST_DEPTH) {
        builder *b = onncc_builder_before(user);
        b->origins = quantisation->origins;
        return quantise(b, x, quantisation->inputs[1].value, quantisation->inputs[2].value);
    }
    onncc_node *mover = x->producer;
    value **inputs = NEW_ARRAY(onncc_node_job(mover), value *, mover->input_count);
    for (size_t i = 0; i < mover->input_count; i++)
        inputs[i] = hoisted(quantisation, mover, mover->inputs[i].value, depth + 1);
    return rebuild(onncc_builder_before(mover), mover, (onncc_values){mover->input_count, inputs});
}

static onncc_outcome hoist_quantise(onncc_job *job, onncc_node *node)
{
    (void)job;
    if (!onncc_node_is(node, "quantise") || !commutes(node->inputs[0].value))
        return ONNCC_UNCHANGED;
    for (size_t i = 1; i < node->input_count; i++)
        if (!node->inputs[i].value->constant || input_type(node, i)->rank > 0)
            return ONNCC_UNCHANGED;
    if (!(constant_real(node->inputs[1].value, 0) > 0))
        return ONNCC_UNCHANGED;
    onncc_node_replace(node, hoisted(node, node, node->inputs[0].value, 0));
    return ONNCC_CHANGED;
}

const onncc_pass hoist_quantise_pass = PASS("hoist-quantise", .on_compute = hoist_quantise);
