#include "quant/rounding.h"

#include <math.h>

static bool read_quantise(const onncc_node *node, float_entry *found)
{
    const value *scale = node->inputs[1].value;
    const value *zero = node->inputs[2].value;
    if (!scale->constant || !zero->constant || !is_uniform(scale) || !is_uniform(zero) ||
        output_type(node)->rank != input_type(node, 0)->rank)
        return false;
    found->x = node->inputs[0].value;
    found->scale = constant_real(scale, 0);
    found->how.params.zero = constant_int(zero, 0);
    return true;
}

static bool read_cast(const onncc_node *node, float_entry *found)
{
    const onncc_node *clamping = node->inputs[0].value->producer;
    if (!onncc_node_is(clamping, "clamp") ||
        !onncc_node_is(clamping->inputs[0].value->producer, "round"))
        return false;
    interval range = {onncc_node_real(clamping, "min", -INFINITY),
                      onncc_node_real(clamping, "max", INFINITY)};
    if (!interval_within(range, dtype_range(found->how.to)) || !(range.low <= range.high) ||
        range.low != floor(range.low) || range.high != floor(range.high))
        return false;
    found->x = clamping->inputs[0].value->producer->inputs[0].value;
    found->how.params.min = (int64_t)range.low;
    found->how.params.max = (int64_t)range.high;
    return true;
}

bool read_rounding(const onncc_node *node, float_entry *found)
{
    bool quantises = onncc_node_is(node, "quantise");
    if (!quantises && !onncc_node_is(node, "cast"))
        return false;
    onncc_dtype to = output_type(node)->dtype;
    if (input_type(node, 0)->dtype != ONNCC_F32 || !dtype_is_integer(to) ||
        (dtype_bits(to) != 8 && dtype_bits(to) != 16))
        return false;
    *found = (float_entry){NULL, 1, {to, {K_HALF_EVEN, 0, dtype_min(to), dtype_max(to)}}};
    return (quantises ? read_quantise : read_cast)(node, found);
}

value *build_rounding(builder *b, float_entry r)
{
    k_requantise_params p = r.how.params;
    return onncc_build(b, "round_to", ONNCC_VALUES(r.x, scalar(b, ONNCC_F32, r.scale)),
                       ONNCC_ATTRS(ONNCC_TEXT_ATTR("to", dtype_name(r.how.to)),
                                   ONNCC_TEXT_ATTR("rounding", "half_even"),
                                   ONNCC_INT_ATTR("zero", p.zero), ONNCC_INT_ATTR("min", p.min),
                                   ONNCC_INT_ATTR("max", p.max)));
}
