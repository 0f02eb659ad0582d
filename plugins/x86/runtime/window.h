/* Layers that treat each channel by itself: depthwise convolution and pooling. An item is one row
 * of the output, and each pixel is computed a few vectors of channels at a time. */
#ifndef X86_WINDOW_H
#define X86_WINDOW_H

#include <math.h>

#include "state.h"
#include "vector.h"

#define WINDOW_VECTORS 4

typedef struct {
    ptrdiff_t first, count;
} tap_range;

/* The taps of a window that starts at `start` which fall between 0 and `limit`. */
INLINE tap_range taps_inside(const x86_axis *axis, ptrdiff_t start, ptrdiff_t limit)
{
    if (start >= 0 && start + (axis->taps - 1) * axis->dilation < limit)
        return (tap_range){0, axis->taps};
    ptrdiff_t first = start < 0 ? x86_divide_up(-start, axis->dilation) : 0;
    ptrdiff_t end =
        start < limit ? x86_min(axis->taps, x86_divide_up(limit - start, axis->dilation)) : 0;
    return (tap_range){first, end > first ? end - first : 0};
}

INLINE ptrdiff_t taps_counted(const x86_axis *axis, ptrdiff_t start)
{
    return taps_inside(axis, start + axis->counted_before,
                       axis->counted_before + axis->input + axis->counted_after)
        .count;
}

typedef struct {
    ptrdiff_t input, weights,
        output;              /* offsets of the first tap inside the image, and of the result */
    ptrdiff_t rows, columns; /* of taps */
    float scale;
} pixel_window;

/* `lanes` channels in each of `vectors` vectors, from `channel` on. */
INLINE void reduce_window(const x86_window *layer, const x86_window_data *data,
                          const pixel_window *w, ptrdiff_t channel, const x86_window_kind kind,
                          const int vectors, ptrdiff_t lanes)
{
    const ptrdiff_t channels = layer->channels;
    vec totals[WINDOW_VECTORS];
    FOR_UNROLLED (int v = 0; v < vectors; v++)
        totals[v] = kind == X86_DEPTHWISE ? load(data->bias + channel + v * LANES, lanes)
                                          : splat(kind == X86_MAX_POOL ? -INFINITY : 0);
    for (ptrdiff_t y = 0; y < w->rows; y++) {
        ptrdiff_t from = w->input + y * layer->y.dilation * layer->x.input * channels + channel;
        ptrdiff_t weight = w->weights + y * layer->x.taps * channels + channel;
        for (ptrdiff_t x = 0; x < w->columns;
             x++, from += layer->x.dilation * channels, weight += channels) {
            FOR_UNROLLED (int v = 0; v < vectors; v++) {
                vec next = load(data->input + from + v * LANES, lanes);
                totals[v] =
                    kind == X86_DEPTHWISE
                        ? multiply_add(next, load(data->weights + weight + v * LANES, lanes),
                                       totals[v])
                    : kind == X86_MAX_POOL ? larger(totals[v], next)
                                           : totals[v] + next;
            }
        }
    }
    FOR_UNROLLED (int v = 0; v < vectors; v++) {
        ptrdiff_t at = w->output + channel + v * LANES;
        vec result = kind == X86_AVG_POOL ? totals[v] * w->scale : totals[v];
        if (data->residual)
            result += load(data->residual + at, lanes);
        store(data->output + at, clamp(result, splat(layer->min), splat(layer->max)), lanes);
    }
}

INLINE void window_rows(const x86_window_work *work, ptrdiff_t first, ptrdiff_t end,
                        const x86_window_kind kind)
{
    /* Copies, so that the compiler knows that no store changes them. */
    const x86_window layer = *work->layer;
    const x86_window_data data = *work->data;
    for (ptrdiff_t row = first; row < end; row++) {
        ptrdiff_t top = row % layer.y.output * layer.y.stride - layer.y.before;
        tap_range ys = taps_inside(&layer.y, top, layer.y.input);
        ptrdiff_t line = row / layer.y.output * layer.y.input + top + ys.first * layer.y.dilation;
        for (ptrdiff_t x = 0; x < layer.x.output; x++) {
            ptrdiff_t left = x * layer.x.stride - layer.x.before;
            tap_range xs = taps_inside(&layer.x, left, layer.x.input);
            ptrdiff_t counted = kind == X86_AVG_POOL
                                    ? taps_counted(&layer.y, top) * taps_counted(&layer.x, left)
                                    : 0;
            pixel_window w = {(line * layer.x.input + left + xs.first * layer.x.dilation) *
                                  layer.channels,
                              (ys.first * layer.x.taps + xs.first) * layer.channels,
                              (row * layer.x.output + x) * layer.channels,
                              ys.count,
                              xs.count,
                              counted ? 1 / (float)counted : 1};
            ptrdiff_t channel = 0;
            for (; channel + WINDOW_VECTORS * LANES <= layer.channels;
                 channel += WINDOW_VECTORS * LANES)
                reduce_window(&layer, &data, &w, channel, kind, WINDOW_VECTORS, LANES);
            for (; channel < layer.channels; channel += LANES)
                reduce_window(&layer, &data, &w, channel, kind, 1, layer.channels - channel);
        }
    }
}

static TARGET void depthwise_task(const void *work, ptrdiff_t first, ptrdiff_t end)
{
    window_rows(work, first, end, X86_DEPTHWISE);
}

static TARGET void max_pool_task(const void *work, ptrdiff_t first, ptrdiff_t end)
{
    window_rows(work, first, end, X86_MAX_POOL);
}

static TARGET void avg_pool_task(const void *work, ptrdiff_t first, ptrdiff_t end)
{
    window_rows(work, first, end, X86_AVG_POOL);
}

#endif
