/* Each job runs in a worker process of its own. However that ends, the request gets an answer. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/budget.h"
#include "daemon/job.h"
#include "daemon/spawn.h"
#include "daemon/stream.h"
#include "rpc/message.h"

enum {
    CALIBRATING_TIMEOUT_S = 3600,
    /* Between SIGTERM and SIGKILL. A worker holds signals back while it puts a bundle in place. */
    GRACE_MS = 5000,
    KEPT_OUTPUT_BYTES = 4000,
};

typedef struct worker_process {
    job *task;
    pid_t pid;
    uv_signal_t child_signal;
    uv_pipe_t channel, output;
    uv_timer_t timer;
    int open_handles;
    frame_reader reader;
    json_t *response;
    char printed[KEPT_OUTPUT_BYTES + 1]; /* the start of what the worker or its plugin printed */
} worker_process;

pid_t process_id(const job *task)
{
    return task->worker->pid;
}

static double timeout_s(const job *task)
{
    const json_t *given = json_object_get(task->params, "timeout_s");
    double usual = task->daemon->settings.config.limits.timeout_s;
    bool calibrates = json_object_get(task->params, "calibration") != NULL;
    if (strcmp(task->method, "plugin/check") == 0) /* it limits each of its own jobs */
        return 0;
    return given                                         ? json_number_value(given)
           : budget_is_waived(task->method)              ? 0
           : calibrates && usual < CALIBRATING_TIMEOUT_S ? CALIBRATING_TIMEOUT_S
                                                         : usual;
}

static void on_grace_over(uv_timer_t *timer)
{
    spawn_signal(((worker_process *)timer->data)->pid, SIGKILL);
}

void process_terminate(job *task)
{
    spawn_signal(process_id(task), SIGTERM);
    uv_timer_start(&task->worker->timer, on_grace_over, GRACE_MS, 0);
}

static void on_timeout(uv_timer_t *timer)
{
    job *task = ((worker_process *)timer->data)->task;
    task->fate = TIMED_OUT;
    process_terminate(task);
}

/* The limit is on each stretch of work. Transfers have limits of their own, and a cluster's queue
 * has none, for the job that stands in it or for its duplicates. */
static void reset_clock(job *task)
{
    bool has_launcher = task->daemon->settings.config.launcher.command != NULL;
    bool is_timed = task->state == JOB_RUNNING || task->state == JOB_REMOTE ||
                    (task->state == JOB_DUPLICATE && !has_launcher);
    if (task->fate != UNDISTURBED)
        return;
    if (is_timed && timeout_s(task) > 0 && timeout_s(task) < 1e9)
        uv_timer_start(&task->worker->timer, on_timeout, (uint64_t)(timeout_s(task) * 1000), 0);
    else
        uv_timer_stop(&task->worker->timer);
}

static void change_state(job *task, const json_t *params)
{
    for (job_state state = JOB_RUNNING; state < JOB_STATE_COUNT; state++)
        if (rpc_field_is(params, "state", job_state_name(state)))
            job_set_state(task, state);
    reset_clock(task);
    queue_advance(task->daemon);
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
    worker_process *worker = stream->data;
    if (count <= 0)
        return;
    if (stream == (uv_stream_t *)&worker->output) {
        size_t room = KEPT_OUTPUT_BYTES - strlen(worker->printed);
        strncat(worker->printed, buffer->base, (size_t)count < room ? (size_t)count : room);
        return;
    }
    json_t *message = NULL;
    frame_feed(&worker->reader, buffer->base, (size_t)count);
    while (frame_next(&worker->reader, &message) == FRAME_READY) {
        const json_t *params = json_object_get(message, "params");
        if (rpc_field_is(message, "method", "$/progress"))
            job_tell_progress(worker->task, json_incref(json_object_get(params, "value")));
        else if (rpc_field_is(message, "method", "$/state"))
            change_state(worker->task, params);
        else if (!worker->response && json_is_object(message))
            worker->response = json_incref(message);
        json_decref(message);
    }
}

/* A process can end before the loop has seen all that it wrote. */
static void drain(uv_pipe_t *pipe)
{
    uv_os_fd_t descriptor = -1;
    uv_buf_t buffer;
    stream_lend_buffer(NULL, 0, &buffer);
    uv_fileno((uv_handle_t *)pipe, &descriptor);
    for (ssize_t count; (count = read(descriptor, buffer.base, buffer.len)) > 0;)
        on_read((uv_stream_t *)pipe, count, &buffer);
}

static json_t *final_response(const worker_process *worker, int status, int signal_number)
{
    const job *task = worker->task;
    const char *printed = worker->printed;
    const char *gap = *printed ? "; it printed:\n" : "";
    if (worker->response && status == 0 && signal_number == 0) {
        json_object_set(worker->response, "id", task->address.id);
        return json_incref(worker->response);
    }
    if (task->fate == CANCELLED)
        return rpc_cancelled(task->address.id);
    if (task->fate == TIMED_OUT)
        return rpc_response(
            task->address.id,
            rpc_failure(
                "service.timeout",
                rpc_text("the job was stopped after %g s%s%s", timeout_s(task), gap, printed),
                "raise --timeout; if the target's plugin hangs, report it to its authors"));
    if (status == EXIT_EXHAUSTED)
        return rpc_response(task->address.id, budget_failure(task->method, task->params));
    json_t *cause =
        signal_number
            ? rpc_text("the job's worker died: %s%s%s", strsignal(signal_number), gap, printed)
            : rpc_text("the job's worker exited with status %d%s%s", status, gap, printed);
    const char *remedy = signal_number == SIGKILL
                             ? "try again; if nobody killed it, the machine is short of memory"
                             : "report it to the authors of the target's plugin, or of onncc";
    return rpc_response(task->address.id, rpc_failure("service.crash", cause, remedy));
}

static void on_closed(uv_handle_t *handle)
{
    worker_process *worker = handle->data;
    if (--worker->open_handles > 0)
        return;
    json_decref(worker->response);
    frame_reader_free(&worker->reader);
    free(worker);
}

static void finish(worker_process *worker, json_t *response)
{
    job_finish(worker->task, response);
    uv_handle_t *handles[] = {(uv_handle_t *)&worker->child_signal, (uv_handle_t *)&worker->channel,
                              (uv_handle_t *)&worker->output, (uv_handle_t *)&worker->timer};
    for (size_t i = 0; i < sizeof handles / sizeof *handles; i++, worker->open_handles++)
        uv_close(handles[i], on_closed);
}

/* Every worker's handle hears of each child. It is reaped last, so that its group's id stays its
 * own. */
static void on_child_signal(uv_signal_t *handle, int number)
{
    (void)number;
    worker_process *worker = handle->data;
    siginfo_t end = {0};
    if (waitid(P_PID, (id_t)worker->pid, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || !end.si_pid)
        return;
    spawn_signal(worker->pid, SIGKILL); /* whatever it started and left behind */
    waitpid(worker->pid, NULL, 0);
    drain(&worker->channel);
    drain(&worker->output);
    bool has_exited = end.si_code == CLD_EXITED;
    finish(worker,
           final_response(worker, has_exited ? end.si_status : 0, has_exited ? 0 : end.si_status));
    queue_advance(handle->loop->data);
}

static void listen_to(uv_pipe_t *pipe, int descriptor)
{
    uv_pipe_open(pipe, descriptor);
    uv_read_start((uv_stream_t *)pipe, stream_lend_buffer, on_read);
}

/* The configuration stands beside the parameters, where no client can put one. */
static json_t *request_for(const job *task)
{
    const supervisor_settings *settings = &task->daemon->settings;
    bool takes_defaults = !budget_is_waived(task->method);
    unsigned memory_mb = settings->config.limits.memory_mb;
    if (takes_defaults && !json_object_get(task->params, "cache"))
        json_object_set(task->params, "cache", settings->cache_folder);
    if (takes_defaults && memory_mb && !json_object_get(task->params, "memory_mb"))
        json_object_set_new(task->params, "memory_mb", json_integer(memory_mb));
    json_t *request = rpc_request(1, task->method, json_incref(task->params));
    json_object_set(request, "config", settings->config.source);
    return request;
}

void process_start(job *task)
{
    uv_loop_t *loop = &task->daemon->loop;
    worker_process *worker = task->worker = malloc(sizeof *worker);
    *worker = (worker_process){.task = task, .reader = {.limit = MAX_RESPONSE_BYTES}};
    uv_pipe_init(loop, &worker->channel, 0);
    uv_pipe_init(loop, &worker->output, 0);
    uv_timer_init(loop, &worker->timer);
    uv_signal_init(loop, &worker->child_signal);
    worker->child_signal.data = worker->channel.data = worker->output.data = worker->timer.data =
        worker;
    uv_signal_start(&worker->child_signal, on_child_signal, SIGCHLD);
    int channel = -1;
    int output = -1;
    worker->pid = spawn_worker(&channel, &output);
    if (worker->pid < 0) {
        json_t *cause = rpc_text("cannot start a worker: %s", strerror(errno));
        finish(worker, rpc_response(task->address.id,
                                    rpc_failure("service.spawn", cause,
                                                "check the limits on processes and open files")));
        return;
    }
    listen_to(&worker->channel, channel);
    listen_to(&worker->output, output);
    stream_send((uv_stream_t *)&worker->channel, request_for(task), NULL);
    reset_clock(task);
}
