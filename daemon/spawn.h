/* Starting a worker. uv_spawn waits until the child has run as far as its exec, and on a busy
 * machine every client would wait with it. */
#ifndef DAEMON_SPAWN_H
#define DAEMON_SPAWN_H

#include <sys/types.h>

/* Returns its pid, or -1 with errno set. `*channel` is joined to its standard input, and `*output`
 * to its standard error. */
pid_t spawn_worker(int *channel, int *output);
/* To the worker, and to whatever it has started. */
void spawn_signal(pid_t worker, int number);

#endif
