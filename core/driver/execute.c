/* The job behind `onncc run` and `onncc verify`: it runs a bundle, and may judge the results. */
#include <errno.h>
#include <string.h>

#include "driver/methods.h"
#include "driver/pipeline.h"
#include "emit/folder.h"
#include "import/bindings.h"
#include "import/data.h"
#include "import/import.h"
#include "passes/passes.h"
#include "support/text.h"
#include "verify/diverge.h"
#include "verify/samples.h"

typedef struct {
    onncc_job *job;
    const json_t *request;
    json_t *result;
    subject *s;
    run_settings settings;
    tolerance allowed;
} verification;

static double request_number(const json_t *request, const char *key, double fallback)
{
    const json_t *number = json_object_get(request, key);
    return number ? json_number_value(number) : fallback;
}

/* The source model as the oracle: legalised, with nothing folded into anything else. */
static bool load_source(const verification *v, bool as_primitives)
{
    onncc_job *job = v->job;
    pipeline_start(job);
    return target_activate(job, v->request) &&
           import_model(job, request_text(v->request, "model")) && pipeline_legalise(job) &&
           (!as_primitives || pass_run(job, &inline_composites_pass) != ONNCC_FAILED);
}

/* Sets `*found` to how many of the model's outputs the data folder has. */
static bool read_expected(const verification *v, tensor_set *expected, size_t *found)
{
    const char *folder = v->job->bindings->data_folder;
    for (size_t i = 0; folder && i < expected->count && !expected->labels[i].port.is_length; i++) {
        const char *name = expected->labels[i].name;
        const char *path = data_find(v->job, folder, "output", name, i);
        /* An output may have the name of an input, whose NAME.npy is no expectation. */
        for (size_t k = 0; path && text_ends_with(path, ".npy") && k < v->s->inputs.count; k++)
            path = text_equal(v->s->inputs.labels[k].name, name) ? NULL : path;
        if (path && !data_read(v->job, path, &expected->items[i]))
            return false;
        *found += path != NULL;
    }
    return true;
}

/* From the data folder, and from the interpreter for the outputs that it lacks. */
static bool find_expected(const verification *v, tensor_set *expected)
{
    size_t wanted = json_array_size(json_object_get(v->result, "outputs"));
    size_t found = 0;
    if (!read_expected(v, expected, &found))
        return false;
    json_object_set_new(v->result, "oracle",
                        json_string(found == wanted ? "data"
                                    : found         ? "data and interpreter"
                                                    : "interpreter"));
    if (found == wanted)
        return true;
    tensor_set computed = {expected->count, expected->labels,
                           NEW_ARRAY(v->job, tensor, expected->count)};
    if (!load_source(v, true) ||
        !interpret(v->job, v->s->inputs.items, computed.items, (observer){0}) ||
        !crop_outputs(v->job, &computed))
        return false;
    for (size_t i = 0; i < wanted; i++)
        expected->items[i] = expected->items[i].data ? expected->items[i] : computed.items[i];
    return true;
}

static void write_reproducer(const verification *v, const divergence *found)
{
    const char *path = request_text(v->request, "reproducer");
    const char *content = path && load_source(v, false) ? make_reproducer(v->job, found) : NULL;
    if (content && write_new_file(path, &(onncc_bytes){content, strlen(content)}, 1))
        json_object_set_new(v->result, "reproducer", text_json(v->job, path));
    else if (content)
        onncc_report(v->job, errno == EEXIST ? USAGE_OVERWRITE : USAGE_OUTPUT, NULL,
                     "cannot write %s: %s", path, strerror(errno));
}

/* Says which layer is the first to leave the interpreter, or returns NULL if none does. */
static const char *blame_layer(verification *v)
{
    v->settings = (run_settings){.threads = v->settings.threads, .repeat = 1, .taps = true};
    json_t *rerun = subject_run(v->s, v->settings);
    json_decref(rerun);
    if (!rerun || !load_source(v, true))
        return NULL;
    divergence found = find_divergence(v->s, v->allowed);
    if (!found.layer)
        return NULL;
    json_t *entry = comparison_to_json(&found.difference);
    json_object_update(entry, (json_t *)found.layer);
    json_object_set_new(entry, "index", json_integer((json_int_t)found.index));
    json_object_set_new(v->result, "first_divergence", entry);
    write_reproducer(v, &found);
    text names = {.job = v->job};
    size_t index = 0;
    const json_t *name = NULL;
    json_array_foreach (json_object_get(found.layer, "nodes"), index, name)
        text_add(&names, "%s\"%s\"", index ? ", " : "", json_string_value(name));
    return onncc_format(v->job, "layer %zu (%s), made from %s, is the first to diverge, by %g",
                        found.index, json_string_value(json_object_get(found.layer, "op")),
                        text_string(&names), found.difference.max_error);
}

static void verify(verification *v)
{
    onncc_job *job = v->job;
    const tensor_set *outputs = &v->s->outputs;
    tensor_set expected = {outputs->count, outputs->labels, NEW_ARRAY(job, tensor, outputs->count)};
    if (!find_expected(v, &expected))
        return;
    const char *first_fault = NULL;
    size_t i = 0;
    json_t *entry = NULL;
    json_array_foreach (json_object_get(v->result, "outputs"), i, entry) {
        comparison difference = compare_tensors(&outputs->items[i], &expected.items[i], v->allowed);
        json_object_set_new(entry, "comparison", comparison_to_json(&difference));
        if (!difference.matches && !first_fault)
            first_fault = onncc_format(
                job, "the output \"%s\" %s", outputs->labels[i].name,
                difference.same_type
                    ? onncc_format(job, "differs by up to %g", difference.max_error)
                    : onncc_format(job, "is %s, not %s", type_text(job, &outputs->items[i].type),
                                   type_text(job, &expected.items[i].type)));
    }
    json_object_set_new(v->result, "matches", json_boolean(!first_fault));
    const char *blame = first_fault ? blame_layer(v) : NULL;
    const char *remedy =
        "report it to the target's authors; --reproducer FILE writes a model to send";
    if (blame)
        onncc_report(job, with_remedy(job, VERIFY_DIFFERS, remedy), NULL, "%s; %s", first_fault,
                     blame);
    else if (first_fault)
        onncc_report(job, VERIFY_DIFFERS, NULL,
                     "%s, though every layer agrees with the interpreter", first_fault);
}

static void add_timings(const subject *s, const json_t *measured, bool per_layer, json_t *result)
{
    json_object_set(result, "latency_ms", json_object_get(measured, "latency_ms"));
    if (!per_layer)
        return;
    json_t *layers = json_array();
    size_t index = 0;
    json_t *milliseconds = NULL;
    json_array_foreach (json_object_get(measured, "layer_ms"), index, milliseconds) {
        json_t *layer = json_copy(json_array_get(json_object_get(s->report, "layers"), index));
        json_object_set(layer, "ms", milliseconds);
        json_array_append_new(layers, layer);
    }
    json_object_set_new(result, "layers", layers);
}

static bool is_sensible(onncc_job *job, const json_t *request, run_settings settings)
{
    const char *data = request_text(request, "data");
    const char *out = request_text(request, "out");
    const char *target = request_text(request, "target");
    if (target && !text_equal(target, job->target_name))
        return FAIL(job, with_remedy(job, USAGE_BUNDLE, "leave out --target, or give the model"),
                    NULL, "the bundle is for %s, not %s", job->target_name, target);
    if (settings.threads < 1 || settings.repeat < 1)
        return FAIL(job, USAGE_REQUEST, NULL, "threads and repeat must be at least 1");
    if (request_text(request, "model") && data && out &&
        text_equal(path_resolve(job, data), path_resolve(job, out)))
        return FAIL(job, with_remedy(job, USAGE_OUTPUT, "choose another folder for --out"), NULL,
                    "results written to the data folder would be taken for the expected ones");
    return true;
}

static void run_subject(subject *s, const json_t *request, json_t *result)
{
    onncc_job *job = s->job;
    run_settings settings = {(int64_t)request_number(request, "threads", 1),
                             (int64_t)request_number(request, "repeat", 1), job->verbosity >= 2,
                             false};
    if (!is_sensible(job, request, settings))
        return;
    json_t *measured = load_inputs(job, &s->inputs, (uint64_t)request_number(request, "seed", 0))
                           ? subject_run(s, settings)
                           : NULL;
    if (!measured)
        return;
    json_object_set_new(result, "target", json_string(job->target_name));
    json_object_set_new(result, "outputs", outputs_to_json(s));
    add_timings(s, measured, settings.profile, result);
    json_decref(measured);
    if (request_text(request, "out") && !save_outputs(s, request_text(request, "out")))
        return;
    if (request_text(request, "model"))
        verify(&(verification){
            job,
            request,
            result,
            s,
            settings,
            {request_number(request, "atol", -1), request_number(request, "rtol", -1)}});
}

void method_execute(onncc_job *job, const json_t *request, json_t *result)
{
    subject s = {.job = job,
                 .folder = request_required(job, request, "bundle"),
                 .scratch = request_required(job, request, "scratch"),
                 .cache = request_text(request, "cache")};
    if (s.folder && s.scratch && subject_open(&s))
        run_subject(&s, request, result);
    json_decref(s.report);
}
