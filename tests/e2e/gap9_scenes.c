/* Drives the GAP9 simulator as a program would drive the chip.
 *
 * usage: gap9_scenes SCENE [NUMBER...]
 * A scene prints a number, or else the simulator stops it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "chip.h"
#include "registers.h"
#include "sim.h"

enum { L1_TAKEN = 64 * 1024, PART = 8 * 1024 };

static const char *scene;
static long numbers[4];
static uint8_t *l1;
static uint8_t l2[L1_TAKEN] = {42};

static int plays(const char *name)
{
    return strcmp(scene, name) == 0;
}

static void transfer(void *unused)
{
    (void)unused;
    uint64_t start = sim_now;
    pi_cl_dma_copy_t copy = {(uintptr_t)l2, (uintptr_t)(plays("overrun") ? l1 + L1_TAKEN - 8 : l1),
                             .size = (uint16_t)numbers[0], .dir = PI_CL_DMA_DIR_EXT2LOC};
    for (int i = 0; i < (plays("counters") ? 17 : 1); i++)
        pi_cl_dma_memcpy(&copy);
    int early = l1[0];
    if (!plays("unwaited"))
        pi_cl_dma_wait(&copy);
    printf("%d\n", plays("early") ? early : plays("landed") ? l1[0] : (int)(sim_now - start));
}

static uint32_t part(ptrdiff_t number)
{
    return (uint32_t)(uintptr_t)(l1 + number * PART);
}

/* 6x6 outputs and 32 filters. The numbers are the mode, the channels, the bits of a weight, and
 * the code of the scales' width. */
static void run_job(void *unused)
{
    (void)unused;
    uint32_t halo = numbers[0] == NE16_1X1 ? 0 : 2;
    uint32_t filter_step = numbers[0] == NE16_DEPTHWISE ? NE16_CHANNELS : NE16_FILTERS;
    const uint32_t words[NE16_JOB_WORDS] = {
        [NE16_WEIGHTS] = part(0),
        [NE16_INPUT] = plays("from_l2") ? part(-1) : part(1),
        [NE16_OUTPUT] = part(2),
        [NE16_SCALES] = part(3),
        [NE16_BIASES] = part(4),
        [NE16_OUTPUT_GROUP] = 32,
        [NE16_LAST_CHANNELS] = filter_step << 16 | NE16_CHANNELS,
        [NE16_LAST_OUTPUT] = 3 << 16 | (plays("wide_step") ? 4 : 3),
        [NE16_LAST_INPUT] = (3 + halo) << 16 | (3 + halo),
        [NE16_CHANNEL_STEPS] = 32 / filter_step << 16 | (uint32_t)numbers[1] / NE16_CHANNELS,
        [NE16_PIXEL_STEPS] = 2 << 16 | 2,
        [NE16_CONFIGURATION] = (uint32_t)((numbers[2] - 1) | numbers[0] << NE16_MODE_SHIFT |
                                          numbers[3] << NE16_SCALE_SHIFT) |
                               NE16_USE_OFFSET | NE16_REQUANTISE | NE16_ADD_BIAS};
    memset(l1, plays("wraps") ? 0x7f : 0, L1_TAKEN);
    CLUSTER_HWPE_CONTROL = plays("disabled") ? 0 : NE16_ENABLE;
    NE16_READ(NE16_ACQUIRE);
    for (uint32_t i = plays("half_written"); i < NE16_JOB_WORDS; i++)
        NE16_WRITE(NE16_JOB + 4 * i, words[i]);
    uint64_t start = sim_now;
    NE16_WRITE(NE16_TRIGGER, 0);
    while (NE16_READ(NE16_STATUS))
        continue;
    printf("%d\n", (int)(sim_now - start));
}

int main(int count, char **arguments)
{
    scene = arguments[1];
    for (int i = 2; i < count; i++)
        numbers[i - 2] = strtol(arguments[i], NULL, 10);
    struct pi_device cluster;
    struct pi_cluster_task task;
    pi_cluster_open(&cluster);
    uint32_t bytes = plays("stacks") ? GAP9_L1_BYTES : L1_TAKEN + 2 * GAP9_L1_MARGIN;
    l1 = (uint8_t *)pi_cl_l1_malloc(&cluster, bytes) + GAP9_L1_MARGIN;
    if (plays("from_fc"))
        transfer(NULL);
    pi_task_t done = {.is_pending = 0};
    pi_cluster_task(&task, count > 3 ? run_job : transfer, NULL);
    pi_cluster_send_task_to_cl_async(&cluster, &task, &done);
    if (plays("undrained"))
        pi_cl_l1_free(&cluster, l1 - GAP9_L1_MARGIN, (int)bytes);
    pi_task_wait_on(&done);
    return 0;
}
