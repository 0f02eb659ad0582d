/* The language of the generated programs.
 *
 * An index counts from the oldest word of a buffet. `child`, `peer` and `parent` number the
 * instances of a buffer. Each action but the two that name a receiver may have to wait, so a
 * program keeps its variables in its engine, and no line holds two actions. */
#ifndef EDDO_PROGRAM_H
#define EDDO_PROGRAM_H

#include "machine.h"

struct eddo_engine {
    int line;                        /* at which it waits; 0 before its start, -1 after its end */
    int32_t me[EDDO_MAX_PLACES];     /* its coordinates */
    int32_t t[EDDO_MAX_LOOPS];       /* temporal loops */
    int32_t x[EDDO_MAX_AXES];        /* an element of a tile */
    int32_t to[EDDO_MAX_PLACES + 1]; /* the coordinates of a receiver */
};

/* Each of these returns 0 if it has to wait, and has then done nothing. */
RUNTIME_API int eddo_read(eddo_engine *e, int32_t index);
RUNTIME_API int eddo_read_iu(eddo_engine *e, int32_t index);
RUNTIME_API int eddo_update(eddo_engine *e, int32_t index, int32_t parent, int32_t at);
RUNTIME_API int eddo_shrink(eddo_engine *e, int32_t count);
RUNTIME_API int eddo_compute(eddo_engine *e, int32_t parent, int32_t at);
RUNTIME_API void eddo_address(eddo_engine *e, int is_peer, int32_t instance);

/* clang-format off */
#define BEGIN \
    int32_t *const me = e->me, *const t = e->t, *const x = e->x, *const to = e->to; \
    (void)me, (void)t, (void)x, (void)to; \
    switch (e->line) { default:
#define END } e->line = -1;
#define AWAIT(action) while (!(action)) { e->line = __LINE__; return; case __LINE__:; }
/* clang-format on */

/* Adds a receiver to the next read. */
#define TO(child) eddo_address(e, 0, child)
#define TO_PEER(peer) eddo_address(e, 1, peer)
/* Reads a word once, and fills it into every receiver. */
#define READ(index) AWAIT(eddo_read(e, index))
/* Reads a sum with the intent to update it. The first receiver gets it, and the others a blank. */
#define READ_IU(index) AWAIT(eddo_read_iu(e, index))
/* Returns a sum to the parent's word `at`, where those of all its receivers are added. */
#define UPDATE(index, parent, at) AWAIT(eddo_update(e, index, parent, at))
/* Drops the oldest words, which gives their credits back. */
#define SHRINK(count) AWAIT(eddo_shrink(e, count))
/* Takes a word from each latch, and updates the parent with sum + weight * input. */
#define COMPUTE(parent, at) AWAIT(eddo_compute(e, parent, at))

static inline int32_t min(int32_t a, int32_t b)
{
    return a < b ? a : b;
}

static inline int32_t max(int32_t a, int32_t b)
{
    return a > b ? a : b;
}

/* Rounds down. The divisor is positive. */
static inline int32_t floord(int32_t number, int32_t divisor)
{
    return number / divisor - (number % divisor < 0);
}

#endif
