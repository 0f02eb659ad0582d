/* What `onncc verify` adds to a run: judging the results against the source model. */
#ifndef CORE_DRIVER_JUDGE_H
#define CORE_DRIVER_JUDGE_H

#include "import/dataset.h"
#include "verify/subject.h"

typedef struct {
    dataset *samples; /* set if the input is the first of several samples */
    const char *labels;
} sample_source;

/* The subject must have run. Adds to `result`, and reports what differs. */
void judge_run(subject *s, run_settings settings, sample_source data, json_t *result);

#endif
