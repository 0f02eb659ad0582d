/* This worker only directs: it loads no plugin itself. */
#include "daemon/kit/kit.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "daemon/kit/exam.h"
#include "daemon/library.h"

/* For each job. The first build of a target's runtime is the longest. */
enum { DEFAULT_TIMEOUT_S = 300 };

json_t *plugin_new(worker *self)
{
    const char *name = rpc_field(self->params, "name");
    json_t *listing = list_targets(&self->host, self->params);
    const json_t *rival = name ? find_target(json_object_get(listing, "targets"), name) : NULL;
    json_t *result =
        rival ? rpc_misuse("usage.target",
                           rpc_text("\"%s\" already names the target %s (%s)", name,
                                    rpc_field(rival, "name"), rpc_field(rival, "long_name")),
                           "choose another name")
              : library_call(&self->host, "starter", self->params);
    json_decref(listing);
    return result;
}

/* Some of the jobs run in another folder. */
static const char *absolute(exam *e, const char *path)
{
    const char *here = rpc_field(e->steps.owner->params, "cwd");
    return *path == '/' || !here ? path : exam_text(e, "%s/%s", here, path);
}

static bool is_chosen(const exam *e, const json_t *targets, const json_t *target)
{
    const char *wanted = rpc_field(e->steps.owner->params, "target");
    return !wanted || find_target(targets, wanted) == target;
}

/* Of the -X options, those that the target has. Their keys are added to `used`. */
static json_t *options_for(exam *e, const json_t *target, json_t *used)
{
    const json_t *given = json_object_get(e->steps.owner->params, "options");
    json_t *options = json_object();
    size_t index = 0;
    const json_t *option = NULL;
    json_array_foreach (json_object_get(target, "options"), index, option) {
        const char *name = rpc_field(option, "name");
        const char *keys[] = {name, exam_text(e, "%s:%s", rpc_field(target, "name"), name)};
        for (size_t i = 0; i < 2; i++) {
            const char *setting = rpc_field(given, keys[i]);
            if (!setting)
                continue;
            bool is_file = rpc_field_is(option, "type", "file");
            json_object_set_new(options, name,
                                json_string(is_file ? absolute(e, setting) : setting));
            json_object_set_new(used, keys[i], json_true());
        }
    }
    return options;
}

/* NULL, or the result to give up with. */
static json_t *check_request(exam *e, const json_t *targets)
{
    json_t *params = e->steps.owner->params;
    const char *wanted = rpc_field(params, "target");
    if (wanted && !find_target(targets, wanted))
        return rpc_misuse("usage.target",
                          rpc_text("%s has no target \"%s\"", e->steps.plugin, wanted),
                          "leave out --target to check all that it has");
    json_t *used = exam_keep(e, json_object());
    size_t index = 0;
    const json_t *item = NULL;
    json_array_foreach (targets, index, item)
        if (is_chosen(e, targets, item))
            json_decref(options_for(e, item, used));
    const char *key = NULL;
    json_object_foreach (json_object_get(params, "options"), key, item)
        if (!json_object_get(used, key))
            return rpc_misuse("usage.option",
                              rpc_text("no target that is checked has the option \"%s\"", key),
                              exam_text(e, "`ONNCC_PLUGIN_PATH=%s onncc targets` lists the options",
                                        exam_quote(e, e->steps.plugin)));
    return NULL;
}

static void start_exam(exam *e, const json_t *target)
{
    const json_t *given = e->steps.owner->params;
    const char *scratch = absolute(e, rpc_field(given, "scratch"));
    const char *cache = rpc_field(given, "cache");
    e->target = rpc_field(target, "name");
    e->folder = exam_text(e, "%s/%s", scratch, e->target);
    e->trials = exam_keep(e, json_array());
    /* The trials share their runtime's objects, if nothing else does. */
    e->params = exam_keep(
        e, json_pack("{ss so ss sO* sO* sO*}", "target", e->target, "options",
                     options_for(e, target, exam_keep(e, json_object())), "cache",
                     cache ? absolute(e, cache) : exam_text(e, "%s/.cache", scratch), "cwd",
                     json_object_get(given, "cwd"), "umask", json_object_get(given, "umask"),
                     "seed", json_object_get(given, "seed")));
}

static verdict check_abi(exam *e)
{
    e->survey = exam_call(e, "survey", e->params);
    if (error_of(e->survey))
        return (verdict){FAILED, .error = error_of(e->survey)};
    if (strcmp(e->target, "reference") == 0)
        return (verdict){FAILED, "its name is that of onncc's own interpreter, which hides it"};
    return (verdict){PASSED, "it loads, and all that it declares is valid"};
}

/* Such as a file that is missing or malformed, which is no fault of the plugin. */
static bool refuses_options(const exam *e)
{
    return rpc_field_is(e->survey, "status", "misused") ||
           (rpc_field_is(e->survey, "status", "refused") &&
            json_object_size(json_object_get(e->params, "options")));
}

/* Returns NULL, or the result to give up with. */
static json_t *examine(exam e, const json_t *target)
{
    const onncc_host *host = &e.steps.owner->host;
    start_exam(&e, target);
    verdict abi = check_abi(&e);
    if (refuses_options(&e))
        return json_pack("{ss sO}", "status", "misused", "diagnostics",
                         json_object_get(e.survey, "diagnostics"));
    exam_record(&e, "abi", abi);
    if (abi.outcome != PASSED)
        return NULL;
    const json_t *claims = json_object_get(e.survey, "claims");
    size_t index = 0;
    const json_t *claim = NULL;
    json_array_foreach (claims, index, claim) {
        const char *name = rpc_field(claim, "name");
        host->progress(host->context, name, (int)(80 * index / json_array_size(claims)));
        exam_record(&e, name, check_claim(&e, index));
    }
    host->progress(host->context, "determinism", 80);
    exam_record(&e, "determinism", check_determinism(&e));
    host->progress(host->context, "memory", 90);
    exam_record(&e, "memory", check_memory(&e));
    exam_record(&e, "estimate", check_estimate(&e));
    return NULL;
}

static json_t *examine_file(exam *e)
{
    const json_t *described = exam_keep(e, describe_plugin(&e->steps.owner->host, e->steps.plugin));
    if (error_of(described)) {
        exam_record(e, "abi", (verdict){FAILED, .error = error_of(described)});
        return NULL;
    }
    const json_t *targets = json_object_get(described, "targets");
    json_t *refusal = check_request(e, targets);
    for (size_t i = 0; !refusal && i < json_array_size(targets); i++)
        if (is_chosen(e, targets, json_array_get(targets, i)))
            refusal = examine(*e, json_array_get(targets, i));
    return refusal;
}

json_t *plugin_check(worker *self)
{
    const char *file = rpc_field(self->params, "file");
    if (!file || !rpc_field(self->params, "scratch"))
        return rpc_misuse("usage.request", json_string("the request names no file or no scratch"),
                          "see `onncc --help`");
    if (access(file, F_OK) != 0)
        return rpc_misuse("usage.request", rpc_text("cannot check %s: %s", file, strerror(errno)),
                          "give the plugin's .so file; `make` builds it");
    const json_t *timeout = json_object_get(self->params, "timeout_s");
    exam e = {{self, .timeout_s = timeout ? json_number_value(timeout) : DEFAULT_TIMEOUT_S},
              .kept = json_array()};
    e.steps.plugin = absolute(&e, file);
    e.result = exam_keep(&e, json_pack("{ss s[] ss s[]}", "status", "done", "diagnostics", "plugin",
                                       e.steps.plugin, "checks"));
    json_t *refusal = examine_file(&e);
    json_t *result = refusal ? refusal : json_incref(e.result);
    json_decref(e.kept);
    return result;
}
