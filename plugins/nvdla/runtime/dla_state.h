/* What a bundle's layers call: its loadables, on a device. */
#ifndef NVDLA_DLA_STATE_H
#define NVDLA_DLA_STATE_H

#include "dla_chosen.h"
#include "dla_device.h"

typedef struct {
    size_t count;
    dla_program *programs[];
} nvdla_state;

static inline int nvdla_open(nvdla_state *state)
{
    state->count = 0;
    return 0;
}

static inline int nvdla_use_threads(nvdla_state *state, int threads)
{
    (void)state, (void)threads;
    return 0;
}

static inline void nvdla_close(nvdla_state *state)
{
    while (state->count)
        dla_device_unload(state->programs[--state->count]);
}

static inline int nvdla_load(nvdla_state *state, size_t program, const void *code, size_t bytes)
{
    state->programs[program] = dla_device_load(code, bytes, DLA_CHOSEN);
    state->count = program + (state->programs[program] != NULL);
    return state->count == program;
}

static inline void *nvdla_input(nvdla_state *state, size_t program, size_t index)
{
    return dla_device_input(state->programs[program], index);
}

static inline int nvdla_submit(nvdla_state *state, size_t program)
{
    return dla_device_submit(state->programs[program]);
}

static inline const void *nvdla_output(nvdla_state *state, size_t program, size_t index)
{
    return dla_device_output(state->programs[program], index);
}

/* Only the emulator counts cycles. On a board, the harness reads the time. */
#ifdef NVDLA_BOARD
#define nvdla_host_work(cycles) ((void)0)
#define nvdla_cycles NULL
#else
#define nvdla_host_work dla_device_host_work
#define nvdla_cycles dla_device_cycles
#endif

#endif
