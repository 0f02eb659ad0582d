#include "passes/excerpt.h"

#include "passes/manager.h"
#include "passes/passes.h"

onncc_graph *excerpt_start(onncc_job *job, onncc_values tensors)
{
    onncc_graph *original = job->module->graph;
    job->module->graph = graph_copy(original, tensors);
    if (pass_run(job, &remove_dead_pass) != ONNCC_FAILED &&
        pass_run(job, &inline_composites_pass) != ONNCC_FAILED)
        return original;
    excerpt_finish(job, original);
    return NULL;
}

void excerpt_finish(onncc_job *job, onncc_graph *original)
{
    graph_clear(job->module->graph);
    job->module->graph = original;
}
