#include "quant/layer.h"

#include <math.h>

bool is_conv_or_matmul(const onncc_node *node)
{
    return onncc_node_is(node, "conv") || onncc_node_is(node, "matmul");
}

bool is_product(const onncc_node *node)
{
    return is_conv_or_matmul(node) || onncc_node_is(node, "conv_transpose");
}

bool is_float_product(const onncc_node *node)
{
    return is_product(node) && output_type(node)->dtype == ONNCC_F32 && onncc_node_macs(node) > 0 &&
           (node->input_count < 3 || node->inputs[2].value->constant);
}

bool only_moves(const onncc_node *node)
{
    if (onncc_node_is(node, "pad"))
        return node->inputs[1].value->constant && constant_real(node->inputs[1].value, 0) == 0;
    return node &&
           text_has_word("reshape transpose slice view broadcast gather max_pool reduce_max",
                         node->op->name);
}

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

weight_map weight_map_of(const onncc_node *product)
{
    const onncc_type *type = input_type(product, 1);
    if (onncc_node_is(product, "matmul"))
        return (weight_map){type->dims[1], 1, type->dims[0], type->dims[1], type->dims[1]};
    return (weight_map){type->dims[0], type_product(type, 1, type->rank), type->dims[1],
                        type_product(type, 2, type->rank),
                        type->dims[0] / onncc_node_int(product, "groups", 1)};
}

bool has_ternary_weights(const onncc_node *product)
{
    const onncc_value *weights = product->inputs[1].value;
    weight_map map = weight_map_of(product);
    double *sizes = NEW_ARRAY(onncc_node_job(product), double, (size_t)map.filters);
    for (int64_t i = 0, count = onncc_type_elements(&weights->type); i < count; i++) {
        double size = fabs(constant_real(weights, i));
        double *known = &sizes[filter_at(map, i)];
        if (size != 0 && *known != 0 && size != *known)
            return false;
        *known = fmax(*known, size);
    }
    return true;
}

value *tap_shares(builder *b, const onncc_node *conv)
{
    const onncc_type *filters = input_type(conv, 1);
    value *shares = scalar(b, ONNCC_F32, 1);
    for (int axis = 2; axis < filters->rank; axis++) {
        value *along_axis =
            constant_zeros(b->job, &(onncc_type){ONNCC_F32, 1, {filters->dims[axis]}});
        int64_t results = output_type(conv)->dims[axis];
        for (int64_t tap = 0; tap < filters->dims[axis]; tap++) {
            int64_t at = tap * onncc_node_ints(conv, "dilations").items[axis - 2] -
                         onncc_node_ints(conv, "before").items[axis - 2];
            int64_t inside = 0;
            for (int64_t i = 0; i < results;
                 i++, at += onncc_node_ints(conv, "strides").items[axis - 2])
                inside += at >= 0 && at < input_type(conv, 0)->dims[axis];
            constant_set_real(along_axis, tap, (double)inside / (double)results);
        }
        shares = mul(b, shares, on_axis(b, along_axis, axis, filters->rank));
    }
    return shares;
}

static bool is_integer_product(const onncc_node *node, onncc_dtype weight_type)
{
    bool is_conv = onncc_node_is(node, "conv");
    if (!is_conv_or_matmul(node))
        return false;
    const onncc_value *weights = node->inputs[1].value;
    return weights->constant && weights->type.dtype == weight_type &&
           output_type(node)->dtype == ONNCC_I32 && onncc_node_macs(node) > 0 &&
           onncc_node_int(node, "weight_zero", 0) == 0 &&
           (is_conv ? node->inputs[2].value->constant != NULL : weights->type.rank == 2);
}

static bool rescales_filters(const onncc_node *node, const onncc_value *sums, int axis)
{
    if (!onncc_node_is(node, "requantise") || node->input_count != 4 ||
        node->inputs[RQ_X].value != sums || input_type(node, RQ_MULTIPLIER)->dtype != ONNCC_I32 ||
        output_type(node)->rank != sums->type.rank ||
        onncc_type_elements(output_type(node)) != onncc_type_elements(&sums->type))
        return false;
    for (size_t i = RQ_MULTIPLIER; i <= RQ_SHIFT; i++)
        if (!node->inputs[i].value->constant ||
            !varies_only_along(input_type(node, i), &sums->type, axis))
            return false;
    return true;
}

bool read_integer_layer(onncc_node *product, integer_layer *layer)
{
    return read_layer_with_weights(product, ONNCC_I8, layer);
}

bool read_layer_with_weights(onncc_node *product, onncc_dtype weight_type, integer_layer *layer)
{
    if (!is_integer_product(product, weight_type))
        return false;
    const onncc_value *sums = product->outputs[0];
    int axis = onncc_node_is(product, "conv") ? 1 : sums->type.rank - 1;
    onncc_node *user = onncc_value_only_user(sums);
    bool rescaled = rescales_filters(user, sums, axis);
    *layer = (integer_layer){product, rescaled ? user : product, sums->type.dims[axis],
                             rescaled ? narrowing_of(user) : SUMS_AS_THEY_ARE};
    return true;
}

k_rescale integer_layer_rescale(const integer_layer *layer, int64_t filter)
{
    int64_t numbers[] = {[RQ_MULTIPLIER] = 1, [RQ_OFFSET] = 0, [RQ_SHIFT] = 0};
    for (size_t i = RQ_MULTIPLIER; layer->last != layer->product && i <= RQ_SHIFT; i++) {
        const onncc_value *constant = layer->last->inputs[i].value;
        numbers[i] = constant_int(constant, is_uniform(constant) ? 0 : filter);
    }
    const onncc_value *bias = onncc_node_input(layer->product, 2);
    int64_t scaled_bias = bias ? constant_int(bias, filter) * numbers[RQ_MULTIPLIER] : 0;
    return (k_rescale){(int64_t)((uint64_t)numbers[RQ_OFFSET] + (uint64_t)scaled_bias),
                       (int32_t)numbers[RQ_MULTIPLIER], (int32_t)(numbers[RQ_SHIFT] & 63)};
}
