/* Cutting each kind of layer into items for the thread pool, and the layers that only move data. */
#include <string.h>

#include "state.h"

/* What stays in the second-level cache beside the rest: all the weights, or a block of the input.
 */
enum { RESIDENT_BYTES = 192 * 1024, TRANSPOSE_BAND = 16 };

static void run_conv(x86_state *state, x86_window_work *work)
{
    const x86_window *layer = work->layer;
    ptrdiff_t sets = layer->weights_per_image ? layer->batch : 1;
    ptrdiff_t depth = layer->y.taps * layer->x.taps * layer->channels;
    work->pixels = layer->batch / sets * layer->y.output * layer->x.output;
    work->tiles = x86_divide_up(work->pixels, state->kernels->tile_rows);
    work->panels = x86_divide_up(layer->filters, X86_PANEL);
    ptrdiff_t weight_bytes = work->panels * X86_PANEL * depth * (ptrdiff_t)sizeof(float);
    ptrdiff_t pixel_bytes = layer->channels * x86_min(layer->y.taps, layer->y.stride) *
                            x86_min(layer->x.taps, layer->x.stride) * (ptrdiff_t)sizeof(float);
    work->blocks =
        weight_bytes <= RESIDENT_BYTES
            ? work->tiles
            : x86_min(work->tiles, x86_divide_up(work->pixels * pixel_bytes, RESIDENT_BYTES));
    ptrdiff_t planes = sets * layer->groups;
    x86_parallel(state, state->kernels->conv, work, planes * work->blocks * work->panels,
                 planes * work->pixels * work->panels * depth);
}

void x86_run_window(x86_state *state, const x86_window *layer, const x86_window_data *data)
{
    x86_window_work work = {.layer = layer, .data = data};
    const x86_kernels *kernels = state->kernels;
    ptrdiff_t rows = layer->batch * layer->y.output;
    if (layer->kind == X86_CONV)
        run_conv(state, &work);
    else
        x86_parallel(state,
                     layer->kind == X86_DEPTHWISE  ? kernels->depthwise
                     : layer->kind == X86_MAX_POOL ? kernels->max_pool
                                                   : kernels->avg_pool,
                     &work, rows,
                     rows * layer->x.output * layer->channels * layer->y.taps * layer->x.taps / 8);
}

void x86_run_tiles(x86_state *state, const x86_tiles *layer)
{
    ptrdiff_t tiles = layer->batch * layer->rows * layer->columns;
    x86_parallel(state, state->kernels->tiles, layer, tiles,
                 tiles * layer->channels * layer->size * layer->size);
}

void x86_run_chain(x86_state *state, const x86_chain *layer)
{
    x86_parallel(state, state->kernels->chain, layer,
                 x86_divide_up(layer->rows, x86_chain_rows(layer)) * x86_chain_pieces(layer),
                 layer->rows * layer->columns * layer->step_count / 8);
}

void x86_run_rows(x86_state *state, const x86_rows *layer)
{
    x86_parallel(state, state->kernels->rows, layer, layer->rows, layer->rows * layer->columns);
}

/* An item is a band of columns, which become whole rows of the output. */
static void transpose_bands(const void *work, ptrdiff_t first, ptrdiff_t end)
{
    const x86_shuffle *layer = work;
    const ptrdiff_t rows = layer->rows, columns = layer->columns, cell = layer->cell; /* NOLINT */
    ptrdiff_t bands = x86_divide_up(columns, TRANSPOSE_BAND);
    for (ptrdiff_t item = first; item < end; item++) {
        ptrdiff_t column = item % bands * TRANSPOSE_BAND;
        ptrdiff_t width = x86_min(TRANSPOSE_BAND, columns - column);
        const float *from = layer->input + (item / bands * rows * columns + column) * cell;
        float *to = layer->output + (item / bands * columns + column) * rows * cell;
        for (ptrdiff_t row = 0; row < rows; row++, from += columns * cell, to += cell) {
            for (ptrdiff_t i = 0; cell == 1 && i < width; i++)
                to[i * rows] = from[i];
            for (ptrdiff_t i = 0; cell > 1 && i < width; i++)
                memcpy(to + i * rows * cell, from + i * cell, (size_t)cell * sizeof(float));
        }
    }
}

static void pack_panels(const void *work, ptrdiff_t first, ptrdiff_t end)
{
    const x86_shuffle *layer = work;
    ptrdiff_t panels = x86_divide_up(layer->columns, X86_PANEL);
    for (ptrdiff_t item = first; item < end; item++) {
        ptrdiff_t column = item % panels * X86_PANEL;
        size_t bytes = (size_t)x86_min(X86_PANEL, layer->columns - column) * sizeof(float);
        const float *from = layer->input + item / panels * layer->rows * layer->columns + column;
        float *to = layer->output + item * layer->rows * X86_PANEL;
        for (ptrdiff_t row = 0; row < layer->rows; row++, from += layer->columns, to += X86_PANEL) {
            if (bytes == X86_PANEL * sizeof(float))
                memcpy(to, from, X86_PANEL * sizeof(float));
            else
                memcpy(memset(to, 0, X86_PANEL * sizeof(float)), from, bytes);
        }
    }
}

void x86_run_shuffle(x86_state *state, const x86_shuffle *layer)
{
    int packs = layer->kind == X86_PACK;
    x86_parallel(state, packs ? pack_panels : transpose_bands, layer,
                 layer->batch * x86_divide_up(layer->columns, packs ? X86_PANEL : TRANSPOSE_BAND),
                 layer->batch * layer->rows * layer->columns * layer->cell / 2);
}

static ptrdiff_t joined_width(const x86_join *layer)
{
    ptrdiff_t width = 0;
    for (int part = 0; part < layer->part_count; part++)
        width += layer->widths[part];
    return width;
}

static void join_rows(const void *work, ptrdiff_t first, ptrdiff_t end)
{
    const x86_join *layer = work;
    float *to = layer->output + first * joined_width(layer);
    for (ptrdiff_t row = first; row < end; row++) {
        for (int part = 0; part < layer->part_count; part++) {
            ptrdiff_t width = layer->widths[part];
            memcpy(to, layer->parts[part] + row * width, (size_t)width * sizeof(float));
            to += width;
        }
    }
}

void x86_run_join(x86_state *state, const x86_join *layer)
{
    x86_parallel(state, join_rows, layer, layer->rows, layer->rows * joined_width(layer) / 4);
}
