/* Building a job's parameters from a program's surroundings and arguments. Text that is not UTF-8
 * ends the program with a message. */
#ifndef RPC_REQUEST_H
#define RPC_REQUEST_H

#include <jansson.h>
#include <stdbool.h>

/* The caller's, with all that a job takes from its surroundings: folder, umask, plugin path and
 * cache. */
json_t *request_new(void);
/* The caller's, or NULL if the environment names none. */
json_t *request_cache_folder(void);
bool request_always_recompiles(void);

/* The caller's JSON string. */
json_t *request_text(const char *text, size_t length);
void request_set_text(json_t *params, const char *key, const char *text);
/* The object that `params` holds under `key`, made if need be. */
json_t *request_section(json_t *params, const char *key);

#endif
