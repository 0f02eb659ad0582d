/* Element-wise chains. A chain runs all its steps on one block of the output while that is in the
 * first-level cache, so memory sees a single pass. */
#ifndef X86_CHAIN_H
#define X86_CHAIN_H

#include "functions.h"

/* Swish with a cubic term has a loop of its own, so that the usual one does not pay for it. */
enum { CUBIC_SWISH = -1 };

INLINE vec apply(const int function, vec x, vec y, vec first, vec second)
{
    const vec zero = splat(0);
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
    case X86_PRELU: return choose_less(x, zero, x * y, x);
    case X86_KEEP_IF: return choose_less(zero, y, x, first);
    case X86_KEEP_UNLESS: return choose_less(zero, y, first, x);
    case X86_CLAMP: return clamp(x, first, second);
    case X86_LEAKY_RELU: return choose_less(x, zero, x * first, x);
    case X86_HARD_SIGMOID: return clamp(multiply_add(x, first, second), zero, splat(1));
    case X86_HARD_SWISH: return x * clamp(multiply_add(x, first, second), zero, splat(1));
    case X86_NEG: return -x;
    case X86_ABS: return magnitude(x);
    case X86_SQRT: return square_root(x);
    case X86_EXP: return vector_exp(x);
    case X86_LOG: return vector_log(x);
    case X86_LOG1P: return vector_log1p(x);
    case X86_SIGMOID: return vector_sigmoid(x);
    case X86_TANH: return vector_tanh(x);
    case X86_ERF: return vector_erf(x);
    case X86_GELU: return vector_gelu(x);
    case X86_ELU: return choose_less(x, zero, first * vector_expm1(x), x);
    case X86_SWISH: return x / (1 + vector_exp2(x * (first * -LOG2_E)));
    case CUBIC_SWISH: return x / (1 + vector_exp2(x * multiply_add(x * x, second * -LOG2_E, first * -LOG2_E)));
    default: return y;
    }
    /* clang-format on */
}

typedef struct {
    float *data;
    ptrdiff_t pitch;
} strided;

typedef struct {
    ptrdiff_t rows, columns;
    strided to, from, operand;
    int repeats; /* the operand has one number for each row */
} block;

INLINE void sweep_with(const int function, const x86_formula *f, block b)
{
    const int is_binary = function >= 0 && function < X86_CLAMP;
    const vec first = splat(f->first);
    const vec second = splat(f->second);
    for (ptrdiff_t row = 0; row < b.rows; row++) {
        const float *operand = b.operand.data + row * b.operand.pitch;
        const float *from = b.from.data + row * b.from.pitch;
        float *to = b.to.data + row * b.to.pitch;
        for (ptrdiff_t i = 0; i < b.columns; i += LANES) {
            vec x = load_some(from + i, b.columns - i);
            vec y = !is_binary  ? x
                    : b.repeats ? splat(*operand)
                                : load_some(operand + i, b.columns - i);
            store_some(to + i, apply(function, x, y, first, second), b.columns - i);
        }
    }
}

KERNEL void sweep(const x86_formula *f, const block *given)
{
    block b = *given;
    if (b.to.pitch == b.columns && b.from.pitch == b.columns &&
        b.operand.pitch == (b.repeats ? 0 : b.columns))
        b.columns *= b.rows, b.rows = 1;
    const int function =
        f->function == X86_SWISH && f->second != 0 ? CUBIC_SWISH : (int)f->function;
#if SPECIALISES
#define SWEEP_CASE(id, name)        \
    case X86_##id:                  \
        sweep_with(X86_##id, f, b); \
        break;
    switch (function) {
        X86_BINARY_STEPS(SWEEP_CASE)
        X86_UNARY_STEPS(SWEEP_CASE)
    default:
        sweep_with(CUBIC_SWISH, f, b);
    }
#else
    sweep_with(function, f, b);
#endif
}

KERNEL void chain_task(const void *work, ptrdiff_t first, ptrdiff_t end, void *scratch)
{
    (void)scratch;
    const x86_chain *layer = work;
    const ptrdiff_t pieces = x86_chain_pieces(layer);
    const ptrdiff_t height = x86_chain_rows(layer);
    const ptrdiff_t bands = x86_divide_up(layer->rows, height);
    for (ptrdiff_t item = first; item < end; item++) {
        const ptrdiff_t outer = item / pieces / bands;
        const ptrdiff_t row = item / pieces % bands * height;
        const ptrdiff_t column = item % pieces * X86_BLOCK;
        block b = {x86_min(height, layer->rows - row), x86_min(X86_BLOCK, layer->columns - column),
                   .to = {layer->output + (outer * layer->rows + row) * layer->columns + column,
                          layer->columns}};
        b.from = b.to;
        for (const x86_step *step = layer->steps; step < layer->steps + layer->step_count; step++) {
            b.repeats = step->operand && !step->column;
            b.operand = !step->operand ? b.to
                                       : (strided){(float *)step->operand + outer * step->outer +
                                                       row * step->row + column * step->column,
                                                   step->row};
            if (step->formula.function == X86_TAKE && !b.repeats && layer->step_count > 1) {
                b.from = b.operand; /* the next step reads it in place */
                continue;
            }
            sweep(&step->formula, &b);
            b.from = b.to;
        }
    }
}

#endif
