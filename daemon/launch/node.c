/* The job runs in a child. Its parent tells the other end that this machine is alive, tells a crash
 * from a lost node, and ends the job when the stream closes, which is how a cancellation arrives
 * through any launcher. */
#include "daemon/launch/node.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/budget.h"
#include "daemon/descriptor.h"
#include "daemon/launch/wire.h"
#include "daemon/library.h"
#include "daemon/worker.h"
#include "rpc/exhaustion.h"
#include "rpc/message.h"

enum { KEPT_FILES = 8 };

typedef struct {
    onncc_host host; /* whose context is this node */
    FILE *input;
    int output;
    const json_t *request;
    int turn; /* a file whose lock lets one of the two processes write */
    /* The latest that were opened: external data is read in many pieces. */
    struct {
        char *path;
        int descriptor;
    } files[KEPT_FILES];
    size_t files_opened;
    int finished[2]; /* a pipe, on which the child says that it has answered */
} node;

/* This machine then counts as lost, and the job goes to another. */
static void give_up(const char *cause)
{
    warnx("cannot hold a file in memory: %s", cause);
    raise(SIGKILL);
}

static int new_file(void)
{
    int descriptor = descriptor_new();
    if (descriptor < 0)
        give_up(strerror(errno));
    return descriptor;
}

static bool send_in_turn(const node *self, json_t *message, int payload)
{
    fcntl(self->turn, F_SETLKW, &(struct flock){.l_type = F_WRLCK});
    bool sent = wire_send(self->output, message, payload);
    fcntl(self->turn, F_SETLK, &(struct flock){.l_type = F_UNLCK});
    return sent;
}

/* Returns the result. Without the other end there is nothing left to do. */
static json_t *call_back(const node *self, const char *method, json_t *params, int payload)
{
    json_t *response = send_in_turn(self, rpc_request(1, method, params), -1)
                           ? wire_receive(self->input, payload)
                           : NULL;
    if (!response)
        raise(SIGKILL);
    json_t *result = json_incref(json_object_get(response, "result"));
    json_decref(response);
    return result;
}

/* What is no plain file there gets a stand-in of the same kind, for the library to refuse. */
static int fetch_file(const node *self, const char *path)
{
    int content = new_file();
    json_t *found =
        call_back(self, "file/open", json_pack("{so}", "path", rpc_text("%s", path)), content);
    if (!rpc_field_is(found, "kind", "file")) {
        descriptor_close(content);
        const char *stand_in = rpc_field_is(found, "kind", "folder") ? "/" : "/dev/null";
        content = rpc_field(found, "kind") ? open(stand_in, O_RDONLY | O_CLOEXEC) : -1;
    }
    int cause = (int)json_integer_value(json_object_get(found, "errno"));
    json_decref(found);
    errno = cause;
    return content;
}

static int open_file(void *context, const char *path)
{
    node *self = context;
    for (size_t i = 0; i < KEPT_FILES; i++)
        if (self->files[i].path && strcmp(self->files[i].path, path) == 0)
            return dup(self->files[i].descriptor);
    int content = fetch_file(self, path);
    if (content < 0)
        return -1;
    size_t slot = self->files_opened++ % KEPT_FILES;
    if (self->files[slot].path)
        close(self->files[slot].descriptor);
    free(self->files[slot].path);
    self->files[slot].path = strdup(path);
    self->files[slot].descriptor = content;
    return dup(content);
}

static char *ask(void *context, const char *question)
{
    json_t *found = call_back(context, "file/ask", json_loads(question, 0, NULL), -1);
    char *answer = strdup(rpc_field(found, "answer") ? rpc_field(found, "answer") : "");
    json_decref(found);
    return answer;
}

static void on_progress(void *context, const char *step, int percent)
{
    send_in_turn(context,
                 rpc_notification("$/progress",
                                  json_pack("{ss si}", "message", step, "percentage", percent)),
                 -1);
}

static bool answer(const node *self, json_t *result, int archive)
{
    return send_in_turn(self, rpc_response(json_object_get(self->request, "id"), result), archive);
}

static _Noreturn void run_job(node *self, int plugin)
{
    const json_t *request = self->request;
    budget_watch();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "onncc-worker");
    json_t *params = json_object_get(request, "params");
    int archive = new_file();
    json_object_set_new(params, "archive", json_integer(archive));
    if (json_object_get(params, "plugin"))
        json_object_set_new(params, "plugin", json_sprintf("/proc/self/fd/%d", plugin));
    budget_impose(rpc_field(request, "method"), params);
    json_t *result = library_call(&self->host, rpc_field(request, "method"), params);
    if (rpc_field(result, "archive_error"))
        give_up(rpc_field(result, "archive_error"));
    if (!answer(self, result, archive))
        raise(SIGKILL);
    _exit(!descriptor_write(self->finished[1], "", 1));
}

/* A child that somebody killed is a lost node, and its job is worth another try. */
static int report_end(const node *self, pid_t child, bool has_answered)
{
    int status = 0;
    waitpid(child, &status, 0);
    int signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (signal_number == SIGKILL || signal_number == SIGTERM)
        return 1;
    if (has_answered)
        return 0;
    if (!signal_number && WEXITSTATUS(status) == EXIT_EXHAUSTED)
        return !answer(self,
                       budget_failure(rpc_field(self->request, "method"),
                                      json_object_get(self->request, "params")),
                       -1);
    json_t *how = signal_number ? rpc_text("died: %s", strsignal(signal_number))
                                : rpc_text("exited with status %d", WEXITSTATUS(status));
    return !send_in_turn(self, rpc_notification("$/died", json_pack("{so}", "how", how)), -1);
}

static int watch(const node *self, pid_t child, int pulse_ms)
{
    struct pollfd watched[] = {{self->finished[0], POLLIN, 0}, {fileno(self->input), POLLRDHUP, 0}};
    for (;;) {
        int ready = poll(watched, 2, pulse_ms);
        if (watched[0].revents)
            return report_end(self, child, watched[0].revents & POLLIN);
        if (ready > 0 || !send_in_turn(self, rpc_notification("$/alive", NULL), -1))
            break;
    }
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return 1;
}

static json_t *greeting(const node *self)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, HOST_NAME_MAX);
    const char *slurms = getenv("SLURMD_NODENAME");
    json_t *hello = wire_version(&self->host);
    json_object_set_new(hello, "host", rpc_text("%s", slurms ? slurms : name));
    return rpc_notification("$/hello", hello);
}

static int serve(node *self, const json_t *request, int plugin)
{
    self->request = request;
    bool is_job =
        rpc_field_is(request, "method", "compile") || rpc_field_is(request, "method", "inspect");
    pid_t child = is_job && pipe2(self->finished, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0)
        run_job(self, plugin);
    if (child < 0)
        return 1;
    close(self->finished[1]);
    json_int_t pulse_ms = json_integer_value(json_object_get(request, "pulse_ms"));
    return watch(self, child, pulse_ms > 0 && pulse_ms < INT_MAX ? (int)pulse_ms : 1000);
}

int node_main(void)
{
    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_NAME, "onncc-node");
    node self = {.turn = new_file()};
    self.host =
        (onncc_host){sizeof(onncc_host), &self, open_file, on_progress, exhaustion_leave, ask};
    self.output = worker_hide_stream(STDOUT_FILENO);
    self.input = fdopen(worker_hide_stream(STDIN_FILENO), "r");
    if (!self.input)
        return 1;
    int plugin = new_file();
    /* The line end parts the greeting from whatever a login script has printed. */
    json_t *request =
        descriptor_write(self.output, "\n", 1) && send_in_turn(&self, greeting(&self), -1)
            ? wire_receive(self.input, plugin)
            : NULL;
    int status = serve(&self, request, plugin);
    json_decref(request);
    fclose(self.input);
    return status;
}
