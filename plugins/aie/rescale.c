/* What follows a layer's sums, and the types that hold its numbers.
 *
 * Nothing is rounded here: a requantise is fused only if a kernel gives the very same results. The
 * core has already moved scales to where that is so, wherever the model allows it. */
#include <math.h>

#include "layer.h"

#define OTHER_TYPES "kernels take f32, and integers that fit 32 bits with a sign"

__extension__ typedef __int128 wide;

static int64_t filter_count(const layer *l)
{
    return (int64_t)l->shape.groups * l->shape.filters;
}

/* Whether a constant that broadcasts to the sums has one number in all, or one for each filter. */
static bool is_by_filter(const layer *l, const value *x)
{
    const onncc_type *sums = result_type(l->nodes[0]);
    const onncc_type *own = onncc_value_type(x);
    int axis = own->rank - (l->shape.must_have_channels_last ? 1 : sums->rank - 1);
    return onncc_value_data(x) && own->rank <= sums->rank &&
           (elements_of(x) == 1 ||
            (elements_of(x) == filter_count(l) && axis >= 0 && own->dims[axis] == elements_of(x)));
}

static double for_filter(const value *x, int64_t filter)
{
    return onncc_value_element(x, elements_of(x) == 1 ? 0 : filter);
}

/* A double would not hold every i64. */
static int64_t integer_for_filter(const value *x, int64_t filter)
{
    return dtype_of(x) == ONNCC_I64
               ? ((const int64_t *)onncc_value_data(x))[elements_of(x) == 1 ? 0 : filter]
               : (int64_t)for_filter(x, filter);
}

static onncc_node *next_node(const layer *l, const char *op)
{
    onncc_node *user = onncc_value_only_user(result_of(last_node(l)));
    return onncc_node_is(user, op) ? user : NULL;
}

static void append(layer *l, onncc_node *node)
{
    l->nodes[l->nodes[1] ? 2 : 1] = node;
}

/* Floats */

static const char *finish_floats(layer *l)
{
    finish *f = &l->shape.finish;
    for (int64_t i = 0; i < elements_of(l->weights); i++)
        if (!isfinite(onncc_value_element(l->weights, i)))
            return "kernels take finite weights";
    l->shape.data = l->shape.weights = AIE_FLOAT;
    onncc_node *add = next_node(l, "add");
    const value *bias = add ? onncc_node_input(add, producer_of(add, 0) == l->nodes[0]) : NULL;
    if (bias && is_by_filter(l, bias)) {
        for (int64_t i = 0; i < filter_count(l); i++)
            l->biases[i] += for_filter(bias, i);
        append(l, add);
    }
    onncc_node *clamp = next_node(l, "clamp");
    f->min = clamp ? onncc_node_real(clamp, "min", -INFINITY) : -INFINITY;
    f->max = clamp ? onncc_node_real(clamp, "max", INFINITY) : INFINITY;
    if (clamp)
        append(l, clamp);
    return NULL;
}

/* Integers */

typedef struct {
    double low, high;
} range;

static range widened(range r, double number)
{
    return (range){fmin(r.low, number), fmax(r.high, number)};
}

static bool fits(range r, int bits)
{
    return r.low >= -ldexp(1, bits - 1) && r.high < ldexp(1, bits - 1);
}

static aie_element narrowest(range r)
{
    return fits(r, 8)                          ? AIE_INT8
           : r.low >= 0 && r.high <= UINT8_MAX ? AIE_UINT8
           : fits(r, 16)                       ? AIE_INT16
                                               : AIE_INT32;
}

/* False for a type that kernels do not take, or that is then out of range. */
static bool widen_by_type(range *r, onncc_dtype dtype, double lowered_by)
{
    double count = ldexp(1, 8 * cell_of(dtype));
    double low = (dtype == ONNCC_U8 || dtype == ONNCC_U16 ? 0 : -count / 2) - lowered_by;
    *r = widened(widened(*r, low), low + count - 1);
    return (is_byte(dtype) || dtype == ONNCC_I16 || dtype == ONNCC_U16 || dtype == ONNCC_I32) &&
           fits(*r, 32);
}

/* The host moves u16 into the range of i16 as it gathers. A bias could not take the zero point of a
 * product with a computed matrix, so the host subtracts that. */
static const char *read_data_range(layer *l, range *data)
{
    layer_shape *s = &l->shape;
    double zero = onncc_node_is(l->nodes[0], "requantise")
                      ? 0
                      : (double)onncc_node_int(l->nodes[0], "zero", 0);
    double lowered_by = s->matrix.is_computed            ? zero
                        : s->input_types[0] == ONNCC_U16 ? -INT16_MIN
                                                         : 0;
    *data = (range){zero - lowered_by, zero - lowered_by};
    for (int i = 0; i < s->input_count; i++)
        if (!widen_by_type(data, s->input_types[i], lowered_by))
            return OTHER_TYPES;
    s->lowered_by = (int32_t)lowered_by;
    l->padding = (int32_t)(zero - lowered_by);
    s->data = narrowest(*data);
    return NULL;
}

static const char *measure_matrix(layer *l, range data, range *sums)
{
    range weights = {0, 0};
    if (!widen_by_type(&weights, l->shape.matrix.type, (double)l->weight_zero))
        return OTHER_TYPES;
    double most = l->shape.channels * fmax(-data.low, data.high) * fmax(-weights.low, weights.high);
    for (int64_t f = 0; f < filter_count(l); f++)
        sums[f] = (range){-most, most};
    l->shape.matrix.lowered_by = (int32_t)l->weight_zero;
    l->shape.weights = narrowest(weights);
    return NULL;
}

/* Gives the range of each filter's products, and has its bias take the input's zero point. */
static const char *measure_weights(layer *l, range data, range *sums)
{
    range weights = {0, 0};
    const layer_shape *s = &l->shape;
    int64_t depth = 1;
    for (int dim = 0; dim < AIE_DIMS; dim++)
        depth *= sum_length(s, dim);
    for (int64_t f = 0; f < filter_count(l); f++) {
        int32_t point[AIE_DIMS] = {0};
        for (int64_t i = 0; i < depth; i++) {
            double weight = weight_of(l, f, point);
            weights = widened(weights, weight);
            sums[f].low += weight * (weight < 0 ? data.high : data.low);
            sums[f].high += weight * (weight < 0 ? data.low : data.high);
            l->biases[f] -= weight * l->padding;
            for (int dim = 0; dim < AIE_DIMS && ++point[dim] == sum_length(s, dim); dim++)
                point[dim] = 0;
        }
    }
    l->shape.weights = narrowest(weights);
    return fits(weights, 32) ? NULL : "its weights do not fit 32 bits";
}

static range with_bias(range r, double bias)
{
    return (range){r.low + bias, r.high + bias};
}

typedef struct {
    wide multiplier, offset;
} rescaling;

/* At one shift for all filters, and the least that holds them. Returns that shift. */
static int align_shifts(const layer *l, const onncc_node *node, rescaling *all)
{
    bool is_own = node == l->nodes[0];
    const onncc_rounding rounding = rounding_of(node);
    int common = 0;
    for (int64_t f = 0; f < filter_count(l); f++)
        common = (int)fmax(common,
                           (double)(integer_for_filter(onncc_node_input(node, RQ_SHIFT), f) & 63));
    wide bits = 0;
    for (int64_t f = 0; f < filter_count(l); f++) {
        int shift = (int)(integer_for_filter(onncc_node_input(node, RQ_SHIFT), f) & 63);
        wide unit = (wide)1 << (common - shift);
        wide half = rounding == ONNCC_ROUND_HALF_UP ? (wide)1 << shift >> 1 : 0;
        all[f].multiplier =
            unit * (is_own ? 1 : integer_for_filter(onncc_node_input(node, RQ_MULTIPLIER), f));
        all[f].offset = unit * (integer_for_filter(onncc_node_input(node, RQ_OFFSET), f) + half) +
                        ((wide)1 << common) * onncc_node_int(node, "zero", 0);
        bits |= all[f].multiplier | all[f].offset;
    }
    for (; common > 0 && !(bits & 1); common--, bits >>= 1)
        for (int64_t f = 0; f < filter_count(l); f++)
            all[f] = (rescaling){all[f].multiplier / 2, all[f].offset / 2};
    return common;
}

/* The zero point is added before rounding, which matters to a rounding that looks at the result. */
static const char *check_narrowing(const onncc_node *node)
{
    const onncc_rounding rounding = rounding_of(node);
    range clamp = {(double)onncc_node_int(node, "min", 0), (double)onncc_node_int(node, "max", 0)};
    bool is_by_offset = rounding == ONNCC_ROUND_DOWN || rounding == ONNCC_ROUND_HALF_UP;
    if (rounding == ONNCC_ROUND_TOWARD_ZERO || (!is_by_offset && onncc_node_int(node, "zero", 0)))
        return "kernels cannot round as it does";
    return clamp.low <= clamp.high && fits(clamp, 32) && cell_of(result_type(node)->dtype) <= 4
               ? NULL
               : "kernels rescale to at most 32 bits with a sign";
}

static void read_narrowing(const onncc_node *node, finish *f)
{
    const onncc_rounding rounding = rounding_of(node);
    f->rescales = true;
    f->rounding = rounding == ONNCC_ROUND_HALF_UP ? ONNCC_ROUND_DOWN : rounding;
    f->min = (double)onncc_node_int(node, "min", 0);
    f->max = (double)onncc_node_int(node, "max", 0);
}

static bool number_fits(wide number, int bits)
{
    return number >= -((wide)1 << (bits - 1)) && number < (wide)1 << (bits - 1);
}

/* Whether the offset is a whole number of short multipliers that the bias can take, and a rest. */
static bool is_short(rescaling r, range sums, double bias, bool multiplies)
{
    if (r.multiplier == 0 || !number_fits(r.multiplier, 16))
        return false;
    wide whole = r.offset / r.multiplier;
    bias += (double)whole;
    return fits((range){bias, bias}, 32) && (!multiplies || fits(with_bias(sums, bias), 32));
}

static const char *fuse_requantise(layer *l, onncc_node *node, const range *sums)
{
    bool is_own = node == l->nodes[0];
    for (size_t i = RQ_MULTIPLIER; i <= RQ_SHIFT; i++)
        if (!is_by_filter(l, onncc_node_input(node, i)) ||
            (!is_own && onncc_node_input_count(node) > RQ_Y))
            return "kernels rescale one tensor of sums, by constants for each filter";
    if (check_narrowing(node))
        return check_narrowing(node);
    rescaling *all = onncc_alloc(onncc_node_job(node), (size_t)filter_count(l), sizeof *all);
    int shift = align_shifts(l, node, all);
    bool multiplies = false;
    bool is_wide = false;
    for (int64_t f = 0; f < filter_count(l); f++)
        multiplies |= all[f].multiplier != 1;
    for (int64_t f = 0; f < filter_count(l); f++)
        is_wide |= !is_short(all[f], sums[f], l->biases[f], multiplies);
    bool has_long_sums =
        !is_wide && !multiplies && (is_own || result_type(l->nodes[0])->dtype == ONNCC_I64);
    for (int64_t f = 0; f < filter_count(l); f++) {
        if (!fits(with_bias(sums[f], l->biases[f]), has_long_sums ? 62 : 32))
            return "kernels scale sums that surely fit 32 bits";
        if (!number_fits(all[f].multiplier, 32) || !number_fits(all[f].offset, 32 + LOW_BITS) ||
            shift > 62)
            return "its filters' scales are too far apart for one shift";
    }
    finish *made = &l->shape.finish;
    for (int64_t f = 0; f < filter_count(l); f++) {
        wide whole = is_wide ? 0 : all[f].offset / all[f].multiplier;
        l->biases[f] += (double)whole;
        l->multipliers[f] = (int64_t)all[f].multiplier;
        l->remainders[f] = (int64_t)(all[f].offset - whole * all[f].multiplier);
        made->has_remainders |= l->remainders[f] != 0;
    }
    made->has_multipliers = multiplies || is_wide;
    made->has_wide_scales = is_wide;
    read_narrowing(node, made);
    l->shift = shift;
    return NULL;
}

static const char *finish_integers(layer *l)
{
    range data;
    range *sums = onncc_alloc(onncc_node_job(l->nodes[0]), (size_t)filter_count(l), sizeof *sums);
    const char *wrong = read_data_range(l, &data);
    if (wrong ||
        (wrong = (l->shape.matrix.is_computed ? measure_matrix : measure_weights)(l, data, sums)))
        return wrong;
    bool is_own = onncc_node_is(l->nodes[0], "requantise");
    onncc_node *requantise = is_own ? l->nodes[0] : next_node(l, "requantise");
    wrong = requantise ? fuse_requantise(l, requantise, sums) : NULL;
    if (is_own && wrong)
        return wrong;
    bool is_fused = requantise && !wrong;
    if (wrong)
        onncc_node_decline(requantise, wrong);
    else if (is_fused && !is_own)
        append(l, requantise);
    bool keeps_low_word = !is_fused && result_type(l->nodes[0])->dtype == ONNCC_I32;
    for (int64_t f = 0; f < filter_count(l); f++) {
        if (!fits((range){l->biases[f], l->biases[f]}, 32))
            return "its bias, with its zero point, does not fit 32 bits";
        l->shape.needs_80_bits |= !keeps_low_word && !fits(with_bias(sums[f], l->biases[f]), 47);
    }
    return NULL;
}

const char *read_finish(layer *l)
{
    const onncc_node *first = l->nodes[0];
    onncc_job *job = onncc_node_job(first);
    l->biases = onncc_alloc(job, (size_t)filter_count(l), sizeof *l->biases);
    l->multipliers = onncc_alloc(job, (size_t)filter_count(l), sizeof *l->multipliers);
    l->remainders = onncc_alloc(job, (size_t)filter_count(l), sizeof *l->remainders);
    for (int64_t f = 0; onncc_node_is(first, "conv") && f < filter_count(l); f++)
        l->biases[f] = onncc_value_element(onncc_node_input(first, 2), f);
    const char *wrong =
        result_type(first)->dtype == ONNCC_F32 ? finish_floats(l) : finish_integers(l);
    for (int64_t f = 0; f < filter_count(l); f++)
        l->shape.finish.has_biases |= l->biases[f] != 0;
    l->shape.result_type = result_type(last_node(l))->dtype;
    return wrong;
}
