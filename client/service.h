/* Reaching a supervisor and calling it. */
#ifndef CLIENT_SERVICE_H
#define CLIENT_SERVICE_H

#include <jansson.h>

typedef enum {
    SHARED_DAEMON,  /* started if it is not running */
    RUNNING_DAEMON, /* never started */
    PRIVATE_SUPERVISOR,
} service_kind;

/* Always returns a result: what goes wrong becomes its diagnostics. With RUNNING_DAEMON and none
 * running, or for a method with no result, that is JSON's null. A signal cancels the job. */
json_t *service_call(service_kind kind, const char *method, json_t *params);

void catch_interruptions(void);
/* Dies of the signal that cancelled a call, if one did, so that a calling script stops too. */
void raise_interruption(void);

#endif
