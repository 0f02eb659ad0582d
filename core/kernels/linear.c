/* Matrix products and convolutions, for f32, f64, i32 and i64. Each is a loop nest around one typed
 * step: add a multiple of one row to another. */
#include <string.h>

#include "element.h"
#include "walk.h"

/* to[i * to_stride] += factor * from[i * from_stride] */
typedef struct {
    void *to;
    const void *from;
    const void *factor;
    int64_t count, to_stride, from_stride;
} row_step;

/* Integers are unsigned here, so that overflow wraps. */
#define DEFINE_ADD_ROW(name, ctype)                                           \
    static void name(const row_step *step)                                    \
    {                                                                         \
        typedef ctype element;                                                \
        element *restrict to = step->to;                                      \
        const element *restrict from = step->from;                            \
        element factor = *(const element *)step->factor;                      \
        int64_t i = 0;                                                        \
        if (step->to_stride == 1 && step->from_stride == 1)                   \
            for (; i + 4 <= step->count; i += 4) /* fours vectorise at -O2 */ \
                for (int j = 0; j < 4; j++)                                   \
                    to[i + j] += factor * from[i + j];                        \
        for (; i < step->count; i++)                                          \
            to[i * step->to_stride] += factor * from[i * step->from_stride];  \
    }

DEFINE_ADD_ROW(add_row_f32, float)
DEFINE_ADD_ROW(add_row_f64, double)
DEFINE_ADD_ROW(add_row_i32, uint32_t)
DEFINE_ADD_ROW(add_row_i64, uint64_t)

typedef struct {
    void (*add_row)(const row_step *step);
    int64_t size;
} arithmetic;

static arithmetic arithmetic_of(k_dtype dtype)
{
    return (arithmetic){dtype == K_F32   ? add_row_f32
                        : dtype == K_F64 ? add_row_f64
                        : dtype == K_I32 ? add_row_i32
                                         : add_row_i64,
                        (int64_t)k_dtype_bytes(dtype)};
}

static void *at(const arithmetic *math, const void *base, int64_t offset)
{
    return (char *)base + offset * math->size;
}

static int64_t batch_offset(const k_type *operand, const k_type *result, int64_t batch)
{
    int64_t offset = 0;
    for (int axis = result->rank - 3; axis >= 0; batch /= result->dims[axis], axis--)
        offset += batch % result->dims[axis] * k_broadcast_stride(operand, result->rank, axis);
    return offset;
}

int k_matmul(const k_call *call)
{
    const k_tensor *left = &call->inputs[0];
    const k_tensor *right = &call->inputs[1];
    const k_type *type = call->output.type;
    if (k_elements(type) == 0)
        return K_OK;
    arithmetic math = arithmetic_of(type->dtype);
    int64_t rows = type->dims[type->rank - 2];
    int64_t columns = type->dims[type->rank - 1];
    int64_t depth = left->type->dims[left->type->rank - 1];
    memset(call->output.data, 0, (size_t)(k_elements(type) * math.size));
    for (int64_t row = 0; row < k_elements(type) / columns; row++) {
        int64_t left_start = batch_offset(left->type, type, row / rows) + row % rows * depth;
        int64_t right_start = batch_offset(right->type, type, row / rows);
        for (int64_t k = 0; k < depth; k++)
            math.add_row(&(row_step){at(&math, call->output.data, row * columns),
                                     at(&math, right->data, right_start + k * columns),
                                     at(&math, left->data, left_start + k), columns, 1, 1});
    }
    return K_OK;
}

/* A transposed convolution pairs the same elements as a convolution whose input is its output. So
 * both slide a filter over a `wide` plane, once for each element of a `narrow` one. */
typedef struct {
    arithmetic math;
    k_slide slides[K_MAX_SPATIAL];
    int transposed;
} convolution;

static void add_tap(const convolution *conv, void *wide, void *narrow, const void *weight,
                    const int64_t *tap)
{
    const k_slide *s = conv->slides;
    int64_t start[K_MAX_SPATIAL];
    k_range range[K_MAX_SPATIAL];
    for (int i = 0; i < K_MAX_SPATIAL; i++) {
        start[i] = tap[i] * s[i].dilation - s[i].before;
        range[i] = k_inside(start[i], s[i].stride, s[i].output, s[i].input);
    }
    int64_t count = range[2].end - range[2].first;
    for (int64_t z = range[0].first; count && z < range[0].end; z++) {
        for (int64_t y = range[1].first; y < range[1].end; y++) {
            int64_t line = (start[0] + z * s[0].stride) * s[1].input + start[1] + y * s[1].stride;
            void *wide_row =
                at(&conv->math, wide, line * s[2].input + start[2] + range[2].first * s[2].stride);
            void *narrow_row =
                at(&conv->math, narrow, (z * s[1].output + y) * s[2].output + range[2].first);
            row_step forward = {narrow_row, wide_row, weight, count, 1, s[2].stride};
            row_step backward = {wide_row, narrow_row, weight, count, s[2].stride, 1};
            conv->math.add_row(conv->transposed ? &backward : &forward);
        }
    }
}

static void add_filter(const convolution *conv, void *wide, void *narrow, const void *filter)
{
    int64_t tap[K_MAX_SPATIAL];
    int64_t index = 0;
    for (tap[0] = 0; tap[0] < conv->slides[0].taps; tap[0]++)
        for (tap[1] = 0; tap[1] < conv->slides[1].taps; tap[1]++)
            for (tap[2] = 0; tap[2] < conv->slides[2].taps; tap[2]++)
                add_tap(conv, wide, narrow, at(&conv->math, filter, index++), tap);
}

static void fill_with_bias(const k_call *call, const arithmetic *math)
{
    k_split split = k_split_at(call->output.type, 1);
    for (int64_t plane = 0; plane < split.outer * split.length; plane++)
        for (int64_t i = 0; i < split.inner; i++)
            memcpy(at(math, call->output.data, plane * split.inner + i),
                   at(math, call->inputs[2].data, plane % split.length), (size_t)math->size);
}

static int convolve(const k_call *call, int transposed)
{
    const k_window_params *params = call->params;
    const k_tensor *wide = transposed ? &call->output : &call->inputs[0];
    const k_tensor *narrow = transposed ? &call->inputs[0] : &call->output;
    const k_tensor *filters = &call->inputs[1];
    convolution conv = {.math = arithmetic_of(wide->type->dtype), .transposed = transposed};
    k_slides(conv.slides, params, filters->type->dims + 2, wide->type, narrow->type);
    k_split w = k_split_at(wide->type, 1);
    k_split n = k_split_at(narrow->type, 1);
    k_split f = k_split_at(filters->type, 1);
    fill_with_bias(call, &conv.math);
    for (int64_t plane = 0; plane < n.outer * n.length; plane++) {
        int64_t filter = plane % n.length;
        int64_t group = filter / (n.length / params->groups);
        int64_t first = plane / n.length * w.length + group * f.length;
        for (int64_t channel = 0; channel < f.length; channel++)
            add_filter(&conv, at(&conv.math, wide->data, (first + channel) * w.inner),
                       at(&conv.math, narrow->data, plane * n.inner),
                       at(&conv.math, filters->data, (filter * f.length + channel) * f.inner));
    }
    return K_OK;
}

int k_conv(const k_call *call)
{
    return convolve(call, 0);
}

int k_conv_transpose(const k_call *call)
{
    return convolve(call, 1);
}
