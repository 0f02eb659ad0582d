/* A model in f16 computes in f32 from here on, if it is to be rounded anew anyway. The casts
 * between its layers would otherwise hide those from one another. */
#include "eval/builder.h"
#include "passes/passes.h"
#include "quant/passes.h"
#include "support/text.h"

static value *widened(builder *b, value *x)
{
    if (x->type.dtype != ONNCC_F16)
        return x;
    bool was_wide =
        onncc_node_is(x->producer, "cast") && input_type(x->producer, 0)->dtype == ONNCC_F32;
    return was_wide ? x->producer->inputs[0].value : cast(b, x, ONNCC_F32);
}

static onncc_outcome widen_halves(onncc_job *job, onncc_node *node)
{
    bool reads_halves = false;
    for (size_t i = 0; i < node->input_count; i++)
        reads_halves |= input_type(node, i)->dtype == ONNCC_F16;
    if (!reads_halves || node->op->class == OP_CONTROL || onncc_node_is(node, "bitcast") ||
        (onncc_node_is(node, "cast") && !node->inputs[0].value->producer))
        return ONNCC_UNCHANGED;
    builder *b = onncc_builder_before(node);
    value **inputs = NEW_ARRAY(job, value *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = widened(b, node->inputs[i].value);
    value *wide = rebuild(b, node, (onncc_values){node->input_count, inputs});
    if (wide)
        onncc_value_tap(wide, node->outputs[0], (onncc_ints){0});
    node->outputs[0]->name = NULL;
    onncc_node_replace(node, cast_like(b, wide, node->outputs[0]));
    return ONNCC_CHANGED;
}

const onncc_pass widen_halves_pass = PASS("widen-halves", .on_compute = widen_halves);
