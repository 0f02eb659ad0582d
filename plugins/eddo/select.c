/* Convolutions and matrix products become the operator eddo.layer. */
#include <string.h>

#include "target.h"

/* Estimates of the host's loops in runtime/layer.c: for a layer, a padded input and a result. */
enum { CALL_CYCLES = 600, INPUT_CYCLES = 8, RESULT_CYCLES = 30 };
/* Sums of so many products of bytes fit 32 bits. */
enum { MAX_DEPTH = INT32_MAX / (255 * 128) };

static const onncc_diagnostic left_on_host = {
    "eddo.no-mapping", ONNCC_WARNING,
    "loosen the architecture's constraints, or enlarge its buffers"};

/* The part of an axis of the layer's own tensor that lies within the padded one. */
static eddo_axis placed_axis(int32_t length, int32_t before, int32_t count, int32_t stride)
{
    before = before < length ? before : length;
    return (eddo_axis){length, before, count < length - before ? count : length - before, stride};
}

static void place_tensor(const onncc_product *p, offset box, bool is_input, eddo_axis *axes)
{
    const onncc_layer *l = p->layer;
    int32_t channels = is_input ? l->channels : l->filters;
    int32_t rows = is_input ? l->y.input : l->y.output;
    int32_t columns = is_input ? l->x.input : l->x.output;
    int32_t groups = l->kind == ONNCC_DEPTHWISE ? channels : 1;
    int32_t pixel = p->channels_first ? 1 : channels;
    int32_t plane = p->channels_first ? rows * columns : 1;
    axes[EDDO_BATCH] = placed_axis(box.at[EDDO_BATCH], 0, l->batch, channels * rows * columns);
    axes[EDDO_GROUP] = placed_axis(box.at[EDDO_GROUP], 0, groups, plane);
    axes[EDDO_CHANNEL] = placed_axis(box.at[EDDO_CHANNEL], 0, channels / groups, plane);
    axes[EDDO_ROW] =
        placed_axis(box.at[EDDO_ROW], is_input ? l->y.before : 0, rows, columns * pixel);
    axes[EDDO_COLUMN] =
        placed_axis(box.at[EDDO_COLUMN], is_input ? l->x.before : 0, columns, pixel);
}

/* Returns its number. */
static int64_t place_layer(onncc_node *node, const onncc_product *p, const mapped_shape *shape)
{
    onncc_job *job = onncc_node_job(node);
    target_state *state = state_of(job);
    const onncc_layer *l = p->layer;
    const onncc_type *result = result_type(p->last);
    eddo_layer host = {.flip = l->input_types[0] == ONNCC_I8 ? 128 : 0,
                       .padding = (uint8_t)l->padding,
                       .result_bytes = cell_of(result->dtype),
                       .rounding = l->rounding,
                       .zero = l->zero,
                       .min = l->min,
                       .max = l->max,
                       .host_cycles = CALL_CYCLES + INPUT_CYCLES * words_of(shape, EDDO_INPUTS) +
                                      RESULT_CYCLES * (uint64_t)onncc_type_elements(result)};
    place_tensor(p, shape->chains[EDDO_INPUTS].buffets[0].box, true, host.input);
    place_tensor(p, shape->chains[EDDO_OUTPUTS].buffets[0].box, false, host.result);
    ONNCC_PUSH(job, &state->layers, (placed_layer){shape, host, *result, onncc_node_macs(node)});
    return (int64_t)state->layers.count - 1;
}

static void replace_layer(onncc_node *node, const onncc_product *p, const mapped_shape *shape)
{
    onncc_builder *b = onncc_builder_before(p->last);
    onncc_builder_absorb(b, node);
    void *data = NULL;
    value *weights = build_vector(b, ONNCC_I8, (int64_t)words_of(shape, EDDO_WEIGHTS), &data);
    pad_weights(p->layer, &shape->d.work, data);
    value *rescales =
        onncc_build_constant(b, &(onncc_type){ONNCC_I64, 2, {p->layer->filters, 2}}, &data);
    memcpy(data, p->layer->rescales, (size_t)p->layer->filters * sizeof *p->layer->rescales);
    int64_t number = place_layer(node, p, shape);
    onncc_node_replace(p->last,
                       onncc_build(b, layer_op.name,
                                   ONNCC_VALUES(onncc_node_input(node, 0), weights, rescales),
                                   ONNCC_ATTRS(ONNCC_INT_ATTR("number", number))));
    if (p->last != node)
        onncc_node_drop(node);
}

static const char *out_of_reach(const onncc_layer *l)
{
    double depth = (double)l->y.taps * l->x.taps * (l->kind == ONNCC_DEPTHWISE ? 1 : l->channels);
    return depth > MAX_DEPTH                    ? "its sums might not fit 32 bits"
           : l->y.before < 0 || l->x.before < 0 ? "its padding is negative"
                                                : NULL;
}

onncc_outcome select_layers(onncc_job *job, onncc_node *node)
{
    if (!is_one_of(node, "conv matmul"))
        return ONNCC_UNCHANGED;
    onncc_product product;
    const char *problem = onncc_product_read(node, &product);
    problem = problem ? problem : out_of_reach(product.layer);
    if (!problem) {
        workload work = convolution_of(&state_of(job)->d, product.layer);
        const mapped_shape *shape = map_shape(job, &work);
        if ((problem = shape->problem))
            onncc_report(job, &left_on_host, node, "it runs on the host, since %s", problem);
        else
            replace_layer(node, &product, shape);
    }
    if (problem)
        onncc_node_decline(node, problem);
    return ONNCC_CHANGED;
}
