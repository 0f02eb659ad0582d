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
    VECTOR(const onncc_analysis *) analyses;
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

/* Loads a plugin into this process for good; a NULL path gives the built-in target. NULL after
 * reporting. */
const onncc_registry *registry_load(onncc_job *job, const char *path);
json_t *registry_to_json(const onncc_registry *registry);

/* Loads the request's target, checks its options, and makes its operators and analyses known. */
const onncc_target *target_activate(onncc_job *job);

#endif
