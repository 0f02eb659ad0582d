/* What each layer computes, in the core's operators. For bytes that is the hardware's arithmetic
 * to the last bit, which `onncc verify` holds the loadable to. For halves it is the true function,
 * rounded at the end. */
#include <math.h>

#include "ir.h"
#include "tables.h"

typedef struct {
    builder *b;
    const onncc_node *node;
    const layer *l;
    bool in_bytes;
} body;

static value *integer(const body *w, int64_t whole)
{
    return constant_from(w->b, (onncc_type){ONNCC_I64}, &whole);
}

/* (x * multiplier + offset) / 2^shift with ties away from zero, saturated. */
static value *scaled(const body *w, value *x, value *multiplier, int64_t offset, int shift,
                     onncc_dtype to)
{
    int64_t top = to == ONNCC_I8 ? INT8_MAX : INT32_MAX;
    return onncc_build(
        w->b, "requantise", ONNCC_VALUES(x, multiplier, integer(w, offset), integer(w, shift)),
        ONNCC_ATTRS(ONNCC_TEXT_ATTR("to", dtype_word(to)), ONNCC_TEXT_ATTR("rounding", "half_away"),
                    ONNCC_INT_ATTR("min", -top - 1), ONNCC_INT_ATTR("max", top)));
}

static value *converted(const body *w, value *x, dla_convertor by, onncc_dtype to)
{
    return scaled(w, x, integer(w, by.scale), -(int64_t)by.offset * by.scale, by.truncate, to);
}

static value *flipped(const body *w, value *x, onncc_dtype to)
{
    x = cast_to(w->b, x, ONNCC_U8);
    return cast_to(w->b, build_binary(w->b, "xor", x, number(w->b, ONNCC_U8, 128)), to);
}

static value *to_halves(const body *w, value *x)
{
    x = build_binary(w->b, "min", x, number(w->b, ONNCC_F32, DLA_HALF_MAX));
    return cast_to(w->b, build_binary(w->b, "max", x, number(w->b, ONNCC_F32, -DLA_HALF_MAX)),
                   ONNCC_F16);
}

/* An input as the hardware has it: i8, or halves in f32. A move that the host takes back loses
 * nothing. */
static value *stored(const body *w, size_t index)
{
    value *x = onncc_node_input(w->node, index);
    if (w->in_bytes)
        return dtype_of(x) == ONNCC_U8 ? flipped(w, x, ONNCC_I8) : x;
    x = cast_to(w->b, x, ONNCC_F32);
    return w->l->kind >= VIEW ? x : cast_to(w->b, to_halves(w, x), ONNCC_F32);
}

static value *look_up(const body *w, onncc_type type, const void *entries, value *index, int axis)
{
    value *table = constant_from(w->b, type, entries);
    return onncc_build(w->b, "gather", ONNCC_VALUES(table, cast_to(w->b, index, ONNCC_I32)),
                       ONNCC_ATTRS(ONNCC_INT_ATTR("axis", axis)));
}

/* Windows */

static value *sliced(const body *w, value *x, stretch rows, stretch columns, onncc_ints steps)
{
    extent e = extent_of(onncc_node_input(w->node, 0));
    onncc_ints shape = ONNCC_INTS(e.batch, e.channels, rows.count, columns.count);
    return onncc_build(
        w->b, "slice", ONNCC_VALUES(x),
        ONNCC_ATTRS(ONNCC_INTS_ATTR("shape", shape),
                    ONNCC_INTS_ATTR("starts", ONNCC_INTS(0, 0, rows.first, columns.first)),
                    ONNCC_INTS_ATTR("steps", steps)));
}

/* Just what the windows read, padding included. */
static value *framed(const body *w, double fill)
{
    stretch rows = whole_reach(w->l->y);
    stretch columns = whole_reach(w->l->x);
    value *x = sliced(w, stored(w, 0), rows, columns, ONNCC_INTS(1, 1, 1, 1));
    return onncc_build(
        w->b, "pad", ONNCC_VALUES(x, number(w->b, w->in_bytes ? ONNCC_I8 : ONNCC_F32, fill)),
        ONNCC_ATTRS(ONNCC_INTS_ATTR("before", ONNCC_INTS(0, 0, rows.before, columns.before)),
                    ONNCC_INTS_ATTR("after", ONNCC_INTS(0, 0, rows.after, columns.after))));
}

#define SLIDING(l)                                                                  \
    ONNCC_INTS_ATTR("strides", ONNCC_INTS((l)->y.stride, (l)->x.stride)),           \
        ONNCC_INTS_ATTR("dilations", ONNCC_INTS((l)->y.dilation, (l)->x.dilation)), \
        ONNCC_INTS_ATTR("before", ONNCC_INTS(0, 0)), ONNCC_INTS_ATTR("after", ONNCC_INTS(0, 0))

static value *convolved(const body *w)
{
    onncc_type biases = {w->in_bytes ? ONNCC_I32 : ONNCC_F32, 1, {w->l->result.channels}};
    value *none = onncc_build_constant(w->b, &biases, &(void *){NULL});
    return onncc_build(w->b, "conv",
                       ONNCC_VALUES(framed(w, w->l->pad_value), onncc_node_input(w->node, 1), none),
                       ONNCC_ATTRS(ONNCC_INT_ATTR("groups", w->l->groups), SLIDING(w->l)));
}

static value *over_windows(const body *w, const char *op, double fill)
{
    onncc_attrs attrs =
        ONNCC_ATTRS(ONNCC_INTS_ATTR("window", ONNCC_INTS(w->l->y.taps, w->l->x.taps)),
                    SLIDING(w->l), ONNCC_INTS_ATTR("counted_before", ONNCC_INTS(0, 0)),
                    ONNCC_INTS_ATTR("counted_after", ONNCC_INTS(0, 0)));
    attrs.count -= strcmp(op, "avg_pool") == 0 ? 0 : 2;
    return onncc_build(w->b, op, ONNCC_VALUES(framed(w, fill)), attrs);
}

static value *summed(const body *w)
{
    if (w->in_bytes)
        return over_windows(w, "sum_pool", w->l->pad_value);
    return build_binary(w->b, "mul", over_windows(w, "avg_pool", 0),
                        number(w->b, ONNCC_F32, w->l->y.taps * w->l->x.taps));
}

static value *pooled(const body *w)
{
    const layer *l = w->l;
    if (l->pool_mode == DLA_POOL_MAX)
        return over_windows(w, "max_pool", w->in_bytes ? INT8_MIN : -INFINITY);
    if (!w->in_bytes)
        return over_windows(w, "avg_pool", 0);
    value *sums = over_windows(w, "sum_pool", l->pad_value);
    value *columns = scaled(w, sums, integer(w, 65536 / l->x.taps), 0, 16, ONNCC_I32);
    return scaled(w, columns, integer(w, 65536 / l->y.taps), 0, 16, ONNCC_I8);
}

/* SDP */

static value *operand(const body *w, const stage *s, bool multiplies)
{
    const dla_sdp_stage *f = &s->fields;
    if (s->input) {
        dla_convertor by = multiplies ? f->mul_in : f->alu_in;
        value *x = stored(w, s->input);
        return by.enable ? converted(w, x, by, ONNCC_I32) : x;
    }
    extent e = w->l->result;
    bool by_element = f->mode == DLA_PER_ELEMENT;
    onncc_type type = {w->in_bytes ? ONNCC_I16 : ONNCC_F16,
                       3,
                       {e.channels, by_element ? e.height : 1, by_element ? e.width : 1}};
    if (f->mode != DLA_PER_LAYER)
        return constant_from(w->b, type, multiplies ? s->mul : s->alu);
    int32_t given = multiplies ? f->mul_operand : f->alu_operand;
    return w->in_bytes ? integer(w, given)
                       : number(w->b, ONNCC_F32, dla_half_to_float((uint16_t)given));
}

static value *through_alu(const body *w, value *x, const stage *s)
{
    static const char *const names[] = {"max", "min", "add"};
    if (!(s->fields.uses & DLA_USES_ALU))
        return x;
    onncc_dtype wide = w->in_bytes ? ONNCC_I64 : ONNCC_F32;
    value *other = cast_to(w->b, operand(w, s, false), wide);
    if (w->in_bytes)
        other = build_binary(w->b, "mul", other, integer(w, (int64_t)1 << s->fields.alu_shift));
    return build_binary(w->b, names[s->fields.alu], cast_to(w->b, x, wide), other);
}

static value *through_multiplier(const body *w, value *x, const stage *s)
{
    value *by = s->fields.uses & DLA_USES_MUL ? operand(w, s, true) : NULL;
    if (w->in_bytes)
        return scaled(w, x, by ? by : integer(w, 1), 0, s->fields.truncate, ONNCC_I32);
    return by ? build_binary(w->b, "mul", x, cast_to(w->b, by, ONNCC_F32)) : x;
}

static value *through_x_stage(const body *w, value *x, const stage *s)
{
    value *zero = number(w->b, w->in_bytes ? ONNCC_I32 : ONNCC_F32, 0);
    value *result = through_multiplier(w, through_alu(w, x, s), s);
    if (s->fields.activation == DLA_PRELU)
        return onncc_build(w->b, "select",
                           ONNCC_VALUES(build_binary(w->b, "less", x, zero), result, x),
                           ONNCC_NO_ATTRS);
    return s->fields.activation == DLA_RELU ? build_binary(w->b, "max", result, zero) : result;
}

/* A table of bytes has one entry for each, and is flat beyond them. */
static value *through_byte_table(const body *w, value *x)
{
    value *bytes = scaled(w, x, integer(w, 1), 0, 0, ONNCC_I8);
    int16_t entries[256];
    memcpy(entries, w->l->lut->lo, sizeof entries);
    return look_up(w, (onncc_type){ONNCC_I16, 1, {256}}, entries, flipped(w, bytes, ONNCC_U8), 0);
}

static value *through_y_stage(const body *w, value *x, const stage *s)
{
    x = through_alu(w, through_multiplier(w, x, s), s);
    if (s->fields.activation != DLA_LUT)
        return x;
    if (w->in_bytes)
        return through_byte_table(w, x);
    value *bits = onncc_build(w->b, "bitcast", ONNCC_VALUES(to_halves(w, x)),
                              ONNCC_ATTRS(ONNCC_TEXT_ATTR("to", "u16")));
    return look_up(w, (onncc_type){ONNCC_F32, 1, {HALF_COUNT}}, w->l->function, bits, 0);
}

static value *through_sdp(const body *w, value *x)
{
    x = cast_to(w->b, x, w->in_bytes ? ONNCC_I32 : ONNCC_F32);
    for (int i = 0; i < DLA_STAGES; i++)
        if (w->l->stages[i].fields.enable)
            x = (i == DLA_Y ? through_y_stage : through_x_stage)(w, x, &w->l->stages[i]);
    return w->in_bytes ? converted(w, x, w->l->out, ONNCC_I8) : x;
}

/* CDP, and the CPU */

static value *through_cdp(const body *w)
{
    const layer *l = w->l;
    int64_t reach = l->cdp.local_size / 2;
    onncc_attrs terms =
        ONNCC_ATTRS(ONNCC_INT_ATTR("before", reach), ONNCC_INT_ATTR("after", reach),
                    ONNCC_REAL_ATTR("factor", l->lrn.factor), ONNCC_REAL_ATTR("bias", l->lrn.bias),
                    ONNCC_REAL_ATTR("power", l->lrn.power));
    if (!w->in_bytes)
        return onncc_build(w->b, "lrn", ONNCC_VALUES(stored(w, 0)), terms);
    value *x = converted(w, stored(w, 0), l->cdp.in, ONNCC_I32);
    if (l->cdp.bypass_squares)
        return converted(w, through_byte_table(w, x), l->cdp.out, ONNCC_I8);
    /* f32 holds these sums exactly. */
    value *sums = onncc_build(w->b, "channel_squares", ONNCC_VALUES(cast_to(w->b, x, ONNCC_F32)),
                              (onncc_attrs){2, terms.items});
    int32_t count = largest_square_sum(l->cdp.local_size) + 1;
    int16_t *gains = NEW_ARRAY(onncc_node_job(w->node), int16_t, count);
    for (int32_t sum = 0; sum < count; sum++)
        gains[sum] = interpolate_gain(l->lut, sum);
    value *gain = look_up(w, (onncc_type){ONNCC_I16, 1, {count}}, gains, sums, 0);
    return converted(w, scaled(w, x, gain, 0, 0, ONNCC_I32), l->cdp.out, ONNCC_I8);
}

static value *through_half(const body *w, value *x)
{
    return cast_to(w->b, cast_to(w->b, x, ONNCC_F16), ONNCC_F32);
}

static value *through_softmax(const body *w)
{
    builder *b = w->b;
    value *x = cast_to(b, stored(w, 0), ONNCC_F32);
    if (w->in_bytes)
        x = through_half(w, build_binary(b, "mul", x, number(b, ONNCC_F32, w->l->cpu.input_scale)));
    x = onncc_build(b, "softmax", ONNCC_VALUES(x), ONNCC_ATTRS(ONNCC_INT_ATTR("mask", 2)));
    if (!w->in_bytes)
        return x;
    x = build_binary(b, "div", through_half(w, x), number(b, ONNCC_F32, w->l->cpu.output_scale));
    return cast_to(b, build_binary(b, "min", x, number(b, ONNCC_F32, INT8_MAX)), ONNCC_I8);
}

/* Moves */

static value *joined(const body *w)
{
    size_t count = onncc_node_input_count(w->node);
    value **parts = NEW_ARRAY(onncc_node_job(w->node), value *, count);
    for (size_t i = 0; i < count; i++)
        parts[i] = stored(w, i);
    return onncc_build(w->b, "concat", (onncc_values){count, parts},
                       ONNCC_ATTRS(ONNCC_INT_ATTR("axis", w->l->axis)));
}

static value *restacked(const body *w)
{
    extent e = w->l->result;
    value *x = stored(w, 0);
    if (w->l->kind == UNSTACK)
        x = onncc_build_reshape(w->b, x, ONNCC_INTS(e.channels, e.batch, 1, e.width));
    return reshape_to(w->b, onncc_build_transpose(w->b, x, ONNCC_INTS(1, 0, 2, 3)), e);
}

static value *interleaved(const body *w)
{
    const layer *l = w->l;
    extent e = extent_of(onncc_node_input(w->node, 0));
    int64_t planes = (int64_t)e.batch * l->result.channels;
    onncc_ints blocks = ONNCC_INTS(planes, l->y.stride, l->x.stride, e.height, e.width);
    value *x = stored(w, 0);
    if (l->kind == REPEAT)
        x = build_broadcast(
            w->b, onncc_build_reshape(w->b, x, ONNCC_INTS(planes, 1, 1, e.height, e.width)),
            blocks);
    x = onncc_build_transpose(w->b, onncc_build_reshape(w->b, x, blocks),
                              ONNCC_INTS(0, 3, 1, 4, 2));
    return reshape_to(w->b, x, l->result);
}

static value *computed(const body *w)
{
    const layer *l = w->l;
    switch (l->kind) {
    case CONVOLUTION:
        return through_sdp(w, convolved(w));
    case BLOCK_SUM:
        return through_sdp(w, summed(w));
    case POINTWISE:
        return through_sdp(w, stored(w, 0));
    case POOL:
        return pooled(w);
    case CHANNEL_TABLE:
        return through_cdp(w);
    case SOFTMAX:
        return through_softmax(w);
    case VIEW:
        return reshape_to(w->b, stored(w, 0), l->result);
    case CROP:
        return sliced(w, stored(w, 0), (stretch){-l->y.before, l->y.output},
                      (stretch){-l->x.before, l->x.output},
                      ONNCC_INTS(1, 1, l->y.stride, l->x.stride));
    case PICK:
        return onncc_build(
            w->b, "gather",
            ONNCC_VALUES(
                stored(w, 0),
                constant_from(w->b, (onncc_type){ONNCC_I32, 1, {l->result.channels}}, l->picks)),
            ONNCC_ATTRS(ONNCC_INT_ATTR("axis", 1)));
    case STACK:
    case UNSTACK:
        return restacked(w);
    case JOIN:
        return joined(w);
    default:
        return interleaved(w);
    }
}

value *expand_layer(builder *b, const onncc_node *node)
{
    const layer *l = layer_of(node);
    body w = {b, node, l, is_byte(l->dtype)};
    value *result = computed(&w);
    if (l->dtype == ONNCC_U8)
        return flipped(&w, result, ONNCC_U8);
    return cast_to(b, w.in_bytes || l->kind >= VIEW ? result : to_halves(&w, result), l->dtype);
}
