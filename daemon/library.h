/* Calling libonncc from this process, with files from this machine. */
#ifndef DAEMON_LIBRARY_H
#define DAEMON_LIBRARY_H

#include <jansson.h>

#include "onncc/host.h"

/* A host that opens local files. */
onncc_host local_host(void (*out_of_memory)(void *context));
/* The caller owns the result. */
json_t *library_call(const onncc_host *host, const char *method, const json_t *params);

/* plugins.c. Both search the request's "plugin_path" and then the installed plugins. */

/* The result of the method `targets`. */
json_t *list_targets(const onncc_host *host, const json_t *params);
/* Sets "plugin", and the short name of "target", in the request. Returns NULL, or a result that
 * says why there is no such target. */
json_t *resolve_target(const onncc_host *host, json_t *params);

#endif
