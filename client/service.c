#include "client/service.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/progress.h"
#include "rpc/frame.h"
#include "rpc/message.h"
#include "rpc/show.h"
#include "rpc/socket.h"

enum {
    START_ATTEMPTS = 400,
    START_PAUSE_US = 25000,
    LOST_ATTEMPTS = 3,
    BUSY_ATTEMPTS = 2400,
    BUSY_PAUSE_US = 250000,
    REQUEST_ID = 1,
};

static volatile sig_atomic_t interruption;

/* A second signal does not wait for the job to stop. */
static void on_signal(int number)
{
    interruption = number;
    signal(number, SIG_DFL);
}

void catch_interruptions(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction before;
        sigaction(numbers[i], NULL, &before);
        if (before.sa_handler != SIG_IGN || numbers[i] == SIGINT)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
}

void raise_interruption(void)
{
    if (interruption)
        raise(interruption);
}

static json_t *unreachable(json_t *cause)
{
    return rpc_failure(
        "service.unreachable", cause,
        "set ONNCC_SOCKET to a short path that you can write to, or add --no-daemon");
}

/* onnccd has printed the mistake. */
static json_t *misconfigured(void)
{
    return json_pack(
        "{ss s[o]}", "status", "misused", "diagnostics",
        rpc_diagnostic("error", "usage.config", json_string("onnccd refused its configuration"),
                       "correct it as the line above says; docs/farm.md has the settings"));
}

/* onnccd is installed beside onncc. In a session of its own, a terminal's Ctrl-C does not reach it.
 */
static json_t *spawn_onnccd(char *mode, int input, pid_t *child)
{
    char folder[PATH_MAX] = ".";
    char path[PATH_MAX + 8];
    program_folder(folder, sizeof folder);
    snprintf(path, sizeof path, "%s/onnccd", folder);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    if (input >= 0)
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    int refusal =
        posix_spawn(child, path, &actions, &attributes, (char *[]){path, mode, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return refusal ? rpc_failure("service.spawn",
                                 rpc_text("cannot start %s: %s", path, strerror(refusal)),
                                 "install onnccd beside onncc")
                   : NULL;
}

static int wait_for(pid_t child)
{
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

json_t *service_check_configuration(void)
{
    pid_t child = 0;
    json_t *failure = spawn_onnccd("--check", -1, &child);
    return failure ? failure : wait_for(child) == EXIT_MISUSED ? misconfigured() : NULL;
}

static int try_connecting(const struct sockaddr_un *address)
{
    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0 ||
        connect(descriptor, (const struct sockaddr *)address, sizeof *address) == 0)
        return descriptor;
    close(descriptor);
    return -1;
}

/* Returns NULL with `*descriptor` set, or the result to give up with. */
static json_t *reach_daemon(bool may_start, int *descriptor)
{
    struct sockaddr_un address;
    const char *wrong = socket_address(NULL, &address);
    if (wrong)
        return unreachable(json_string(wrong));
    for (int attempt = 0; (*descriptor = try_connecting(&address)) < 0; attempt++) {
        pid_t child = 0;
        json_t *failure = may_start ? spawn_onnccd("--background", -1, &child) : json_null();
        if (failure)
            return failure;
        int status = wait_for(child);
        if (status == EXIT_MISUSED)
            return misconfigured();
        if ((status != 0 && status != DAEMON_ALREADY_RUNNING) || attempt == START_ATTEMPTS ||
            interruption)
            return unreachable(rpc_text("the daemon did not start on %s", address.sun_path));
        if (status == DAEMON_ALREADY_RUNNING) /* one is starting, or leaving */
            usleep(START_PAUSE_US);
    }
    if (socket_peer_is_us(*descriptor, NULL))
        return NULL;
    close(*descriptor);
    return unreachable(rpc_text("another user listens on %s", address.sun_path));
}

static json_t *start_private_supervisor(int *descriptor, pid_t *child)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return rpc_failure("service.spawn", rpc_text("cannot make a socket: %s", strerror(errno)),
                           "raise the limit on open files");
    json_t *failure = spawn_onnccd("--private", ends[1], child);
    close(ends[1]);
    *descriptor = ends[0];
    if (failure)
        close(ends[0]);
    return failure;
}

json_t *service_result(const json_t *response)
{
    const json_t *error = json_object_get(response, "error");
    if (!error)
        return json_incref(json_object_get(response, "result"));
    json_int_t code = json_integer_value(json_object_get(error, "code"));
    if (code == RPC_CANCELLED)
        return rpc_failure("service.cancelled", json_string("the job was cancelled"), NULL);
    return rpc_failure("service.refused", json_incref(json_object_get(error, "message")),
                       code == RPC_BUSY ? "see `onncc jobs`, or raise the daemon's limits"
                                        : "run `onncc daemon restart`, and try again");
}

/* The response, or NULL if the connection ends first. `*heard` says whether anything came at all.
 * A daemon that turns us away may have closed its end before we write, and its reason is still
 * there to be read. */
static json_t *exchange(int descriptor, const char *method, json_t *params, bool *heard)
{
    frame_reader reader = {.limit = MAX_RESPONSE_BYTES};
    json_t *response = NULL;
    bool cancelled = false;
    json_object_set_new(params, "workDoneToken", json_integer(REQUEST_ID));
    if (!frame_send(descriptor, rpc_request(REQUEST_ID, method, json_incref(params))))
        shutdown(descriptor, SHUT_WR);
    for (bool open = true; open && !response;) {
        if (interruption && !cancelled)
            cancelled =
                frame_send(descriptor, rpc_notification("$/cancelRequest",
                                                        json_pack("{si}", "id", REQUEST_ID)));
        json_t *message = frame_receive(descriptor, &reader);
        open = message || errno == EINTR;
        *heard |= message != NULL;
        if (rpc_field_is(message, "method", "$/progress"))
            progress_show(json_object_get(json_object_get(message, "params"), "value"));
        else if (json_object_get(message, "id"))
            response = json_incref(message);
        json_decref(message);
    }
    progress_clear();
    frame_reader_free(&reader);
    return response;
}

static bool is_busy(const json_t *response)
{
    return json_integer_value(json_object_get(json_object_get(response, "error"), "code")) ==
           RPC_BUSY;
}

/* Returns a private supervisor's exit status, or else 0. */
static int hang_up(const channel *open)
{
    close(open->descriptor);
    return open->supervisor ? wait_for(open->supervisor) : 0;
}

void channel_close(const channel *open)
{
    hang_up(open);
}

/* Returns the result. If that is the supervisor's own answer, the channel is left open; otherwise
 * its descriptor is -1. */
static json_t *connect_and_call(channel *opened, service_kind kind, const char *method,
                                json_t *params)
{
    for (int losses = 0, refusals = 0;;) {
        channel trial = {-1};
        *opened = trial;
        json_t *failure = kind == PRIVATE_SUPERVISOR
                              ? start_private_supervisor(&trial.descriptor, &trial.supervisor)
                              : reach_daemon(kind == SHARED_DAEMON, &trial.descriptor);
        if (failure)
            return failure;
        bool heard = false;
        json_t *response = exchange(trial.descriptor, method, params, &heard);
        bool waits = is_busy(response) && ++refusals < BUSY_ATTEMPTS && !interruption;
        json_t *result = response && !waits ? service_result(response) : NULL;
        json_decref(response);
        if (result) {
            *opened = trial;
            return result;
        }
        if (hang_up(&trial) == EXIT_MISUSED)
            return misconfigured();
        /* A daemon that leaves just as we connect has not seen the request, so it is safe to
         * repeat. */
        if (waits)
            usleep(BUSY_PAUSE_US);
        else if (heard || ++losses == LOST_ATTEMPTS)
            return rpc_failure("service.lost",
                               json_string("the daemon went away before it answered"),
                               "try again, or add --no-daemon");
    }
}

json_t *service_call(service_kind kind, const char *method, json_t *params)
{
    channel open;
    json_t *result = connect_and_call(&open, kind, method, params);
    if (open.descriptor < 0)
        return result;
    /* An idle daemon closes the connection once it has given up its socket. */
    if (strcmp(method, "shutdown") == 0)
        poll(&(struct pollfd){open.descriptor, POLLIN, 0}, 1, 1000);
    hang_up(&open);
    return result;
}

/* The first call shows that the daemon has taken the connection. */
json_t *channel_open(channel *opened, bool is_private)
{
    json_t *params = json_pack("{si}", "protocol", RPC_PROTOCOL);
    json_t *result = connect_and_call(opened, is_private ? PRIVATE_SUPERVISOR : SHARED_DAEMON,
                                      "initialize", params);
    json_decref(params);
    if (!rpc_field(result, "status")) {
        json_decref(result);
        return NULL;
    }
    if (opened->descriptor >= 0)
        hang_up(opened);
    return result;
}
