/* Arrays have no far memory, so all weights lie in the main one. A model that is far too large for
 * it is refused before it is calibrated and rounded, which could take minutes. */
#include "mapping/passes.h"
#include "mapping/work.h"
#include "passes/passes.h"

/* A nearer miss goes on, and is told its exact shortfall. */
enum { HOPELESS = 2 };

static onncc_outcome screen_weights(onncc_job *job)
{
    bool *counted = NEW_ARRAY(job, bool, job->module->value_count);
    size_t bytes = 0;
    ONNCC_EACH_NODE (node, job->module->graph) {
        const value *weights = is_conv_or_matmul(node) ? node->inputs[1].value : NULL;
        if (!weights || !weights->constant || counted[weights->id] || onncc_node_macs(node) == 0)
            continue;
        counted[weights->id] = true;
        bool may_be_ternary =
            weights->type.rank >= 2 + onncc_node_is(node, "conv") && has_ternary_weights(node);
        bytes += (size_t)onncc_type_elements(&weights->type) / (may_be_ternary ? 4 : 1);
    }
    const onncc_store *store = job->platform->memories[ONNCC_MAIN].store;
    size_t capacity = platform_capacity(job->platform, ONNCC_MAIN);
    if (!store->most || bytes <= HOPELESS * store->most)
        return ONNCC_UNCHANGED;
    onncc_report(job, with_remedy(job, MEMORY_BUDGET, "shrink the model, or choose a larger chip"),
                 NULL,
                 "the level \"%s\" has %zu bytes and is at least %zu short; weights alone take %zu",
                 store->name, capacity, bytes - capacity, bytes);
    return ONNCC_FAILED;
}

const onncc_pass screen_weights_pass = PASS("screen-weights", .on_module = screen_weights);
