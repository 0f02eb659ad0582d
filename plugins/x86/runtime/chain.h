/* Element-wise chains, and normalisations along rows. A chain runs all its steps on one block of
 * the output while that is in the first-level cache, so memory sees a single pass. */
#ifndef X86_CHAIN_H
#define X86_CHAIN_H

#include <math.h>

#include "functions.h"
#include "state.h"

INLINE vec apply(const x86_function function, vec x, vec y, vec first, vec second)
{
    /* clang-format off */
    switch (function) {
    case X86_ADD: return x + y;
    case X86_SUB: return x - y;
    case X86_SUB_FROM: return y - x;
    case X86_MUL: return x * y;
    case X86_DIV: return x / y;
    case X86_DIV_FROM: return y / x;
    case X86_MIN: return -larger(-x, -y);
    case X86_MAX: return larger(x, y);
    case X86_CLAMP: return clamp(x, first, second);
    case X86_LEAKY_RELU: return choose(x < 0, x * first, x);
    case X86_HARD_SIGMOID: return clamp(multiply_add(x, first, second), splat(0), splat(1));
    case X86_NEG: return -x;
    case X86_SQRT: return square_root(x);
    case X86_EXP: return vector_exp(x);
    case X86_SIGMOID: return vector_sigmoid(x);
    case X86_TANH: return vector_tanh(x);
    case X86_ERF: return vector_erf(x);
    case X86_GELU: return vector_gelu(x);
    default: return y;
    }
    /* clang-format on */
}

/* Whole vectors only. `operand` moves on by `advance` floats for each: LANES, or 0 to repeat. */
INLINE void sweep(const x86_function function, const x86_step *step, float *to, const float *from,
                  const float *operand, ptrdiff_t advance, ptrdiff_t count)
{
    vec first = splat(step->first);
    vec second = splat(step->second);
    for (ptrdiff_t i = 0; i < count; i += LANES, operand += advance)
        store(to + i, apply(function, load(from + i, LANES), load(operand, LANES), first, second),
              LANES);
}

static TARGET void sweep_any(const x86_step *step, float *to, const float *from,
                             const float *operand, ptrdiff_t advance, ptrdiff_t count)
{
#define SWEEP_CASE(id, name)                                      \
    case X86_##id:                                                \
        sweep(X86_##id, step, to, from, operand, advance, count); \
        break;
    switch (step->function) {
        SWEEP_CASE(TAKE, "")
        SWEEP_CASE(SUB_FROM, "")
        SWEEP_CASE(DIV_FROM, "")
        X86_BINARY_STEPS(SWEEP_CASE)
        X86_UNARY_STEPS(SWEEP_CASE)
    }
}

/* The last few elements go through whole vectors on the stack. */
static TARGET void apply_to_run(const x86_step *step, float *to, const float *from,
                                const float *operand, ptrdiff_t count)
{
    float spare[2][LANES];
    ptrdiff_t whole = count - count % LANES;
    int varies = operand && step->has_columns;
    store(spare[1], splat(operand ? *operand : 0), LANES);
    sweep_any(step, to, from, varies ? operand : spare[1], varies ? LANES : 0, whole);
    if (whole == count)
        return;
    store(spare[0], load_some(from + whole, count - whole), LANES);
    if (varies)
        store(spare[1], load_some(operand + whole, count - whole), LANES);
    sweep_any(step, spare[0], spare[0], spare[1], 0, LANES);
    store_some(to + whole, load(spare[0], LANES), count - whole);
}

static TARGET void chain_task(const void *work, ptrdiff_t first, ptrdiff_t end)
{
    const x86_chain *layer = work;
    for (ptrdiff_t item = first; item < end; item++) {
        ptrdiff_t row = item / x86_chain_pieces(layer) * x86_chain_rows(layer);
        ptrdiff_t column = item % x86_chain_pieces(layer) * X86_CHAIN_BLOCK;
        ptrdiff_t rows = x86_min(x86_chain_rows(layer), layer->rows - row);
        ptrdiff_t columns = x86_min(X86_CHAIN_BLOCK, layer->columns - column);
        float *to = layer->output + row * layer->columns + column;
        const float *from = to;
        for (const x86_step *step = layer->steps; step < layer->steps + layer->step_count; step++) {
            ptrdiff_t stride = !step->has_rows ? 0 : step->has_columns ? layer->columns : 1;
            const float *operand =
                step->operand ? step->operand + row * stride + (step->has_columns ? column : 0)
                              : NULL;
            if (step->function == X86_TAKE && step->has_rows && step->has_columns &&
                layer->step_count > 1) {
                from = operand; /* the next step reads it in place */
                continue;
            }
            if (!operand || step->has_rows == step->has_columns)
                apply_to_run(step, to, from, operand, rows * columns);
            else
                for (ptrdiff_t i = 0; i < rows; i++)
                    apply_to_run(step, to + i * columns, from + i * columns, operand + i * stride,
                                 columns);
            from = to;
        }
    }
}

INLINE float sum_of_lanes(vec x)
{
    float sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += x[lane];
    return sum;
}

static TARGET void softmax_row(const float *from, float *to, ptrdiff_t count)
{
    vec largest = splat(-INFINITY);
    for (ptrdiff_t i = 0; i < count; i += LANES)
        largest =
            choose(first_lanes(count - i), larger(largest, load(from + i, count - i)), largest);
    for (int lane = 0; lane < LANES; lane++)
        largest = larger(largest, splat(largest[lane]));
    vec total = {0};
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        vec power = vector_exp(load(from + i, count - i) - largest);
        total += choose(first_lanes(count - i), power, splat(0));
        store(to + i, power, count - i);
    }
    float scale = 1 / sum_of_lanes(total);
    for (ptrdiff_t i = 0; i < count; i += LANES)
        store(to + i, load(to + i, count - i) * scale, count - i);
}

/* The mean of (x - centre), or of its square. Blocks are added up in double, so that long rows keep
 * their precision. */
INLINE float row_mean(const float *from, ptrdiff_t count, float centre, const int squared)
{
    double sum = 0;
    for (ptrdiff_t start = 0; start < count; start += X86_CHAIN_BLOCK) {
        vec total = {0};
        for (ptrdiff_t i = start; i < x86_min(count, start + X86_CHAIN_BLOCK); i += LANES) {
            vec x = choose(first_lanes(count - i), load(from + i, count - i) - centre, splat(0));
            total += squared ? x * x : x;
        }
        sum += sum_of_lanes(total);
    }
    return (float)(sum / (double)count);
}

static TARGET void standardise_row(const float *from, float *to, ptrdiff_t count, float epsilon)
{
    float mean = row_mean(from, count, 0, 0);
    float scale = 1 / sqrtf(row_mean(from, count, mean, 1) + epsilon);
    for (ptrdiff_t i = 0; i < count; i += LANES)
        store(to + i, (load(from + i, count - i) - mean) * scale, count - i);
}

static TARGET void rows_task(const void *work, ptrdiff_t first, ptrdiff_t end)
{
    const x86_rows *layer = work;
    for (ptrdiff_t at = first * layer->columns; at < end * layer->columns; at += layer->columns) {
        if (layer->kind == X86_SOFTMAX)
            softmax_row(layer->input + at, layer->output + at, layer->columns);
        else
            standardise_row(layer->input + at, layer->output + at, layer->columns, layer->epsilon);
    }
}

#endif
