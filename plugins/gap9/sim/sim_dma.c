/* The cluster's DMA: sixteen counters, and one engine that takes commands in order. */
#include <stdlib.h>
#include <string.h>

#include "sim_parts.h"

enum { COUNTERS = 16 };

typedef struct command {
    sim_copy copy;
    struct command *next;
} command;

static struct {
    command *commands; /* NULL if the counter is free */
    uint64_t done_at;
} counters[COUNTERS];
static uint32_t latest;
static uint64_t engine_free_at;

size_t sim_start_copy(const sim_copy *c)
{
    sim_require(c->bytes > 0 && c->length > 0 && c->bytes % c->length == 0,
                "a transfer is not of whole rows");
    for (size_t row = 0; row < c->bytes / c->length; row++)
        memset(c->is_inward ? c->nearer + row * c->length : c->further + row * c->stride, 0x5a,
               c->length);
    return c->bytes / c->length;
}

void sim_land_copy(const sim_copy *c)
{
    for (size_t row = 0; row < c->bytes / c->length; row++) {
        uint8_t *ends[] = {c->further + row * c->stride, c->nearer + row * c->length};
        memcpy(ends[c->is_inward != 0], ends[!c->is_inward], c->length);
    }
}

static uint8_t *pointer_of(uintptr_t address)
{
    return (uint8_t *)address; /* NOLINT(performance-no-int-to-ptr): PMSIS passes integers */
}

static void enqueue(pi_cl_dma_copy_t *given, size_t stride, size_t length)
{
    sim_copy copy = {pointer_of(given->ext),
                     pointer_of(given->loc),
                     given->size,
                     stride,
                     length,
                     given->dir == PI_CL_DMA_DIR_EXT2LOC};
    sim_require(sim_running != SIM_FABRIC_CONTROLLER,
                "the fabric controller uses the cluster's DMA");
    sim_check_l1(copy.nearer, copy.bytes);
    sim_require(!sim_touches_l1(copy.further, length) && given->ext > GAP9_L3_BYTES * 2U,
                "the far end of a transfer is not in L2");
    size_t rows = sim_start_copy(&copy);
    sim_require(!given->merge || counters[latest].commands, "a command is merged with none");
    for (uint32_t tried = 0; !given->merge && counters[latest].commands;
         latest = (latest + 1) % COUNTERS)
        sim_require(++tried <= COUNTERS, "all sixteen DMA counters are in use");
    command *added = malloc(sizeof *added);
    if (!added)
        abort();
    *added = (command){copy, counters[latest].commands};
    counters[latest].commands = added;
    given->id = latest;
    sim_now += GAP9_DMA_ISSUE_CYCLES;
    engine_free_at = sim_later(engine_free_at, sim_now) +
                     (uint64_t)gap9_dma_cycles((double)length, (double)rows);
    counters[latest].done_at = engine_free_at + GAP9_DMA_LATENCY;
}

void pi_cl_dma_memcpy(pi_cl_dma_copy_t *copy)
{
    enqueue(copy, 0, copy->size);
}

void pi_cl_dma_memcpy_2d(pi_cl_dma_copy_t *copy)
{
    enqueue(copy, copy->stride, copy->length);
}

void pi_cl_dma_wait(void *copy)
{
    uint32_t id = ((const pi_cl_dma_copy_t *)copy)->id;
    sim_require(id < COUNTERS && counters[id].commands,
                "a transfer is waited for that is not under way");
    sim_now = sim_later(sim_now, counters[id].done_at);
    while (counters[id].commands) {
        command *landed = counters[id].commands;
        sim_land_copy(&landed->copy);
        counters[id].commands = landed->next;
        free(landed);
    }
}

int sim_dma_is_busy(void)
{
    int busy = 0;
    for (int id = 0; id < COUNTERS; id++)
        busy |= counters[id].commands != NULL;
    return busy;
}
