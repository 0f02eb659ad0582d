/* Calling libonncc from this process, with files from this machine. */
#ifndef DAEMON_LIBRARY_H
#define DAEMON_LIBRARY_H

#include <jansson.h>

#include "onncc/host.h"

/* A host that opens local files. */
onncc_host local_host(void);
/* The caller owns the result. */
json_t *library_call(const onncc_host *host, const char *method, const json_t *params);

/* plugins.c. It searches the request's "plugin_path", and then the installed plugins. The caller
 * owns each result. */

/* The result of the method `targets`. */
json_t *list_targets(const onncc_host *host, const json_t *params);
/* The `targets` of one file, which a child process loads. */
json_t *describe_plugin(const onncc_host *host, const char *path);
/* One of a result's `targets`, by its short name, its long one, or the long one's leading parts. */
const json_t *find_target(const json_t *targets, const char *name);
/* Sets "plugin", and the short name of "target", in the request. Returns NULL, or a result that
 * says why there is no such target. If a file that would have had it does not load, and another
 * has it, that is added to `warnings`, which may be NULL. */
json_t *resolve_target(const onncc_host *host, json_t *params, json_t *warnings);

#endif
