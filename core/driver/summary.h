/* What a job's result says of a model in place of its nodes and layers, which may be millions. */
#ifndef CORE_DRIVER_SUMMARY_H
#define CORE_DRIVER_SUMMARY_H

#include <jansson.h>

#include "onncc/job.h"

/* Of the module as it is now, which is `stage` for the note at -v. The caller owns the counts. */
json_t *count_operators(onncc_job *job, const char *stage);
/* Replaces the report's `layers` by `layer_counts` and `fallbacks`. */
void summarise(onncc_job *job, json_t *report);

#endif
