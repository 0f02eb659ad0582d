/* Pooling. PDP's windows and strides reach 8, so a larger pool becomes a cascade. An average that
 * cannot be split that way is a depthwise convolution. */
#include <math.h>
#include <stdlib.h>

#include "take.h"

enum { MAX_STAGES = 16 };

typedef struct {
    onncc_axis y, x;
} window;

typedef struct {
    window stages[MAX_STAGES];
    int count;
} cascade;

/* Of a pool, or of a reduction over whole spatial axes. */
static const char *read_window(const offer *o, const onncc_node *node, window *w)
{
    const onncc_type *type = input_type(node, 0);
    const char *wrong = refuses_tensor(o, type);
    if (wrong || type->rank > 4 || onncc_node_int(node, "channels_last", 0))
        return wrong ? wrong : "the DLA has two spatial axes, after the channels";
    if (onncc_node_ints(node, "window").count) {
        *w = (window){axis_of(node, 0), axis_of(node, 1)};
        return most(w->y.output, w->x.output) > DLA_MAX_SIDE ? "its result is too large" : NULL;
    }
    extent e = extent_of_type(type);
    int64_t mask = onncc_node_int(node, "mask", 0);
    if (type->rank < 3 || (mask & 1 && e.batch > 1) || (mask & 2 && e.channels > 1))
        return "the DLA reduces only rows and columns";
    w->y = type->rank == 4 && mask & 4 ? (onncc_axis){e.height, 1, e.height, 1, 1}
                                       : whole_axis(e.height);
    w->x = mask >> (type->rank - 1) & 1 ? (onncc_axis){e.width, 1, e.width, 1, 1}
                                        : whole_axis(e.width);
    return NULL;
}

/* Cascades */

static bool has_only_padding(onncc_axis axis)
{
    stretch reach = whole_reach(axis);
    return most(reach.before, reach.after) >= onncc_axis_extent(axis);
}

static bool suits_pdp(onncc_axis axis)
{
    return axis.taps <= DLA_MAX_POOL && axis.stride <= DLA_MAX_POOL;
}

/* Blocks of this size, and in `rest` the windows over them. */
static onncc_axis peel_blocks(onncc_axis *rest, int32_t size)
{
    int32_t input = whole_reach(*rest).count;
    onncc_axis blocks = {input, (int32_t)dla_ceil(input, size), size, size, 1, 0};
    *rest = rest->output == 1
                ? (onncc_axis){blocks.output, 1, blocks.output, 1, 1, 0}
                : (onncc_axis){
                      blocks.output,      rest->output, rest->taps / size, rest->stride / size, 1,
                      rest->before / size};
    return blocks;
}

/* For one window over everything. An even number of bytes would round its ties with a bias. */
static int32_t global_block(int32_t length, bool rounds_bytes)
{
    int32_t size = largest_divisor(length, DLA_MAX_POOL);
    if (rounds_bytes)
        return length <= 3 * DLA_MAX_POOL ? 3 : length <= 5 * DLA_MAX_POOL ? 5 : 7;
    return size > 1 ? size : DLA_MAX_POOL;
}

/* The next stage, which leaves in `rest` what remains to do. It has no taps if there is no way. */
static onncc_axis peel(onncc_axis *rest, bool is_max, bool in_bytes)
{
    onncc_axis a = *rest;
    if (a.output == 1)
        return peel_blocks(rest, global_block(whole_reach(a).count, in_bytes && !is_max));
    for (int32_t size = DLA_MAX_POOL; size > 1; size--)
        if (a.taps % size == 0 && a.stride % size == 0 && a.before % size == 0)
            return peel_blocks(rest, size);
    if (!is_max)
        return (onncc_axis){0};
    if (a.taps > DLA_MAX_POOL) {
        int32_t before = (int32_t)least(a.before, DLA_MAX_POOL - 1);
        *rest = (onncc_axis){a.input + before, a.output, a.taps - DLA_MAX_POOL + 1,
                             a.stride,         1,        a.before - before};
        rest->input = whole_reach(*rest).count;
        return (onncc_axis){a.input, rest->input, DLA_MAX_POOL, 1, 1, before};
    }
    int32_t stride = largest_divisor(a.stride, DLA_MAX_POOL);
    *rest = (onncc_axis){
        (a.output - 1) * (a.stride / stride) + 1, a.output, 1, a.stride / stride, 1, 0};
    return (onncc_axis){a.input, rest->input, stride > 1 ? a.taps : 0, stride, 1, a.before};
}

/* False if PDP cannot do it. The last stage is what is left of the window. */
static bool plan_cascade(window w, bool is_max, bool in_bytes, cascade *c)
{
    if (w.y.dilation > 1 || w.x.dilation > 1 || has_only_padding(w.y) || has_only_padding(w.x))
        return false;
    for (c->count = 0; !suits_pdp(w.y) || !suits_pdp(w.x); c->count++) {
        window *next = &c->stages[c->count];
        next->y = suits_pdp(w.y) ? whole_axis(w.y.input) : peel(&w.y, is_max, in_bytes);
        next->x = suits_pdp(w.x) ? whole_axis(w.x.input) : peel(&w.x, is_max, in_bytes);
        if (!next->y.taps || !next->x.taps || c->count == MAX_STAGES - 2 ||
            most(next->y.output, next->x.output) > DLA_MAX_SIDE)
            return false;
    }
    c->stages[c->count++] = w;
    return true;
}

static layer window_layer(layer_kind kind, const value *x, window w)
{
    layer l = layer_like(kind, x);
    l.y = w.y, l.x = w.x;
    l.result.height = w.y.output, l.result.width = w.x.output;
    return l;
}

/* Multiplies `*divisor` by what averages divide by. */
static value *add_cascade(const offer *o, value *x, const cascade *c, int mode, int32_t pad_value,
                          double *divisor)
{
    for (const window *w = c->stages; w < c->stages + c->count; w++) {
        layer l = window_layer(POOL, x, *w);
        l.pool_mode = mode, l.pad_value = pad_value;
        x = add_layer(o, &l, ONNCC_VALUES(x));
        *divisor *= w->y.taps * w->x.taps;
    }
    return x;
}

const char *take_max_pool(offer *o)
{
    window w;
    cascade c;
    const char *wrong = read_window(o, o->node, &w);
    if (wrong || !plan_cascade(w, true, is_byte(o->type->dtype), &c))
        return wrong ? wrong : "PDP has no dilation, no prime stride above 8, and no empty window";
    return conclude(o,
                    add_cascade(o, as_cube(o, input_of(o, 0)), &c, DLA_POOL_MAX, 0, &(double){1}));
}

/* Averages */

/* The taps of one window that lie within the input, widened by this much at each end. */
static int32_t taps_within(onncc_axis axis, int32_t output, int64_t before, int64_t after)
{
    int32_t count = 0;
    for (int32_t tap = 0; tap < axis.taps; tap++) {
        int64_t at = (int64_t)output * axis.stride - axis.before + (int64_t)tap * axis.dilation;
        count += at >= -before && at < axis.input + after;
    }
    return count;
}

static double taps_counted(const onncc_node *node, onncc_axis axis, int from_end, int32_t output)
{
    onncc_ints before = onncc_node_ints(node, "counted_before");
    onncc_ints after = onncc_node_ints(node, "counted_after");
    size_t index = before.count - (size_t)from_end;
    if (index >= before.count)
        return onncc_node_is(node, "reduce_add") ? 1 : axis.taps;
    return fmax(taps_within(axis, output, before.items[index], after.items[index]), 1);
}

/* What turns a sum over `divisor` into the node's average, at each place. NULL for all ones. */
static value *corrections(const offer *o, window w, double divisor)
{
    float *factors = NEW_ARRAY(o->job, float, (int64_t)w.y.output *w.x.output);
    bool varies = false;
    for (int32_t y = 0, i = 0; y < w.y.output; y++) {
        for (int32_t x = 0; x < w.x.output; x++, i++) {
            factors[i] = (float)(divisor / taps_counted(o->node, w.y, 2, y) /
                                 taps_counted(o->node, w.x, 1, x));
            varies |= factors[i] != factors[0];
        }
    }
    onncc_type type = {ONNCC_F32, varies ? 4 : 0, {1, 1, w.y.output, w.x.output}};
    return varies || factors[0] != 1 ? constant_from(o->b, type, factors) : NULL;
}

static bool divides_rows(onncc_axis y, int32_t height)
{
    int32_t block = y.output == 1 ? height : y.stride;
    return !y.before && y.input == height && y.output * block == height && y.taps <= block &&
           block <= DLA_MAX_STRIDE;
}

/* By a convolution. A BLOCK_SUM is one for all channels, and has no operand for each. */
static draft sum_draft(const offer *o, value *x, window w, int32_t pad_value, bool is_uniform)
{
    if (!is_uniform || !divides_rows(w.y, extent_of(x).height))
        return window_sum_draft(o, x, w.y, w.x, pad_value);
    draft d = {window_layer(BLOCK_SUM, x, w), {x}, 1};
    d.l.pad_value = pad_value;
    return d;
}

/* PDP rounds to 11 bits after each addition, and a classifier magnifies that. So the last stage of
 * a whole plane's mean is a convolution, which sums in f32. */
const char *take_float_average(offer *o)
{
    window w;
    cascade c;
    const char *wrong = read_window(o, o->node, &w);
    bool pools = !wrong && plan_cascade(w, false, false, &c);
    if (wrong || (!pools && (wrong = refuses_window(w.y, w.x))))
        return wrong;
    if (onncc_node_is(o->node, "reduce_add") && (int64_t)w.y.taps * w.x.taps > 1 << 15)
        return "it sums more numbers than f16 can count";
    bool is_global = pools && w.y.output * w.x.output == 1;
    window last = pools ? c.stages[c.count - 1] : w;
    c.count = pools ? c.count - is_global : 0;
    double divisor = 1;
    value *x = add_cascade(o, as_cube(o, input_of(o, 0)), &c, DLA_POOL_AVERAGE, 0, &divisor);
    value *factors = corrections(o, w, divisor);
    if (pools && !is_global && !factors)
        return conclude(o, x);
    draft d = pools && !is_global ? pointwise_draft(o, x) : sum_draft(o, x, last, 0, is_global);
    return conclude(o, factors ? add_scaling(o, d, factors) : add_draft(o, &d));
}

/* The IR's sums leave padding out, and its offsets make up for the zero point of each tap that is
 * left. That shows the zero point, which is what the hardware pads with. */
typedef struct {
    window w;
    int32_t zero; /* as the IR has it */
    bool varies;  /* the scale does, from place to place */
} byte_average;

static double valid_taps(window w, int32_t y, int32_t x)
{
    return (double)taps_within(w.y, y, 0, 0) * taps_within(w.x, x, 0, 0);
}

/* The result is the scale times the sum of (byte - zero), plus this. */
static double centred_offset(const offer *o, const byte_average *a, int32_t channel, int32_t y,
                             int32_t x, double *scale)
{
    double offset = 0;
    read_requantise_at(o, channel, y, x, scale, &offset);
    return offset + a->zero * valid_taps(a->w, y, x) * *scale;
}

/* How far the offsets are from being the same at all places, which the corners show. */
static double offset_spread(const offer *o, byte_average *a)
{
    double worst = 0;
    double scales[2];
    int32_t rows = a->w.y.output;
    int32_t columns = a->w.x.output;
    a->varies = false;
    for (int32_t c = 0; c < requantise_extent(o).channels; c++) {
        double middle = centred_offset(o, a, c, rows / 2, columns / 2, &scales[0]);
        for (int corner = 0; corner < 4; corner++) {
            double own = centred_offset(o, a, c, corner / 2 * (rows - 1),
                                        corner % 2 * (columns - 1), &scales[1]);
            worst = fmax(worst, fabs(own - middle));
            a->varies |= fabs(scales[1] - scales[0]) > 1e-6 * fabs(scales[0]);
        }
    }
    return worst;
}

static bool find_zero(const offer *o, onncc_dtype dtype, byte_average *a)
{
    int32_t best = 0;
    double lowest = INFINITY;
    for (int32_t stored = INT8_MIN; stored <= INT8_MAX; stored++) {
        a->zero = stored + storage_offset(dtype);
        double spread = offset_spread(o, a);
        best = spread < lowest ? a->zero : best;
        lowest = fmin(spread, lowest);
    }
    a->zero = best;
    return offset_spread(o, a) < 0.01 && !(a->varies && requantise_extent(o).channels > 1);
}

/* X1 takes the zero point off, and X2 has a multiplier for each element. */
static value *add_varying_scale(const offer *o, draft d, const byte_average *a, int32_t surplus,
                                double divisor)
{
    extent e = d.l.result;
    double *scales = NEW_ARRAY(o->job, double, area_of(e));
    double largest = 0;
    double offset = 0;
    for (int32_t i = 0; i < area_of(e); i++) {
        offset = centred_offset(o, a, 0, i / e.width, i % e.width, &scales[i]);
        largest = fmax(largest, fabs(scales[i] *= divisor));
    }
    int shift = (int)fmin(13 - ilogb(largest), 22);
    if (shift < 0 || abs(surplus) > INT16_MAX)
        return NULL;
    int16_t *factors = NEW_ARRAY(o->job, int16_t, e.channels * area_of(e));
    for (int64_t i = 0; i < e.channels * area_of(e); i++)
        factors[i] = (int16_t)lround(ldexp(scales[i % area_of(e)], shift));
    d.l.stages[DLA_X1].fields =
        (dla_sdp_stage){1, DLA_ALU_SUM, DLA_USES_ALU, .alu_operand = -surplus};
    d.l.stages[DLA_X2] = (stage){
        {1, 0, DLA_USES_MUL, DLA_PER_ELEMENT, .operand_precision = DLA_INT16}, .mul = factors};
    d.l.out = convertor_for(ldexp(1, -shift), offset);
    rescaling bounds = bounds_of_requantise(o, 1);
    return add_clamp(o, add_draft(o, &d), bounds.min, bounds.max);
}

/* PDP rounds to the input's steps, twice, and with a bias if a side of its window is even. That
 * will do only where the result's steps are not much finer. Elsewhere a convolution sums. */
static bool suits_average(const offer *o, const byte_average *a, window last)
{
    double scale = 0;
    centred_offset(o, a, 0, a->w.y.output / 2, a->w.x.output / 2, &scale);
    return last.y.taps * last.x.taps % 2 && last.y.output * last.x.output > 1 &&
           fabs(scale) * a->w.y.taps * a->w.x.taps < 2;
}

static draft sum_or_average(const offer *o, const byte_average *a, value *x, cascade *c,
                            double *divisor)
{
    int32_t pad_value = a->zero - storage_offset(dtype_of(x));
    window last = c->stages[c->count - 1];
    bool averages = suits_average(o, a, last);
    c->count -= !averages;
    x = add_cascade(o, x, c, DLA_POOL_AVERAGE, pad_value, divisor);
    if (averages)
        return pointwise_draft(o, x);
    return sum_draft(o, x, last, pad_value, !a->varies && requantise_extent(o).channels == 1);
}

const char *take_byte_average(offer *o, const onncc_node *sums)
{
    byte_average a;
    cascade c;
    value *x = onncc_node_input(sums, 0);
    const char *wrong = read_window(o, sums, &a.w);
    bool pools = !wrong && plan_cascade(a.w, false, true, &c);
    if (wrong || (!pools && (wrong = refuses_window(a.w.y, a.w.x))))
        return wrong;
    if (!find_zero(o, dtype_of(x), &a))
        return "its rescaling is not that of an average";
    onncc_builder_absorb(o->b, sums);
    x = as_cube(o, x);
    int32_t pad_value = a.zero - storage_offset(dtype_of(x));
    double divisor = 1;
    draft d = pools ? sum_or_average(o, &a, x, &c, &divisor)
                    : window_sum_draft(o, x, a.w.y, a.w.x, pad_value);
    int32_t surplus = pad_value * d.l.y.taps * d.l.x.taps;
    rescaling r = bounds_of_requantise(o, requantise_extent(o).channels);
    for (int32_t i = 0; i < r.count; i++) {
        r.offsets[i] = centred_offset(o, &a, i, 0, 0, &r.scales[i]);
        r.scales[i] *= divisor;
        r.offsets[i] -= d.l.kind == CONVOLUTION ? 0 : surplus * r.scales[i];
    }
    value *result =
        a.varies ? add_varying_scale(o, d, &a, surplus, divisor) : add_rescaled(o, d, r);
    return result ? conclude(o, result) : BEYOND_SDP;
}
