/* Saying why a job missed. Nothing here decides whether one hits. */
#ifndef DAEMON_CACHE_EXPLAIN_H
#define DAEMON_CACHE_EXPLAIN_H

#include "daemon/cache/store.h"
#include "daemon/worker.h"

/* Adds a note, and on a miss `changed` to `report`, which is the result's `cache`. `changed_file`
 * is what the library found if the key itself was known, or NULL. */
void explain_outcome(worker *self, const store *local, json_t *key, json_t *changed_file,
                     json_t *report);

#endif
