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
#include "rpc/socket.h"

enum { START_ATTEMPTS = 400, START_PAUSE_US = 25000, REQUEST_ID = 1 };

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

static int try_connecting(const struct sockaddr_un *address)
{
    int channel = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (channel < 0 || connect(channel, (const struct sockaddr *)address, sizeof *address) == 0)
        return channel;
    close(channel);
    return -1;
}

/* Returns NULL with `*channel` set, or the result to give up with. */
static json_t *reach_daemon(bool may_start, int *channel)
{
    struct sockaddr_un address;
    const char *wrong = socket_address(NULL, &address);
    if (wrong)
        return unreachable(json_string(wrong));
    for (int attempt = 0; (*channel = try_connecting(&address)) < 0; attempt++) {
        pid_t child = 0;
        json_t *failure = may_start ? spawn_onnccd("--background", -1, &child) : json_null();
        if (failure)
            return failure;
        int status = wait_for(child);
        if ((status != 0 && status != DAEMON_ALREADY_RUNNING) || attempt == START_ATTEMPTS ||
            interruption)
            return unreachable(rpc_text("the daemon did not start on %s", address.sun_path));
        if (status == DAEMON_ALREADY_RUNNING) /* one is starting, or leaving */
            usleep(START_PAUSE_US);
    }
    if (socket_peer_is_us(*channel, NULL))
        return NULL;
    close(*channel);
    return unreachable(rpc_text("another user listens on %s", address.sun_path));
}

static json_t *start_private_supervisor(int *channel, pid_t *child)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return rpc_failure("service.spawn", rpc_text("cannot make a socket: %s", strerror(errno)),
                           "raise the limit on open files");
    json_t *failure = spawn_onnccd("--private", ends[1], child);
    close(ends[1]);
    *channel = ends[0];
    if (failure)
        close(ends[0]);
    return failure;
}

static json_t *result_of(const json_t *response)
{
    const json_t *error = json_object_get(response, "error");
    if (!error)
        return json_incref(json_object_get(response, "result"));
    if (json_integer_value(json_object_get(error, "code")) == RPC_CANCELLED)
        return rpc_failure("service.cancelled", json_string("the job was cancelled"), NULL);
    return rpc_failure("service.refused", json_incref(json_object_get(error, "message")),
                       "run `onncc daemon restart`, and try again");
}

/* NULL if the connection ends first. `*heard` says whether anything came at all. */
static json_t *exchange(int channel, const char *method, json_t *params, bool *heard)
{
    frame_reader reader = {.limit = MAX_RESPONSE_BYTES};
    json_t *result = NULL;
    bool cancelled = false;
    json_object_set_new(params, "workDoneToken", json_integer(REQUEST_ID));
    for (bool open = frame_send(channel, rpc_request(REQUEST_ID, method, json_incref(params)));
         open && !result;) {
        if (interruption && !cancelled)
            cancelled = frame_send(
                channel, rpc_notification("$/cancelRequest", json_pack("{si}", "id", REQUEST_ID)));
        json_t *message = frame_receive(channel, &reader);
        open = message || errno == EINTR;
        *heard |= message != NULL;
        if (rpc_field_is(message, "method", "$/progress"))
            progress_show(json_object_get(json_object_get(message, "params"), "value"));
        else if (json_object_get(message, "id"))
            result = result_of(message);
        json_decref(message);
    }
    progress_clear();
    frame_reader_free(&reader);
    return result;
}

json_t *service_call(service_kind kind, const char *method, json_t *params)
{
    bool heard = false;
    /* A daemon that leaves just as we connect has not seen the request, so it is safe to repeat. */
    for (int attempt = 0; attempt < 3 && !heard; attempt++) {
        int channel = -1;
        pid_t child = 0;
        json_t *result = kind == PRIVATE_SUPERVISOR ? start_private_supervisor(&channel, &child)
                                                    : reach_daemon(kind == SHARED_DAEMON, &channel);
        if (result)
            return result;
        result = exchange(channel, method, params, &heard);
        /* An idle daemon closes the connection once it has given up its socket. */
        if (strcmp(method, "shutdown") == 0)
            poll(&(struct pollfd){channel, POLLIN, 0}, 1, 1000);
        close(channel);
        if (child)
            wait_for(child);
        if (result)
            return result;
    }
    return rpc_failure("service.lost", json_string("the daemon went away before it answered"),
                       "try again, or add --no-daemon");
}
