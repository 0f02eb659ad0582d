/* The jobs, and whose turn it is. Each client's jobs are numbered with consecutive turns, starting
 * from the turn that is being served, and the lowest goes first. So clients alternate, however many
 * jobs one of them has sent. */
#include <stdlib.h>

#include "daemon/job.h"
#include "rpc/message.h"

void job_tell_progress(const job *task, json_t *value)
{
    const json_t *token = json_object_get(task->params, "workDoneToken");
    bool is_dispensable = rpc_field_is(value, "kind", "report");
    if (token && !(is_dispensable && connection_account(task->address.to)->is_congested))
        connection_notify(task->address.to, rpc_progress(token, value));
    else
        json_decref(value);
}

static bool is_parked(job_state state)
{
    return state > JOB_RUNNING;
}

void job_set_state(job *task, job_state state)
{
    task->daemon->parked_count -= is_parked(task->state);
    task->daemon->parked_count += is_parked(state);
    task->state = state;
}

static void take_off_list(job *task)
{
    supervisor *daemon = task->daemon;
    if (task->state == JOB_WAITING) {
        TAILQ_REMOVE(&daemon->waiting, task, link);
        daemon->waiting_count--;
        connection_account(task->address.to)->waiting_count--;
    } else {
        TAILQ_REMOVE(&daemon->running, task, link);
        daemon->running_count--;
    }
    job_set_state(task, JOB_RUNNING);
}

static json_t *describe(const job *task)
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
    supervisor_count(daemon, outcome, 1);
    supervisor_count(daemon, "cache_hits", rpc_field_is(cache, "outcome", "hit"));
    supervisor_count(daemon, "shared_hits", rpc_field_is(cache, "outcome", "shared-hit"));
    supervisor_count(daemon, "cache_misses", rpc_field_is(cache, "outcome", "miss"));
    supervisor_count(daemon, "deduplicated", json_is_true(json_object_get(cache, "deduplicated")));
    supervisor_count(daemon, "launched", launch != NULL);
    supervisor_count(daemon, "retries", json_integer_value(json_object_get(launch, "retries")));
    static const char *const watched[][2] = {{"service.crash", "crashes"},
                                             {"service.timeout", "timeouts"},
                                             {"cache.shared", "shared_errors"}};
    for (size_t i = 0; i < json_array_size(ids); i++)
        for (size_t row = 0; row < sizeof watched / sizeof *watched; row++)
            supervisor_count(daemon, watched[row][1],
                             rpc_text_is(json_array_get(ids, i), watched[row][0]));
}

static void record(const job *task, const json_t *response)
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
    json_t *details = describe(task);
    json_object_update_new(details,
                           json_pack("{ss sI sI so sO* sO*}", "outcome", outcome, "waited_ms",
                                     (json_int_t)(started - task->accepted_ms), "ran_ms",
                                     (json_int_t)(now - started), "diagnostics", ids, "cache",
                                     json_object_get(result, "cache"), "launch",
                                     json_object_get(result, "launch")));
    log_event(&daemon->settings.log, "job.finished", details);
}

void job_finish(job *task, json_t *response)
{
    supervisor *daemon = task->daemon;
    take_off_list(task);
    daemon->finished_count++;
    record(task, response);
    job_tell_progress(task, json_pack("{ss}", "kind", "end"));
    connection_answer(&task->address, response);
    json_decref(task->params);
    free(task);
    supervisor_note_activity(daemon);
}

static bool has_free_core(const supervisor *daemon)
{
    const config *given = &daemon->settings.config;
    size_t excused =
        daemon->parked_count < given->limits.parked ? daemon->parked_count : given->limits.parked;
    return daemon->running_count - excused < given->jobs;
}

static job *next_in_turn(const supervisor *daemon)
{
    job *next = NULL;
    job *task = NULL;
    TAILQ_FOREACH (task, &daemon->waiting, link)
        if ((!next || task->turn < next->turn) &&
            !connection_account(task->address.to)->is_congested)
            next = task;
    return next;
}

void queue_advance(supervisor *daemon)
{
    for (job *task; has_free_core(daemon) && (task = next_in_turn(daemon));) {
        take_off_list(task);
        TAILQ_INSERT_TAIL(&daemon->running, task, link);
        daemon->running_count++;
        daemon->current_turn =
            task->turn > daemon->current_turn ? task->turn : daemon->current_turn;
        task->started_ms = uv_now(&daemon->loop);
        log_event(&daemon->settings.log, "job.started", describe(task));
        process_start(task);
    }
}

void queue_add(supervisor *daemon, return_address address, const char *method, json_t *params)
{
    account *client = connection_account(address.to);
    client->last_turn =
        (client->last_turn > daemon->current_turn ? client->last_turn : daemon->current_turn) + 1;
    job *task = must_allocate(sizeof *task);
    *task = (job){.daemon = daemon,
                  .address = address,
                  .method = method,
                  .params = params,
                  .number = ++daemon->accepted_count,
                  .turn = client->last_turn,
                  .accepted_ms = uv_now(&daemon->loop)};
    TAILQ_INSERT_TAIL(&daemon->waiting, task, link);
    daemon->waiting_count++;
    client->waiting_count++;
    job_tell_progress(task, json_pack("{ss ss sb ss si}", "kind", "begin", "title", method,
                                      "cancellable", true, "message", "queue", "percentage", 0));
    queue_advance(daemon);
}

static bool is_meant(const job *task, job_filter filter)
{
    return task->fate == UNDISTURBED && (!filter.client || task->address.to == filter.client) &&
           (!filter.request_id || json_equal(task->address.id, filter.request_id)) &&
           (!filter.number || task->number == filter.number);
}

size_t queue_cancel(supervisor *daemon, job_filter filter)
{
    size_t count = 0;
    struct job_list *lists[] = {&daemon->waiting, &daemon->running};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        for (job *task = TAILQ_FIRST(lists[i]), *next; task; task = next) {
            next = TAILQ_NEXT(task, link);
            if (!is_meant(task, filter))
                continue;
            count++;
            task->fate = CANCELLED;
            if (task->worker)
                process_terminate(task);
            else
                job_finish(task, rpc_cancelled(task->address.id));
        }
    }
    return count;
}

json_t *queue_list(supervisor *daemon)
{
    json_t *listing = json_array();
    const struct job_list *lists[] = {&daemon->running, &daemon->waiting};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        const job *task = NULL;
        TAILQ_FOREACH (task, lists[i], link) {
            json_t *entry = describe(task);
            json_object_set_new(entry, "state", json_string(job_state_name(task->state)));
            json_object_set_new(
                entry, "age_ms",
                json_integer((json_int_t)(uv_now(&daemon->loop) - task->accepted_ms)));
            if (task->worker)
                json_object_set_new(entry, "worker_pid", json_integer(process_id(task)));
            json_array_append_new(listing, entry);
        }
    }
    return listing;
}
