#include "ir/shapes.h"

#include "ir/ir.h"
#include "support/text.h"

/* On a window's size, stride, dilation and padding, so that their products fit 64 bits. */
#define MAX_WINDOW_STEP ((int64_t)1 << 24)

#define WRONG(node, ...) onncc_format(onncc_node_job(node), __VA_ARGS__)

static const char *mismatch(const onncc_node *node, size_t a, size_t b, const char *how)
{
    onncc_job *job = onncc_node_job(node);
    return onncc_format(job, "%s and %s %s", type_text(job, input_type(node, a)),
                        type_text(job, input_type(node, b)), how);
}

static const char *same_dtype(const onncc_node *node, size_t first)
{
    for (size_t i = first + 1; i < node->input_count; i++)
        if (input_type(node, i)->dtype != input_type(node, first)->dtype)
            return mismatch(node, first, i, "have different element types");
    return NULL;
}

static const char *broadcast_inputs(const onncc_node *node, size_t typed, onncc_type *result)
{
    *result = *input_type(node, typed);
    for (size_t i = 0; i < node->input_count; i++)
        if (!type_broadcast(result, input_type(node, i)))
            return mismatch(node, typed, i, "do not broadcast");
    return same_dtype(node, typed);
}

/* Checks that the list has `count` items, each from `min` to `max`. */
static const char *check_list(const onncc_node *node, const char *name, int count, int64_t min,
                              int64_t max)
{
    onncc_ints list = onncc_node_ints(node, name);
    if (list.count != (size_t)count)
        return WRONG(node, "%s has %zu items and needs %d", name, list.count, count);
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i] < min || list.items[i] > max)
            return WRONG(node, "%s %s is out of range", name, ints_text(node->graph->job, list));
    return NULL;
}

static const char *shape_attribute(const onncc_node *node, onncc_type *result)
{
    onncc_ints shape = onncc_node_ints(node, "shape");
    if (shape.count > ONNCC_MAX_RANK)
        return WRONG(node, "the result has %zu dimensions, past the limit of %d", shape.count,
                     ONNCC_MAX_RANK);
    *result = type_of(input_type(node, 0)->dtype, shape);
    return type_is_valid(result) ? NULL
                                 : WRONG(node, "the shape %s is negative or too large",
                                         ints_text(node->graph->job, shape));
}

static int axis_of(const onncc_node *node)
{
    return (int)onncc_node_int(node, "axis", 0);
}

/* Element-wise operators */

const char *shape_same(const onncc_node *node, onncc_type *result)
{
    return broadcast_inputs(node, 0, result);
}

const char *shape_real(const onncc_node *node, onncc_type *result)
{
    onncc_dtype dtype = input_type(node, 0)->dtype;
    return dtype_is_real(dtype) ? shape_same(node, result)
                                : WRONG(node, "it needs floats, not %s", dtype_name(dtype));
}

const char *shape_integer(const onncc_node *node, onncc_type *result)
{
    onncc_dtype dtype = input_type(node, 0)->dtype;
    return dtype_is_real(dtype) ? WRONG(node, "it needs integers, not %s", dtype_name(dtype))
                                : shape_same(node, result);
}

const char *shape_compare(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_same(node, result);
    result->dtype = ONNCC_BOOL;
    return wrong;
}

const char *shape_select(const onncc_node *node, onncc_type *result)
{
    if (input_type(node, 0)->dtype != ONNCC_BOOL)
        return "the condition is not bool";
    return broadcast_inputs(node, 1, result);
}

const char *shape_cast(const onncc_node *node, onncc_type *result)
{
    *result = *input_type(node, 0);
    result->dtype = dtype_from_name(onncc_node_text(node, "to", ""));
    return result->dtype ? NULL : "the type to cast to is unknown";
}

const char *shape_bitcast(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_cast(node, result);
    int bits = dtype_bits(input_type(node, 0)->dtype);
    if (!wrong && (dtype_bits(result->dtype) != bits || bits < 8))
        return "a bit cast needs two types of the same number of whole bytes";
    return wrong;
}

/* Rearrangements */

const char *shape_reshape(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_attribute(node, result);
    if (!wrong && onncc_type_elements(result) != onncc_type_elements(input_type(node, 0)))
        return WRONG(node, "%s cannot be reshaped to %s",
                     type_text(node->graph->job, input_type(node, 0)),
                     ints_text(node->graph->job, type_shape(result)));
    return wrong;
}

/* Widens [low, high] by `count` steps. False if that overflows. */
static bool reach(int64_t count, int64_t step, int64_t *low, int64_t *high)
{
    int64_t distance = 0;
    return !__builtin_mul_overflow(count - 1, step, &distance) &&
           !__builtin_add_overflow(*(step < 0 ? low : high), distance, step < 0 ? low : high);
}

const char *shape_view(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_attribute(node, result);
    if (!wrong)
        wrong =
            check_list(node, "strides", result->rank, -MAX_TENSOR_ELEMENTS, MAX_TENSOR_ELEMENTS);
    if (wrong || onncc_type_elements(result) == 0)
        return wrong;
    int64_t low = onncc_node_int(node, "offset", 0);
    int64_t high = low;
    bool fits = true;
    for (int axis = 0; fits && axis < result->rank; axis++)
        fits = reach(result->dims[axis], onncc_node_ints(node, "strides").items[axis], &low, &high);
    return fits && low >= 0 && high < onncc_type_elements(input_type(node, 0))
               ? NULL
               : "the view reads outside its input";
}

const char *shape_transpose(const onncc_node *node, onncc_type *result)
{
    const onncc_type *input = input_type(node, 0);
    const char *wrong = check_list(node, "order", input->rank, 0, input->rank - 1);
    onncc_ints order = onncc_node_ints(node, "order");
    *result = *input;
    unsigned seen = 0;
    for (size_t i = 0; !wrong && i < order.count; i++) {
        if (seen >> order.items[i] & 1)
            return "the order repeats an axis";
        seen |= 1U << order.items[i];
        result->dims[i] = input->dims[order.items[i]];
    }
    return wrong;
}

const char *shape_slice(const onncc_node *node, onncc_type *result)
{
    const onncc_type *input = input_type(node, 0);
    const char *wrong = check_list(node, "shape", input->rank, 0, MAX_TENSOR_ELEMENTS);
    wrong = wrong ? wrong : shape_attribute(node, result);
    wrong = wrong ? wrong : check_list(node, "starts", input->rank, 0, MAX_TENSOR_ELEMENTS);
    wrong = wrong ? wrong : check_list(node, "steps", input->rank, INT64_MIN, INT64_MAX);
    for (int axis = 0; !wrong && axis < input->rank; axis++) {
        int64_t low = onncc_node_ints(node, "starts").items[axis];
        int64_t high = low;
        int64_t step = onncc_node_ints(node, "steps").items[axis];
        if (result->dims[axis] &&
            (!reach(result->dims[axis], step, &low, &high) || low < 0 || high >= input->dims[axis]))
            return WRONG(node, "the slice leaves axis %d of %s", axis,
                         type_text(node->graph->job, input));
    }
    return wrong;
}

const char *shape_broadcast(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_attribute(node, result);
    if (wrong)
        return wrong;
    onncc_type merged = *result;
    if (type_broadcast(&merged, input_type(node, 0)) && onncc_type_equal(&merged, result))
        return NULL;
    return WRONG(node, "%s does not broadcast to %s",
                 type_text(node->graph->job, input_type(node, 0)),
                 ints_text(node->graph->job, type_shape(result)));
}

const char *shape_pad(const onncc_node *node, onncc_type *result)
{
    *result = *input_type(node, 0);
    const char *wrong = same_dtype(node, 0);
    wrong = wrong ? wrong : check_list(node, "before", result->rank, 0, MAX_TENSOR_ELEMENTS);
    wrong = wrong ? wrong : check_list(node, "after", result->rank, 0, MAX_TENSOR_ELEMENTS);
    if (wrong || onncc_type_elements(input_type(node, 1)) != 1)
        return wrong ? wrong : "the value to pad with is not a single number";
    for (int axis = 0; axis < result->rank; axis++)
        result->dims[axis] += onncc_node_ints(node, "before").items[axis] +
                              onncc_node_ints(node, "after").items[axis];
    return NULL;
}

const char *shape_along_axis(const onncc_node *node, onncc_type *result)
{
    *result = *input_type(node, 0);
    int64_t axis = onncc_node_int(node, "axis", 0);
    if (axis >= 0 && axis < result->rank)
        return NULL;
    return WRONG(node, "%s has no axis %lld", type_text(node->graph->job, result), (long long)axis);
}

const char *shape_concat(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_along_axis(node, result);
    int axis = axis_of(node);
    for (size_t i = 1; !wrong && i < node->input_count; i++) {
        onncc_type part = *input_type(node, i);
        int64_t length = part.dims[axis];
        part.dims[axis] = result->dims[axis];
        if (!onncc_type_equal(&part, result))
            return mismatch(node, 0, i, WRONG(node, "cannot be joined along axis %d", axis));
        result->dims[axis] += length;
    }
    return wrong;
}

const char *shape_insert(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_along_axis(node, result);
    if (wrong)
        return wrong;
    onncc_type part = *input_type(node, 1);
    int64_t start = onncc_node_int(node, "start", 0);
    int64_t room = result->dims[axis_of(node)] - part.dims[axis_of(node)];
    part.dims[axis_of(node)] += room;
    return start >= 0 && start <= room && onncc_type_equal(&part, result)
               ? NULL
               : mismatch(node, 0, 1, "do not fit as a whole and its part");
}

static const char *check_indices(const onncc_node *node)
{
    onncc_dtype dtype = input_type(node, 1)->dtype;
    return dtype == ONNCC_I32 || dtype == ONNCC_I64
               ? NULL
               : WRONG(node, "the indices are %s, not i32 or i64", dtype_name(dtype));
}

/* The shape of the first input, with that of the second in place of one axis. */
static const char *indexed_shape(const onncc_node *node, onncc_type *result)
{
    const onncc_type *data = input_type(node, 0);
    const onncc_type *indices = input_type(node, 1);
    const char *wrong = shape_along_axis(node, result);
    if (wrong)
        return wrong;
    if (data->rank + indices->rank - 1 > ONNCC_MAX_RANK)
        return WRONG(node, "the result has more than %d dimensions", ONNCC_MAX_RANK);
    result->rank = axis_of(node);
    for (int axis = 0; axis < indices->rank; axis++)
        result->dims[result->rank++] = indices->dims[axis];
    for (int axis = axis_of(node) + 1; axis < data->rank; axis++)
        result->dims[result->rank++] = data->dims[axis];
    return check_indices(node);
}

const char *shape_gather(const onncc_node *node, onncc_type *result)
{
    return indexed_shape(node, result);
}

const char *shape_scatter(const onncc_node *node, onncc_type *result)
{
    const char *wrong = indexed_shape(node, result);
    if (!wrong && !onncc_type_equal(result, input_type(node, 2)))
        return mismatch(node, 1, 2, "do not pair indices with updates");
    *result = *input_type(node, 0);
    return wrong;
}

const char *shape_resample(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_along_axis(node, result);
    onncc_type sources = *input_type(node, 1);
    if (wrong || sources.dtype != ONNCC_I64 || sources.rank != 2)
        return wrong ? wrong : "the sources are not an i64 matrix";
    result->dims[axis_of(node)] = sources.dims[0];
    sources.dtype = ONNCC_F64;
    return onncc_type_equal(&sources, input_type(node, 2))
               ? NULL
               : "the weights are not an f64 matrix of the sources' shape";
}

/* Reductions */

static const char *check_mask(const onncc_node *node)
{
    int64_t mask = onncc_node_int(node, "mask", 0);
    return mask < 0 || mask >> input_type(node, 0)->rank ? "the mask names a missing axis" : NULL;
}

const char *shape_reduce(const onncc_node *node, onncc_type *result)
{
    *result = *input_type(node, 0);
    for (int axis = 0; axis < result->rank; axis++)
        if (onncc_node_int(node, "mask", 0) >> axis & 1)
            result->dims[axis] = 1;
    return check_mask(node);
}

const char *shape_over_mask(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_real(node, result);
    return wrong ? wrong : check_mask(node);
}

const char *shape_sort(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_along_axis(node, result);
    result->dtype = ONNCC_I64;
    return wrong;
}

const char *shape_arg_reduce(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_sort(node, result);
    if (wrong || result->dims[axis_of(node)] == 0)
        return wrong ? wrong : "an empty axis has no largest or smallest element";
    result->dims[axis_of(node)] = 1;
    return NULL;
}

/* Products and windows */

/* Floats are all of one type. Integers may be mixed, and are summed in `sum`. */
static const char *linear_dtype(const onncc_node *node, onncc_dtype sum, onncc_type *result)
{
    onncc_dtype dtype = result->dtype = input_type(node, 0)->dtype;
    if (dtype_is_real(dtype))
        return dtype_bits(dtype) >= 32 ? same_dtype(node, 0)
                                       : WRONG(node, "it cannot sum in %s", dtype_name(dtype));
    result->dtype = sum;
    for (size_t i = 0; i < 2; i++)
        if (!dtype_is_integer(input_type(node, i)->dtype) ||
            (sum != ONNCC_I32 && sum != ONNCC_I64) ||
            dtype_bits(input_type(node, i)->dtype) > dtype_bits(sum))
            return mismatch(node, 0, 1, "cannot be summed as i32 or i64");
    return NULL;
}

const char *shape_matmul(const onncc_node *node, onncc_type *result)
{
    onncc_type left = *input_type(node, 0);
    onncc_type right = *input_type(node, 1);
    if (left.rank < 2 || right.rank < 2 || left.dims[left.rank - 1] != right.dims[right.rank - 2])
        return mismatch(node, 0, 1, "cannot be multiplied");
    left.dims[left.rank - 1] = 1;
    right.dims[right.rank - 2] = 1;
    *result = left;
    const char *sum = onncc_node_text(node, "to", left.dtype == ONNCC_I64 ? "i64" : "i32");
    return type_broadcast(result, &right) ? linear_dtype(node, dtype_from_name(sum), result)
                                          : mismatch(node, 0, 1, "do not broadcast");
}

static const char *slide_window(const onncc_node *node, const int64_t *window, bool transposed,
                                onncc_type *result)
{
    int spatial = result->rank - 2;
    int64_t least_padding = transposed ? -MAX_WINDOW_STEP : 0;
    const char *wrong = check_list(node, "strides", spatial, 1, MAX_WINDOW_STEP);
    wrong = wrong ? wrong : check_list(node, "dilations", spatial, 1, MAX_WINDOW_STEP);
    wrong = wrong ? wrong : check_list(node, "before", spatial, least_padding, MAX_WINDOW_STEP);
    wrong = wrong ? wrong : check_list(node, "after", spatial, least_padding, MAX_WINDOW_STEP);
    for (int i = 0; !wrong && i < spatial; i++) {
        int64_t stride = onncc_node_ints(node, "strides").items[i];
        int64_t extent = (window[i] - 1) * onncc_node_ints(node, "dilations").items[i] + 1;
        int64_t padding =
            onncc_node_ints(node, "before").items[i] + onncc_node_ints(node, "after").items[i];
        int axis = i + (onncc_node_int(node, "channels_last", 0) ? 1 : 2);
        int64_t *dim = &result->dims[axis];
        int64_t room =
            transposed ? (*dim - 1) * stride + extent - padding : *dim + padding - extent;
        if (window[i] < 1 || room < 0)
            return WRONG(node, "a window of %lld does not fit axis %d of %s", (long long)extent,
                         axis, type_text(node->graph->job, input_type(node, 0)));
        *dim = transposed ? room : room / stride + 1;
    }
    return wrong;
}

static const char *check_spatial(const onncc_node *node)
{
    int rank = input_type(node, 0)->rank;
    if (rank >= 3 && rank <= 2 + K_MAX_SPATIAL)
        return NULL;
    return WRONG(node, "%s does not have one to three spatial axes after batch and channels",
                 type_text(node->graph->job, input_type(node, 0)));
}

static const char *convolution(const onncc_node *node, bool transposed, onncc_type *result)
{
    const onncc_type *filters = input_type(node, 1);
    const onncc_type *bias = input_type(node, 2);
    *result = *input_type(node, 0);
    const char *wrong = check_spatial(node);
    if (wrong)
        return wrong;
    int64_t groups = onncc_node_int(node, "groups", 0);
    int64_t channels = result->dims[1];
    if (filters->rank != result->rank || groups < 1 || groups > MAX_WINDOW_STEP ||
        filters->dims[0] % groups ||
        channels != (transposed ? filters->dims[0] : filters->dims[1] * groups))
        return mismatch(node, 0, 1,
                        WRONG(node, "do not match as input and filters with %lld group%s",
                              (long long)groups, groups == 1 ? "" : "s"));
    result->dims[1] = transposed ? filters->dims[1] * groups : filters->dims[0];
    if (bias->rank != 1 || bias->dims[0] != result->dims[1])
        return mismatch(node, 1, 2, "do not match as filters and bias");
    wrong = linear_dtype(node, bias->dtype, result);
    return wrong ? wrong : slide_window(node, filters->dims + 2, transposed, result);
}

const char *shape_conv(const onncc_node *node, onncc_type *result)
{
    return convolution(node, false, result);
}

const char *shape_conv_transpose(const onncc_node *node, onncc_type *result)
{
    return convolution(node, true, result);
}

const char *shape_pool(const onncc_node *node, onncc_type *result)
{
    *result = *input_type(node, 0);
    int spatial = result->rank - 2;
    const char *wrong = check_spatial(node);
    wrong = wrong ? wrong : check_list(node, "window", spatial, 1, MAX_WINDOW_STEP);
    if (!wrong && onncc_node_int(node, "channels_last", 0) && dtype_is_real(result->dtype))
        return "only integers are pooled with their channels last";
    if (onncc_node_is(node, "avg_pool")) {
        wrong = wrong ? wrong : check_list(node, "counted_before", spatial, 0, MAX_WINDOW_STEP);
        wrong = wrong ? wrong : check_list(node, "counted_after", spatial, 0, MAX_WINDOW_STEP);
    }
    return wrong ? wrong : slide_window(node, onncc_node_ints(node, "window").items, false, result);
}

const char *shape_channel_squares(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_real(node, result);
    return wrong || (result->rank >= 2 && onncc_node_int(node, "before", 0) >= 0 &&
                     onncc_node_int(node, "after", 0) >= 0)
               ? wrong
               : "it needs channels, and a reach that is not negative";
}

const char *shape_sum_pool(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_integer(node, result);
    wrong = wrong ? wrong : shape_pool(node, result);
    result->dtype = ONNCC_I32;
    return wrong;
}

static bool is_single(const onncc_type *type, onncc_dtype dtype)
{
    return type->dtype == dtype && onncc_type_elements(type) == 1;
}

const char *shape_suppress(const onncc_node *node, onncc_type *result)
{
    *result = *input_type(node, 2);
    onncc_type boxes = {ONNCC_F32, 3, {result->dims[0], result->dims[2], 4}};
    onncc_type order = type_of(ONNCC_I64, type_shape(result));
    bool fits = result->dtype == ONNCC_BOOL && result->rank == 3 &&
                onncc_type_equal(&boxes, input_type(node, 0)) &&
                onncc_type_equal(&order, input_type(node, 1)) &&
                is_single(input_type(node, 3), ONNCC_F32) &&
                is_single(input_type(node, 4), ONNCC_I64);
    return fits ? NULL : mismatch(node, 0, 1, "do not match as f32 boxes and their order");
}

const char *shape_roi(const onncc_node *node, onncc_type *result)
{
    *result = *input_type(node, 0);
    const onncc_type *regions = input_type(node, 1);
    int64_t samples = onncc_node_int(node, "samples", 0);
    if (result->rank != 4 || regions->rank != 2 || regions->dims[1] != 4 || samples < 0 ||
        !onncc_type_equal(input_type(node, 2), &(onncc_type){ONNCC_I64, 1, {regions->dims[0]}}))
        return mismatch(node, 0, 1, "do not match as images and regions");
    const char *wrong = check_list(node, "bins", 2, 1, MAX_WINDOW_STEP);
    result->dims[0] = regions->dims[0];
    for (int axis = 0; !wrong && axis < 2; axis++)
        result->dims[2 + axis] = onncc_node_ints(node, "bins").items[axis];
    return wrong;
}

static int64_t saturating_product(int64_t left, int64_t right)
{
    int64_t product = 0;
    return __builtin_mul_overflow(left, right, &product) ? INT64_MAX : product;
}

int64_t macs_matmul(const onncc_node *node)
{
    const onncc_type *left = input_type(node, 0);
    return saturating_product(onncc_type_elements(output_type(node)), left->dims[left->rank - 1]);
}

static int64_t filter_size(const onncc_node *node)
{
    return type_product(input_type(node, 1), 1, input_type(node, 1)->rank);
}

int64_t macs_conv(const onncc_node *node)
{
    return saturating_product(onncc_type_elements(output_type(node)), filter_size(node));
}

int64_t macs_conv_transpose(const onncc_node *node)
{
    return saturating_product(onncc_type_elements(input_type(node, 0)), filter_size(node));
}

/* Any operator */

static const char *check_signature(const onncc_node *node)
{
    const op *kind = node->op;
    if (node->input_count < kind->min_inputs || node->input_count > kind->max_inputs)
        return WRONG(node, "%s cannot take %zu inputs", kind->name, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        if (!node->inputs[i].value || !type_is_valid(input_type(node, i)))
            return WRONG(node, "input %zu of %s is missing or has no type", i, kind->name);
    for (size_t i = 0; kind->attributes && i < node->attributes.count; i++)
        if (!text_has_word(kind->attributes, node->attributes.items[i].name))
            return WRONG(node, "%s has no attribute \"%s\"", kind->name,
                         node->attributes.items[i].name);
    return NULL;
}

const char *node_infer(const onncc_node *node, onncc_type *result)
{
    const char *wrong = check_signature(node);
    if (!wrong && node->output_count != 1)
        return WRONG(node, "%s has one result", node->op->name);
    wrong = wrong ? wrong : node->op->infer(node, result);
    if (!wrong && !type_is_valid(result))
        return WRONG(node, "the result %s is past the limit of 2^34 elements",
                     type_text(node->graph->job, result));
    return wrong;
}

/* Control flow */

static const char *infer_if(const onncc_node *node, onncc_type *results)
{
    const onncc_graph *then = node_graph(node, "then");
    const onncc_graph *otherwise = node_graph(node, "else");
    if (!is_single(input_type(node, 0), ONNCC_BOOL))
        return "the condition is not a single bool";
    if (!then || !otherwise || then->inputs.count || otherwise->inputs.count ||
        graph_result_count(then) != node->output_count ||
        graph_result_count(otherwise) != node->output_count)
        return "it needs two branches with no inputs and one result for each output";
    for (size_t i = 0; i < node->output_count; i++) {
        results[i] = graph_result(then, i)->type;
        if (!onncc_type_equal(&results[i], &graph_result(otherwise, i)->type))
            return WRONG(node, "one branch gives %s and the other %s",
                         type_text(then->job, &results[i]),
                         type_text(then->job, &graph_result(otherwise, i)->type));
    }
    return NULL;
}

/* loop(trips, go, carried...) runs body(index, carried...) -> (go, carried..., rows...), and gives
 * (trips run, carried..., stacked rows...). */
static const char *infer_loop(const onncc_node *node, onncc_type *results)
{
    const onncc_graph *body = node_graph(node, "body");
    size_t carried = node->input_count - 2;
    if (!body || body->inputs.count != 1 + carried || node->output_count < 1 + carried ||
        graph_result_count(body) != node->output_count)
        return "the body's inputs and results do not match the loop's";
    if (!is_single(input_type(node, 0), ONNCC_I64) || !is_single(input_type(node, 1), ONNCC_BOOL) ||
        !is_single(&body->inputs.items[0]->type, ONNCC_I64) ||
        !is_single(&graph_result(body, 0)->type, ONNCC_BOOL))
        return "the trip count and index must be a single i64, and the conditions a single bool";
    results[0] = (onncc_type){.dtype = ONNCC_I64};
    for (size_t i = 1; i <= carried; i++) {
        results[i] = *input_type(node, i + 1);
        if (!onncc_type_equal(&results[i], &body->inputs.items[i]->type) ||
            !onncc_type_equal(&results[i], &graph_result(body, i)->type))
            return WRONG(node, "carried value %zu changes from %s to %s", i - 1,
                         type_text(body->job, &results[i]),
                         type_text(body->job, &graph_result(body, i)->type));
    }
    for (size_t i = 1 + carried; i < node->output_count; i++) {
        const onncc_type *row = &graph_result(body, i)->type;
        results[i] = (onncc_type){row->dtype, row->rank + 1, {onncc_node_int(node, "rows", -1)}};
        for (int axis = 0; axis < row->rank && axis + 1 < ONNCC_MAX_RANK; axis++)
            results[i].dims[axis + 1] = row->dims[axis];
        if (!type_is_valid(&results[i]))
            return "the stacked rows are past the limits of a tensor";
    }
    return NULL;
}

const char *control_infer(const onncc_node *node, onncc_type *results)
{
    const char *wrong = check_signature(node);
    if (wrong)
        return wrong;
    return onncc_node_is(node, "if") ? infer_if(node, results) : infer_loop(node, results);
}
