/* What the host's layers cost. The rates follow the portable kernels' instruction counts on
 * RV32IMAC. docs/platforms.md lists them. */
#include <math.h>

#include "mapping/arrays/arrange.h"
#include "mapping/device.h"
#include "mapping/work.h"
#include "passes/liveness.h"
#include "support/text.h"

/* Setting up: any kernel; one that walks strided operands; one that also converts them in blocks.
 */
enum {
    CALL_INSTRUCTIONS = 600,
    WALK_INSTRUCTIONS = 4000,
    BLOCK_INSTRUCTIONS = 9000,
    ROW_INSTRUCTIONS = 230
};

static double pool_instructions(const onncc_node *node)
{
    onncc_ints window = onncc_node_ints(node, "window");
    double taps = 1;
    for (size_t i = 0; i < window.count; i++)
        taps *= (double)window.items[i];
    double placing = onncc_node_int(node, "channels_last", 0) ? 130 : 650;
    double byte_tap = onncc_node_is(node, "max_pool") ? 8 : 5;
    return placing + taps * (dtype_is_byte(input_type(node, 0)->dtype) ? byte_tap : 150);
}

static double requantise_instructions(const onncc_node *node, double results)
{
    bool alike = true;
    for (size_t i = RQ_MULTIPLIER; i <= RQ_SHIFT; i++)
        alike &= onncc_type_elements(input_type(node, i)) == 1;
    bool bytes = dtype_is_byte(output_type(node)->dtype);
    for (size_t i = RQ_X; i < node->input_count; i += RQ_Y)
        bytes &= dtype_is_byte(input_type(node, i)->dtype) &&
                 (double)onncc_type_elements(input_type(node, i)) == results;
    int64_t rounding = narrowing_of(node).params.rounding;
    const value *shift = node->inputs[RQ_SHIFT].value;
    if (is_flip(node))
        return CALL_INSTRUCTIONS + 6 * results;
    if (alike && bytes && shift->constant && constant_int(shift, 0) >= K_MIN_BYTE_SHIFT &&
        (rounding == K_DOWN || rounding == K_HALF_UP))
        return CALL_INSTRUCTIONS + 35 * results;
    return alike && node->input_count == RQ_Y ? CALL_INSTRUCTIONS + 100 * results
                                              : WALK_INSTRUCTIONS + 175 * results;
}

static double kernel_instructions(const onncc_node *node)
{
    const char *name = node->op->name;
    const onncc_type *type = output_type(node);
    double results = (double)onncc_type_elements(type);
    if (onncc_node_macs(node))
        return CALL_INSTRUCTIONS + 60 * results +
               (double)onncc_node_macs(node) * (text_equal(name, "packed_conv") ? 6 : 12);
    if (text_equal(name, "lookup"))
        return CALL_INSTRUCTIONS + 9 * results;
    if (text_has_word("copy concat insert", name))
        return CALL_INSTRUCTIONS + 9 * (double)onncc_type_bytes(type);
    if (text_has_word("view transpose slice broadcast pad gather", name))
        return WALK_INSTRUCTIONS +
               results * (8 + ROW_INSTRUCTIONS /
                                  fmax(type->rank ? (double)type->dims[type->rank - 1] : 1, 1));
    if (text_equal(name, "requantise"))
        return requantise_instructions(node, results);
    if (text_equal(name, "round_to"))
        return CALL_INSTRUCTIONS +
               results * (onncc_node_job(node)->platform->chip.host_has_floats ? 35 : 450);
    if (text_has_word("max_pool sum_pool", name))
        return CALL_INSTRUCTIONS + results * pool_instructions(node);
    if (text_equal(name, "integer_softmax"))
        return CALL_INSTRUCTIONS + 150 * results;
    /* Floats go through double, which a microcontroller has only in software. */
    double read = text_starts_with(name, "reduce_")
                      ? (double)onncc_type_elements(input_type(node, 0))
                      : results;
    if (onncc_node_job(node)->platform->chip.host_has_doubles)
        return BLOCK_INSTRUCTIONS + read * (read > results ? 110 : 40);
    return BLOCK_INSTRUCTIONS +
           read * (text_has_word("exp log pow tanh erf sin cos sqrt", name) ? 3000 : 250);
}

static double graph_cycles(const onncc_graph *graph)
{
    double cycles = 0;
    ONNCC_EACH_NODE (node, graph)
        cycles += host_cycles(node);
    return cycles;
}

/* A loop is taken to run to its limit, or once if that is not known or stands for "no limit". */
static double control_cycles(const onncc_node *node)
{
    if (onncc_node_is(node, "if"))
        return fmax(graph_cycles(node_graph(node, "then")), graph_cycles(node_graph(node, "else")));
    const value *limit = node->inputs[0].value;
    int64_t trips = limit->constant ? constant_int(limit, 0) : 1;
    return (trips < INT32_MAX ? fmax((double)trips, 0) : 1) *
           graph_cycles(node_graph(node, "body"));
}

double host_cycles(const onncc_node *node)
{
    if (node->op->class == OP_CONTROL)
        return control_cycles(node);
    if (!is_layer(node))
        return 0;
    if (node->op->cycles)
        return node->op->cycles(node);
    if (node->op == &pack_op || node->op == &unpack_op || node->op == &submit_op ||
        node->op == &arrange_op)
        return node->assignment->cost.cycles;
    return host_instruction_cycles(onncc_node_job(node), kernel_instructions(node));
}

double host_instruction_cycles(const onncc_job *job, double instructions)
{
    double rate = job->platform->chip.host_cycles_per_instruction;
    return instructions * (rate > 0 ? rate : 1);
}

double handover_cycles(onncc_job *job, const onncc_type *tensor, bool converts)
{
    return host_instruction_cycles(
        job, CALL_INSTRUCTIONS + (converts ? 14 : 5) * (double)onncc_type_elements(tensor));
}

bool is_queued(const onncc_node *node)
{
    return node->op == &tiled_op && !has_far_operand(node->assignment);
}

static bool restarts_queue(const onncc_node *node)
{
    const onncc_node *before = node->previous;
    while (before && !is_layer(before))
        before = before->previous;
    return is_queued(node) && !(before && is_queued(before));
}

onncc_cost node_cost(const onncc_node *node)
{
    const onncc_platform *platform = onncc_node_job(node)->platform;
    onncc_cost own = node->op == &tiled_op || node->op == &step_op
                         ? node->assignment->cost
                         : (onncc_cost){host_cycles(node), 0};
    if (node->op->picojoules)
        own.picojoules = node->op->picojoules(node);
    if (restarts_queue(node))
        own.cycles += platform->memories[ONNCC_NEAR].store->restart_cycles;
    return platform_total(platform, own);
}

const char *host_reason(const onncc_node *node)
{
    if (text_has_word("lookup cast", node->op->name) && dtype_is_byte(input_type(node, 0)->dtype) &&
        dtype_is_real(output_type(node)->dtype))
        return "it makes floats; for an output, --integer-io gives integers instead";
    if (node->assignment && !node->assignment->taken.module)
        return node->assignment->reason;
    if (onncc_node_is(node, "round_to") && !value_storage(node->inputs[0].value)->producer)
        return "it rounds a float input; --integer-io takes integers instead";
    bool floats = dtype_is_real(output_type(node)->dtype) ||
                  (node->input_count && dtype_is_real(input_type(node, 0)->dtype));
    const onncc_job *job = onncc_node_job(node);
    if (job->platform->generates)
        return "the target has no kernel for it";
    return floats && !job->module->in_halves ? "it computes in floating point" : NO_PATTERN;
}
