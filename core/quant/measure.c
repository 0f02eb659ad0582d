/* Runs the float model on the samples: a few of them first for the channels' peaks, which decide
 * the equalisation, and then all of them for the ranges and the means. */
#include <math.h>

#include "eval/interpret.h"
#include "import/dataset.h"
#include "passes/excerpt.h"
#include "quant/delicate.h"
#include "quant/sites.h"
#include "support/text.h"

enum { PEAK_SAMPLES = 32 };

typedef struct {
    histogram numbers;
    double *peaks, *sums;      /* by channel */
    const onncc_node *softmax; /* if set, its input is measured in place of the site's tensor */
    bool may_be_masked;
} tally;

typedef struct {
    onncc_job *job;
    calibration *c;
    dataset *samples;
    tally *tallies; /* by site */
    tensor *results;
} measuring;

/* A tensor as runs of numbers that each lie in one channel. */
typedef struct {
    int64_t count, length, channels;
} runs;

static runs runs_along(const onncc_type *type, int axis)
{
    return (runs){type_product(type, 0, axis + 1), type_product(type, axis + 1, type->rank),
                  type->dims[axis]};
}

static void note_peaks(const site *s, tally *t, float *numbers)
{
    runs r = s->can_equalise ? runs_along(&s->tensor->type, 1) : (runs){0};
    for (int64_t run = 0; run < r.count; run++)
        for (int64_t i = 0; i < r.length; i++)
            if (fabsf(numbers[run * r.length + i]) > t->peaks[run % r.channels])
                t->peaks[run % r.channels] = fabsf(numbers[run * r.length + i]);
}

/* A site with factors has its means along the same axis. */
static void note_numbers(const site *s, tally *t, float *numbers)
{
    runs r = s->mean_axis >= 0 ? runs_along(&s->tensor->type, s->mean_axis) : (runs){0};
    for (int64_t run = 0; run < r.count; run++) {
        float gain = s->factors.count ? 1 / (float)s->factors.items[run % r.channels] : 1;
        double sum = 0;
        for (int64_t i = run * r.length; i < (run + 1) * r.length; i++)
            sum += numbers[i] *= gain;
        t->sums[run % r.channels] += sum;
    }
    if (s->is_stored)
        histogram_add(&t->numbers, numbers, onncc_type_elements(&s->tensor->type));
}

/* NaN if it holds any. */
static interval range_of(const tensor *x)
{
    const float *numbers = x->data->data;
    float low = 0;
    float high = 0;
    bool has_nan = false;
    for (int64_t i = 0, count = onncc_type_elements(&x->type); i < count; i++) {
        low = numbers[i] < low ? numbers[i] : low;
        high = numbers[i] > high ? numbers[i] : high;
        has_nan |= isnan(numbers[i]);
    }
    return has_nan ? (interval){NAN, NAN} : (interval){low, high};
}

static bool take_result(measuring *m, size_t i, void (*note)(const site *, tally *, float *))
{
    site *s = &m->c->sites.items[i];
    tally *t = &m->tallies[i];
    interval range = range_of(&m->results[i]);
    s->keep_float |= t->may_be_masked && is_deep_mask(range.low);
    if (s->keep_float)
        return true;
    if (!(magnitude(range) < MAX_CALIBRATED))
        return FAIL(
            m->job, QUANT_RANGE, s->tensor->producer, "the tensor \"%s\" %s on sample %lld",
            s->name,
            isfinite(magnitude(range))
                ? onncc_format(m->job, "reaches %g, too much to quantise,", magnitude(range))
                : "is not finite",
            (long long)m->c->samples);
    if (t->softmax)
        lift_masked(t->softmax, m->results[i].data->data);
    note(s, t, m->results[i].data->data);
    return true;
}

static bool run_samples(measuring *m, int64_t limit, void (*note)(const site *, tally *, float *))
{
    onncc_job *job = m->job;
    dataset_rewind(m->samples);
    m->c->samples = 0;
    for (const tensor *inputs; m->c->samples < limit && (inputs = dataset_next(m->samples));) {
        if (!interpret(job, inputs, m->results, (observer){0}))
            return false;
        for (size_t i = 0; i < m->c->sites.count; i++) {
            if (!take_result(m, i, note))
                return false;
            blob_release(job, m->results[i].data);
        }
        m->c->samples++;
        job_progress(job,
                     onncc_format(job, "%s, sample %lld",
                                  note == note_peaks ? "equalise" : "calibrate",
                                  (long long)m->c->samples),
                     note == note_peaks ? 30 : 30 + (int)(20 * dataset_progress(m->samples)));
    }
    return job_error_count(job) == 0;
}

static void conclude(const measuring *m, site *s, tally *t, range_method method)
{
    interval range = histogram_range(&t->numbers, method);
    s->range = (interval){rounded_to_f32(range.low), rounded_to_f32(range.high)};
    if (s->is_stored && !s->keep_float && magnitude(range) == 0)
        onncc_report(m->job, QUANT_CONSTANT, s->tensor->producer,
                     "the tensor \"%s\" is zero on every sample, so its range is taken as -1 to 1",
                     s->name);
    if (s->mean_axis < 0)
        return;
    int64_t channels = s->tensor->type.dims[s->mean_axis];
    double each = (double)onncc_type_elements(&s->tensor->type) / (double)channels;
    for (int64_t i = 0; i < channels; i++)
        t->sums[i] = rounded_to_f32(t->sums[i] / (each * (double)m->c->samples));
    s->means = (real_list){(size_t)channels, t->sums};
}

static bool measure_all(measuring *m, range_method method)
{
    site *sites = m->c->sites.items;
    bool equalises = false;
    for (size_t i = 0; i < m->c->sites.count; i++) {
        size_t channels =
            sites[i].mean_axis < 0 ? 0 : (size_t)sites[i].tensor->type.dims[sites[i].mean_axis];
        m->tallies[i].peaks = NEW_ARRAY(m->job, double, channels);
        m->tallies[i].sums = NEW_ARRAY(m->job, double, channels);
        equalises |= sites[i].can_equalise;
    }
    if (equalises && !run_samples(m, PEAK_SAMPLES, note_peaks))
        return false;
    for (size_t i = 0; i < m->c->sites.count; i++)
        if (sites[i].can_equalise)
            sites[i].factors = balancing_factors(m->job, sites[i].tensor, m->tallies[i].peaks);
    if (!run_samples(m, INT64_MAX, note_numbers))
        return false;
    for (size_t i = 0; i < m->c->sites.count; i++)
        conclude(m, &sites[i], &m->tallies[i], method);
    return true;
}

dataset *open_samples(onncc_job *job, const char *path)
{
    const module *ir = job->module;
    dataset_input *inputs = NEW_ARRAY(job, dataset_input, ir->graph->inputs.count);
    const char **outputs = NEW_ARRAY(job, const char *, ir->ports.count);
    for (size_t i = 0; i < ir->graph->inputs.count; i++) {
        const value *x = ir->graph->inputs.items[i];
        inputs[i] = (dataset_input){x->name, ir->input_numbers.items[i], x->type};
        inputs[i].type.dtype = x->stands_for_f32 ? ONNCC_F32 : x->type.dtype;
    }
    for (size_t i = 0; i < ir->ports.count; i++)
        outputs[i] = ir->ports.items[i].name;
    return dataset_open(
        job, path, (dataset_layout){ir->graph->inputs.count, inputs, {ir->ports.count, outputs}});
}

bool measure_sites(onncc_job *job, calibration *c, const char *samples, range_method method)
{
    measuring m = {job, c, open_samples(job, samples), NEW_ARRAY(job, tally, c->sites.count),
                   NEW_ARRAY(job, tensor, c->sites.count)};
    value **tensors = NEW_ARRAY(job, value *, c->sites.count);
    for (size_t i = 0; i < c->sites.count; i++) {
        value *x = c->sites.items[i].tensor;
        m.tallies[i].softmax = softmax_of(x);
        m.tallies[i].may_be_masked = ends_in_softmax(x);
        tensors[i] = m.tallies[i].softmax ? m.tallies[i].softmax->inputs[0].value : x;
    }
    c->method = text_word_at(job, RANGE_METHODS, (int)method);
    onncc_graph *original =
        m.samples ? excerpt_start(job, (onncc_values){c->sites.count, tensors}) : NULL;
    if (!original)
        return false;
    bool measured = measure_all(&m, method);
    excerpt_finish(job, original);
    return measured;
}
