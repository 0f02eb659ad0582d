/* What the simulator's parts share. Like the chip, it is one for the whole program. */
#ifndef GAP9_SIM_PARTS_H
#define GAP9_SIM_PARTS_H

#include "chip.h"
#include "sim.h"

typedef enum { SIM_FABRIC_CONTROLLER, SIM_CONTROLLER, SIM_WORKER } sim_core;

extern sim_core sim_running;

__attribute__((noreturn)) void sim_fail(const char *what);

static inline void sim_require(int condition, const char *what)
{
    if (!condition)
        sim_fail(what);
}

int sim_touches_l1(const void *data, size_t bytes);
/* The bytes at a 32-bit address, which must lie in allocated L1. */
uint8_t *sim_l1_at(uint32_t address, size_t bytes);

/* Spoils the destination, and returns how many rows there are. */
size_t sim_start_copy(const sim_copy *copy);
void sim_land_copy(const sim_copy *copy);

/* Whether a transfer or a job has not been waited for. */
int sim_dma_is_busy(void);
int sim_ne16_is_busy(void);

static inline uint64_t sim_later(uint64_t left, uint64_t right)
{
    return left > right ? left : right;
}

#endif
