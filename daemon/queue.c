/* Jobs wait in order, and each then runs in a worker process of its own. However that process ends,
 * the request gets an answer. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/supervisor.h"
#include "rpc/message.h"

enum {
    DEFAULT_TIMEOUT_S = 120,
    CALIBRATING_TIMEOUT_S = 3600,
    /* Between SIGTERM and SIGKILL. A worker holds signals back while it puts a bundle in place. */
    GRACE_MS = 5000,
    KEPT_OUTPUT_BYTES = 4000,
};

struct job {
    supervisor *daemon;
    return_address address;
    json_t *request; /* as the worker gets it */
    json_t *response;
    enum { WAITING, RUNNING, CANCELLED, TIMED_OUT } state;
    uv_process_t process;
    uv_pipe_t channel, output;
    uv_timer_t timer;
    int open_handles;
    frame_reader reader;
    char printed[KEPT_OUTPUT_BYTES + 1]; /* the start of what the worker or its plugin printed */
    TAILQ_ENTRY(job) link;
};

static const json_t *param(const job *task, const char *name)
{
    return json_object_get(json_object_get(task->request, "params"), name);
}

static double timeout_s(const job *task)
{
    const json_t *given = param(task, "timeout_s");
    return given                                              ? json_number_value(given)
           : rpc_field_is(task->request, "method", "execute") ? 0
           : param(task, "calibration")                       ? CALIBRATING_TIMEOUT_S
                                                              : DEFAULT_TIMEOUT_S;
}

static void tell_progress(const job *task, json_t *value)
{
    if (param(task, "workDoneToken"))
        connection_notify(task->address.to, rpc_progress(param(task, "workDoneToken"), value));
    else
        json_decref(value);
}

static void free_job(job *task)
{
    json_decref(task->request);
    json_decref(task->response);
    frame_reader_free(&task->reader);
    free(task);
}

static void on_closed(uv_handle_t *handle)
{
    job *task = handle->data;
    if (--task->open_handles == 0)
        free_job(task);
}

static void answer(job *task, json_t *response)
{
    tell_progress(task, json_pack("{ss}", "kind", "end"));
    task->daemon->finished_count++;
    connection_answer(&task->address, response);
}

static void start_waiting_jobs(supervisor *daemon);

static void finish(job *task, json_t *response)
{
    supervisor *daemon = task->daemon;
    TAILQ_REMOVE(&daemon->running, task, link);
    daemon->running_count--;
    answer(task, response);
    uv_handle_t *handles[] = {(uv_handle_t *)&task->process, (uv_handle_t *)&task->channel,
                              (uv_handle_t *)&task->output, (uv_handle_t *)&task->timer};
    for (size_t i = 0; i < sizeof handles / sizeof *handles; i++, task->open_handles++)
        uv_close(handles[i], on_closed);
    supervisor_note_activity(daemon);
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
    job *task = stream->data;
    if (count <= 0)
        return;
    if (stream == (uv_stream_t *)&task->output) {
        size_t room = KEPT_OUTPUT_BYTES - strlen(task->printed);
        strncat(task->printed, buffer->base, (size_t)count < room ? (size_t)count : room);
        return;
    }
    json_t *message = NULL;
    frame_feed(&task->reader, buffer->base, (size_t)count);
    while (frame_next(&task->reader, &message) == FRAME_READY) {
        if (rpc_field_is(message, "method", "$/progress"))
            tell_progress(
                task, json_incref(json_object_get(json_object_get(message, "params"), "value")));
        else if (!task->response && json_is_object(message))
            task->response = json_incref(message);
        json_decref(message);
    }
}

/* A process can end before the loop has seen all that it wrote. */
static void drain(uv_pipe_t *pipe)
{
    uv_os_fd_t descriptor = -1;
    uv_buf_t buffer;
    lend_read_buffer(NULL, 0, &buffer);
    uv_fileno((uv_handle_t *)pipe, &descriptor);
    for (ssize_t count; (count = read(descriptor, buffer.base, buffer.len)) > 0;)
        on_read((uv_stream_t *)pipe, count, &buffer);
}

static json_t *final_response(job *task, int64_t status, int signal_number)
{
    const json_t *id = task->address.id;
    const char *gap = *task->printed ? "; it printed:\n" : "";
    if (task->response && status == 0 && signal_number == 0) {
        json_object_set(task->response, "id", task->address.id);
        return json_incref(task->response);
    }
    if (task->state == CANCELLED)
        return rpc_error(id, RPC_CANCELLED, "the job was cancelled");
    if (task->state == TIMED_OUT)
        return rpc_response(
            id,
            rpc_failure(
                "service.timeout",
                rpc_text("the job was stopped after %g s%s%s", timeout_s(task), gap, task->printed),
                "raise --timeout; if the target's plugin hangs, report it to its authors"));
    json_t *cause = signal_number ? rpc_text("the job's worker died: %s%s%s",
                                             strsignal(signal_number), gap, task->printed)
                                  : rpc_text("the job's worker exited with status %d%s%s",
                                             (int)status, gap, task->printed);
    return rpc_response(
        id, rpc_failure("service.crash", cause,
                        "report it to the authors of the target's plugin, or of onncc"));
}

static void on_exit_of_worker(uv_process_t *process, int64_t status, int signal_number)
{
    job *task = process->data;
    supervisor *daemon = task->daemon;
    kill(-process->pid, SIGKILL); /* whatever it started and left behind */
    drain(&task->channel);
    drain(&task->output);
    finish(task, final_response(task, status, signal_number));
    start_waiting_jobs(daemon);
}

static void on_grace_over(uv_timer_t *timer)
{
    kill(-((job *)timer->data)->process.pid, SIGKILL);
}

static void terminate(job *task)
{
    kill(-task->process.pid, SIGTERM);
    uv_timer_start(&task->timer, on_grace_over, GRACE_MS, 0);
}

static void on_timeout(uv_timer_t *timer)
{
    job *task = timer->data;
    task->state = TIMED_OUT;
    terminate(task);
}

static int spawn_worker(job *task)
{
    uv_stdio_container_t stdio[] = {
        {UV_CREATE_PIPE | UV_READABLE_PIPE | UV_WRITABLE_PIPE,
         {.stream = (uv_stream_t *)&task->channel}},
        {UV_IGNORE, {.fd = -1}},
        {UV_CREATE_PIPE | UV_WRITABLE_PIPE, {.stream = (uv_stream_t *)&task->output}},
    };
    char *arguments[] = {"onnccd", "--worker", NULL};
    /* This path is the running program even after an upgrade has replaced its file. Detached, the
     * worker leads a process group, which is ended with it. */
    uv_process_options_t options = {.exit_cb = on_exit_of_worker,
                                    .file = "/proc/self/exe",
                                    .args = arguments,
                                    .flags = UV_PROCESS_DETACHED,
                                    .stdio_count = 3,
                                    .stdio = stdio};
    return uv_spawn(&task->daemon->loop, &task->process, &options);
}

static void start(job *task)
{
    uv_loop_t *loop = &task->daemon->loop;
    uv_pipe_init(loop, &task->channel, 0);
    uv_pipe_init(loop, &task->output, 0);
    uv_timer_init(loop, &task->timer);
    task->state = RUNNING;
    int refusal = spawn_worker(task);
    task->process.data = task->channel.data = task->output.data = task->timer.data = task;
    if (refusal) {
        finish(task,
               rpc_response(task->address.id,
                            rpc_failure("service.spawn",
                                        rpc_text("cannot start a worker: %s", uv_strerror(refusal)),
                                        "check the limits on processes and open files")));
        return;
    }
    uv_read_start((uv_stream_t *)&task->channel, lend_read_buffer, on_read);
    uv_read_start((uv_stream_t *)&task->output, lend_read_buffer, on_read);
    send_message((uv_stream_t *)&task->channel, json_incref(task->request));
    if (timeout_s(task) > 0 && timeout_s(task) < 1e9)
        uv_timer_start(&task->timer, on_timeout, (uint64_t)(timeout_s(task) * 1000), 0);
}

static void start_waiting_jobs(supervisor *daemon)
{
    while (daemon->waiting_count && daemon->running_count < daemon->settings.max_workers) {
        job *task = TAILQ_FIRST(&daemon->waiting);
        TAILQ_REMOVE(&daemon->waiting, task, link);
        TAILQ_INSERT_TAIL(&daemon->running, task, link);
        daemon->waiting_count--;
        daemon->running_count++;
        start(task);
    }
}

void queue_add(supervisor *daemon, return_address address, const char *method, json_t *params)
{
    job *task = must_allocate(sizeof *task);
    *task = (job){.daemon = daemon,
                  .address = address,
                  .request = rpc_request(1, method, params),
                  .reader = {.limit = MAX_RESPONSE_BYTES}};
    TAILQ_INSERT_TAIL(&daemon->waiting, task, link);
    daemon->waiting_count++;
    tell_progress(task, json_pack("{ss ss ss si}", "kind", "begin", "title", method, "message",
                                  "queue", "percentage", 0));
    start_waiting_jobs(daemon);
}

static bool is_meant(const job *task, const connection *client, const json_t *id)
{
    return !client || (task->address.to == client && (!id || json_equal(task->address.id, id)));
}

void queue_cancel(supervisor *daemon, const connection *client, const json_t *id)
{
    for (job *task = TAILQ_FIRST(&daemon->waiting), *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        if (!is_meant(task, client, id))
            continue;
        TAILQ_REMOVE(&daemon->waiting, task, link);
        daemon->waiting_count--;
        task->state = CANCELLED;
        answer(task, final_response(task, 0, 0));
        free_job(task);
    }
    job *task = NULL;
    TAILQ_FOREACH (task, &daemon->running, link) {
        if (task->state == RUNNING && is_meant(task, client, id)) {
            task->state = CANCELLED;
            terminate(task);
        }
    }
}
