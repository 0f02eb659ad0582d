/* The shape rules of products, and of the operators that read windows or regions. */
#include "ir/shape_checks.h"

/* On a window's size, stride, dilation and padding, so that their products fit 64 bits. */
#define MAX_WINDOW_STEP ((int64_t)1 << 24)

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
