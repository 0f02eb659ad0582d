/* A filter's true scale is replaced by the nearest that the hardware can express, and its weights
 * are multiplied by the ratio and rounded again. So the layer computes the same function, apart
 * from that rounding; and a layer that the hardware can express already does not change. */
#include "quant/adapt.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "passes/recipe.h"
#include "support/text.h"

_Static_assert((int)ONNCC_ROUND_HALF_AWAY == K_HALF_AWAY, "the SDK and the kernels disagree");

/* A multiplier this wide is better rounded itself than made up for in the weights. */
enum { FINE_MULTIPLIER_BITS = 8 };
/* Rounded weights may make a sum larger, and then each attempt leaves it one more bit. */
enum { MAX_ATTEMPTS = 4 };
/* Random errors need fewer, for up to 10,000 weights in a filter. */
enum { MAX_FLIPS = 64 };

typedef struct {
    double scale, offset; /* as they are, but for the offset being in the hardware's rounding */
    double least;         /* the smallest scale at which the weights fit */
    interval sums;
    double multiplier, weight_sum;
    double drift; /* what rounding its weights adds to its sums, on average */
    int shift;
} filter;

typedef struct {
    const onncc_arithmetic *math;
    const onncc_node *product;
    const recoding *recoded;
    weight_map map;
    int64_t count; /* of filters */
    filter *filters;
    interval inputs; /* less their zero point */
    double result_zero;
} layer;

/* Of the number, or of that and a half. An offset makes either of the other. */
static bool is_a_floor(int64_t rounding)
{
    return rounding == K_DOWN || rounding == K_HALF_UP;
}

/* Returns what to add to the offset. */
static double adapt_narrowing(adaptation *a)
{
    k_requantise_params *p = &a->how.params;
    double moved = rounding_lag(a->math->rounding) - rounding_lag(p->rounding);
    a->exact = p->rounding == a->math->rounding ||
               (is_a_floor(p->rounding) && is_a_floor(a->math->rounding));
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

/* For the input as it is now stored. */
static double old_weight(const layer *l, int64_t index)
{
    double weight = weight_at(l->product->inputs[1].value, index);
    const double *factors = l->recoded ? l->recoded->from.factors : NULL;
    return factors ? weight / factors[channel_at(l->map, index)] : weight;
}

static void measure_weights(layer *l, const value *weights)
{
    double most = ldexp(1, l->math->weight_bits - 1) - 1;
    double lowest = l->math->ternary ? -most : -most - 1;
    bool is_old = weights == l->product->inputs[1].value;
    for (filter *f = l->filters; f < l->filters + l->count; f++) {
        f->sums = (interval){0, 0};
        f->weight_sum = 0;
    }
    for (int64_t i = 0, count = onncc_type_elements(&weights->type); i < count; i++) {
        filter *f = &l->filters[filter_at(l->map, i)];
        double weight = is_old ? old_weight(l, i) : weight_at(weights, i);
        double scaled = weight * f->scale;
        double least = scaled / (scaled < 0 ? lowest : most);
        f->least = is_old && least > f->least ? least : f->least;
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

typedef enum { SCALES_MISSED, SCALES_NEAR, SCALES_EXACT } scale_fit;

/* `keep` tries for the scales as they are, and otherwise for the weights' whole range. They are
 * missed if one is too large. */
static scale_fit choose_scales(layer *l, bool keep, int spare_bits)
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
    return common_shift < 0 ? SCALES_MISSED : exact ? SCALES_EXACT : SCALES_NEAR;
}

/* Inputs lie mostly on one side of their zero, so a filter's errors had better cancel. The weights
 * that were nearest to rounding the other way do so, until they do. */
static void cancel_errors(int8_t *weights, double *errors, int64_t count, int64_t step, int most)
{
    double total = 0;
    for (int64_t i = 0; i < count * step; i += step)
        total += errors[i];
    int sign = total < 0 ? -1 : 1;
    for (long flips = lround(fmin(fabs(total), MAX_FLIPS)); flips > 0; flips--) {
        int64_t worst = 0;
        for (int64_t i = step; i < count * step; i += step)
            worst = errors[i] * sign > errors[worst] * sign ? i : worst;
        if (abs(weights[worst] - sign) > most)
            return;
        weights[worst] = (int8_t)(weights[worst] - sign);
        errors[worst] -= sign;
    }
}

static void round_again(const layer *l, adaptation *a)
{
    onncc_job *job = onncc_node_job(l->product);
    onncc_type bytes = type_of(ONNCC_I8, type_shape(input_type(l->product, 1)));
    int64_t count = onncc_type_elements(&bytes);
    a->weights = constant_zeros(job, &bytes);
    int8_t *to = a->weights->constant->data;
    blob *room = blob_new(job, (size_t)count * sizeof(double));
    double *errors = room->data;
    double power = 0;
    for (int64_t i = 0; i < count; i++) {
        const filter *f = &l->filters[filter_at(l->map, i)];
        double exact =
            old_weight(l, i) * f->scale * (double)((int64_t)1 << f->shift) / f->multiplier;
        to[i] = (int8_t)nearbyint(exact);
        errors[i] = to[i] - exact;
        power += exact * exact;
    }
    const recoding *r = l->recoded;
    for (int64_t f = 0, step = l->map.filter_step; f < l->count; f++) {
        l->filters[f].drift = 0;
        if (r && !l->math->ternary)
            cancel_errors(to + f * step, errors + f * step, count / l->count,
                          onncc_node_is(l->product, "conv") ? 1 : l->count,
                          (1 << (l->math->weight_bits - 1)) - 1);
    }
    const value *shares = r && r->means && onncc_node_is(l->product, "conv")
                              ? tap_shares(onncc_builder_before(a->source.last), l->product)
                              : NULL;
    a->weight_noise = 0;
    for (int64_t i = 0; r && power > 0 && i < count; i++) {
        int64_t channel = channel_at(l->map, i);
        a->weight_noise += errors[i] * errors[i] / power;
        if (r->means)
            l->filters[filter_at(l->map, i)].drift +=
                errors[i] * (r->means[channel] - r->from.pivot) * gain_of(&r->from, channel) *
                (shares ? constant_real(shares, i % l->map.channel_step) : 1);
    }
    blob_release(job, room);
}

/* False if a sum might pass the hardware's width. */
static bool write_rescales(const layer *l, adaptation *a)
{
    double zero =
        l->math->zero_points || l->recoded ? 0 : (double)onncc_node_int(l->product, "zero", 0);
    for (int64_t i = 0; i < l->count; i++) {
        const filter *f = &l->filters[i];
        double offset =
            ldexp(f->offset, f->shift) - (zero * f->weight_sum + f->drift) * f->multiplier;
        double unit = l->math->adds_after_scaling ? 1 : f->multiplier;
        a->exact &= fmod(offset, unit) == 0;
        /* Whole sums round down alike with and without the offset's fraction. */
        bool drops_fraction = f->multiplier == 1 && l->math->rounding == ONNCC_ROUND_DOWN;
        double units = drops_fraction ? floor(offset + 0x1p-20) : round(offset / unit);
        a->rescales[i] =
            (k_rescale){llround(units) * (int64_t)unit, (int32_t)f->multiplier, f->shift};
        if (ldexp(reach_of(l, f, ldexp(f->multiplier, -f->shift)), f->shift) + unit >=
            ldexp(1, l->math->product_bits - 1))
            return false;
    }
    return true;
}

static bool attempt(layer *l, adaptation *a, int spare_bits)
{
    measure_weights(l, l->product->inputs[1].value);
    /* Weights over their channels' factors are no longer whole. */
    bool may_keep = !l->math->ternary && !(l->recoded && l->recoded->from.factors);
    scale_fit kept = may_keep ? choose_scales(l, true, spare_bits) : SCALES_MISSED;
    bool fine = l->math->multiplier_bits >= FINE_MULTIPLIER_BITS && l->math->per_channel_multiplier;
    bool suffices = kept == SCALES_EXACT || (kept == SCALES_NEAR && fine);
    if (!suffices && choose_scales(l, false, spare_bits) == SCALES_MISSED)
        return false;
    round_again(l, a);
    a->exact &= kept == SCALES_EXACT || (l->recoded && a->weight_noise == 0);
    measure_weights(l, a->weights);
    return write_rescales(l, a);
}

/* From the old input and result to the new ones. The offset is the old result's so far. */
static void recode_filters(layer *l, adaptation *a)
{
    const recoding *r = l->recoded;
    double zero = (double)onncc_node_int(l->product, "zero", 0);
    double lag = rounding_lag(l->math->rounding);
    const value *weights = l->product->inputs[1].value;
    for (int64_t i = 0; r->from.pivot != zero && i < onncc_type_elements(&weights->type); i++) {
        filter *f = &l->filters[filter_at(l->map, i)];
        f->offset += weight_at(weights, i) * f->scale * (r->from.pivot - zero);
    }
    for (int64_t i = 0; i < l->count; i++) {
        filter *f = &l->filters[i];
        f->offset = (f->offset - lag - r->to.pivot) * gain_of(&r->to, i) + (double)r->to.zero + lag;
        f->scale *= gain_of(&r->to, i) / r->from.gain;
    }
    a->how.to = ONNCC_I8;
    a->how.params.min = (int64_t)r->range.low;
    a->how.params.max = (int64_t)r->range.high;
    a->exact &= r->from.gain == 1 && r->to.gain == 1 && !r->from.factors && !r->to.factors;
}

bool adapt_recoded(const integer_layer *source, const onncc_arithmetic *math,
                   const recoding *recoded, adaptation *a)
{
    const onncc_node *product = source->product;
    onncc_job *job = onncc_node_job(product);
    interval stored = dtype_range(recoded ? ONNCC_I8 : input_type(product, 0)->dtype);
    double zero = (double)(recoded ? recoded->from.zero : onncc_node_int(product, "zero", 0));
    *a = (adaptation){*source,     math,
                      NULL,        NEW_ARRAY(job, k_rescale, (size_t)source->filters),
                      source->how, .recoded = recoded};
    double moved = adapt_narrowing(a);
    layer l = {math,
               product,
               recoded,
               weight_map_of(product),
               source->filters,
               NEW_ARRAY(job, filter, (size_t)source->filters),
               {fmin(stored.low - zero, 0), fmax(stored.high - zero, 0)},
               (double)a->how.params.zero};
    /* Whatever the weights become, so many of them must not overflow a sum. */
    double depth = (double)onncc_type_elements(input_type(product, 1)) / (double)l.count;
    if (source->last == product || depth * 128 * magnitude(l.inputs) > INT32_MAX)
        return false;
    for (int64_t f = 0; f < l.count; f++) {
        k_rescale r = integer_layer_rescale(source, f);
        l.filters[f] =
            (filter){ldexp(r.multiplier, -r.shift), ldexp((double)r.offset, -r.shift) + moved};
    }
    if (recoded)
        recode_filters(&l, a);
    for (int spare_bits = 0; spare_bits < MAX_ATTEMPTS; spare_bits++)
        if (attempt(&l, a, spare_bits))
            return true;
    return false;
}

bool adapt_product(const integer_layer *source, const onncc_arithmetic *math, adaptation *a)
{
    return adapt_recoded(source, math, NULL, a);
}

bool adapt_rescale(onncc_node *node, const onncc_arithmetic *math, adaptation *a)
{
    size_t terms = node->input_count > RQ_Y ? 2 : 1;
    *a = (adaptation){{NULL, node, 1},
                      math,
                      NULL,
                      NEW_ARRAY(onncc_node_job(node), k_rescale, MAX_TERMS),
                      narrowing_of(node)};
    double offset = rescale_offset(node) + adapt_narrowing(a);
    double scales[MAX_TERMS] = {term_scale(node, 0), terms > 1 ? term_scale(node, 1) : 0};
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
    value *x = a->recoded ? a->recoded->input : product->inputs[0].value;
    int64_t zero = onncc_node_int(product, "zero", 0);
    bool pads = !a->recoded && adaptation_pads(product, a->math);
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
    if (a->recoded)
        recipe_add_int(b->job, &recipe, "zero", a->recoded->from.zero);
    b->origins = product->origins;
    x = pad_with(b, x, scalar_like(b, x, (double)zero), type_shape(&ends[0]), type_shape(&ends[1]));
    value *inputs[] = {x, a->weights,
                       product->input_count > 2 ? filled(b, input_type(product, 2), 0) : NULL};
    return rebuild(b, &recipe, (onncc_values){product->input_count, inputs});
}

value *build_adaptation(const adaptation *a)
{
    const onncc_node *product = a->source.product;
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
    if (!a->exact)
        b->job->module->fidelity = QUANTISED;
    return build_requantise(b, (onncc_values){last->input_count, inputs}, a->how);
}

onncc_node *apply_adaptation(const adaptation *a)
{
    value *result = build_adaptation(a);
    onncc_node_replace(a->source.last, result);
    onncc_node_drop(a->source.product);
    if (!result)
        return NULL;
    return a->source.product ? result->producer->inputs[RQ_X].value->producer : result->producer;
}
