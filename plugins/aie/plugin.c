/* The AI Engine target: its options, its arithmetic and its passes. */
#include "target.h"

/* A sum of 32 bits is multiplied by 16, in an accumulator of 48, and all lanes shift alike. */
static const onncc_arithmetic arithmetic = {
    sizeof(onncc_arithmetic),   .weight_bits = 8,    .multiplier_bits = 15,
    .product_bits = 47,         .max_shift = 46,     .per_channel_multiplier = true,
    .adds_after_scaling = true, .zero_points = true, .rounding = ONNCC_ROUND_HALF_UP};

static void describe(onncc_job *job, onncc_platform *platform)
{
    onncc_platform_set_chip(
        platform, &(onncc_chip){sizeof(onncc_chip), (double)onncc_option_int(job, "clock"),
                                .host_has_floats = true, .host_has_doubles = true});
    onncc_platform_set_generator(platform, &arithmetic);
}

static const onncc_option options[] = {
    {sizeof(onncc_option), "cores", ONNCC_OPTION_INT, "1", "the cores that share each layer",
     .min = 1, .max = AIE_STREAMS},
    {sizeof(onncc_option), "precision", ONNCC_OPTION_CHOICE, "auto",
     "the least width in which integers are multiplied", "auto int16 int32"},
    {sizeof(onncc_option), "tune", ONNCC_OPTION_CHOICE, "layer",
     "what the tuner shortens: a layer with its transfers, or its kernel alone", "layer kernel"},
    {sizeof(onncc_option), "schedule", ONNCC_OPTION_FILE, NULL,
     "schedules for some layers, as the report prints them"},
    {sizeof(onncc_option), "buffer", ONNCC_OPTION_INT, "32768",
     "the most bytes in each of a core's buffers", .min = 256, .max = AIE_MODULE_BYTES},
    {sizeof(onncc_option), "clock", ONNCC_OPTION_INT, "1250", "in MHz", .min = 1, .max = 2000},
    {sizeof(onncc_option), "strategy", ONNCC_OPTION_CHOICE, "best",
     "baseline vectorises as Vyasa does, for comparison; retuned gives that our layouts and build",
     "best baseline retuned"},
};

int onncc_plugin_register(onncc_registry *registry)
{
    onncc_target *target =
        onncc_target_add(registry, "aie", "aie1-adf-chess",
                         "integers and floats on Versal's AI Engine array, with a simulator");
    add_options(target, options, COUNT_OF(options));
    onncc_target_set_platform(target, describe);
    onncc_target_add_op(target, &layer_op);
    onncc_target_set_runtime(target, &(onncc_runtime){sizeof(onncc_runtime), runtime_sources,
                                                      "aie.h", "-DAIE_SIMULATOR", "aie",
                                                      .alignment = AIE_REGISTER_BYTES});
    onncc_target_add_pass(
        target, ONNCC_SELECT,
        &(onncc_pass){sizeof(onncc_pass), "aie-select", .on_module = select_layers});
    add_emit_pass(target, "aie-graph", add_graph);
    return ONNCC_ABI_VERSION;
}
