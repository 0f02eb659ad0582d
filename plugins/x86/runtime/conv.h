/* Convolution as a matrix product that reads the image in place. A tile is up to TILE_ROWS output
 * pixels by one panel of filters; it stays in registers from the bias to the clamp. */
#ifndef X86_CONV_H
#define X86_CONV_H

#include "state.h"
#include "vector.h"

#define PANEL_VECTORS (X86_PANEL / LANES)

typedef struct {
    int rows;
    ptrdiff_t first_pixel;
    /* Each pixel's window: its top left corner, which may lie in the padding, and its offset. */
    ptrdiff_t top[TILE_ROWS], left[TILE_ROWS], offset[TILE_ROWS];
    /* Neighbouring taps that are one run of memory for every pixel are taken as one. */
    ptrdiff_t x_steps, run;
    int is_inside;
} tile;

/* Tiles differ in height by one at most, so that none is left with too few sums to fill the pipes.
 */
INLINE void locate_tile(const x86_window_work *work, ptrdiff_t set, ptrdiff_t number, tile *t)
{
    const x86_window *layer = work->layer;
    ptrdiff_t first = number * work->pixels / work->tiles;
    t->rows = (int)((number + 1) * work->pixels / work->tiles - first);
    t->first_pixel = set * work->pixels + first;
    ptrdiff_t x = t->first_pixel % layer->x.output;
    ptrdiff_t y = t->first_pixel / layer->x.output % layer->y.output;
    ptrdiff_t image = t->first_pixel / layer->x.output / layer->y.output;
    int inside_x = 1;
    int inside_y = 1;
    for (int row = 0; row < t->rows; row++) {
        ptrdiff_t top = t->top[row] = y * layer->y.stride - layer->y.before;
        ptrdiff_t left = t->left[row] = x * layer->x.stride - layer->x.before;
        t->offset[row] = ((image * layer->y.input + top) * layer->x.input + left) * layer->groups *
                         layer->channels;
        inside_x &= left >= 0 && left + (layer->x.taps - 1) * layer->x.dilation < layer->x.input;
        inside_y &= top >= 0 && top + (layer->y.taps - 1) * layer->y.dilation < layer->y.input;
        if (++x == layer->x.output && (x = 0, ++y == layer->y.output))
            y = 0, image++;
    }
    int merges = inside_x && layer->x.dilation == 1 && layer->groups == 1;
    t->x_steps = merges ? 1 : layer->x.taps;
    t->run = merges ? layer->x.taps * layer->channels : layer->channels;
    t->is_inside = inside_x && inside_y;
}

typedef struct {
    const float *input, *weights, *bias;
    ptrdiff_t column, width; /* of the panel in an output pixel */
    /* The tiles that share some weights each fetch a part of the next ones from memory meanwhile.
     */
    uintptr_t ahead, ahead_step;
} panel;

INLINE void accumulate(vec (*sums)[PANEL_VECTORS], const float *const *pixels, const float *weights,
                       ptrdiff_t run, uintptr_t *ahead, uintptr_t ahead_step, const int rows)
{
    FOR_UNROLLED_TWICE (ptrdiff_t k = 0; k < run; k++, weights += X86_PANEL) {
        vec factors[PANEL_VECTORS];
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may point past the weights */
        __builtin_prefetch((const void *)(*ahead += ahead_step), 0, 2);
        FOR_UNROLLED (int v = 0; v < PANEL_VECTORS; v++)
            factors[v] = load(weights + v * LANES, LANES);
        FOR_UNROLLED (int row = 0; row < rows; row++) {
            vec pixel = splat(pixels[row][k]);
            FOR_UNROLLED (int v = 0; v < PANEL_VECTORS; v++)
                sums[row][v] = multiply_add(pixel, factors[v], sums[row][v]);
        }
    }
}

/* The rare panel that is not full leaves its sums here, to keep the common path short. */
static __attribute__((noinline)) TARGET void
finish_narrow(const x86_window_work *work, const vec *sums, ptrdiff_t at, int rows, ptrdiff_t width)
{
    const x86_window *layer = work->layer;
    for (int row = 0; row < rows; row++, at += layer->groups * layer->filters) {
        for (ptrdiff_t done = 0; done < width; done += LANES) {
            vec sum = sums[row * PANEL_VECTORS + done / LANES];
            if (work->data->residual)
                sum += load(work->data->residual + at + done, width - done);
            store(work->data->output + at + done, clamp(sum, splat(layer->min), splat(layer->max)),
                  width - done);
        }
    }
}

INLINE void finish(const x86_window_work *work, const tile *t, const panel *p,
                   vec (*sums)[PANEL_VECTORS], const int rows)
{
    ptrdiff_t stride = work->layer->groups * work->layer->filters;
    ptrdiff_t at = t->first_pixel * stride + p->column;
    if (p->width < X86_PANEL) {
        vec spilled[TILE_ROWS * PANEL_VECTORS];
        FOR_UNROLLED (int i = 0; i < rows * PANEL_VECTORS; i++)
            spilled[i] = sums[i / PANEL_VECTORS][i % PANEL_VECTORS];
        finish_narrow(work, spilled, at, rows, p->width);
        return;
    }
    const float *residual = work->data->residual;
    float *output = work->data->output + at;
    vec min = splat(work->layer->min);
    vec max = splat(work->layer->max);
    if (residual)
        FOR_UNROLLED (int row = 0; row < rows; row++)
            FOR_UNROLLED (int v = 0; v < PANEL_VECTORS; v++)
                sums[row][v] += load(residual + at + row * stride + v * LANES, LANES);
    FOR_UNROLLED (int row = 0; row < rows; row++)
        FOR_UNROLLED (int v = 0; v < PANEL_VECTORS; v++)
            store(output + row * stride + v * LANES, clamp(sums[row][v], min, max), LANES);
}

INLINE void compute_tile(const x86_window_work *work, const tile *t, const panel *p, const int rows)
{
    const x86_window *layer = work->layer;
    const float *weights = p->weights;
    uintptr_t ahead = p->ahead;
    vec sums[TILE_ROWS][PANEL_VECTORS];
    FOR_UNROLLED (int row = 0; row < rows; row++)
        FOR_UNROLLED (int v = 0; v < PANEL_VECTORS; v++)
            sums[row][v] = load(p->bias + v * LANES, LANES);
    for (ptrdiff_t y = 0; y < layer->y.taps * layer->y.dilation; y += layer->y.dilation) {
        for (ptrdiff_t x = 0; x < t->x_steps * layer->x.dilation; x += layer->x.dilation) {
            ptrdiff_t shift = (y * layer->x.input + x) * layer->groups * layer->channels;
            const float *pixels[TILE_ROWS];
            FOR_UNROLLED (int row = 0; row < rows; row++) {
                int present = t->is_inside || ((size_t)(t->top[row] + y) < (size_t)layer->y.input &&
                                               (size_t)(t->left[row] + x) < (size_t)layer->x.input);
                pixels[row] = present ? p->input + (t->offset[row] + shift) : work->data->zeros;
            }
            accumulate(sums, pixels, weights, t->run, &ahead, p->ahead_step, rows);
            weights += t->run * X86_PANEL;
        }
    }
    finish(work, t, p, sums, rows);
}

static __attribute__((noinline)) TARGET void run_tile(const x86_window_work *work, const tile *t,
                                                      const panel *p)
{
    FOR_UNROLLED (int rows = TILE_ROWS; rows > 0; rows--)
        if (t->rows == rows)
            compute_tile(work, t, p, rows);
}

/* Panels `first` up to `end` of one block of tiles. */
INLINE void run_block(const x86_window_work *work, ptrdiff_t plane, ptrdiff_t block,
                      ptrdiff_t first, ptrdiff_t end)
{
    const x86_window *layer = work->layer;
    ptrdiff_t depth = layer->y.taps * layer->x.taps * layer->channels;
    ptrdiff_t group = plane % layer->groups;
    ptrdiff_t first_tile = block * work->tiles / work->blocks;
    ptrdiff_t end_tile = (block + 1) * work->tiles / work->blocks;
    /* With one tile to a block, all the tiles share all of a plane's panels. */
    int resident = work->blocks == work->tiles;
    ptrdiff_t step =
        x86_divide_up(X86_PANEL * sizeof(float), resident ? work->tiles : end_tile - first_tile);
    ptrdiff_t lead = depth * X86_PANEL * (ptrdiff_t)sizeof(float) * (resident ? work->panels : 1);
    tile t = {0};
    for (ptrdiff_t number = first; number < end; number++) {
        panel p = {work->data->input + group * layer->channels,
                   work->data->weights + (plane * work->panels + number) * depth * X86_PANEL,
                   work->data->bias + (group * work->panels + number) * X86_PANEL,
                   group * layer->filters + number * X86_PANEL,
                   layer->filters - number * X86_PANEL,
                   0,
                   (uintptr_t)step};
        for (ptrdiff_t i = first_tile; i < end_tile; i++) {
            ptrdiff_t share =
                x86_min((resident ? i : i - first_tile) * step, X86_PANEL * sizeof(float));
            p.ahead = (uintptr_t)p.weights + (uintptr_t)(lead + share * depth);
            if (!t.rows || end_tile - first_tile > 1)
                locate_tile(work, plane / layer->groups, i, &t);
            run_tile(work, &t, &p);
        }
    }
}

static TARGET void conv_task(const void *argument, ptrdiff_t first, ptrdiff_t end)
{
    const x86_window_work *work = argument;
    for (ptrdiff_t block = first / work->panels; block * work->panels < end; block++) {
        ptrdiff_t start = block * work->panels;
        run_block(work, block / work->blocks, block % work->blocks,
                  first > start ? first - start : 0, x86_min(end - start, work->panels));
    }
}

#endif
