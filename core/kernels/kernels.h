/* The portable kernels: one for each primitive, in C99, with no allocation and no state.
 *
 * The same code folds constants, interprets a model and runs in bundles. A kernel trusts its
 * operands' types, which the compiler has checked, but never their values. */
#ifndef K_KERNELS_H
#define K_KERNELS_H

#include <stddef.h>
#include <stdint.h>

#include "symbols.h"

#define K_MAX_RANK 8
#define K_MAX_SPATIAL 3

/* X(enumerator, number in ONNX, name, bytes, bits, kind) */
#define K_DTYPES(X)                               \
    X(F32, 1, "f32", 4, 32, K_REAL)               \
    X(U8, 2, "u8", 1, 8, K_UNSIGNED)              \
    X(I8, 3, "i8", 1, 8, K_SIGNED)                \
    X(U16, 4, "u16", 2, 16, K_UNSIGNED)           \
    X(I16, 5, "i16", 2, 16, K_SIGNED)             \
    X(I32, 6, "i32", 4, 32, K_SIGNED)             \
    X(I64, 7, "i64", 8, 64, K_SIGNED)             \
    X(BOOL, 9, "bool", 1, 8, K_UNSIGNED)          \
    X(F16, 10, "f16", 2, 16, K_REAL)              \
    X(F64, 11, "f64", 8, 64, K_REAL)              \
    X(U32, 12, "u32", 4, 32, K_UNSIGNED)          \
    X(U64, 13, "u64", 8, 64, K_UNSIGNED)          \
    X(BF16, 16, "bf16", 2, 16, K_REAL)            \
    X(F8E4M3FN, 17, "f8e4m3fn", 1, 8, K_REAL)     \
    X(F8E4M3FNUZ, 18, "f8e4m3fnuz", 1, 8, K_REAL) \
    X(F8E5M2, 19, "f8e5m2", 1, 8, K_REAL)         \
    X(F8E5M2FNUZ, 20, "f8e5m2fnuz", 1, 8, K_REAL) \
    X(U4, 21, "u4", 1, 4, K_UNSIGNED)             \
    X(I4, 22, "i4", 1, 4, K_SIGNED)               \
    X(F4E2M1, 23, "f4e2m1", 1, 4, K_REAL)         \
    X(F8E8M0, 24, "f8e8m0", 1, 8, K_REAL)         \
    X(U2, 25, "u2", 1, 2, K_UNSIGNED)             \
    X(I2, 26, "i2", 1, 2, K_SIGNED)

typedef enum { K_REAL, K_SIGNED, K_UNSIGNED } k_kind;

#define K_DTYPE_ENUMERATOR(id, number, name, bytes, bits, kind) K_##id = (number),
typedef enum { K_DTYPES(K_DTYPE_ENUMERATOR) K_DTYPE_LIMIT } k_dtype;

/* X(enumerator, name, operands, shape rule) */
#define K_FUNCTIONS(X)                      \
    X(ABS, "abs", 1, same)                  \
    X(NEG, "neg", 1, same)                  \
    X(SIGN, "sign", 1, same)                \
    X(FLOOR, "floor", 1, real)              \
    X(CEIL, "ceil", 1, real)                \
    X(ROUND, "round", 1, real)              \
    X(SQRT, "sqrt", 1, real)                \
    X(EXP, "exp", 1, real)                  \
    X(EXPM1, "expm1", 1, real)              \
    X(LOG, "log", 1, real)                  \
    X(LOG1P, "log1p", 1, real)              \
    X(ERF, "erf", 1, real)                  \
    X(SIN, "sin", 1, real)                  \
    X(COS, "cos", 1, real)                  \
    X(TAN, "tan", 1, real)                  \
    X(ASIN, "asin", 1, real)                \
    X(ACOS, "acos", 1, real)                \
    X(ATAN, "atan", 1, real)                \
    X(SINH, "sinh", 1, real)                \
    X(COSH, "cosh", 1, real)                \
    X(TANH, "tanh", 1, real)                \
    X(ASINH, "asinh", 1, real)              \
    X(ACOSH, "acosh", 1, real)              \
    X(ATANH, "atanh", 1, real)              \
    X(ADD, "add", 2, same)                  \
    X(SUB, "sub", 2, same)                  \
    X(MUL, "mul", 2, same)                  \
    X(DIV, "div", 2, same)                  \
    X(REM, "rem", 2, same)                  \
    X(MOD, "mod", 2, same)                  \
    X(POW, "pow", 2, same)                  \
    X(MIN, "min", 2, same)                  \
    X(MAX, "max", 2, same)                  \
    X(AND, "and", 2, integer)               \
    X(OR, "or", 2, integer)                 \
    X(XOR, "xor", 2, integer)               \
    X(SHL, "shl", 2, integer)               \
    X(SHR, "shr", 2, integer)               \
    X(EQUAL, "equal", 2, compare)           \
    X(LESS, "less", 2, compare)             \
    X(LESS_EQUAL, "less_equal", 2, compare) \
    X(SELECT, "select", 3, select)

#define K_FUNCTION_ENUMERATOR(id, name, operands, rule) K_##id,
typedef enum { K_NONE, K_FUNCTIONS(K_FUNCTION_ENUMERATOR) K_CAST, K_TRANSPOSED } k_function;

typedef struct {
    k_dtype dtype;
    int rank;
    int64_t dims[K_MAX_RANK];
} k_type;

typedef struct {
    void *data;
    const k_type *type;
} k_tensor;

/* Elements at `offset`, `offset + stride`, ... */
typedef struct {
    int64_t offset, stride, count;
} k_run;

typedef struct {
    k_function function; /* what a kernel that serves several primitives applies or combines with */
    const void *params;  /* the kernel's own struct below, whose fields are the node's attributes */
    int input_count;
    const k_tensor *inputs;
    k_tensor output; /* may be where an input is, if the operator allows it */
    void *scratch;   /* as much as the operator asks for */
} k_call;

enum { K_OK = 0, K_NO_RESOURCE = 2, K_BAD_INDEX = 3 };

typedef struct {
    int64_t axis;
} k_axis_params;

typedef struct {
    int64_t mask; /* bit n stands for axis n */
} k_reduce_params;

typedef struct {
    int64_t offset;
    int64_t strides[K_MAX_RANK];
} k_view_params;

typedef struct {
    int64_t before[K_MAX_RANK];
} k_pad_params;

typedef struct {
    int64_t axis;
    int64_t descending;
} k_sort_params;

typedef struct {
    int64_t groups;
    int64_t window[K_MAX_SPATIAL]; /* pools only: a convolution's is the shape of its filter */
    int64_t strides[K_MAX_SPATIAL];
    int64_t dilations[K_MAX_SPATIAL];
    int64_t before[K_MAX_SPATIAL];
    /* avg_pool only: how much padding on each side counts towards the divisor */
    int64_t counted_before[K_MAX_SPATIAL];
    int64_t counted_after[K_MAX_SPATIAL];
    int64_t channels_last;     /* pools of integers only */
    int64_t zero, weight_zero; /* convolutions of integers only */
} k_window_params;

typedef struct {
    int64_t zero, weight_zero; /* subtracted from the left and the right operand, if integers */
} k_matmul_params;

#define K_ROUNDINGS "down toward_zero half_up half_even half_away"
enum { K_DOWN, K_TOWARD_ZERO, K_HALF_UP, K_HALF_EVEN, K_HALF_AWAY };

typedef struct {
    int64_t rounding;
    int64_t zero; /* added after rounding */
    int64_t min, max;
} k_requantise_params;

typedef struct {
    int64_t groups, depthwise;
    int64_t window[2], strides[2], dilations[2], before[2];
    int64_t zero;
    int64_t rounding, result_zero, min, max;
} k_packed_params;

/* packed_conv takes one of these for each filter, and pads its filters to whole lanes. */
typedef struct {
    int64_t offset;
    int32_t multiplier, shift;
} k_rescale;

#define K_LANES 4

typedef struct {
    int64_t axis, start;
} k_insert_params;

typedef struct {
    int64_t before, after;
} k_reach_params;

/* integer_softmax gives this many bits after the point. */
#define K_SOFTMAX_BITS 30
/* requantise has a faster way with bytes, from this shift on. */
#define K_MIN_BYTE_SHIFT 12

typedef struct {
    int64_t bins[2];
    int64_t samples; /* along each axis of a bin; 0 takes one for each pixel */
} k_roi_params;

/* ir/ops.c says which files each needs. These use no floating point, and no header of
 * the C library: */
RUNTIME_API int k_copy(const k_call *call);
RUNTIME_API int k_view(const k_call *call);
RUNTIME_API int k_pad(const k_call *call);
RUNTIME_API int k_concat(const k_call *call);
RUNTIME_API int k_insert(const k_call *call);
RUNTIME_API int k_gather(const k_call *call);
RUNTIME_API int k_integer_matmul(const k_call *call);
RUNTIME_API int k_integer_conv(const k_call *call);
RUNTIME_API int k_packed_conv(const k_call *call);
RUNTIME_API int k_integer_pool(const k_call *call);
RUNTIME_API int k_integer_softmax(const k_call *call);
RUNTIME_API int k_requantise(const k_call *call);
RUNTIME_API int k_lookup(const k_call *call);

/* These do: */
RUNTIME_API int k_map(const k_call *call);
RUNTIME_API int k_round_to(const k_call *call);
RUNTIME_API int k_scatter(const k_call *call);
RUNTIME_API int k_reduce(const k_call *call);
RUNTIME_API int k_arg_reduce(const k_call *call);
RUNTIME_API int k_accumulate(const k_call *call);
RUNTIME_API int k_sort(const k_call *call);
RUNTIME_API int k_matmul(const k_call *call);
RUNTIME_API int k_conv(const k_call *call);
RUNTIME_API int k_pool(const k_call *call);
RUNTIME_API int k_channel_squares(const k_call *call);
RUNTIME_API int k_resample(const k_call *call);
RUNTIME_API int k_suppress(const k_call *call);
RUNTIME_API int k_roi(const k_call *call);

#endif
