/* Packing buffers with known lifetimes into one arena. */
#ifndef CORE_MEMORY_PACK_H
#define CORE_MEMORY_PACK_H

#include "passes/liveness.h"

typedef struct {
    span life;
    size_t size;
    size_t offset; /* the result */
} buffer;

/* Returns the arena's size. */
size_t pack_buffers(onncc_job *job, buffer *buffers, size_t count);

#endif
