#include "quant/layer.h"

int kept_axis(const onncc_node *product, size_t side)
{
    if (onncc_node_is(product, "matmul"))
        return input_type(product, side)->rank - (side ? 1 : 2);
    if (side == 0)
        return -1;
    return onncc_node_is(product, "conv") ? 0 : onncc_node_int(product, "groups", 1) == 1 ? 1 : -1;
}

bool varies_only_along(const onncc_type *constant, const onncc_type *whole, int axis)
{
    int own = axis - (whole->rank - constant->rank);
    int64_t count = onncc_type_elements(constant);
    return count == 1 || (axis >= 0 && own >= 0 && constant->dims[own] == count);
}

bool is_integer_product(const onncc_node *node)
{
    bool is_conv = onncc_node_is(node, "conv");
    if (!is_conv && !onncc_node_is(node, "matmul"))
        return false;
    const onncc_value *weights = node->inputs[1].value;
    return weights->constant && weights->type.dtype == ONNCC_I8 &&
           output_type(node)->dtype == ONNCC_I32 && node_macs(node) > 0 &&
           onncc_node_int(node, "weight_zero", 0) == 0 &&
           (is_conv ? node->inputs[2].value->constant != NULL : weights->type.rank == 2);
}

onncc_node *integer_layer_product(const onncc_node *node)
{
    if (!onncc_node_is(node, "requantise") || node->input_count != 4)
        return NULL;
    const onncc_value *sums = node->inputs[0].value;
    return is_integer_product(sums->producer) && onncc_value_only_user(sums) == node &&
                   onncc_type_elements(&sums->type) == onncc_type_elements(output_type(node)) &&
                   sums->type.rank == output_type(node)->rank
               ? sums->producer
               : NULL;
}
