/* The order of the passes. Each function returns false after reporting. */
#ifndef CORE_DRIVER_PIPELINE_H
#define CORE_DRIVER_PIPELINE_H

#include "driver/target.h"

/* Gives the job an empty module and a fresh pass manager. */
void pipeline_start(onncc_job *job);

/* From graph IR to compute IR that is not optimised. */
bool pipeline_legalise(onncc_job *job);
/* From there to simplified IR in the target's arithmetic. */
bool pipeline_quantise(const onncc_target *target);
/* The same, and on to a scheduled graph with a memory plan. */
bool pipeline_lower(const onncc_target *target);
/* From there to the bundle's files. The caller owns the report. */
json_t *pipeline_emit(const onncc_target *target);

/* One of the passes that the target's jobs can run, or NULL. */
const onncc_pass *find_pass(const onncc_target *target, const char *name);
/* All of them, in order. The caller owns the list. */
json_t *pass_names(const onncc_target *target);

#endif
