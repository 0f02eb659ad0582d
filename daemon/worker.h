/* A worker answers one request on its standard input, which is a socket, and exits. */
#ifndef DAEMON_WORKER_H
#define DAEMON_WORKER_H

/* Returns the exit status. */
int work(void);

#endif
