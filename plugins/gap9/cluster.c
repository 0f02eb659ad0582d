/* The cluster's patterns. Their costs follow the kernels of runtime/cluster.c, for the busiest
 * core. */
#include <string.h>

#include "target.h"

static int32_t pixels_of(onncc_tile tile)
{
    return tile.rows * tile.columns;
}

static int32_t own_items(int32_t items)
{
    return gap9_divide_up(items, GAP9_CORES);
}

static double forked(double cycles)
{
    return GAP9_FORK_CYCLES + GAP9_CORE_CYCLES + cycles;
}

static onncc_cost on_cluster(double cycles)
{
    return (onncc_cost){cycles, cycles * CLUSTER_PICOJOULES};
}

/* Convolutions */

static int32_t padded_depth(const onncc_layer *layer)
{
    return gap9_round_up(window_taps(layer) * layer->channels, 4);
}

static double share_inside(onncc_axis a)
{
    int32_t first = gap9_divide_up(a.before, a.stride);
    int32_t room = a.input + a.before + 1 - onncc_axis_extent(a);
    int32_t end = room > 0 ? gap9_min(a.output, gap9_divide_up(room, a.stride)) : 0;
    return end > first ? (double)(end - first) / a.output : 0;
}

/* The mean over a layer's windows. One that is a single run is used where it lies, if it may be. */
static double window_cycles(const onncc_layer *layer, bool may_stay)
{
    int32_t run = layer->x.dilation == 1 ? layer->x.taps : 1;
    double inside = layer->x.dilation == 1 ? share_inside(layer->y) * share_inside(layer->x) : 0;
    double copied = may_stay && layer->y.taps == 1 ? 1 - inside : 1;
    return (double)window_taps(layer) / run *
           (copied * gap9_copy_cycles(run * layer->channels) + (1 - inside) * GAP9_EDGE_CYCLES);
}

double gather_cycles(const onncc_layer *layer, onncc_tile tile)
{
    return forked(GAP9_PIXEL_CYCLES +
                  own_items(pixels_of(tile)) * (GAP9_WINDOW_CYCLES + window_cycles(layer, false)));
}

static onncc_cost conv_cost(const onncc_layer *layer, onncc_tile tile)
{
    int32_t pairs = gap9_divide_up(pixels_of(tile), 2);
    int32_t parts = gap9_filter_shares(pairs);
    int32_t quads = gap9_divide_up(gap9_divide_up(tile.filters, 4), parts);
    double pixels = pixels_of(tile) > 1 ? 2 : 1;
    double item = pixels * (GAP9_PIXEL_CYCLES + window_cycles(layer, true) +
                            gap9_min(4 * quads, tile.filters) * GAP9_RESCALE_CYCLES) +
                  (double)quads * gap9_dot_cycles(padded_depth(layer), (int32_t)pixels);
    /* A core's items beyond the last filter are empty. */
    double busy = parts == 1 ? 1 : (double)gap9_divide_up(gap9_divide_up(tile.filters, 4), quads);
    double items = own_items(pairs * parts);
    return on_cluster(
        forked(items * GAP9_PAIR_CYCLES + (parts == 1 || items < busy ? items : busy) * item));
}

static size_t conv_reserve(const onncc_layer *layer, onncc_tile tile)
{
    (void)tile;
    return (size_t)GAP9_CORES * 2 * (size_t)padded_depth(layer);
}

static size_t conv_weight_bytes(const onncc_layer *layer, int32_t filters)
{
    return (size_t)gap9_round_up(filters, 4) * (size_t)padded_depth(layer);
}

static size_t depthwise_weight_bytes(const onncc_layer *layer, int32_t filters)
{
    return (size_t)gap9_round_up(gap9_round_up(filters, 4) * window_taps(layer), 8);
}

static size_t weight_bytes(const onncc_layer *layer, int32_t filters)
{
    return (layer->kind == ONNCC_DEPTHWISE ? depthwise_weight_bytes : conv_weight_bytes)(layer,
                                                                                         filters);
}

static size_t block_bytes(const onncc_layer *layer, int32_t filters)
{
    return weight_bytes(layer, filters) + (size_t)filters * sizeof(onncc_rescale);
}

static void pack_filters(const onncc_layer *layer, int32_t first, int32_t filters, void *block)
{
    int8_t *packed = block;
    bool is_depthwise = layer->kind == ONNCC_DEPTHWISE;
    ptrdiff_t depth = window_taps(layer) * (is_depthwise ? 1 : layer->channels);
    for (ptrdiff_t f = 0; f < filters; f++)
        for (ptrdiff_t i = 0; i < depth; i++)
            packed[is_depthwise ? (f / 4 * depth + i) * 4 + f % 4
                                : f / 4 * 4 * padded_depth(layer) + i / 4 * 16 + f % 4 * 4 +
                                      i % 4] = layer->weights[(first + f) * depth + i];
    memcpy(packed + weight_bytes(layer, filters), layer->rescales + first,
           (size_t)filters * sizeof(onncc_rescale));
}

static const char *refuses_signed(const onncc_layer *layer)
{
    return layer->input_types[0] == ONNCC_U8 ? NULL : "it multiplies unsigned bytes only";
}

/* Layers by channel */

static double channel_cycles(onncc_tile tile, double each_quad, double each_result)
{
    int32_t quads = gap9_divide_up(tile.filters, 4);
    int32_t items = own_items(pixels_of(tile) * quads);
    return forked(items * (each_quad + each_result * tile.filters / quads) +
                  gap9_divide_up(items, quads) * GAP9_PIXEL_CYCLES);
}

double finish_cycles(onncc_tile tile)
{
    return channel_cycles(tile, 0, GAP9_RESCALE_CYCLES);
}

static onncc_cost window_cost(const onncc_layer *layer, onncc_tile tile)
{
    bool sums = layer->kind != ONNCC_MAX_POOL;
    int32_t tap = layer->kind == ONNCC_DEPTHWISE ? GAP9_PRODUCT_TAP_CYCLES
                  : sums                         ? GAP9_SUM_TAP_CYCLES
                                                 : GAP9_MAX_TAP_CYCLES;
    return on_cluster(channel_cycles(tile, gap9_taps_cycles(window_taps(layer), tap),
                                     sums ? GAP9_RESCALE_CYCLES : 0));
}

/* Element-wise layers */

static onncc_cost run_cost(const onncc_layer *layer, onncc_tile tile)
{
    int32_t count = 4 * own_items(gap9_divide_up(tile.rows * tile.filters, 4));
    if (layer->kind == ONNCC_LOOKUP)
        return on_cluster(forked(count * GAP9_LOOKUP_CYCLES));
    if (layer->variant == GAP9_FLIP)
        return on_cluster(forked(gap9_copy_cycles(count)));
    return on_cluster(
        forked((double)count *
               (GAP9_ADD_CYCLES + (layer->variant == GAP9_EXACT ? GAP9_RESCALE_CYCLES : 0))));
}

static const char *refuses_wide_results(const onncc_layer *layer)
{
    return is_byte(layer->result_type) ? NULL : "it gives bytes only";
}

static const char *refuses_all_but_flips(const onncc_layer *layer)
{
    const onncc_rescale *r = layer->rescales;
    bool flips = layer->input_count == 1 && r->multiplier == 1 && r->shift == 0 &&
                 keeps_whole_range(layer) && layer->result_type != layer->input_types[0] &&
                 r->offset + layer->zero == layer->min;
    return flips ? NULL : "it only adds or takes 128";
}

static size_t table_bytes(const onncc_layer *layer, int32_t filters)
{
    (void)layer, (void)filters;
    return 256;
}

static void pack_table(const onncc_layer *layer, int32_t first, int32_t filters, void *block)
{
    (void)first;
    memcpy(block, layer->weights, table_bytes(layer, filters));
}

static onncc_cost transpose_cost(const onncc_layer *layer, onncc_tile tile)
{
    (void)layer;
    return on_cluster(forked((double)tile.filters * gap9_transpose_cycles(own_items(tile.rows))));
}

static const onncc_arithmetic in_words = {sizeof(onncc_arithmetic), .weight_bits = 8,
                                          .multiplier_bits = 31,    .product_bits = 32,
                                          .max_shift = 31,          .adds_after_scaling = true,
                                          .zero_points = true,      .rounding = ONNCC_ROUND_DOWN};

#define PATTERN(pattern_name, layer_kind, ...)                                             \
    {                                                                                      \
        .size = sizeof(onncc_pattern), .name = (pattern_name), .kind = ONNCC_##layer_kind, \
        __VA_ARGS__                                                                        \
    }

/* clang-format off */
static const onncc_pattern patterns[] = {
    PATTERN("convolution", CONVOLUTION, .unrolling = {8, 2, 4}, .refuses = refuses_signed, .cost = conv_cost,
            .reserve = conv_reserve, .block_bytes = block_bytes, .pack = pack_filters, .compute = "gap9_cluster_conv"),
    PATTERN("depthwise", DEPTHWISE, .unrolling = {8, 1, 4}, .cost = window_cost,
            .block_bytes = block_bytes, .pack = pack_filters, .compute = "gap9_cluster_depthwise"),
    PATTERN("add", RESCALE, .arithmetic = &in_words, .refuses = refuses_wide_results, .cost = run_cost,
            .compute = "gap9_cluster_rescale"),
    PATTERN("64-bit add", RESCALE, .variant = GAP9_EXACT, .cost = run_cost, .compute = "gap9_cluster_rescale"),
    PATTERN("flip", RESCALE, .variant = GAP9_FLIP, .refuses = refuses_all_but_flips, .cost = run_cost,
            .compute = "gap9_cluster_rescale"),
    PATTERN("transpose", TRANSPOSE, .unrolling = {8, 1, 1}, .cost = transpose_cost, .compute = "gap9_cluster_transpose"),
    /* MATCH leaves these to the fabric controller. */
    PATTERN("max pool", MAX_POOL, .unrolling = {8, 1, 4}, .cost = window_cost, .compute = "gap9_cluster_max_pool"),
    PATTERN("average pool", SUM_POOL, .unrolling = {8, 1, 4}, .cost = window_cost, .compute = "gap9_cluster_sum_pool"),
    PATTERN("table", LOOKUP, .cost = run_cost, .block_bytes = table_bytes, .pack = pack_table, .compute = "gap9_cluster_lookup"),
};
/* clang-format on */

void describe_cluster(onncc_platform *platform, bool as_match)
{
    onncc_platform_add_module(platform,
                              &(onncc_module){sizeof(onncc_module), "cluster",
                                              ONNCC_INPUTS | ONNCC_WEIGHTS | ONNCC_RESULT,
                                              .double_buffered = true, .unsigned_inputs = true});
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (!as_match || (patterns[i].kind != ONNCC_MAX_POOL &&
                          patterns[i].kind != ONNCC_SUM_POOL && patterns[i].kind != ONNCC_LOOKUP))
            onncc_platform_add_pattern(platform, &patterns[i]);
}
