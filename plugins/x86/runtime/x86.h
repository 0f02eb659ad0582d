/* The x86 runtime: f32 kernels on images laid out as [batch, height, width, channels].
 *
 * No sum is ever split between threads, so results do not depend on how many there are. Define
 * X86_PORTABLE to leave out the AVX2 kernels. */
#ifndef X86_X86_H
#define X86_X86_H

#include <stddef.h>

#ifdef X86_IN_COMPILER
#define RUNTIME_API
#else
#include "symbols.h"
#endif

/* Weights are packed in panels of this many output channels: [panel][depth][X86_PANEL]. */
#define X86_PANEL 16
#define X86_MAX_THREADS 64
#define X86_STATE_BYTES 8192

typedef struct x86_state x86_state;

typedef struct {
    ptrdiff_t input, output, taps, stride, dilation, before;
    ptrdiff_t counted_before, counted_after; /* padding that counts in an average */
} x86_axis;

typedef enum { X86_CONV, X86_DEPTHWISE, X86_MAX_POOL, X86_AVG_POOL } x86_window_kind;

/* A layer that slides a window over an image. A matrix product is a 1x1 convolution. */
typedef struct {
    x86_window_kind kind;
    ptrdiff_t batch, groups;
    ptrdiff_t channels, filters; /* in each group */
    x86_axis y, x;
    int weights_per_image;
    float min, max; /* clamp the result, after the bias and the residual are added */
} x86_window;

typedef struct {
    const float *input;
    /* X86_CONV: [group][panel][y][x][channel][X86_PANEL]. X86_DEPTHWISE: [y][x][channel]. */
    const float *weights;
    const float *bias;
    const float *zeros;    /* at least x.taps * channels of them, read in place of padding */
    const float *residual; /* may be NULL */
    float *output;
} x86_window_data;

/* An image of `rows` by `columns` tiles of `size` by `size` outputs, and its Winograd transform,
 * which is [position][tile][channel]. With a bias, the layer goes back from the transform to an
 * image. */
typedef struct {
    ptrdiff_t size, batch, height, width, channels, rows, columns;
    ptrdiff_t top, left; /* padding */
    float min, max;
    const float *input, *bias, *residual;
    float *output;
} x86_tiles;

/* X(enumerator, the operator that it computes) */
/* clang-format off */
#define X86_BINARY_STEPS(X) \
    X(ADD, "add") X(SUB, "sub") X(MUL, "mul") X(DIV, "div") X(MIN, "min") X(MAX, "max")
#define X86_UNARY_STEPS(X) \
    X(CLAMP, "clamp") X(LEAKY_RELU, "leaky_relu") X(HARD_SIGMOID, "hard_sigmoid") X(NEG, "neg") \
    X(SQRT, "sqrt") X(EXP, "exp") X(SIGMOID, "sigmoid") X(TANH, "tanh") X(ERF, "erf") X(GELU, "gelu")
/* clang-format on */

#define X86_ENUMERATOR(id, name) X86_##id,
/* The two FROM steps have the operand on the left. X86_TAKE starts a chain with its operand. */
typedef enum {
    X86_TAKE,
    X86_SUB_FROM,
    X86_DIV_FROM,
    X86_BINARY_STEPS(X86_ENUMERATOR) X86_UNARY_STEPS(X86_ENUMERATOR)
} x86_function;

/* One step of an element-wise chain over a matrix. Its operand may repeat along either axis. */
typedef struct {
    x86_function function;
    const float *operand; /* NULL for a unary step */
    int has_rows, has_columns;
    float first, second; /* a unary step's parameters */
} x86_step;

typedef struct {
    ptrdiff_t rows, columns;
    int step_count;
    const x86_step *steps;
    float *output;
} x86_chain;

typedef enum { X86_SOFTMAX, X86_STANDARDISE } x86_row_kind;

typedef struct {
    x86_row_kind kind;
    ptrdiff_t rows, columns;
    float epsilon;
    const float *input;
    float *output;
} x86_rows;

typedef enum {
    X86_TRANSPOSE, /* to [batch][columns][rows], of cells of `cell` floats */
    X86_PACK,      /* to panels of columns */
} x86_shuffle_kind;

typedef struct {
    x86_shuffle_kind kind;
    ptrdiff_t batch, rows, columns, cell;
    const float *input;
    float *output;
} x86_shuffle;

/* Each row of the output is the parts' rows, side by side. */
typedef struct {
    ptrdiff_t rows;
    int part_count;
    const float *const *parts;
    const ptrdiff_t *widths;
    float *output;
} x86_join;

RUNTIME_API int x86_open(x86_state *state);
RUNTIME_API int x86_use_threads(x86_state *state, int threads);
RUNTIME_API void x86_close(x86_state *state);

RUNTIME_API void x86_run_window(x86_state *state, const x86_window *layer,
                                const x86_window_data *data);
RUNTIME_API void x86_run_tiles(x86_state *state, const x86_tiles *layer);
RUNTIME_API void x86_run_chain(x86_state *state, const x86_chain *layer);
RUNTIME_API void x86_run_rows(x86_state *state, const x86_rows *layer);
RUNTIME_API void x86_run_shuffle(x86_state *state, const x86_shuffle *layer);
RUNTIME_API void x86_run_join(x86_state *state, const x86_join *layer);

#endif
