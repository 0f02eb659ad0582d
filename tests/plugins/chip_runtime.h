/* The runtime of the chips in chip.c: a scratchpad, a copy that takes no time, and one slow kernel.
 */
#ifndef CHIP_RUNTIME_H
#define CHIP_RUNTIME_H

#include "tiles.h"

typedef struct {
    k_memory_needs needs;
} chip_state;

RUNTIME_API int chip_open(chip_state *state);
RUNTIME_API int chip_load(chip_state *state, const k_memory_needs *needs, char **levels);
RUNTIME_API int chip_begin(chip_state *state, char **levels);
RUNTIME_API void chip_end(chip_state *state);
RUNTIME_API int chip_use_threads(chip_state *state, int threads);
RUNTIME_API void chip_close(chip_state *state);
RUNTIME_API void chip_host_work(uint64_t cycles);
RUNTIME_API uint64_t chip_cycles(void);
RUNTIME_API void chip_copy(void *state, const k_transfer *transfer, int channel);
RUNTIME_API void chip_wait(void *state, int channel);
RUNTIME_API void chip_multiply(const k_tile *tile);

#endif
