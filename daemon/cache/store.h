/* The cache's folder. Any number of processes may use it at once, and any may be killed at any
 * time: an entry appears by a rename, and never changes afterwards. */
#ifndef DAEMON_CACHE_STORE_H
#define DAEMON_CACHE_STORE_H

#include <stdint.h>

#include "daemon/cache/entry.h"

typedef struct {
    int folder;
    int ledger; /* the totals, and the locks; -1 if the folder may only be read */
    uint64_t limit;
    int refusal; /* why it can keep nothing, as an errno, or 0 */
} store;

typedef enum { HIT, SHARED_HIT, MISS, OUTCOME_COUNT } outcome;

/* One that cannot be opened holds nothing and keeps nothing. */
store store_open(const char *cache_folder, unsigned limit_mb);
void store_close(store *local);

/* A descriptor, or -1. It counts as a use. */
int store_get(const store *local, const entry_name *name);
/* An empty file, which store_put can take without copying. */
int store_draft(const store *local);
/* Makes room by removing what was used longest ago. False with errno set. */
bool store_put(const store *local, const entry_name *name, int descriptor);
void store_remove(const store *local, const entry_name *name);
/* Counts the objects that `run` has built, which share the limit, and makes room for them. */
void store_settle(const store *local);

/* One process at a time has a name, until it lets go or ends. Without `waits`, false if another
 * has. */
bool store_claim(const store *local, const entry_name *name, bool waits);
void store_let_go(const store *local, const entry_name *name);

void store_count(const store *local, outcome counted);
/* The result of `cache/stats`, without the folder. */
json_t *store_stats(const store *local);
/* False with errno set. */
bool store_clear(const store *local);

#endif
