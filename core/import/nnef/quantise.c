/* The two halves of a linear entry in graph.quant, in the form that ONNX's QDQ takes. A code stands
 * for (code - zero) * step + offset, and all of the offset that is whole steps joins the zero
 * point. */
#include <math.h>

#include "import/nnef/rules.h"

/* Of a step. It covers the rounding of a range's ends to f32. */
#define NEGLIGIBLE 1e-4

typedef struct {
    value *step, *zero;
    value *offset; /* NULL if zero lies on the grid */
} grid;

/* Converters write a flat list for channels that are not the first axis. It then belongs to the
 * axis that it fits: the last such of stored weights, and the first of an activation. */
static value *for_tensor(builder *b, value *parameter, const value *x, bool is_stored)
{
    int64_t count = onncc_type_elements(&parameter->type);
    if (count == 1)
        return as_scalar(b, parameter);
    for (int i = 1; rank_of(parameter) == 1 && i < rank_of(x) && dim(x, 0) != count; i++) {
        int axis = is_stored ? rank_of(x) - i : i;
        if (dim(x, axis) == count)
            return on_axis(b, parameter, axis, rank_of(x));
    }
    return nnef_aligned(b, parameter, rank_of(x));
}

static bool is_all_zero(const value *x)
{
    if (!x->constant)
        return false;
    for (int64_t i = 0; i < onncc_type_elements(&x->type); i++)
        if (constant_real(x, i) != 0)
            return false;
    return true;
}

/* The zero point ends within the range of `stored`, if that is narrow enough to be kept. */
static bool read_grid(lowering *l, onncc_dtype stored, grid *g)
{
    builder *b = l->b;
    value *parts[3];
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        value *given = cast(b, known(l, l->in[1 + i], "a parameter of quantisation"), ONNCC_F64);
        parts[i] = given ? for_tensor(b, given, l->in[0], l->in[0]->constant != NULL) : NULL;
        onncc_type both = l->in[0]->type;
        if (!parts[i])
            return false;
        if (!type_broadcast(&both, &parts[i]->type) || !onncc_type_equal(&both, &l->in[0]->type))
            return REFUSE_FALSE(l, "a parameter of the shape %s does not fit %s",
                                ints_text(l->job, type_shape(&given->type)),
                                type_text(l->job, &l->in[0]->type));
    }
    value *step = parts[0];
    value *zero = parts[1];
    value *none = scalar(b, ONNCC_F64, 0);
    if (!is_all_zero(parts[2]))
        zero = sub(b, zero,
                   choose(b, binary(b, "equal", step, none), none, divide(b, parts[2], step)));
    zero = unary(b, "round", zero);
    if (dtype_is_integer(stored) && dtype_bits(stored) <= 16)
        zero = clamp(b, zero, (double)dtype_min(stored), (double)dtype_max(stored));
    value *rest = add(b, parts[2], mul(b, sub(b, zero, parts[1]), step));
    value *is_small = binary(b, "less_equal", unary(b, "abs", rest),
                             with_number(b, "mul", unary(b, "abs", step), NEGLIGIBLE));
    rest = cast(b, choose(b, is_small, none, rest), ONNCC_F32);
    *g = (grid){cast(b, step, ONNCC_F32), zero, rest && is_all_zero(rest) ? NULL : rest};
    return rest != NULL;
}

/* ONNCC_F32 for codes that are too wide for the quantise composite. */
static onncc_dtype dtype_for_codes(int64_t low, int64_t high)
{
    static const onncc_dtype choices[] = {ONNCC_U8, ONNCC_I8, ONNCC_U16, ONNCC_I16};
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (low >= dtype_min(choices[i]) && high <= dtype_max(choices[i]))
            return choices[i];
    return ONNCC_F32;
}

/* Converters give a layer and its activation the same entry, whose range does the clamping. The
 * second rounding then changes nothing, and this gives the first one's codes. */
static value *same_codes(builder *b, const value *x, const grid *g, onncc_dtype to, int64_t low,
                         int64_t high)
{
    const onncc_node *bounds = onncc_node_is(x->producer, "clamp") ? x->producer : NULL;
    const onncc_node *decoder = bounds ? bounds->inputs[0].value->producer : x->producer;
    value *codes =
        decoder && onncc_node_is(decoder, "dequantise") ? decoder->inputs[0].value : NULL;
    if (!codes || !codes->encoding || !codes->producer || codes->type.dtype != to || g->offset ||
        rank_of(g->step) || rank_of(g->zero) || low != dtype_min(to) || high != dtype_max(to))
        return NULL;
    double step = constant_real(g->step, 0);
    double zero = constant_real(g->zero, 0);
    if (step <= 0 || codes->encoding->scale != step || (double)codes->encoding->zero != zero ||
        (bounds &&
         !(round(onncc_node_real(bounds, "min", -INFINITY) / step) + zero <= (double)low &&
           round(onncc_node_real(bounds, "max", INFINITY) / step) + zero >= (double)high)))
        return NULL;
    codes->producer->origins = origins_merge(b->job, codes->producer->origins, b->origins);
    return codes;
}

static value *real_of_code(builder *b, const grid *g, int64_t code)
{
    return mul(b, cast(b, number_with(b, "sub", (double)code, g->zero), ONNCC_F32), g->step);
}

static value *bounded(builder *b, value *x, value *low, value *high)
{
    if (low && high && rank_of(low) == 0 && rank_of(high) == 0 && low->constant && high->constant)
        return clamp(b, x, constant_real(low, 0), constant_real(high, 0));
    return binary(b, "min", binary(b, "max", x, low), high);
}

/* Where it is 0, encoding gives only the zero point, so any step will do. */
static value *usable_step(builder *b, value *step)
{
    return choose(b, with_number(b, "equal", step, 0), scalar_like(b, step, 1), step);
}

static value *lower_encode(lowering *l)
{
    builder *b = l->b;
    value *x = l->in[0];
    int64_t low = attr_int(l, "low", 0);
    int64_t high = attr_int(l, "high", 0);
    onncc_dtype to = dtype_for_codes(low, high);
    grid g;
    if (low >= high)
        return REFUSE(l, "it has too few bits for two codes");
    if (!read_grid(l, to, &g))
        return NULL;
    value *earlier = same_codes(b, x, &g, to, low, high);
    if (earlier)
        return earlier;
    x = g.offset ? sub(b, x, g.offset) : x;
    /* A range with no width has one value, which its bounds give. */
    value *is_flat = with_number(b, "equal", g.step, 0);
    if (!is_flat)
        return NULL;
    if (to == ONNCC_F32 || low != dtype_min(to) || high != dtype_max(to) || !is_all_zero(is_flat))
        x = bounded(b, x, real_of_code(b, &g, low), real_of_code(b, &g, high));
    g.step = usable_step(b, g.step);
    if (to == ONNCC_F32)
        return add(b, unary(b, "round", divide(b, x, g.step)), cast(b, g.zero, to));
    return quantised(l, x, g.step, cast(b, g.zero, to), to);
}

static value *lower_decode(lowering *l)
{
    grid g;
    if (!read_grid(l, l->in[0]->type.dtype, &g))
        return NULL;
    value *step = l->in[0]->constant ? g.step : usable_step(l->b, g.step);
    value *real = dequantised_by(l, l->in[0], step, g.zero);
    return g.offset ? add(l->b, real, g.offset) : real;
}

const rule nnef_quantise_rules[] = {
    NNEF_RULE("quant.encode", 4, encode, NULL),
    NNEF_RULE("quant.decode", 4, decode, NULL),
    {0},
};
