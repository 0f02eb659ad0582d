/* What a plan takes of each limited memory, and the refusal when that is too much. */
#ifndef CORE_MEMORY_SHORTAGE_H
#define CORE_MEMORY_SHORTAGE_H

#include "memory/plan.h"

/* One for each level, and a last for --budget arena on a main level that holds everything. */
typedef struct {
    const char *name;
    size_t level;
    size_t used, capacity;
    size_t most; /* that a budget may give it */
} demand;

size_t demand_count(const onncc_job *job);
demand demand_at(const onncc_job *job, const memory_plan *plan, size_t index);
bool plan_fits(const onncc_job *job, const memory_plan *plan);

/* The most bytes of the main level's arena that are live at one time. */
size_t plan_peak_bytes(onncc_job *job, const memory_plan *plan);
/* An error for each memory that is too small, with this plan's size as the budget to give. */
void report_shortages(onncc_job *job, const memory_plan *plan);

#endif
