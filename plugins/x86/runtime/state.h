/* What lives in a model's context: the thread pool, and which kernels suit this processor. */
#ifndef X86_STATE_H
#define X86_STATE_H

#include <pthread.h>

#include "levels.h"

/* One thread's share of the items. The padding keeps two shares out of one cache line. */
typedef struct {
    ptrdiff_t next, end;
    x86_state *state;
    pthread_t thread;
    unsigned first_round;
    char padding[76];
} x86_share;

struct x86_state {
    int level;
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

typedef struct {
    x86_task *task;
    const void *work;
    ptrdiff_t items;
    double cycles; /* roughly what the whole takes */
    void *scratch; /* the calling thread's */
} x86_job;

/* Little work stays on one thread. */
RUNTIME_API int x86_threads_for(const x86_state *state, double cycles);
RUNTIME_API void x86_parallel(x86_state *state, x86_job job);

/* These are inline, so that a model links only the kernels of the types that it has. */

#if X86_WIDEST >= X86_AVX512
#define X86_CHOOSE(level, type)                  \
    ((level) >= X86_AVX512 ? x86_avx512_##type() \
     : (level) == X86_AVX2 ? x86_avx2_##type()   \
                           : x86_portable_##type())
#elif X86_WIDEST == X86_AVX2
#define X86_CHOOSE(level, type) ((level) == X86_AVX2 ? x86_avx2_##type() : x86_portable_##type())
#else
#define X86_CHOOSE(level, type) ((void)(level), x86_portable_##type())
#endif

static inline const x86_float_kernels *x86_floats(const x86_state *state)
{
    return X86_CHOOSE(state->level, floats);
}

static inline const x86_byte_kernels *x86_bytes(const x86_state *state)
{
#if X86_WIDEST >= X86_VNNI
    if (state->level == X86_VNNI)
        return x86_vnni_bytes();
#endif
    return X86_CHOOSE(state->level, bytes);
}

static inline void x86_run_narrow(x86_state *state, const x86_narrow *layer)
{
    x86_parallel(state,
                 (x86_job){x86_bytes(state)->narrow, layer, x86_divide_up(layer->count, X86_BLOCK),
                           (double)layer->count, NULL});
}

#endif
