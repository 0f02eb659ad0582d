/* The kernels of the cluster's eight workers. Each takes a share of one tile, which lies in L1. A
 * word may be loaded from the last channels of a pixel; the bytes past them are never used. */
#include "gap9.h"
#include "integer.h"
#include "simd.h"

typedef struct {
    const k_tile *tile;
    void *extra;
    const k_rescale *rescales;
} work;

typedef struct {
    int32_t first, end;
} share;

static share share_of(int32_t items, int32_t part, int32_t parts)
{
    int32_t each = gap9_divide_up(items, parts);
    return (share){gap9_min(part * each, items), gap9_min((part + 1) * each, items)};
}

static share own_share(int32_t items)
{
    GAP9_SPEND(GAP9_CORE_CYCLES);
    return share_of(items, (int32_t)pi_core_id(), GAP9_CORES);
}

static void fork_team(void (*kernel)(void *), work w)
{
    for (int i = 0; i < K_OPERANDS; i++)
        GAP9_CHECK_L1(w.tile->blocks[i].data,
                      w.tile->blocks[i].box.count[0] * w.tile->blocks[i].strides[0]);
    pi_cl_team_fork(GAP9_CORES, kernel, &w);
}

static void run_tile(void (*kernel)(void *), const k_tile *tile)
{
    GAP9_SPEND(GAP9_TILE_CYCLES);
    fork_team(kernel, (work){tile, NULL, NULL});
}

static int32_t pixels_of(const k_tile *tile)
{
    return tile->box.count[K_Y] * tile->box.count[K_X];
}

/* A pixel of the result, counted within the tile. */
typedef struct {
    int32_t top, left; /* of its window */
    uint8_t *result;
} pixel;

static pixel pixel_at(const k_tile *tile, int32_t number)
{
    const k_nest *n = tile->nest;
    int32_t y = tile->box.first[K_Y] + number / tile->box.count[K_X];
    int32_t x = tile->box.first[K_X] + number % tile->box.count[K_X];
    GAP9_SPEND(GAP9_PIXEL_CYCLES);
    return (pixel){y * n->y.stride - n->y.before, x * n->x.stride - n->x.before,
                   k_block_at(&tile->blocks[K_RESULT], y, x, tile->box.first[K_FILTER])};
}

static int is_inside(const k_nest *n, int32_t y, int32_t x)
{
    return (uint32_t)y < (uint32_t)n->y.input && (uint32_t)x < (uint32_t)n->x.input;
}

static void store(const k_nest *n, uint8_t *results, int32_t index, uint64_t scaled, int32_t shift)
{
    int64_t result = k_finish(scaled, shift, &n->narrowing);
    int32_t bytes = n->operands[K_RESULT].bytes;
    GAP9_SPEND(GAP9_RESCALE_CYCLES);
    if (bytes == 1)
        results[index] = (uint8_t)result;
    for (int32_t i = 0; bytes > 1 && i < bytes; i++)
        results[index * bytes + i] = (uint8_t)(result >> 8 * i);
}

/* A layer's narrowing in words. `is_simple` if it rounds down to a byte. */
typedef struct {
    int32_t is_simple, zero, lowest, highest; /* the bounds are from before the zero is added */
} narrowing;

static narrowing narrowing_of(const k_nest *n)
{
    const k_requantise_params *p = &n->narrowing;
    return (narrowing){n->operands[K_RESULT].bytes == 1 && p->rounding == K_DOWN &&
                           p->zero == (int16_t)p->zero,
                       (int32_t)p->zero, (int32_t)((uint32_t)p->min - (uint32_t)p->zero),
                       (int32_t)((uint32_t)p->max - (uint32_t)p->zero)};
}

#define INLINED static inline __attribute__((always_inline))

INLINED void finish(const k_nest *n, narrowing to, uint8_t *results, int32_t index, int32_t sum,
                    const k_rescale *r)
{
    uint64_t scaled = (uint64_t)((int64_t)sum * r->multiplier) + (uint64_t)r->offset;
    int32_t high = (int32_t)(scaled >> 32);
    int32_t low = (int32_t)scaled;
    if (__builtin_expect(!to.is_simple || (!(r->shift & 32) && high != low >> 31), 0)) {
        store(n, results, index, scaled, r->shift);
        return;
    }
    int32_t result = (r->shift & 32 ? high : low) >> (r->shift & 31);
    GAP9_SPEND(GAP9_RESCALE_CYCLES);
    results[index] = (uint8_t)(to.zero + gap9_clamp(result, to.lowest, to.highest));
}

/* Convolutions */

static int32_t depth_of(const k_nest *n)
{
    return n->y.taps * n->x.taps * n->channels;
}

/* These two return where they end. The last word may overlap the one before it. */
INLINED uint8_t *copy(uint8_t *to, const uint8_t *from, int32_t count)
{
    uint8_t *end = to + count;
    if (count >= 4) {
        *(gap9_word *)(end - 4) = gap9_word_at(from + count - 4);
        for (; to < end - 4; to += 4, from += 4)
            *(gap9_word *)to = gap9_word_at(from);
        return end;
    }
    while (to != end)
        *to++ = *from++;
    return end;
}

INLINED uint8_t *pad(uint8_t *to, int32_t count, uint8_t padding)
{
    uint8_t *end = to + count;
    for (; end - to >= 4; to += 4)
        *(gap9_word *)to = padding * GAP9_EVERY_BYTE;
    while (to != end)
        *to++ = padding;
    return end;
}

/* What gathering needs of a tile, few enough to stay in registers. */
typedef struct {
    const k_tile *tile;
    const uint8_t *origin;
    ptrdiff_t row, pixel, tap_row;
    int32_t rows, run_bytes;
    uint32_t tops,
        lefts; /* a window that starts below these is one run in each row, with no padding */
} window_shape;

INLINED window_shape shape_of(const k_tile *tile)
{
    const k_nest *n = tile->nest;
    const k_block *in = &tile->blocks[K_INPUT];
    int32_t tops = n->y.input - (n->y.taps - 1) * n->y.dilation;
    int32_t lefts = n->x.dilation == 1 ? n->x.input - n->x.taps + 1 : 0;
    return (window_shape){tile,
                          in->data,
                          in->strides[0],
                          in->strides[1],
                          in->strides[0] * n->y.dilation,
                          n->y.taps,
                          n->x.taps * n->channels,
                          tops > 0 ? (uint32_t)tops : 0,
                          lefts > 0 ? (uint32_t)lefts : 0};
}

/* Without dilation, the taps of a row that are inside the image are one run. */
static void gather_at_edge(const k_tile *tile, int32_t top, int32_t left, uint8_t *to)
{
    const k_nest *n = tile->nest;
    const int32_t run = n->x.dilation == 1 ? n->x.taps : 1;
    for (int32_t row = 0, y = top; row < n->y.taps; row++, y += n->y.dilation) {
        for (int32_t tap = 0, x = left; tap < n->x.taps; tap += run, x += n->x.dilation) {
            int32_t before = x < 0 ? gap9_min(-x, run) : 0;
            int32_t inside =
                is_inside(n, y, x + before) ? gap9_min(run, n->x.input - x) - before : 0;
            GAP9_SPEND(GAP9_EDGE_CYCLES + gap9_copy_cycles(run * n->channels));
            to = pad(to, before * n->channels, n->padding);
            if (inside > 0)
                to = copy(to, k_block_at(&tile->blocks[K_INPUT], y, x + before, 0),
                          inside * n->channels);
            to = pad(to, (run - before - inside) * n->channels, n->padding);
        }
    }
}

/* Returns where the window lies as one run: at `to`, or if `may_stay`, perhaps where it was. */
INLINED const uint8_t *gather_window(const window_shape *s, int32_t top, int32_t left, uint8_t *to,
                                     int may_stay)
{
    if ((uint32_t)top >= s->tops || (uint32_t)left >= s->lefts) {
        gather_at_edge(s->tile, top, left, to);
        return to;
    }
    const int32_t *first = s->tile->blocks[K_INPUT].box.first;
    const uint8_t *from = s->origin + (top - first[0]) * s->row + (left - first[1]) * s->pixel;
    if (may_stay && s->rows == 1)
        return from;
    uint8_t *at = to;
    for (int32_t rows = s->rows; rows > 0; rows--, from += s->tap_row) {
        GAP9_SPEND(gap9_copy_cycles(s->run_bytes));
        at = copy(at, from, s->run_bytes);
    }
    return to;
}

/* The sums of one or two windows with four filters. */
INLINED void dot_four(const uint8_t *const *windows, const int count, const uint8_t *weights,
                      int32_t depth, int32_t (*sums)[4])
{
    int32_t left[4] = {0};
    int32_t right[4] = {0};
    const uint8_t *first = windows[0];
    const uint8_t *second = windows[count - 1];
    GAP9_SPEND(gap9_dot_cycles(depth, count));
#pragma GCC unroll 2
    for (const uint8_t *end = first + depth; first != end; first += 4, second += 4, weights += 16) {
        uint32_t bytes[] = {gap9_word_at(first), gap9_word_at(second)};
        uint32_t words[] = {gap9_word_at(weights), gap9_word_at(weights + 4),
                            gap9_word_at(weights + 8), gap9_word_at(weights + 12)};
#pragma GCC unroll 4
        for (int f = 0; f < 4; f++) {
            left[f] = gap9_dot(bytes[0], words[f], left[f]);
            right[f] = count > 1 ? gap9_dot(bytes[1], words[f], right[f]) : 0;
        }
    }
#pragma GCC unroll 4
    for (int f = 0; f < 4; f++)
        sums[0][f] = left[f], sums[1][f] = right[f];
}

static __attribute__((noinline)) void dot_windows(const uint8_t *const *windows, int count,
                                                  const uint8_t *weights, int32_t depth,
                                                  int32_t (*sums)[4])
{
    if (count == 1)
        dot_four(windows, 1, weights, depth, sums);
    else
        dot_four(windows, 2, weights, depth, sums);
}

static __attribute__((noinline)) void finish_run(const k_nest *n, const narrowing *how,
                                                 uint8_t *results, const int32_t *sums,
                                                 const k_rescale *rescales, int32_t count)
{
    const narrowing to = *how;
    for (int32_t i = 0; i < count; i++)
        finish(n, to, results, i, sums[i], &rescales[i]);
}

/* A block is [fours of filters][fours of the depth][filter][4], and then the rescalings. */
static void convolve(void *argument)
{
    const k_tile *tile = ((const work *)argument)->tile;
    const k_nest *n = tile->nest;
    const int32_t depth = gap9_round_up(depth_of(n), 4);
    const int32_t filters = tile->box.count[K_FILTER];
    const int32_t quads = gap9_divide_up(filters, 4);
    const int32_t pairs = gap9_divide_up(pixels_of(tile), 2);
    const int32_t parts = gap9_filter_shares(pairs);
    const uint8_t *weights = k_tile_weights(tile);
    const k_rescale *rescales = (const void *)(weights + quads * 4 * depth);
    const narrowing to = narrowing_of(n);
    const window_shape shape = shape_of(tile);
    uint8_t *room = (uint8_t *)tile->reserve + pi_core_id() * 2 * (size_t)depth;
    share own = own_share(pairs * parts);
    for (int32_t item = own.first; item < own.end; item++) {
        share own_quads = share_of(quads, item % parts, parts);
        int32_t count =
            own_quads.first < own_quads.end ? gap9_min(2, pixels_of(tile) - item / parts * 2) : 0;
        GAP9_SPEND(GAP9_PAIR_CYCLES);
        const uint8_t *windows[2] = {NULL, NULL};
        uint8_t *results[2] = {NULL, NULL};
        for (int32_t i = 0; i < count; i++) {
            pixel p = pixel_at(tile, item / parts * 2 + i);
            windows[i] = gather_window(&shape, p.top, p.left, room + i * depth, 1);
            results[i] = p.result;
        }
        for (int32_t f = 4 * own_quads.first; count > 0 && f < 4 * own_quads.end; f += 4) {
            int32_t sums[2][4];
            dot_windows(windows, count, weights + f * depth, depth, sums);
            for (int32_t i = 0; i < count; i++)
                finish_run(n, &to, results[i] + f * n->operands[K_RESULT].bytes, sums[i],
                           rescales + f, gap9_min(4, filters - f));
        }
    }
}

static void gather(void *argument)
{
    const work *w = argument;
    const k_box *box = &w->tile->box;
    const k_nest *n = w->tile->nest;
    const window_shape shape = shape_of(w->tile);
    const int32_t depth = depth_of(n);
    const int32_t stride = n->x.stride;
    const int32_t start = box->first[K_X] * stride - n->x.before;
    const int32_t end = start + box->count[K_X] * stride;
    share own = own_share(pixels_of(w->tile));
    pixel p = pixel_at(w->tile, own.first < own.end ? own.first : 0);
    uint8_t *to = (uint8_t *)w->extra + own.first * depth;
    for (int32_t left = own.end - own.first; left > 0; left--, to += depth) {
        GAP9_SPEND(GAP9_WINDOW_CYCLES);
        gather_window(&shape, p.top, p.left, to, 0);
        if ((p.left += stride) == end)
            p.left = start, p.top += n->y.stride;
    }
}

/* Layers that treat each channel by itself. An item is four channels of one pixel. */

typedef enum { MULTIPLY, SUM, LARGEST, RESCALE_SUMS } channel_job;

/* The sums of four channels over a window, or in the first its largest bytes. A dot product with
 * one lane of a word of weights is a multiplication in that lane. */
INLINED void reduce_window(const k_tile *tile, pixel p, int32_t channel, const uint8_t *weights,
                           const channel_job job, int32_t *sums)
{
    const k_nest *n = tile->nest;
    const uint32_t flip = n->flips[0] * GAP9_EVERY_BYTE;
    GAP9_SPEND(gap9_taps_cycles(n->y.taps * n->x.taps, job == MULTIPLY ? GAP9_PRODUCT_TAP_CYCLES
                                                       : job == SUM    ? GAP9_SUM_TAP_CYCLES
                                                                       : GAP9_MAX_TAP_CYCLES));
    const k_block *in = &tile->blocks[K_INPUT];
    const uint32_t padding = n->padding * GAP9_EVERY_BYTE;
    const ptrdiff_t step = in->strides[1] * n->x.dilation;
    const int32_t right = p.left + n->x.taps * n->x.dilation;
    const uint8_t *line = k_block_at(in, p.top, p.left, channel);
    int32_t totals[4] = {0};
    for (int32_t row = 0, y = p.top; row < n->y.taps;
         row++, y += n->y.dilation, line += in->strides[0] * n->y.dilation) {
        const uint32_t width = (uint32_t)y < (uint32_t)n->y.input ? (uint32_t)n->x.input : 0;
        const uint8_t *at = line;
        for (int32_t x = p.left; x < right; x += n->x.dilation, at += step) {
            uint32_t bytes =
                __builtin_expect((uint32_t)x < width, 1) ? gap9_word_at(at) ^ flip : padding;
            uint32_t factors = job == MULTIPLY ? gap9_word_at((weights += 4) - 4) : GAP9_EVERY_BYTE;
            if (job == LARGEST) {
                totals[0] = (int32_t)gap9_larger(bytes, (uint32_t)totals[0]);
                continue;
            }
#pragma GCC unroll 4
            for (int lane = 0; lane < 4; lane++)
                totals[lane] = gap9_dot(bytes, factors & 0xffU << 8 * lane, totals[lane]);
        }
    }
#pragma GCC unroll 4
    for (int lane = 0; lane < 4; lane++)
        sums[lane] = totals[lane];
}

/* A depthwise block is [fours of channels][tap][4], padded to 8 bytes, and then the rescalings. */
INLINED void by_channels(const work *w, const channel_job job)
{
    const k_tile *tile = w->tile;
    const k_nest *n = tile->nest;
    const int32_t channels = tile->box.count[K_FILTER];
    const int32_t quads = gap9_divide_up(channels, 4);
    const int32_t taps = n->y.taps * n->x.taps;
    const uint8_t *weights = job == MULTIPLY ? k_tile_weights(tile) : NULL;
    const k_rescale *rescales =
        weights ? (const void *)(weights + gap9_round_up(quads * taps * 4, 8)) : w->rescales;
    share own = own_share(pixels_of(tile) * quads);
    const narrowing to = narrowing_of(n);
    pixel p = {0};
    for (int32_t item = own.first, first = item % quads * 4; item < own.end;
         item++, first = first + 4 < channels ? first + 4 : 0) {
        int32_t sums[4] = {0};
        p = item == own.first || first == 0 ? pixel_at(tile, item / quads) : p;
        if (job != RESCALE_SUMS)
            reduce_window(tile, p, tile->box.first[K_FILTER] + first,
                          weights ? weights + first * taps : NULL, job, sums);
        for (int32_t lane = 0, c = first; lane < 4 && c < channels; lane++, c++) {
            if (job == LARGEST)
                p.result[c] = (uint8_t)((uint32_t)sums[0] >> 8 * lane) ^ n->flips[0];
            else
                finish(n, to, p.result, c,
                       job == RESCALE_SUMS
                           ? ((const int32_t *)w->extra)[item / quads * channels + c]
                           : sums[lane],
                       job == SUM ? &n->rescale : &rescales[c]);
        }
    }
}

static void multiply_channels(void *argument)
{
    by_channels(argument, MULTIPLY);
}

static void sum_channels(void *argument)
{
    by_channels(argument, SUM);
}

static void pick_largest(void *argument)
{
    by_channels(argument, LARGEST);
}

static void rescale_sums(void *argument)
{
    by_channels(argument, RESCALE_SUMS);
}

/* Element-wise layers, whose tiles are single runs. Shares are of whole words. */

typedef struct {
    const uint8_t *inputs[2];
    uint8_t *results;
    share own;
} run;

static run own_run(const k_tile *tile)
{
    int32_t y = tile->box.first[K_Y];
    int32_t count = tile->box.count[K_Y] * tile->box.count[K_FILTER];
    share words = own_share(gap9_divide_up(count, 4));
    const k_block *second =
        &tile->blocks[tile->nest->operands[K_SECOND].bytes ? K_SECOND : K_INPUT];
    return (run){{k_block_at(&tile->blocks[K_INPUT], y, 0, 0), k_block_at(second, y, 0, 0)},
                 k_block_at(&tile->blocks[K_RESULT], y, 0, 0),
                 {gap9_min(4 * words.first, count), gap9_min(4 * words.end, count)}};
}

static void flip_bytes(run r)
{
    const uint8_t *from = r.inputs[0] + r.own.first;
    uint8_t *to = r.results + r.own.first;
    uint8_t *end = r.results + r.own.end;
    GAP9_SPEND(gap9_copy_cycles(r.own.end - r.own.first));
    for (; end - to >= 4; to += 4, from += 4)
        *(gap9_word *)to = gap9_word_at(from) ^ 128 * GAP9_EVERY_BYTE;
    while (to != end)
        *to++ = *from++ ^ 128;
}

/* The compiler has made every number fit 32 bits, and the result a byte that rounds down. */
static void add_in_words(const k_nest *n, run r)
{
    const int32_t shift = n->rescale.shift;
    const int32_t offset = (int32_t)(n->rescale.offset + n->narrowing.zero * ((int64_t)1 << shift));
    const int32_t multipliers[] = {n->rescale.multiplier, n->second_multiplier};
    const uint32_t flips[] = {n->flips[0] * GAP9_EVERY_BYTE, n->flips[1] * GAP9_EVERY_BYTE};
    const int32_t min = (int32_t)n->narrowing.min;
    const int32_t max = (int32_t)n->narrowing.max;
    GAP9_SPEND((r.own.end - r.own.first) * GAP9_ADD_CYCLES);
    for (int32_t i = r.own.first; i < r.own.end; i += 4) {
        uint32_t left = gap9_word_at(r.inputs[0] + i) ^ flips[0];
        uint32_t right = gap9_word_at(r.inputs[1] + i) ^ flips[1];
        uint8_t spare[4];
        uint8_t *to = r.own.end - i >= 4 ? r.results + i : spare;
#pragma GCC unroll 4
        for (int lane = 0; lane < 4; lane++) {
            int32_t sum =
                gap9_add_product(gap9_add_product(offset, gap9_lane(left, lane), multipliers[0]),
                                 gap9_lane(right, lane), multipliers[1]);
            to[lane] = (uint8_t)gap9_clamp(sum >> shift, min, max);
        }
        if (to == spare)
            copy(r.results + i, spare, r.own.end - i);
    }
}

static void rescale(void *argument)
{
    const k_tile *tile = ((const work *)argument)->tile;
    const k_nest *n = tile->nest;
    run r = own_run(tile);
    if (n->variant == GAP9_FLIP)
        flip_bytes(r);
    else if (n->variant != GAP9_EXACT)
        add_in_words(n, r);
    for (int32_t i = r.own.first; n->variant == GAP9_EXACT && i < r.own.end; i++) {
        int64_t sum = (int64_t)(r.inputs[0][i] ^ n->flips[0]) * n->rescale.multiplier +
                      (int64_t)(r.inputs[1][i] ^ n->flips[1]) * n->second_multiplier;
        GAP9_SPEND(GAP9_ADD_CYCLES);
        store(n, r.results, i, (uint64_t)sum + (uint64_t)n->rescale.offset, n->rescale.shift);
    }
}

static void look_up(void *argument)
{
    const k_tile *tile = ((const work *)argument)->tile;
    const uint8_t *entries = k_tile_weights(tile);
    run r = own_run(tile);
    GAP9_SPEND((r.own.end - r.own.first) * GAP9_LOOKUP_CYCLES);
    for (int32_t i = r.own.first; i < r.own.end; i++)
        r.results[i] = entries[r.inputs[0][i]];
}

/* Each core takes some of the pixels, a channel at a time. */
static void transpose(void *argument)
{
    const k_tile *tile = ((const work *)argument)->tile;
    const ptrdiff_t stride = tile->blocks[K_RESULT].strides[0];
    share own = own_share(tile->box.count[K_Y]);
    int32_t y = tile->box.first[K_Y] + own.first;
    for (int32_t i = 0; own.first < own.end && i < tile->box.count[K_FILTER]; i++) {
        const uint8_t *from =
            k_block_at(&tile->blocks[K_INPUT], tile->box.first[K_FILTER] + i, 0, y);
        uint8_t *to = k_block_at(&tile->blocks[K_RESULT], y, 0, tile->box.first[K_FILTER] + i);
        GAP9_SPEND(gap9_transpose_cycles(own.end - own.first));
        const uint8_t *end = from + (own.end - own.first);
        for (; end - from >= 4; from += 4) {
            uint32_t bytes = gap9_word_at(from);
#pragma GCC unroll 4
            for (int lane = 0; lane < 4; lane++, to += stride)
                *to = (uint8_t)(bytes >> 8 * lane);
        }
        for (; from != end; to += stride)
            *to = *from++;
    }
}

#define TILE_STEP(name, kernel)                  \
    void gap9_cluster_##name(const k_tile *tile) \
    {                                            \
        run_tile(kernel, tile);                  \
    }

TILE_STEP(conv, convolve)
TILE_STEP(depthwise, multiply_channels)
TILE_STEP(max_pool, pick_largest)
TILE_STEP(sum_pool, sum_channels)
TILE_STEP(rescale, rescale)
TILE_STEP(lookup, look_up)
TILE_STEP(transpose, transpose)

void gap9_cluster_gather(const k_tile *tile, uint8_t *windows)
{
    fork_team(gather, (work){tile, windows, NULL});
}

void gap9_cluster_finish(const k_tile *tile, const int32_t *sums, const k_rescale *rescales)
{
    fork_team(rescale_sums, (work){tile, (void *)sums, rescales});
}
