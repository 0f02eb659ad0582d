#include "client/interruption.h"

#include <stddef.h>

static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, 0};
static volatile sig_atomic_t caught;

/* A second signal does not wait for the job to stop. */
static void on_signal(int number)
{
    caught = number;
    signal(number, SIG_DFL);
}

void interruption_catch(void)
{
    for (const int *number = numbers; *number; number++) {
        struct sigaction before;
        sigaction(*number, NULL, &before);
        if (before.sa_handler != SIG_IGN || *number == SIGINT)
            sigaction(*number, &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
}

void interruption_release(void)
{
    for (const int *number = numbers; *number; number++)
        signal(*number, SIG_DFL);
}

sigset_t interruption_hold(void)
{
    sigset_t held;
    sigset_t before;
    sigemptyset(&held);
    for (const int *number = numbers; *number; number++)
        sigaddset(&held, *number);
    sigprocmask(SIG_BLOCK, &held, &before);
    return before;
}

bool interruption_has_come(void)
{
    return caught != 0;
}

void interruption_raise(void)
{
    if (caught)
        raise(caught);
}
