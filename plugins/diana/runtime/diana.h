/* The DIANA runtime: what a bundle's layers call. */
#ifndef DIANA_DIANA_H
#define DIANA_DIANA_H

#include "chip.h"
#include "tiles.h"

typedef struct {
    uint32_t bounce[DIANA_BOUNCE_BYTES / 4];
    size_t near_level, near_bytes;
} diana_state;

/* system.c */

RUNTIME_API int diana_open(diana_state *state);
RUNTIME_API int diana_load(diana_state *state, const k_memory_needs *needs, char **levels);
RUNTIME_API int diana_begin(diana_state *state, char **levels);
RUNTIME_API void diana_end(diana_state *state);
RUNTIME_API int diana_use_threads(diana_state *state, int threads);
RUNTIME_API void diana_close(diana_state *state);
RUNTIME_API void diana_host_work(uint64_t cycles);
RUNTIME_API uint64_t diana_cycles(void);

RUNTIME_API void diana_start_layer(const k_tile *tile);
RUNTIME_API void diana_copy(void *state, const k_transfer *transfer, int channel);
RUNTIME_API void diana_copied(void *state, int channel);
/* Zeroes the spare columns of a tile's input that its windows read. */
RUNTIME_API void diana_clear_columns(const k_tile *tile, const uint8_t *planes, int32_t count);

/* digital.c */

RUNTIME_API void diana_convolve(const k_tile *tile);
RUNTIME_API void diana_convolve_diagonal(const k_tile *tile);
RUNTIME_API void diana_convolve_each(const k_tile *tile);
RUNTIME_API void diana_dense(const k_tile *tile);
RUNTIME_API void diana_add(const k_tile *tile);

/* analog.c */

RUNTIME_API void diana_analog(const k_tile *tile);

#endif
