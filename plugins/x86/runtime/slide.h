/* Layers that treat each channel by itself, for floats or bytes: depthwise convolution and pooling.
 * The usual depthwise windows go along a row in strips, which load each input once for all the
 * outputs that read it. Everything else goes pixel by pixel. */
#ifndef X86_SLIDE_H
#define X86_SLIDE_H

#include "vector.h"

#define STRIP 7
#define BLOCK_CHANNELS (MAX_PENDING / STRIP)
#define MAX_STRIP_TAPS 7
#define AT_ONCE 4

typedef struct {
    ptrdiff_t first, count;
} tap_range;

/* The taps of a window that starts at `start` which fall between 0 and `limit`. */
INLINE tap_range taps_inside(const x86_axis *axis, ptrdiff_t start, ptrdiff_t limit)
{
    if (start >= 0 && start + (axis->taps - 1) * axis->dilation < limit)
        return (tap_range){0, axis->taps};
    ptrdiff_t first = start < 0 ? x86_divide_up(-start, axis->dilation) : 0;
    ptrdiff_t end =
        start < limit ? x86_min(axis->taps, x86_divide_up(limit - start, axis->dilation)) : 0;
    return (tap_range){first, end > first ? end - first : 0};
}

INLINE ptrdiff_t taps_counted(const x86_axis *axis, ptrdiff_t start)
{
    return taps_inside(axis, start + axis->counted_before,
                       axis->counted_before + axis->input + axis->counted_after)
        .count;
}

/* What one row of the output reads. Offsets count bytes from the start of the input's ring. */
typedef struct {
    const x86_window *layer;
    const char *input, *weights;
    ptrdiff_t first_row, row_step, ring_bytes, rows;
    ptrdiff_t pitch, weight_pitch, channels;
    ptrdiff_t counted;
    x86_sink sink; /* at pixel `left` */
    ptrdiff_t left;
} line;

INLINE ptrdiff_t next_row(const line *l, ptrdiff_t offset)
{
    offset += l->row_step;
    return offset < l->ring_bytes ? offset : offset - l->ring_bytes;
}

/* Pixel by pixel */

/* Several pixels must have the same taps inside the input. */
INLINE void reduce_window(const line *l, ptrdiff_t x, ptrdiff_t channel, const x86_method method,
                          const int pixels, const int vectors, ptrdiff_t count)
{
    const x86_axis *axis = &l->layer->x;
    const x86_prologue how = l->layer->prologue;
    const ptrdiff_t left = x * axis->stride - axis->before;
    const tap_range xs = taps_inside(axis, left, axis->input);
    const x86_sink sink = x86_sink_moved(l->sink, x - l->left, channel);
    lanes totals[AT_ONCE];
    FOR_UNROLLED (int k = 0; k < pixels * vectors; k++)
        totals[k] = method == X86_MAX_POOL ? least_cells(&how)
                                           : (lanes)load(sink.tables + k % vectors * LANES);
    for (ptrdiff_t y = 0, row = l->first_row; y < l->rows; y++, row = next_row(l, row)) {
        ptrdiff_t from = row + (left + xs.first * axis->dilation) * l->pitch + channel * CELL;
        ptrdiff_t weight = (y * axis->taps + xs.first) * l->weight_pitch + channel * X86_WORD;
        for (ptrdiff_t i = 0; i < xs.count;
             i++, from += axis->dilation * l->pitch, weight += l->weight_pitch) {
            FOR_UNROLLED (int k = 0; k < pixels * vectors; k++) {
                const ptrdiff_t pixel = from + k / vectors * axis->stride * l->pitch;
                const ptrdiff_t v = k % vectors;
                lanes next = load_cells(&how, l->input + pixel + v * LANES * CELL, count);
                totals[k] = method == X86_DEPTHWISE
                                ? add_weighted(totals[k], next,
                                               (lanes)load(l->weights + weight + v * VECTOR_BYTES))
                            : method == X86_MAX_POOL ? larger_cells(totals[k], next)
                                                     : totals[k] + next;
            }
        }
    }
    if (method == X86_SUM_POOL && l->layer->method == X86_AVG_POOL)
        FOR_UNROLLED (int k = 0; k < pixels * vectors; k++)
            totals[k] = averaged(totals[k], x86_max(1, l->counted * taps_counted(axis, left)));
    finish(&sink, totals, pixels, vectors, pixels, count);
}

INLINE int are_inside(const x86_axis *axis, ptrdiff_t x, ptrdiff_t windows)
{
    const ptrdiff_t start = x * axis->stride - axis->before;
    return start >= 0 &&
           start + (windows - 1) * axis->stride + (axis->taps - 1) * axis->dilation < axis->input;
}

/* Several vectors of channels at once, and for the channels that are left, several pixels. */
INLINE void reduce_pixels(const line *l, ptrdiff_t right, ptrdiff_t first_channel,
                          const x86_method method)
{
    const ptrdiff_t rest = l->channels - (l->channels - first_channel) % (AT_ONCE * LANES);
    for (ptrdiff_t x = l->left; x < right && first_channel < rest; x++)
        for (ptrdiff_t channel = first_channel; channel < rest; channel += AT_ONCE * LANES)
            reduce_window(l, x, channel, method, 1, AT_ONCE, LANES);
    for (ptrdiff_t x = l->left, pixels; x < right && rest < l->channels; x += pixels) {
        pixels = x + AT_ONCE <= right && are_inside(&l->layer->x, x, AT_ONCE) ? AT_ONCE : 1;
        for (ptrdiff_t channel = rest; channel < l->channels; channel += LANES) {
            if (pixels == AT_ONCE)
                reduce_window(l, x, channel, method, AT_ONCE, 1, l->channels - channel);
            else
                reduce_window(l, x, channel, method, 1, 1, l->channels - channel);
        }
    }
}

KERNEL void slide_pixels(const line *given, ptrdiff_t right, ptrdiff_t first_channel)
{
    const line l = *given; /* so that the compiler knows that no store changes it */
    if (l.layer->method == X86_DEPTHWISE)
        reduce_pixels(&l, right, first_channel, X86_DEPTHWISE);
    else if (l.layer->method == X86_MAX_POOL)
        reduce_pixels(&l, right, first_channel, X86_MAX_POOL);
    else
        reduce_pixels(&l, right, first_channel, X86_SUM_POOL);
}

/* Column by column, for windows of 3 by at most 3 */

/* One vector of channels. Rows that are padding read the same zeros again and again. */
typedef struct {
    lanes weights[3][3];
    const char *rows[3];
    ptrdiff_t pitches[3];
    ptrdiff_t width, count;
    x86_prologue how;
} triple;

INLINE void load_column(const triple *t, ptrdiff_t x, lanes *column, const int is_inside)
{
    FOR_UNROLLED (int y = 0; y < 3; y++)
        column[y] = (lanes){0};
    if (is_inside || (size_t)x < (size_t)t->width)
        FOR_UNROLLED (int y = 0; y < 3; y++)
            column[y] = load_cells(&t->how, t->rows[y] + x * t->pitches[y], t->count);
}

INLINE lanes add_column(lanes so_far, const triple *t, const lanes *column, const int tap)
{
    FOR_UNROLLED (int y = 0; y < 3; y++)
        so_far = add_weighted(so_far, column[y], t->weights[y][tap]);
    return so_far;
}

/* Each column is loaded once. It completes one sum, and adds to the one or two after it. */
typedef struct {
    lanes bias, next, later;
    ptrdiff_t x;
    x86_sink sink;
} roller;

INLINE void take_middle_column(roller *r, const triple *t, const int is_inside)
{
    lanes column[3];
    load_column(t, r->x++, column, is_inside);
    r->next = add_column(r->next, t, column, 1);
    r->later = add_column(r->bias, t, column, 0);
}

INLINE void roll_once(roller *r, const triple *t, const int stride, const int is_inside)
{
    lanes column[3];
    if (stride == 2)
        take_middle_column(r, t, is_inside);
    load_column(t, r->x++, column, is_inside);
    lanes total = add_column(r->next, t, column, 2);
    const lanes begun = add_column(r->bias, t, column, 0);
    r->next = stride == 2 ? begun : add_column(r->later, t, column, 1);
    r->later = begun;
    finish(&r->sink, &total, 1, 1, 1, t->count);
    r->sink = x86_sink_moved(r->sink, 1, 0);
}

/* The first loop has no tests in it, and takes all but the edge of the usual layers. */
INLINE void roll(const triple *t, x86_sink sink, ptrdiff_t x, ptrdiff_t outputs, const int stride)
{
    roller r = {(lanes)load(sink.tables), .x = x, .sink = sink};
    lanes column[3];
    load_column(t, r.x++, column, 0);
    r.next = add_column(r.bias, t, column, 0);
    if (stride == 1)
        take_middle_column(&r, t, 0);
    if (r.x >= 0 && !sink.residual) {
        r.sink.residual = NULL;
        for (ptrdiff_t i = x86_min(outputs, (t->width - r.x) / stride); i > 0; i--, outputs--)
            roll_once(&r, t, stride, 1);
    }
    for (; outputs > 0; outputs--)
        roll_once(&r, t, stride, 0);
}

/* A clamp that does nothing costs less than a test for one. */
INLINE x86_finish always_clamping(x86_finish finish)
{
    if (finish.activation.function != X86_CLAMP)
        finish.activation = (x86_formula){X86_CLAMP, -__builtin_inff(), __builtin_inff()};
    return finish;
}

INLINE void roll_channels(const line *given, ptrdiff_t right, ptrdiff_t channels, const int stride)
{
    static const char zeros[VECTOR_BYTES];
    const line l = *given;
    const x86_finish finish = always_clamping(*l.sink.finish);
    const ptrdiff_t x = l.left * stride - l.layer->x.before;
    triple t = {.width = l.layer->x.input};
    for (ptrdiff_t channel = 0; channel < channels; channel += LANES) {
        ptrdiff_t row = l.first_row;
        FOR_UNROLLED (int y = 0; y < 3; y++, row = next_row(&l, row)) {
            const char *weights =
                y < l.rows ? l.weights + y * 3 * l.weight_pitch + channel * X86_WORD : zeros;
            t.rows[y] = y < l.rows ? l.input + row + channel * CELL : zeros;
            t.pitches[y] = y < l.rows ? l.pitch : 0;
            FOR_UNROLLED (int tap = 0; tap < 3; tap++)
                t.weights[y][tap] = (lanes)load(weights + (y < l.rows ? tap * l.weight_pitch : 0));
        }
        t.count = HAS_MASKS ? channels - channel : LANES;
        t.how = l.layer->prologue;
        x86_sink sink = x86_sink_moved(l.sink, 0, channel);
        sink.finish = &finish;
        if (converts_cells(&t.how)) {
            roll(&t, sink, x, right - l.left, stride);
        } else {
            t.how = (x86_prologue){0};
            roll(&t, sink, x, right - l.left, stride);
        }
    }
}

KERNEL void roll_by_1(const line *l, ptrdiff_t right, ptrdiff_t channels)
{
    roll_channels(l, right, channels, 1);
}

KERNEL void roll_by_2(const line *l, ptrdiff_t right, ptrdiff_t channels)
{
    roll_channels(l, right, channels, 2);
}

/* In strips */

/* `present` has a bit for each column that lies inside the input. */
INLINE void add_row(lanes *totals, const line *l, const x86_prologue *how, ptrdiff_t from,
                    const char *weights, uint32_t present, ptrdiff_t count, const int taps,
                    const int stride)
{
    lanes factors[MAX_STRIP_TAPS];
    FOR_UNROLLED (int tap = 0; tap < taps; tap++)
        factors[tap] = (lanes)load(weights + tap * l->weight_pitch);
    FOR_UNROLLED (int column = 0; column < (STRIP - 1) * stride + taps;
                  column++, from += l->pitch) {
        if (__builtin_expect(!(present >> column & 1), 0))
            continue;
        lanes next = load_cells(how, l->input + from, count);
        FOR_UNROLLED (int tap = 0; tap < taps; tap++)
            if (column >= tap && (column - tap) % stride == 0 && (column - tap) / stride < STRIP)
                totals[(column - tap) / stride] =
                    add_weighted(totals[(column - tap) / stride], next, factors[tap]);
    }
}

INLINE void convolve_vectors(const line *l, x86_sink sink, ptrdiff_t left, uint32_t present,
                             ptrdiff_t outputs, ptrdiff_t channels, const x86_prologue *how,
                             const int taps, const int stride)
{
    for (ptrdiff_t channel = 0; channel < channels;
         channel += LANES, sink = x86_sink_moved(sink, 0, LANES)) {
        const ptrdiff_t count = HAS_MASKS ? channels - channel : LANES;
        lanes totals[STRIP];
        FOR_UNROLLED (int i = 0; i < STRIP; i++)
            totals[i] = (lanes)load(sink.tables);
        for (ptrdiff_t y = 0, row = l->first_row; y < l->rows; y++, row = next_row(l, row))
            add_row(totals, l, how, row + left * l->pitch + channel * CELL,
                    l->weights + y * taps * l->weight_pitch + channel * X86_WORD, present, count,
                    taps, stride);
        finish(&sink, totals, STRIP, 1, outputs, count);
    }
}

/* A small window has too little work to hide tests, so its usual strips have a loop without. */
INLINE void convolve_strip(const line *l, ptrdiff_t x, ptrdiff_t outputs, ptrdiff_t channels,
                           const x86_prologue *how, const int taps, const int stride)
{
    const ptrdiff_t left = x * stride - l->layer->x.before;
    const ptrdiff_t end =
        x86_max(0, x86_min(l->layer->x.input - left, (outputs - 1) * stride + taps));
    const uint32_t present = ((1U << end) - 1) & ~((1U << x86_min(end, x86_max(0, -left))) - 1);
    const uint32_t middle = ((1U << ((STRIP - 1) * stride + 1)) - 1) << taps / 2;
    x86_sink sink = x86_sink_moved(l->sink, x - l->left, 0);
    if (taps == 3 && outputs == STRIP && (present & middle) == middle && !sink.residual) {
        const x86_finish finish = always_clamping(*sink.finish);
        sink.finish = &finish;
        sink.residual = NULL;
        convolve_vectors(l, sink, left, present | middle, STRIP, channels, how, taps, stride);
    } else {
        convolve_vectors(l, sink, left, present, outputs, channels, how, taps, stride);
    }
}

INLINE void convolve_strips(const line *given, ptrdiff_t right, ptrdiff_t channels, const int taps,
                            const int stride)
{
    const line l = *given;
    const x86_prologue how = l.layer->prologue;
    for (ptrdiff_t x = l.left; x < right; x += STRIP) {
        if (converts_cells(&how))
            convolve_strip(&l, x, x86_min(STRIP, right - x), channels, &how, taps, stride);
        else
            convolve_strip(&l, x, x86_min(STRIP, right - x), channels, &(x86_prologue){0}, taps,
                           stride);
    }
}

/* clang-format off */
#if !SPECIALISES
#define EACH_STRIP(X) X(5, 1)
#elif LANES == 8 /* whose 16 registers are too few to roll a window by 1 */
#define EACH_STRIP(X) X(3, 1) X(5, 1) X(5, 2) X(7, 1)
#else
#define EACH_STRIP(X) X(5, 1) X(5, 2) X(7, 1)
#endif
#define DEFINE_STRIP(taps, stride) \
    KERNEL void strip_##taps##_by_##stride(const line *l, ptrdiff_t right, ptrdiff_t channels) \
    { convolve_strips(l, right, channels, taps, stride); }
#define CHOOSE_STRIP(width, step) axis->taps == (width) && axis->stride == (step) ? strip_##width##_by_##step :

typedef void strip_kernel(const line *l, ptrdiff_t right, ptrdiff_t channels);
EACH_STRIP(DEFINE_STRIP)

INLINE strip_kernel *strips_for(const x86_window *layer)
{
    const x86_axis *axis = &layer->x;
    const int can_roll = axis->taps == 3 && axis->stride <= 2 && layer->y.taps <= 3;
    strip_kernel *rolling = axis->stride == 1 ? roll_by_1 : roll_by_2;
    return axis->dilation > 1 ? NULL : EACH_STRIP(CHOOSE_STRIP) can_roll ? rolling : NULL;
}
/* clang-format on */

INLINE void slide_line(line *l, const x86_sink *sink, ptrdiff_t right)
{
    strip_kernel *strips = l->layer->method == X86_DEPTHWISE ? strips_for(l->layer) : NULL;
    const ptrdiff_t in_strips = !strips ? 0 : HAS_MASKS ? l->channels : l->channels / LANES * LANES;
    pending room;
    l->sink = begin_block(sink, &room, l->channels);
    if (in_strips)
        strips(l, right, in_strips);
    if (in_strips < l->channels)
        slide_pixels(l, right, in_strips);
    end_block(sink, &room, right - l->left, l->channels);
}

/* Strip by strip, so that the rounding does not depend on the size of a block. */
INLINE void add_to_means(const line *l, const x86_sink *block, ptrdiff_t pixels, char *means)
{
    const float share = 1 / (float)l->layer->x.output;
    for (ptrdiff_t c = 0; c < l->channels; c += LANES) {
        const char *from = block->output + c * X86_WORD;
        vec mean = l->left ? load_some(means + c * X86_WORD, l->channels - c) : splat(0);
        for (ptrdiff_t x = 0; x < pixels; x += STRIP) {
            vec total = splat(0);
            FOR_UNROLLED (int i = 0; i < STRIP; i++, from += block->output_pitch)
                if (x + i < pixels)
                    total += load_some(from, l->channels - c);
            mean = multiply_add(total, splat(share), mean);
        }
        store_some(means + c * X86_WORD, mean, l->channels - c);
    }
}

/* The piece's rows, from pixel l->left up to `right`, and from this channel on. */
INLINE void slide_down(const x86_stage *stage, const x86_piece *piece, line *l, ptrdiff_t right,
                       ptrdiff_t channel)
{
    const x86_window *layer = stage->layer;
    const x86_image *input = &stage->input;
    l->input = input->data + channel * CELL;
    for (ptrdiff_t y = piece->top; y < piece->bottom; y++) {
        const ptrdiff_t top = y * layer->y.stride - layer->y.before;
        const tap_range ys = taps_inside(&layer->y, top, layer->y.input);
        l->rows = ys.count;
        l->counted = layer->method == X86_AVG_POOL ? taps_counted(&layer->y, top) : 0;
        if (l->rows)
            l->first_row = x86_row_of(input, piece->image * layer->y.input + top +
                                                 ys.first * layer->y.dilation) -
                           input->data;
        if (l->rows && stage->weights)
            l->weights =
                stage->weights + ys.first * layer->x.taps * l->weight_pitch + channel * X86_WORD;
        const ptrdiff_t row = piece->image * layer->y.output + y;
        const x86_sink sink = x86_sink_at(stage, row, l->left, channel);
        slide_line(l, &sink, right);
        if (CELL == X86_WORD && layer->averages_rows)
            add_to_means(l, &sink, right - l->left,
                         x86_sink_at(stage, layer->batch * layer->y.output, row, channel).output);
    }
}

/* Block by block, so that the rows which windows share stay in the first-level cache. */
KERNEL void slide(const x86_stage *stage, const x86_piece *piece)
{
    const x86_window *layer = stage->layer;
    const x86_image *input = &stage->input;
    const ptrdiff_t end = x86_min(layer->filters, piece->end_chunk * layer->chunk);
    line l = {layer, .row_step = layer->y.dilation * input->row_pitch,
              .ring_bytes = x86_min(input->ring, layer->batch * layer->y.input) * input->row_pitch,
              .pitch = input->pitch,
              .weight_pitch = x86_round_up(layer->filters, X86_PANEL) * X86_WORD};
    for (ptrdiff_t channel = piece->first_chunk * layer->chunk; channel < end;
         channel += l.channels) {
        l.channels = x86_min(BLOCK_CHANNELS, end - channel);
        const ptrdiff_t pixels = BLOCK_CHANNELS / (int)x86_round_up(l.channels, LANES) * STRIP;
        for (l.left = piece->left; l.left < piece->right; l.left += pixels)
            slide_down(stage, piece, &l, x86_min(piece->right, l.left + pixels), channel);
    }
}

#endif
