/* Runs an integer model on the samples, for the range and the mean of each channel of some tensors.
 */
#include <math.h>

#include "eval/interpret.h"
#include "import/dataset.h"
#include "passes/excerpt.h"
#include "quant/passes.h"
#include "quant/sites.h"
#include "support/text.h"

typedef struct {
    double *lows, *highs, *sums;
} tally;

static tally new_tally(onncc_job *job, channel_survey *s)
{
    size_t channels = (size_t)s->tensor->type.dims[s->axis];
    tally t = {NEW_ARRAY(job, double, channels), NEW_ARRAY(job, double, channels),
               NEW_ARRAY(job, double, channels)};
    for (size_t i = 0; i < channels; i++) {
        t.lows[i] = INFINITY;
        t.highs[i] = -INFINITY;
    }
    s->lows = (real_list){channels, t.lows};
    s->highs = (real_list){channels, t.highs};
    s->means = (real_list){channels, t.sums};
    return t;
}

static void add_sample(const channel_survey *s, tally t, const tensor *x)
{
    int64_t inner = type_product(&x->type, s->axis + 1, x->type.rank);
    for (int64_t i = 0, count = onncc_type_elements(&x->type); i < count; i++) {
        int64_t channel = i / inner % x->type.dims[s->axis];
        double number = (double)k_integer_at(x->data->data, (k_dtype)x->type.dtype, i);
        t.lows[channel] = fmin(t.lows[channel], number);
        t.highs[channel] = fmax(t.highs[channel], number);
        t.sums[channel] += number;
    }
}

static bool run_sample(onncc_job *job, const tensor *given, tensor *results)
{
    const value_list *declared = &job->module->graph->inputs;
    tensor *inputs = memory_copy(job, given, declared->count * sizeof *given);
    for (size_t i = 0; i < declared->count; i++)
        if (declared->items[i]->stands_for_f32)
            inputs[i] = tensor_converted(job, &given[i], declared->items[i]->encoding,
                                         declared->items[i]->type.dtype);
    bool done = interpret(job, inputs, results, (observer){0});
    for (size_t i = 0; i < declared->count; i++)
        if (inputs[i].data != given[i].data)
            blob_release(job, inputs[i].data);
    return done;
}

static bool run_samples(onncc_job *job, calibration *c, dataset *samples)
{
    channel_survey *surveys = c->surveys.items;
    tally *tallies = NEW_ARRAY(job, tally, c->surveys.count);
    tensor *results = NEW_ARRAY(job, tensor, c->surveys.count);
    for (size_t i = 0; i < c->surveys.count; i++)
        tallies[i] = new_tally(job, &surveys[i]);
    c->samples = 0;
    for (const tensor *inputs;
         (inputs = dataset_next(samples)) && run_sample(job, inputs, results);) {
        for (size_t i = 0; i < c->surveys.count; i++) {
            add_sample(&surveys[i], tallies[i], &results[i]);
            blob_release(job, results[i].data);
        }
        job_progress(job, onncc_format(job, "survey, sample %lld", (long long)++c->samples), 50);
    }
    for (size_t i = 0; i < c->surveys.count; i++) {
        double each = (double)onncc_type_elements(&surveys[i].tensor->type) /
                      (double)surveys[i].means.count * (double)c->samples;
        for (size_t k = 0; k < surveys[i].means.count; k++)
            tallies[i].sums[k] = rounded_to_f32(tallies[i].sums[k] / each);
    }
    return job_error_count(job) == 0;
}

bool survey_channels(onncc_job *job, calibration *c)
{
    const char *path = job_setting(job, "calibration");
    if (is_calibration_table(job, path))
        return read_calibration(job, c, path);
    dataset *samples = open_samples(job, path);
    value_list tensors = {0};
    for (size_t i = 0; i < c->surveys.count; i++)
        PUSH(job, &tensors, c->surveys.items[i].tensor);
    onncc_graph *original =
        samples ? excerpt_start(job, (onncc_values){tensors.count, tensors.items}) : NULL;
    if (!original)
        return false;
    bool measured = run_samples(job, c, samples);
    excerpt_finish(job, original);
    return measured;
}
