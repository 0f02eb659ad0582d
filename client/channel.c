#include "client/channel.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/service.h"
#include "rpc/message.h"
#include "rpc/socket.h"

static bool join_daemon(channel *opened)
{
    struct sockaddr_un address;
    opened->descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return opened->descriptor >= 0 && !socket_address(NULL, &address) &&
           connect(opened->descriptor, (const struct sockaddr *)&address, sizeof address) == 0 &&
           socket_peer_is_us(opened->descriptor, NULL);
}

static bool start_supervisor(channel *opened)
{
    char folder[PATH_MAX];
    char path[PATH_MAX + 8];
    int ends[2];
    if (!program_folder(folder, sizeof folder) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    snprintf(path, sizeof path, "%s/onnccd", folder);
    *opened = (channel){ends[0], fork()};
    if (opened->supervisor == 0) {
        if (setsid() >= 0 && dup2(ends[1], STDIN_FILENO) >= 0)
            execl(path, path, "--private", (char *)NULL);
        _exit(1);
    }
    close(ends[1]);
    return opened->supervisor > 0;
}

json_t *channel_open(channel *opened, bool is_private)
{
    /* An ordinary call starts the daemon, or finds out why none can start. */
    json_t *nothing = json_object();
    json_t *answer =
        service_call(is_private ? PRIVATE_SUPERVISOR : SHARED_DAEMON, "status", nothing);
    json_decref(nothing);
    if (rpc_field(answer, "status"))
        return answer;
    json_decref(answer);
    *opened = (channel){.descriptor = -1};
    if (is_private ? start_supervisor(opened) : join_daemon(opened))
        return NULL;
    json_t *cause = rpc_text("cannot reach the daemon: %s", strerror(errno));
    channel_close(opened);
    return rpc_failure("service.unreachable", cause, "try again");
}

void channel_close(const channel *open)
{
    close(open->descriptor);
    while (open->supervisor > 0 && waitpid(open->supervisor, NULL, 0) < 0 && errno == EINTR)
        continue;
}
