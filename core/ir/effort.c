#include "ir/effort.h"

#include <math.h>

#include "ir/ir.h"

/* As detect.c bounds them. */
#define MOST_ROI_SAMPLES 4096.0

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

/* An empty axis does not spare a kernel the loops around it. */
static double span(onncc_ints dims, size_t first)
{
    double product = 1;
    for (size_t i = first; i < dims.count; i++)
        product *= fmax((double)dims.items[i], 1);
    return product;
}

static double input_span(const onncc_node *node, size_t input, size_t first_axis)
{
    return span(type_shape(input_type(node, input)), first_axis);
}

static double steps_per_result(const onncc_node *node)
{
    const char *name = node->op->name;
    double samples = (double)onncc_node_int(node, "samples", 0);
    bool is_depthwise = onncc_node_int(node, "depthwise", 0);
    if (text_has_word("conv packed_conv resample", name) && !is_depthwise)
        return input_span(node, 1, 1);
    if (text_equal(name, "matmul"))
        return (double)input_type(node, 0)->dims[input_type(node, 0)->rank - 1];
    if (text_equal(name, "channel_squares"))
        return fmin((double)output_type(node)->dims[1],
                    (double)onncc_node_int(node, "before", 0) +
                        (double)onncc_node_int(node, "after", 0) + 1);
    if (text_equal(name, "suppress"))
        return (double)output_type(node)->dims[2];
    if (text_starts_with(name, "roi_"))
        return pow(samples ? fmin(samples, MOST_ROI_SAMPLES) : MOST_ROI_SAMPLES, 2);
    return span(onncc_node_ints(node, "window"), 0);
}

double node_steps(const onncc_node *node)
{
    double results = (double)onncc_type_elements(output_type(node));
    if (results == 0 || !node->op->kernel)
        return 0;
    return onncc_node_is(node, "conv_transpose")
               ? results + input_span(node, 0, 0) * input_span(node, 1, 1)
               : results * steps_per_result(node);
}
