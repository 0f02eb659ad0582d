/* Running the reference target's bundle, which is IR, with the results that a harness gives. */
#include <stdlib.h>

#include "import/import.h"
#include "passes/liveness.h"
#include "verify/subject.h"

typedef struct {
    const subject *s;
    bool taps;
    size_t layer;
    double last;
    json_t *times;
} layer_watch;

static void watch_layer(void *context, const onncc_value *value, void *data)
{
    layer_watch *watch = context;
    if (!is_layer(value->producer) || value != value->producer->outputs[0])
        return;
    if (watch->taps)
        subject_write_raw(watch->s, "layer", watch->layer,
                          (onncc_bytes){data, onncc_type_bytes(&value->type)});
    watch->layer++;
    json_array_append_new(watch->times, json_real(clock_ms() - watch->last));
    watch->last = clock_ms();
}

static bool matches_report(const subject *s)
{
    const onncc_graph *graph = s->job->module->graph;
    bool matches =
        graph->inputs.count == s->inputs.count && graph_result_count(graph) == s->outputs.count;
    for (size_t i = 0; matches && i < s->inputs.count; i++)
        matches = onncc_type_equal(&graph->inputs.items[i]->type, &s->inputs.stored[i].type);
    return matches ||
           FAIL(s->job, USAGE_BUNDLE, NULL, "the IR in %s does not match its report", s->folder);
}

static int ascending(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

json_t *subject_run_interpreter(subject *s, run_settings settings)
{
    onncc_job *job = s->job;
    if (!s->interpreted) {
        module_start(job);
        if (!import_model(job, onncc_format(job, "%s/%s.ir", s->folder, job->bundle_name)) ||
            !matches_report(s))
            return NULL;
        s->interpreted = job->module;
    }
    job->module = s->interpreted;
    size_t runs = (size_t)settings.repeat;
    double *latencies = NEW_ARRAY(job, double, runs);
    json_t *times = json_array();
    for (size_t i = 0; i < runs && !job_error_count(job); i++) {
        for (size_t k = 0; i > 0 && k < s->outputs.count; k++)
            blob_release(job, s->outputs.stored[k].data);
        double start = clock_ms();
        json_array_clear(times);
        interpret(job, s->inputs.stored, s->outputs.stored,
                  (observer){watch_layer, &(layer_watch){s, settings.taps, 0, start, times}});
        latencies[i] = clock_ms() - start;
    }
    qsort(latencies, runs, sizeof *latencies, ascending);
    return json_pack("{s{sf sf} so}", "latency_ms", "min", latencies[0], "median",
                     (latencies[(runs - 1) / 2] + latencies[runs / 2]) / 2, "layer_ms", times);
}
