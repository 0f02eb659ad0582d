/* jobs and cancel. Neither starts a daemon. */
#include <stdint.h>
#include <string.h>

#include "cli/values.h"
#include "client/commands.h"
#include "client/print.h"
#include "client/service.h"
#include "rpc/message.h"

/* Takes over `params`, and `fallback`, which is the answer if no daemon is running. */
static json_t *ask_daemon(const char *method, json_t *params, json_t *fallback)
{
    json_t *result = service_call(RUNNING_DAEMON, method, params);
    json_decref(params);
    json_object_update_new(fallback, result);
    json_object_update_missing_new(fallback, json_pack("{ss}", "status", "done"));
    return fallback;
}

json_t *list_jobs(const arguments *given)
{
    (void)given;
    return ask_daemon("jobs", json_object(), json_pack("{s[]}", "jobs"));
}

void print_jobs(const json_t *result)
{
    const json_t *jobs = json_object_get(result, "jobs");
    if (json_array_size(jobs))
        printf("%6s  %-12s %8s %8s  %-8s %-10s %s\n", "job", "state", "seconds", "client", "method",
               "target", "model");
    else if (rpc_field_is(result, "status", "done"))
        puts("there are no jobs");
    size_t index = 0;
    const json_t *job = NULL;
    json_array_foreach (jobs, index, job)
        printf("%6.0f  %-12s %8.1f %8.0f  %-8s %-10s %s\n", number(job, "job"), field(job, "state"),
               number(job, "age_ms") / 1000, number(job, "client_pid"), field(job, "method"),
               field(job, "target"), field(job, "model"));
}

json_t *cancel_jobs(const arguments *given)
{
    const char *which = given->operands[0];
    bool all = strcmp(which, "all") == 0;
    json_t *params = all ? json_pack("{sb}", "all", true)
                         : json_pack("{sI}", "job", whole_argument("cancel", which, 1, INT64_MAX));
    json_t *result = ask_daemon("cancel", params, json_pack("{si}", "cancelled", 0));
    if (!all && rpc_field_is(result, "status", "done") && number(result, "cancelled") == 0)
        json_object_update_new(result,
                               rpc_misuse("usage.job", rpc_text("there is no job %s", which),
                                          "it may have finished; `onncc jobs` lists the others"));
    return result;
}

void print_cancelled(const json_t *result)
{
    double count = number(result, "cancelled");
    if (rpc_field_is(result, "status", "done"))
        printf("cancelled %.0f job%s\n", count, count == 1 ? "" : "s");
}
