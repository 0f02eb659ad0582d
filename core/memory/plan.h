/* Where every value lives when a bundle runs. This is the analysis "arena". */
#ifndef CORE_MEMORY_PLAN_H
#define CORE_MEMORY_PLAN_H

#include "passes/liveness.h"

enum { ARENA_ALIGNMENT = 64 };

typedef enum { NOWHERE, IN_ARENA, IN_WEIGHTS, IN_INPUT, IN_OUTPUT } memory_space;

typedef struct {
    memory_space space;
    size_t offset; /* for an input or an output, its number */
} placement;

typedef struct {
    placement *places;  /* by value; an alias has none of its own */
    value_list weights; /* in the order of their offsets */
    size_t arena_bytes, weight_bytes;
} memory_plan;

extern const onncc_analysis arena_analysis;

placement plan_place(const memory_plan *plan, const onncc_value *value);

#endif
