/* The shape rules of the operators that make, rescale and read quantised values. */
#include "ir/ir.h"
#include "ir/shapes.h"
#include "support/text.h"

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

const char *shape_requantise(const onncc_node *node, onncc_type *result)
{
    onncc_dtype to = dtype_from_name(onncc_node_text(node, "to", ""));
    bool integers = to && dtype_is_integer(to) && node->input_count % 2 == 0;
    for (size_t i = 0; i < node->input_count; i++)
        integers &= dtype_is_integer(input_type(node, i)->dtype);
    if (!integers)
        return "it takes four or six integer tensors, and gives one";
    if (text_word_position(K_ROUNDINGS, onncc_node_text(node, "rounding", "")) < 0)
        return "rounding is not one of: " K_ROUNDINGS;
    int64_t min = onncc_node_int(node, "min", 1);
    int64_t max = onncc_node_int(node, "max", 0);
    int64_t zero = onncc_node_int(node, "zero", 0);
    if (min > max || min < dtype_min(to) || max > dtype_max(to) || zero != (int32_t)zero)
        return "min and max are not a range of its type, or zero is past 32 bits";
    return broadcast_all(node, to, result);
}

static const char *check_byte_table(const onncc_node *node)
{
    const onncc_type *entries = input_type(node, 1);
    return dtype_is_byte(input_type(node, 0)->dtype) && dtype_is_integer(entries->dtype) &&
                   entries->rank == 1 && entries->dims[0] == 256
               ? NULL
               : "it needs bytes, and a table of 256 integers";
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
