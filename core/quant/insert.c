/* Rewrites a calibrated float model in the QDQ dialect, which lower.c then takes like any other.
 * Activations are i8 with a zero point; weights are i8 with a scale for each filter and none. */
#include <float.h>
#include <math.h>

#include "eval/builder.h"
#include "quant/delicate.h"
#include "quant/layer.h"
#include "quant/sites.h"

/* Activations */

static encoding encoding_for(interval range)
{
    range = magnitude(range) > 0 ? (interval){fmin(range.low, 0), fmax(range.high, 0)}
                                 : (interval){-1, 1};
    double scale = rounded_to_f32(fmax((range.high - range.low) / 255, FLT_MIN));
    return (encoding){.scale = scale, .zero = llround(-range.low / scale) - 128};
}

static bool takes_stored(const site *s, const onncc_node *user, bool returns_stored)
{
    if (user->graph != s->tensor->graph || leads_to_steep(user))
        return false;
    return user == user->graph->end ? returns_stored : s->for_all_users || is_float_product(user);
}

static void store_as_bytes(onncc_job *job, const site *s, bool returns_stored)
{
    value *x = s->tensor;
    builder *b = onncc_builder_before(x->producer ? x->producer->next : x->graph->first);
    b->origins = x->producer ? x->producer->origins : b->origins;
    encoding meaning = encoding_for(s->range);
    meaning.factors = s->factors;
    value *scale = scalar(b, ONNCC_F32, meaning.scale);
    value *zero = scalar(b, ONNCC_I8, (double)meaning.zero);
    value *bytes = quantise(b, x, scale, zero);
    value *read = dequantise(b, bytes, scale, zero);
    for (use *edge = x->first_use, *next; edge; edge = next) {
        next = edge->next;
        if (edge->user != bytes->producer && takes_stored(s, edge->user, returns_stored))
            node_set_input(edge->user, (size_t)(edge - edge->user->inputs), read);
    }
    if (x->producer) {
        onncc_value_tap(bytes, x, (onncc_ints){0});
        x->name = NULL;
    }
    bytes->encoding = memory_copy(job, &meaning, sizeof meaning);
}

/* Weights */

/* Weights come by the million, so these are plain loops and not folded operators. */
typedef struct {
    value *rounded; /* a dequantisation */
    value *errors;  /* what rounding added to each weight */
} rounding;

static rounding round_filters(builder *b, const onncc_node *product, size_t side)
{
    const value *weights = product->inputs[side].value;
    const float *given = weights->constant->data;
    int axis = kept_axis(product, side);
    onncc_type each = weights->type;
    for (int other = 0; other < each.rank; other++)
        each.dims[other] = other == axis ? each.dims[other] : 1;
    int64_t count = onncc_type_elements(&weights->type);
    int64_t filters = onncc_type_elements(&each);
    int64_t inner = type_product(&weights->type, axis + 1, each.rank);
    value *scale = constant_zeros(b->job, &each);
    float *scales = scale->constant->data;
    bool finite = true;
    for (int64_t i = 0, f = 0; i < count; f = f + 1 == filters ? 0 : f + 1) {
        for (int64_t end = i + inner; i < end; i++) {
            scales[f] = fabsf(given[i]) > scales[f] ? fabsf(given[i]) : scales[f];
            finite &= fabsf(given[i]) <= FLT_MAX;
        }
    }
    if (!finite) {
        onncc_report(b->job, QUANT_RANGE, product, "its weights hold NaN or an infinity");
        return (rounding){0};
    }
    /* Any scale will do for a filter of zeros. */
    for (int64_t f = 0; f < filters; f++)
        scales[f] = fmaxf(scales[f] / 127, FLT_MIN);
    onncc_type narrow = type_of(ONNCC_I8, type_shape(&weights->type));
    value *bytes = constant_zeros(b->job, &narrow);
    value *errors = constant_zeros(b->job, &weights->type);
    for (int64_t i = 0, f = 0; i < count; f = f + 1 == filters ? 0 : f + 1) {
        for (int64_t end = i + inner; i < end; i++) {
            float steps = rintf(given[i] / scales[f]);
            ((int8_t *)bytes->constant->data)[i] = (int8_t)steps;
            ((float *)errors->constant->data)[i] = steps * scales[f] - given[i];
        }
    }
    return (rounding){dequantise(b, bytes, scale, scalar(b, ONNCC_I8, 0)), errors};
}

/* What rounding the weights adds to each filter's result on average, or NULL. */
static value *mean_error(builder *b, const onncc_node *product, value *errors, const site *input)
{
    bool is_matrix = onncc_node_is(product, "matmul");
    onncc_type type = *input_type(product, 0);
    if (!input || !input->means.count || input->mean_axis != (is_matrix ? type.rank - 1 : 1) ||
        (is_matrix && errors->type.rank != 2))
        return NULL;
    value *means = real_vector(b, input->means);
    if (is_matrix)
        return flatten(b, binary(b, "matmul", insert_axis(b, means, 0), errors));
    if (onncc_node_is(product, "conv")) {
        int64_t groups = onncc_node_int(product, "groups", 1);
        value *window = mul(b, on_axis(b, means, 1, type.rank), tap_shares(b, product));
        int64_t depth = type_product(&errors->type, 1, type.rank);
        return flatten(b, binary(b, "matmul",
                                 RESHAPE(b, errors, groups, errors->type.dims[0] / groups, depth),
                                 RESHAPE(b, window, groups, depth, 1)));
    }
    /* A whole image of the means shows how much the padding takes away. */
    type.dims[0] = 1;
    value *image = broadcast(b, on_axis(b, means, 1, type.rank), type_shape(&type));
    value *sums =
        rebuild(b, product, ONNCC_VALUES(image, errors, filled(b, input_type(product, 2), 0)));
    return flatten(b, over(b, "reduce_mean", sums, axis_mask(2, type.rank)));
}

static bool is_bytes(const value *x)
{
    while (only_moves(x->producer))
        x = x->producer->inputs[0].value;
    return x->constant || onncc_node_is(x->producer, "dequantise");
}

static bool round_weights(onncc_node *product, const site *input)
{
    size_t side = product->inputs[1].value->constant != NULL;
    if (!product->inputs[side].value->constant || !is_bytes(product->inputs[!side].value))
        return true;
    builder *b = onncc_builder_before(product);
    size_t first_constant = b->job->module->constants.count;
    rounding made = round_filters(b, product, side);
    if (!made.rounded)
        return false;
    value *error = side ? mean_error(b, product, made.errors, input) : NULL;
    node_set_input(product, side, made.rounded);
    if (error && error->constant && product->input_count > 2)
        node_set_input(product, 2, sub(b, product->inputs[2].value, error));
    else if (error && error->constant)
        onncc_node_replace(product, sub(b, rebuild(b, product, node_inputs(product)), error));
    module_release_constants(b->job, first_constant);
    return true;
}

bool insert_quantisation(onncc_job *job, const calibration *c)
{
    const site **input_sites = NEW_ARRAY(job, const site *, job->module->node_count);
    VECTOR(onncc_node *) products = {0};
    ONNCC_EACH_NODE (node, job->module->graph)
        if (is_float_product(node))
            PUSH(job, &products, node);
    for (const site *s = c->sites.items; s < c->sites.items + c->sites.count; s++) {
        for (const use *edge = s->tensor->first_use; edge; edge = edge->next)
            if (edge == edge->user->inputs)
                input_sites[edge->user->id] = s;
        if (s->factors.count)
            equalise(s->tensor, s->factors);
    }
    for (const site *s = c->sites.items; s < c->sites.items + c->sites.count; s++) {
        if (s->is_stored && !s->keep_float && !s->stays_wide)
            store_as_bytes(job, s, c->integer_io || job->gives_only_bytes);
        else if (s->factors.count)
            s->tensor->name = NULL; /* it no longer holds the source's tensor */
    }
    for (size_t i = 0; i < products.count; i++)
        if (!round_weights(products.items[i], input_sites[products.items[i]->id]))
            return false;
    return true;
}
