#include "client/channel.h"

#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/interruption.h"
#include "rpc/message.h"
#include "rpc/show.h"
#include "rpc/socket.h"

enum { START_ATTEMPTS = 400, START_PAUSE_US = 25000 };

static json_t *unreachable(json_t *cause)
{
    return rpc_failure(
        "service.unreachable", cause,
        "set ONNCC_SOCKET to a short path that you can write to, or add --no-daemon");
}

json_t *channel_misconfigured(void)
{
    return rpc_misuse("usage.config", json_string("onnccd refused its configuration"),
                      "correct it as the line above says; docs/farm.md has the settings");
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

json_t *channel_check_configuration(void)
{
    pid_t child = 0;
    json_t *failure = spawn_onnccd("--check", -1, &child);
    return failure ? failure : wait_for(child) == EXIT_MISUSED ? channel_misconfigured() : NULL;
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
            return channel_misconfigured();
        if ((status != 0 && status != DAEMON_ALREADY_RUNNING) || attempt == START_ATTEMPTS ||
            interruption_has_come())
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

json_t *channel_open(channel *opened, service_kind kind)
{
    *opened = (channel){-1};
    return kind == PRIVATE_SUPERVISOR
               ? start_private_supervisor(&opened->descriptor, &opened->supervisor)
               : reach_daemon(kind == SHARED_DAEMON, &opened->descriptor);
}

int channel_close(const channel *open)
{
    close(open->descriptor);
    return open->supervisor ? wait_for(open->supervisor) : 0;
}
