/* What a job depends on, in a form that holds no path, for a host that keeps a cache. */
#ifndef CORE_DRIVER_IDENTITY_H
#define CORE_DRIVER_IDENTITY_H

#include "driver/target.h"

/* What a finished job has learned of its files, for the method `recall`. NULL if that cannot be
 * put in JSON. */
json_t *describe_dependencies(onncc_job *job, const onncc_target *target);

#endif
