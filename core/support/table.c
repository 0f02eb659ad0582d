#include "support/table.h"

#include <string.h>

#include "support/memory.h"

/* FNV-1a, with the high half folded in because the table uses the low bits. */
static size_t hash(const char *key)
{
    uint64_t state = 0xcbf29ce484222325U;
    for (; *key; key++)
        state = (state ^ (unsigned char)*key) * 0x100000001b3U;
    return (size_t)(state ^ state >> 32);
}

static table_entry *find(const table *map, const char *key)
{
    for (size_t i = hash(key);; i++) {
        table_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->key || strcmp(entry->key, key) == 0)
            return entry;
    }
}

void *table_get(const table *map, const char *key)
{
    return map->count ? find(map, key)->value : NULL;
}

static void grow(onncc_job *job, table *map)
{
    table grown = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
    grown.entries = NEW_ARRAY(job, table_entry, grown.capacity);
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].key)
            *find(&grown, map->entries[i].key) = map->entries[i];
    *map = grown;
}

void table_put(onncc_job *job, table *map, const char *key, const void *value)
{
    if (2 * map->count >= map->capacity)
        grow(job, map);
    table_entry *entry = find(map, key);
    map->count += !entry->key;
    *entry = (table_entry){key, (void *)value};
}
