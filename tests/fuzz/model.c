/* What the three front ends' targets do with a model. */
#include <string.h>

#include "driver/pipeline.h"
#include "eval/interpret.h"
#include "fuzz.h"
#include "import/import.h"
#include "ir/effort.h"
#include "ir/print.h"
#include "passes/passes.h"

/* In elements and steps of kernels. Running a model may rightly take any time. */
#define MAX_WORK 20000.0

static void add_work(onncc_node *node, void *context)
{
    double *work = context;
    *work += onncc_node_is(node, "loop") ? MAX_WORK : node->op->kernel ? node_steps(node) : 0;
    for (size_t i = 0; i < node->input_count; i++)
        *work += (double)onncc_type_elements(input_type(node, i));
    for (size_t i = 0; i < node->output_count; i++)
        *work += (double)onncc_type_elements(&node->outputs[i]->type);
}

static bool is_small(onncc_graph *graph)
{
    double work = 0;
    graph_walk(graph, add_work, &work);
    add_work(graph->end, &work);
    for (size_t i = 0; i < graph->inputs.count; i++)
        work += (double)onncc_type_elements(&graph->inputs.items[i]->type);
    return work < MAX_WORK;
}

/* Constant folding calls the same kernels, but most seeds compute on inputs. */
static bool run(onncc_job *job)
{
    const onncc_graph *graph = job->module->graph;
    tensor *inputs = NEW_ARRAY(job, tensor, graph->inputs.count);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const onncc_type *type = &graph->inputs.items[i]->type;
        inputs[i] = (tensor){*type, blob_new(job, onncc_type_bytes(type))};
        for (int64_t k = 0; k < onncc_type_elements(type); k++)
            tensor_set_real(&inputs[i], k, (double)((k + (int64_t)i) % 2));
    }
    return interpret(job, inputs, NEW_ARRAY(job, tensor, graph_result_count(graph)), (observer){0});
}

/* The reference target's bundles are such text. */
static void read_back(onncc_job *job)
{
    text printed = module_print(job, (print_style){.origins = true});
    onncc_job *other = fuzz_job_start("printed", text_bytes(&printed));
    bool read = import_model(other, "printed");
    require(read, read ? "" : other->diagnostics.items[0].cause);
    fuzz_job_finish(other, read);
}

const char *fuzz_model(const char *name, onncc_bytes input)
{
    onncc_job *job = fuzz_job_start(name, input);
    bool succeeded = import_model(job, name) && pipeline_legalise(job) &&
                     pass_run(job, &inline_composites_pass) != ONNCC_FAILED;
    if (succeeded && is_small(job->module->graph)) {
        read_back(job);
        succeeded = run(job);
    }
    return fuzz_job_finish(job, succeeded);
}
