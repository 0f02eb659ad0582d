/* The passes that lower the peak of memory. docs/memory.md explains them. */
#ifndef CORE_MEMORY_PASSES_H
#define CORE_MEMORY_PASSES_H

#include "onncc/pass.h"

extern const onncc_pass reorder_pass; /* reorder.c */
/* budget.c. The second measures the plan, and asks for a retry in which the first splits. */
extern const onncc_pass split_layers_pass, meet_budget_pass;

/* rehearse.c: runs a platform's `schedule` on copies of the graph, and leaves one that fits the
 * budgets, or else the nearest. False after reporting any other error. */
bool schedule_within_budgets(onncc_job *job, bool (*schedule)(onncc_job *));

#endif
