/* Convolutions and matrix products become the operator eddo.layer. */
#include <stdlib.h>
#include <string.h>

#include "describe.h"
#include "eddo.h"
#include "target.h"

/* Estimates of the host's loops in runtime/layer.c: for a layer, a padded input and a result. */
enum { CALL_CYCLES = 600, INPUT_CYCLES = 8, RESULT_CYCLES = 30 };
/* Sums of so many products of bytes fit 32 bits. */
enum { MAX_DEPTH = INT32_MAX / (255 * 128) };

static const onncc_diagnostic left_on_host = {
    "eddo.no-mapping", ONNCC_WARNING,
    "loosen the architecture's constraints, or enlarge its buffers"};

typedef struct placed_layer {
    const struct placed_layer *previous;
    int number;
    const mapped_shape *shape;
    eddo_layer host;
    onncc_type result;
    int64_t macs;
} placed_layer;

static const placed_layer *layer_of(const onncc_node *node)
{
    const placed_layer *layer = state_of(onncc_node_job(node))->layers;
    while (layer && layer->number != onncc_node_int(node, "number", -1))
        layer = layer->previous;
    return layer;
}

static size_t elements_of(const mapped_shape *shape, int tensor)
{
    return (size_t)shape->capacities[0][tensor];
}

/* The operator */

static const char *infer(const onncc_node *node, onncc_type *result)
{
    if (!layer_of(node))
        return "only the target's own pass makes it";
    *result = layer_of(node)->result;
    return NULL;
}

static int64_t macs(const onncc_node *node)
{
    return layer_of(node)->macs;
}

static size_t scratch_bytes(const onncc_node *node)
{
    const mapped_shape *shape = layer_of(node)->shape;
    return elements_of(shape, EDDO_OUTPUTS) * sizeof(int32_t) + elements_of(shape, EDDO_INPUTS);
}

static double cycles(const onncc_node *node)
{
    return layer_of(node)->shape->executed.cycles + (double)layer_of(node)->host.host_cycles;
}

static double picojoules(const onncc_node *node)
{
    return layer_of(node)->shape->executed.picojoules;
}

static const char *mapping(const onncc_node *node)
{
    onncc_job *job = onncc_node_job(node);
    const mapped_shape *shape = layer_of(node)->shape;
    tally compatible;
    tally_mapping(&shape->s, RULE_2025, &compatible);
    json_t *described = json_pack(
        "{ss so sI so so so}", "programs", shape->name, "loops", describe_loops(&shape->s),
        "host_cycles", (json_int_t)layer_of(node)->host.host_cycles, "executed",
        describe_tally(&shape->d, &shape->executed), "timeloop",
        describe_tally(&shape->d, &compatible), "directives", describe_directives(&shape->s));
    char *dumped = json_dumps(described, JSON_COMPACT);
    const char *text = onncc_format(job, "%s", dumped ? dumped : "{}");
    free(dumped);
    json_decref(described);
    return text;
}

static const char *axes_text(onncc_job *job, const eddo_axis *axes)
{
    const char *text = "";
    for (const eddo_axis *a = axes; a < axes + EDDO_AXES; a++)
        text = onncc_format(job, "%s%s{%d, %d, %d, %d}", text, a > axes ? ", " : "", a->length,
                            a->first, a->count, a->stride);
    return text;
}

static void emit(onncc_writer *w, const onncc_node *node)
{
    onncc_job *job = onncc_node_job(node);
    const eddo_layer *l = &layer_of(node)->host;
    const char *plan = plan_symbol(job, layer_of(node)->shape);
    onncc_write_line(w, "extern const eddo_plan %s;", plan);
    onncc_write_line(w, "static const eddo_layer layer = {");
    onncc_write_line(w, "    .plan = &%s,", plan);
    onncc_write_line(w, "    .input = {%s},", axes_text(job, l->input));
    onncc_write_line(w, "    .result = {%s},", axes_text(job, l->result));
    onncc_write_line(w, "    .flip = %d, .padding = %d, .result_bytes = %d, .host_cycles = %llu,",
                     l->flip, l->padding, l->result_bytes, (unsigned long long)l->host_cycles);
    onncc_write_line(w, "    .rounding = %d, .zero = %lld, .min = %s, .max = %lld};",
                     (int)l->rounding, (long long)l->zero,
                     l->min == INT64_MIN ? "INT64_MIN"
                                         : onncc_format(job, "%lld", (long long)l->min),
                     (long long)l->max);
    onncc_write_line(w, "return eddo_run_layer(&layer, %s, %s, %s, %s, %s);",
                     onncc_write_address(w, onncc_node_input(node, 0)),
                     onncc_write_address(w, onncc_node_input(node, 1)),
                     onncc_write_address(w, onncc_node_input(node, 2)),
                     onncc_write_scratch(w, node),
                     onncc_write_address(w, onncc_node_output(node, 0)));
}

const onncc_op_def layer_op = {sizeof(onncc_op_def),
                               "eddo.layer",
                               3,
                               3,
                               infer,
                               .emit = emit,
                               .macs = macs,
                               .scratch_bytes = scratch_bytes,
                               .cycles = cycles,
                               .mapping = mapping,
                               .picojoules = picojoules};

/* Selection */

/* The part of an axis of the layer's own tensor that lies within the padded one. */
static eddo_axis placed_axis(int32_t length, int32_t before, int32_t count, int32_t stride)
{
    before = before < length ? before : length;
    return (eddo_axis){length, before, count < length - before ? count : length - before, stride};
}

static void place_tensor(const onncc_product *p, offset box, bool is_input, eddo_axis *axes)
{
    const onncc_layer *l = &p->layer;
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

static const placed_layer *place_layer(onncc_node *node, const onncc_product *p,
                                       const mapped_shape *shape)
{
    onncc_job *job = onncc_node_job(node);
    target_state *state = state_of(job);
    const onncc_layer *l = &p->layer;
    const onncc_type *result = onncc_value_type(onncc_node_output(p->last, 0));
    eddo_layer host = {.flip = l->input_types[0] == ONNCC_I8 ? 128 : 0,
                       .padding = (uint8_t)l->padding,
                       .result_bytes = (int)onncc_type_bytes(&(onncc_type){result->dtype}),
                       .rounding = l->rounding,
                       .zero = l->zero,
                       .min = l->min,
                       .max = l->max,
                       .host_cycles = CALL_CYCLES + INPUT_CYCLES * elements_of(shape, EDDO_INPUTS) +
                                      RESULT_CYCLES * (uint64_t)onncc_type_elements(result)};
    place_tensor(p, shape->chains[EDDO_INPUTS].buffets[0].box, true, host.input);
    place_tensor(p, shape->chains[EDDO_OUTPUTS].buffets[0].box, false, host.result);
    placed_layer *placed = onncc_alloc(job, 1, sizeof *placed);
    *placed = (placed_layer){state->layers, state->layer_count++, shape, host,
                             *result,       onncc_node_macs(node)};
    return state->layers = placed;
}

static void replace_layer(onncc_node *node, const onncc_product *p, const mapped_shape *shape)
{
    onncc_builder *b = onncc_builder_before(p->last);
    onncc_builder_absorb(b, node);
    void *data = NULL;
    onncc_value *weights = onncc_build_constant(
        b, &(onncc_type){ONNCC_I8, 1, {(int64_t)elements_of(shape, EDDO_WEIGHTS)}}, &data);
    pad_weights(&p->layer, &shape->d.work, data);
    onncc_value *rescales =
        onncc_build_constant(b, &(onncc_type){ONNCC_I64, 2, {p->layer.filters, 2}}, &data);
    memcpy(data, p->layer.rescales, (size_t)p->layer.filters * sizeof *p->layer.rescales);
    int number = place_layer(node, p, shape)->number;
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
    if (!onncc_node_is(node, "conv") && !onncc_node_is(node, "matmul"))
        return ONNCC_UNCHANGED;
    onncc_product product;
    const char *problem = onncc_product_read(node, &product);
    problem = problem ? problem : out_of_reach(&product.layer);
    if (!problem) {
        workload work = convolution_of(&state_of(job)->d, &product.layer);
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
