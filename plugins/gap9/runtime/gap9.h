/* The GAP9 runtime, against PMSIS. With GAP9_SIMULATOR defined, sim.h stands in for that. */
#ifndef GAP9_GAP9_H
#define GAP9_GAP9_H

#ifdef GAP9_SIMULATOR
#include "sim.h"
#else
#include <pmsis.h>

#include <bsp/ram.h>
/* These tell the simulator what the chip would take time for, or would not allow. */
#define GAP9_SPEND(cycles) ((void)0)
#define GAP9_CHECK_L1(data, bytes) ((void)0)
#define NE16_REGISTER(offset) (*(volatile uint32_t *)(0x00201000 + (offset)))
#define NE16_READ(offset) NE16_REGISTER(offset)
#define NE16_WRITE(offset, word) (NE16_REGISTER(offset) = (word))
#define CLUSTER_HWPE_CONTROL (*(volatile uint32_t *)0x00200018)

static inline uint64_t gap9_cycles(void)
{
    return pi_perf_read(PI_PERF_CYCLES);
}
#endif

#include "chip.h"
#include "tiles.h"

/* A layer's description, as the cluster has it in L1. */
typedef struct {
    k_pass pass;
    k_nest nest;
    k_stage stage;
} gap9_layer;

/* The fabric controller describes one layer while the cluster runs the one before it. */
typedef struct {
    gap9_layer layer;
    void (*run)(k_pass *);
    struct pi_cluster_task task;
    pi_task_t done;
    int is_pending;
} gap9_slot;

typedef struct gap9_state {
    struct pi_device cluster, ram;
    k_memory_needs needs;
    void *l1;
    uint32_t l3;
    int has_l3;
    pi_task_t requests[K_CHANNELS];
    gap9_slot slots[2];
    int next_slot;
} gap9_state;

/* system.c */

RUNTIME_API int gap9_open(gap9_state *state);
RUNTIME_API int gap9_load(gap9_state *state, const k_memory_needs *needs, char **levels);
RUNTIME_API int gap9_begin(gap9_state *state, char **levels);
RUNTIME_API void gap9_end(gap9_state *state);
RUNTIME_API int gap9_use_threads(gap9_state *state, int threads);
RUNTIME_API void gap9_close(gap9_state *state);

RUNTIME_API void gap9_on_cluster(void (*run)(k_pass *), k_pass *pass);
RUNTIME_API void gap9_drain(void *state);
RUNTIME_API void gap9_start_dma(void *state, const k_transfer *transfer, int channel);
RUNTIME_API void gap9_wait_dma(void *state, int channel);
RUNTIME_API void gap9_start_l3(void *state, const k_transfer *transfer, int channel);
RUNTIME_API void gap9_wait_l3(void *state, int channel);

static inline void gap9_host_work(uint64_t cycles)
{
    (void)cycles;
    GAP9_SPEND(cycles);
}

/* cluster.c */

RUNTIME_API void gap9_cluster_conv(const k_tile *tile);
RUNTIME_API void gap9_cluster_depthwise(const k_tile *tile);
RUNTIME_API void gap9_cluster_max_pool(const k_tile *tile);
RUNTIME_API void gap9_cluster_sum_pool(const k_tile *tile);
RUNTIME_API void gap9_cluster_rescale(const k_tile *tile);
RUNTIME_API void gap9_cluster_lookup(const k_tile *tile);
RUNTIME_API void gap9_cluster_transpose(const k_tile *tile);
/* For NE16: each pixel's window as one run of bytes; and its sums, by pixel, into the result. */
RUNTIME_API void gap9_cluster_gather(const k_tile *tile, uint8_t *windows);
RUNTIME_API void gap9_cluster_finish(const k_tile *tile, const int32_t *sums,
                                     const k_rescale *rescales);

/* ne16.c */

RUNTIME_API void gap9_ne16_start(const k_tile *tile);
RUNTIME_API void gap9_ne16(const k_tile *tile);
RUNTIME_API void gap9_ne16_wait(const k_tile *tile);

#endif
