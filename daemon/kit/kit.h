/* The methods for the authors of backends. Each returns a result, which the caller owns. */
#ifndef DAEMON_KIT_KIT_H
#define DAEMON_KIT_KIT_H

#include "daemon/worker.h"

json_t *plugin_new(worker *self);
json_t *plugin_check(worker *self);

#endif
