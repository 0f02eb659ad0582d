/* What lives in a model's context: the thread pool, and the kernels that suit this processor. */
#ifndef X86_STATE_H
#define X86_STATE_H

#include <pthread.h>

#include "x86.h"

#if (defined(__x86_64__) || defined(__i386__)) && !defined(X86_PORTABLE)
#define X86_HAS_AVX2 1
#endif

/* Does the items from `first` up to `end` of a layer's work. */
typedef void x86_task(const void *work, ptrdiff_t first, ptrdiff_t end);

typedef struct {
    const x86_window *layer;
    const x86_window_data *data;
    /* X86_CONV only. An item is one panel, for one block of tiles, of one group and image set. */
    ptrdiff_t pixels, tiles, blocks, panels;
} x86_window_work;

/* One instruction set's instances of the templates. */
typedef struct {
    ptrdiff_t tile_rows;
    x86_task *conv, *depthwise, *max_pool, *avg_pool, *tiles, *chain, *rows;
} x86_kernels;

/* An item of a chain is about this many floats, so that it stays in the first-level cache. */
#define X86_CHAIN_BLOCK 1024

RUNTIME_API const x86_kernels *x86_avx2_kernels(void);
RUNTIME_API const x86_kernels *x86_portable_kernels(void);

/* One thread's share of the items. The padding keeps two shares out of one cache line. */
typedef struct {
    ptrdiff_t next, end;
    x86_state *state;
    pthread_t thread;
    unsigned first_round;
    char padding[76];
} x86_share;

struct x86_state {
    const x86_kernels *kernels;
    int threads;
    x86_task *task; /* NULL tells the workers to leave */
    const void *work;
    ptrdiff_t chunk;
    unsigned round;
    int busy, sleeping;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    x86_share shares[X86_MAX_THREADS];
};

/* `cost` is roughly the cycles that the whole work takes: little work stays on one thread. */
RUNTIME_API void x86_parallel(x86_state *state, x86_task *task, const void *work, ptrdiff_t items,
                              ptrdiff_t cost);

static inline ptrdiff_t x86_min(ptrdiff_t a, ptrdiff_t b)
{
    return a < b ? a : b;
}

static inline ptrdiff_t x86_divide_up(ptrdiff_t a, ptrdiff_t b)
{
    return (a + b - 1) / b;
}

/* A chain's items are runs of whole rows, or pieces of one long row. */
static inline ptrdiff_t x86_chain_rows(const x86_chain *layer)
{
    return x86_divide_up(X86_CHAIN_BLOCK, layer->columns);
}

static inline ptrdiff_t x86_chain_pieces(const x86_chain *layer)
{
    return x86_divide_up(layer->columns, X86_CHAIN_BLOCK);
}

#endif
