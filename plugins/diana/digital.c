/* The digital core's patterns. Costs follow runtime/digital.c. A depthwise layer is fastest as
 * ordinary convolutions of sixteen channels, and smallest as dory-hal runs it, a channel at a time.
 */
#include <math.h>
#include <string.h>

#include "target.h"

enum { YIELDS = DIANA_VARIANTS };

static int32_t groups_of(int32_t filters)
{
    return diana_divide_up(filters, DIANA_LANES);
}

static int32_t pitch_of(int32_t columns)
{
    return diana_round_up(columns, DIANA_LANES);
}

/* Conditions */

static const char *refuses(const onncc_layer *l)
{
    if (l->variant == YIELDS && suits_analog(l))
        return "-X analog=always gives it to the analog core";
    return (int64_t)l->channels * window_taps(l) > DIANA_WEIGHT_BYTES / DIANA_LANES - 16 &&
                   l->kind == ONNCC_CONVOLUTION
               ? "sixteen filters do not fit the weight memory"
               : NULL;
}

/* As an average's are. A layer has its weights only once the partitioner is done. */
static const char *refuses_unless_alike(const onncc_layer *l)
{
    size_t taps = (size_t)window_taps(l);
    bool alike = l->weights && l->filters % DIANA_LANES == 0 &&
                 memcmp(l->weights, l->weights + taps, taps * (size_t)(l->filters - 1)) == 0;
    for (int32_t f = 1; alike && f < l->filters; f++)
        alike = l->rescales[f].offset == l->rescales[0].offset;
    return alike ? NULL : "its channels differ";
}

static const char *refuses_as_match(const onncc_layer *l)
{
    if (l->kind == ONNCC_DEPTHWISE)
        return window_taps(l) > 1 ? "MATCH runs a channel at a time" : NULL;
    return l->y.input * l->x.input == 1 ? "MATCH runs it as a dense layer" : refuses(l);
}

/* Costs */

static onncc_cost on_core(double cycles)
{
    return (onncc_cost){cycles, cycles * DIGITAL_PICOJOULES};
}

static double job_cycles(double weight_bytes, double work)
{
    return weight_bytes > DIANA_WEIGHT_BYTES
               ? INFINITY
               : DIANA_JOB_CYCLES + diana_copy_cycles((int32_t)weight_bytes) + work;
}

/* A pass is linear in its rows of taps, so their mean will do. */
static double convolution_cycles(const onncc_layer *l, onncc_tile tile, int32_t channels,
                                 int32_t groups)
{
    double missed = 0;
    for (int32_t rows = l->y.before; rows > 0; rows -= l->y.stride)
        missed += rows;
    for (int32_t rows = onncc_axis_after(l->y); rows > 0; rows -= l->y.stride)
        missed += rows;
    double rows = fmax(l->y.taps - missed / l->y.output, 0);
    double pass =
        DIANA_PASS_CYCLES + rows * (diana_pass_cycles(channels, 1, l->x.taps) - DIANA_PASS_CYCLES);
    return job_cycles((double)groups * diana_conv_group_bytes(channels, window_taps(l)),
                      pass * groups * tile.rows * groups_of(tile.columns));
}

static double clearing_cycles(const onncc_layer *l, onncc_tile tile, int32_t channels)
{
    int32_t pitch = pitch_of(l->x.input);
    double rows = (double)channels * fmin(l->y.input, (tile.rows - 1) * l->y.stride + l->y.taps);
    int32_t each = (int32_t)fmin(diana_cleared_rows(pitch), rows);
    double trip = 2.0 * diana_copy_cycles((each - 1) * pitch + DIANA_LANES);
    return l->cleared_columns ? rows * (trip / each + l->cleared_columns * DIANA_CLEAR_CYCLES) : 0;
}

static onncc_cost convolution_cost(const onncc_layer *l, onncc_tile tile)
{
    return on_core(clearing_cycles(l, tile, l->channels) +
                   convolution_cycles(l, tile, l->channels, groups_of(tile.filters)));
}

static onncc_cost diagonal_cost(const onncc_layer *l, onncc_tile tile)
{
    int32_t whole = tile.filters / DIANA_LANES;
    int32_t rest = tile.filters % DIANA_LANES;
    return on_core(clearing_cycles(l, tile, tile.filters) +
                   whole * convolution_cycles(l, tile, DIANA_LANES, 1) +
                   (rest ? convolution_cycles(l, tile, rest, 1) : 0));
}

static onncc_cost each_channel_cost(const onncc_layer *l, onncc_tile tile)
{
    return on_core(clearing_cycles(l, tile, tile.filters) +
                   tile.filters * convolution_cycles(l, tile, 1, 1));
}

static onncc_cost dense_cost(const onncc_layer *l, onncc_tile tile)
{
    double groups = l->variant == DIANA_NARROW_JOBS ? 1 : groups_of(tile.filters);
    double jobs = (double)tile.rows * tile.columns * groups_of(tile.filters) / groups;
    return on_core(jobs * job_cycles(groups * diana_dense_group_bytes(l->channels),
                                     groups * diana_dense_cycles(l->channels)));
}

static onncc_cost add_cost(const onncc_layer *l, onncc_tile tile)
{
    (void)l;
    return on_core(DIANA_JOB_CYCLES +
                   (double)tile.filters * tile.rows * diana_add_cycles(pitch_of(tile.columns)));
}

/* Every job writes sixteen planes for each group. */

static size_t plane_bytes(onncc_tile tile)
{
    return (size_t)tile.rows * (size_t)pitch_of(tile.columns);
}

static size_t spare_planes(const onncc_layer *l, onncc_tile tile)
{
    return (size_t)(pitch_of(l->filters) - l->filters) * plane_bytes(tile);
}

static size_t fifteen_planes(const onncc_layer *l, onncc_tile tile)
{
    (void)l;
    return (DIANA_LANES - 1) * plane_bytes(tile);
}

/* Packing. Each word's bytes are reversed. */

static void put_bias(const onncc_layer *l, int32_t filter, uint8_t *data, ptrdiff_t first,
                     ptrdiff_t step, int bytes)
{
    for (int i = 0; i < bytes; i++)
        data[(first + i * step) ^ 3] =
            (uint8_t)(l->rescales[filter].offset >> diana_min(8 * i, 63));
}

/* One filter of a group [channel][tap][lane], whose biases follow as four planes of bytes. It reads
 * `count` of the group's channels from `first` on. */
static void put_lane(const onncc_layer *l, int32_t filter, uint8_t *group, int32_t channels,
                     int32_t lane, int32_t first, int32_t count)
{
    ptrdiff_t taps = window_taps(l);
    const int8_t *weights = l->weights + filter * taps * count;
    for (ptrdiff_t i = 0; i < taps * count; i++)
        group[(((first + i % count) * taps + i / count) * DIANA_LANES + lane) ^ 3] =
            (uint8_t)weights[i];
    put_bias(l, filter, group, channels * taps * DIANA_LANES + lane, DIANA_LANES, 4);
}

static size_t group_bytes(const onncc_layer *l, int32_t channels)
{
    return (size_t)diana_conv_group_bytes(channels, window_taps(l));
}

static size_t convolution_bytes(const onncc_layer *l, int32_t filters)
{
    return (size_t)groups_of(filters) * group_bytes(l, l->channels);
}

static void pack_convolution(const onncc_layer *l, int32_t first, int32_t filters, void *block)
{
    for (int32_t f = 0; f < filters; f++)
        put_lane(l, first + f, (uint8_t *)block + convolution_bytes(l, f - f % DIANA_LANES),
                 l->channels, f % DIANA_LANES, 0, l->channels);
}

static size_t diagonal_bytes(const onncc_layer *l, int32_t filters)
{
    return (size_t)(filters / DIANA_LANES) * group_bytes(l, DIANA_LANES) +
           (filters % DIANA_LANES ? group_bytes(l, filters % DIANA_LANES) : 0);
}

static void pack_diagonal(const onncc_layer *l, int32_t first, int32_t filters, void *block)
{
    for (int32_t f = 0; f < filters; f++) {
        int32_t lane = f % DIANA_LANES;
        put_lane(l, first + f, (uint8_t *)block + diagonal_bytes(l, f - lane),
                 diana_min(filters - f + lane, DIANA_LANES), lane, lane, 1);
    }
}

static size_t shared_bytes(const onncc_layer *l, int32_t filters)
{
    (void)filters;
    return group_bytes(l, DIANA_LANES);
}

static void pack_shared(const onncc_layer *l, int32_t first, int32_t filters, void *block)
{
    (void)filters;
    pack_diagonal(l, first, DIANA_LANES, block);
}

/* Four channels share a group, and each job starts one word further into it. So the last reads
 * three words too many. */
static size_t each_channel_bytes(const onncc_layer *l, int32_t filters)
{
    return (size_t)diana_divide_up(filters, 4) * group_bytes(l, 1) + DIANA_LANES;
}

static void pack_each_channel(const onncc_layer *l, int32_t first, int32_t filters, void *block)
{
    for (int32_t f = 0; f < filters; f++)
        put_lane(l, first + f, (uint8_t *)block + (size_t)(f / 4) * group_bytes(l, 1), 1, f % 4 * 4,
                 0, 1);
}

static size_t dense_bytes(const onncc_layer *l, int32_t filters)
{
    return (size_t)groups_of(filters) * (size_t)diana_dense_group_bytes(l->channels);
}

/* [sixteen channels][filter][channel], and then sixteen bytes for each bias. */
static void pack_dense(const onncc_layer *l, int32_t first, int32_t filters, void *block)
{
    for (int32_t f = 0; f < filters; f++) {
        ptrdiff_t lane = f % DIANA_LANES;
        uint8_t *group = (uint8_t *)block + dense_bytes(l, f - (int32_t)lane);
        const int8_t *weights = l->weights + (ptrdiff_t)(first + f) * l->channels;
        for (ptrdiff_t c = 0; c < l->channels; c++)
            group[(c / 16 * 256 + lane * 16 + c % 16) ^ 3] = (uint8_t)weights[c];
        put_bias(l, first + f, group, (pitch_of(l->channels) + lane) * DIANA_LANES, 1, 16);
    }
}

void describe_digital(onncc_platform *platform, bool as_match, bool yields)
{
    static const onncc_arithmetic shifts = {
        sizeof(onncc_arithmetic), .weight_bits = 8, .product_bits = 32, .max_shift = 31,
        .input_bits = 8,          .result_bits = 8, .rectified_bits = 7};
    static const onncc_array planes = {
        sizeof(onncc_array), .planar = true,   .multiple = DIANA_LANES,
        .swapped = true,     .max_taps = 7,    .max_stride = 2,
        .max_padding = 6,    .odd_taps = true, .equal_sides = true};
    static const onncc_array vectors = {sizeof(onncc_array), .multiple = DIANA_LANES,
                                        .swapped = true, .max_taps = 1, .max_stride = 1};
    const onncc_tile pass = {1, DIANA_LANES, DIANA_LANES};
    int variant = yields ? YIELDS : 0;
    const char *(*conditions)(const onncc_layer *) = as_match ? refuses_as_match : refuses;
    const onncc_pattern patterns[] = {
        {sizeof(onncc_pattern), "convolution", ONNCC_CONVOLUTION, variant, &shifts, pass,
         conditions, convolution_cost, NULL, convolution_bytes, pack_convolution, "diana_convolve",
         &planes, spare_planes},
        {sizeof(onncc_pattern), "diagonal depthwise", ONNCC_DEPTHWISE, 0, &shifts, pass, conditions,
         diagonal_cost, NULL, diagonal_bytes, pack_diagonal, "diana_convolve_diagonal", &planes,
         spare_planes},
        {sizeof(onncc_pattern), "shared depthwise", ONNCC_DEPTHWISE, DIANA_SHARED_GROUP, &shifts,
         pass, refuses_unless_alike, diagonal_cost, NULL, shared_bytes, pack_shared,
         "diana_convolve_diagonal", &planes, spare_planes},
        {sizeof(onncc_pattern), "depthwise", ONNCC_DEPTHWISE, 0, &shifts,
         (onncc_tile){1, DIANA_LANES, 4}, NULL, each_channel_cost, NULL, each_channel_bytes,
         pack_each_channel, "diana_convolve_each", &planes, fifteen_planes},
        {sizeof(onncc_pattern), "dense", ONNCC_CONVOLUTION, as_match ? DIANA_NARROW_JOBS : variant,
         &shifts, (onncc_tile){1, 1, DIANA_LANES}, refuses, dense_cost, NULL, dense_bytes,
         pack_dense, "diana_dense", &vectors},
        {sizeof(onncc_pattern), "add", ONNCC_RESCALE, 0, &shifts, (onncc_tile){1, 1, 1}, NULL,
         add_cost, .compute = "diana_add", &planes}};
    onncc_platform_add_module(platform, &(onncc_module){sizeof(onncc_module), "digital",
                                                        ONNCC_INPUTS | ONNCC_RESULT,
                                                        .setup = "diana_start_layer"});
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        onncc_platform_add_pattern(platform, &patterns[i]);
}
