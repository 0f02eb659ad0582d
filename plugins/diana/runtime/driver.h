/* The chip's SDK and dory-hal's drivers. With DIANA_SIMULATOR defined, sim.h stands in for both. */
#ifndef DIANA_DRIVER_H
#define DIANA_DRIVER_H

#ifdef DIANA_SIMULATOR
#include "sim.h"
#else
#include <kernels.h> /* dory-hal's, and not the one in this folder */

/* These tell the simulator what the host takes time for, and how much of L1 was planned. */
#define DIANA_SPEND(cycles) ((void)(cycles))
#define DIANA_PLAN(l1_bytes) ((void)0)
/* The host cannot reach L1. Any address will do, to count offsets from. */
#define DIANA_L1 ((uint8_t *)0x10000000)

/* dory-hal defines these, and its headers leave them out. */
extern uint32_t configuration_register[16];
extern Instruction_memory_object_analog instruction_memory_compiled_analog[2];
int32_t element_wise_sum(const void *input_l2, const void *first, const void *second_l2,
                         const void *second, void *output, Layer_parameters *layer);
#endif

#include "diana.h"

static inline uint32_t l1_offset(const uint8_t *data)
{
    return (uint32_t)((uintptr_t)data - (uintptr_t)DIANA_L1);
}

/* The drivers take such offsets as pointers. */
static inline void *l1_operand(const uint8_t *data)
{
    return (void *)(uintptr_t)l1_offset(data); /* NOLINT(performance-no-int-to-ptr) */
}

/* The rows of padding above a tile's input, and below it. */
static inline uint32_t rows_above(const k_tile *tile)
{
    int32_t first = tile->box.first[K_Y] * tile->nest->y.stride - tile->nest->y.before;
    return first < 0 ? (uint32_t)-first : 0;
}

static inline uint32_t rows_below(const k_tile *tile)
{
    const k_window_axis *y = &tile->nest->y;
    int32_t last = tile->box.first[K_Y] + tile->box.count[K_Y] - 1;
    int32_t beyond = last * y->stride - y->before + y->taps - y->input;
    return beyond > 0 ? (uint32_t)beyond : 0;
}

#endif
