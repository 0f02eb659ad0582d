/* Targets, as plugins declare them. */
#ifndef CORE_DRIVER_TARGET_H
#define CORE_DRIVER_TARGET_H

#include <jansson.h>

#include "onncc/plugin.h"
#include "passes/manager.h"

struct onncc_target {
    onncc_job *job;
    const char *name, *long_name, *summary;
    VECTOR(const onncc_option *) options;
    VECTOR(const op *) ops;
    void (*describe_platform)(onncc_job *, onncc_platform *); /* may be NULL */
    VECTOR(const onncc_memory *) memories;
    const char *host; /* NULL if it has none; "" if -X cpu chooses */
    unsigned precisions;
    pass_list phases[ONNCC_EMIT + 1];
    const onncc_runtime *runtime;
};

struct onncc_registry {
    onncc_job *job;
    VECTOR(onncc_target *) targets;
};

json_t *registry_to_json(const onncc_registry *registry);

/* Loads the request's target, checks its options, and makes its operators known. */
const onncc_target *target_activate(onncc_job *job);

#endif
