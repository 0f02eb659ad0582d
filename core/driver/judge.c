/* A bundle that is faithful to its model is compared with the expected outputs. A quantised one has
 * no single right answer, and is checked in two steps: it must equal the interpreter on its own
 * integer IR, and that IR must stay close to the source model. */
#include "driver/judge.h"

#include <errno.h>
#include <string.h>

#include "driver/pipeline.h"
#include "emit/report.h"
#include "import/data.h"
#include "import/import.h"
#include "passes/passes.h"
#include "quant/passes.h"
#include "support/disk.h"
#include "support/text.h"
#include "verify/accuracy.h"
#include "verify/diverge.h"

/* Below this, noise is a third of the signal or more. */
#define DEFAULT_MIN_SNR_DB 10

typedef struct {
    onncc_job *job;
    json_t *result;
    subject *s;
    run_settings settings;
    sample_source data;
    tolerance allowed;
    fidelity promised;
    bool in_halves;
} verification;

static const char report_it[] =
    "report it to the target's authors; --reproducer FILE writes a model to send";

/* The source model is the oracle: legalised, with nothing folded into anything else. The bundle's
 * own table spares the quantised model a second calibration. */
static bool load_model(const verification *v, bool quantised, bool as_primitives)
{
    onncc_job *job = v->job;
    const json_t *given = job->request;
    json_t *request = json_copy((json_t *)given);
    if (job_setting(job, "calibration"))
        json_object_set_new(request, "calibration",
                            json_sprintf("%s/%s", v->s->folder, CALIBRATION_FILE));
    json_object_del(request, "ranges");
    job->request = request;
    pipeline_start(job);
    const onncc_target *target = target_activate(job);
    bool loaded = target && import_model(job, job_setting(job, "model")) &&
                  pipeline_legalise(job) && (!quantised || pipeline_quantise(target)) &&
                  (!as_primitives || pass_run(job, &inline_composites_pass) != ONNCC_FAILED);
    job->request = given;
    json_decref(request);
    return loaded;
}

/* Sets `*found` to how many of the model's outputs the data folder has. */
static bool read_expected(const verification *v, tensor_set *expected, size_t *found)
{
    const char *folder = v->data.samples ? NULL : job_setting(v->job, "data");
    for (size_t i = 0; folder && i < expected->count && !expected->labels[i].port.is_length; i++) {
        const char *name = expected->labels[i].name;
        const char *path = data_find(v->job, folder, "output", name, i);
        /* An output may have the name of an input, whose file is no expectation. */
        for (size_t k = 0; path && !text_ends_with(path, ".pb") && k < v->s->inputs.count; k++)
            path = text_equal(v->s->inputs.labels[k].name, name) ? NULL : path;
        if (path &&
            !data_read(v->job, path, v->s->outputs.items[i].type.dtype, &expected->items[i]))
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
                           .items = NEW_ARRAY(v->job, tensor, expected->count)};
    if (!load_model(v, false, true) ||
        !interpret(v->job, v->s->inputs.items, computed.items, (observer){0}) ||
        !crop_outputs(v->job, &computed))
        return false;
    for (size_t i = 0; i < wanted; i++)
        expected->items[i] = expected->items[i].data ? expected->items[i] : computed.items[i];
    return true;
}

static void write_reproducer(const verification *v, const divergence *found)
{
    const char *path = job_setting(v->job, "reproducer");
    const char *content = path && load_model(v, v->promised != FAITHFUL, false)
                              ? make_reproducer(v->job, found)
                              : NULL;
    if (content && disk_create(AT_FDCWD, path, &(onncc_bytes){content, strlen(content)}, 1))
        json_object_set_new(v->result, "reproducer", text_json(v->job, path));
    else if (content)
        onncc_report(v->job, errno == EEXIST ? USAGE_OVERWRITE : USAGE_OUTPUT, NULL,
                     "cannot write %s: %s", path, strerror(errno));
}

/* A module's result may be seen only once the host has rearranged it. */
static const char *hidden_suspect(const verification *v, const divergence *found)
{
    const json_t *layers = json_object_get(v->s->report, "layers");
    const char *name = member_text(found->layer, "name");
    for (size_t i = found->index + 1; i-- > 0;) {
        const json_t *layer = json_array_get(layers, i);
        bool is_earlier = i < found->index;
        if (is_earlier &&
            (json_object_get(layer, "tap") || !text_equal(member_text(layer, "name"), name)))
            break;
        const char *place = member_text(layer, "module");
        if (!text_has_word("host handover", place))
            return is_earlier
                       ? onncc_format(v->job, "; suspect layer %zu (%s on %s), which feeds it", i,
                                      member_text(layer, "op"), place)
                       : "";
    }
    return "";
}

/* Says which layer is the first to leave the interpreter, or returns NULL if none does. The other
 * parameters are those of find_divergence. */
static const char *blame_layer(verification *v, recording *layers, tensor *outputs)
{
    json_t *rerun = subject_run(v->s, (run_settings){v->settings.threads, 1, .taps = true});
    json_decref(rerun);
    if (!rerun || !load_model(v, layers != NULL, true))
        return NULL;
    divergence found =
        find_divergence(v->s, layers ? DEFAULT_TOLERANCE : v->allowed, layers, outputs);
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
    return onncc_format(v->job, "layer %zu (%s), made from %s, is the first to diverge, by %g%s",
                        found.index, member_text(found.layer, "op"), text_string(&names),
                        found.difference.max_error, hidden_suspect(v, &found));
}

static const char *describe_fault(const verification *v, size_t i, const tensor *expected,
                                  const comparison *difference, bool by_noise)
{
    onncc_job *job = v->job;
    const char *how =
        !difference->same_type
            ? onncc_format(job, "is %s, not %s", type_text(job, &v->s->outputs.items[i].type),
                           type_text(job, &expected->type))
        : by_noise
            ? onncc_format(job, "has a signal-to-noise ratio of only %.1f dB", difference->snr)
            : onncc_format(job, "differs by up to %g", difference->max_error);
    return onncc_format(job, "the output \"%s\" %s", v->s->outputs.labels[i].name, how);
}

/* Says what is wrong with the first output that differs, or returns NULL. `guided` may give outputs
 * that are as good as the expected ones. */
static const char *compare_outputs(const verification *v, const tensor *expected,
                                   const tensor *guided)
{
    const tensor_set *outputs = &v->s->outputs;
    double least_snr =
        job_number(v->job, "min_snr", v->in_halves ? HALF_SNR_DB : DEFAULT_MIN_SNR_DB);
    bool by_noise = v->promised != FAITHFUL && is_default_tolerance(v->allowed);
    const char *first_fault = NULL;
    size_t i = 0;
    json_t *entry = NULL;
    json_array_foreach (json_object_get(v->result, "outputs"), i, entry) {
        const output_port *port = &outputs->labels[i].port;
        tolerance allowed = v->allowed;
        allowed.for_integers = v->promised != FAITHFUL;
        allowed.zero = port->encoding && !port->stands_for_f32 ? port->encoding->zero : 0;
        comparison difference = compare_tensors(&outputs->items[i], &expected[i], allowed);
        if (by_noise && difference.same_type)
            difference.matches =
                difference.snr >= least_snr ||
                (guided &&
                 compare_tensors(&outputs->items[i], &guided[i], allowed).snr >= least_snr);
        json_object_set_new(entry, "comparison", comparison_to_json(&difference));
        if (!difference.matches && !first_fault)
            first_fault = describe_fault(v, i, &expected[i], &difference, by_noise);
    }
    return first_fault;
}

static void judge_faithful(verification *v, const tensor *expected)
{
    onncc_job *job = v->job;
    const char *fault = compare_outputs(v, expected, NULL);
    const char *blame =
        fault ? blame_layer(v, NULL, NEW_ARRAY(job, tensor, v->s->outputs.count)) : NULL;
    if (blame)
        onncc_report(job, with_remedy(job, VERIFY_DIFFERS, report_it), NULL, "%s; %s", fault,
                     blame);
    else if (fault)
        onncc_report(job, VERIFY_DIFFERS, NULL,
                     "%s, though every layer agrees with the interpreter", fault);
}

/* The first step. */
static bool equals_own_ir(verification *v, recording *layers)
{
    onncc_job *job = v->job;
    tensor *own = NEW_ARRAY(job, tensor, v->s->outputs.count);
    const char *blame = blame_layer(v, layers, own);
    for (size_t i = 0; !blame && !job_error_count(job) && i < v->s->outputs.count; i++)
        if (!compare_tensors(&v->s->outputs.stored[i], &own[i], own_ir_tolerance(job)).matches)
            blame = onncc_format(job, "the output \"%s\" differs", v->s->outputs.labels[i].name);
    if (blame)
        onncc_report(job, with_remedy(job, VERIFY_DIFFERS, report_it), NULL,
                     "the bundle leaves the interpreter on its own quantised IR: %s", blame);
    return job_error_count(job) == 0;
}

static void judge_quantised(verification *v, const tensor *expected)
{
    onncc_job *job = v->job;
    recording layers = {.job = job};
    tensor *guided = NEW_ARRAY(job, tensor, v->s->outputs.count);
    if (!equals_own_ir(v, &layers))
        return;
    v->in_halves = job->module->in_halves;
    if (!load_model(v, false, true) || !compare_with_source(&layers, v->s->inputs.items, guided))
        return;
    recording_to_json(&layers, v->result);
    /* Single steps add up, and the interpreter's are no truer than ours. */
    bool by_steps = v->promised == RESCALED;
    bool own_oracle = text_equal(member_text(v->result, "oracle"), "interpreter");
    const char *fault = compare_outputs(v, expected, by_steps && own_oracle ? guided : NULL);
    const recorded_layer *stray = by_steps ? layer_past_one_step(&layers) : NULL;
    const json_t *worst = json_array_get(json_object_get(v->result, "worst_layers"), 0);
    if (stray)
        onncc_report(
            job,
            with_remedy(job, VERIFY_DIFFERS,
                        "check the model's warnings and the data, or report it to onncc's authors"),
            NULL, "the layer \"%s\" is %g steps from its definition", stray->label, stray->steps);
    else if (fault && (by_steps || !worst))
        onncc_report(job, VERIFY_DIFFERS, NULL,
                     "%s, though no layer is more than a step from its definition", fault);
    else if (fault)
        onncc_report(job, VERIFY_NOISY, NULL, "%s; the noisiest layer is \"%s\"", fault,
                     member_text(worst, "name"));
}

void judge_run(subject *s, run_settings settings, sample_source data, json_t *result)
{
    onncc_job *job = s->job;
    const char *promise = member_text(s->report, "fidelity");
    int promised = promise ? text_word_position(FIDELITIES, promise) : FAITHFUL;
    verification v = {job,
                      result,
                      s,
                      settings,
                      data,
                      {job_number(job, "atol", TOLERANCE_UNSET),
                       .relative = job_number(job, "rtol", TOLERANCE_UNSET)},
                      promised < 0 ? FAITHFUL : (fidelity)promised};
    tensor_set expected = {s->outputs.count, s->outputs.labels,
                           .items = NEW_ARRAY(job, tensor, s->outputs.count)};
    /* Scoring leaves the last sample in place, and everything else is about the first. */
    if (data.labels && load_model(&v, false, true)) {
        json_object_set_new(result, "accuracy",
                            measure_accuracy(s, (run_settings){settings.threads, .repeat = 1},
                                             data.samples, data.labels));
        if (!job_error_count(job) && dataset_next(data.samples))
            json_decref(subject_run(s, settings));
    }
    if (job_error_count(job) || !find_expected(&v, &expected))
        return;
    (v.promised == FAITHFUL ? judge_faithful : judge_quantised)(&v, expected.items);
    json_object_set_new(result, "matches", json_boolean(job_error_count(job) == 0));
}
