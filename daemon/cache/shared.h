/* A farm's cache, over Bazel's HTTP protocol. An entry is the blob cas/HASH-OF-ITS-BYTES, and its
 * name leads there through the action result ac/NAME.
 *
 * Whatever goes wrong, a job gets one warning, and after a failure it asks the server nothing more.
 */
#ifndef DAEMON_CACHE_SHARED_H
#define DAEMON_CACHE_SHARED_H

#include "daemon/cache/entry.h"
#include "daemon/worker.h"

/* Start one as {.owner = ...}. */
typedef struct {
    worker *owner;
    struct http *session;
    bool has_failed, has_warned;
} shared_cache;

/* A descriptor, or -1. */
int shared_get(shared_cache *shared, const entry_name *name);
/* False if it was not stored, as it never is in read-only mode. */
bool shared_put(shared_cache *shared, const entry_name *name, int descriptor);
void shared_report_damage(shared_cache *shared);
void shared_close(shared_cache *shared);

#endif
