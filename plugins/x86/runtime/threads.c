/* The thread pool. Each thread starts on its own share of a layer, which tends to be the rows that
 * it wrote in the layer before, and then helps the others. Between layers, workers spin for a short
 * while before they sleep, since waking one costs more than a small layer. */
#include <sched.h>

#include "state.h"

enum {
    SPINS = 1 << 14,
    SPINS_PER_YIELD = 1 << 10,
    CHUNKS_PER_SHARE = 16,
    MIN_PARALLEL_CYCLES = 8000,
    STACK_BYTES = X86_MAX_SCRATCH + (1 << 20)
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

static void work_from(x86_state *state, ptrdiff_t own, void *scratch)
{
    for (int i = 0; i < state->threads; i++) {
        x86_share *share = &state->shares[(own + i) % state->threads];
        for (ptrdiff_t first; (first = ADD(&share->next, state->chunk)) < share->end;)
            state->task(state->work, first, x86_min(first + state->chunk, share->end), scratch);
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
    char scratch[X86_MAX_SCRATCH] __attribute__((aligned(X86_LINE)));
    for (unsigned seen = share->first_round;; seen++) {
        await_round(state, seen);
        if (!state->task)
            return NULL;
        work_from(state, share - state->shares, scratch);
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

int x86_threads_for(const x86_state *state, double cycles)
{
    return cycles < MIN_PARALLEL_CYCLES ? 1 : state->threads;
}

void x86_parallel(x86_state *state, x86_job job)
{
    if (job.items < 2 || x86_threads_for(state, job.cycles) == 1) {
        job.task(job.work, 0, job.items, job.scratch);
        return;
    }
    for (int i = 0; i < state->threads; i++) {
        state->shares[i].next = job.items * i / state->threads;
        state->shares[i].end = job.items * (i + 1) / state->threads;
    }
    state->work = job.work;
    state->chunk = x86_divide_up(job.items, (ptrdiff_t)state->threads * CHUNKS_PER_SHARE);
    start_round(state, job.task);
    work_from(state, 0, job.scratch);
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
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return 1;
    int failed = pthread_attr_setstacksize(&attributes, STACK_BYTES);
    while (!failed && state->threads < threads && state->threads < X86_MAX_THREADS) {
        x86_share *share = &state->shares[state->threads];
        share->state = state;
        share->first_round = state->round;
        failed = pthread_create(&share->thread, &attributes, serve, share);
        state->threads += !failed;
    }
    pthread_attr_destroy(&attributes);
    return failed != 0;
}

static void choose_kernels(x86_state *state)
{
    state->level = X86_PORTABLE;
#if X86_WIDEST >= X86_AVX2
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        state->level = X86_AVX2;
#endif
#if X86_WIDEST >= X86_AVX512
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        state->level = __builtin_cpu_supports("avx512vnni") ? X86_VNNI : X86_AVX512;
#endif
}

int x86_open(x86_state *state)
{
    *state = (x86_state){.threads = 1};
    choose_kernels(state);
    return pthread_mutex_init(&state->lock, NULL) != 0 ||
           pthread_cond_init(&state->wake, NULL) != 0;
}

void x86_close(x86_state *state)
{
    stop_workers(state);
    pthread_cond_destroy(&state->wake);
    pthread_mutex_destroy(&state->lock);
}
