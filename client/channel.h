/* A connection to a supervisor, which may have to be started first. */
#ifndef CLIENT_CHANNEL_H
#define CLIENT_CHANNEL_H

#include <jansson.h>
#include <sys/types.h>

typedef enum {
    SHARED_DAEMON,  /* started if it is not running */
    RUNNING_DAEMON, /* never started */
    PRIVATE_SUPERVISOR,
} service_kind;

typedef struct {
    int descriptor;
    pid_t supervisor; /* a private one, or 0 */
} channel;

/* Returns NULL, or the result to give up with: JSON's null if there is no RUNNING_DAEMON. */
json_t *channel_open(channel *opened, service_kind kind);
/* The supervisor cancels whatever it has not answered. Returns a private one's exit status, or 0.
 */
int channel_close(const channel *open);

/* NULL if a new daemon would take its configuration, or else the result to give up with. */
json_t *channel_check_configuration(void);
/* The result for an onnccd that has printed a mistake in it, and left with EXIT_MISUSED. */
json_t *channel_misconfigured(void);

#endif
