/* A chip, as its target describes it. */
#ifndef CORE_MAPPING_PLATFORM_H
#define CORE_MAPPING_PLATFORM_H

#include "ir/ir.h"
#include "onncc/device.h"
#include "onncc/generator.h"

typedef struct {
    const onncc_module *module;
    const onncc_pattern *pattern;
} offer;

typedef struct {
    const onncc_store *store; /* NULL if the chip has none */
    size_t level;             /* in the job's memory system */
} platform_memory;

struct onncc_platform {
    onncc_job *job;
    onncc_chip chip;
    const onncc_module *last_module;
    VECTOR(offer) offers;
    platform_memory memories[ONNCC_FAR + 1];
    bool unsigned_inputs;
    const char *runtime; /* the prefix of its functions */
    value_list programs; /* the constants that hold a device's code */
    size_t device_bytes, device_budget;
    bool generates;                     /* the target writes its layers itself, */
    const onncc_arithmetic *arithmetic; /* perhaps in this */
};

/* Sets the job's platform, and adds its memories to the job's. Reports a bad description. */
void platform_describe(onncc_job *job, void (*describe)(onncc_job *, onncc_platform *),
                       const char *runtime);
size_t platform_capacity(const onncc_platform *platform, onncc_distance distance);
/* Whether there is a platform, and it has modules and stores. */
bool platform_has_tiles(const onncc_platform *platform);
/* The function that waits for queued layers. NULL if there is no queue, or no platform. */
const char *platform_drain(const onncc_platform *platform);

/* The cost with what the chip draws meanwhile. */
onncc_cost platform_total(const onncc_platform *platform, onncc_cost cost);

typedef struct {
    onncc_goal goal;
    double picojoules_per_cycle;
} scorer;

scorer platform_scorer(const onncc_platform *platform);

/* It never falls when either part of the cost rises. */
static inline double score_of(scorer by, onncc_cost cost)
{
    double energy = cost.picojoules + by.picojoules_per_cycle * cost.cycles;
    return by.goal == ONNCC_LEAST_TIME     ? cost.cycles
           : by.goal == ONNCC_LEAST_ENERGY ? energy
                                           : energy * cost.cycles;
}

static inline onncc_cost cost_plus(onncc_cost cost, onncc_cost more, double times)
{
    return (onncc_cost){cost.cycles + more.cycles * times,
                        cost.picojoules + more.picojoules * times};
}

#endif
