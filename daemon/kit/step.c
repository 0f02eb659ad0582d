#include "daemon/kit/step.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "daemon/budget.h"
#include "daemon/cache/cache.h"
#include "daemon/library.h"
#include "daemon/spawn.h"
#include "rpc/frame.h"
#include "rpc/message.h"

enum { KEPT_OUTPUT_BYTES = 2000, WAKE_MS = 200 };
enum { CHANNEL, OUTPUT, STREAMS };

typedef struct {
    pid_t pid;
    struct pollfd streams[STREAMS];
    frame_reader reader;
    char printed[KEPT_OUTPUT_BYTES + 1];
} step;

/* A step has its own process group, which the supervisor does not know of. */
static volatile sig_atomic_t running_step;

static void on_cancel(int number)
{
    if (running_step)
        kill(-running_step, SIGKILL);
    signal(number, SIG_DFL);
    raise(number);
}

/* Returns whether anything came. */
static bool listen_once(step *s, int wait_ms)
{
    if (poll(s->streams, STREAMS, wait_ms) <= 0)
        return false;
    for (int i = 0; i < STREAMS; i++) {
        char block[1 << 16];
        ssize_t count = s->streams[i].revents ? read(s->streams[i].fd, block, sizeof block) : 0;
        size_t room = KEPT_OUTPUT_BYTES - strlen(s->printed);
        if (count > 0 && i == CHANNEL) {
            frame_feed(&s->reader, block, (size_t)count);
        } else if (count > 0) {
            strncat(s->printed, block, (size_t)count < room ? (size_t)count : room);
        } else if (s->streams[i].revents) {
            close(s->streams[i].fd);
            s->streams[i].fd = -1;
        }
    }
    return true;
}

static bool has_ended(const step *s)
{
    siginfo_t end = {0};
    return waitid(P_PID, (id_t)s->pid, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid;
}

static bool ends_in_time(step *s, double timeout_s)
{
    uint64_t start = uv_hrtime();
    while (!has_ended(s)) {
        if (timeout_s > 0 && (double)(uv_hrtime() - start) / 1e9 > timeout_s)
            return false;
        listen_once(s, s->streams[CHANNEL].fd < 0 ? 1 : WAKE_MS);
    }
    return true;
}

static json_t *result_of(step *s, bool in_time, int status, double timeout_s)
{
    static const char remedy[] = "build the plugin with -g, and run onncc-opt on it in a debugger";
    const char *gap = *s->printed ? "; it printed:\n" : "";
    json_t *response = NULL;
    frame_next(&s->reader, &response);
    json_t *result = status == 0 ? json_incref(json_object_get(response, "result")) : NULL;
    json_decref(response);
    if (result)
        return result;
    if (!in_time)
        return rpc_failure("service.timeout",
                           rpc_text("it was stopped after %g s%s%s", timeout_s, gap, s->printed),
                           "raise --timeout, unless the plugin or its bundle hangs");
    return rpc_failure(
        "service.crash",
        WIFSIGNALED(status)
            ? rpc_text("the compiler died: %s%s%s", strsignal(WTERMSIG(status)), gap, s->printed)
            : rpc_text("the compiler exited with %d%s%s", WEXITSTATUS(status), gap, s->printed),
        remedy);
}

static pid_t start_worker(step *s, char **environment)
{
    char **own = environ;
    environ = environment ? environment : own;
    s->pid = spawn_worker(&s->streams[CHANNEL].fd, &s->streams[OUTPUT].fd);
    environ = own;
    return s->pid;
}

json_t *step_call(step_settings settings, const char *method, json_t *params, char **environment)
{
    step s = {.streams = {{.events = POLLIN}, {.events = POLLIN}},
              .reader = {.limit = MAX_RESPONSE_BYTES}};
    signal(SIGTERM, on_cancel);
    signal(SIGPIPE, SIG_IGN);
    if (start_worker(&s, environment) < 0)
        return rpc_failure("service.spawn", rpc_text("cannot start a worker: %s", strerror(errno)),
                           "check the limits on processes and open files");
    running_step = s.pid;
    json_t *request = rpc_request(1, method, json_incref(params));
    json_object_set(request, "config", settings.owner->config.source);
    json_object_set_new(request, "plugin", json_string(settings.plugin));
    frame_send(s.streams[CHANNEL].fd, request);
    bool in_time = ends_in_time(&s, settings.timeout_s);
    spawn_signal(s.pid, SIGKILL); /* and whatever it has started */
    int status = 0;
    waitpid(s.pid, &status, 0);
    running_step = 0;
    while (in_time && listen_once(&s, 0))
        continue;
    json_t *result = WIFEXITED(status) && WEXITSTATUS(status) == EXIT_EXHAUSTED
                         ? budget_failure(method, params)
                         : result_of(&s, in_time, status, settings.timeout_s);
    for (int i = 0; i < STREAMS; i++)
        if (s.streams[i].fd >= 0)
            close(s.streams[i].fd);
    frame_reader_free(&s.reader);
    return result;
}

json_t *step_perform(worker *self, json_t *plugin)
{
    json_object_set(self->params, "plugin", plugin);
    return strcmp(self->method, "execute") == 0
               ? cache_execute(self)
               : library_call(&self->host, self->method, self->params);
}
