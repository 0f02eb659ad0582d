/* The GAP9 target: its options, its memories, and the files that build a bundle for the chip. */

#include "target.h"

enum { KIB = 1024, FASTEST_MEGAHERTZ = 370 };
/* What is left of L1 beside the stacks and margins, and of L2 beside the code. */
enum { L1_BUDGET = 112 * KIB, L2_BUDGET = 1280 * KIB };
#define HOST_CYCLES_PER_INSTRUCTION 2.4
/* A task begins by fetching the layer's description. */
enum {
    ENTER_CYCLES = GAP9_TASK_CYCLES + GAP9_DMA_ISSUE_CYCLES + GAP9_DMA_LATENCY +
                   GAP9_CONTEXT_BYTES / 16 + GAP9_PASS_CYCLES
};

static onncc_cost dma_cost(double row_bytes, double rows, double planes)
{
    double moving = gap9_dma_cycles(row_bytes, rows);
    return (onncc_cost){GAP9_DMA_ISSUE_CYCLES + GAP9_DMA_LATENCY +
                            planes *
                                (moving > GAP9_DMA_ISSUE_CYCLES ? moving : GAP9_DMA_ISSUE_CYCLES),
                        row_bytes * rows * planes * DMA_PICOJOULES};
}

static onncc_cost l3_cost(double row_bytes, double rows, double planes)
{
    return (onncc_cost){planes * (GAP9_L3_LATENCY + gap9_l3_cycles(row_bytes, rows)),
                        row_bytes * rows * planes * L3_PICOJOULES};
}

static const onncc_store stores[] = {
    [ONNCC_NEAR] = {sizeof(onncc_store), "L1", L1_BUDGET,
                    GAP9_L1_BYTES - GAP9_CONTROLLER_STACK - GAP9_CORES *GAP9_WORKER_STACK -
                        2 * GAP9_L1_MARGIN - GAP9_CONTEXT_BYTES,
                    dma_cost, "gap9_start_dma", "gap9_wait_dma", "gap9_on_cluster", "gap9_drain",
                    .enter_cycles = ENTER_CYCLES, .step_cycles = GAP9_TILE_CYCLES,
                    .move_cycles = GAP9_PLACE_CYCLES + GAP9_MOVE_CYCLES,
                    .restart_cycles = GAP9_SEND_CYCLES + GAP9_WAKE_CYCLES},
    [ONNCC_MAIN] = {sizeof(onncc_store), "L2", L2_BUDGET, GAP9_L2_BYTES},
    [ONNCC_FAR] = {sizeof(onncc_store), "L3", GAP9_L3_BYTES, GAP9_L3_BYTES, l3_cost,
                   "gap9_start_l3", "gap9_wait_l3", .waits_between_planes = true},
};

static void describe(onncc_job *job, onncc_platform *platform)
{
    bool as_match = option_is(job, "strategy", "baseline");
    onncc_platform_set_chip(
        platform, &(onncc_chip){sizeof(onncc_chip), (double)onncc_option_int(job, "clock"),
                                IDLE_PICOJOULES, .host_has_floats = true, .plain_mapping = as_match,
                                .host_cycles_per_instruction = HOST_CYCLES_PER_INSTRUCTION});
    for (onncc_distance distance = ONNCC_NEAR; distance <= ONNCC_FAR; distance++)
        onncc_platform_set_store(platform, distance, &stores[distance]);
    if (onncc_option_bool(job, "ne16"))
        describe_ne16(platform, (int)onncc_option_int(job, "weight-bits"),
                      onncc_option_bool(job, "cluster"), as_match);
    if (onncc_option_bool(job, "cluster"))
        describe_cluster(platform, as_match);
}

static onncc_outcome add_sdk_files(onncc_job *job)
{
    onncc_bundle_add(job, sdk_sources);
    return ONNCC_UNCHANGED;
}

static const onncc_option options[] = {
    {sizeof(onncc_option), "ne16", ONNCC_OPTION_BOOL, "true", "use the NE16 accelerator"},
    {sizeof(onncc_option), "cluster", ONNCC_OPTION_BOOL, "true", "use the cluster's eight workers"},
    {sizeof(onncc_option), "clock", ONNCC_OPTION_INT, "370", "in MHz", .min = 1,
     .max = FASTEST_MEGAHERTZ},
    {sizeof(onncc_option), "weight-bits", ONNCC_OPTION_INT, "8",
     "round NE16's weights to this many bits", .min = 2, .max = 8},
    {sizeof(onncc_option), "strategy", ONNCC_OPTION_CHOICE, "best",
     "baseline maps as MATCH does, for comparison", "best baseline"},
};

int onncc_plugin_register(onncc_registry *registry)
{
    onncc_target *target = onncc_target_add(registry, "gap9", "gap9-pmsis-gcc",
                                            "int8 on GAP9's cluster and NE16, with a simulator");
    add_options(target, options, COUNT_OF(options));
    onncc_target_set_precisions(target, ONNCC_IN_INT8);
    onncc_target_set_platform(target, describe);
    onncc_target_set_runtime(target, &(onncc_runtime){sizeof(onncc_runtime), runtime_sources,
                                                      "gap9.h", "-DGAP9_SIMULATOR", "gap9",
                                                      GAP9_STATE_BYTES, .alignment = 8});
    add_emit_pass(target, "gap9-sdk", add_sdk_files);
    return ONNCC_ABI_VERSION;
}
