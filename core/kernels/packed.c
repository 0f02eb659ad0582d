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
    int is_usual; /* it gives bytes, rounds down, and shifts every sum by a word or more */
} layer;

/* The sums of this many filters are finished together. */
enum { BATCH = 16 };

typedef struct {
    int32_t min, max, zero;
} byte_range;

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

K_INLINE uint64_t scaled(int32_t sum, k_rescale r)
{
    return (uint64_t)((int64_t)sum * r.multiplier) + (uint64_t)r.offset;
}

static void finish_any(const layer *l, int32_t sum, ptrdiff_t filter, ptrdiff_t pixel)
{
    k_rescale r = l->rescales[filter];
    k_set_integer(&l->output, pixel * l->filters + filter,
                  k_finish(scaled(sum, r), r.shift, &l->narrowing));
}

K_INLINE uint8_t finish_byte(int32_t sum, k_rescale r, byte_range range)
{
    int32_t rounded = (int32_t)(scaled(sum, r) >> 32) >> (r.shift - 32);
    rounded = rounded < range.min ? range.min : rounded;
    return (uint8_t)((rounded > range.max ? range.max : rounded) + range.zero);
}

/* Takes `count` sums of neighbouring filters, each `stride` apart. */
static void finish(const layer *l, const int32_t *sums, ptrdiff_t stride, ptrdiff_t first,
                   ptrdiff_t count, ptrdiff_t pixel)
{
    if (!l->is_usual) {
        for (ptrdiff_t i = 0; i < count; i++)
            finish_any(l, sums[i * stride], first + i, pixel);
        return;
    }
    const k_requantise_params *p = &l->narrowing;
    byte_range range = {(int32_t)(p->min - p->zero), (int32_t)(p->max - p->zero), (int32_t)p->zero};
    const k_rescale *r = l->rescales + first;
    uint8_t *out = (uint8_t *)l->output.data + pixel * l->filters + first;
    for (const k_rescale *end = r + count; r != end; sums += stride)
        *out++ = finish_byte(*sums, *r++, range);
}

/* Regular layers: what two pixels read is widened into columns, and meets two filters at a time. */

static void fill_with_zeros(int16_t *column, ptrdiff_t at, ptrdiff_t end)
{
    for (; at < end; at++)
        column[k_lane_position(at)] = 0;
}

K_INLINE void fill_run(const layer *l, int16_t *column, ptrdiff_t at, ptrdiff_t from,
                       ptrdiff_t count)
{
    const uint8_t *bytes = (const uint8_t *)l->input + from;
    k_byte_reader reader = k_byte_reader_for(l->input_dtype, l->zero);
    if (l->input_dtype == K_I16) {
        for (ptrdiff_t i = 0; i < count; i++)
            column[k_lane_position(at + i)] =
                (int16_t)(((const int16_t *)l->input)[from + i] - l->zero);
    } else if (l->channels % K_LANES == 0) {
        k_widen(column + at, bytes, count, reader);
    } else {
        for (ptrdiff_t i = 0; i < count; i++)
            column[k_lane_position(at + i)] = (int16_t)k_read_byte(bytes[i], reader);
    }
}

static void fill_column(const layer *l, int16_t *column, ptrdiff_t pixel, ptrdiff_t group)
{
    ptrdiff_t line = pixel / l->x.output;
    ptrdiff_t image = line / l->y.output * l->y.input;
    ptrdiff_t y = line % l->y.output * l->y.stride - l->y.before;
    ptrdiff_t left = pixel % l->x.output * l->x.stride - l->x.before;
    /* Taps that are one run of memory are taken as one. */
    int merges = l->pitch == l->channels && l->x.dilation == 1 && left >= 0 &&
                 left + l->x.taps <= l->x.input;
    ptrdiff_t run = merges ? l->x.taps * l->channels : l->channels;
    ptrdiff_t at = 0;
    for (ptrdiff_t row = 0; row < l->y.taps; row++, y += l->y.dilation) {
        for (ptrdiff_t x = left, end = at + l->x.taps * l->channels; at < end;
             x += l->x.dilation, at += run) {
            if ((size_t)y < (size_t)l->y.input && (size_t)x < (size_t)l->x.input)
                fill_run(l, column, at,
                         ((image + y) * l->x.input + x) * l->pitch + group * l->channels, run);
            else
                fill_with_zeros(column, at, at + run);
        }
    }
    fill_with_zeros(column, at, l->depth);
}

static void apply_filters(const layer *l, const k_call *call, ptrdiff_t first, ptrdiff_t count,
                          ptrdiff_t pixel, int pixels)
{
    int32_t sums[BATCH][2];
    const ptrdiff_t depth = l->depth;
    const int8_t *weights = (const int8_t *)call->inputs[1].data + first * depth;
    for (ptrdiff_t f = 0; f < count; f += 2, weights += 2 * depth)
        /* An odd filter pairs with itself. */
        (pixels == 2 ? k_two_by_two : k_two_by_one)(
            sums[f], weights, weights + (f + 1 < count ? depth : 0), call->scratch, depth);
    for (int i = 0; i < pixels; i++)
        finish(l, &sums[0][i], 2, first, count, pixel + i);
}

static void convolve(const layer *l, const k_call *call, ptrdiff_t pixel_count)
{
    ptrdiff_t groups = l->pitch / l->channels;
    ptrdiff_t each = l->filters / groups;
    for (ptrdiff_t pixel = 0; pixel < pixel_count; pixel += 2) {
        int pixels = pixel + 1 < pixel_count ? 2 : 1;
        for (ptrdiff_t group = 0; group < groups; group++) {
            for (int i = 0; i < pixels; i++)
                fill_column(l, (int16_t *)call->scratch + i * l->depth, pixel + i, group);
            for (ptrdiff_t f = 0; f < each; f += BATCH)
                apply_filters(l, call, group * each + f, each - f < BATCH ? each - f : BATCH, pixel,
                              pixels);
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
        for (ptrdiff_t next = 0, count; next < l->pitch; next += count) {
            int32_t sums[BATCH];
            count = l->pitch - next >= BATCH ? BATCH : K_LANES;
            /* The last channels overlap those before, rather than leave the pixel. */
            ptrdiff_t first = next + count <= l->pitch ? next : l->pitch - count;
            for (ptrdiff_t i = 0; i < count; i += K_LANES)
                k_multiply_taps(sums + i, taps, end, first + i, reader);
            finish(l, sums, 1, first, count, pixel);
        }
    }
}

int k_packed_conv(const k_call *call)
{
    const k_packed_params *p = call->params;
    const k_type *in = call->inputs[0].type;
    const k_type *out = call->output.type;
    const k_rescale *rescales = call->inputs[2].data;
    int is_usual = k_dtype_bytes(out->dtype) == 1 && p->rounding == K_DOWN;
    for (ptrdiff_t f = 0, count = (ptrdiff_t)out->dims[out->rank - 1]; f < count; f++)
        is_usual &= (uint32_t)rescales[f].shift - 32 < 32;
    const layer l = {axis_of(call, in->rank - 4),
                     axis_of(call, in->rank - 3),
                     (ptrdiff_t)in->dims[in->rank - 1],
                     (ptrdiff_t)out->dims[out->rank - 1],
                     (ptrdiff_t)in->dims[in->rank - 1] / (ptrdiff_t)p->groups,
                     (ptrdiff_t)call->inputs[1].type->dims[1],
                     call->inputs[0].data,
                     in->dtype,
                     (int32_t)p->zero,
                     rescales,
                     call->output,
                     {p->rounding, p->result_zero, p->min, p->max},
                     is_usual};
    (p->depthwise ? convolve_depthwise
                  : convolve)(&l, call, (ptrdiff_t)in->dims[0] * l.y.output * l.x.output);
    return K_OK;
}
