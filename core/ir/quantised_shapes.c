/* The shape rules of the operators that make, rescale and read quantised values. */
#include "ir/ir.h"
#include "ir/shapes.h"
#include "support/text.h"

enum { MAX_ZERO = 1 << 30 };

static const char *broadcast_all(const onncc_node *node, onncc_dtype dtype, onncc_type *result)
{
    *result = (onncc_type){.dtype = dtype};
    for (size_t i = 0; i < node->input_count; i++)
        if (!type_broadcast(result, input_type(node, i)))
            return "its operands do not broadcast";
    return NULL;
}

static const char *check_encoding(const onncc_node *node)
{
    onncc_dtype stored = input_type(node, 2)->dtype;
    return input_type(node, 1)->dtype == ONNCC_F32 && dtype_is_integer(stored) &&
                   dtype_bits(stored) <= 16
               ? NULL
               : "it needs an f32 scale, and an integer zero point of up to 16 bits";
}

const char *shape_quantise(const onncc_node *node, onncc_type *result)
{
    const char *wrong =
        input_type(node, 0)->dtype == ONNCC_F32 ? check_encoding(node) : "it needs f32";
    return wrong ? wrong : broadcast_all(node, input_type(node, 2)->dtype, result);
}

const char *shape_dequantise(const onncc_node *node, onncc_type *result)
{
    const char *wrong = input_type(node, 0)->dtype == input_type(node, 2)->dtype
                            ? check_encoding(node)
                            : "its input and zero point have different types";
    return wrong ? wrong : broadcast_all(node, ONNCC_F32, result);
}

static const char *check_narrowing(const onncc_node *node, onncc_dtype to, const char *zero_name)
{
    if (!to || !dtype_is_integer(to))
        return "its result is not of an integer type";
    if (text_word_position(K_ROUNDINGS, onncc_node_text(node, "rounding", "")) < 0)
        return "rounding is not one of: " K_ROUNDINGS;
    int64_t min = onncc_node_int(node, "min", 1);
    int64_t max = onncc_node_int(node, "max", 0);
    int64_t zero = onncc_node_int(node, zero_name, 0);
    if (min > max || min < dtype_min(to) || max > dtype_max(to) || zero < -MAX_ZERO ||
        zero > MAX_ZERO)
        return "min and max are not a range of its type, or its zero point is past 2^30";
    return NULL;
}

const char *shape_requantise(const onncc_node *node, onncc_type *result)
{
    onncc_dtype to = dtype_from_name(onncc_node_text(node, "to", ""));
    bool integers = node->input_count % 2 == 0;
    for (size_t i = 0; i < node->input_count; i++)
        integers &= dtype_is_integer(input_type(node, i)->dtype);
    const char *wrong =
        integers ? check_narrowing(node, to, "zero") : "it takes four or six integer tensors";
    return wrong ? wrong : broadcast_all(node, to, result);
}

const char *shape_round_to(const onncc_node *node, onncc_type *result)
{
    onncc_dtype to = dtype_from_name(onncc_node_text(node, "to", ""));
    const char *wrong = check_narrowing(node, to, "zero");
    int64_t zero = onncc_node_int(node, "zero", 0);
    if (!wrong &&
        (input_type(node, 0)->dtype != ONNCC_F32 || input_type(node, 1)->dtype != ONNCC_F32 ||
         onncc_type_elements(input_type(node, 1)) != 1 || dtype_bits(to) < 8 ||
         dtype_bits(to) > 16 || zero < dtype_min(to) || zero > dtype_max(to) ||
         !text_equal(onncc_node_text(node, "rounding", ""), "half_even")))
        wrong =
            "it rounds f32 over one f32 scale, half_even, to 8 or 16 bits that hold its zero point";
    return wrong ? wrong : broadcast_all(node, to, result);
}

static int64_t window_taps(const onncc_node *node)
{
    onncc_ints window = onncc_node_ints(node, "window");
    return window.items[0] * (window.count > 1 ? window.items[1] : 1);
}

static int64_t group_channels(const onncc_node *node)
{
    const onncc_type *x = input_type(node, 0);
    return x->dims[x->rank - 1] / onncc_node_int(node, "groups", 1);
}

const char *shape_packed_conv(const onncc_node *node, onncc_type *result)
{
    const onncc_type *x = input_type(node, 0);
    int64_t filters = input_type(node, 2)->dims[0];
    int64_t groups = onncc_node_int(node, "groups", 0);
    int64_t zero = onncc_node_int(node, "zero", 0);
    bool depthwise = onncc_node_int(node, "depthwise", 0);
    const char *wrong = shape_pool(node, result);
    if (wrong || x->rank > 4 || onncc_node_int(node, "channels_last", 0) != 1 ||
        !(dtype_is_byte(x->dtype) || (x->dtype == ONNCC_I16 && !depthwise)) || zero < -1024 ||
        zero > 1024)
        return wrong ? wrong
                     : "it needs bytes or i16, with one or two spatial axes and channels last";
    result->dtype = dtype_from_name(onncc_node_text(node, "to", ""));
    result->dims[x->rank - 1] = filters;
    if (groups < 1 || onncc_type_elements(x) == 0 || x->dims[x->rank - 1] % groups ||
        filters % groups || filters < 1 || window_taps(node) > 1 << 24)
        return "its groups do not divide its channels and filters";
    int64_t depth = (int64_t)align_up((size_t)(window_taps(node) * group_channels(node)), K_LANES);
    onncc_type weights = {
        ONNCC_I8, 2, {depthwise ? window_taps(node) : filters, depthwise ? filters : depth}};
    if (!onncc_type_equal(&weights, input_type(node, 1)) ||
        !onncc_type_equal(&(onncc_type){ONNCC_I64, 2, {filters, 2}}, input_type(node, 2)) ||
        (depthwise && (filters != groups || group_channels(node) != 1 || filters < K_LANES)))
        return "its weights or rescalings are not packed for it";
    return check_narrowing(node, result->dtype, "result_zero");
}

int64_t macs_packed_conv(const onncc_node *node)
{
    int64_t macs = 0;
    return __builtin_mul_overflow(onncc_type_elements(output_type(node)),
                                  window_taps(node) * group_channels(node), &macs)
               ? INT64_MAX
               : macs;
}

/* Two pointers of any width for each tap, or a column of 16-bit numbers for each of two pixels. */
size_t scratch_packed_conv(const onncc_node *node)
{
    const onncc_type *result = output_type(node);
    if (onncc_node_int(node, "depthwise", 0))
        return (size_t)window_taps(node) * 2 * sizeof(uint64_t);
    size_t columns = type_product(result, 0, result->rank - 1) > 1 ? 2 : 1;
    return columns * (size_t)input_type(node, 1)->dims[1] * sizeof(int16_t);
}

static const char *check_byte_table(const onncc_node *node)
{
    const onncc_type *entries = input_type(node, 1);
    return dtype_is_byte(input_type(node, 0)->dtype) &&
                   (dtype_is_integer(entries->dtype) || entries->dtype == ONNCC_F32) &&
                   entries->rank == 1 && entries->dims[0] == 256
               ? NULL
               : "it needs bytes, and a table of 256 integers or f32";
}

const char *shape_lookup(const onncc_node *node, onncc_type *result)
{
    *result = type_of(input_type(node, 1)->dtype, type_shape(input_type(node, 0)));
    return check_byte_table(node);
}

const char *shape_integer_softmax(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_along_axis(node, result);
    result->dtype = ONNCC_I32;
    wrong = wrong ? wrong : check_byte_table(node);
    return wrong || input_type(node, 1)->dtype == ONNCC_I32 ? wrong : "the powers are not i32";
}
