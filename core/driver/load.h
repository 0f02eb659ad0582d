/* Loading a plugin, or saying why it cannot be loaded. */
#ifndef CORE_DRIVER_LOAD_H
#define CORE_DRIVER_LOAD_H

#include "driver/target.h"

/* Loads a plugin into this process for good; a NULL path gives the built-in target. The registry
 * belongs to the job. NULL after reporting. */
const onncc_registry *registry_load(onncc_job *job, const char *path);

#endif
