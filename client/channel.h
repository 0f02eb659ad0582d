/* A connection to a supervisor, for those who make more than one call on it. */
#ifndef CLIENT_CHANNEL_H
#define CLIENT_CHANNEL_H

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    int descriptor;
    pid_t supervisor; /* a private one, or 0 */
} channel;

/* Starts the daemon if it has to. Returns NULL, or the result to give up with. */
json_t *channel_open(channel *opened, bool is_private);
/* The supervisor cancels whatever has not been answered. */
void channel_close(const channel *open);

#endif
