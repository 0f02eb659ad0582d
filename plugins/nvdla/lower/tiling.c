/* Fits a convolution to the convolution buffer, whose banks hold its whole input and its weights.
 *
 * Every share of the banks is tried. The input is cut into rows, and into columns if need be.
 * Weights either stream through for each tile, or stay while all the tiles pass, some kernels at a
 * time. */
#include <math.h>

#include "lower.h"

/* The firmware's time for a hardware layer, which the cycle model leaves out. */
enum { OP_CYCLES = 600 };
/* Even where it hides behind the computing, traffic takes energy and the host's bandwidth. */
#define TRAFFIC_WEIGHT 0.25
/* The MAC array reloads its weights for each stripe of this many pixels. */
enum { STRIPE = 16 };
/* Ways to cut the columns that are tried, after the first one that fits. */
enum { MORE_CUTS = 4 };

slice slice_of(const workload *w, bool of_columns, int32_t index, int32_t count)
{
    onncc_axis axis = of_columns ? w->x : w->y;
    onncc_axis pool = !w->pool ? whole_axis(axis.output) : of_columns ? w->pool->x : w->pool->y;
    slice s = {(int32_t)((int64_t)index * pool.output / count)};
    s.count = (int32_t)(((int64_t)index + 1) * pool.output / count) - s.first;
    s.sums = reach_of(pool, s.first, s.count);
    s.inputs = reach_of(axis, s.sums.first, s.sums.count);
    return s;
}

int64_t slice_entries(const lowering *c, const workload *w, stretch columns)
{
    int64_t pixel = (int64_t)w->lanes * dla_precision_bytes(c->precision);
    return w->is_image
               ? dla_image_entries(c->config, columns.before + columns.count + columns.after, pixel)
               : dla_feature_entries(c->config, columns.count, pixel);
}

int32_t merged_rows(const lowering *c, const workload *w)
{
    int32_t merged = w->is_image && c->config->is_full ? 4 : 1;
    while (merged > 1 && (merged * w->lanes * most(w->x.taps, w->x.stride) > c->config->atomic_c ||
                          merged / 2 >= w->y.taps))
        merged /= 2;
    return merged;
}

/* One axis in so many tiles. */
typedef struct {
    int32_t tiles, narrowest;
    stretch widest; /* of the inputs */
    double inputs, sums, results;
} cut;

static cut cut_axis(const workload *w, bool of_columns, int32_t tiles)
{
    cut made = {tiles, INT32_MAX};
    for (int32_t i = 0; i < tiles; i++) {
        slice s = slice_of(w, of_columns, i, tiles);
        made.narrowest = (int32_t)least(made.narrowest, least(s.count, s.sums.count));
        made.widest = s.inputs.count > made.widest.count ? s.inputs : made.widest;
        made.inputs += s.inputs.count;
        made.sums += s.sums.count;
        made.results += s.count;
    }
    return made;
}

static int32_t outputs_along(const workload *w, bool of_columns)
{
    return slice_of(w, of_columns, 0, 1).count;
}

/* The fewest tiles of no more than so many rows. It has no tiles if there are none. */
static cut cut_rows(const workload *w, int64_t rows)
{
    int32_t limit = outputs_along(w, false);
    int32_t low = 1;
    int32_t high = 1;
    for (; cut_axis(w, false, high).widest.count > rows; high = (int32_t)least(2 * high, limit)) {
        if (high == limit)
            return (cut){0};
        low = high + 1;
    }
    while (low < high) {
        int32_t middle = (low + high) / 2;
        if (cut_axis(w, false, middle).widest.count > rows)
            low = middle + 1;
        else
            high = middle;
    }
    return cut_axis(w, false, high);
}

static int64_t kernel_bytes(const lowering *c, const workload *w)
{
    return (int64_t)w->lanes * w->y.taps * w->x.taps * dla_precision_bytes(c->precision);
}

static double atom_bytes(const lowering *c, int32_t lanes)
{
    return (double)dla_ceil(lanes, c->lanes) * c->config->atom;
}

static double weighed(const lowering *c, double compute, double traffic, double ops)
{
    double moving = traffic / c->config->bus_bytes;
    return fmax(compute, moving) + TRAFFIC_WEIGHT * moving + OP_CYCLES * ops;
}

static double compute_cycles(const lowering *c, const workload *w, cut rows, cut columns)
{
    double pixels = rows.sums * columns.sums;
    double steps = w->is_image
                       ? (double)(dla_ceil((int64_t)w->lanes * w->x.taps, c->config->atomic_c) *
                                  dla_ceil(w->y.taps, merged_rows(c, w)))
                       : (double)dla_ceil(w->lanes, c->config->atomic_c) * w->y.taps * w->x.taps;
    double multiplying = (double)dla_ceil(w->kernels, c->lanes) * steps *
                         fmax(pixels, (double)STRIPE * rows.tiles * columns.tiles);
    double finishing = pixels * (double)dla_round_up(w->kernels, c->lanes) / w->sdp_rate;
    return fmax(fmax(multiplying, finishing),
                w->pool ? pixels * atom_bytes(c, w->kernels) / c->config->pdp_rate : 0);
}

static double cost_of(const lowering *c, const workload *w, tiling t, cut rows, cut columns)
{
    const dla_config *config = c->config;
    double tiles = (double)rows.tiles * columns.tiles;
    /* SDP and PDP take any cube of one pixel to be packed. */
    if (tiles > 1 && rows.narrowest * columns.narrowest == 1 && t.kernels > c->lanes)
        return INFINITY;
    int64_t room =
        (int64_t)(config->banks - t.data_banks) * config->bank_entries * config->entry_bytes;
    bool stays = t.kernels * kernel_bytes(c, w) <= room;
    double chunks = (double)dla_ceil(w->kernels, t.kernels);
    double weights = (double)(w->kernels * kernel_bytes(c, w)) * (stays ? 1 : tiles);
    double pixel =
        w->is_image ? w->lanes * dla_precision_bytes(c->precision) : atom_bytes(c, w->lanes);
    double traffic = weights + rows.inputs * columns.inputs * pixel * (tiles > 1 ? chunks : 1) +
                     rows.results * columns.results * atom_bytes(c, w->kernels);
    /* With room for only one group of kernels, the next cannot load meanwhile. */
    bool stalls = w->kernels > c->lanes && 2 * c->lanes * kernel_bytes(c, w) > room;
    return weighed(c,
                   compute_cycles(c, w, rows, columns) +
                       (stalls ? TRAFFIC_WEIGHT * weights / config->bus_bytes : 0),
                   traffic, tiles * chunks * (w->pool ? 3 : 2));
}

static void try_cut(const lowering *c, const workload *w, int32_t weight_banks, cut rows,
                    cut columns, tiling *best)
{
    int64_t room = (int64_t)weight_banks * c->config->bank_entries * c->config->entry_bytes;
    int64_t staying = room / kernel_bytes(c, w) / c->lanes * c->lanes;
    int64_t entries = slice_entries(c, w, columns.widest) * rows.widest.count;
    const int64_t choices[] = {w->kernels, staying && staying < w->kernels ? staying : w->kernels,
                               least(w->kernels, c->lanes)};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        tiling t = {rows.tiles, columns.tiles, (int32_t)choices[i],
                    (int32_t)dla_ceil(entries, c->config->bank_entries)};
        t.cost = cost_of(c, w, t, rows, columns);
        *best = t.cost < best->cost ? t : *best;
    }
}

static void try_banks(const lowering *c, const workload *w, int32_t weight_banks, tiling *best)
{
    int64_t capacity = (int64_t)(c->config->banks - weight_banks) * c->config->bank_entries;
    int32_t limit = w->is_image ? 1 : outputs_along(w, true);
    int32_t tiles = w->pool
                        ? (int32_t)dla_ceil(w->pool->x.output,
                                            dla_pool_band_width(w->pool->y.taps, w->pool->y.stride))
                        : 1;
    for (int tried = 0; tiles <= limit && tried <= MORE_CUTS;
         tiles = tiles == limit ? limit + 1 : (int32_t)least(tiles + tiles / 4 + 1, limit)) {
        cut columns = cut_axis(w, true, tiles);
        int64_t entries = most(slice_entries(c, w, columns.widest), 1);
        cut rows = entries > c->config->max_slice_entries
                       ? (cut){0}
                       : cut_rows(w, least(capacity / entries, DLA_MAX_RELEASE));
        if (!rows.tiles)
            continue;
        try_cut(c, w, weight_banks, rows, columns, best);
        tried += rows.tiles == 1 ? MORE_CUTS + 1 : 1;
    }
}

tiling choose_tiling(const lowering *c, const workload *w)
{
    tiling best = {.cost = INFINITY};
    int64_t bytes = kernel_bytes(c, w);
    int64_t enough = least(dla_weight_banks(c->config, w->kernels * bytes), c->config->banks - 1);
    if (bytes > DLA_MAX_KERNEL_BYTES || w->lanes > DLA_MAX_SIDE)
        return best;
    for (int64_t banks = dla_weight_banks(c->config, least(w->kernels, c->lanes) * bytes);
         banks <= enough; banks++)
        try_banks(c, w, (int32_t)banks, &best);
    return best;
}

double pooling_cost(const lowering *c, const layer *pool, int32_t lanes)
{
    double read = (double)pool->y.input * pool->x.input * atom_bytes(c, lanes);
    return weighed(c, read / c->config->pdp_rate,
                   read + (double)area_of(pool->result) * atom_bytes(c, lanes), 1);
}
