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

void job_finish(job *task, json_t *response)
{
    supervisor *daemon = task->daemon;
    take_off_list(task);
    daemon->finished_count++;
    record_end(task, response);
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
        log_event(&daemon->settings.log, "job.started", record_describe(task));
        process_start(task);
    }
}

void queue_add(supervisor *daemon, return_address address, const char *method, json_t *params)
{
    account *client = connection_account(address.to);
    client->last_turn =
        (client->last_turn > daemon->current_turn ? client->last_turn : daemon->current_turn) + 1;
    job *task = malloc(sizeof *task);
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
            json_t *entry = record_describe(task);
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
