/* The thread pool. Each thread starts on its own share of a layer, which tends to be the rows that
 * it wrote in the layer before, and then helps the others. Between layers, workers spin for a short
 * while before they sleep, since waking one costs more than a small layer. */
#include <sched.h>

#include "state.h"

enum {
    SPINS = 1 << 14,
    SPINS_PER_YIELD = 1 << 10,
    CHUNKS_PER_SHARE = 16,
    MIN_PARALLEL_COST = 4000
};

#define LOAD(place) __atomic_load_n(place, __ATOMIC_SEQ_CST)
#define ADD(place, amount) __atomic_fetch_add(place, amount, __ATOMIC_SEQ_CST)

/* Yielding now and then lets more threads than cores make progress. */
static void pause_briefly(unsigned spin)
{
#ifdef __SSE2__
    __builtin_ia32_pause();
#endif
    if (spin % SPINS_PER_YIELD == 0)
        sched_yield();
}

static void work_from(x86_state *state, ptrdiff_t own)
{
    for (int i = 0; i < state->threads; i++) {
        x86_share *share = &state->shares[(own + i) % state->threads];
        for (ptrdiff_t first; (first = ADD(&share->next, state->chunk)) < share->end;)
            state->task(state->work, first, x86_min(first + state->chunk, share->end));
    }
}

static void await_round(x86_state *state, unsigned seen)
{
    for (unsigned spin = 1; spin < SPINS; spin++) {
        if (LOAD(&state->round) != seen)
            return;
        pause_briefly(spin);
    }
    pthread_mutex_lock(&state->lock);
    ADD(&state->sleeping, 1);
    while (LOAD(&state->round) == seen)
        pthread_cond_wait(&state->wake, &state->lock);
    ADD(&state->sleeping, -1);
    pthread_mutex_unlock(&state->lock);
}

static void *serve(void *argument)
{
    x86_share *share = argument;
    x86_state *state = share->state;
    for (unsigned seen = share->first_round;; seen++) {
        await_round(state, seen);
        if (!state->task)
            return NULL;
        work_from(state, share - state->shares);
        ADD(&state->busy, -1);
    }
}

static void start_round(x86_state *state, x86_task *task)
{
    state->task = task;
    state->busy = state->threads - 1;
    ADD(&state->round, 1);
    if (LOAD(&state->sleeping)) {
        pthread_mutex_lock(&state->lock);
        pthread_cond_broadcast(&state->wake);
        pthread_mutex_unlock(&state->lock);
    }
}

void x86_parallel(x86_state *state, x86_task *task, const void *work, ptrdiff_t items,
                  ptrdiff_t cost)
{
    if (state->threads == 1 || items < 2 || cost < MIN_PARALLEL_COST) {
        task(work, 0, items);
        return;
    }
    for (int i = 0; i < state->threads; i++) {
        state->shares[i].next = items * i / state->threads;
        state->shares[i].end = items * (i + 1) / state->threads;
    }
    state->work = work;
    state->chunk = x86_divide_up(items, (ptrdiff_t)state->threads * CHUNKS_PER_SHARE);
    start_round(state, task);
    work_from(state, 0);
    for (unsigned spin = 1; LOAD(&state->busy); spin++)
        pause_briefly(spin);
}

static void stop_workers(x86_state *state)
{
    start_round(state, NULL);
    for (; state->threads > 1; state->threads--)
        pthread_join(state->shares[state->threads - 1].thread, NULL);
}

int x86_use_threads(x86_state *state, int threads)
{
    stop_workers(state);
    for (; state->threads < threads && state->threads < X86_MAX_THREADS; state->threads++) {
        x86_share *share = &state->shares[state->threads];
        share->state = state;
        share->first_round = state->round;
        if (pthread_create(&share->thread, NULL, serve, share) != 0)
            return 1;
    }
    return 0;
}

int x86_open(x86_state *state)
{
    *state = (x86_state){.kernels = x86_portable_kernels(), .threads = 1};
#ifdef X86_HAS_AVX2
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        state->kernels = x86_avx2_kernels();
#endif
    return pthread_mutex_init(&state->lock, NULL) != 0 ||
           pthread_cond_init(&state->wake, NULL) != 0;
}

void x86_close(x86_state *state)
{
    stop_workers(state);
    pthread_cond_destroy(&state->wake);
    pthread_mutex_destroy(&state->lock);
}
