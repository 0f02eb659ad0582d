/* Integer-only targets, each with one module of a different arithmetic. They claim nothing, so the
 * rewritten layers run on the portable kernels. */
#include <onncc/onncc.h>

static bool is_convolution(const onncc_node *product)
{
    return onncc_node_is(product, "conv");
}

/* With -X drift, a layer is off by one step: too little for any noise floor to see. */
static onncc_outcome drift(onncc_job *job, onncc_node *node)
{
    if (!onncc_option_bool(job, "drift") || !onncc_node_is(node, "requantise") ||
        !onncc_node_module(node))
        return ONNCC_UNCHANGED;
    onncc_value *inputs[4];
    for (size_t i = 0; i < 4; i++)
        inputs[i] = onncc_node_input(node, i);
    onncc_node_replace(
        node, onncc_build(onncc_builder_before(node), "requantise", (onncc_values){4, inputs},
                          ONNCC_ATTRS(ONNCC_TEXT_ATTR("to", onncc_node_text(node, "to", "")),
                                      ONNCC_TEXT_ATTR("rounding", "half_away"),
                                      ONNCC_INT_ATTR("min", onncc_node_int(node, "min", 0)),
                                      ONNCC_INT_ATTR("max", onncc_node_int(node, "max", 0)))));
    return ONNCC_CHANGED;
}

static void add_chip(onncc_registry *registry, const char *name, onncc_arithmetic math)
{
    onncc_target *target = onncc_target_add(registry, name, NULL, "for tests");
    math.size = sizeof math;
    onncc_target_set_precisions(target, ONNCC_INT8);
    onncc_target_add_module(target,
                            &(onncc_module){sizeof(onncc_module), "array", &math, is_convolution});
    onncc_target_add_module(target, &(onncc_module){sizeof(onncc_module), "vector", &math, NULL});
    onncc_target_add_option(target, &(onncc_option){sizeof(onncc_option), "drift",
                                                    ONNCC_OPTION_BOOL, .fallback = "false"});
    onncc_target_add_pass(target, ONNCC_SELECT,
                          &(onncc_pass){sizeof(onncc_pass), "drift", .on_compute = drift});
}

int onncc_plugin_register(onncc_registry *registry)
{
    add_chip(registry, "shifter", (onncc_arithmetic){.weight_bits = 8, .max_shift = 31});
    add_chip(registry, "narrow",
             (onncc_arithmetic){.weight_bits = 6,
                                .multiplier_bits = 8,
                                .max_shift = 31,
                                .per_channel_multiplier = true,
                                .adds_after_scaling = true,
                                .rounding = ONNCC_ROUND_HALF_AWAY});
    add_chip(registry, "wide",
             (onncc_arithmetic){.weight_bits = 8,
                                .multiplier_bits = 31,
                                .max_shift = 62,
                                .per_channel_multiplier = true,
                                .per_channel_shift = true,
                                .adds_after_scaling = true,
                                .zero_points = true,
                                .rounding = ONNCC_ROUND_HALF_UP});
    return ONNCC_ABI_VERSION;
}
