/* Every model for every target: compare, and submit with more than one job. */
#include <err.h>
#include <string.h>

#include "client/calls.h"
#include "client/commands.h"
#include "client/folders.h"
#include "client/print.h"
#include "client/scope.h"
#include "rpc/message.h"
#include "rpc/request.h"
#include "rpc/show.h"

/* One run of native code says little. A simulator's is exact. */
enum { NATIVE_REPEATS = 10 };

/* The bundles go into `folder`, whose name may be empty. Without one there are none. */
static json_t *plan_jobs(const arguments *given, const json_t *targets, const char *folder)
{
    json_t *stems = model_stems(given->operands, given->operand_count);
    const char *slash = folder && *folder && folder[strlen(folder) - 1] != '/' ? "/" : "";
    json_t *requests = json_array();
    for (size_t m = 0; m < given->operand_count; m++) {
        for (size_t t = 0; t < json_array_size(targets); t++) {
            json_t *params = params_for(given->params, json_array_get(targets, t), targets);
            request_set_text(params, "model", given->operands[m]);
            if (folder)
                json_object_set_new(params, "output",
                                    rpc_text("%s%s%s-%s", folder, slash,
                                             json_string_value(json_array_get(stems, m)),
                                             rpc_field(params, "target")));
            json_array_append_new(requests, params);
        }
    }
    json_decref(stems);
    return requests;
}

/* The result has `results` if the jobs got as far as being asked for, and is `done` then. */
static json_t *run_jobs(const arguments *given, const char *folder)
{
    json_t *listing = choose_targets(given, given->targets);
    if (exit_status(listing) != EXIT_DONE)
        return listing;
    json_t *requests = plan_jobs(given, json_object_get(listing, "targets"), folder);
    channel open;
    json_t *outcome = service_open(&open, given->service);
    if (!outcome) {
        json_t *results = call_each(&open, folder ? "compile" : "inspect", requests);
        channel_close(&open);
        for (size_t i = 0; i < json_array_size(results); i++)
            for (const char *const *key = (const char *[]){"model", "target", NULL}; *key; key++)
                json_object_set(json_array_get(results, i), *key,
                                json_object_get(json_array_get(requests, i), *key));
        outcome = json_pack("{ss sO so}", "status", "done", "diagnostics",
                            json_object_get(listing, "diagnostics"), "results", results);
    }
    json_decref(requests);
    json_decref(listing);
    return outcome;
}

/* A fault of the model is the same on every target, and is told once. */
static void show_each_jobs_diagnostics(const json_t *results)
{
    const json_t *told = NULL;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *job = json_array_get(results, i);
        const json_t *diagnostics = json_object_get(job, "diagnostics");
        if (!json_array_size(diagnostics) && !json_object_get(job, "passes"))
            continue;
        bool is_repeat = !json_object_get(job, "passes") &&
                         json_equal(diagnostics, json_object_get(told, "diagnostics"));
        fprintf(stderr, "onncc: %s for %s:%s\n", field(job, "model"), field(job, "target"),
                is_repeat ? " the same" : "");
        if (!is_repeat)
            show_diagnostics(job);
        told = job;
    }
}

static json_t *conclude(json_t *outcome, int status)
{
    if (json_object_get(outcome, "results"))
        json_object_set_new(outcome, "status", json_string(status_name(status)));
    show_each_jobs_diagnostics(json_object_get(outcome, "results"));
    return outcome;
}

json_t *submit_many(const arguments *given)
{
    const char *folder = rpc_field(given->params, "output");
    json_t *outcome = run_jobs(given, folder ? folder : "");
    int worst = EXIT_FAILED;
    while (worst > EXIT_DONE && !count_with_status(json_object_get(outcome, "results"), worst))
        worst--;
    return conclude(outcome, worst);
}

/* Gives the job its `run`. Returns false if the service failed. */
static bool measure(const arguments *given, json_t *job)
{
    json_t *params = request_new();
    for (const char *const *key = (const char *[]){"data", "timeout_s", "memory_mb", NULL}; *key;
         key++)
        json_object_set(params, *key, json_object_get(given->params, *key));
    if (!number(json_object_get(job, "estimate"), "megahertz"))
        json_object_set_new(params, "repeat", json_integer(NATIVE_REPEATS));
    char *scratch = scratch_make();
    json_t *ran = execute_bundle(given, params, rpc_field(job, "bundle"), scratch);
    scratch_remove(scratch);
    json_decref(params);
    json_array_extend(json_object_get(job, "diagnostics"), json_object_get(ran, "diagnostics"));
    json_object_set_new(job, "run", ran);
    return exit_status(ran) != EXIT_FAILED;
}

/* That some targets cannot take the model is an answer, and no error. */
static int comparison_status(const json_t *results)
{
    size_t misused = count_with_status(results, EXIT_MISUSED);
    return count_with_status(results, EXIT_FAILED) ? EXIT_FAILED
           : count_with_status(results, EXIT_DONE) ? EXIT_DONE
           : misused == json_array_size(results)   ? EXIT_MISUSED
                                                   : EXIT_REFUSED;
}

json_t *compare(const arguments *given)
{
    if (rpc_field(given->params, "calibration") && !rpc_field(given->params, "quantize"))
        request_set_text(given->params, "quantize", "int8");
    bool measures = json_object_get(given->own, "measure");
    if (!measures && json_object_size(given->execution))
        errx(EXIT_MISUSED, "compare runs nothing without --measure; add it, or leave out --%s",
             json_object_iter_key(json_object_iter(given->execution)));
    const char *kept = rpc_field(given->params, "output");
    char *scratch = measures && !kept ? scratch_make() : NULL;
    json_t *outcome = run_jobs(given, kept ? kept : scratch);
    const json_t *results = json_object_get(outcome, "results");
    int status = comparison_status(results);
    for (size_t i = 0; measures && i < json_array_size(results); i++) {
        json_t *job = json_array_get(results, i);
        if (exit_status(job) == EXIT_DONE && !measure(given, job))
            status = EXIT_FAILED;
        if (scratch)
            json_object_del(job, "bundle");
    }
    if (scratch)
        scratch_remove(scratch);
    return conclude(outcome, status);
}
