/* How much of a window layer is done at a time, and which layers run together as a pipeline. The
 * sizes suit a second-level cache of 512 KiB or more. */
#include <math.h>

#include "window.h"

enum {
    KIB = 1024,
    /* Weights up to this size stay in the cache, and then small pieces of the input do best. Past
     * it, a piece of the input stays there while the weights stream by. */
    RESIDENT_BYTES = 256 * KIB,
    SMALL_PIECE_BYTES = 16 * KIB,
    MIN_PIXELS = 48,
    /* Enough for each weight to be fetched from memory while the one before it is in use. */
    MAX_TILES = 30,
    RING_BYTES = 160 * KIB,
    MAX_PIPELINE_BYTES = 768 * KIB,
};

/* In double, as a huge window might overflow. */
static double piece_scratch(const x86_window *s, int cell)
{
    double bound = (double)s->rows * (double)s->y.taps * (double)s->columns * (double)s->x.taps *
                   (double)s->channels;
    return s->method == X86_DIRECT && bound > 0x1p56 ? INFINITY
                                                     : (double)x86_piece_scratch(s, cell);
}

static ptrdiff_t pixels_per_piece(const x86_window *s, int cell)
{
    const ptrdiff_t pixel_bytes =
        s->channels * cell * x86_min(s->y.taps, s->y.stride) * x86_min(s->x.taps, s->x.stride);
    if (s->method != X86_DIRECT)
        return x86_max(MIN_PIXELS, 2 * SMALL_PIECE_BYTES / (s->channels * cell));
    const bool is_resident = weight_words(s, cell) * X86_WORD <= RESIDENT_BYTES;
    const ptrdiff_t pixels =
        x86_max(MIN_PIXELS, (is_resident ? SMALL_PIECE_BYTES : RESIDENT_BYTES) / pixel_bytes);
    /* Rows that neighbouring pieces share are staged by both. */
    const bool overlaps =
        s->y.taps > s->y.stride && s->x.output * pixel_bytes < 4 * SMALL_PIECE_BYTES;
    return x86_max(pixels, overlaps ? 4 * s->x.output : 0);
}

static double plan_single(x86_window *s, int cell)
{
    if (is_pointwise(s) && s->input_pitch && !s->prologue.has_scales_per_image &&
        s->y.output == s->y.input && s->x.output == s->x.input) {
        s->x.input = s->x.output = output_pixels(s);
        s->batch = s->y.input = s->y.output = 1;
    }
    const ptrdiff_t pixels = x86_tile_size(s) ? MAX_TILES : pixels_per_piece(s, cell);
    if (x86_tile_size(s)) {
        s->rows = 1;
        s->columns =
            x86_min(pixels, s->batch * x86_tiles_along(s, &s->y) * x86_tiles_along(s, &s->x));
    } else {
        s->columns = s->x.output <= 2 * pixels || s->averages_rows ? s->x.output : pixels;
        s->rows =
            s->columns < s->x.output ? 1 : x86_min(s->y.output, x86_divide_up(pixels, s->columns));
    }
    while (s->rows * s->columns > 1 && piece_scratch(s, cell) > X86_MAX_SCRATCH)
        *(s->rows > 1 ? &s->rows : &s->columns) /= 2;
    return piece_scratch(s, cell);
}

/* From the last stage back, each keeps the rows that one band of the next reads. */
static double plan_pipeline(layer *l)
{
    double rings = 0;
    double staging = 0;
    for (ptrdiff_t i = l->stage_count - 1; i >= 0; i--) {
        x86_window *s = &l->stages[i];
        const ptrdiff_t row_bytes = s->x.input * all_channels(s) * input_cell(l) * s->y.stride;
        s->columns = s->x.output;
        s->rows = x86_min(s->y.output, x86_max(1, RING_BYTES / 2 / row_bytes));
        if (i + 1 < l->stage_count) {
            s->ring = x86_min(x86_reach(&s[1].y, s[1].rows), s->y.output);
            s->rows = x86_min(s->ring, i ? s->rows : x86_max(1, 16 * MIN_PIXELS / s->columns));
            rings += (double)x86_ring_bytes(s);
        }
        staging = fmax(staging, piece_scratch(s, input_cell(l)));
    }
    return rings + staging;
}

double plan_pieces(layer *l)
{
    for (int i = 0; i < l->stage_count; i++)
        l->stages[i].chunk = l->stages[i].method < X86_DEPTHWISE
                                 ? x86_chunk_for(l->stages[i].filters)
                                 : X86_MAX_CHUNK;
    return l->stage_count == 1 ? plan_single(l->stages, input_cell(l)) : plan_pipeline(l);
}

static bool can_follow(layer *first, const layer *next)
{
    const x86_window *before = last_stage(first);
    const x86_window *s = next->stages;
    if (first->stage_count == X86_MAX_STAGES || next->stage_count > 1 ||
        first->operands[RESIDUAL] || x86_tile_size(before) || s->prologue.is_scaled ||
        input_cell(first) != input_cell(next) || s->batch != before->batch ||
        s->y.input != before->y.output || s->x.input != before->x.output ||
        all_channels(s) != all_filters(before) || s->y.output < 4 ||
        s->y.taps * s->y.dilation > s->y.input / 2)
        return false;
    ptrdiff_t words = weight_words(s, input_cell(next));
    for (int i = 0; i < first->stage_count; i++)
        words += weight_words(&first->stages[i], input_cell(first));
    const bool is_large =
        s->y.input * s->x.input * all_channels(s) * input_cell(next) >= LARGE_IMAGE_BYTES;
    if (words * X86_WORD > RESIDENT_BYTES)
        return false;
    if (s->method >= X86_DEPTHWISE)
        return is_large;
    if (before->method >= X86_DEPTHWISE)
        return is_pointwise(s) && (is_large || first->stage_count == 2);
    /* A layer that widens had better start the next pipeline. */
    return is_pointwise(s) && is_large && all_filters(s) <= all_channels(s);
}

onncc_outcome form_pipelines(onncc_job *job, onncc_node *node)
{
    layer next;
    layer l;
    if (!onncc_option_bool(job, "fuse") || !read_layer(node, &next))
        return ONNCC_UNCHANGED;
    onncc_node *producer = sole_producer(next.operands[IMAGE], "x86.window");
    if (!read_layer(producer, &l) || !can_follow(&l, &next))
        return ONNCC_UNCHANGED;
    l.operands[WEIGHTS + 2 * l.stage_count] = next.operands[WEIGHTS];
    l.operands[TABLES + 2 * l.stage_count] = next.operands[TABLES];
    l.stages[l.stage_count++] = next.stages[0];
    l.operands[RESIDUAL] = next.operands[RESIDUAL];
    l.result = next.result;
    l.macs += next.macs;
    layer planned = l;
    if (plan_pieces(&planned) > MAX_PIPELINE_BYTES)
        return ONNCC_UNCHANGED;
    onncc_builder *b = onncc_builder_before(node);
    onncc_builder_absorb(b, producer);
    onncc_node_replace(node, build_layer(b, &l));
    onncc_node_drop(producer);
    onncc_stat_add(job, "pipelined_layers", l.stage_count == 2 ? 2 : 1);
    return ONNCC_CHANGED;
}
