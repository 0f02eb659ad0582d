/* A whole integer layer, with channels last: it convolves, rescales and clamps, so no wide sum ever
 * reaches memory. This is where a microcontroller spends its time, so indices are as narrow as its
 * words, and the inner steps in lanes.h have a version for Arm's DSP instructions. */
#include "integer.h"
#include "lanes.h"

typedef struct {
    ptrdiff_t input, output, taps, stride, dilation, before;
} axis;

typedef struct {
    axis y, x;
    ptrdiff_t pitch, filters;  /* of a whole pixel, in and out */
    ptrdiff_t channels, depth; /* of one group; the depth is padded to whole lanes */
    const void *input;
    k_dtype input_dtype;
    int32_t zero;
    const k_rescale *rescales;
    k_tensor output;
    k_requantise_params narrowing;
    int is_simple; /* bytes come out, by rounding down */
    int32_t min, max, result_zero;
} layer;

static axis axis_of(const k_call *call, int index)
{
    const k_packed_params *p = call->params;
    if (index < 0)
        return (axis){1, 1, 1, 1, 1, 0};
    return (axis){(ptrdiff_t)call->inputs[0].type->dims[1 + index],
                  (ptrdiff_t)call->output.type->dims[1 + index],
                  (ptrdiff_t)p->window[index],
                  (ptrdiff_t)p->strides[index],
                  (ptrdiff_t)p->dilations[index],
                  (ptrdiff_t)p->before[index]};
}

static void finish_slowly(const layer *l, int32_t sum, ptrdiff_t filter, ptrdiff_t pixel)
{
    const k_rescale *r = &l->rescales[filter];
    uint64_t scaled = (uint64_t)((int64_t)sum * r->multiplier) + (uint64_t)r->offset;
    k_set_integer(&l->output, pixel * l->filters + filter,
                  k_finish(scaled, r->shift, &l->narrowing));
}

K_INLINE void finish(const layer *l, int32_t sum, ptrdiff_t filter, ptrdiff_t pixel)
{
    const k_rescale *r = &l->rescales[filter];
    uint32_t beyond_word = (uint32_t)r->shift - 32;
    if (!l->is_simple || beyond_word >= 32) {
        finish_slowly(l, sum, filter, pixel);
        return;
    }
    uint64_t scaled = (uint64_t)((int64_t)sum * r->multiplier) + (uint64_t)r->offset;
    int32_t rounded = (int32_t)(scaled >> 32) >> beyond_word;
    rounded = rounded < l->min ? l->min : rounded;
    rounded = rounded > l->max ? l->max : rounded;
    ((uint8_t *)l->output.data)[pixel * l->filters + filter] = (uint8_t)(rounded + l->result_zero);
}

/* Regular layers: what two pixels read is widened into columns, and meets two filters at a time. */

static void fill_run(const layer *l, int16_t *column, ptrdiff_t at, ptrdiff_t from)
{
    if (from < 0) {
        for (ptrdiff_t i = 0; i < l->channels; i++)
            column[k_lane_position(at + i)] = 0;
    } else if (l->input_dtype != K_I16 && l->channels % K_LANES == 0) {
        k_widen(column + at, (const uint8_t *)l->input + from, l->channels,
                k_byte_reader_for(l->input_dtype, l->zero));
    } else if (l->input_dtype == K_I16) {
        for (ptrdiff_t i = 0; i < l->channels; i++)
            column[k_lane_position(at + i)] =
                (int16_t)(((const int16_t *)l->input)[from + i] - l->zero);
    } else {
        k_byte_reader reader = k_byte_reader_for(l->input_dtype, l->zero);
        for (ptrdiff_t i = 0; i < l->channels; i++)
            column[k_lane_position(at + i)] =
                (int16_t)k_read_byte(((const uint8_t *)l->input)[from + i], reader);
    }
}

static void fill_column(const layer *l, int16_t *column, ptrdiff_t pixel, ptrdiff_t group)
{
    ptrdiff_t line = pixel / l->x.output;
    ptrdiff_t image = line / l->y.output * l->y.input;
    ptrdiff_t y = line % l->y.output * l->y.stride - l->y.before;
    ptrdiff_t at = 0;
    for (ptrdiff_t row = 0; row < l->y.taps; row++, y += l->y.dilation) {
        ptrdiff_t x = pixel % l->x.output * l->x.stride - l->x.before;
        for (ptrdiff_t tap = 0; tap < l->x.taps; tap++, x += l->x.dilation, at += l->channels) {
            int inside = (size_t)y < (size_t)l->y.input && (size_t)x < (size_t)l->x.input;
            fill_run(l, column, at,
                     inside ? ((image + y) * l->x.input + x) * l->pitch + group * l->channels : -1);
        }
    }
    for (; at < l->depth; at++)
        column[k_lane_position(at)] = 0;
}

K_INLINE void apply_filters(const layer *l, const int8_t *weights, const int16_t *columns,
                            ptrdiff_t first, ptrdiff_t end, ptrdiff_t pixel, const int pixels)
{
    for (ptrdiff_t f = first; f < end; f += 2) {
        ptrdiff_t g = f + 1 < end ? f + 1 : f; /* an odd filter pairs with itself */
        k_sums sums = k_multiply_columns(weights + f * l->depth, weights + g * l->depth, columns,
                                         l->depth, pixels);
        finish(l, sums.of[0], f, pixel);
        finish(l, sums.of[1], g, pixel);
        if (pixels == 2) {
            finish(l, sums.of[2], f, pixel + 1);
            finish(l, sums.of[3], g, pixel + 1);
        }
    }
}

static void convolve(const layer *l, const k_call *call, ptrdiff_t pixels)
{
    const int8_t *weights = call->inputs[1].data;
    int16_t *columns = call->scratch;
    ptrdiff_t groups = l->pitch / l->channels;
    ptrdiff_t each = l->filters / groups;
    for (ptrdiff_t pixel = 0; pixel < pixels; pixel += 2) {
        for (ptrdiff_t group = 0; group < groups; group++) {
            fill_column(l, columns, pixel, group);
            if (pixel + 1 < pixels) {
                fill_column(l, columns + l->depth, pixel + 1, group);
                apply_filters(l, weights, columns, group * each, (group + 1) * each, pixel, 2);
            } else {
                apply_filters(l, weights, columns, group * each, (group + 1) * each, pixel, 1);
            }
        }
    }
}

/* Depthwise layers: the taps that fall inside the image are listed once for all the channels. */

static ptrdiff_t list_taps(const layer *l, const int8_t *weights, ptrdiff_t pixel, k_tap *taps)
{
    ptrdiff_t line = pixel / l->x.output;
    ptrdiff_t image = line / l->y.output * l->y.input;
    ptrdiff_t y = line % l->y.output * l->y.stride - l->y.before;
    ptrdiff_t count = 0;
    for (ptrdiff_t row = 0; row < l->y.taps; row++, y += l->y.dilation) {
        ptrdiff_t x = pixel % l->x.output * l->x.stride - l->x.before;
        for (ptrdiff_t tap = 0; tap < l->x.taps; tap++, x += l->x.dilation, weights += l->pitch)
            if ((size_t)y < (size_t)l->y.input && (size_t)x < (size_t)l->x.input)
                taps[count++] = (k_tap){
                    (const uint8_t *)l->input + ((image + y) * l->x.input + x) * l->pitch, weights};
    }
    return count;
}

static void convolve_depthwise(const layer *l, const k_call *call, ptrdiff_t pixels)
{
    k_tap *taps = call->scratch;
    k_byte_reader reader = k_byte_reader_for(l->input_dtype, l->zero);
    for (ptrdiff_t pixel = 0; pixel < pixels; pixel++) {
        const k_tap *end = taps + list_taps(l, call->inputs[1].data, pixel, taps);
        for (ptrdiff_t next = 0; next < l->pitch; next += K_LANES) {
            /* The last four overlap those before, rather than leave the pixel. */
            ptrdiff_t channel = next + K_LANES <= l->pitch ? next : l->pitch - K_LANES;
            k_sums sums = k_multiply_taps(taps, end, channel, reader);
            finish(l, sums.of[0], channel, pixel);
            finish(l, sums.of[1], channel + 1, pixel);
            finish(l, sums.of[2], channel + 2, pixel);
            finish(l, sums.of[3], channel + 3, pixel);
        }
    }
}

int k_packed_conv(const k_call *call)
{
    const k_packed_params *p = call->params;
    const k_type *in = call->inputs[0].type;
    const k_type *out = call->output.type;
    int is_simple = k_dtype_bytes(out->dtype) == 1 && p->rounding == K_DOWN;
    const layer l = {axis_of(call, in->rank - 4),
                     axis_of(call, in->rank - 3),
                     (ptrdiff_t)in->dims[in->rank - 1],
                     (ptrdiff_t)out->dims[out->rank - 1],
                     (ptrdiff_t)in->dims[in->rank - 1] / (ptrdiff_t)p->groups,
                     (ptrdiff_t)call->inputs[1].type->dims[1],
                     call->inputs[0].data,
                     in->dtype,
                     (int32_t)p->zero,
                     call->inputs[2].data,
                     call->output,
                     {p->rounding, p->result_zero, p->min, p->max},
                     is_simple,
                     (int32_t)(p->min - p->result_zero),
                     (int32_t)(p->max - p->result_zero),
                     (int32_t)p->result_zero};
    (p->depthwise ? convolve_depthwise
                  : convolve)(&l, call, (ptrdiff_t)in->dims[0] * l.y.output * l.x.output);
    return K_OK;
}
