/* The matrix product, for floats or bytes. A tile of up to TILE_ROWS rows by TILE_VECTORS vectors
 * stays in registers from its bias to its store, and there is a function for each shape. */
#ifndef X86_MULTIPLY_H
#define X86_MULTIPLY_H

#include "vector.h"

#define STEP_BYTES (X86_WORD * STAGED_CELL / CELL)
#define SHALLOW_BYTES 256

typedef struct {
    const char *left[TILE_ROWS];
    x86_sink sink;         /* of the block that the tile is in */
    ptrdiff_t row, column; /* where it is in that block */
    ptrdiff_t count;       /* the lanes of its last vector */
    ptrdiff_t repeats;     /* how many such tiles follow one another, with evenly spaced rows */
    /* While the tiles share some weights, each fetches a part of the next ones from memory. */
    uintptr_t ahead, ahead_step;
} tile;

INLINE void fetch_ahead(uintptr_t *ahead, uintptr_t step)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may point past the weights */
    __builtin_prefetch((const void *)(*ahead += step), 0, 2);
}

/* One long sum of floats loses more than several short ones, so each y run starts afresh.
 * The sums of the `earlier` ones wait in memory, since the registers are taken. */
INLINE void end_y_run(const x86_product *p, ptrdiff_t y, sum *sums, volatile sum *earlier,
                      const int count)
{
#if CELL == X86_WORD
    if (p->y_runs == 1 || p->x_runs * p->steps < X86_SHORTEST_SUM)
        return;
    if (y > 0)
        FOR_UNROLLED (int k = 0; k < count; k++)
            sums[k] += earlier[k];
    if (y + 1 < p->y_runs)
        FOR_UNROLLED (int k = 0; k < count; k++)
            earlier[k] = sums[k], sums[k] = splat(0);
#else
    (void)p, (void)y, (void)sums, (void)earlier, (void)count;
#endif
}

INLINE void sum_tile(const x86_product *p, tile *t, ptrdiff_t start, sum *sums, const int rows,
                     const int vectors)
{
    const char *right = p->right + t->column * X86_WORD;
    const ptrdiff_t right_pitch = p->right_pitch;
    const uintptr_t ahead_step = t->ahead_step;
    uintptr_t ahead = t->ahead;
    volatile sum earlier[TILE_ROWS * TILE_VECTORS];
    for (ptrdiff_t y = 0; y < p->y_runs; y++) {
        for (ptrdiff_t x = 0; x < p->x_runs; x++) {
            ptrdiff_t at = start + y * p->y_pitch + x * p->x_pitch;
            for (const ptrdiff_t end = at + p->steps * STEP_BYTES; at != end;
                 at += STEP_BYTES, right += right_pitch) {
                factor factors[TILE_VECTORS];
                FOR_UNROLLED (int v = 0; v < vectors; v++) {
                    factors[v] = load_factor(right + v * VECTOR_BYTES);
                    if (v % 2 == 0)
                        fetch_ahead(&ahead, ahead_step);
                }
                FOR_UNROLLED (int row = 0; row < rows; row++) {
                    term left = load_term(t->left[row] + at);
                    FOR_UNROLLED (int v = 0; v < vectors; v++)
                        sums[row * vectors + v] =
                            accumulate(sums[row * vectors + v], left, factors[v]);
                }
            }
        }
        end_y_run(p, y, sums, earlier, rows * vectors);
    }
    t->ahead = ahead;
}

INLINE void compute_tiles(const x86_product *p, tile *t, const int rows, const int vectors)
{
    x86_sink sink = x86_sink_moved(t->sink, t->row, t->column);
    for (ptrdiff_t i = 0; i < t->repeats; i++, sink = x86_sink_moved(sink, rows, 0)) {
        sum sums[TILE_ROWS * TILE_VECTORS];
        lanes totals[TILE_ROWS * TILE_VECTORS];
        FOR_UNROLLED (int k = 0; k < rows * vectors; k++)
            sums[k] = start_sum(sink.tables + k % vectors * LANES);
        sum_tile(p, t, i * rows * p->pitch, sums, rows, vectors);
        FOR_UNROLLED (int k = 0; k < rows * vectors; k++)
            totals[k] = total_of(sums[k]);
        finish(&sink, totals, rows, vectors, rows, t->count);
    }
}

/* clang-format off */
#if TILE_ROWS == 6
#define EACH_HEIGHT(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#else
#define EACH_HEIGHT(X, vectors) X(1, vectors) X(2, vectors)
#endif
#if TILE_VECTORS == 4
#define EACH_SHAPE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2) EACH_HEIGHT(X, 3) EACH_HEIGHT(X, 4)
#elif TILE_VECTORS == 2
#define EACH_SHAPE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2)
#else
#define EACH_SHAPE(X) EACH_HEIGHT(X, 1)
#endif

#define DEFINE_TILE(rows, vectors) \
    KERNEL void tile_##rows##_by_##vectors(const x86_product *p, tile *t) { compute_tiles(p, t, rows, vectors); }
#define NAME_TILE(rows, vectors) tile_##rows##_by_##vectors,

EACH_SHAPE(DEFINE_TILE)
static void (*const tile_kernels[])(const x86_product *, tile *) = {EACH_SHAPE(NAME_TILE)};
/* clang-format on */

INLINE void multiply_rows(const x86_product *p, tile *t, ptrdiff_t rows)
{
    for (t->column = 0; t->column < p->columns; t->column += TILE_VECTORS * LANES) {
        const size_t last = (size_t)x86_min(p->columns - t->column, TILE_VECTORS * LANES) - 1;
        t->count = (ptrdiff_t)(last % LANES) + 1;
        tile_kernels[(ptrdiff_t)(last / LANES) * TILE_ROWS + rows - 1](p, t);
    }
#ifdef MENDS_SUMS
    for (ptrdiff_t first = 0; first < t->repeats * rows; first += rows)
        for (ptrdiff_t i = 0; i < rows; i++)
            mend_row(p, t->left[i] + first * p->pitch,
                     (bits *)(t->sink.output + (t->row + first + i) * t->sink.output_pitch));
#endif
}

/* Tiles differ in height by one at most, so that none has too few sums to fill the pipes. */
KERNEL void multiply(const x86_product *p)
{
    const ptrdiff_t tiles = x86_divide_up(p->rows, TILE_ROWS);
    const ptrdiff_t height = p->rows / tiles;
    const ptrdiff_t taller = p->rows % tiles;
    const ptrdiff_t fetches = x86_divide_up(p->columns, x86_min(TILE_VECTORS, 2) * LANES);
    tile t;
    t.ahead = (uintptr_t)p->right;
    t.ahead_step = 0;
    if (p->fetches_ahead) {
        t.ahead += (uintptr_t)(p->y_runs * p->x_runs * p->steps * p->right_pitch);
        t.ahead_step = (uintptr_t)x86_min(X86_LINE, x86_divide_up(p->right_pitch, tiles * fetches));
    }
    const ptrdiff_t in_block = MAX_PENDING / TILE_ROWS / (int)x86_round_up(p->columns, LANES);
    const ptrdiff_t line = p->skip ? p->line : p->rows;
    /* Long rows stay in the first-level cache only if they meet all their columns at once. */
    const int may_repeat = p->columns <= TILE_VECTORS * LANES ||
                           p->y_runs * p->x_runs * p->steps * STEP_BYTES <= SHALLOW_BYTES;
    pending room;
    for (ptrdiff_t number = 0, top = 0, at = 0, x = 0; number < tiles; top += t.row) {
        const x86_sink sink = x86_sink_moved(p->sink, top, 0);
        const ptrdiff_t end = x86_min(tiles, number + in_block);
        t.sink = begin_block(&sink, &room, p->columns);
        for (t.row = 0; number < end; number += t.repeats) {
            const ptrdiff_t rows = height + (number < taller);
            const ptrdiff_t alike = (number < taller ? x86_min(end, taller) : end) - number;
            for (t.repeats = 1;
                 t.repeats < alike && x + (t.repeats + 1) * rows <= line && may_repeat;)
                t.repeats++;
            for (ptrdiff_t i = 0; i < rows; i++, at += p->pitch) {
                t.left[i] = p->left + at;
                if (++x == line)
                    x = 0, at += p->skip;
            }
            at += (t.repeats - 1) * rows * p->pitch;
            if ((x += (t.repeats - 1) * rows) == line)
                x = 0, at += p->skip;
            multiply_rows(p, &t, rows);
            t.row += t.repeats * rows;
        }
        end_block(&sink, &room, t.row, p->columns);
    }
}

#endif
