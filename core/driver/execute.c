/* The job behind `onncc run` and `onncc verify`: it runs a bundle, and may judge the results. */
#include "driver/judge.h"
#include "driver/methods.h"
#include "quant/passes.h"
#include "support/text.h"
#include "verify/accuracy.h"
#include "verify/samples.h"

static void add_timings(const subject *s, const json_t *measured, bool per_layer, json_t *result)
{
    for (const char *const *key = (const char *[]){"latency_ms", "cycles", "simulated_ms",
                                                   "instructions", "stack_bytes", NULL};
         *key; key++)
        json_object_set(result, *key, json_object_get(measured, *key));
    /* An emulator counts instructions, and none takes less than a cycle. */
    json_object_set(result, "cycles", json_object_get(measured, "instructions"));
    if (!per_layer)
        return;
    const char *unit = json_object_get(measured, "instructions") ? "instructions"
                       : json_object_get(measured, "cycles")     ? "cycles"
                                                                 : "ms";
    json_t *layers = json_array();
    size_t index = 0;
    json_t *amount = NULL;
    json_array_foreach (json_object_get(measured, onncc_format(s->job, "layer_%s", unit)), index,
                        amount) {
        json_t *layer = json_copy(json_array_get(json_object_get(s->report, "layers"), index));
        json_object_set(layer, unit, amount);
        json_array_append_new(layers, layer);
    }
    json_object_set_new(result, "layers", layers);
}

static bool is_sensible(onncc_job *job, run_settings settings)
{
    const char *data = job_setting(job, "data");
    const char *out = job_setting(job, "out");
    const char *target = job_setting(job, "target");
    if (target && !text_equal(target, job->target_name))
        return FAIL(job, with_remedy(job, USAGE_BUNDLE, "leave out --target, or give the model"),
                    NULL, "the bundle is for %s, not %s", job->target_name, target);
    if (settings.threads < 1 || settings.repeat < 1)
        return FAIL(job, USAGE_REQUEST, NULL, "threads and repeat must be at least 1");
    if (job_setting(job, "model") && data && out &&
        text_equal(path_resolve(job, data), path_resolve(job, out)))
        return FAIL(job, with_remedy(job, USAGE_OUTPUT, "choose another folder for --out"), NULL,
                    "results written to the data folder would be taken for the expected ones");
    return true;
}

static bool has_name(const tensor_set *tensors, const char *name)
{
    for (size_t i = 0; i < tensors->count; i++)
        if (text_equal(tensors->labels[i].name, name))
            return true;
    return false;
}

/* Labelled data is a set of samples. So is the calibration data, which suits a calibrated model far
 * better than random numbers do. */
static bool load_first_input(subject *s, sample_source *source)
{
    onncc_job *job = s->job;
    const char *data = job_setting(job, "data");
    const char *calibration = job_setting(job, "calibration");
    bool may_have_labels = job_setting(job, "model") && s->inputs.count &&
                           !has_name(&s->inputs, "labels") && !has_name(&s->outputs, "labels");
    bool has_samples =
        !data && calibration && s->inputs.count && !is_calibration_table(job, calibration);
    source->labels = may_have_labels ? dataset_labels(job, data) : NULL;
    if (!source->labels && !has_samples)
        return load_inputs(job, &s->inputs, (uint64_t)job_number(job, "seed", 0));
    source->samples = subject_samples(s, data ? data : calibration);
    const tensor *first = source->samples ? dataset_next(source->samples) : NULL;
    for (size_t i = 0; first && i < s->inputs.count; i++)
        s->inputs.items[i] = first[i];
    return first != NULL;
}

static void run_subject(subject *s, json_t *result)
{
    onncc_job *job = s->job;
    run_settings settings = {(int64_t)job_number(job, "threads", 1),
                             (int64_t)job_number(job, "repeat", 1), job->verbosity >= 2, false};
    sample_source source = {0};
    if (!is_sensible(job, settings) || !load_first_input(s, &source))
        return;
    json_t *measured = subject_run(s, settings);
    if (!measured)
        return;
    json_object_set_new(result, "target", json_string(job->target_name));
    json_object_set_new(result, "outputs", outputs_to_json(s));
    add_timings(s, measured, settings.profile, result);
    json_decref(measured);
    if (job_setting(job, "out") && !save_outputs(s, job_setting(job, "out")))
        return;
    if (job_setting(job, "model"))
        judge_run(s, settings, source, result);
}

void method_execute(onncc_job *job, json_t *result)
{
    subject s = {.job = job,
                 .folder = job_required(job, "bundle"),
                 .scratch = job_required(job, "scratch"),
                 .cache = job_setting(job, "cache")};
    if (s.folder && s.scratch && subject_open(&s))
        run_subject(&s, result);
    json_decref(s.report);
}
