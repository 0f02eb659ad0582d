/* What a bundle calls. tiles.h, which onncc adds to every bundle, explains the k_ types.
 *
 * RUNTIME_API gives a function the model's name as a prefix, so that two models link together. */
#ifndef MY_CHIP_DRIVER_H
#define MY_CHIP_DRIVER_H

#include "hardware.h"
#include "tiles.h"

typedef struct {
    size_t level, bytes; /* the scratchpad's number among the model's memories, and its need */
} my_chip_state;

/* A model's life. Zero means success. */
RUNTIME_API int my_chip_open(my_chip_state *state);
RUNTIME_API int my_chip_load(my_chip_state *state, const k_memory_needs *needs, char **levels);
RUNTIME_API int my_chip_use_threads(my_chip_state *state, int threads);
RUNTIME_API int my_chip_begin(my_chip_state *state, char **levels); /* of each run */
RUNTIME_API void my_chip_end(my_chip_state *state);
RUNTIME_API void my_chip_close(my_chip_state *state);

/* The functions that plugin.c names. */
RUNTIME_API void my_chip_start_transfer(void *state, const k_transfer *transfer, int channel);
RUNTIME_API void my_chip_await_transfer(void *state, int channel);
RUNTIME_API void my_chip_convolve(const k_tile *tile);

static inline size_t my_chip_offset_of(const uint8_t *address)
{
    return (uintptr_t)address - (uintptr_t)my_chip_scratchpad();
}

#endif
