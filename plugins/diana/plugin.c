/* The DIANA target: its options, its memories, and the files that build a bundle for the chip. */
#include <math.h>

#include "target.h"

/* A rounded copy may touch the sixteen bytes after the last buffer. */
enum { L1_BUDGET = DIANA_L1_BYTES - DIANA_COPY_BYTES };
/* The SDK's runtime and C library, dory-hal, our runtime with its state, and the stack. */
enum { SYSTEM_BYTES = 45 * 1024 };

/* As runtime/system.c copies: an odd end takes one more job, and a lone row of L1 up to two. The
 * length is a mean over the tiles, so only a share of them may have an odd end. */
static onncc_cost copy_cost(double row_bytes, double rows, double planes)
{
    double share = 1 - fabs(fmod(row_bytes, DIANA_COPY_BYTES) / DIANA_LANES - 1);
    double odd = share * diana_copy_cycles(DIANA_LANES);
    double cycles = rows * planes *
                    (DIANA_COPY_CYCLES + row_bytes / DIANA_LANES +
                     odd * (row_bytes < DIANA_COPY_BYTES ? 1.5 : 1));
    return (onncc_cost){cycles, cycles * DIGITAL_PICOJOULES};
}

static void describe(onncc_job *job, onncc_platform *platform)
{
    bool as_match = option_is(job, "strategy", "baseline");
    onncc_platform_set_chip(
        platform, &(onncc_chip){sizeof(onncc_chip), (double)onncc_option_int(job, "clock"),
                                .host_has_floats = true, .plain_mapping = as_match,
                                .system_bytes = SYSTEM_BYTES});
    onncc_platform_set_store(platform, ONNCC_NEAR,
                             &(onncc_store){sizeof(onncc_store), "L1", L1_BUDGET, L1_BUDGET,
                                            copy_cost, "diana_copy", "diana_copied",
                                            .enter_cycles = DIANA_LAYER_CYCLES, DIANA_TILE_CYCLES,
                                            .move_cycles = DIANA_MOVE_CYCLES});
    onncc_platform_set_store(
        platform, ONNCC_MAIN,
        &(onncc_store){sizeof(onncc_store), "L2", DIANA_L2_BYTES, DIANA_L2_BYTES});
    describe_digital(platform, as_match, !as_match && option_is(job, "analog", "always"));
    if (!as_match && !option_is(job, "analog", "never"))
        describe_analog(platform);
}

static onncc_outcome add_sdk_files(onncc_job *job)
{
    bool uses_analog = false;
    ONNCC_EACH_NODE (node, onncc_job_graph(job))
        uses_analog |= strstr(onncc_node_text(node, "pattern", ""), "analog") != NULL;
    const char *chosen = onncc_format(
        job,
        "/* From the bundle's layers and options. Only the simulator has noise. */\n"
        "#define DIANA_USES_ANALOG %d\n#define DIANA_NOISE_PERCENT %d\n#define DIANA_NOISE_SEED "
        "%d\n",
        uses_analog, (int)onncc_option_int(job, "noise"), (int)onncc_option_int(job, "seed"));
    onncc_bundle_add(job, (const onncc_source[]){{"runtime/chosen.h", chosen}, {NULL}});
    onncc_bundle_add(job, sdk_sources);
    return ONNCC_UNCHANGED;
}

static const onncc_option options[] = {
    {sizeof(onncc_option), "analog", ONNCC_OPTION_CHOICE, "auto",
     "when ternary layers go to the analog core; auto is where that costs less",
     "auto always never"},
    {sizeof(onncc_option), "noise", ONNCC_OPTION_INT, "0",
     "the simulated analog core's noise, in hundredths of a step", .max = 10000},
    {sizeof(onncc_option), "seed", ONNCC_OPTION_INT, "1", "of that noise", .max = INT32_MAX},
    {sizeof(onncc_option), "clock", ONNCC_OPTION_INT, "260", "in MHz", .min = 1, .max = 1000},
    {sizeof(onncc_option), "strategy", ONNCC_OPTION_CHOICE, "best",
     "baseline maps as MATCH does, for comparison", "best baseline"},
};

int onncc_plugin_register(onncc_registry *registry)
{
    onncc_target *target =
        onncc_target_add(registry, "diana", "diana-pulprt-gcc",
                         "int8 and ternary on DIANA's digital and analog cores, with a simulator");
    add_options(target, options, COUNT_OF(options));
    onncc_target_set_precisions(target, ONNCC_IN_INT8);
    onncc_target_set_platform(target, describe);
    onncc_target_set_runtime(target, &(onncc_runtime){sizeof(onncc_runtime), runtime_sources,
                                                      "diana.h", "-DDIANA_SIMULATOR", "diana",
                                                      DIANA_STATE_BYTES, .alignment = DIANA_LANES});
    add_emit_pass(target, "diana-sdk", add_sdk_files);
    return ONNCC_ABI_VERSION;
}
