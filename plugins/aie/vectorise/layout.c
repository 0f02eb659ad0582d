/* Where a tile's elements lie in local memory. Each run of the input's innermost axis starts on a
 * register's boundary, so a body selects alike whatever the size of the tile. */
#include "vectorise/vectorise.h"

enum { ABSURD_BYTES = 1 << 24 };

static int32_t capped(int64_t bytes)
{
    return bytes < ABSURD_BYTES ? (int32_t)bytes : ABSURD_BYTES;
}

static bool has_one_window(const layer_shape *l, int dim)
{
    return dim == AIE_PLANE || l->axes[dim].output == 1;
}

int32_t sampling_of(const layer_shape *l, int dim)
{
    onncc_axis a = l->axes[dim];
    return a.taps == 1              ? a.stride
           : has_one_window(l, dim) ? a.dilation
                                    : (int32_t)common_divisor(a.stride, a.dilation);
}

static void measure_input(layout *at)
{
    const schedule *s = at->schedule;
    for (int dim = 0; dim < AIE_FILTER; dim++) {
        onncc_axis a = at->layer->axes[dim];
        int32_t every = sampling_of(at->layer, dim);
        at->sampling[dim] = every;
        at->strides[dim] = has_one_window(at->layer, dim) ? 1 : a.stride / every;
        at->dilations[dim] = a.taps == 1 ? 1 : a.dilation / every;
        at->extents[dim] =
            capped((int64_t)(s->tile[dim] - 1) * at->strides[dim] + 1 +
                   (int64_t)(at->sum_trips[dim] * s->unroll[dim] - 1) * at->dilations[dim]);
    }
    at->sampling[AIE_CHANNEL] = at->dilations[AIE_CHANNEL] = 1;
    at->strides[AIE_CHANNEL] = at->layer->is_depthwise;
    at->extents[AIE_CHANNEL] = at->layer->is_depthwise
                                   ? s->tile[AIE_FILTER]
                                   : at->sum_trips[AIE_CHANNEL] * s->unroll[AIE_CHANNEL];
    int64_t bytes = (int64_t)s->block * aie_element_bytes(s->data);
    for (int position = AIE_DIMS - 1; position >= 0; position--) {
        int dim = s->layout[position];
        at->input_steps[dim] = (int32_t)bytes;
        bytes = capped(bytes * (dim == AIE_CHANNEL ? divide_up(at->extents[dim], s->block)
                                                   : at->extents[dim]));
        if (position == AIE_DIMS - 1)
            bytes = at->row_bytes = round_up((int32_t)bytes, AIE_REGISTER_BYTES);
    }
    at->input_bytes = bytes;
}

/* An accumulator of 80 bits narrows only to 32. Bytes cannot be clamped but by saturating. */
static aie_element stored_element(const layer_shape *l, const schedule *s)
{
    const finish *f = &l->finish;
    if (s->data == AIE_FLOAT || s->data == AIE_INT32 || !f->rescales || f->has_wide_scales)
        return s->data == AIE_FLOAT ? AIE_FLOAT : AIE_INT32;
    if (l->result_type == ONNCC_I8 && f->min == INT8_MIN && f->max == INT8_MAX)
        return AIE_INT8;
    if (l->result_type == ONNCC_U8 && f->min == 0 && f->max == UINT8_MAX)
        return AIE_UINT8;
    return f->min >= INT16_MIN && f->max <= INT16_MAX ? AIE_INT16 : AIE_INT32;
}

layout lay_out(const layer_shape *l, const schedule *s)
{
    layout at = {l, s, .stored = stored_element(l, s)};
    for (int dim = 0; dim < AIE_DIMS; dim++) {
        at.trips[dim] = s->tile[dim] / span_of(s, dim);
        at.sum_trips[dim] = divide_up(sum_length(l, dim), s->unroll[dim]);
    }
    measure_input(&at);
    at.vector_bytes = lane_count(s) * aie_element_bytes(at.stored);
    at.result_bytes = at.vector_bytes * (l->result_type == ONNCC_I64 ? 2 : 1);
    for (int dim = AIE_FILTER; dim >= 0; dim--) {
        at.result_steps[dim] = (int32_t)at.result_bytes;
        at.result_bytes = capped(at.result_bytes * (s->tile[dim] / lanes_along(s, dim)));
    }
    return at;
}

static int32_t offset_in_input(const layout *at, const int32_t *index, const int32_t *scales)
{
    const schedule *s = at->schedule;
    int32_t channel = index[AIE_CHANNEL] * scales[AIE_CHANNEL];
    int64_t offset = (int64_t)(channel / s->block) * at->input_steps[AIE_CHANNEL] +
                     channel % s->block * aie_element_bytes(s->data);
    for (int dim = 0; dim < AIE_CHANNEL; dim++)
        offset += (int64_t)index[dim] * scales[dim] * at->input_steps[dim];
    return capped(offset);
}

int32_t offset_of_result(const layout *at, const int32_t *result)
{
    return offset_in_input(at, result, at->strides);
}

int32_t offset_of_point(const layout *at, const int32_t *index)
{
    return offset_in_input(at, index, at->dilations);
}

void lane_position(const schedule *s, int lane, int32_t *result)
{
    for (int dim = 0; dim < AIE_DIMS; dim++)
        result[dim] = dim == s->lanes[0].dim   ? lane % s->lanes[0].count
                      : dim == s->lanes[1].dim ? lane / s->lanes[0].count
                                               : 0;
}

/* Filters change slowest, so that accumulators with the same constants are neighbours. */
void sum_position(const schedule *s, int sum, int32_t *result)
{
    static const int dims[AIE_DIMS] = {AIE_COLUMN, AIE_ROW, AIE_FILTER, AIE_PLANE};
    for (int i = 0; i < AIE_DIMS; sum /= s->jam[dims[i++]])
        result[dims[i]] = sum % s->jam[dims[i]] * lanes_along(s, dims[i]);
}
