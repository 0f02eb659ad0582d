/* The arithmetic of the window kernels, for bytes, under the names of float_sums.h. It is exact:
 * every product is added in 32 bits, and rescaled in 64.
 *
 * The file that includes this defines STAGED_CELL, the types of a product and the five functions on
 * them, and these:
 *   load_bytes, store_bytes   between bytes and lanes, unsigned, as load_some and store_some
 *   store_halves              all the lanes, as 16 bits each
 *   add_pairs                 adds to each lane the products of its two signed halves
 *   upper_words               (x * multiplier + offset) >> 32, with offsets in the planes' form
 *   larger_bits, smaller_bits */
#ifndef X86_BYTE_SUMS_H
#define X86_BYTE_SUMS_H

#include "vector.h"

#define CELL 1

typedef bits lanes;

/* Less the zero point, so that padding can be skipped. */
INLINE lanes load_cells(const x86_prologue *how, const char *from, ptrdiff_t count)
{
    return (load_bytes(from, count) ^ how->flip) - how->zero;
}

/* The upper half of a weight is zero. */
INLINE lanes add_weighted(lanes so_far, lanes x, lanes weight)
{
    return add_pairs(so_far, x, weight);
}

INLINE lanes least_cells(const x86_prologue *how)
{
    return splat_bits(-how->zero);
}

INLINE lanes larger_cells(lanes a, lanes b)
{
    return larger_bits(a, b);
}

/* Integers have sums and no averages. */
INLINE lanes averaged(lanes total, ptrdiff_t count)
{
    (void)count;
    return total;
}

INLINE bits narrowed(const x86_narrowing *n, bits x)
{
    return smaller_bits(larger_bits(x, splat_bits(n->min)), splat_bits(n->max)) + n->zero;
}

INLINE bits added(const x86_addition *a, bits x, bits y)
{
    bits pairs = x | (y ^ a->flip) << 16;
    bits low = add_pairs(splat_bits(a->low_offset), pairs, splat_bits(a->low));
    bits high = add_pairs((low >> 16) + a->high_offset, pairs, splat_bits(a->high));
    return narrowed(&a->narrowing, high >> splat_bits(a->shift));
}

INLINE void rescale(const x86_sink *sink, lanes *totals, const int rows, const int vectors)
{
    const x86_narrowing n = sink->finish->narrowing;
    FOR_UNROLLED (int v = 0; v < vectors; v++) {
        const int32_t *tables = sink->tables + v * LANES;
        const ptrdiff_t odd = (sink->filter + v * LANES) & 1 ? sink->plane : 0;
        const int32_t *even_offsets = tables + X86_EVEN_OFFSETS * sink->plane + odd;
        const int32_t *odd_offsets = tables + X86_ODD_OFFSETS * sink->plane - odd + 1;
        const bits shifts = (bits)load(tables + X86_SHIFTS * sink->plane);
        FOR_UNROLLED (int i = v; i < rows * vectors; i += vectors)
            totals[i] = narrowed(&n, upper_words(totals[i], tables + X86_MULTIPLIERS * sink->plane,
                                                 even_offsets, odd_offsets) >>
                                         shifts);
    }
}

INLINE void finish(const x86_sink *sink, lanes *totals, const int rows, const int vectors,
                   ptrdiff_t valid, ptrdiff_t count)
{
    const char *from = sink->residual;
    char *to = sink->output;
    const ptrdiff_t pitch = sink->output_pitch;
    if (sink->finish->rescales)
        rescale(sink, totals, rows, vectors);
    if (from) {
        const x86_addition a = sink->finish->addition;
        FOR_VALID_ROWS (from += sink->residual_pitch)
            FOR_UNROLLED (int v = 0; v < vectors; v++)
                totals[row * vectors + v] =
                    added(&a, totals[row * vectors + v],
                          load_bytes(from + v * LANES, v + 1 < vectors ? LANES : count));
    }
    if (sink->finish->cell == CELL)
        FOR_VALID_ROWS (to += pitch)
            FOR_UNROLLED (int v = 0; v < vectors; v++)
                store_bytes(to + v * LANES, totals[row * vectors + v],
                            v + 1 < vectors ? LANES : count);
    else
        FOR_VALID_ROWS (to += pitch)
            FOR_UNROLLED (int v = 0; v < vectors; v++)
                store_some(to + v * VECTOR_BYTES, (vec)totals[row * vectors + v],
                           v + 1 < vectors ? LANES : count);
}

INLINE void activate(const x86_sink *sink, ptrdiff_t rows, ptrdiff_t columns)
{
    (void)sink, (void)rows, (void)columns;
}

#if STAGED_CELL == 1
typedef uint8_t staged;
#else
typedef uint16_t staged;
#endif

/* Whole vectors only, of which the last overlaps the one before. */
INLINE void stage_run(staged *to, const char *from, ptrdiff_t count, int32_t flip)
{
    for (ptrdiff_t next = 0; next < count; next += LANES) {
        ptrdiff_t i = x86_min(next, count - LANES);
        if (STAGED_CELL == 1)
            store_bytes(to + i, load_bytes(from + i, LANES) ^ flip, LANES);
        else
            store_halves(to + i, load_bytes(from + i, LANES) ^ flip);
    }
}

KERNEL void stage(const x86_window *layer, const x86_pixels *given)
{
    const x86_pixels p = *given;
    const x86_prologue how = layer->prologue;
    const ptrdiff_t channels = layer->channels;
    const ptrdiff_t run = p.channel_pitch != CELL ? 1
                          : p.pitch == channels   ? p.pixels * channels
                                                  : channels;
    staged *to = (staged *)p.to;
    if (!p.from) {
        for (ptrdiff_t i = 0; i < p.pixels * channels; i++)
            to[i] = (staged)how.zero;
    } else if (run < LANES || run < channels) {
        for (ptrdiff_t c = 0; c < channels; c++)
            FOR_UNROLLED_BY_4 (ptrdiff_t pixel = 0; pixel < p.pixels; pixel++)
                to[pixel * channels + c] =
                    (staged)((uint8_t)p.from[pixel * p.pitch + c * p.channel_pitch] ^ how.flip);
    } else {
        for (ptrdiff_t i = 0; i * run < p.pixels * channels; i++) {
            if (STAGED_CELL == 1 && !how.flip)
                __builtin_memcpy(to + i * run, p.from + i * p.pitch, (size_t)run);
            else
                stage_run(to + i * run, p.from + i * p.pitch, run, how.flip);
        }
    }
}

#endif
