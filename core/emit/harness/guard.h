/* What the guard needs to know of a model, beyond what the harness does. */
#ifndef HARNESS_GUARD_H
#define HARNESS_GUARD_H

#include <stddef.h>

typedef struct {
    const char *name;
    size_t bytes; /* 0 if it is not to be watched */
} guard_level;

/* It lives from the layer `first` to the layer `last`. */
typedef struct {
    size_t level, offset, bytes, first, last;
} guard_buffer;

typedef struct {
    int (*start)(void *arena, const void *weights);
    const void *weights;
    size_t weight_bytes;
    char *const *addresses; /* of the levels, while it runs */
    const guard_level *levels;
    const guard_buffer *buffers;
    size_t level_count, buffer_count;
} guard_model;

extern const guard_model guard_subject;

#endif
