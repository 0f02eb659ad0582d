/* The library's one entry for hosts: a request comes in as JSON, and a result goes out. */
#include "onncc/host.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver/methods.h"
#include "driver/pipeline.h"
#include "import/bindings.h"
#include "support/text.h"

static const struct {
    const char *name;
    method *run;
} methods[] = {
    {"compile", method_compile},   {"inspect", method_inspect}, {"transform", method_transform},
    {"describe", method_describe}, {"execute", method_execute}, {"version", method_version},
    {"identify", method_identify}, {"recall", method_recall},   {"answer", method_answer},
    {"install", method_install},   {"starter", method_starter}, {"survey", method_survey},
    {"specimen", method_specimen}, {"guard", method_guard},
};

const char *job_required(onncc_job *job, const char *key)
{
    const char *given = job_setting(job, key);
    return given && *given ? given
                           : FAIL_NULL(job, USAGE_REQUEST, NULL, "the request names no %s", key);
}

/* NULL for an empty list. */
static const char *as_words(onncc_job *job, const json_t *list)
{
    text words = {.job = job};
    for (size_t i = 0; i < json_array_size(list); i++)
        text_add(&words, "%s ", json_string_value(json_array_get(list, i)));
    return words.length ? text_string(&words) : NULL;
}

static json_t *run_job(onncc_job *job, method *run, const json_t *request)
{
    json_int_t verbosity = json_integer_value(json_object_get(request, "verbosity"));
    job->request = request;
    job->verbosity = verbosity < 0 ? 0 : verbosity > 2 ? 2 : (int)verbosity;
    bindings given = {json_object_get(request, "dims"), json_object_get(request, "shapes"),
                      json_object_get(request, "constants"), job_setting(job, "data")};
    job->bindings = memory_copy(job, &given, sizeof given);
    pipeline_start(job);
    job->passes->dump_after = as_words(job, json_object_get(request, "dump_after"));
    json_t *result = json_object();
    run(job, result);
    if (job->passes->dump_after || job->verbosity >= 2)
        json_object_set_new(result, "passes", pass_records_to_json(job));
    diagnostics_to_json(job, result);
    return result;
}

char *onncc_host_call(const onncc_host *host, const char *name, const char *params)
{
    size_t index = 0;
    while (index < COUNT_OF(methods) && !text_equal(methods[index].name, name))
        index++;
    if (index == COUNT_OF(methods))
        return NULL;
    onncc_job job;
    job_start(&job, host);
    json_t *request = json_loads(params, 0, NULL);
    json_t *result = run_job(&job, methods[index].run, request);
    char *reply = json_dumps(result, JSON_COMPACT);
    if (!reply)
        memory_exhausted(&job);
    json_decref(result);
    json_decref(request);
    job_finish(&job);
    return reply;
}

char *onncc_host_plugin_folder(void)
{
    Dl_info library;
    char *folder = NULL;
    if (!dladdr(methods, &library))
        return NULL;
    const char *base = path_base(library.dli_fname);
    return asprintf(&folder, "%.*sonncc", (int)(base - library.dli_fname), library.dli_fname) < 0
               ? NULL
               : folder;
}
