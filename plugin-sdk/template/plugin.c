/* The compiler's side of my-chip. It only describes the chip. From that, onncc gives layers to the
 * engine, cuts them into tiles that fit the scratchpad, and writes the loops that move them.
 * Whatever the engine does not take runs on the host, on portable kernels. */
#include <math.h>
#include <string.h>

#include <onncc/onncc.h>

#include "runtime/chip.h"

/* The files of runtime/ and sim/, which the Makefile embeds. They ship in every bundle. */
extern const onncc_source runtime_sources[];

/* The pattern: convolutions, and dense layers, which are convolutions of one pixel */

/* What the engine can do with a sum. onncc rewrites each layer's scales to suit. */
static const onncc_arithmetic arithmetic = {
    .size = sizeof(onncc_arithmetic),
    .weight_bits = 8,
    .multiplier_bits = 16,
    .product_bits = 48,
    .max_shift = 47,
    .per_channel_multiplier = true,
    .per_channel_shift = true,
    .adds_after_scaling = true,
    .zero_points = true,
    .rounding = ONNCC_ROUND_DOWN,
};

/* The reason goes into the report, beside the layer. */
static const char *refuses(const onncc_layer *layer)
{
    if (layer->y.dilation > 1 || layer->x.dilation > 1)
        return "it has no dilation";
    if (layer->result_type != ONNCC_I8 && layer->result_type != ONNCC_U8)
        return "it gives only bytes";
    return NULL;
}

/* onncc tries many tiles, and keeps the cheapest. The engine is as slow for a part of its lanes, or
 * of a word, as for the whole. */
static onncc_cost tile_cost(const onncc_layer *layer, onncc_tile tile)
{
    double passes = ceil((double)tile.filters / MY_CHIP_LANES);
    double words = ceil((double)layer->channels / MY_CHIP_WORD_BYTES);
    double each_pixel = passes * (words * layer->y.taps * layer->x.taps + MY_CHIP_RESCALE_CYCLES);
    return (onncc_cost){.cycles = MY_CHIP_JOB_CYCLES + each_pixel * tile.rows * tile.columns};
}

static size_t weights_per_filter(const onncc_layer *layer)
{
    return (size_t)layer->y.taps * (size_t)layer->x.taps * (size_t)layer->channels;
}

static size_t block_bytes(const onncc_layer *layer, int32_t filters)
{
    return (size_t)filters * my_chip_filter_bytes(weights_per_filter(layer));
}

/* Lays out one tile's filters as the engine reads them. */
static void pack(const onncc_layer *layer, int32_t first, int32_t filters, void *block)
{
    size_t count = weights_per_filter(layer);
    for (int32_t i = 0; i < filters; i++) {
        my_chip_filter *filter = (void *)((char *)block + block_bytes(layer, i));
        const onncc_rescale *rescale = &layer->rescales[first + i];
        filter->offset = rescale->offset;
        filter->multiplier = rescale->multiplier;
        filter->shift = rescale->shift;
        memcpy(filter->weights, layer->weights + (size_t)(first + i) * count, count);
    }
}

static const onncc_pattern convolution = {
    .size = sizeof(onncc_pattern),
    .name = "convolution",
    .kind = ONNCC_CONVOLUTION,
    .arithmetic = &arithmetic,
    .unrolling = {.rows = 1, .columns = 1, .filters = MY_CHIP_LANES},
    .refuses = refuses,
    .cost = tile_cost,
    .block_bytes = block_bytes,
    .pack = pack,
    .compute = "my_chip_convolve", /* in runtime/convolve.c */
};

static const onncc_module engine = {
    .size = sizeof(onncc_module),
    .name = "engine",
    .holds = ONNCC_INPUTS | ONNCC_WEIGHTS | ONNCC_RESULT,
    .double_buffered = true,
};

/* The memories */

static onncc_cost transfer_cost(double row_bytes, double rows, double planes)
{
    double beats = ceil(row_bytes / MY_CHIP_BUS_BYTES) * rows * planes;
    return (onncc_cost){.cycles = MY_CHIP_DMA_LATENCY + beats};
}

static const onncc_store scratchpad = {
    .size = sizeof(onncc_store),
    .name = "scratchpad",
    .capacity = MY_CHIP_SCRATCHPAD_BYTES, /* `--budget scratchpad=4K` lowers it */
    .most = MY_CHIP_SCRATCHPAD_BYTES,
    .transfer = transfer_cost,
    .move_cycles = MY_CHIP_DMA_START_CYCLES,
    .start = "my_chip_start_transfer", /* in runtime/driver.c */
    .wait = "my_chip_await_transfer",
};

static const onncc_store ram = {
    .size = sizeof(onncc_store),
    .name = "ram",
    .capacity = MY_CHIP_RAM_BYTES,
    .most = MY_CHIP_RAM_BYTES,
};

/* The target */

/* Called for each job, once its options are known. */
static void describe(onncc_job *job, onncc_platform *platform)
{
    const onncc_chip chip = {
        .size = sizeof(onncc_chip),
        .megahertz = (double)onncc_option_int(job, "clock"),
        .host_has_floats = true,
    };
    onncc_platform_set_chip(platform, &chip);
    onncc_platform_set_store(platform, ONNCC_MAIN, &ram);
    onncc_platform_set_store(platform, ONNCC_NEAR, &scratchpad);
    onncc_platform_add_module(platform, &engine);
    onncc_platform_add_pattern(platform, &convolution);
}

static const onncc_option clock_option = {
    .size = sizeof(onncc_option),
    .name = "clock",
    .type = ONNCC_OPTION_INT,
    .fallback = "200",
    .help = "in MHz",
    .min = 1,
    .max = 1000,
};

static const onncc_runtime runtime = {
    .size = sizeof(onncc_runtime),
    .files = runtime_sources,
    .header = "driver.h",
    .state_prefix = "my_chip",
    .state_bytes = MY_CHIP_STATE_BYTES,
    .alignment = MY_CHIP_BUS_BYTES,
};

int onncc_plugin_register(onncc_registry *registry)
{
    onncc_target *target = onncc_target_add(registry, "my-chip", "my-chip-none-cc",
                                            "int8 on a small accelerator, with a simulator");
    onncc_target_add_option(target, &clock_option);
    onncc_target_set_precisions(target, ONNCC_IN_INT8);
    onncc_target_set_platform(target, describe);
    onncc_target_set_runtime(target, &runtime);
    return ONNCC_ABI_VERSION;
}
