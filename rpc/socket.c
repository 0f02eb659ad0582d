#include "rpc/socket.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rpc/message.h"

bool program_folder(char *folder, size_t size)
{
    ssize_t length = readlink("/proc/self/exe", folder, size);
    char *slash = length > 0 && (size_t)length < size ? memrchr(folder, '/', (size_t)length) : NULL;
    if (!slash)
        return false;
    /* In a build tree, libtool keeps the real program one folder down. */
    static const char hidden[] = "/.libs";
    size_t tail = strlen(hidden);
    slash -= (size_t)(slash - folder) > tail && memcmp(slash - tail, hidden, tail) == 0 ? tail : 0;
    *slash = '\0';
    return true;
}

/* FNV-1a */
static uint32_t installation_id(void)
{
    char folder[PATH_MAX] = "";
    program_folder(folder, sizeof folder);
    uint32_t hash = 2166136261U;
    for (const char *c = folder; *c; c++)
        hash = (hash ^ (unsigned char)*c) * 16777619U;
    return hash;
}

static bool make_private_folder(const char *folder)
{
    struct stat status;
    mkdir(folder, 0700);
    return lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           (status.st_mode & 077) == 0;
}

static bool default_address(struct sockaddr_un *address)
{
    const char *const bases[] = {getenv("XDG_RUNTIME_DIR"), getenv("TMPDIR"), "/tmp"};
    for (size_t i = 0; i < sizeof bases / sizeof *bases; i++) {
        char folder[sizeof address->sun_path];
        if (bases[i] && bases[i][0] == '/' &&
            snprintf(folder, sizeof folder, "%s/onncc-%u", bases[i], (unsigned)geteuid()) <
                (int)sizeof folder &&
            snprintf(address->sun_path, sizeof address->sun_path, "%s/%s-%d-%08x.sock", folder,
                     PACKAGE_VERSION, RPC_PROTOCOL,
                     installation_id()) < (int)sizeof address->sun_path &&
            make_private_folder(folder))
            return true;
    }
    return false;
}

const char *socket_address(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    path = path ? path : getenv("ONNCC_SOCKET");
    if (!path || !*path)
        return default_address(address) ? NULL
                                        : "there is no private folder for the daemon's socket";
    /* Absolute, because the daemon leaves the folder in which it starts. */
    char here[PATH_MAX] = "";
    if (path[0] != '/' && !getcwd(here, sizeof here))
        return "the current folder, which the socket's path starts from, is gone";
    int length = snprintf(address->sun_path, sizeof address->sun_path, "%s%s%s", here,
                          *here ? "/" : "", path);
    return length < (int)sizeof address->sun_path
               ? NULL
               : "the socket's full path is longer than 107 bytes";
}

bool socket_peer_is_us(int descriptor, pid_t *peer_pid)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    bool known = getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    if (peer_pid)
        *peer_pid = peer.pid;
    return known && peer.uid == geteuid();
}
