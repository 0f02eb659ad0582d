/* What the host's layers cost. The rates are the portable kernels' instructions on RV32IMC,
 * rounded, at one cycle each. docs/platforms.md lists them. */
#include "mapping/work.h"
#include "support/text.h"

enum { CALL_CYCLES = 300 };

static double window_taps(const onncc_node *node)
{
    onncc_ints window = onncc_node_ints(node, "window");
    double taps = 1;
    for (size_t i = 0; i < window.count; i++)
        taps *= (double)window.items[i];
    return taps;
}

static double element_cycles(const onncc_node *node)
{
    const char *name = node->op->name;
    if (text_has_word("copy concat insert", name))
        return 0.5 * (double)dtype_bytes(output_type(node)->dtype);
    if (text_has_word("view transpose slice broadcast pad gather lookup", name))
        return 12;
    if (text_equal(name, "requantise"))
        return dtype_is_byte(input_type(node, 0)->dtype) ? 30 : 100;
    if (text_equal(name, "round_to"))
        return onncc_node_job(node)->platform->chip.host_has_floats ? 35 : 500;
    if (text_has_word("max_pool sum_pool", name) && !dtype_is_real(output_type(node)->dtype))
        return 60 + 20 * window_taps(node);
    /* Floats go through double, in software. */
    return 150 * window_taps(node);
}

double host_cycles(const onncc_node *node)
{
    double cycles = CALL_CYCLES;
    if (node->op->traits & (ALIAS | NO_CODE))
        return 0;
    for (size_t i = 0; i < node->attributes.count; i++)
        if (attribute_graph(&node->attributes.items[i]))
            ONNCC_EACH_NODE (inner, node->attributes.items[i].graph)
                cycles += host_cycles(inner);
    double results = (double)onncc_type_elements(output_type(node));
    if (node_macs(node))
        return cycles + 30 * results +
               (double)node_macs(node) * (onncc_node_is(node, "packed_conv") ? 5 : 12);
    double read = text_starts_with(node->op->name, "reduce_")
                      ? (double)onncc_type_elements(input_type(node, 0))
                      : results;
    return cycles + read * element_cycles(node);
}

onncc_cost node_cost(const onncc_node *node)
{
    onncc_cost own =
        node->op == &tiled_op ? node->assignment->cost : (onncc_cost){host_cycles(node), 0};
    return platform_total(onncc_node_job(node)->platform, own);
}

const char *host_reason(const onncc_node *node)
{
    if (node->assignment && !node->assignment->taken.module)
        return node->assignment->reason;
    if (onncc_node_is(node, "round_to") && !value_storage(node->inputs[0].value)->producer)
        return "it rounds a float input; --integer-io takes integers instead";
    bool floats = dtype_is_real(output_type(node)->dtype) ||
                  (node->input_count && dtype_is_real(input_type(node, 0)->dtype));
    return floats ? "it computes in floating point" : "no module has a pattern for it";
}
