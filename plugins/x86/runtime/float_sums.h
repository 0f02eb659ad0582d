/* The arithmetic of the window kernels, for floats. byte_sums.h has the same names for integers. */
#ifndef X86_FLOAT_SUMS_H
#define X86_FLOAT_SUMS_H

#include <math.h>

#include "chain.h"

#define CELL 4
#define MAX_PENDING 3584
#define STAGED_CELL 4

/* One number for each channel. */
typedef vec lanes;
/* A product's running sums, one step of its right operand, and one of its left. */
typedef vec sum, factor, term;

INLINE sum start_sum(const int32_t *biases)
{
    return load(biases);
}

INLINE factor load_factor(const char *from)
{
    return load(from);
}

INLINE term load_term(const char *from)
{
    return splat(*(const float *)from);
}

INLINE sum accumulate(sum so_far, term left, factor right)
{
    return multiply_add(left, right, so_far);
}

INLINE lanes total_of(sum x)
{
    return x;
}

INLINE lanes load_cells(const x86_prologue *how, const char *from, ptrdiff_t count)
{
    (void)how;
    return load_some(from, count);
}

INLINE int converts_cells(const x86_prologue *how)
{
    (void)how;
    return 0;
}

INLINE lanes add_weighted(lanes so_far, lanes x, lanes weight)
{
    return multiply_add(x, weight, so_far);
}

INLINE lanes least_cells(const x86_prologue *how)
{
    (void)how;
    return splat(-INFINITY);
}

INLINE lanes larger_cells(lanes a, lanes b)
{
    return larger(a, b);
}

INLINE lanes averaged(lanes total, ptrdiff_t count)
{
    return total * (1 / (float)count);
}

/* Results are made in blocks of at most MAX_PENDING. The kernels `finish` into the sink that
 * begin_block gives, and end_block does the rest while the block is in the nearest cache: for
 * floats, any activation but a clamp. */
typedef struct {
    char unused;
} pending;

INLINE x86_sink begin_block(const x86_sink *sink, pending *room, ptrdiff_t columns)
{
    (void)room, (void)columns;
    return *sink;
}

/* The first `valid` of `rows` rows of `vectors` vectors, the last of which has `count` lanes. */
INLINE void finish(const x86_sink *sink, lanes *totals, const int rows, const int vectors,
                   ptrdiff_t valid, ptrdiff_t count)
{
    const x86_formula f = sink->finish->activation;
    const char *added = sink->residual;
    char *to = sink->output;
    const ptrdiff_t pitch = sink->output_pitch;
    if (added) {
        FOR_VALID_ROWS (added += sink->residual_pitch)
            FOR_UNROLLED (int v = 0; v < vectors; v++)
                totals[row * vectors + v] += v + 1 < vectors
                                                 ? load(added + v * VECTOR_BYTES)
                                                 : load_some(added + v * VECTOR_BYTES, count);
    }
    if (f.function == X86_CLAMP)
        FOR_UNROLLED (int i = 0; i < rows * vectors; i++)
            totals[i] = clamp(totals[i], splat(f.first), splat(f.second));
    FOR_VALID_ROWS (to += pitch) {
        FOR_UNROLLED (int v = 0; v + 1 < vectors; v++)
            store(to + v * VECTOR_BYTES, totals[row * vectors + v]);
        store_some(to + (vectors - 1) * VECTOR_BYTES, totals[(row + 1) * vectors - 1], count);
    }
}

INLINE void end_block(const x86_sink *sink, pending *room, ptrdiff_t rows, ptrdiff_t columns)
{
    (void)room;
    const x86_formula *f = &sink->finish->activation;
    if (f->function <= X86_CLAMP)
        return;
    strided in_place = {(float *)sink->output, sink->output_pitch / CELL};
    sweep(f, &(block){rows, columns, in_place, in_place, in_place, 0});
}

typedef float cell, staged;

INLINE staged staged_from(cell x, int32_t flip)
{
    (void)flip;
    return x;
}

INLINE void stage_scaled(const x86_prologue *how, const x86_pixels *p, ptrdiff_t channels)
{
    const vec min = splat(how->min);
    const vec max = splat(how->max);
    for (ptrdiff_t pixel = 0; pixel < p->pixels; pixel++) {
        const float *from = (const float *)(p->from + pixel * p->pitch);
        float *to = (float *)p->to + pixel * channels;
        ptrdiff_t c = 0;
        for (; c + LANES <= channels; c += LANES)
            store(to + c,
                  clamp(multiply_add(load(from + c), load(p->scales + c), load(p->shifts + c)), min,
                        max));
        if (c < channels)
            store_some(to + c,
                       clamp(multiply_add(load_some(from + c, channels - c),
                                          load_some(p->scales + c, channels - c),
                                          load_some(p->shifts + c, channels - c)),
                             min, max),
                       channels - c);
    }
}

#endif
