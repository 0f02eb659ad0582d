/* The jobs that a host can ask for. docs/rpc.md gives their parameters and results. Each adds to
 * `result`; the status comes from the diagnostics. */
#ifndef CORE_DRIVER_METHODS_H
#define CORE_DRIVER_METHODS_H

#include <jansson.h>

#include "onncc/job.h"

typedef void method(onncc_job *job, json_t *result);

/* compile.c */
method method_compile, method_inspect, method_transform, method_describe;
/* execute.c */
method method_execute;

/* A parameter of the request that must be a string. NULL after reporting. */
const char *job_required(onncc_job *job, const char *key);

#endif
