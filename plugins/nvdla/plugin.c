/* The NVDLA target: its options, its device, and the files that build a bundle for a board. */
#include "lower/lower.h"
#include "take/take.h"

extern const onncc_source runtime_sources[], sdk_sources[];

static bool only_moves(const onncc_node *node)
{
    return layer_of(node)->kind >= VIEW;
}

static void describe(onncc_job *job, onncc_platform *platform)
{
    onncc_platform_set_chip(
        platform, &(onncc_chip){sizeof(onncc_chip), (double)onncc_option_int(job, "clock"),
                                .host_has_floats = true, .host_has_doubles = true});
    onncc_platform_set_device(
        platform, &(onncc_device){
                      .size = sizeof(onncc_device),
                      .name = "nvdla",
                      .op = LAYER_OP,
                      .precisions = ONNCC_IN_INT8 | (config_of(job)->is_full ? ONNCC_IN_F16 : 0),
                      .adds_to_sums = onncc_option_bool(job, "fuse"),
                      .without_fallback = onncc_option_bool(job, "fallback")
                                              ? NULL
                                              : "change the model, or leave out -X fallback=false",
                      .take = take_node,
                      .only_moves = only_moves,
                      .compile = compile_program});
}

static onncc_outcome add_board_files(onncc_job *job)
{
    const char *chosen = onncc_format(
        job, "/* What the loadables were compiled for. */\n#define DLA_CHOSEN \"%s\"\n",
        config_of(job)->name);
    onncc_bundle_add(job, sdk_sources);
    onncc_bundle_add(job, (const onncc_source[]){{"runtime/dla_chosen.h", chosen}, {NULL}});
    /* A network that is all on the host has them too. */
    static const char *const stats[] = {"nvdla_cycles",  "hardware_layers",      "cpu_layers",
                                        "traffic_bytes", "weight_traffic_bytes", "scratch_bytes",
                                        "loadables"};
    for (size_t i = 0; i < COUNT_OF(stats); i++)
        onncc_stat_add(job, stats[i], 0);
    return ONNCC_UNCHANGED;
}

static const onncc_option options[] = {
    {sizeof(onncc_option), "config", ONNCC_OPTION_CHOICE, "nv_full", "the hardware's configuration",
     DLA_CONFIG_NAMES},
    {sizeof(onncc_option), "fallback", ONNCC_OPTION_BOOL, "true",
     "run on the host what the DLA cannot; otherwise refuse it"},
    {sizeof(onncc_option), "fuse", ONNCC_OPTION_BOOL, "true",
     "do activations, sums and pools in the convolution before them"},
    {sizeof(onncc_option), "saturate", ONNCC_OPTION_BOOL, "false",
     "keep a quantised model's rounding before each residual sum, which is then not fused"},
    {sizeof(onncc_option), "image", ONNCC_OPTION_BOOL, "true",
     "read an input of up to four channels in image mode"},
    {sizeof(onncc_option), "clock", ONNCC_OPTION_INT, "1000", "in MHz", .min = 1, .max = 5000},
};

int onncc_plugin_register(onncc_registry *registry)
{
    onncc_target *target =
        onncc_target_add(registry, "nvdla", "nvdla-linux-cc",
                         "loadables in fp16 and int8 for NVIDIA's DLA, with an emulator");
    add_options(target, options, COUNT_OF(options));
    onncc_target_add_op(target, &layer_op);
    onncc_target_set_platform(target, describe);
    onncc_target_set_runtime(target,
                             &(onncc_runtime){sizeof(onncc_runtime), runtime_sources, "dla_state.h",
                                              .state_prefix = "nvdla", sizeof(uint64_t)});
    add_emit_pass(target, "nvdla-board", add_board_files);
    return ONNCC_ABI_VERSION;
}
