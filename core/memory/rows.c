#include "memory/rows.h"

#include "eval/builder.h"
#include "support/text.h"

enum { NO_AXIS = -1 };

static int64_t stride_of(const onncc_type *type, int axis)
{
    return type_product(type, axis + 1, type->rank);
}

static bool slides(const onncc_node *node)
{
    return text_has_word("conv packed_conv max_pool avg_pool sum_pool", node->op->name);
}

static int first_spatial_axis(const onncc_node *node)
{
    return onncc_node_int(node, "channels_last", 0) ? 1 : 2;
}

static int window_axis(const onncc_node *node)
{
    int first = first_spatial_axis(node);
    int count = (int)onncc_node_ints(node, "strides").count;
    for (int axis = first; axis < first + count; axis++)
        if (output_type(node)->dims[axis] > 1)
            return axis;
    return first;
}

/* Where the rows are in the lists "before" and "after", or NO_AXIS if the layer does not pad. */
static int padding_index(const row_layer *layer)
{
    return slides(layer->node)                 ? layer->axis - first_spatial_axis(layer->node)
           : onncc_node_is(layer->node, "pad") ? layer->axis
                                               : NO_AXIS;
}

/* Whether the view takes each row of its input to the same row of its result, and nothing else. */
static bool view_keeps_rows(const onncc_node *node, int from, int to)
{
    const onncc_type *input = input_type(node, 0);
    onncc_ints strides = onncc_node_ints(node, "strides");
    int64_t row = stride_of(input, from);
    int64_t plane = row * input->dims[from];
    int64_t reach = onncc_node_int(node, "offset", 0) % plane;
    for (size_t axis = 0; axis < strides.count; axis++) {
        int64_t stride = strides.items[axis];
        if (stride < 0)
            return false;
        if ((int)axis != to && stride % plane)
            reach += stride * (output_type(node)->dims[axis] - 1);
    }
    return strides.items[to] == row && reach < row;
}

/* Whether the rows along axis `from` of an input are those along `to` of the result. Both are as
 * long. */
static bool passes_rows(const onncc_node *node, size_t index, int from, int to)
{
    const onncc_type *input = input_type(node, index);
    const onncc_type *result = output_type(node);
    bool is_aligned = from == to - (result->rank - input->rank);
    if (index < node_positional_inputs(node) || onncc_node_is(node, "concat"))
        return is_aligned;
    if (index > 0)
        return false;
    if (onncc_node_is(node, "view"))
        return view_keeps_rows(node, from, to);
    if (onncc_node_is(node, "reshape"))
        return stride_of(input, from) == stride_of(result, to);
    if (onncc_node_is(node, "channel_squares"))
        return is_aligned && to > 1;
    return is_aligned && text_has_word("copy bitcast", node->op->name);
}

/* The axis of an input along which it has the rows that lie along `axis` of the result. */
static int input_axis(const onncc_node *node, size_t index, int axis)
{
    const onncc_type *input = input_type(node, index);
    if (slides(node))
        return index == 0 && axis == window_axis(node) ? axis : NO_AXIS;
    if (onncc_node_is(node, "pad"))
        return index == 0 ? axis : NO_AXIS;
    for (int own = 0; own < input->rank; own++)
        if (input->dims[own] == output_type(node)->dims[axis] &&
            passes_rows(node, index, own, axis))
            return own;
    return NO_AXIS;
}

/* Axes are kept one higher, so that 0 is none. */
static void spread_forward(const onncc_node *node, int *axes)
{
    int *own = &axes[node->outputs[0]->id];
    *own = slides(node) ? window_axis(node) + 1 : *own;
    for (int axis = 0; !*own && axis < output_type(node)->rank; axis++)
        for (size_t i = 0; i < node->input_count; i++)
            if (axes[node->inputs[i].value->id] &&
                input_axis(node, i, axis) + 1 == axes[node->inputs[i].value->id])
                *own = axis + 1;
}

static void spread_backward(const onncc_node *node, int *axes)
{
    int own = axes[node->outputs[0]->id];
    for (size_t i = 0; own && i < node->input_count; i++)
        if (!axes[node->inputs[i].value->id] && !node->inputs[i].value->constant)
            axes[node->inputs[i].value->id] = input_axis(node, i, own - 1) + 1;
}

/* How many rows of the result lie wholly within the padding and the first `count` input rows. */
static int64_t rows_within(const row_layer *layer, int64_t count)
{
    int64_t spare = layer->before + count - layer->extent;
    return spare < 0 ? 0 : spare / layer->stride + 1;
}

/* The rows of the result that read more than padding. */
static row_range fed_rows(const row_layer *layer)
{
    int64_t end = rows_within(layer, layer->input_rows + layer->extent - 1);
    return (row_range){rows_within(layer, 0), end < layer->rows ? end : layer->rows};
}

/* False if the layer reads nothing but padding. */
static bool read_geometry(row_layer *layer)
{
    const onncc_node *node = layer->node;
    int at = padding_index(layer);
    if (at == NO_AXIS)
        return true;
    layer->input_rows = input_type(node, 0)->dims[layer->axis];
    layer->before = onncc_node_ints(node, "before").items[at];
    if (slides(node)) {
        int64_t taps = onncc_node_is(node, "conv") ? input_type(node, 1)->dims[2 + at]
                                                   : onncc_node_ints(node, "window").items[at];
        layer->stride = onncc_node_ints(node, "strides").items[at];
        layer->extent = (taps - 1) * onncc_node_ints(node, "dilations").items[at] + 1;
    }
    return onncc_type_elements(input_type(node, 0)) && fed_rows(layer).first < fed_rows(layer).end;
}

static row_layer describe(onncc_node *node, const int *axes)
{
    int axis = axes[node->outputs[0]->id] - 1;
    if (axis == NO_AXIS || onncc_type_elements(output_type(node)) == 0 ||
        output_type(node)->dims[axis] < 2)
        return (row_layer){.node = node};
    row_layer layer = {.node = node,
                       .axis = axis,
                       .rows = output_type(node)->dims[axis],
                       .stride = 1,
                       .extent = 1,
                       .input_rows = output_type(node)->dims[axis],
                       .input_axes = NEW_ARRAY(node->graph->job, int, node->input_count)};
    bool consistent = read_geometry(&layer);
    for (size_t i = 0; i < node->input_count; i++) {
        const value *x = node->inputs[i].value;
        layer.input_axes[i] = input_axis(node, i, axis);
        layer.is_local |= layer.input_axes[i] != NO_AXIS;
        /* What is made in bands can be read only in the same bands. */
        consistent &= !x->producer || !axes[x->id] || layer.input_axes[i] + 1 == axes[x->id];
    }
    layer.is_local &=
        consistent && !(onncc_node_is(node, "concat") && onncc_node_int(node, "axis", 0) == axis);
    return layer;
}

static bool can_have_rows(const onncc_node *node)
{
    return node->op->class == OP_PRIMITIVE && onncc_type_elements(output_type(node)) > 0;
}

row_layers find_row_layers(const onncc_graph *graph)
{
    int *axes = NEW_ARRAY(graph->job, int, graph->job->module->value_count);
    ONNCC_EACH_NODE (node, graph)
        if (can_have_rows(node))
            spread_forward(node, axes);
    for (const onncc_node *node = graph->end->previous; node; node = node->previous)
        if (can_have_rows(node))
            spread_backward(node, axes);
    row_layers layers = {0};
    ONNCC_EACH_NODE (node, graph)
        PUSH(graph->job, &layers,
             can_have_rows(node) ? describe(node, axes) : (row_layer){.node = node});
    return layers;
}

/* Building bands */

row_range band_from(const row_layer *layer, int64_t first, int64_t share, int64_t available)
{
    row_range fed = fed_rows(layer);
    int64_t end = first + share > fed.first ? first + share : fed.first + 1;
    if (available == layer->input_rows)
        return (row_range){first, end < fed.end ? end : layer->rows};
    int64_t ready = rows_within(layer, available);
    end = ready < end ? ready : end;
    if (end >= fed.end)
        end = fed.end < layer->rows ? fed.end - 1 : fed.end;
    return (row_range){first, end > fed.first && end > first ? end : first};
}

static row_range with_padding(const row_layer *layer, row_range result)
{
    return (row_range){result.first * layer->stride - layer->before,
                       (result.end - 1) * layer->stride - layer->before + layer->extent};
}

row_range rows_read(const row_layer *layer, row_range result)
{
    row_range read = with_padding(layer, result);
    int64_t rows = layer->input_rows;
    return (row_range){read.first < 0 ? 0 : read.first, read.end > rows ? rows : read.end};
}

/* In a view, a step over whole planes is now a step over planes of fewer rows. */
static int64_t within_band(const row_layer *layer, int64_t distance, int64_t rows)
{
    int64_t row = stride_of(input_type(layer->node, 0), layer->input_axes[0]);
    return distance / (row * layer->rows) * row * rows + distance % (row * layer->rows);
}

static attribute for_band(onncc_job *job, const row_layer *layer, row_range result, attribute attr)
{
    int64_t rows = result.end - result.first;
    bool is_view = onncc_node_is(layer->node, "view");
    if (is_view && text_equal(attr.name, "offset"))
        attr.integer = within_band(layer, attr.integer, rows);
    if (attr.kind != ONNCC_ATTR_INTS)
        return attr;
    int64_t *items = memory_copy(job, attr.ints.items, attr.ints.count * sizeof(int64_t));
    attr.ints.items = items;
    int at = padding_index(layer);
    if (text_equal(attr.name, "shape"))
        items[layer->axis] = rows;
    else if (at != NO_AXIS && text_equal(attr.name, "before"))
        items[at] = rows_read(layer, result).first - with_padding(layer, result).first;
    else if (at != NO_AXIS && text_equal(attr.name, "after"))
        items[at] = with_padding(layer, result).end - rows_read(layer, result).end;
    for (size_t i = 0; is_view && text_equal(attr.name, "strides") && i < attr.ints.count; i++)
        items[i] = within_band(layer, items[i], rows);
    return attr;
}

value *build_band(builder *b, const row_layer *layer, row_range result, onncc_values inputs)
{
    onncc_node recipe = {.op = layer->node->op};
    for (size_t i = 0; i < layer->node->attributes.count; i++)
        PUSH(b->job, &recipe.attributes,
             for_band(b->job, layer, result, layer->node->attributes.items[i]));
    value *band = rebuild(b, &recipe, inputs);
    if (band && band->producer && band->producer->op == recipe.op)
        band->producer->assignment = layer->node->assignment;
    return band;
}

value *take_rows(builder *b, value *x, int axis, row_range rows)
{
    if (!x || rows.end - rows.first == x->type.dims[axis])
        return x;
    onncc_type shape = x->type;
    onncc_type strides = shape;
    for (int i = 0; i < shape.rank; i++)
        strides.dims[i] = stride_of(&x->type, i);
    shape.dims[axis] = rows.end - rows.first;
    return onncc_build(b, "view", ONNCC_VALUES(x),
                       ONNCC_ATTRS(ONNCC_INTS_ATTR("shape", type_shape(&shape)),
                                   ONNCC_INT_ATTR("offset", rows.first * strides.dims[axis]),
                                   ONNCC_INTS_ATTR("strides", type_shape(&strides))));
}
