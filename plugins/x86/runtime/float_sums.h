/* The arithmetic of the window kernels, for floats. byte_sums.h has the same names for integers. */
#ifndef X86_FLOAT_SUMS_H
#define X86_FLOAT_SUMS_H

#include <math.h>

#include "chain.h"

#define CELL 4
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
    return count == LANES && __builtin_constant_p(count) ? load(from) : load_some(from, count);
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

/* The first `valid` of `rows` rows of `vectors` vectors, the last of which has `count` lanes. Only
 * a clamp is applied here: activate does the others, while the output is still in the nearest
 * cache. */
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

INLINE void activate(const x86_sink *sink, ptrdiff_t rows, ptrdiff_t columns)
{
    const x86_formula *f = &sink->finish->activation;
    if (f->function <= X86_CLAMP)
        return;
    strided in_place = {(float *)sink->output, sink->output_pitch / CELL};
    sweep(f, &(block){rows, columns, in_place, in_place, in_place, 0});
}

KERNEL void stage(const x86_window *layer, const x86_pixels *given)
{
    const x86_pixels p = *given;
    const x86_prologue how = layer->prologue;
    const ptrdiff_t channels = layer->channels;
    float *to = (float *)p.to;
    if (!p.from) {
        __builtin_memset(to, 0, (size_t)(p.pixels * channels) * CELL);
    } else if (p.channel_pitch != CELL) {
        x86_copy_plane(p.to, p.from, (x86_run){p.pixels, p.pitch / CELL, channels},
                       (x86_run){channels, p.channel_pitch / CELL, 1}, CELL);
    } else if (p.pitch == channels * CELL && !how.is_scaled) {
        __builtin_memcpy(to, p.from, (size_t)(p.pixels * p.pitch));
    } else {
        for (ptrdiff_t pixel = 0; pixel < p.pixels; pixel++, to += channels) {
            const float *from = (const float *)(p.from + pixel * p.pitch);
            for (ptrdiff_t c = 0; c < channels; c += LANES) {
                vec x = load_some(from + c, channels - c);
                if (how.is_scaled)
                    x = clamp(multiply_add(x, load_some(p.scales + c, channels - c),
                                           load_some(p.shifts + c, channels - c)),
                              splat(how.min), splat(how.max));
                store_some(to + c, x, channels - c);
            }
        }
    }
}

#endif
