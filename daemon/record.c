/* What is kept of a job: the counters that `status` shows, and its lines in the log. */
#include "daemon/job.h"
#include "rpc/message.h"

json_t *record_new_counters(void)
{
    static const char *const names[] = {
        "done",     "refused",    "misused",     "failed",       "cancelled",    "crashes",
        "timeouts", "cache_hits", "shared_hits", "cache_misses", "deduplicated", "shared_errors",
        "launched", "retries",    "busy",        "turned_away",  "dropped"};
    json_t *counters = json_object();
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        json_object_set_new(counters, names[i], json_integer(0));
    return counters;
}

void record_count(supervisor *daemon, const char *counter, json_int_t amount)
{
    json_t *total = json_object_get(daemon->counters, counter);
    json_integer_set(total, json_integer_value(total) + amount);
}

json_t *record_describe(const job *task)
{
    return json_pack("{sI ss ss* ss* si}", "job", (json_int_t)task->number, "method", task->method,
                     "model", rpc_field(task->params, "model"), "target",
                     rpc_field(task->params, "target"), "client_pid",
                     (int)connection_account(task->address.to)->pid);
}

/* Of the warnings, the errors and what is fatal, each once. */
static json_t *diagnostic_ids(const json_t *result)
{
    json_t *seen = json_object();
    json_t *ids = json_array();
    size_t index = 0;
    const json_t *diagnostic = NULL;
    json_array_foreach (json_object_get(result, "diagnostics"), index, diagnostic) {
        const char *id = rpc_field(diagnostic, "id");
        if (!id || rpc_is_chatter(diagnostic) || json_object_get(seen, id))
            continue;
        json_object_set_new(seen, id, json_true());
        json_array_append_new(ids, json_string(id));
    }
    json_decref(seen);
    return ids;
}

static void count_outcome(supervisor *daemon, const char *outcome, const json_t *result,
                          const json_t *ids)
{
    const json_t *cache = json_object_get(result, "cache");
    const json_t *launch = json_object_get(result, "launch");
    record_count(daemon, outcome, 1);
    record_count(daemon, "cache_hits", rpc_field_is(cache, "outcome", "hit"));
    record_count(daemon, "shared_hits", rpc_field_is(cache, "outcome", "shared-hit"));
    record_count(daemon, "cache_misses", rpc_field_is(cache, "outcome", "miss"));
    record_count(daemon, "deduplicated", json_is_true(json_object_get(cache, "deduplicated")));
    record_count(daemon, "launched", launch != NULL);
    record_count(daemon, "retries", json_integer_value(json_object_get(launch, "retries")));
    static const char *const watched[][2] = {{"service.crash", "crashes"},
                                             {"service.timeout", "timeouts"},
                                             {"cache.shared", "shared_errors"}};
    for (size_t i = 0; i < json_array_size(ids); i++)
        for (size_t row = 0; row < sizeof watched / sizeof *watched; row++)
            record_count(daemon, watched[row][1],
                         rpc_text_is(json_array_get(ids, i), watched[row][0]));
}

void record_end(const job *task, const json_t *response)
{
    supervisor *daemon = task->daemon;
    const json_t *result = json_object_get(response, "result");
    const char *outcome = rpc_field(result, "status") ? rpc_field(result, "status")
                          : task->fate == CANCELLED   ? "cancelled"
                                                      : "misused";
    json_t *ids = diagnostic_ids(result);
    count_outcome(daemon, outcome, result, ids);
    uint64_t now = uv_now(&daemon->loop);
    uint64_t started = task->started_ms ? task->started_ms : now;
    json_t *details = record_describe(task);
    json_object_update_new(details,
                           json_pack("{ss sI sI so sO* sO*}", "outcome", outcome, "waited_ms",
                                     (json_int_t)(started - task->accepted_ms), "ran_ms",
                                     (json_int_t)(now - started), "diagnostics", ids, "cache",
                                     json_object_get(result, "cache"), "launch",
                                     json_object_get(result, "launch")));
    log_event(&daemon->settings.log, "job.finished", details);
}
