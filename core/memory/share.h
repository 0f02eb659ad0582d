/* Which values share memory: aliases, results computed in place, views, and the parts of a
 * concatenation. A kernel that would copy bytes onto themselves leaves them alone. */
#ifndef CORE_MEMORY_SHARE_H
#define CORE_MEMORY_SHARE_H

#include "memory/plan.h"

/* Fills the plan's allocations, without places, and its `places`. A value IN_ARENA then has the
 * number of its allocation, and its offset in that. Constants are left to the caller. */
void share_memory(onncc_job *job, memory_plan *plan);

/* Where a view starts in its input, in bytes, if it is one run of it. Otherwise -1. */
int64_t view_run_start(const onncc_node *node);
/* Whether each part of this concatenation is one run of its result. */
bool joins_runs(const onncc_node *node);

#endif
