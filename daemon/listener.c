#include "daemon/listener.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rpc/show.h"
#include "rpc/socket.h"

void listener_open(const struct sockaddr_un *address, supervisor_settings *settings, bool quietly)
{
    const char *path = address->sun_path;
    char lock_path[sizeof address->sun_path + 8];
    snprintf(lock_path, sizeof lock_path, "%s.lock", path);
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISSOCK(status.st_mode))
        errx(EXIT_FAILED, "%s exists and is not a socket", path);
    umask(077);
    settings->lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (settings->lock < 0)
        err(EXIT_FAILED, "cannot open %s", lock_path);
    if (flock(settings->lock, LOCK_EX | LOCK_NB) != 0) {
        if (!quietly || errno != EWOULDBLOCK)
            warn("another daemon seems to serve %s", path);
        exit(DAEMON_ALREADY_RUNNING);
    }
    unlink(path);
    settings->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (settings->listener < 0 ||
        bind(settings->listener, (const struct sockaddr *)address, sizeof *address) != 0 ||
        listen(settings->listener, SOMAXCONN) != 0)
        err(EXIT_FAILED, "cannot listen on %s", path);
    settings->socket_path = path;
}
