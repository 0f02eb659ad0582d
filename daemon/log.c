#include "daemon/log.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "daemon/descriptor.h"
#include "rpc/message.h"

enum { MAX_LOG_BYTES = 16 << 20 };

static int open_for_appending(const char *path)
{
    return open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600);
}

static bool ends_in_a_line(const char *path, int appending)
{
    uint64_t size = descriptor_size(appending);
    int reading = size ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    char last = '\n';
    descriptor_read(reading, &last, 1, size - 1);
    descriptor_close(reading);
    return last != '\n';
}

bool log_open(event_log *log, const char *path)
{
    bool is_file = strcmp(path, "-") != 0;
    log->descriptor = is_file ? open_for_appending(path) : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    log->is_open = log->descriptor >= 0;
    log->is_in_line = is_file && log->is_open && ends_in_a_line(path, log->descriptor);
    log->path = is_file && log->is_open ? realpath(path, NULL) : NULL;
    return log->is_open;
}

void log_close(event_log *log)
{
    if (log->is_open)
        close(log->descriptor);
    free(log->path);
    *log = (event_log){0};
}

/* A full file becomes PATH.1. One that somebody else has moved or removed is started anew. */
static void turn_over(event_log *log)
{
    struct stat ours;
    struct stat named;
    if (!log->path || fstat(log->descriptor, &ours) != 0 || !S_ISREG(ours.st_mode))
        return;
    bool is_current = stat(log->path, &named) == 0 && named.st_ino == ours.st_ino;
    if (is_current && ours.st_size < MAX_LOG_BYTES)
        return;
    char older[PATH_MAX + 2];
    snprintf(older, sizeof older, "%s.1", log->path);
    int fresh = !is_current || rename(log->path, older) == 0 ? open_for_appending(log->path) : -1;
    if (fresh >= 0) {
        close(log->descriptor);
        log->descriptor = fresh;
    }
}

static json_t *timestamp(void)
{
    struct timespec now;
    struct tm parts;
    char seconds[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%FT%T", gmtime_r(&now.tv_sec, &parts));
    return rpc_text("%s.%03ldZ", seconds, now.tv_nsec / 1000000);
}

/* A pipe that nobody reads loses lines, and does not hold up the loop. A line that a full disk has
 * cut short is ended before the next begins. */
static void write_line(event_log *log, char *line)
{
    struct iovec parts[] = {{"\n", log->is_in_line}, {line, strlen(line)}, {"\n", 1}};
    ssize_t written = poll(&(struct pollfd){log->descriptor, POLLOUT, 0}, 1, 0) > 0
                          ? writev(log->descriptor, parts, 3)
                          : 0;
    if (written > 0)
        log->is_in_line = (size_t)written > parts[0].iov_len &&
                          (size_t)written <= parts[0].iov_len + parts[1].iov_len;
}

void log_event(event_log *log, const char *event, json_t *details)
{
    if (log->is_open) {
        json_t *entry =
            json_pack("{so si ss}", "time", timestamp(), "pid", (int)getpid(), "event", event);
        json_object_update(entry, details);
        char *line = json_dumps(entry, JSON_COMPACT | JSON_REAL_PRECISION(9));
        turn_over(log);
        if (line)
            write_line(log, line);
        free(line);
        json_decref(entry);
    }
    json_decref(details);
}
