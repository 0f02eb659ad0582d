/* Calling a supervisor. Whatever goes wrong becomes a result with diagnostics. */
#ifndef CLIENT_SERVICE_H
#define CLIENT_SERVICE_H

#include <stdbool.h>

#include "client/channel.h"

/* A daemon that is busy is asked again, for ten minutes in all. */
enum { BUSY_PAUSE_MS = 250, MOST_BUSY_PAUSES = 2400 };

/* With RUNNING_DAEMON and none running, or for a method with no result, the result is JSON's null.
 * A signal cancels the job. */
json_t *service_call(service_kind kind, const char *method, json_t *params);
/* For more than one call. Returns NULL once the supervisor has taken the connection, or the result
 * to give up with. */
json_t *service_open(channel *opened, service_kind kind);

bool service_is_busy(const json_t *response);
/* The result that a JSON-RPC response stands for, even if it is an error. */
json_t *service_result(const json_t *response);
/* The results of jobs that get none from the supervisor. */
json_t *service_cancelled(void);
json_t *service_lost(void);

#endif
