/* One of the kit's jobs, in a worker of its own: a plugin that crashes or hangs fails only that. */
#ifndef DAEMON_KIT_STEP_H
#define DAEMON_KIT_STEP_H

#include "daemon/worker.h"

typedef struct {
    const worker *owner;
    const char *plugin;
    double timeout_s; /* 0 is never */
} step_settings;

/* Calls one of the library's methods on exactly that plugin, with no cache of results and no
 * launcher. A NULL environment is this process's own. The caller owns the result, which is never
 * NULL. */
json_t *step_call(step_settings settings, const char *method, json_t *params, char **environment);
/* The new worker's side. The plugin stands beside the parameters, where no client can put one. */
json_t *step_perform(worker *self, json_t *plugin);

#endif
