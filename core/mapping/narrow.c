/* Bytes less a zero point need nine bits, and modules multiply eight. Such weights are rounded
 * again, by the least that each filter needs. */
#include "mapping/passes.h"
#include "mapping/work.h"
#include "passes/passes.h"

static onncc_outcome narrow_weights(onncc_job *job, onncc_node *node)
{
    integer_layer layer;
    if (node->graph->parent || !read_layer_with_weights(node, ONNCC_I16, &layer) ||
        !dtype_is_byte(input_type(node, 0)->dtype) || is_defined_exactly(layer.last) ||
        magnitude(constant_range(node->inputs[1].value)) > UINT8_MAX)
        return ONNCC_UNCHANGED;
    const onncc_arithmetic wide = {
        sizeof(onncc_arithmetic),  .weight_bits = 8,
        .multiplier_bits = 31,     .product_bits = 64,
        .max_shift = 62,           .per_channel_multiplier = true,
        .per_channel_shift = true, .adds_after_scaling = true,
        .zero_points = true,       .rounding = (onncc_rounding)layer.how.params.rounding};
    adaptation narrowed;
    if (!adapt_product(&layer, &wide, &narrowed))
        return ONNCC_UNCHANGED;
    apply_adaptation(&narrowed);
    return job_error_count(job) ? ONNCC_FAILED : ONNCC_CHANGED;
}

const onncc_pass narrow_weights_pass = PASS("narrow-weights", .on_compute = narrow_weights);
