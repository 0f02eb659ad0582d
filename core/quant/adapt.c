/* Gives each integer layer to a module, and rewrites it into that module's arithmetic.
 *
 * A filter's true scale is replaced by the nearest above it that the module can express, and its
 * weights are multiplied by the ratio and rounded again. So the layer computes the same function,
 * apart from that rounding; and a layer that the module can express already does not change. */
#include <math.h>
#include <string.h>

#include "eval/builder.h"
#include "onncc/module.h"
#include "passes/passes.h"
#include "quant/layer.h"
#include "quant/passes.h"
#include "quant/rescale.h"
#include "support/text.h"

_Static_assert((int)ONNCC_ROUND_HALF_AWAY == K_HALF_AWAY, "the SDK and the kernels disagree");

/* A multiplier this wide is better rounded itself than made up for in the weights. */
enum { FINE_MULTIPLIER_BITS = 12 };

typedef struct {
    double scale, offset; /* as they are */
    double least;         /* the smallest scale at which the weights fit */
    double multiplier, weight_sum;
    int shift;
} filter;

typedef struct {
    builder *b;
    const onncc_arithmetic *math;
    onncc_node *product, *rescale;
    int64_t count, inner; /* of filters; and the distance between two in the weights */
    filter *filters;
    bool exact;
} layer;

const char *onncc_node_module(const onncc_node *node)
{
    return node->module ? node->module->name : NULL;
}

static void read_filters(layer *l, const integer_layer *source)
{
    const value *weights = l->product->inputs[1].value;
    l->count = source->filters;
    l->inner = type_product(&weights->type, kept_axis(l->product, 1) + 1, weights->type.rank);
    l->filters = NEW_ARRAY(l->b->job, filter, (size_t)l->count);
    for (int64_t f = 0; f < l->count; f++) {
        k_rescale r = integer_layer_rescale(source, f);
        l->filters[f] = (filter){.scale = ldexp(r.multiplier, -r.shift),
                                 .offset = ldexp((double)r.offset, -r.shift)};
    }
    double limit = ldexp(1, l->math->weight_bits - 1);
    for (int64_t i = 0; i < onncc_type_elements(&weights->type); i++) {
        filter *f = &l->filters[i / l->inner % l->count];
        double scaled = constant_real(weights, i) * f->scale;
        f->least = fmax(f->least, scaled < 0 ? -scaled / limit : scaled / (limit - 1));
    }
}

static int shift_for(const onncc_arithmetic *math, double scale)
{
    double most = fmax(ldexp(1, math->multiplier_bits) - 1, 1);
    return scale > 0 ? (int)fmin(ilogb(most / scale), math->max_shift) : math->max_shift;
}

/* `keep` tries for the scales as they are, and otherwise for the weights' whole range. Returns
 * whether every scale was met exactly, or -1 if one is too large. */
static int choose_scales(layer *l, bool keep)
{
    const onncc_arithmetic *math = l->math;
    double largest = 0;
    for (filter *f = l->filters; f < l->filters + l->count; f++)
        largest = fmax(largest, keep ? fmax(fabs(f->scale), f->least) : f->least);
    double common = 1;
    for (filter *f = l->filters; f < l->filters + l->count; f++) {
        double wanted = keep ? fmax(fabs(f->scale), f->least) : f->least;
        f->shift = shift_for(math, math->per_channel_shift ? wanted : largest);
        /* The offset must fit too. */
        f->shift = (int)fmin(f->shift, 60 - ilogb(fabs(f->offset) + 1024));
        if (f->shift < 0 || (!math->per_channel_shift && f->shift != l->filters->shift))
            return -1;
        f->multiplier = fmax(ceil(ldexp(wanted, f->shift)), 1);
        common = fmax(common, f->multiplier);
    }
    bool exact = true;
    for (filter *f = l->filters; f < l->filters + l->count; f++) {
        f->multiplier = math->per_channel_multiplier ? f->multiplier : common;
        exact &= f->least == 0 || ldexp(f->multiplier, -f->shift) == fabs(f->scale);
    }
    return exact;
}

static value *rounded_again(layer *l)
{
    const value *old = l->product->inputs[1].value;
    value *weights = constant_zeros(l->b->job, &old->type);
    for (int64_t i = 0; i < onncc_type_elements(&old->type); i++) {
        filter *f = &l->filters[i / l->inner % l->count];
        double weight =
            nearbyint(constant_real(old, i) * ldexp(f->scale, f->shift) / f->multiplier);
        constant_set_real(weights, i, weight);
        f->weight_sum += weight;
    }
    return weights;
}

/* Without zero points, padding would read 0 and not the zero point. */
static value *build_product(layer *l, value *weights)
{
    builder *b = l->b;
    value *x = l->product->inputs[0].value;
    int64_t zero = onncc_node_int(l->product, "zero", 0);
    bool pads = zero && !l->math->zero_points && onncc_node_is(l->product, "conv");
    onncc_type ends[2] = {{.rank = x->type.rank}, {.rank = x->type.rank}};
    onncc_node recipe = {.op = l->product->op};
    for (size_t i = 0; i < l->product->attributes.count; i++) {
        attribute attr = l->product->attributes.items[i];
        if (pads && text_has_word("before after", attr.name)) {
            memcpy(ends[text_equal(attr.name, "after")].dims + 2, attr.ints.items,
                   attr.ints.count * sizeof(int64_t));
            attr.ints.items = NEW_ARRAY(b->job, int64_t, attr.ints.count);
        }
        if (l->math->zero_points || !text_equal(attr.name, "zero"))
            PUSH(b->job, &recipe.attributes, attr);
    }
    x = pad_with(b, x, scalar_like(b, x, (double)zero), type_shape(&ends[0]), type_shape(&ends[1]));
    value *inputs[] = {
        x, weights, l->product->input_count > 2 ? filled(b, input_type(l->product, 2), 0) : NULL};
    return rebuild(b, &recipe, (onncc_values){l->product->input_count, inputs});
}

/* Rounding down is rounding to the nearest of a number that is half a step lower. */
static double rounding_lag(int64_t rounding)
{
    return rounding == K_DOWN ? 0.5 : 0;
}

static value *build_rescaling(layer *l, value *sums)
{
    builder *b = l->b;
    narrowing how = narrowing_of(l->rescale);
    double moved = rounding_lag(l->math->rounding) - rounding_lag(how.params.rounding);
    l->exact &= how.params.rounding == l->math->rounding ||
                (how.params.rounding | l->math->rounding) == (K_DOWN | K_HALF_UP);
    how.params.rounding = l->math->rounding;
    double input_zero = l->math->zero_points ? 0 : (double)onncc_node_int(l->product, "zero", 0);
    moved += l->math->zero_points ? 0 : (double)how.params.zero;
    how.params.zero = l->math->zero_points ? how.params.zero : 0;
    value *inputs[] = {sums, NULL, NULL, NULL};
    for (size_t k = RQ_MULTIPLIER; k <= RQ_SHIFT; k++)
        inputs[k] = rescale_constant(b, k, &(onncc_type){.rank = 1, .dims = {l->count}});
    for (int64_t i = 0; i < l->count; i++) {
        const filter *f = &l->filters[i];
        double offset =
            ldexp(f->offset + moved, f->shift) - input_zero * f->weight_sum * f->multiplier;
        double unit = l->math->adds_after_scaling ? 1 : f->multiplier;
        l->exact &= fmod(offset, unit) == 0;
        constant_set_real(inputs[RQ_MULTIPLIER], i, f->multiplier);
        constant_set_real(inputs[RQ_OFFSET], i, round(offset / unit));
        constant_set_int(inputs[RQ_OFFSET], i, constant_int(inputs[RQ_OFFSET], i) * (int64_t)unit);
        constant_set_int(inputs[RQ_SHIFT], i, f->shift);
    }
    for (size_t i = RQ_MULTIPLIER; sums && onncc_node_is(l->product, "conv") && i <= RQ_SHIFT; i++)
        inputs[i] = on_axis(b, inputs[i], 1, sums->type.rank);
    return build_requantise(b, (onncc_values){COUNT_OF(inputs), inputs}, how);
}

static bool adapt_layer(layer *l, const onncc_module *module_taking)
{
    int kept = choose_scales(l, true);
    bool fine = l->math->multiplier_bits >= FINE_MULTIPLIER_BITS && l->math->per_channel_multiplier;
    if ((kept < 0 || (kept == 0 && !fine)) && choose_scales(l, false) < 0)
        return false;
    l->exact = kept == 1;
    value *sums = build_product(l, rounded_again(l));
    l->b->origins = l->rescale->origins;
    value *result = build_rescaling(l, sums);
    if (!sums || !result)
        return false;
    sums->producer->module = result->producer->module = module_taking;
    onncc_node_replace(l->rescale, result);
    onncc_node_drop(l->product);
    if (!l->exact)
        l->b->job->module->fidelity = QUANTISED;
    return true;
}

static onncc_outcome adapt_arithmetic(onncc_job *job, onncc_node *product)
{
    integer_layer source;
    /* Whatever the weights become, so many of them cannot overflow. */
    if (!read_integer_layer(product, &source) || source.last == product ||
        !dtype_is_byte(input_type(product, 0)->dtype) ||
        node_macs(product) / onncc_type_elements(output_type(product)) > INT32_MAX / (255 * 128))
        return ONNCC_UNCHANGED;
    for (size_t i = 0; i < job->modules.count; i++) {
        const onncc_module *each = job->modules.items[i];
        layer l = {onncc_builder_before(source.last), each->arithmetic, product,
                   .rescale = source.last};
        l.b->origins = product->origins;
        read_filters(&l, &source);
        if ((!each->takes || each->takes(product)) && adapt_layer(&l, each))
            return ONNCC_CHANGED;
    }
    return ONNCC_UNCHANGED;
}

const onncc_pass adapt_arithmetic_pass = PASS("adapt-arithmetic", .on_compute = adapt_arithmetic);
