/* Reading convolutions, matrix products, sums and pools as layers. */
#include <string.h>

#include "layer.h"

enum { MAX_ELEMENTS = 1 << 28, MAX_REACH = 1 << 16, MIN_TERM_ELEMENTS = 256 };

/* Of two whole tensors that are computed, as where a shortcut joins. */
static bool is_float_sum(const onncc_node *node)
{
    bool is_sum = onncc_node_is(node, "add") && result_type(node)->dtype == ONNCC_F32;
    for (size_t i = 0; is_sum && i < 2; i++)
        is_sum = !onncc_value_data(onncc_node_input(node, i)) &&
                 onncc_type_equal(input_type(node, i), result_type(node));
    return is_sum;
}

bool may_begin_layer(const onncc_node *node)
{
    return is_one_of(node, "conv matmul sum_pool") || is_float_sum(node) ||
           (onncc_node_is(node, "requantise") && is_byte(input_type(node, 0)->dtype));
}

onncc_node *last_node(const layer *l)
{
    return l->nodes[l->nodes[2] ? 2 : l->nodes[1] ? 1 : 0];
}

double weight_of(const layer *l, int64_t filter, const int32_t *point)
{
    if (!l->weights)
        return l->plane_weights[l->shape.input_count > 1 ? point[AIE_PLANE] : 0];
    int64_t index = filter * l->filter_stride;
    for (int dim = 0; dim < AIE_DIMS; dim++)
        index += point[dim] * l->weight_strides[dim];
    return onncc_value_element(l->weights, index) - (double)l->weight_zero;
}

/* The host gathers an input from wherever its elements lie, so views before it are never run.
 * `dims` says which of the layer's each axis of `shape` is; the first is the image. */
static value *read_strides(value *x, onncc_ints shape, const int *dims, strides *found)
{
    onncc_view v = onncc_view_trace(x, (onncc_tracer){0});
    if (!onncc_view_reshape(&v, shape)) {
        v = onncc_view_dense(x);
        onncc_view_reshape(&v, shape);
    }
    found->offset = v.offset;
    found->image = v.strides[0];
    for (size_t axis = 1; axis < shape.count; axis++)
        found->dims[dims[axis]] = v.strides[axis];
    return v.base;
}

static void read_input(layer *l, value *x, onncc_ints shape, const int *dims)
{
    int i = l->shape.input_count++;
    l->inputs[i] = read_strides(x, shape, dims, &l->shape.inputs[i]);
    l->shape.input_types[i] = dtype_of(x);
}

/* Pixels that each make their own result are one long row. So is a vector or a matrix. */
static void read_pixels(layer *l, value *x)
{
    int64_t channels =
        l->shape.is_depthwise ? l->shape.filters : (int64_t)l->shape.groups * l->shape.channels;
    int64_t pixels = elements_of(x) / (l->shape.images * channels);
    l->shape.axes[AIE_PLANE] = l->shape.axes[AIE_ROW] = whole_axis(1);
    l->shape.axes[AIE_COLUMN] = whole_axis((int32_t)pixels);
    read_input(l, x, ONNCC_INTS(l->shape.images, channels, pixels),
               (const int[]){0, AIE_CHANNEL, AIE_COLUMN});
}

static const char *read_window(layer *l, const onncc_node *node)
{
    const onncc_type *input = input_type(node, 0);
    int dims[ONNCC_MAX_RANK] = {0, AIE_CHANNEL};
    bool is_pointwise = true;
    l->shape.images = (int32_t)input->dims[0];
    for (int i = 0; i < input->rank - 2; i++) {
        int dim = dims[2 + i] = AIE_FILTER - (input->rank - 2) + i;
        const window_axis a = window_axis_of(node, i);
        if (a.stride > MAX_REACH || a.taps * a.dilation > MAX_REACH ||
            a.output * a.stride > MAX_ELEMENTS || a.before > MAX_ELEMENTS)
            return "its windows reach too far";
        l->shape.axes[dim] =
            (onncc_axis){(int32_t)a.input,  (int32_t)a.output,   (int32_t)a.taps,
                         (int32_t)a.stride, (int32_t)a.dilation, (int32_t)a.before};
        is_pointwise &= a.taps == 1 && a.stride == 1 && a.output == a.input;
    }
    if (is_pointwise)
        read_pixels(l, onncc_node_input(node, 0));
    else
        read_input(l, onncc_node_input(node, 0), shape_of(input), dims);
    return NULL;
}

static void make_depthwise(layer_shape *shape, int64_t channels)
{
    shape->is_depthwise = true;
    shape->filters = (int32_t)channels;
    shape->channels = shape->groups = 1;
}

static const char *read_convolution(layer *l, const onncc_node *node)
{
    const onncc_type *weights = input_type(node, 1);
    layer_shape *shape = &l->shape;
    shape->groups = (int32_t)onncc_node_int(node, "groups", 1);
    shape->filters = (int32_t)(weights->dims[0] / shape->groups);
    shape->channels = (int32_t)weights->dims[1];
    if (shape->groups > 1 && shape->filters == 1 && shape->channels == 1)
        make_depthwise(shape, weights->dims[0]);
    l->filter_stride = elements_between(weights, 1, weights->rank);
    l->weight_strides[AIE_CHANNEL] = elements_between(weights, 2, weights->rank);
    for (int axis = 2; axis < weights->rank; axis++)
        l->weight_strides[AIE_FILTER - weights->rank + axis] =
            elements_between(weights, axis + 1, weights->rank);
    return onncc_value_data(onncc_node_input(node, 2)) ? read_window(l, node)
                                                       : "kernels take a constant bias";
}

/* Several matrices, even constant ones, are gathered as the layer runs. */
static const char *read_matrix_product(layer *l, const onncc_node *node)
{
    value *x = onncc_node_input(node, 0);
    value *matrix = onncc_node_input(node, 1);
    const onncc_type *type = onncc_value_type(matrix);
    int64_t images = elements_between(type, 0, type->rank - 2);
    int64_t depth = last_dim(onncc_value_type(x));
    int64_t rows = elements_of(result_of(node)) / (images * last_dim(type));
    if (type->rank < 2 || elements_of(x) != images * rows * depth ||
        (images > 1 &&
         elements_between(result_type(node), 0, result_type(node)->rank - 2) != images))
        return "kernels take one matrix of weights, or one for each matrix of the input";
    if (depth > UINT16_MAX)
        return "its sums are too long for the local memory";
    layer_shape *shape = &l->shape;
    shape->images = (int32_t)images;
    shape->filters = (int32_t)last_dim(type);
    shape->channels = (int32_t)depth;
    shape->axes[AIE_COLUMN] = whole_axis((int32_t)rows);
    shape->must_have_channels_last = true;
    l->filter_stride = 1;
    l->weight_strides[AIE_CHANNEL] = shape->filters;
    read_input(l, x, ONNCC_INTS(images, rows, depth), (const int[]){0, AIE_COLUMN, AIE_CHANNEL});
    if (images == 1 && onncc_value_data(matrix))
        return NULL;
    l->weights = NULL;
    shape->matrix.is_computed = true;
    shape->matrix.type = type->dtype;
    l->inputs[1] = read_strides(matrix, ONNCC_INTS(images, depth, shape->filters),
                                (const int[]){0, AIE_COLUMN, AIE_FILTER}, &shape->matrix.strides);
    return NULL;
}

static const char *read_product(layer *l, const onncc_node *node)
{
    l->weights = onncc_node_input(node, 1);
    l->weight_zero = onncc_node_int(node, "weight_zero", 0);
    return onncc_node_is(node, "matmul")  ? read_matrix_product(l, node)
           : onncc_value_data(l->weights) ? read_convolution(l, node)
                                          : "kernels convolve with constant weights";
}

static const char *read_pool(layer *l, const onncc_node *node)
{
    if (onncc_node_int(node, "channels_last", 0))
        return "kernels take pools with their channels first";
    make_depthwise(&l->shape, input_type(node, 0)->dims[1]);
    l->plane_weights[0] = 1;
    return read_window(l, node);
}

/* Each term is a tap, whose weight is its multiplier. */
static void add_term(layer *l, value *x, double multiplier)
{
    l->plane_weights[l->shape.input_count] = multiplier;
    read_pixels(l, x);
    l->shape.axes[AIE_PLANE].taps = l->shape.input_count;
}

/* A sum of floats, or a rescaling of one tensor of bytes or of the sum of two. */
static const char *read_terms(layer *l, const onncc_node *node)
{
    const onncc_type *result = result_type(node);
    if (onncc_type_elements(result) < MIN_TERM_ELEMENTS)
        return "it is too small to be worth handing over";
    make_depthwise(&l->shape, result->rank < 3 ? 1 : result->dims[1]);
    l->shape.images = result->rank < 3 ? 1 : (int32_t)result->dims[0];
    for (size_t i = 0; onncc_node_is(node, "add") && i < 2; i++)
        add_term(l, onncc_node_input(node, i), 1);
    for (size_t i = 0; onncc_node_is(node, "requantise") && i < onncc_node_input_count(node);
         i += RQ_Y) {
        value *x = onncc_node_input(node, i);
        const value *multiplier = onncc_node_input(node, i + 1);
        if (!is_byte(dtype_of(x)) || elements_of(x) != onncc_type_elements(result) ||
            onncc_value_type(x)->rank != result->rank || elements_of(multiplier) != 1 ||
            !onncc_value_data(multiplier))
            return "kernels add bytes with one multiplier each, and do not broadcast";
        add_term(l, x, onncc_value_element(multiplier, 0));
    }
    return NULL;
}

const char *read_layer(onncc_node *node, layer *l)
{
    memset(l, 0, sizeof *l);
    l->nodes[0] = node;
    l->shape.images = l->shape.groups = 1;
    for (int dim = 0; dim < AIE_FILTER; dim++)
        l->shape.axes[dim] = whole_axis(1);
    int64_t sizes[] = {elements_of(onncc_node_input(node, 0)), elements_of(result_of(node))};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i] == 0 || sizes[i] > MAX_ELEMENTS)
            return "it is empty or huge";
    const char *wrong = is_one_of(node, "conv matmul")    ? read_product(l, node)
                        : onncc_node_is(node, "sum_pool") ? read_pool(l, node)
                                                          : read_terms(l, node);
    return wrong ? wrong : read_finish(l);
}
