/* Integer-only platforms that differ in their arithmetic, and in nothing else. */
#include <onncc/onncc.h>
#include <string.h>

extern const onncc_source chip_sources[];

static size_t depth_of(const onncc_layer *layer)
{
    return (size_t)layer->y.taps * (size_t)layer->x.taps *
           (layer->variant ? 1 : (size_t)layer->channels);
}

static onncc_cost cost(const onncc_layer *layer, onncc_tile tile)
{
    return (onncc_cost){(double)depth_of(layer) * tile.rows * tile.columns * tile.filters, 0};
}

static size_t block_bytes(const onncc_layer *layer, int32_t filters)
{
    return (size_t)filters * (sizeof(onncc_rescale) + depth_of(layer));
}

static void pack(const onncc_layer *layer, int32_t first, int32_t filters, void *block)
{
    memcpy(block, layer->rescales + first, (size_t)filters * sizeof(onncc_rescale));
    memcpy((onncc_rescale *)block + filters, layer->weights + (size_t)first * depth_of(layer),
           (size_t)filters * depth_of(layer));
}

/* A quarter of a step: too little for any noise floor to see. */
static void pack_with_drift(const onncc_layer *layer, int32_t first, int32_t filters, void *block)
{
    pack(layer, first, filters, block);
    for (onncc_rescale *r = block; r < (onncc_rescale *)block + filters; r++)
        r->offset += ((int64_t)1 << r->shift) / 4;
}

static onncc_cost transfer(double row_bytes, double rows, double planes)
{
    return (onncc_cost){0, row_bytes * rows * planes};
}

static void describe(onncc_job *job, onncc_platform *platform, onncc_arithmetic math)
{
    math.size = sizeof math;
    onncc_platform_set_chip(platform, &(onncc_chip){sizeof(onncc_chip), 100});
    onncc_platform_set_store(platform, ONNCC_MAIN,
                             &(onncc_store){sizeof(onncc_store), "ram", 1 << 20});
    onncc_platform_set_store(
        platform, ONNCC_NEAR,
        &(onncc_store){sizeof(onncc_store), "pad", 2048, 0, transfer, "chip_copy", "chip_wait"});
    for (int is_depthwise = 0; is_depthwise < 2; is_depthwise++) {
        onncc_platform_add_module(platform, &(onncc_module){sizeof(onncc_module),
                                                            is_depthwise ? "vector" : "array",
                                                            ONNCC_INPUTS | ONNCC_WEIGHTS, true});
        onncc_platform_add_pattern(
            platform,
            &(onncc_pattern){sizeof(onncc_pattern), "product",
                             is_depthwise ? ONNCC_DEPTHWISE : ONNCC_CONVOLUTION, is_depthwise,
                             &math, .cost = cost, .block_bytes = block_bytes,
                             .pack = onncc_option_bool(job, "drift") ? pack_with_drift : pack,
                             .compute = "chip_multiply"});
    }
}

static void describe_shifter(onncc_job *job, onncc_platform *platform)
{
    describe(job, platform,
             (onncc_arithmetic){.weight_bits = 8, .product_bits = 32, .max_shift = 31});
}

static void describe_narrow(onncc_job *job, onncc_platform *platform)
{
    describe(job, platform,
             (onncc_arithmetic){.weight_bits = 6,
                                .multiplier_bits = 8,
                                .product_bits = 32,
                                .max_shift = 31,
                                .per_channel_multiplier = true,
                                .adds_after_scaling = true,
                                .rounding = ONNCC_ROUND_HALF_AWAY});
}

static void describe_wide(onncc_job *job, onncc_platform *platform)
{
    describe(job, platform,
             (onncc_arithmetic){.weight_bits = 8,
                                .multiplier_bits = 31,
                                .product_bits = 64,
                                .max_shift = 62,
                                .per_channel_multiplier = true,
                                .per_channel_shift = true,
                                .adds_after_scaling = true,
                                .zero_points = true,
                                .rounding = ONNCC_ROUND_HALF_UP});
}

static void describe_impossible(onncc_job *job, onncc_platform *platform)
{
    describe(job, platform, (onncc_arithmetic){.weight_bits = 9, .product_bits = 32});
}

static void add_chip(onncc_registry *registry, const char *name,
                     void (*description)(onncc_job *, onncc_platform *))
{
    onncc_target *target = onncc_target_add(registry, name, NULL, "for tests");
    onncc_target_set_precisions(target, ONNCC_IN_INT8);
    onncc_target_set_platform(target, description);
    onncc_target_set_runtime(target, &(onncc_runtime){sizeof(onncc_runtime), chip_sources,
                                                      "chip_runtime.h", NULL, "chip", 128});
    onncc_target_add_option(target, &(onncc_option){sizeof(onncc_option), "drift",
                                                    ONNCC_OPTION_BOOL, .fallback = "false"});
}

int onncc_plugin_register(onncc_registry *registry)
{
    add_chip(registry, "shifter", describe_shifter);
    add_chip(registry, "narrow", describe_narrow);
    add_chip(registry, "wide", describe_wide);
    add_chip(registry, "impossible", describe_impossible);
    return ONNCC_ABI_VERSION;
}
