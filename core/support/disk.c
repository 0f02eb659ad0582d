#include "support/disk.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool disk_write(int descriptor, const onncc_bytes *parts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t done = 0; done < parts[i].size;) {
            ssize_t written =
                write(descriptor, (const char *)parts[i].data + done, parts[i].size - done);
            if (written < 0 && errno != EINTR)
                return false;
            done += written > 0 ? (size_t)written : 0;
        }
    }
    return true;
}

bool disk_create(int base, const char *path, const onncc_bytes *parts, size_t count)
{
    int descriptor = openat(base, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return false;
    bool written = disk_write(descriptor, parts, count);
    int cause = errno;
    bool closed = close(descriptor) == 0;
    errno = written ? errno : cause;
    return written && closed;
}

static bool copy_path(char copy[PATH_MAX], const char *path)
{
    errno = *path ? ENAMETOOLONG : ENOENT;
    return *path && snprintf(copy, PATH_MAX, "%s", path) < PATH_MAX;
}

bool disk_make_parents(int base, const char *path)
{
    char part[PATH_MAX];
    if (!copy_path(part, path))
        return false;
    for (char *slash = part; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (faccessat(base, part, F_OK, 0) != 0 && mkdirat(base, part, 0777) != 0 &&
            errno != EEXIST)
            return false;
    }
    return true;
}

void disk_remove_parents(int base, const char *path)
{
    char part[PATH_MAX];
    if (!copy_path(part, path))
        return;
    for (char *slash; (slash = strrchr(part, '/'));) {
        *slash = '\0';
        unlinkat(base, part, AT_REMOVEDIR);
    }
}

size_t disk_find_obstacle(int base, const char *path)
{
    char part[PATH_MAX];
    if (!copy_path(part, path))
        return 0;
    for (char *slash = part; (slash = strchr(slash + 1, '/')); *slash = '/') {
        struct stat status;
        *slash = '\0';
        if (fstatat(base, part, &status, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISDIR(status.st_mode))
            return (size_t)(slash - part);
    }
    return 0;
}
