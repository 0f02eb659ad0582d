/* Sharing a window layer among threads. A single layer is cut into pieces. Several run as a
 * pipeline over bands of rows, with what lies between them in rings that stay in the second-level
 * cache. */
#include "state.h"

typedef struct {
    x86_stage stages[X86_MAX_STAGES];
    int stage_count;
    /* The rectangle of pixels or tiles, its cuts, and the cuts of its chunks. */
    ptrdiff_t images, height, width, chunks;
    ptrdiff_t row_blocks, column_blocks, parts;
} plan;

static x86_image image_of(const void *data, ptrdiff_t pitch, ptrdiff_t width)
{
    return (x86_image){(char *)data, pitch, pitch * width, PTRDIFF_MAX};
}

static x86_stage bind(const x86_window_kernels *kernels, const x86_windows *all, int number)
{
    const x86_window *layer = &all->stages[number];
    const ptrdiff_t cell = layer->finish.cell;
    return (x86_stage){
        kernels,
        layer,
        image_of(all->input, x86_max(layer->input_pitch, 1) * kernels->cell, layer->x.input),
        image_of(number + 1 == all->stage_count ? all->residual : NULL,
                 layer->residual_pitch * cell, layer->x.output),
        image_of(all->output, layer->output_pitch * cell, layer->x.output),
        all->weights[number],
        all->tables[number],
        all->scales,
        all->shifts};
}

static ptrdiff_t chunks_of(const x86_window *layer)
{
    return layer->groups * x86_divide_up(layer->filters, layer->chunk);
}

static double cycles_of(const x86_stage *stage)
{
    const x86_window *layer = stage->layer;
    ptrdiff_t steps = layer->method < X86_DEPTHWISE ? x86_steps(layer, stage->kernels->cell)
                                                    : 2 * layer->y.taps * layer->x.taps;
    return (double)(layer->batch * layer->y.output * layer->x.output + 4) * (double)steps *
           (double)(layer->groups * x86_divide_up(layer->filters, X86_PANEL));
}

/* Single layers */

static ptrdiff_t cut(ptrdiff_t whole, ptrdiff_t pieces, ptrdiff_t number)
{
    return (ptrdiff_t)((int64_t)whole * number / pieces);
}

static void run_pieces(const void *work, ptrdiff_t first, ptrdiff_t end, void *scratch)
{
    const plan *p = work;
    for (ptrdiff_t item = first; item < end; item++) {
        ptrdiff_t x = item % p->column_blocks;
        ptrdiff_t y = item / p->column_blocks % p->row_blocks;
        ptrdiff_t rest = item / p->column_blocks / p->row_blocks;
        ptrdiff_t part = rest / p->images;
        x86_piece piece = {rest % p->images,
                           cut(p->height, p->row_blocks, y),
                           cut(p->height, p->row_blocks, y + 1),
                           cut(p->width, p->column_blocks, x),
                           cut(p->width, p->column_blocks, x + 1),
                           cut(p->chunks, p->parts, part),
                           cut(p->chunks, p->parts, part + 1)};
        x86_run_piece(p->stages, &piece, scratch);
    }
}

/* Threads divide whichever is larger, the weights or the input, and each reads all of the other. */
static void share_among(plan *p, ptrdiff_t threads)
{
    const x86_window *layer = p->stages[0].layer;
    const ptrdiff_t pixels = p->images * p->height * p->width;
    const ptrdiff_t filters =
        layer->method < X86_DEPTHWISE ? layer->filters * layer->y.taps * layer->x.taps : 0;
    const int chunks_divide = p->chunks % threads == 0 || p->chunks >= 4 * threads;
    const ptrdiff_t blocks = p->images * p->row_blocks * p->column_blocks;
    if (pixels < 6 * threads || (chunks_divide && blocks < 4 * threads &&
                                 filters > 2 * layer->batch * layer->y.output * layer->x.output)) {
        p->parts = x86_min(p->chunks, threads);
    } else if (p->height > 1 && p->column_blocks == 1) {
        p->row_blocks = x86_min(p->height, x86_round_up(p->row_blocks, threads));
        p->parts = x86_min(p->chunks, x86_divide_up(threads, p->images * p->row_blocks));
    } else if (p->height == 1) {
        p->column_blocks = x86_min(p->width, x86_round_up(p->column_blocks, threads));
    }
}

static void run_single(x86_state *state, plan *p, double cycles, void *scratch)
{
    const x86_window *layer = p->stages[0].layer;
    if (x86_tile_size(layer)) {
        p->width =
            p->images * x86_tiles_along(layer, &layer->y) * x86_tiles_along(layer, &layer->x);
        p->images = p->height = 1;
    }
    p->chunks = chunks_of(layer);
    p->row_blocks = x86_divide_up(p->height, layer->rows);
    p->column_blocks = x86_divide_up(p->width, layer->columns);
    p->parts = 1;
    if (x86_threads_for(state, cycles) > 1)
        share_among(p, state->threads);
    x86_parallel(state,
                 (x86_job){run_pieces, p, p->parts * p->images * p->row_blocks * p->column_blocks,
                           cycles, scratch});
}

/* Pipelines */

typedef struct {
    x86_stage stages[X86_MAX_STAGES];
    ptrdiff_t done[X86_MAX_STAGES]; /* the next row of each */
    ptrdiff_t image;
    char *scratch;
} pipeline;

static ptrdiff_t first_row_read(const x86_window *layer, ptrdiff_t row)
{
    return x86_max(0, row * layer->y.stride - layer->y.before);
}

static ptrdiff_t rows_before_wrap(const x86_image *image, ptrdiff_t row)
{
    return image->ring - row % image->ring;
}

/* Computes a stage's rows up to `end`, pulling from the stages before it as it goes. A product
 * reads and writes rows that are neighbours, so it stops where a ring wraps. */
static void advance(pipeline *p, int number, ptrdiff_t end)
{
    const x86_stage *stage = &p->stages[number];
    const x86_window *layer = stage->layer;
    while (p->done[number] < end) {
        ptrdiff_t top = p->done[number];
        ptrdiff_t rows = x86_min(layer->rows, end - top);
        if (layer->method == X86_DIRECT) {
            rows =
                x86_min(rows, rows_before_wrap(&stage->output, p->image * layer->y.output + top));
            rows = x86_min(rows, rows_before_wrap(&stage->input, p->image * layer->y.input + top));
        }
        if (number > 0)
            advance(p, number - 1,
                    x86_min(layer->y.input, x86_reach(&layer->y, top + rows) - layer->y.before));
        x86_run_piece(
            stage, &(x86_piece){p->image, top, top + rows, 0, layer->x.output, 0, chunks_of(layer)},
            p->scratch);
        p->done[number] += rows;
    }
}

/* An item is a stretch of the last stage's rows. Rows that two stretches read are computed twice.
 */
static void run_bands(const void *work, ptrdiff_t first, ptrdiff_t end, void *scratch)
{
    const plan *whole = work;
    const int last = (int)x86_max(0, whole->stage_count - 1);
    pipeline p = {.scratch = scratch};
    for (int i = 0; i <= last; i++) {
        p.stages[i] = whole->stages[i];
        if (i > 0)
            p.stages[i].input = p.stages[i - 1].output;
        if (i < last) {
            p.stages[i].output.data = p.scratch;
            p.stages[i].output.ring = p.stages[i].layer->ring;
            p.scratch += x86_ring_bytes(p.stages[i].layer);
        }
    }
    for (ptrdiff_t item = first; item < end; item++) {
        p.image = item / whole->row_blocks;
        p.done[last] = cut(whole->height, whole->row_blocks, item % whole->row_blocks);
        for (int i = last; i > 0; i--)
            p.done[i - 1] = first_row_read(p.stages[i].layer, p.done[i]);
        advance(&p, last, cut(whole->height, whole->row_blocks, item % whole->row_blocks + 1));
    }
}

void x86_run_windows(x86_state *state, const x86_window_kernels *kernels, const x86_windows *layer)
{
    const x86_window *last = &layer->stages[layer->stage_count - 1];
    plan p = {.stage_count = layer->stage_count,
              .images = last->batch,
              .height = last->y.output,
              .width = last->x.output};
    double cycles = 0;
    for (int i = 0; i < layer->stage_count; i++) {
        p.stages[i] = bind(kernels, layer, i);
        cycles += cycles_of(&p.stages[i]);
    }
    if (layer->stage_count == 1) {
        run_single(state, &p, cycles, layer->scratch);
        return;
    }
    p.row_blocks = p.images % state->threads ? x86_min(p.height, state->threads) : 1;
    x86_parallel(state, (x86_job){run_bands, &p, p.images * p.row_blocks, cycles, layer->scratch});
}
