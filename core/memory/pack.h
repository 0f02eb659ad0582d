/* Packing buffers with known lifetimes into one arena. The result depends on the arguments alone,
 * and every offset is a sum of sizes, so an alignment that the sizes share is kept. */
#ifndef CORE_MEMORY_PACK_H
#define CORE_MEMORY_PACK_H

#include "passes/liveness.h"

typedef struct {
    span life;
    size_t size;
    size_t offset; /* the result */
} buffer;

/* Returns the arena's size. With capacity 0 it looks briefly for the smallest; otherwise it also
 * searches hard until the buffers fit `capacity`, unless more than that is live at one time. The
 * packing is valid whether it fits or not. If the buffers fit one capacity, they fit every larger
 * one. */
size_t pack_buffers(onncc_job *job, buffer *buffers, size_t count, size_t capacity);

#endif
