/* The shape rules of the operators that rearrange elements. */
#include "ir/shape_checks.h"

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
