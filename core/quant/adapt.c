/* A filter's true scale is replaced by the nearest that the hardware can express, and its weights
 * are multiplied by the ratio and rounded again. So the layer computes the same function, apart
 * from that rounding; and a layer that the hardware can express already does not change. */
#include "quant/adapt.h"

#include <math.h>
#include <string.h>

#include "eval/builder.h"
#include "support/text.h"

_Static_assert((int)ONNCC_ROUND_HALF_AWAY == K_HALF_AWAY, "the SDK and the kernels disagree");

/* A multiplier this wide is better rounded itself than made up for in the weights. */
enum { FINE_MULTIPLIER_BITS = 8 };
/* Rounded weights may make a sum larger, and then each attempt leaves it one more bit. */
enum { MAX_ATTEMPTS = 4 };

typedef struct {
    double scale, offset; /* as they are, but for the offset being in the hardware's rounding */
    double least;         /* the smallest scale at which the weights fit */
    interval sums;
    double multiplier, weight_sum;
    int shift;
} filter;

typedef struct {
    const onncc_arithmetic *math;
    const onncc_node *product;
    int64_t count, inner; /* of filters; and the distance between two in the weights */
    filter *filters;
    interval inputs; /* less their zero point */
    double result_zero;
} layer;

/* Rounding down is rounding to the nearest of a number that is half a step lower. */
static double rounding_lag(int64_t rounding)
{
    return rounding == K_DOWN ? 0.5 : 0;
}

/* Returns what to add to the offset. */
static double adapt_narrowing(adaptation *a)
{
    k_requantise_params *p = &a->how.params;
    double moved = rounding_lag(a->math->rounding) - rounding_lag(p->rounding);
    a->exact =
        p->rounding == a->math->rounding ||
        (text_has_word("down half_up", text_word_at(onncc_node_job(a->source.last), K_ROUNDINGS,
                                                    (int)p->rounding)) &&
         (a->math->rounding == ONNCC_ROUND_DOWN || a->math->rounding == ONNCC_ROUND_HALF_UP));
    p->rounding = a->math->rounding;
    if (!a->math->zero_points) {
        moved += (double)p->zero;
        p->zero = 0;
    }
    return moved;
}

static double weight_at(const value *weights, int64_t index)
{
    return (double)k_integer_at(weights->constant->data, (k_dtype)weights->type.dtype, index);
}

static void measure_weights(layer *l, const value *weights)
{
    double limit = ldexp(1, l->math->weight_bits - 1);
    for (filter *f = l->filters; f < l->filters + l->count; f++) {
        f->sums = (interval){0, 0};
        f->weight_sum = 0;
    }
    for (int64_t i = 0, count = onncc_type_elements(&weights->type); i < count; i++) {
        filter *f = &l->filters[i / l->inner % l->count];
        double weight = weight_at(weights, i);
        double scaled = weight * f->scale;
        double least = scaled < 0 ? -scaled / limit : scaled / (limit - 1);
        f->least = least > f->least && weights == l->product->inputs[1].value ? least : f->least;
        f->sums.low += weight * (weight < 0 ? l->inputs.high : l->inputs.low);
        f->sums.high += weight * (weight < 0 ? l->inputs.low : l->inputs.high);
        f->weight_sum += weight;
    }
}

/* The largest magnitude of a filter's result, in steps, before it is clamped. */
static double reach_of(const layer *l, const filter *f, double scale)
{
    double offset = f->offset + l->result_zero;
    return fmax(fabs(f->sums.low * scale + offset), fabs(f->sums.high * scale + offset)) + 1;
}

static int finest_shift(const onncc_arithmetic *math, double scale, double reach)
{
    double most = fmax(ldexp(1, math->multiplier_bits) - 1, 1);
    double shift = fmin(fmin(math->product_bits, 62) - 2 - ilogb(reach), math->max_shift);
    return (int)(scale > 0 ? fmin(ilogb(most / scale), shift) : shift);
}

/* `keep` tries for the scales as they are, and otherwise for the weights' whole range. Returns
 * whether every scale was met exactly, or -1 if one is too large. */
static int choose_scales(layer *l, bool keep, int spare_bits)
{
    const onncc_arithmetic *math = l->math;
    filter *end = l->filters + l->count;
    int common_shift = math->max_shift;
    for (filter *f = l->filters; f < end; f++) {
        f->multiplier = keep ? fmax(fabs(f->scale), f->least) : f->least;
        f->shift = finest_shift(math, f->multiplier, ldexp(reach_of(l, f, f->scale), spare_bits));
        common_shift = f->shift < common_shift ? f->shift : common_shift;
    }
    double common = 1;
    for (filter *f = l->filters; f < end; f++) {
        f->shift = math->per_channel_shift ? f->shift : common_shift;
        /* A little less than `least` still rounds the largest weight into range. */
        double fitting = ceil(ldexp(f->least, f->shift) * (1 - ldexp(0.99, -math->weight_bits)));
        f->multiplier = fmax(fmax(round(ldexp(f->multiplier, f->shift)), fitting), 1);
        common = fmax(common, f->multiplier);
    }
    bool exact = true;
    for (filter *f = l->filters; f < end; f++) {
        f->multiplier = math->per_channel_multiplier ? f->multiplier : common;
        exact &= f->least == 0 || ldexp(f->multiplier, -f->shift) == fabs(f->scale);
    }
    return common_shift < 0 ? -1 : exact;
}

static value *rounded_again(const layer *l)
{
    const value *old = l->product->inputs[1].value;
    onncc_type bytes = type_of(ONNCC_I8, type_shape(&old->type));
    value *weights = constant_zeros(onncc_node_job(l->product), &bytes);
    int8_t *to = weights->constant->data;
    for (int64_t i = 0, count = onncc_type_elements(&old->type); i < count; i++) {
        const filter *f = &l->filters[i / l->inner % l->count];
        to[i] = (int8_t)nearbyint(weight_at(old, i) * f->scale * (double)((int64_t)1 << f->shift) /
                                  f->multiplier);
    }
    return weights;
}

/* False if a sum might pass the hardware's width. */
static bool write_rescales(const layer *l, adaptation *a)
{
    double zero = l->math->zero_points ? 0 : (double)onncc_node_int(l->product, "zero", 0);
    for (int64_t i = 0; i < l->count; i++) {
        const filter *f = &l->filters[i];
        double offset = ldexp(f->offset, f->shift) - zero * f->weight_sum * f->multiplier;
        double unit = l->math->adds_after_scaling ? 1 : f->multiplier;
        a->exact &= fmod(offset, unit) == 0;
        a->rescales[i] =
            (k_rescale){llround(offset / unit) * (int64_t)unit, (int32_t)f->multiplier, f->shift};
        if (ldexp(reach_of(l, f, ldexp(f->multiplier, -f->shift)), f->shift) + unit >=
            ldexp(1, l->math->product_bits - 1))
            return false;
    }
    return true;
}

static bool attempt(layer *l, adaptation *a, int spare_bits)
{
    measure_weights(l, l->product->inputs[1].value);
    int kept = choose_scales(l, true, spare_bits);
    bool fine = l->math->multiplier_bits >= FINE_MULTIPLIER_BITS && l->math->per_channel_multiplier;
    if ((kept < 0 || (kept == 0 && !fine)) && choose_scales(l, false, spare_bits) < 0)
        return false;
    a->exact &= kept == 1;
    a->weights = rounded_again(l);
    measure_weights(l, a->weights);
    return write_rescales(l, a);
}

bool adapt_product(const integer_layer *source, const onncc_arithmetic *math, adaptation *a)
{
    const onncc_node *product = source->product;
    onncc_job *job = onncc_node_job(product);
    const onncc_type *weights = input_type(product, 1);
    interval stored = dtype_range(input_type(product, 0)->dtype);
    double zero = (double)onncc_node_int(product, "zero", 0);
    *a = (adaptation){*source, math, NULL, NEW_ARRAY(job, k_rescale, (size_t)source->filters),
                      source->how};
    double moved = adapt_narrowing(a);
    layer l = {math,
               product,
               source->filters,
               type_product(weights, kept_axis(product, 1) + 1, weights->rank),
               NEW_ARRAY(job, filter, (size_t)source->filters),
               {fmin(stored.low - zero, 0), fmax(stored.high - zero, 0)},
               (double)a->how.params.zero};
    /* Whatever the weights become, so many of them cannot overflow a sum. */
    if (source->last == product ||
        (double)onncc_type_elements(weights) / (double)l.count * 128 * magnitude(l.inputs) >
            INT32_MAX)
        return false;
    for (int64_t f = 0; f < l.count; f++) {
        k_rescale r = integer_layer_rescale(source, f);
        l.filters[f] =
            (filter){ldexp(r.multiplier, -r.shift), ldexp((double)r.offset, -r.shift) + moved};
    }
    for (int spare_bits = 0; spare_bits < MAX_ATTEMPTS; spare_bits++)
        if (attempt(&l, a, spare_bits))
            return true;
    return false;
}

bool adapt_rescale(onncc_node *node, const onncc_arithmetic *math, adaptation *a)
{
    size_t terms = node->input_count / 2 - 1;
    *a = (adaptation){{NULL, node, 1},
                      math,
                      NULL,
                      NEW_ARRAY(onncc_node_job(node), k_rescale, MAX_TERMS),
                      narrowing_of(node)};
    int given = (int)(constant_int(node->inputs[RQ_SHIFT].value, 0) & 63);
    double offset =
        ldexp(constant_real(node->inputs[RQ_OFFSET].value, 0), -given) + adapt_narrowing(a);
    double scales[MAX_TERMS] = {0};
    for (size_t k = 0; k < terms; k++)
        scales[k] = ldexp(constant_real(node->inputs[k ? RQ_Y_MULTIPLIER : RQ_MULTIPLIER].value, 0),
                          -given);
    double reach = 384 * (fabs(scales[0]) + fabs(scales[1])) + fabs(offset) + 256;
    int shift = finest_shift(math, fmax(fabs(scales[0]), fabs(scales[1])), reach);
    double worst = 0; /* error, in steps */
    for (size_t k = 0; shift >= 0 && k < terms; k++) {
        a->rescales[k] = (k_rescale){llround(ldexp(offset, shift)),
                                     (int32_t)lround(ldexp(scales[k], shift)), shift};
        worst += 255 * fabs(ldexp(a->rescales[k].multiplier, -shift) - scales[k]);
    }
    a->exact &= worst == 0 && ldexp((double)a->rescales->offset, -shift) == offset;
    /* With no weights to make up for it, a multiplier must be close by itself. */
    return shift >= 0 && worst < 0.5 && math->adds_after_scaling;
}

/* Applying it */

bool adaptation_pads(const onncc_node *product, const onncc_arithmetic *math)
{
    return !math->zero_points && onncc_node_is(product, "conv") &&
           onncc_node_int(product, "zero", 0);
}

static value *build_product(builder *b, const adaptation *a)
{
    const onncc_node *product = a->source.product;
    value *x = product->inputs[0].value;
    int64_t zero = onncc_node_int(product, "zero", 0);
    bool pads = adaptation_pads(product, a->math);
    onncc_type ends[2] = {{.rank = x->type.rank}, {.rank = x->type.rank}};
    onncc_node recipe = {.op = product->op};
    for (size_t i = 0; i < product->attributes.count; i++) {
        attribute attr = product->attributes.items[i];
        if (pads && text_has_word("before after", attr.name)) {
            memcpy(ends[text_equal(attr.name, "after")].dims + 2, attr.ints.items,
                   attr.ints.count * sizeof(int64_t));
            attr.ints.items = NEW_ARRAY(b->job, int64_t, attr.ints.count);
        }
        if (a->math->zero_points || !text_equal(attr.name, "zero"))
            PUSH(b->job, &recipe.attributes, attr);
    }
    b->origins = product->origins;
    x = pad_with(b, x, scalar_like(b, x, (double)zero), type_shape(&ends[0]), type_shape(&ends[1]));
    value *inputs[] = {x, a->weights,
                       product->input_count > 2 ? filled(b, input_type(product, 2), 0) : NULL};
    return rebuild(b, &recipe, (onncc_values){product->input_count, inputs});
}

onncc_node *apply_adaptation(const adaptation *a)
{
    onncc_node *product = a->source.product;
    onncc_node *last = a->source.last;
    builder *b = onncc_builder_before(last);
    value *sums = product ? build_product(b, a) : last->inputs[RQ_X].value;
    if (!sums)
        return NULL;
    onncc_type shape = {.rank = !product                         ? 0
                                : onncc_node_is(product, "conv") ? sums->type.rank - 1
                                                                 : 1,
                        .dims = {a->source.filters, 1, 1, 1, 1}};
    value *inputs[] = {[RQ_X] = sums, [RQ_Y] = onncc_node_input(last, RQ_Y), NULL};
    for (size_t k = RQ_MULTIPLIER; k < last->input_count; k++)
        inputs[k] = inputs[k] ? inputs[k] : rescale_constant(b, k, &shape);
    for (int64_t i = 0; i < a->source.filters; i++) {
        constant_set_int(inputs[RQ_MULTIPLIER], i, a->rescales[i].multiplier);
        constant_set_int(inputs[RQ_OFFSET], i, a->rescales[i].offset);
        constant_set_int(inputs[RQ_SHIFT], i, a->rescales[i].shift);
    }
    if (inputs[RQ_Y_MULTIPLIER])
        constant_set_int(inputs[RQ_Y_MULTIPLIER], 0, a->rescales[1].multiplier);
    b->origins = last->origins;
    value *result = build_requantise(b, (onncc_values){last->input_count, inputs}, a->how);
    onncc_node_replace(last, result);
    onncc_node_drop(product);
    if (!a->exact)
        b->job->module->fidelity = QUANTISED;
    return !result ? NULL : product ? sums->producer : result->producer;
}
