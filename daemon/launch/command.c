#include "daemon/launch/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/descriptor.h"
#include "rpc/message.h"

#define LOST "{lost}"

enum { KEPT_OUTPUT_BYTES = 2000, GRACE_MS = 3000, STEP_MS = 2, NOT_STARTED = 127 };

static char **make_arguments(const json_t *words, const char *lost_hosts)
{
    char **arguments = calloc(json_array_size(words) + 1, sizeof *arguments);
    for (size_t i = 0, count = 0; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        const char *gap = i ? strstr(word, LOST) : NULL;
        if (!gap)
            arguments[count++] = (char *)word;
        else if (*lost_hosts && asprintf(&arguments[count++], "%.*s%s%s", (int)(gap - word), word,
                                         lost_hosts, gap + strlen(LOST)) < 0)
            _exit(NOT_STARTED);
    }
    return arguments;
}

/* As for any job, whoever started the daemon has no say. */
static void set_environment(json_t *variables)
{
    clearenv();
    setenv("PATH", "/usr/local/bin:/usr/bin:/bin", true);
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach (variables, name, value)
        setenv(name, json_string_value(value), true);
}

/* Outside the worker's process group, which the supervisor kills, srun has the time to withdraw its
 * job. Returns only on failure, with errno set. */
static void become(const launcher_config *launcher, const char *lost_hosts, int stream, int errors,
                   pid_t parent)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    struct rlimit memory;
    getrlimit(RLIMIT_DATA, &memory);
    memory.rlim_cur = memory.rlim_max;
    setrlimit(RLIMIT_DATA, &memory);
    set_environment((json_t *)launcher->environment);
    char **arguments = make_arguments(launcher->command, lost_hosts);
    if (getppid() == parent && arguments[0] && chdir("/") == 0 && dup2(stream, STDIN_FILENO) >= 0 &&
        dup2(stream, STDOUT_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0)
        execvp(arguments[0], arguments);
}

/* Returns its pid, or -1 with errno set. The pipe closes unused if the program starts. */
static pid_t spawn(const launcher_config *launcher, const char *lost_hosts, int stream, int errors)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0)
        return -1;
    pid_t self = getpid();
    pid_t child = fork();
    if (child == 0) {
        become(launcher, lost_hosts, stream, errors, self);
        descriptor_write(report[1], &errno, sizeof errno);
        _exit(NOT_STARTED);
    }
    descriptor_close(report[1]);
    int cause = 0;
    if (child > 0 && read(report[0], &cause, sizeof cause) > 0) {
        waitpid(child, NULL, 0);
        errno = cause;
        child = -1;
    }
    descriptor_close(report[0]);
    return child;
}

bool command_start(command *started, const launcher_config *launcher, const char *lost_hosts)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    signal(SIGPIPE, SIG_IGN);
    *started = (command){.stream = fdopen(ends[0], "r"), .errors = descriptor_new()};
    started->pid = started->stream && started->errors >= 0
                       ? spawn(launcher, lost_hosts, ends[1], started->errors)
                       : -1;
    descriptor_close(ends[1]);
    if (started->pid > 0)
        return true;
    descriptor_close(started->errors);
    if (started->stream)
        fclose(started->stream);
    return false;
}

void command_set_patience(const command *started, double seconds)
{
    struct timeval limit = {(time_t)seconds,
                            (suseconds_t)((seconds - (double)(time_t)seconds) * 1e6)};
    setsockopt(fileno(started->stream), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(fileno(started->stream), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

/* It is left unreaped, so that its group's id stays its own. */
static bool ends_soon(pid_t pid)
{
    siginfo_t ended = {0};
    for (int waited_ms = 0; waited_ms < GRACE_MS; waited_ms += STEP_MS) {
        if (waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid)
            return true;
        usleep(STEP_MS * 1000);
    }
    return false;
}

static json_t *last_printed(int errors)
{
    char text[KEPT_OUTPUT_BYTES + 1] = "";
    uint64_t size = descriptor_size(errors);
    size_t length = size < KEPT_OUTPUT_BYTES ? (size_t)size : KEPT_OUTPUT_BYTES;
    descriptor_read(errors, text, length, size - length);
    while (length && strchr("\r\n", text[length - 1]))
        text[--length] = '\0';
    return rpc_text("%s%s", *text ? "; it printed:\n" : "", text);
}

json_t *command_end(command *started, bool has_finished)
{
    shutdown(fileno(started->stream), SHUT_WR);
    if (!has_finished || !ends_soon(started->pid)) {
        kill(started->pid, SIGTERM);
        ends_soon(started->pid);
    }
    kill(-started->pid, SIGKILL);
    waitpid(started->pid, NULL, 0);
    fclose(started->stream);
    json_t *printed = last_printed(started->errors);
    descriptor_close(started->errors);
    return printed;
}
