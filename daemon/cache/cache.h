/* Results that are kept: the job's side of the cache. */
#ifndef DAEMON_CACHE_CACHE_H
#define DAEMON_CACHE_CACHE_H

#include "daemon/worker.h"

/* The result of compile or inspect: from this machine's cache, from the shared one, or afresh. */
json_t *cache_translate(worker *self);
/* The result of `execute`, which keeps the objects that it builds. */
json_t *cache_execute(const worker *self);
/* The result of `cache/stats` or `cache/clear`. */
json_t *cache_manage(const worker *self, bool clears);

#endif
