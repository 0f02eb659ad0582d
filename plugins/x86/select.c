/* Putting x86.window in place of convolutions, products and pools, and fusing what follows them. */
#include <math.h>
#include <string.h>

#include "window.h"

/* Packing */

/* Where a filter's channel and tap lie in the source. */
typedef struct {
    const float *data;
    int64_t filter, channel, tap;
} weight_source;

static void pack_weights(onncc_builder *b, layer *l, weight_source from)
{
    float *to = make_operand(b, l, WEIGHTS);
    int64_t taps = l->axes[0][TAPS] * l->axes[1][TAPS];
    int64_t filters = l->sizes[FILTERS];
    int64_t width = l->kind == X86_CONV ? X86_PANEL : filters;
    int64_t channels = l->kind == X86_CONV ? l->sizes[CHANNELS] : 1;
    for (int64_t group = 0; to && group < l->sizes[GROUPS]; group++)
        for (int64_t first = 0; first < filters; first += width)
            for (int64_t tap = 0; tap < taps; tap++)
                for (int64_t channel = 0; channel < channels; channel++, to += width)
                    for (int64_t i = 0; i < width && first + i < filters; i++)
                        to[i] = from.data[(group * filters + first + i) * from.filter +
                                          channel * from.channel + tap * from.tap];
}

/* Sets the bias to `old` plus `amounts`, which is one number or one for each filter. Either may be
 * NULL. */
static void pack_bias(onncc_builder *b, layer *l, const float *old, const value *amounts)
{
    float *to = make_operand(b, l, BIAS);
    const float *from = amounts ? onncc_value_data(amounts) : NULL;
    int64_t step = amounts && onncc_type_elements(onncc_value_type(amounts)) > 1;
    int64_t filters = l->sizes[FILTERS];
    int64_t padded = (int64_t)expected_elements(l, BIAS) / l->sizes[GROUPS];
    for (int64_t i = 0; to && i < l->sizes[GROUPS] * filters; i++) {
        int64_t at = i / filters * padded + i % filters;
        to[at] = (old ? old[at] : 0) + (from ? from[i * step] : 0);
    }
}

/* Selection */

static int64_t item_of(const onncc_node *node, const char *name, int index)
{
    onncc_ints list = onncc_node_ints(node, name);
    return (size_t)index < list.count ? list.items[index] : 0;
}

/* One spatial axis becomes a single row. */
static void read_geometry(const onncc_node *node, layer *l)
{
    const onncc_type *input = input_type(node, 0);
    const onncc_type *output = result_type(node);
    l->result = *output;
    l->result.dims[output->rank - 1] = output->dims[1];
    l->sizes[BATCH] = input->dims[0];
    l->sizes[CHANNELS] = l->sizes[FILTERS] = input->dims[1];
    for (int i = 0; i < input->rank - 2; i++) {
        const int64_t axis[AXIS_COUNT] = {input->dims[2 + i],
                                          output->dims[2 + i],
                                          l->kind < X86_MAX_POOL ? input_type(node, 1)->dims[2 + i]
                                                                 : item_of(node, "window", i),
                                          item_of(node, "strides", i),
                                          item_of(node, "dilations", i),
                                          item_of(node, "before", i),
                                          item_of(node, "counted_before", i),
                                          item_of(node, "counted_after", i)};
        memcpy(l->axes[i + (input->rank == 3)], axis, sizeof axis);
        l->result.dims[1 + i] = output->dims[2 + i];
    }
}

static void take_filters(onncc_builder *b, const onncc_node *conv, layer *l)
{
    const onncc_type *filters = input_type(conv, 1);
    int64_t groups = onncc_node_int(conv, "groups", 1);
    int64_t taps = product(filters, 2, filters->rank);
    if (groups > 1 && groups == l->sizes[CHANNELS] && groups == filters->dims[0]) {
        l->kind = X86_DEPTHWISE;
    } else {
        l->sizes[GROUPS] = groups;
        l->sizes[CHANNELS] = filters->dims[1];
        l->sizes[FILTERS] = filters->dims[0] / groups;
    }
    pack_weights(b, l,
                 (weight_source){onncc_value_data(onncc_node_input(conv, 1)),
                                 filters->dims[1] * taps, taps, 1});
    pack_bias(b, l, NULL, onncc_node_input(conv, 2));
    make_operand(b, l, ZEROS);
}

onncc_outcome claim_windows(onncc_job *job, onncc_node *node)
{
    (void)job;
    bool convolves = onncc_node_is(node, "conv") && onncc_value_data(onncc_node_input(node, 1)) &&
                     onncc_value_data(onncc_node_input(node, 2));
    bool maximises = onncc_node_is(node, "max_pool");
    if (!(convolves || maximises || onncc_node_is(node, "avg_pool")) || !is_claimable(node) ||
        input_type(node, 0)->rank > 4)
        return ONNCC_UNCHANGED;
    onncc_builder *b = onncc_builder_before(node);
    layer l = unit_layer(convolves ? X86_CONV : maximises ? X86_MAX_POOL : X86_AVG_POOL);
    read_geometry(node, &l);
    if (convolves)
        take_filters(b, node, &l);
    bool flat = l.result.rank == 3;
    l.operands[IMAGE] = onncc_build_transpose(b, onncc_node_input(node, 0),
                                              flat ? ONNCC_INTS(0, 2, 1) : ONNCC_INTS(0, 2, 3, 1));
    return replace(node,
                   onncc_build_transpose(b, build_layer(b, &l),
                                         flat ? ONNCC_INTS(0, 2, 1) : ONNCC_INTS(0, 3, 1, 2)));
}

/* The operand with the batch axes of the result. */
static value *spread_over_batch(onncc_builder *b, const onncc_node *matmul, size_t operand)
{
    onncc_type type = *result_type(matmul);
    const onncc_type *own = input_type(matmul, operand);
    type.dims[type.rank - 2] = own->dims[own->rank - 2];
    type.dims[type.rank - 1] = own->dims[own->rank - 1];
    if (onncc_type_elements(&type) == onncc_type_elements(own))
        return onncc_node_input(matmul, operand);
    return onncc_build(b, "broadcast", ONNCC_VALUES(onncc_node_input(matmul, operand)),
                       ONNCC_ATTRS(ONNCC_INTS_ATTR("shape", shape_of(&type))));
}

static value *multiply(onncc_builder *b, const onncc_node *matmul)
{
    value *right = onncc_node_input(matmul, 1);
    const onncc_type *type = onncc_value_type(right);
    layer l = unit_layer(X86_CONV);
    l.result = *result_type(matmul);
    l.sizes[CHANNELS] = type->dims[type->rank - 2];
    l.sizes[FILTERS] = type->dims[type->rank - 1];
    l.sizes[BATCH] = product(&l.result, 0, l.result.rank - 2);
    l.axes[1][INPUT] = l.axes[1][OUTPUT] = l.result.dims[l.result.rank - 2];
    bool shared = product(type, 0, type->rank - 2) == 1;
    l.sizes[WEIGHT_SETS] = shared ? 1 : l.sizes[BATCH];
    l.operands[IMAGE] = spread_over_batch(b, matmul, 0);
    if (shared && onncc_value_data(right))
        pack_weights(b, &l, (weight_source){onncc_value_data(right), 1, l.sizes[FILTERS], 0});
    else
        l.operands[WEIGHTS] = pack_at_run_time(b, shared ? right : spread_over_batch(b, matmul, 1));
    pack_bias(b, &l, NULL, NULL);
    make_operand(b, &l, ZEROS);
    return build_layer(b, &l);
}

/* A mean over the axes between the first and the last is a pool. A long one would lose precision.
 */
static value *average(onncc_builder *b, const onncc_node *mean)
{
    const onncc_type *type = input_type(mean, 0);
    int64_t taps = product(type, 1, type->rank - 1);
    if (type->rank < 3 || onncc_node_int(mean, "mask", 0) != ((int64_t)1 << (type->rank - 1)) - 2 ||
        taps > 1 << 14)
        return NULL;
    layer l = unit_layer(X86_AVG_POOL);
    l.result = *result_type(mean);
    l.sizes[BATCH] = type->dims[0];
    l.sizes[CHANNELS] = l.sizes[FILTERS] = type->dims[type->rank - 1];
    l.axes[1][INPUT] = l.axes[1][TAPS] = taps;
    l.operands[IMAGE] = onncc_node_input(mean, 0);
    return build_layer(b, &l);
}

onncc_outcome claim_products(onncc_job *job, onncc_node *node)
{
    (void)job;
    bool multiplies = onncc_node_is(node, "matmul");
    if (!(multiplies || onncc_node_is(node, "reduce_mean")) || !is_claimable(node))
        return ONNCC_UNCHANGED;
    return replace(node, (multiplies ? multiply : average)(onncc_builder_before(node), node));
}

/* Fusion */

static bool is_bias_for(const value *x, const layer *l)
{
    const onncc_type *type = onncc_value_type(x);
    int64_t count = onncc_type_elements(type);
    return onncc_value_data(x) && (count == 1 || (count == type->dims[type->rank - 1] &&
                                                  count == l->sizes[GROUPS] * l->sizes[FILTERS] &&
                                                  count == l->result.dims[l->result.rank - 1]));
}

/* The runtime adds the bias, then the residual, and then clamps. */
static bool absorb(onncc_builder *b, layer *l, const onncc_node *node, value *other)
{
    if (l->min != -INFINITY || l->max != INFINITY)
        return false;
    if (onncc_node_is(node, "clamp")) {
        l->min = onncc_node_real(node, "min", -INFINITY);
        l->max = onncc_node_real(node, "max", INFINITY);
        return !isnan(l->min) && !isnan(l->max);
    }
    if (l->kind >= X86_MAX_POOL || l->operands[RESIDUAL] || !onncc_value_data(l->operands[BIAS]))
        return false;
    if (is_bias_for(other, l)) {
        pack_bias(b, l, onncc_value_data(l->operands[BIAS]), other);
        return true;
    }
    l->operands[RESIDUAL] = other;
    return onncc_type_elements(onncc_value_type(other)) == onncc_type_elements(&l->result);
}

onncc_outcome fuse_into_windows(onncc_job *job, onncc_node *node)
{
    if (!onncc_option_bool(job, "fuse") ||
        !(onncc_node_is(node, "add") || onncc_node_is(node, "clamp")))
        return ONNCC_UNCHANGED;
    for (size_t side = 0; side < onncc_node_input_count(node); side++) {
        const value *x = onncc_node_input(node, side);
        onncc_node *producer = onncc_value_producer(x);
        layer l;
        if (!onncc_node_is(producer, "x86.window") || onncc_value_only_user(x) != node ||
            !onncc_type_equal(onncc_value_type(x), result_type(node)) || !read_layer(producer, &l))
            continue;
        onncc_builder *b = onncc_builder_before(node);
        if (!absorb(b, &l, node, onncc_node_input(node, 1 - side)))
            continue;
        onncc_builder_absorb(b, producer);
        onncc_node_replace(node, build_layer(b, &l));
        onncc_node_drop(producer);
        return ONNCC_CHANGED;
    }
    return ONNCC_UNCHANGED;
}
