/* Greedy packing, in near linear time. */
#ifndef CORE_MEMORY_FIT_H
#define CORE_MEMORY_FIT_H

#include "memory/timeline.h"

/* Sets the offset of every buffer in the timeline. */
void fit_greedily(onncc_job *job, timeline *line, priority rule);

#endif
