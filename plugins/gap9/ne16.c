/* NE16's patterns: 3x3, depthwise 3x3 and 1x1 as it has them, dense layers as 3x3, and any other
 * window once the cluster has gathered it. Each comes with NE16's own 32-bit rescaling, and with
 * the cluster's exact one.
 */
#include <math.h>
#include <string.h>

#include "target.h"

static ne16_mode mode_of(const onncc_layer *layer)
{
    return ne16_mode_of(layer->variant, layer->y.taps);
}

static int32_t channels_of(const onncc_layer *layer)
{
    if (layer->variant & GAP9_FOLDED)
        return ne16_folded_channels(layer->channels);
    return layer->channels * (layer->variant & GAP9_GATHERED ? window_taps(layer) : 1);
}

/* Conditions */

static bool is_pointwise(const onncc_layer *l)
{
    return window_taps(l) == 1 && l->y.before + l->x.before == 0 && onncc_axis_after(l->y) <= 0 &&
           onncc_axis_after(l->x) <= 0;
}

static bool is_3x3(onncc_axis axis, int32_t stride)
{
    return axis.taps == 3 && axis.dilation == 1 && axis.stride == stride && stride <= 2 &&
           axis.before <= 1 && onncc_axis_after(axis) <= 1;
}

static const char *refuses(const onncc_layer *l)
{
    bool is_native = (l->kind == ONNCC_CONVOLUTION && is_pointwise(l)) ||
                     (is_3x3(l->y, l->y.stride) && is_3x3(l->x, l->y.stride));
    if (l->input_types[0] != ONNCC_U8)
        return "it multiplies unsigned bytes only";
    if (!(l->variant & GAP9_EXACT) && !keeps_whole_range(l))
        return "it clamps to a whole byte only";
    if (l->variant & GAP9_GATHERED)
        return is_pointwise(l) ? "there is nothing to gather" : NULL;
    if (l->variant & GAP9_FOLDED)
        return is_pointwise(l) && l->y.input * l->x.input == 1 ? NULL : "it takes a lone pixel";
    if (!is_native)
        return "it takes 1x1 and 3x3, with a stride of 1 or 2 and a pixel of padding";
    return mode_of(l) != NE16_1X1 && l->y.stride == 2 && l->filters % 2 &&
                   !(l->variant & GAP9_EXACT)
               ? "stride 2 needs an even number of filters"
               : NULL;
}

static const char *refuses_as_match(const onncc_layer *layer)
{
    return window_taps(layer) == 1 && layer->x.input == 1 ? "MATCH gives it no dense layer"
                                                          : refuses(layer);
}

/* Costs, which follow runtime/ne16.c */

static double step_cycles(const onncc_layer *layer, int32_t filters)
{
    bool rescales = !(layer->variant & GAP9_EXACT);
    ne16_shape shape = {mode_of(layer),     gap9_divide_up(channels_of(layer), NE16_CHANNELS),
                        layer->weight_bits, rescales ? NE16_SCALE_BYTES : 0,
                        rescales,           rescales};
    int32_t step = shape.mode == NE16_DEPTHWISE ? NE16_CHANNELS : NE16_FILTERS;
    int32_t full = filters / step;
    return (double)full * ne16_step_cycles(&shape, step) +
           (filters % step ? ne16_step_cycles(&shape, filters % step) : 0);
}

static bool is_one_run(const onncc_layer *l, onncc_tile tile)
{
    bool whole_rows = tile.columns == l->x.output &&
                      (l->variant & GAP9_GATHERED || l->y.stride * l->x.stride == 1);
    return mode_of(l) == NE16_1X1 && (tile.rows == 1 || whole_rows) &&
           ne16_prefers_run(tile.rows, tile.columns);
}

/* The next job is written while one runs. */
static onncc_cost cost(const onncc_layer *layer, onncc_tile tile)
{
    double step = step_cycles(layer, tile.filters);
    double steps =
        (double)gap9_divide_up(tile.rows, NE16_SIDE) * gap9_divide_up(tile.columns, NE16_SIDE);
    double busy = step * steps;
    if (layer->y.taps == 3 && mode_of(layer) != NE16_1X1 && layer->y.stride == 2) {
        steps = (double)gap9_divide_up(tile.rows, 2) * gap9_divide_up(tile.columns, 2);
        busy = tile.filters % 2 && !(layer->variant & GAP9_EXACT)
                   ? INFINITY
                   : step + (steps - 1) * fmax(step, GAP9_JOB_CYCLES);
    } else if (is_one_run(layer, tile)) {
        int32_t pixels = tile.rows * tile.columns;
        busy = step * (gap9_divide_up(pixels / NE16_SIDE, NE16_SIDE) + (pixels % NE16_SIDE > 0));
    }
    double helping = (layer->variant & GAP9_GATHERED ? gather_cycles(layer, tile) : 0) +
                     (layer->variant & GAP9_EXACT ? finish_cycles(tile) : 0);
    return (onncc_cost){GAP9_NE16_CYCLES + GAP9_JOB_CYCLES + busy + helping,
                        busy * NE16_PICOJOULES + helping * CLUSTER_PICOJOULES};
}

static size_t reserve(const onncc_layer *layer, onncc_tile tile)
{
    size_t each = (size_t)(layer->variant & GAP9_EXACT ? 4 * tile.filters : 0) +
                  (size_t)(layer->variant & GAP9_GATHERED ? channels_of(layer) : 0);
    return each * (size_t)tile.rows * (size_t)tile.columns;
}

/* Packing */

static size_t plane_bytes(const onncc_layer *layer, int32_t filters)
{
    ne16_mode mode = mode_of(layer);
    /* A block of many filters could pass 32 bits; so large a one fits nowhere anyway. */
    if (mode != NE16_DEPTHWISE &&
        (int64_t)filters * gap9_round_up(channels_of(layer), NE16_CHANNELS) > GAP9_L2_BYTES * 8)
        return (size_t)GAP9_L2_BYTES * 2;
    return (size_t)ne16_weight_bytes(mode, channels_of(layer), filters, layer->weight_bits);
}

static size_t block_bytes(const onncc_layer *layer, int32_t filters)
{
    size_t each = layer->variant & GAP9_EXACT ? sizeof(onncc_rescale)
                                              : sizeof(int32_t) + NE16_SCALE_BYTES + 1;
    return plane_bytes(layer, filters) + each * (size_t)filters;
}

/* Where folded pixels overlap, a channel counts in the last that has it. */
static int weight_at(const onncc_layer *layer, ptrdiff_t filter, ptrdiff_t tap, ptrdiff_t channel)
{
    ptrdiff_t depth = window_taps(layer) * (layer->kind == ONNCC_DEPTHWISE ? 1 : layer->channels);
    ptrdiff_t apart = depth / 9;
    return tap == 8 || channel < apart || mode_of(layer) == NE16_1X1
               ? layer->weights[filter * depth + tap * apart + channel]
               : 0;
}

/* [filter][sixteen channels][bit][tap][two bytes]. A depthwise block is one filter of all its
 * channels. NE16 masks the channels past the last, so their weights do not matter. */
static void pack_planes(const onncc_layer *layer, int32_t first, int32_t filters, uint8_t *planes)
{
    bool is_depthwise = mode_of(layer) == NE16_DEPTHWISE;
    ptrdiff_t taps = mode_of(layer) == NE16_1X1 ? 1 : 9;
    ptrdiff_t channels = is_depthwise ? 1 : channels_of(layer);
    ptrdiff_t groups = gap9_divide_up((int32_t)channels, NE16_CHANNELS);
    for (ptrdiff_t f = 0; f < filters; f++) {
        for (ptrdiff_t i = 0; i < taps * channels; i++) {
            ptrdiff_t lane = is_depthwise ? f : i % channels;
            ptrdiff_t group = (is_depthwise ? 0 : f * groups) + lane / NE16_CHANNELS;
            uint8_t *byte =
                planes + 2 * (group * layer->weight_bits * taps + i / channels) + lane / 8 % 2;
            int weight = weight_at(layer, first + f, i / channels, i % channels);
            for (unsigned stored = (unsigned)(weight + (1 << (layer->weight_bits - 1))); stored;
                 stored >>= 1, byte += 2 * taps)
                *byte |= (uint8_t)((stored & 1) << lane % 8);
        }
    }
}

static void pack(const onncc_layer *layer, int32_t first, int32_t filters, void *block)
{
    uint8_t *biases = (uint8_t *)block + plane_bytes(layer, filters);
    uint8_t *scales = biases + sizeof(int32_t) * (size_t)filters;
    pack_planes(layer, first, filters, block);
    if (layer->variant & GAP9_EXACT) {
        memcpy(biases, layer->rescales + first, (size_t)filters * sizeof(onncc_rescale));
        return;
    }
    for (ptrdiff_t f = 0; f < filters; f++) {
        onncc_rescale r = layer->rescales[first + f];
        int32_t bias = (int32_t)(r.offset + layer->zero * ((int64_t)1 << r.shift));
        memcpy(biases + f * 4, &bias, sizeof bias);
        memcpy(scales + f * NE16_SCALE_BYTES, &(uint16_t){(uint16_t)r.multiplier},
               NE16_SCALE_BYTES);
        scales[filters * NE16_SCALE_BYTES + f] = (uint8_t)r.shift;
    }
}

void describe_ne16(onncc_platform *platform, int weight_bits, bool has_cluster, bool as_match)
{
    static const struct {
        const char *name;
        int variant;
    } variants[] = {{"convolution", 0},
                    {"depthwise", GAP9_DEPTHWISE},
                    {"gathered convolution", GAP9_GATHERED},
                    {"dense", GAP9_FOLDED},
                    {"exact dense", GAP9_EXACT | GAP9_FOLDED},
                    {"exact convolution", GAP9_EXACT},
                    {"exact depthwise", GAP9_EXACT | GAP9_DEPTHWISE},
                    {"exact gathered convolution", GAP9_EXACT | GAP9_GATHERED}};
    const onncc_arithmetic own = {sizeof(onncc_arithmetic),
                                  weight_bits,
                                  .multiplier_bits = 8 * NE16_SCALE_BYTES,
                                  .product_bits = 32,
                                  .max_shift = 31,
                                  .per_channel_multiplier = true,
                                  .per_channel_shift = true,
                                  .adds_after_scaling = true,
                                  .zero_points = true,
                                  .rounding = ONNCC_ROUND_DOWN};
    onncc_platform_add_module(platform,
                              &(onncc_module){sizeof(onncc_module), "ne16",
                                              ONNCC_INPUTS | ONNCC_WEIGHTS | ONNCC_RESULT,
                                              .double_buffered = !as_match, .unsigned_inputs = true,
                                              .setup = "gap9_ne16_start", .wait = "gap9_ne16_wait",
                                              GAP9_NE16_CYCLES + GAP9_JOB_CYCLES});
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        int variant = variants[i].variant;
        bool is_depthwise = variant & GAP9_DEPTHWISE;
        if ((variant & (GAP9_EXACT | GAP9_GATHERED) && !has_cluster) ||
            (as_match && variant & ~GAP9_DEPTHWISE))
            continue;
        onncc_platform_add_pattern(
            platform,
            &(onncc_pattern){sizeof(onncc_pattern),
                             variants[i].name,
                             is_depthwise ? ONNCC_DEPTHWISE : ONNCC_CONVOLUTION,
                             variant,
                             variant & GAP9_EXACT ? NULL : &own,
                             {NE16_SIDE, NE16_SIDE, is_depthwise ? NE16_CHANNELS : NE16_FILTERS},
                             as_match ? refuses_as_match : refuses,
                             cost,
                             reserve,
                             block_bytes,
                             pack,
                             "gap9_ne16"});
    }
}
