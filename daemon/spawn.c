#include "daemon/spawn.h"

#include <err.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/descriptor.h"

enum { NOT_STARTED = 127 };

/* The path is the running program even after an upgrade has replaced its file. */
static _Noreturn void become_worker(int channel, int output)
{
    setsid();
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (dup2(channel, STDIN_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0 &&
        dup2(output, STDOUT_FILENO) >= 0)
        execv("/proc/self/exe", (char *[]){"onnccd", "--worker", NULL});
    warn("cannot start a worker");
    _exit(NOT_STARTED);
}

/* Until the child has dropped the loop's handlers, they would pass its signals to the supervisor.
 */
static pid_t fork_worker(int channel, int output)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    pid_t child = fork();
    if (child == 0)
        become_worker(channel, output);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return child;
}

pid_t spawn_worker(int *channel, int *output)
{
    int talk[2] = {-1, -1};
    int print[2] = {-1, -1};
    bool joined = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, talk) == 0 &&
                  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, print) == 0;
    pid_t child = joined ? fork_worker(talk[1], print[1]) : -1;
    descriptor_close(talk[1]);
    descriptor_close(print[1]);
    *channel = talk[0];
    *output = print[0];
    if (child < 0) {
        descriptor_close(talk[0]);
        descriptor_close(print[0]);
    }
    return child;
}

/* One that has not yet made its process group has started nothing. */
void spawn_signal(pid_t worker, int number)
{
    if (kill(-worker, number) != 0)
        kill(worker, number);
}
