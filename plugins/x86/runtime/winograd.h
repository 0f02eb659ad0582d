/* The two transforms around a Winograd convolution: F(4,3) on the points 0, +-1/sqrt(2), +-sqrt(2)
 * and infinity, which lose less precision than the usual whole numbers, and F(2,3) on 0, +-1 and
 * infinity. An item is one tile. Each transform goes down the columns and then along the rows, a
 * block of channels at a time, so that only one line of the tile is being streamed. */
#ifndef X86_WINOGRAD_H
#define X86_WINOGRAD_H

#include "state.h"
#include "vector.h"

#define MAX_SPAN 6
#define CHANNEL_BLOCK 64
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
    ptrdiff_t in_planes,
        plane; /* its offset in each plane of the transformed tensor, and their size */
    ptrdiff_t channel, count; /* the block */
} tile_block;

typedef float half_transformed[MAX_SPAN][MAX_SPAN][CHANNEL_BLOCK];

INLINE void to_tile(const x86_tiles *layer, const tile_block *t, const int size, const int whole)
{
    static const float zeros[CHANNEL_BLOCK];
    half_transformed half;
    vec d[MAX_SPAN];
    vec r[MAX_SPAN];
    for (int x = 0; x < size + 2; x++) {
        const float *from[MAX_SPAN];
        ptrdiff_t column = t->left + x - layer->left;
        FOR_UNROLLED (int y = 0; y < size + 2; y++) {
            ptrdiff_t row = t->top + y - layer->top;
            int present =
                (size_t)row < (size_t)layer->height && (size_t)column < (size_t)layer->width;
            from[y] = present ? layer->input +
                                    ((t->image * layer->height + row) * layer->width + column) *
                                        layer->channels +
                                    t->channel
                              : zeros;
        }
        for (ptrdiff_t c = 0; c < t->count; c += LANES) {
            FOR_UNROLLED (int y = 0; y < size + 2; y++)
                d[y] = load(from[y] + c, whole ? LANES : t->count - c);
            spread(d, r, size);
            FOR_UNROLLED (int y = 0; y < size + 2; y++)
                store(&half[y][x][c], r[y], LANES);
        }
    }
    for (int y = 0; y < size + 2; y++) {
        float *to = layer->output + y * (size + 2) * t->plane + t->in_planes + t->channel;
        for (ptrdiff_t c = 0; c < t->count; c += LANES) {
            FOR_UNROLLED (int x = 0; x < size + 2; x++)
                d[x] = load(&half[y][x][c], LANES);
            spread(d, r, size);
            FOR_UNROLLED (int x = 0; x < size + 2; x++)
                store(to + x * t->plane + c, r[x], whole ? LANES : t->count - c);
        }
    }
}

INLINE void from_tile(const x86_tiles *layer, const tile_block *t, const int size, const int whole)
{
    half_transformed half;
    vec m[MAX_SPAN];
    vec r[MAX_SPAN];
    for (int x = 0; x < size + 2; x++) {
        const float *from = layer->input + x * t->plane + t->in_planes + t->channel;
        for (ptrdiff_t c = 0; c < t->count; c += LANES) {
            FOR_UNROLLED (int y = 0; y < size + 2; y++)
                m[y] = load(from + y * (size + 2) * t->plane + c, whole ? LANES : t->count - c);
            collect(m, r, size);
            FOR_UNROLLED (int y = 0; y < size; y++)
                store(&half[y][x][c], r[y], LANES);
        }
    }
    for (int y = 0; y < size && t->top + y < layer->height; y++) {
        ptrdiff_t at =
            ((t->image * layer->height + t->top + y) * layer->width + t->left) * layer->channels +
            t->channel;
        for (ptrdiff_t c = 0; c < t->count; c += LANES) {
            ptrdiff_t lanes = whole ? LANES : t->count - c;
            FOR_UNROLLED (int x = 0; x < size + 2; x++)
                m[x] = load(&half[y][x][c], LANES);
            collect(m, r, size);
            vec bias = load(layer->bias + t->channel + c, lanes);
            FOR_UNROLLED (int x = 0; x < size; x++) {
                if (t->left + x >= layer->width)
                    break;
                vec sum = r[x] + bias;
                if (layer->residual)
                    sum += load(layer->residual + at + x * layer->channels + c, lanes);
                store(layer->output + at + x * layer->channels + c,
                      clamp(sum, splat(layer->min), splat(layer->max)), lanes);
            }
        }
    }
}

INLINE void transform_block(const x86_tiles *layer, const tile_block *t, const int size)
{
    int whole = t->count % LANES == 0;
    if (layer->bias && whole)
        from_tile(layer, t, size, 1);
    else if (layer->bias)
        from_tile(layer, t, size, 0);
    else if (whole)
        to_tile(layer, t, size, 1);
    else
        to_tile(layer, t, size, 0);
}

static TARGET void tiles_task(const void *work, ptrdiff_t first, ptrdiff_t end)
{
    const x86_tiles layer = *(const x86_tiles *)work;
    for (ptrdiff_t item = first; item < end; item++) {
        tile_block t = {item / layer.columns / layer.rows,
                        item / layer.columns % layer.rows * layer.size,
                        item % layer.columns * layer.size,
                        item * layer.channels,
                        layer.batch * layer.rows * layer.columns * layer.channels,
                        0,
                        0};
        for (; t.channel < layer.channels; t.channel += CHANNEL_BLOCK) {
            t.count = x86_min(CHANNEL_BLOCK, layer.channels - t.channel);
            if (layer.size == 4)
                transform_block(&layer, &t, 4);
            else
                transform_block(&layer, &t, 2);
        }
    }
}

#endif
