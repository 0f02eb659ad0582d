/* Strided copies: transposes, slices, broadcasts, padding and concatenation. */
#include <string.h>

#include "state.h"

/* A plane is cut into bands of this many rows, or fewer if they are long. */
enum { BAND = 16, LONG_RUN_BYTES = 256, STRETCH = 4096 };

typedef uint32_t quad __attribute__((vector_size(16), aligned(1), may_alias));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (quad){__VA_ARGS__})
#endif

static inline void transpose_quads(char *to, ptrdiff_t to_pitch, const char *from,
                                   ptrdiff_t from_pitch)
{
    const quad a = *(const quad *)from, b = *(const quad *)(from + from_pitch); /* NOLINT */
    const quad c = *(const quad *)(from + 2 * from_pitch),
               d = *(const quad *)(from + 3 * from_pitch); /* NOLINT */
    const quad low[] = {SHUFFLE(a, b, 0, 4, 1, 5), SHUFFLE(c, d, 0, 4, 1, 5)};
    const quad high[] = {SHUFFLE(a, b, 2, 6, 3, 7), SHUFFLE(c, d, 2, 6, 3, 7)};
    *(quad *)to = SHUFFLE(low[0], low[1], 0, 1, 4, 5);
    *(quad *)(to + to_pitch) = SHUFFLE(low[0], low[1], 2, 3, 6, 7);
    *(quad *)(to + 2 * to_pitch) = SHUFFLE(high[0], high[1], 0, 1, 4, 5);
    *(quad *)(to + 3 * to_pitch) = SHUFFLE(high[0], high[1], 2, 3, 6, 7);
}

/* The inner loop takes the longer axis. */
static inline __attribute__((always_inline)) void
copy_cells(char *to, const char *from, x86_run outer, x86_run inner, const ptrdiff_t cell)
{
    const x86_run slow = inner.count < 8 && inner.count < outer.count ? inner : outer;
    const x86_run fast = inner.count < 8 && inner.count < outer.count ? outer : inner;
    for (ptrdiff_t i = 0; i < slow.count; i++, to += slow.to * cell, from += slow.from * cell)
#pragma GCC unroll 4
        for (ptrdiff_t j = 0; j < fast.count; j++)
            memcpy(to + j * fast.to * cell, from + j * fast.from * cell, (size_t)cell);
}

static void copy_scattered(char *to, const char *from, x86_run outer, x86_run inner, int cell)
{
    if (cell == 1)
        copy_cells(to, from, outer, inner, 1);
    else if (cell == 2)
        copy_cells(to, from, outer, inner, 2);
    else if (cell == 4)
        copy_cells(to, from, outer, inner, 4);
    else
        copy_cells(to, from, outer, inner, 8);
}

/* The last quads overlap those before them. */
static void transpose_words(char *to, const char *from, x86_run outer, x86_run inner)
{
    for (ptrdiff_t band = 0; band < outer.count; band += BAND) {
        for (ptrdiff_t j = 0; j < inner.count; j += 4) {
            ptrdiff_t column = x86_min(j, inner.count - 4);
            for (ptrdiff_t i = band; i < x86_min(band + BAND, outer.count); i += 4) {
                ptrdiff_t row = x86_min(i, outer.count - 4);
                transpose_quads(to + (row * outer.to + column) * X86_WORD, outer.to * X86_WORD,
                                from + (column * inner.from + row) * X86_WORD,
                                inner.from * X86_WORD);
            }
        }
    }
}

static void copy_runs(char *to, const char *from, x86_run outer, ptrdiff_t bytes, int cell)
{
    for (ptrdiff_t i = 0; i < outer.count; i++, to += outer.to * cell, from += outer.from * cell) {
        if (bytes > LONG_RUN_BYTES)
            memcpy(to, from, (size_t)bytes);
        else
            for (ptrdiff_t j = 0; j < bytes; j += sizeof(quad))
                *(quad *)(to + x86_min(j, bytes - 16)) =
                    *(const quad *)(from + x86_min(j, bytes - 16));
    }
}

void x86_copy_plane(char *to, const char *from, x86_run outer, x86_run inner, int cell)
{
    if (inner.from == 1 && inner.to == 1 && inner.count * cell >= (ptrdiff_t)sizeof(quad))
        copy_runs(to, from, outer, inner.count * cell, cell);
    else if (cell == X86_WORD && inner.to == 1 && outer.from == 1 &&
             x86_min(outer.count, inner.count) >= 4)
        transpose_words(to, from, outer, inner);
    else
        copy_scattered(to, from, outer, inner, cell);
}

typedef struct {
    const x86_copy *layer;
    const char *from;
    char *to;
    ptrdiff_t rows, columns; /* of an item */
    ptrdiff_t bands, stretches;
} plan;

static void copy_items(const void *work, ptrdiff_t first, ptrdiff_t end, void *scratch)
{
    (void)scratch;
    const plan *p = work;
    const x86_copy *layer = p->layer;
    const int y = layer->axes - 2;
    for (ptrdiff_t item = first; item < end; item++) {
        ptrdiff_t column = item % p->stretches * p->columns;
        ptrdiff_t row = item / p->stretches % p->bands * p->rows;
        ptrdiff_t from = row * layer->from[y] + column * layer->from[y + 1];
        ptrdiff_t to = row * layer->to[y] + column * layer->to[y + 1];
        for (ptrdiff_t axis = y - 1, rest = item / p->stretches / p->bands; axis >= 0;
             rest /= layer->sizes[axis--]) {
            from += rest % layer->sizes[axis] * layer->from[axis];
            to += rest % layer->sizes[axis] * layer->to[axis];
        }
        x86_copy_plane(
            p->to + to * layer->cell, p->from + from * layer->cell,
            (x86_run){x86_min(p->rows, layer->sizes[y] - row), layer->from[y], layer->to[y]},
            (x86_run){x86_min(p->columns, layer->sizes[y + 1] - column), layer->from[y + 1],
                      layer->to[y + 1]},
            layer->cell);
    }
}

void x86_run_copy(x86_state *state, const x86_copy *layer, const void *from, void *to)
{
    const ptrdiff_t *plane = &layer->sizes[layer->axes - 2];
    plan p = {layer, from, to, .columns = x86_min(plane[1], STRETCH)};
    p.rows = x86_round_up(x86_divide_up(STRETCH / 2, p.columns), BAND);
    p.bands = x86_divide_up(plane[0], p.rows);
    p.stretches = x86_divide_up(plane[1], p.columns);
    ptrdiff_t planes = 1;
    for (int axis = 0; axis < layer->axes - 2; axis++)
        planes *= layer->sizes[axis];
    x86_parallel(state, (x86_job){copy_items, &p, planes * p.bands * p.stretches,
                                  (double)(planes * plane[0] * plane[1]) / 4, NULL});
}
