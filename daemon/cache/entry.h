/* What a cache holds under one name: any bytes, then a record in JSON, then a footer with the
 * record's length and hash. The record gives the name, and a result's gives the hash of each of the
 * files that come before it, so every byte that is used has been checked. */
#ifndef DAEMON_CACHE_ENTRY_H
#define DAEMON_CACHE_ENTRY_H

#include <jansson.h>
#include <stdbool.h>

enum { DIGEST_DIGITS = 64 };

typedef struct {
    char hex[DIGEST_DIGITS + 1];
} digest;

/* A digest and a suffix. */
typedef struct {
    char text[DIGEST_DIGITS + 16];
} entry_name;

#define RESULT_SUFFIX ".result"

/* Empty if it cannot be read. */
digest digest_of_file(int descriptor);
bool digest_is_prefix_of(const char *text);

/* Takes over `subject`. The order of its members does not matter. */
entry_name entry_name_for(json_t *subject, const char *suffix);

/* Appends to `descriptor`. False with errno set. */
bool entry_seal(int descriptor, const entry_name *name, const json_t *record);
/* A new entry in memory that is only a record, or -1. */
int entry_of_record(const entry_name *name, const json_t *record);
/* NULL if the entry is damaged, or is not the one named. */
json_t *entry_record(int descriptor, const entry_name *name);

#endif
