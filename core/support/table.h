/* A hash table from strings to pointers. It keeps the keys' addresses and never shrinks. */
#ifndef CORE_SUPPORT_TABLE_H
#define CORE_SUPPORT_TABLE_H

#include "onncc/job.h"

typedef struct {
    const char *key;
    void *value;
} table_entry;

typedef struct {
    table_entry *entries;
    size_t count, capacity;
} table;

/* NULL if absent. */
void *table_get(const table *map, const char *key);
void table_put(onncc_job *job, table *map, const char *key, const void *value);

#endif
