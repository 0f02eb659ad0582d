/* Many jobs at once. They share a connection, and so take one client's turns in the queue. */
#ifndef CLIENT_CALLS_H
#define CLIENT_CALLS_H

#include "client/service.h"

/* Returns a result for each of the parameters in `requests`, in their order, with the `seconds`
 * that it took. A signal cancels those that have not finished. */
json_t *call_each(const channel *open, const char *method, const json_t *requests);

/* From an arbitrary start. */
double clock_seconds(void);

#endif
