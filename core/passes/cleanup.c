/* Passes that take the IR from one stage to the next without optimising it. */
#include "eval/builder.h"
#include "import/legalise.h"
#include "passes/passes.h"

/* Removed nodes count too. It also ends a body that holds its own operator. */
enum { MAX_NODES_MADE = 16 * MAX_NODES };

static bool sweep(onncc_graph *graph)
{
    bool changed = false;
    for (onncc_node *node = graph->end->previous; node; node = node->previous) {
        if (!node_is_unused(node)) {
            for (size_t i = 0; i < node->attributes.count; i++)
                if (attribute_graph(&node->attributes.items[i]))
                    changed |= sweep(node->attributes.items[i].graph);
            continue;
        }
        if ((onncc_node_is(node, "transpose") || onncc_node_is(node, "reshape")) &&
            node->outputs[0]->type.dtype)
            onncc_value_tap(node->inputs[0].value, node->outputs[0],
                            onncc_node_ints(node, "order"));
        node_remove(node);
        changed = true;
    }
    return changed;
}

/* Backwards, so that one sweep takes a whole dead chain. */
static onncc_outcome remove_dead(onncc_job *job)
{
    return sweep(job->module->graph) ? ONNCC_CHANGED : ONNCC_UNCHANGED;
}

static onncc_outcome run_legalise(onncc_job *job)
{
    return legalise(job) ? ONNCC_CHANGED : ONNCC_FAILED;
}

static onncc_outcome inline_composites(onncc_job *job, onncc_graph *graph)
{
    onncc_outcome outcome = ONNCC_UNCHANGED;
    for (onncc_node *node = graph->first; node != graph->end;) {
        if (!node->op->expand || node->op->emit) {
            node = node->next;
            continue;
        }
        onncc_node *before = node->previous;
        value *body = node->op->expand(onncc_builder_before(node), node);
        if (job->module->node_count > MAX_NODES_MADE)
            onncc_report(job, MODEL_LIMIT, node, "composites expand to more than %d nodes",
                         MAX_NODES_MADE);
        if (!body || job->module->node_count > MAX_NODES_MADE)
            return ONNCC_FAILED;
        for (onncc_node *part = node->previous; part != before; part = part->previous)
            part->assignment = node->assignment;
        onncc_node_replace(node, body);
        node = before ? before->next : graph->first; /* a body may use composites too */
        outcome = ONNCC_CHANGED;
    }
    return outcome;
}

/* Outputs are computed straight into the caller's memory. One that already lives somewhere else,
 * as an input, a constant or another output, is copied. */
static onncc_outcome isolate_outputs(onncc_job *job)
{
    onncc_node *end = job->module->graph->end;
    bool *claimed = NEW_ARRAY(job, bool, job->module->value_count);
    onncc_outcome outcome = ONNCC_UNCHANGED;
    for (size_t i = 0; i < end->input_count; i++) {
        value *result = end->inputs[i].value;
        const value *storage = value_storage(result);
        if (!storage->producer || claimed[storage->id]) {
            node_set_input(end, i, unary(onncc_builder_before(end), "copy", result));
            outcome = ONNCC_CHANGED;
        }
        claimed[storage->id] = true;
    }
    return outcome;
}

const onncc_pass remove_dead_pass = PASS("remove-dead", .on_module = remove_dead);
const onncc_pass legalise_pass = PASS("legalise", .on_module = run_legalise);
const onncc_pass inline_composites_pass = PASS("inline-composites", .on_graph = inline_composites);
const onncc_pass isolate_outputs_pass = PASS("isolate-outputs", .on_module = isolate_outputs);
