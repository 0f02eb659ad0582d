/* All that the driver asks of the chip. sim/sim.c supplies it; on a board, each function would be a
 * few accesses to registers. */
#ifndef MY_CHIP_HARDWARE_H
#define MY_CHIP_HARDWARE_H

#include "chip.h"
#include "symbols.h"

/* Where the host sees the scratchpad. */
RUNTIME_API uint8_t *my_chip_scratchpad(void);
/* Powers so many of its first bytes, and no others. Non-zero if it has fewer. */
RUNTIME_API int my_chip_power_scratchpad(size_t bytes);

RUNTIME_API void my_chip_dma_start(int channel, const my_chip_transfer *transfer);
RUNTIME_API void my_chip_dma_wait(int channel);
/* Returns when the job is done. */
RUNTIME_API void my_chip_engine_run(const my_chip_job *job);

/* Bundles call these two themselves: to read the clock, and with the estimate of each layer that
 * runs on the host, whose instructions are not simulated. */
RUNTIME_API uint64_t my_chip_cycles(void);
RUNTIME_API void my_chip_host_work(uint64_t cycles);

#endif
