/* From 32-bit sums or pairs of bytes to bytes, exactly as requantise does it in 64 bits.
 *
 * The file that includes this defines these:
 *   load_bytes       unsigned, as load_some
 *   store_narrowed   the first `count` numbers of four vectors
 *   add_pairs        adds to each lane the products of its two signed halves
 *   upper_words      (x * multiplier + (high << 32 | low)) >> 32
 *   larger_bits      signed */
#ifndef X86_NARROW_H
#define X86_NARROW_H

#include "vector.h"

#define NARROWED_VECTORS 4

/* x >> shifts, where x has a half added already. It was a tie if nothing is shifted out, and
 * nothing was `below` it. */
INLINE bits shifted(const x86_narrowing *n, bits x, bits shifts, bits below)
{
    const bits whole = x >> shifts;
    if (__builtin_expect(!n->ties_to_even, 1))
        return whole;
    const bits is_tie = (x == (bits)((unsigned_bits)whole << (unsigned_bits)shifts)) & (below == 0);
    return whole & ~(is_tie & 1);
}

/* The functions on several vectors do each step for all before the next, which keeps more of the
 * processor busy than one long chain after another. The last vector has the rest of `count`. */
#define EACH_VECTOR FOR_UNROLLED (int v = 0; v < vectors; v++)

INLINE void add_run(const x86_addition *a, void *to, const char *x, int32_t x_flip, const char *y,
                    ptrdiff_t count, const int vectors)
{
    bits pairs[NARROWED_VECTORS];
    bits low[NARROWED_VECTORS];
    bits high[NARROWED_VECTORS] = {0};
    EACH_VECTOR
    {
        const ptrdiff_t lanes = v + 1 < vectors ? LANES : count - v * LANES;
        pairs[v] = (load_bytes(x + v * LANES, lanes) << 16 | load_bytes(y + v * LANES, lanes)) ^
                   (x_flip << 16 | a->flip);
    }
    EACH_VECTOR low[v] = add_pairs(splat_bits(a->low_offset), pairs[v], splat_bits(a->low));
    EACH_VECTOR high[v] = add_pairs(splat_bits(a->high_offset), pairs[v], splat_bits(a->high));
    EACH_VECTOR high[v] += low[v] >> 16;
    EACH_VECTOR high[v] = shifted(&a->narrowing, high[v], splat_bits(a->shift), low[v] & 0xffff);
    store_narrowed(to, &a->narrowing, high, count);
}

/* The end of a window layer */

typedef struct {
    bits multipliers, shifts, lows, highs;
} rescaling;

INLINE void rescale_run(const x86_narrowing *n, const rescaling *r, void *to, const bits *sums,
                        ptrdiff_t count, const int vectors)
{
    bits x[NARROWED_VECTORS] = {0};
    EACH_VECTOR x[v] = upper_words(sums[v], r[v].multipliers, r[v].lows, r[v].highs);
    EACH_VECTOR x[v] = shifted(n, x[v], r[v].shifts,
                               (bits)((unsigned_bits)sums[v] * (unsigned_bits)r[v].multipliers +
                                      (unsigned_bits)r[v].lows));
    store_narrowed(to, n, x, count);
}

/* Rows of `vectors` vectors, which have `count` numbers in all, and lie `pitch` vectors apart.
 * Bytes that have yet to meet the residual take the place of their sums. */
INLINE void narrow_rows(x86_sink sink, bits *sums, ptrdiff_t pitch, ptrdiff_t rows, ptrdiff_t count,
                        const int vectors, const int may_tie)
{
    x86_narrowing n = sink.finish->narrowing;
    n.ties_to_even &= may_tie;
    rescaling r[NARROWED_VECTORS];
    EACH_VECTOR
    {
        const int32_t *tables = sink.tables + v * LANES;
        r[v] = (rescaling){(bits)load(tables + X86_MULTIPLIERS * sink.plane),
                           (bits)load(tables + X86_SHIFTS * sink.plane),
                           (bits)load(tables + X86_LOW_OFFSETS * sink.plane),
                           (bits)load(tables + X86_HIGH_OFFSETS * sink.plane)};
    }
    char *to = sink.residual ? (char *)sums : sink.output;
    const ptrdiff_t to_pitch = sink.residual ? pitch * VECTOR_BYTES : sink.output_pitch;
    for (ptrdiff_t row = 0; row < rows; row++)
        rescale_run(&n, r, to + row * to_pitch, sums + row * pitch, count, vectors);
    if (!sink.residual)
        return;
    x86_addition a = sink.finish->addition;
    a.narrowing.ties_to_even &= may_tie;
    for (ptrdiff_t row = 0; row < rows; row++)
        add_run(&a, sink.output + row * sink.output_pitch, to + row * to_pitch, 0,
                sink.residual + row * sink.residual_pitch, count, vectors);
}

/* Whole sums, or the bytes of a pool, which are in their low bits. */
KERNEL void keep_rows(const x86_sink *sink, const bits *sums, ptrdiff_t rows, ptrdiff_t columns)
{
    const x86_narrowing any = {0, UINT8_MAX, 0, 0};
    const int keeps_words = sink->finish->cell == X86_WORD;
    for (ptrdiff_t row = 0; row < rows; row++, sums += x86_divide_up(columns, LANES)) {
        char *to = sink->output + row * sink->output_pitch;
        for (ptrdiff_t i = 0; keeps_words && i < columns; i += LANES)
            store_some(to + i * X86_WORD, (vec)sums[i / LANES], columns - i);
        for (ptrdiff_t i = 0; !keeps_words && i < columns; i += NARROWED_VECTORS * LANES) {
            bits x[NARROWED_VECTORS];
            FOR_UNROLLED (int v = 0; v < NARROWED_VECTORS; v++)
                x[v] = sums[x86_min(i + v * LANES, columns - 1) / LANES] & UINT8_MAX;
            store_narrowed(to + i, &any, x, x86_min(NARROWED_VECTORS * LANES, columns - i));
        }
    }
}

/* Each row of `sums` is whole vectors. */
KERNEL void narrow_sums(const x86_sink *sink, bits *sums, ptrdiff_t rows, ptrdiff_t columns)
{
    if (!sink->finish->rescales) {
        keep_rows(sink, sums, rows, columns);
        return;
    }
    const ptrdiff_t pitch = x86_divide_up(columns, LANES);
    const int may_tie =
        sink->finish->narrowing.ties_to_even || sink->finish->addition.narrowing.ties_to_even;
    for (ptrdiff_t v = 0, vectors; v < pitch; v += vectors) {
        const x86_sink part = x86_sink_moved(*sink, 0, v * LANES);
        const ptrdiff_t rest = columns - v * LANES;
        vectors = may_tie ? 1 : rest >= 4 * LANES ? 4 : x86_min(pitch - v, 3);
        if (vectors == 4)
            narrow_rows(part, sums + v, pitch, rows, 4 * LANES, 4, 0);
        else if (vectors == 3)
            narrow_rows(part, sums + v, pitch, rows, x86_min(rest, 3 * LANES), 3, 0);
        else if (vectors == 2)
            narrow_rows(part, sums + v, pitch, rows, rest, 2, 0);
        else
            narrow_rows(part, sums + v, pitch, rows, x86_min(rest, LANES), 1, 1);
    }
}

#endif
