/* The two transforms around a Winograd convolution: F(4,3) on the points 0, +-1/sqrt(2), +-sqrt(2)
 * and infinity, which lose less precision than the usual whole numbers, and F(2,3) on 0, +-1 and
 * infinity. Each transform goes down the columns of a tile and then along its rows. */
#ifndef X86_WINOGRAD_H
#define X86_WINOGRAD_H

#include "float_sums.h"

#define MAX_SPAN 6
/* A whole tile fits only in 32 registers. */
#if LANES >= 16
#define FOR_EACH_LINE FOR_UNROLLED
#else
#define FOR_EACH_LINE for
#endif
#define ROOT_2 1.41421356F

INLINE void spread(const vec *d, vec *t, const int size)
{
    if (size == 2) {
        t[0] = d[2] - d[0], t[1] = d[2] + d[1], t[2] = d[2] - d[1], t[3] = d[3] - d[1];
        return;
    }
    vec near_even = multiply_add(d[2], splat(-2), d[4]);
    vec near_odd = multiply_add(d[1], splat(-2), d[3]);
    vec far_even = multiply_add(d[2], splat(-0.5F), d[4]);
    vec far_odd = multiply_add(d[1], splat(-0.5F), d[3]);
    t[0] = multiply_add(d[2], splat(-2.5F), d[0] + d[4]);
    t[1] = multiply_add(near_odd, splat(ROOT_2 / 2), near_even);
    t[2] = multiply_add(near_odd, splat(-ROOT_2 / 2), near_even);
    t[3] = multiply_add(far_odd, splat(ROOT_2), far_even);
    t[4] = multiply_add(far_odd, splat(-ROOT_2), far_even);
    t[5] = multiply_add(d[3], splat(-2.5F), d[1] + d[5]);
}

INLINE void collect(const vec *m, vec *y, const int size)
{
    vec near_even = m[1] + m[2];
    vec near_odd = m[1] - m[2];
    if (size == 2) {
        y[0] = m[0] + near_even, y[1] = near_odd + m[3];
        return;
    }
    vec far_even = m[3] + m[4];
    vec far_odd = m[3] - m[4];
    y[0] = m[0] + near_even + far_even;
    y[1] = multiply_add(far_odd, splat(ROOT_2), near_odd * (ROOT_2 / 2));
    y[2] = multiply_add(far_even, splat(2), near_even * 0.5F);
    y[3] =
        multiply_add(far_odd, splat(2 * ROOT_2), multiply_add(near_odd, splat(ROOT_2 / 4), m[5]));
}

typedef struct {
    ptrdiff_t image, top, left; /* of the tile's first output */
} tile_place;

INLINE tile_place place_of(const x86_window *layer, ptrdiff_t number, const int size)
{
    const ptrdiff_t rows = x86_divide_up(layer->y.output, size);
    const ptrdiff_t columns = x86_divide_up(layer->x.output, size);
    return (tile_place){number / columns / rows, number / columns % rows * size,
                        number % columns * size};
}

/* A bit for each position of a tile that lies inside the input. */
INLINE uint64_t present_in(const x86_window *layer, ptrdiff_t top, ptrdiff_t left, const int size)
{
    uint64_t columns = 0;
    uint64_t present = 0;
    for (int x = 0; x < size + 2; x++)
        columns |= (uint64_t)((size_t)(left + x) < (size_t)layer->x.input) << x;
    for (int y = 0; y < size + 2; y++)
        present |= ((size_t)(top + y) < (size_t)layer->y.input ? columns : 0) << y * (size + 2);
    return present;
}

INLINE void to_tile(const x86_stage *stage, const x86_tiles *tiles, ptrdiff_t number,
                    const int size)
{
    const x86_window *layer = stage->layer;
    const x86_image input = stage->input;
    const tile_place at = place_of(layer, number, size);
    const ptrdiff_t top = at.top - layer->y.before;
    const ptrdiff_t left = at.left - layer->x.before;
    const uint64_t present = present_in(layer, top, left, size);
    const ptrdiff_t corner = (at.image * layer->y.input + top) * input.row_pitch +
                             left * input.pitch + tiles->channel * CELL;
    const ptrdiff_t channels = tiles->channels;
    const ptrdiff_t plane = x86_tile_plane(tiles->end - tiles->first, channels);
    float *first = tiles->data + (number - tiles->first) * x86_round_up(channels, X86_PANEL);
    for (ptrdiff_t c = 0; c < channels; c += LANES) {
        vec half[MAX_SPAN][MAX_SPAN];
        vec d[MAX_SPAN];
        FOR_EACH_LINE (int x = 0; x < size + 2; x++) {
            ptrdiff_t from = corner + x * input.pitch + c * CELL;
            FOR_UNROLLED (int y = 0; y < size + 2; y++, from += input.row_pitch)
                d[y] = __builtin_expect((present >> (y * (size + 2) + x) & 1) != 0, 1)
                           ? load_some(input.data + from, channels - c)
                           : splat(0);
            spread(d, half[x], size);
        }
        float *to = first + c;
        FOR_EACH_LINE (int y = 0; y < size + 2; y++) {
            vec t[MAX_SPAN];
            FOR_UNROLLED (int x = 0; x < size + 2; x++)
                d[x] = half[x][y];
            spread(d, t, size);
            FOR_UNROLLED (int x = 0; x < size + 2; x++)
                store(to + (y * (size + 2) + x) * plane, t[x]);
        }
    }
}

INLINE void from_tile(const x86_stage *stage, const x86_tiles *tiles, ptrdiff_t number,
                      const int size)
{
    const x86_window *layer = stage->layer;
    const tile_place at = place_of(layer, number, size);
    const ptrdiff_t rows = x86_min(size, layer->y.output - at.top);
    const ptrdiff_t columns = x86_min(size, layer->x.output - at.left);
    const ptrdiff_t channels = tiles->channels;
    const ptrdiff_t plane = x86_tile_plane(tiles->end - tiles->first, channels);
    const float *first = tiles->data + (number - tiles->first) * x86_round_up(channels, X86_PANEL);
    const x86_sink corner =
        x86_sink_at(stage, at.image * layer->y.output + at.top, at.left, tiles->channel);
    for (ptrdiff_t c = 0; c < channels; c += LANES) {
        vec half[MAX_SPAN][MAX_SPAN];
        vec m[MAX_SPAN];
        FOR_EACH_LINE (int x = 0; x < size + 2; x++) {
            FOR_UNROLLED (int y = 0; y < size + 2; y++)
                m[y] = load(first + c + (y * (size + 2) + x) * plane);
            collect(m, half[x], size);
        }
        for (int y = 0; y < rows; y++) {
            const x86_sink sink = x86_sink_moved(corner, y * layer->x.output, c);
            vec totals[MAX_SPAN];
            FOR_UNROLLED (int x = 0; x < size + 2; x++)
                m[x] = half[x][y];
            collect(m, totals, size);
            FOR_UNROLLED (int x = 0; x < size; x++)
                totals[x] += load(sink.tables);
            finish(&sink, totals, size, 1, columns, channels - c);
        }
    }
    for (ptrdiff_t y = 0; y < rows; y++) {
        const x86_sink sink = x86_sink_moved(corner, y * layer->x.output, 0);
        end_block(&sink, NULL, columns, channels);
    }
}

KERNEL void to_tiles(const x86_stage *stage, const x86_tiles *tiles)
{
    for (ptrdiff_t number = tiles->first; number < tiles->end; number++) {
        if (stage->layer->method == X86_WINOGRAD_4)
            to_tile(stage, tiles, number, 4);
        else
            to_tile(stage, tiles, number, 2);
    }
}

KERNEL void from_tiles(const x86_stage *stage, const x86_tiles *tiles)
{
    for (ptrdiff_t number = tiles->first; number < tiles->end; number++) {
        if (stage->layer->method == X86_WINOGRAD_4)
            from_tile(stage, tiles, number, 4);
        else
            from_tile(stage, tiles, number, 2);
    }
}

#endif
