/* The x86 runtime's layers. Images are laid out as [batch, height, width, channels]; sizes, pitches
 * and strides count elements.
 *
 * No sum is ever split between threads, so results do not depend on how many there are. */
#ifndef X86_X86_H
#define X86_X86_H

#include <stddef.h>
#include <stdint.h>

#ifdef X86_IN_COMPILER
#define RUNTIME_API
#else
#include "symbols.h"
#endif

#define X86_MAX_THREADS 64
#define X86_STATE_BYTES 8192
/* No layer needs more. The caller's thread has it in the arena, and the others on their stacks. */
#define X86_MAX_SCRATCH (4 << 20)

typedef struct x86_state x86_state;
typedef struct x86_window_kernels x86_window_kernels;

/* Element-wise functions */

/* X(enumerator, its name in the IR). The running value is the left operand, except in the two FROM
 * steps. TAKE starts a chain with its operand. The KEEP steps give `first` where they do not keep.
 */
/* clang-format off */
#define X86_BINARY_STEPS(X) \
    X(TAKE, "take") X(ADD, "add") X(SUB, "sub") X(SUB_FROM, "sub_from") X(MUL, "mul") X(DIV, "div") \
    X(DIV_FROM, "div_from") X(MIN, "min") X(MAX, "max") X(PRELU, "prelu") X(KEEP_IF, "keep_if") \
    X(KEEP_UNLESS, "keep_unless")
#define X86_UNARY_STEPS(X) \
    X(CLAMP, "clamp") X(LEAKY_RELU, "leaky_relu") X(HARD_SIGMOID, "hard_sigmoid") X(NEG, "neg") \
    X(ABS, "abs") X(SQRT, "sqrt") X(EXP, "exp") X(LOG, "log") X(LOG1P, "log1p") \
    X(SIGMOID, "sigmoid") X(TANH, "tanh") X(ERF, "erf") X(GELU, "gelu") X(SWISH, "swish") \
    X(HARD_SWISH, "hard_swish") X(ELU, "elu")
/* clang-format on */

#define X86_ENUMERATOR(id, name) X86_##id,
typedef enum { X86_BINARY_STEPS(X86_ENUMERATOR) X86_UNARY_STEPS(X86_ENUMERATOR) } x86_function;

/* SWISH is x * sigmoid(first * x + second * x^3), and HARD_SWISH is x * hard_sigmoid(x). */
typedef struct {
    x86_function function;
    float first, second;
} x86_formula;

/* Windows */

typedef struct {
    ptrdiff_t input, output, taps, stride, dilation, before;
    ptrdiff_t counted_before, counted_after; /* padding that counts in an average */
} x86_axis;

typedef enum {
    X86_DIRECT,
    X86_WINOGRAD_2,
    X86_WINOGRAD_4,
    X86_DEPTHWISE,
    X86_MAX_POOL,
    X86_SUM_POOL,
    X86_AVG_POOL
} x86_method;

/* Integers are clamped, to limits of less than 15 bits, and then get the zero point. */
typedef struct {
    int32_t min, max, zero;
    int32_t ties_to_even;
} x86_narrowing;

/* (x * a + y * b + offset) >> (16 + shift) for two unsigned bytes. The 64-bit numbers are cut at
 * bit 16, and `low` and `high` each hold a piece of b and, above it, one of a. */
typedef struct {
    int32_t low, high, low_offset, high_offset, shift;
    int32_t flip; /* 128 if y is signed */
    x86_narrowing narrowing;
} x86_addition;

/* Floats get the residual and then the activation. Integers are rescaled to bytes, and then meet
 * the residual in the addition; or they stay as they are, in `cell` bytes. */
typedef struct {
    x86_formula activation; /* X86_TAKE for none */
    int32_t cell, rescales;
    x86_narrowing narrowing;
    x86_addition addition;
} x86_finish;

/* What a direct convolution does to its input first, if it has scales: x * scale + shift, clamped.
 * Bytes are made unsigned by an exclusive or with `flip`, and their padding is then `zero`. */
typedef struct {
    int32_t is_scaled, has_scales_per_image;
    float min, max;
    int32_t flip, zero;
} x86_prologue;

/* A layer that slides a window over an image. A product with constant weights is a 1x1 convolution.
 */
typedef struct {
    x86_method method;
    ptrdiff_t batch, groups;
    ptrdiff_t channels, filters; /* in each group */
    x86_axis y, x;
    /* Between pixels: an image may be some channels of a wider one. An input pitch of 0 means that
     * its channels come first. */
    ptrdiff_t input_pitch, output_pitch, residual_pitch;
    x86_prologue prologue;
    x86_finish finish;
    /* A depthwise layer of floats may add a pixel for each row after its last: that row's mean. */
    int32_t averages_rows;
    /* The most that one piece of work takes: see layout.h. */
    ptrdiff_t chunk, rows, columns;
    ptrdiff_t ring; /* in a pipeline, how many rows of its result are kept for the next stage */
} x86_window;

#define X86_MAX_STAGES 4

/* Up to four layers, which run as a pipeline over bands of rows. Absent operands are NULL. */
typedef struct {
    const x86_window *stages;
    int stage_count;
    const void *input, *scales, *shifts, *residual;
    void *output, *scratch;
    const void *weights[X86_MAX_STAGES], *tables[X86_MAX_STAGES];
} x86_windows;

/* Products of two tensors, and attention */

#define X86_BATCH_AXES 4
#define X86_MAX_MASKS 2

typedef struct {
    const float *data;
    ptrdiff_t batch[X86_BATCH_AXES], row, column;
} x86_matrices;

/* left * right or, with values, softmax(left * right * scale + masks) * values. Only `right` and
 * `values` may have columns that are not neighbours. */
typedef struct {
    ptrdiff_t batch[X86_BATCH_AXES];
    ptrdiff_t rows, depth, columns, value_columns;
    float scale;
    x86_matrices output, left, right, values, masks[X86_MAX_MASKS];
} x86_products;

/* Layers that see a tensor as [outer, rows, columns] */

typedef struct {
    x86_formula formula;
    const float *operand;         /* NULL for a unary step */
    ptrdiff_t outer, row, column; /* its strides; the last is 0 or 1 */
} x86_step;

typedef struct {
    ptrdiff_t outer, rows, columns;
    int step_count;
    const x86_step *steps;
    float *output;
} x86_chain;

/* The first two normalise each row. The next four reduce each column, or each row if `along_rows`.
 */
typedef enum {
    X86_SOFTMAX,
    X86_STANDARDISE,
    X86_SUM,
    X86_MEAN,
    X86_LARGEST,
    X86_LEAST
} x86_summary;

typedef struct {
    x86_summary kind;
    int along_rows;
    ptrdiff_t outer, rows, columns;
    float epsilon;
    const float *input;
    float *output;
    const float *scales, *shifts; /* for each column after X86_STANDARDISE; both or neither */
} x86_rows;

/* Each of the `rows` results is a weighted sum of `taps` of the `sources`, or with no weights a
 * copy of one. */
typedef struct {
    ptrdiff_t outer, rows, columns, source_rows, taps;
    const float *input;
    float *output;
    const int32_t *sources;
    const float *weights;
} x86_resampling;

/* Moves */

#define X86_COPY_AXES 8

/* Takes cells of 1, 2, 4 or 8 bytes. The last two axes are copied together, as a plane. */
typedef struct {
    int axes, cell;
    ptrdiff_t sizes[X86_COPY_AXES], from[X86_COPY_AXES], to[X86_COPY_AXES];
} x86_copy;

/* Element-wise on bytes */

/* round(x / scale) from floats or, if the scale is 0, the addition. */
typedef struct {
    ptrdiff_t count;
    float scale;
    int32_t flip; /* 128 if x is a signed byte */
    x86_addition addition;
    const void *x, *y;
    uint8_t *output;
} x86_narrow;

RUNTIME_API int x86_open(x86_state *state);
RUNTIME_API int x86_use_threads(x86_state *state, int threads);
RUNTIME_API void x86_close(x86_state *state);

RUNTIME_API void x86_run_windows(x86_state *state, const x86_window_kernels *kernels,
                                 const x86_windows *layer);
RUNTIME_API void x86_run_products(x86_state *state, const x86_products *layer, void *scratch);
RUNTIME_API void x86_run_chain(x86_state *state, const x86_chain *layer);
RUNTIME_API void x86_run_rows(x86_state *state, const x86_rows *layer);
RUNTIME_API void x86_run_resampling(x86_state *state, const x86_resampling *layer);
RUNTIME_API void x86_run_copy(x86_state *state, const x86_copy *layer, const void *from, void *to);

#endif
