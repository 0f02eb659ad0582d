/* Integer layers for the host's kernels. Each is wrapped in transposes to and from channels last,
 * which sink-transposes then cancels. */
#include "host/host.h"
#include "passes/passes.h"
#include "passes/recipe.h"
#include "quant/layer.h"
#include "quant/rounding.h"
#include "support/text.h"

static value *channels_last(builder *b, value *x)
{
    return move_axis(b, x, 1, x->type.rank - 1);
}

static value *channels_first(builder *b, value *x)
{
    return x ? move_axis(b, x, x->type.rank - 1, 1) : NULL;
}

/* Rescaling */

static bool fits_shifted(int64_t number, int by, int bits)
{
    return by < bits && number < (int64_t)1 << (bits - by) && number > -((int64_t)1 << (bits - by));
}

/* The kernel is fastest when it rounds down and shifts by a word or more. Scaling all three numbers
 * by one power of two changes no result. */
static k_rescale normalised(k_rescale r, int64_t rounding)
{
    r.shift &= 63;
    if (rounding == K_HALF_UP && r.shift > 0)
        r.offset = (int64_t)((uint64_t)r.offset + ((uint64_t)1 << (r.shift - 1)));
    int by = 32 - r.shift;
    if (by > 0 && fits_shifted(r.multiplier, by, 31) && fits_shifted(r.offset, by, 61))
        r = (k_rescale){r.offset * ((int64_t)1 << by), (int32_t)(r.multiplier * ((int64_t)1 << by)),
                        32};
    return r;
}

static value *pack_rescales(builder *b, const integer_layer *l)
{
    k_rescale *packed = NULL;
    value *constant =
        onncc_build_constant(b, &(onncc_type){ONNCC_I64, 2, {l->filters, 2}}, (void **)&packed);
    for (int64_t f = 0; constant && f < l->filters; f++)
        packed[f] = normalised(integer_layer_rescale(l, f), l->how.params.rounding);
    return constant;
}

/* Weights */

/* From [filter][channel][tap] to [filter][tap][channel], or for a depthwise layer [tap][filter]. */
static value *pack_weights(builder *b, value *filters, bool depthwise)
{
    int64_t count = filters->type.dims[0];
    value *flat =
        RESHAPE(b, channels_last(b, filters), count, onncc_type_elements(&filters->type) / count);
    if (!flat || depthwise)
        return TRANSPOSE(b, flat, 1, 0);
    return pad_axis(b, flat, 1, 0, (K_LANES - flat->type.dims[1] % K_LANES) % K_LANES, 0);
}

/* `x` has its channels last already. A matrix product has no attributes of a convolution. */
static value *build_packed(builder *b, const integer_layer *l, value *x, value *filters)
{
    const onncc_node *product = l->product;
    bool slides = onncc_node_is(product, "conv");
    int64_t groups = onncc_node_int(product, "groups", 1);
    bool depthwise = groups >= K_LANES && groups == l->filters && filters->type.dims[1] == 1 &&
                     dtype_is_byte(x->type.dtype);
    k_requantise_params p = l->how.params;
    onncc_ints one = ONNCC_INTS(1);
    onncc_ints none = ONNCC_INTS(0);
    onncc_ints window = {(size_t)filters->type.rank - 2, filters->type.dims + 2};
    const char *rounding =
        text_word_at(b->job, K_ROUNDINGS, p.rounding == K_HALF_UP ? K_DOWN : (int)p.rounding);
    return onncc_build(
        b, "packed_conv", ONNCC_VALUES(x, pack_weights(b, filters, depthwise), pack_rescales(b, l)),
        ONNCC_ATTRS(
            ONNCC_INT_ATTR("channels_last", 1), ONNCC_INT_ATTR("groups", groups),
            ONNCC_INT_ATTR("depthwise", depthwise), ONNCC_INTS_ATTR("window", window),
            ONNCC_INTS_ATTR("strides", slides ? onncc_node_ints(product, "strides") : one),
            ONNCC_INTS_ATTR("dilations", slides ? onncc_node_ints(product, "dilations") : one),
            ONNCC_INTS_ATTR("before", slides ? onncc_node_ints(product, "before") : none),
            ONNCC_INTS_ATTR("after", slides ? onncc_node_ints(product, "after") : none),
            ONNCC_INT_ATTR("zero", onncc_node_int(product, "zero", 0)),
            ONNCC_TEXT_ATTR("to", dtype_name(l->how.to)), ONNCC_TEXT_ATTR("rounding", rounding),
            ONNCC_INT_ATTR("result_zero", p.zero), ONNCC_INT_ATTR("min", p.min),
            ONNCC_INT_ATTR("max", p.max)));
}

/* The kernel widens its input, less the zero point, to 16 bits. */
static bool suits_kernel(const onncc_node *product)
{
    const onncc_type *x = input_type(product, 0);
    int64_t zero = onncc_node_int(product, "zero", 0);
    bool widens =
        dtype_is_byte(x->dtype) ? zero > -1024 && zero < 1024 : x->dtype == ONNCC_I16 && zero == 0;
    bool has_at_most_two_axes = x->rank <= 4 || onncc_node_is(product, "matmul");
    return widens && has_at_most_two_axes;
}

static void pack_layer(const integer_layer *l)
{
    onncc_node *product = l->product;
    builder *b = onncc_builder_before(l->last);
    onncc_builder_absorb(b, product);
    value *x = product->inputs[0].value;
    value *weights = product->inputs[1].value;
    value *packed = NULL;
    value *result = NULL;
    if (onncc_node_is(product, "conv")) {
        packed = build_packed(b, l, channels_last(b, x), weights);
        result = channels_first(b, packed);
    } else {
        int64_t depth = weights->type.dims[0];
        packed = build_packed(b, l, RESHAPE(b, x, 1, onncc_type_elements(&x->type) / depth, depth),
                              insert_axis(b, TRANSPOSE(b, weights, 1, 0), 2));
        result = reshape_like(b, packed, output_type(product));
    }
    if (packed && packed->producer)
        packed->producer->assignment = product->assignment;
    onncc_node_replace(l->last, result);
    onncc_node_drop(product);
}

static void pool_channels_last(onncc_node *pool)
{
    builder *b = onncc_builder_before(pool);
    onncc_node recipe = recipe_without(pool, "channels_last");
    recipe.assignment = pool->assignment;
    recipe_add_int(b->job, &recipe, "channels_last", 1);
    value *x = channels_last(b, pool->inputs[0].value);
    onncc_node_replace(pool, channels_first(b, rebuild(b, &recipe, ONNCC_VALUES(x))));
}

/* A table takes one pass, and no floating point. Fewer elements than it has are not worth it. */
static bool dequantise_by_table(onncc_node *node)
{

    if (!onncc_node_is(node, "dequantise") || !dtype_is_byte(input_type(node, 0)->dtype) ||
        output_type(node)->dtype != ONNCC_F32 ||
        onncc_type_elements(input_type(node, 0)) < BYTE_VALUES)
        return false;
    for (size_t i = 1; i < node->input_count; i++)
        if (!node->inputs[i].value->constant || onncc_type_elements(input_type(node, i)) != 1)
            return false;
    builder *b = onncc_builder_before(node);
    value *bytes = cast(b, every_byte(b, input_type(node, 0)->dtype), ONNCC_F32);
    value *steps = with_number(b, "sub", bytes, constant_real(node->inputs[2].value, 0));
    value *entries = with_number(b, "mul", steps, constant_real(node->inputs[1].value, 0));
    onncc_node_replace(node, binary(b, "lookup", node->inputs[0].value, entries));
    return true;
}

static onncc_outcome pack_host_layers(onncc_job *job, onncc_node *node)
{
    (void)job;
    float_entry entry;
    if (read_rounding(node, &entry)) {
        onncc_node_replace(node, build_rounding(onncc_builder_before(node), entry));
        return ONNCC_CHANGED;
    }
    if (dequantise_by_table(node))
        return ONNCC_CHANGED;
    integer_layer l;
    if (read_integer_layer(node, &l) && suits_kernel(node)) {
        pack_layer(&l);
        return ONNCC_CHANGED;
    }
    if (!text_has_word("max_pool sum_pool", node->op->name) ||
        dtype_is_real(output_type(node)->dtype) || onncc_node_int(node, "channels_last", 0) ||
        input_type(node, 0)->dims[1] == 1)
        return ONNCC_UNCHANGED;
    pool_channels_last(node);
    return ONNCC_CHANGED;
}

const onncc_pass pack_host_layers_pass = PASS("pack-host-layers", .on_compute = pack_host_layers);
