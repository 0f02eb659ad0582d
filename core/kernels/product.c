#include "product.h"

#include "integer.h"
#include "walk.h"

static void *result_at(const k_call *call, int64_t offset)
{
    return (char *)call->output.data + offset * (int64_t)k_dtype_bytes(call->output.type->dtype);
}

static int64_t batch_offset(const k_type *operand, const k_type *result, int64_t batch)
{
    int64_t offset = 0;
    for (int axis = result->rank - 3; axis >= 0; batch /= result->dims[axis], axis--)
        offset += batch % result->dims[axis] * k_broadcast_stride(operand, result->rank, axis);
    return offset;
}

void k_multiply(const k_call *call, k_add_row *add_row)
{
    const k_matmul_params *params = call->params;
    const k_tensor *left = &call->inputs[0];
    const k_tensor *right = &call->inputs[1];
    const k_type *type = call->output.type;
    if (k_elements(type) == 0)
        return;
    int64_t rows = type->dims[type->rank - 2];
    int64_t depth = left->type->dims[left->type->rank - 1];
    k_row_step step = {left,
                       right,
                       params->zero,
                       params->weight_zero,
                       .count = type->dims[type->rank - 1],
                       .to_stride = 1,
                       .from_stride = 1};
    __builtin_memset(call->output.data, 0, (size_t)k_elements(type) * k_dtype_bytes(type->dtype));
    for (int64_t row = 0; row < k_elements(type) / step.count; row++) {
        step.to = result_at(call, row * step.count);
        step.factor = batch_offset(left->type, type, row / rows) + row % rows * depth;
        step.from = batch_offset(right->type, type, row / rows);
        for (int64_t k = 0; k < depth; k++, step.factor++, step.from += step.count)
            add_row(&step);
    }
}

/* A transposed convolution pairs the same elements as a convolution whose input is its output. So
 * both slide a filter over a `wide` plane, once for each element of a `narrow` one. */
typedef struct {
    const k_call *call;
    k_add_row *add_row;
    k_row_step step;
    k_slide slides[K_MAX_SPATIAL];
    int transposed;
} convolution;

static void add_tap(convolution *conv, int64_t wide, int64_t narrow, const int64_t *tap)
{
    const k_slide *s = conv->slides;
    int64_t start[K_MAX_SPATIAL];
    k_range range[K_MAX_SPATIAL];
    for (int i = 0; i < K_MAX_SPATIAL; i++) {
        start[i] = tap[i] * s[i].dilation - s[i].before;
        range[i] = k_inside(start[i], s[i].stride, s[i].output, s[i].input);
    }
    conv->step.count = range[2].end - range[2].first;
    for (int64_t z = range[0].first; conv->step.count && z < range[0].end; z++) {
        for (int64_t y = range[1].first; y < range[1].end; y++) {
            int64_t line = (start[0] + z * s[0].stride) * s[1].input + start[1] + y * s[1].stride;
            int64_t wide_row = wide + line * s[2].input + start[2] + range[2].first * s[2].stride;
            int64_t narrow_row = narrow + (z * s[1].output + y) * s[2].output + range[2].first;
            conv->step.to = result_at(conv->call, conv->transposed ? wide_row : narrow_row);
            conv->step.from = conv->transposed ? narrow_row : wide_row;
            conv->add_row(&conv->step);
        }
    }
}

static void add_filter(convolution *conv, int64_t wide, int64_t narrow)
{
    int64_t tap[K_MAX_SPATIAL];
    for (tap[0] = 0; tap[0] < conv->slides[0].taps; tap[0]++)
        for (tap[1] = 0; tap[1] < conv->slides[1].taps; tap[1]++)
            for (tap[2] = 0; tap[2] < conv->slides[2].taps; tap[2]++, conv->step.factor++)
                add_tap(conv, wide, narrow, tap);
}

void k_fill_with_bias(const k_call *call)
{
    k_split split = k_split_at(call->output.type, 1);
    size_t size = k_dtype_bytes(call->output.type->dtype);
    for (int64_t plane = 0; plane < split.outer * split.length; plane++) {
        const char *bias = (const char *)call->inputs[2].data + plane % split.length * size;
        for (int64_t i = 0; i < split.inner; i++)
            __builtin_memcpy(result_at(call, plane * split.inner + i), bias, size);
    }
}

void k_convolve(const k_call *call, k_add_row *add_row)
{
    const k_window_params *params = call->params;
    int transposed = call->function == K_TRANSPOSED;
    const k_type *wide = transposed ? call->output.type : call->inputs[0].type;
    const k_type *narrow = transposed ? call->inputs[0].type : call->output.type;
    const k_tensor *filters = &call->inputs[1];
    convolution conv = {call, add_row,
                        .step = {filters, call->inputs, params->weight_zero, params->zero},
                        .transposed = transposed};
    k_slides(conv.slides, params, filters->type->dims + 2, wide, narrow);
    conv.step.to_stride = transposed ? conv.slides[2].stride : 1;
    conv.step.from_stride = transposed ? 1 : conv.slides[2].stride;
    k_split w = k_split_at(wide, 1);
    k_split n = k_split_at(narrow, 1);
    k_split f = k_split_at(filters->type, 1);
    k_fill_with_bias(call);
    for (int64_t plane = 0; plane < n.outer * n.length; plane++) {
        int64_t filter = plane % n.length;
        int64_t group = filter / (n.length / params->groups);
        int64_t first = plane / n.length * w.length + group * f.length;
        conv.step.factor = filter * f.length * f.inner;
        for (int64_t channel = 0; channel < f.length; channel++)
            add_filter(&conv, (first + channel) * w.inner, plane * n.inner);
    }
}
