/* Normalisations, reductions and resampling. Long sums are added up in double, block by block, so
 * that they keep their precision. */
#ifndef X86_ROWS_H
#define X86_ROWS_H

#include "functions.h"

#define ROWS_TOGETHER 16

typedef double wide __attribute__((vector_size(2 * VECTOR_BYTES)));

/* What fold_row makes of a row. */
enum { SUM, SQUARES, LARGEST, LEAST };

INLINE vec combine(const int how, vec so_far, vec x)
{
    return how == SUM       ? so_far + x
           : how == SQUARES ? multiply_add(x, x, so_far)
                            : larger(so_far, how == LEAST ? -x : x);
}

INLINE vec neutral(const int how)
{
    return splat(how < LARGEST ? 0 : -INFINITY);
}

/* Halves the vector until one lane is left. */
INLINE float across_lanes(const int how, vec x)
{
    FOR_UNROLLED (int half = LANES / 2; half > 0; half /= 2) {
        vec other = x;
        FOR_UNROLLED (int lane = 0; lane < LANES; lane++)
            other[lane] = x[lane ^ half];
        x = how < LARGEST ? x + other : larger(x, other);
    }
    return x[0];
}

/* Of x - centre. The least is found as the largest of the negatives. */
INLINE float fold_run(const int how, const float *from, ptrdiff_t count, float centre)
{
    vec totals[] = {neutral(how), neutral(how)};
    ptrdiff_t i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES)
        FOR_UNROLLED (int v = 0; v < 2; v++)
            totals[v] = combine(how, totals[v], load(from + i + v * LANES) - centre);
    for (; i < count; i += LANES)
        totals[0] =
            choose(first_lanes(count - i),
                   combine(how, totals[0], load_some(from + i, count - i) - centre), totals[0]);
    return across_lanes(how, combine(how < LARGEST ? SUM : LARGEST, totals[0], totals[1]));
}

INLINE double sum_row(const int how, const float *from, ptrdiff_t count, float centre)
{
    double total = 0;
    for (ptrdiff_t i = 0; i < count; i += 64 * LANES)
        total += fold_run(how, from + i, x86_min(count - i, 64 * LANES), centre);
    return total;
}

/* Normalisations */

/* Adds the masks, and returns the largest score. A NaN need not win: it spoils the row anyway. */
INLINE float score_row(const x86_scores *s, ptrdiff_t row)
{
    vec largest = neutral(LARGEST);
    for (ptrdiff_t i = 0; i < s->columns; i += LANES) {
        vec x = load_some(s->input + row * s->pitch + i, s->columns - i) * s->scale;
        FOR_UNROLLED (int k = 0; k < X86_MAX_MASKS; k++)
            if (s->masks[k])
                x += load_some(s->masks[k] + row * s->mask_pitches[k] + i, s->columns - i);
        store_some(s->output + row * s->pitch + i, x, s->columns - i);
        largest = maximum(
            largest, i + LANES <= s->columns ? x : choose(first_lanes(s->columns - i), x, largest));
    }
    return across_lanes(LARGEST, largest);
}

/* Each pass takes several rows, so that one's latency hides behind the next one's work. */
KERNEL void softmax(const x86_scores *given)
{
    const x86_scores s = *given;
    for (ptrdiff_t top = 0; top < s.rows; top += ROWS_TOGETHER) {
        const ptrdiff_t rows = x86_min(ROWS_TOGETHER, s.rows - top);
        float *first = s.output + top * s.pitch;
        float found[ROWS_TOGETHER];
        for (ptrdiff_t row = 0; row < rows; row++)
            found[row] = score_row(&s, top + row);
        for (ptrdiff_t row = 0; row < rows; row++)
            for (ptrdiff_t i = row * s.pitch, rest = s.columns; rest > 0; i += LANES, rest -= LANES)
                store_some(first + i,
                           vector_exp2((load_some(first + i, rest) - found[row]) * LOG2_E), rest);
        for (ptrdiff_t row = 0; row < rows; row++)
            found[row] = 1 / (float)sum_row(SUM, first + row * s.pitch, s.columns, 0);
        for (ptrdiff_t row = 0; row < rows; row++)
            for (ptrdiff_t i = row * s.pitch, rest = s.columns; rest > 0; i += LANES, rest -= LANES)
                store_some(first + i, load_some(first + i, rest) * found[row], rest);
    }
}

KERNEL void standardise(const x86_rows *given, ptrdiff_t top, ptrdiff_t rows)
{
    const x86_rows layer = *given;
    const ptrdiff_t count = layer.columns;
    const float *from = layer.input + top * count;
    float *to = layer.output + top * count;
    const double share = 1 / (double)count;
    float means[ROWS_TOGETHER];
    float scales[ROWS_TOGETHER];
    for (ptrdiff_t row = 0; row < rows; row++)
        means[row] = (float)(sum_row(SUM, from + row * count, count, 0) * share);
    for (ptrdiff_t row = 0; row < rows; row++)
        scales[row] =
            1 / sqrtf((float)(sum_row(SQUARES, from + row * count, count, means[row]) * share) +
                      layer.epsilon);
    for (ptrdiff_t row = 0; row < rows; row++, from += count, to += count) {
        for (ptrdiff_t i = 0; i < count; i += LANES) {
            vec x = (load_some(from + i, count - i) - means[row]) * scales[row];
            if (layer.scales)
                x = multiply_add(x, load_some(layer.scales + i, count - i),
                                 load_some(layer.shifts + i, count - i));
            store_some(to + i, x, count - i);
        }
    }
}

/* Reductions */

KERNEL float reduce_row(x86_summary kind, const float *from, ptrdiff_t count)
{
    if (kind == X86_LARGEST)
        return fold_run(LARGEST, from, count, 0);
    if (kind == X86_LEAST)
        return -fold_run(LEAST, from, count, 0);
    return (float)(sum_row(SUM, from, count, 0) / (kind == X86_MEAN ? (double)count : 1));
}

INLINE vec fold_column(const int how, vec so_far, const float *from, ptrdiff_t pitch,
                       ptrdiff_t rows, ptrdiff_t count)
{
    for (ptrdiff_t row = 0; row < rows; row++)
        so_far = combine(how, so_far, load_some(from + row * pitch, count));
    return so_far;
}

KERNEL void reduce_columns(const x86_rows *layer, const float *from, float *to, ptrdiff_t count)
{
    const ptrdiff_t pitch = layer->columns;
    wide totals[X86_COLUMN_BLOCK / LANES];
    vec extremes[X86_COLUMN_BLOCK / LANES];
    for (ptrdiff_t i = 0; i < count; i += LANES)
        totals[i / LANES] = (wide){0}, extremes[i / LANES] = neutral(LARGEST);
    for (ptrdiff_t top = 0; top < layer->rows; top += ROWS_TOGETHER) {
        const ptrdiff_t rows = x86_min(ROWS_TOGETHER, layer->rows - top);
        for (ptrdiff_t i = 0, v = 0; i < count; i += LANES, v++) {
            const float *first = from + top * pitch + i;
            if (layer->kind == X86_LARGEST)
                extremes[v] = fold_column(LARGEST, extremes[v], first, pitch, rows, count - i);
            else if (layer->kind == X86_LEAST)
                extremes[v] = fold_column(LEAST, extremes[v], first, pitch, rows, count - i);
            else
                totals[v] += __builtin_convertvector(
                    fold_column(SUM, splat(0), first, pitch, rows, count - i), wide);
        }
    }
    const double share = layer->kind == X86_MEAN ? 1 / (double)layer->rows : 1;
    for (ptrdiff_t i = 0, v = 0; i < count; i += LANES, v++)
        store_some(to + i,
                   layer->kind == X86_LARGEST ? extremes[v]
                   : layer->kind == X86_LEAST ? -extremes[v]
                                              : __builtin_convertvector(totals[v] * share, vec),
                   count - i);
}

KERNEL void rows_task(const void *work, ptrdiff_t first, ptrdiff_t end, void *scratch)
{
    (void)scratch;
    const x86_rows *layer = work;
    const ptrdiff_t count = layer->columns;
    const ptrdiff_t blocks = x86_divide_up(count, X86_COLUMN_BLOCK);
    for (ptrdiff_t item = first, rows = 1; item < end; item += rows) {
        if (layer->kind <= X86_STANDARDISE)
            rows = x86_min(end - item, x86_min(ROWS_TOGETHER, x86_divide_up(X86_BLOCK, count)));
        if (layer->kind == X86_SOFTMAX) {
            softmax(&(x86_scores){layer->input + item * count, layer->output + item * count, rows,
                                  count, count, .scale = 1});
        } else if (layer->kind == X86_STANDARDISE) {
            standardise(layer, item, rows);
        } else if (layer->along_rows) {
            layer->output[item] = reduce_row(layer->kind, layer->input + item * count, count);
        } else {
            ptrdiff_t column = item % blocks * X86_COLUMN_BLOCK;
            reduce_columns(layer, layer->input + item / blocks * layer->rows * count + column,
                           layer->output + item / blocks * count + column,
                           x86_min(X86_COLUMN_BLOCK, count - column));
        }
    }
}

/* Resampling */

/* A weight of 0 is skipped, so that an infinite neighbour does not give NaN. */
INLINE void resample_row(const x86_resampling *layer, const float *from, float *to, ptrdiff_t row)
{
    const ptrdiff_t count = layer->columns;
    const int32_t *sources = layer->sources + row * layer->taps;
    if (count == 1 && !layer->weights) {
        *to = from[*sources];
        return;
    }
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        vec total = layer->weights ? splat(0) : load_some(from + *sources * count + i, count - i);
        for (ptrdiff_t tap = 0; layer->weights && tap < layer->taps; tap++) {
            float weight = layer->weights[row * layer->taps + tap];
            if (weight != 0)
                total = multiply_add(load_some(from + sources[tap] * count + i, count - i),
                                     splat(weight), total);
        }
        store_some(to + i, total, count - i);
    }
}

KERNEL void resample_task(const void *work, ptrdiff_t first, ptrdiff_t end, void *scratch)
{
    (void)scratch;
    const x86_resampling layer = *(const x86_resampling *)work;
    const float *from = layer.input + first / layer.rows * layer.source_rows * layer.columns;
    for (ptrdiff_t item = first, row = first % layer.rows; item < end; item++) {
        resample_row(&layer, from, layer.output + item * layer.columns, row);
        if (++row == layer.rows)
            row = 0, from += layer.source_rows * layer.columns;
    }
}

#endif
