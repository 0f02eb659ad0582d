/* The launcher's process: srun, ssh, or whatever the configuration names. */
#ifndef DAEMON_LAUNCH_COMMAND_H
#define DAEMON_LAUNCH_COMMAND_H

#include <stdio.h>
#include <sys/types.h>

#include "daemon/config.h"

typedef struct {
    pid_t pid;
    FILE *stream; /* a socket, which is its standard input and output */
    int errors;   /* a file, which is its standard error */
} command;

/* An argument with "{lost}" in it gets `lost_hosts` there, or is left out if that is empty. However
 * this process ends, the command gets SIGTERM. False with errno set. */
bool command_start(command *started, const launcher_config *launcher, const char *lost_hosts);
/* How long a read or a write of the stream may take. */
void command_set_patience(const command *started, double seconds);
/* Closes the stream and waits for the command; unless it `has_finished`, it is told to stop at
 * once. Returns the last that it printed, as the end of a message. */
json_t *command_end(command *started, bool has_finished);

#endif
