/* Where every value lives when a bundle runs. This is the analysis "arena". */
#ifndef CORE_MEMORY_PLAN_H
#define CORE_MEMORY_PLAN_H

#include "passes/liveness.h"

enum { DEFAULT_ALIGNMENT = 64, MAX_ALIGNMENT = 4096 };
#define MAIN_LEVEL "arena"
#define UNLIMITED SIZE_MAX

typedef struct {
    const char *name;
    size_t capacity;
    size_t most;     /* that a budget may give it; 0 for any amount */
    bool is_private; /* the runtime supplies it, and it holds only the values that name it */
} memory_level;

/* One that is only reported: its target or its device plans it. */
typedef struct {
    const char *name;
    size_t used, capacity;
} own_memory;

/* What the target has, with the request's budgets applied. */
typedef struct memory_system {
    size_t alignment;
    /* The first is the main one, which takes whatever the others do not. Those go from the nearest,
     * and the private ones come last. */
    VECTOR(memory_level) levels;
    VECTOR(own_memory) own;
    /* The main level's capacity is for the weights and the caller's tensors too. */
    bool holds_everything;
    size_t code_bytes;       /* which it may hold as well */
    size_t arena_limit;      /* on the arena's share of it then */
    struct fitting *fitting; /* budget.c's, from one round to the next */
} memory_system;

typedef enum { NOWHERE, IN_ARENA, IN_WEIGHTS, IN_INPUT, IN_OUTPUT } memory_space;

typedef struct {
    memory_space space;
    size_t number; /* of the level, the input or the output; for far weights, their level */
    size_t offset;
} placement;

/* Memory that one or more values share. */
typedef struct {
    const onncc_value *owner; /* the first value that fills it; NULL for a node's scratch */
    const onncc_node *user;   /* of scratch */
    span life;
    size_t size;
    size_t traffic; /* bytes read and written */
    placement place;
    size_t level; /* the private one that it must lie in, or 0 */
} allocation;

typedef struct {
    placement *places;  /* by value */
    placement *scratch; /* by node */
    value_list weights; /* in the order of the file */
    VECTOR(allocation) allocations;
    size_t *level_bytes;
    size_t arena_bytes; /* of all the levels but the private ones */
    size_t weight_bytes;
    /* Weights that are loaded to the start of a private level. They follow the others in the file.
     */
    size_t far_weight_bytes, far_weight_level;
} memory_plan;

extern const analysis arena_analysis;

/* For a pass that has changed what the plan rests on. */
const memory_plan *plan_afresh(onncc_job *job);

/* Of the caller's inputs and outputs. */
size_t plan_port_bytes(const onncc_job *job);
/* What the main level holds beside the arena. */
size_t plan_fixed_bytes(const onncc_job *job, const memory_plan *plan);
/* What counts against its capacity. */
size_t plan_main_bytes(const onncc_job *job, const memory_plan *plan);
/* How large the main level's share of the arena may be. */
size_t plan_arena_room(const onncc_job *job, const memory_plan *plan);
const char *allocation_name(const allocation *a);
/* With its kind or type, for messages. */
const char *allocation_label(onncc_job *job, const allocation *a);
/* The bytes of a level that are live at each time, up to the end of the main graph. */
size_t *plan_loads(onncc_job *job, const memory_plan *plan, size_t level);

/* check.c: proves from the IR alone, without the planner's lifetimes, that no node reads memory
 * that has been overwritten. False after reporting. */
bool plan_check(onncc_job *job, const memory_plan *plan);

/* levels.c: gives each allocation a level and an offset. */
void place_allocations(onncc_job *job, memory_plan *plan);

#endif
