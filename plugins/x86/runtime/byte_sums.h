/* The arithmetic of the window kernels, for bytes, under the names of float_sums.h. It is exact:
 * every product is added in 32 bits. The sums are stored as they are, near by, and narrowed in a
 * loop of their own, which has the registers for its tables.
 *
 * The file that includes this defines STAGED_CELL, the types of a product and the five functions on
 * them, and what narrow.h needs. */
#ifndef X86_BYTE_SUMS_H
#define X86_BYTE_SUMS_H

#include "narrow.h"

#define CELL 1
#define MAX_PENDING 3584

typedef bits lanes;

/* Less the zero point, so that padding can be skipped. */
INLINE lanes load_cells(const x86_prologue *how, const char *from, ptrdiff_t count)
{
    return (load_bytes(from, count) ^ how->flip) - how->zero;
}

INLINE int converts_cells(const x86_prologue *how)
{
    return how->flip || how->zero;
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

typedef struct {
    bits sums[MAX_PENDING / LANES];
} pending;

INLINE x86_sink begin_block(const x86_sink *sink, pending *room, ptrdiff_t columns)
{
    x86_sink first = *sink;
    first.finish = x86_plain_sink(NULL, 0).finish;
    first.residual = NULL;
    first.output = (char *)room;
    first.output_pitch = x86_round_up(columns, LANES) * X86_WORD;
    return first;
}

INLINE void finish(const x86_sink *sink, lanes *totals, const int rows, const int vectors,
                   ptrdiff_t valid, ptrdiff_t count)
{
    (void)count;
    char *to = sink->output;
    const ptrdiff_t pitch = sink->output_pitch;
    FOR_VALID_ROWS (to += pitch)
        FOR_UNROLLED (int v = 0; v < vectors; v++)
            store(to + v * VECTOR_BYTES, (vec)totals[row * vectors + v]);
}

INLINE void end_block(const x86_sink *sink, pending *room, ptrdiff_t rows, ptrdiff_t columns)
{
    narrow_sums(sink, room->sums, rows, columns);
}

typedef uint8_t cell;
#if STAGED_CELL == 1
typedef uint8_t staged;
#else
typedef uint16_t staged;
#endif

INLINE staged staged_from(cell x, int32_t flip)
{
    return (cell)(x ^ flip);
}

#endif
