/* Reaching a supervisor and calling it. */
#ifndef CLIENT_SERVICE_H
#define CLIENT_SERVICE_H

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

typedef enum {
    SHARED_DAEMON,  /* started if it is not running */
    RUNNING_DAEMON, /* never started */
    PRIVATE_SUPERVISOR,
} service_kind;

/* Always returns a result: what goes wrong becomes its diagnostics. With RUNNING_DAEMON and none
 * running, or for a method with no result, that is JSON's null. A signal cancels the job. A
 * daemon that is busy is asked again, for up to ten minutes. */
json_t *service_call(service_kind kind, const char *method, json_t *params);
/* NULL if a new daemon would take its configuration, or else the result to give up with. */
json_t *service_check_configuration(void);
/* The result that a JSON-RPC response stands for, even if it is an error. */
json_t *service_result(const json_t *response);

/* A connection, for those who make more than one call on it. */
typedef struct {
    int descriptor;
    pid_t supervisor; /* a private one, or 0 */
} channel;

/* Starts the daemon if it has to. Returns NULL, or the result to give up with. */
json_t *channel_open(channel *opened, bool is_private);
/* The supervisor cancels whatever has not been answered. */
void channel_close(const channel *open);

void catch_interruptions(void);
/* Dies of the signal that cancelled a call, if one did, so that a calling script stops too. */
void raise_interruption(void);

#endif
