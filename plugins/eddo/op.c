/* The operator eddo.layer. Its inputs are a tensor, the padded weights and the rescalings. */
#include <stdlib.h>

#include "describe.h"
#include "target.h"

static const placed_layer *layer_of(const onncc_node *node)
{
    const target_state *state = state_of(onncc_node_job(node));
    const size_t number = (size_t)onncc_node_int(node, "number", -1);
    return number < state->layers.count ? &state->layers.items[number] : NULL;
}

static const char *infer(const onncc_node *node, onncc_type *result)
{
    if (!layer_of(node))
        return "only the target's own pass makes it";
    *result = layer_of(node)->result;
    return NULL;
}

static int64_t macs(const onncc_node *node)
{
    return layer_of(node)->macs;
}

static size_t scratch_bytes(const onncc_node *node)
{
    const mapped_shape *shape = layer_of(node)->shape;
    return words_of(shape, EDDO_OUTPUTS) * sizeof(int32_t) + words_of(shape, EDDO_INPUTS);
}

static double cycles(const onncc_node *node)
{
    return layer_of(node)->shape->executed.cycles + (double)layer_of(node)->host.host_cycles;
}

static double picojoules(const onncc_node *node)
{
    return layer_of(node)->shape->executed.picojoules;
}

static const char *mapping(const onncc_node *node)
{
    onncc_job *job = onncc_node_job(node);
    const mapped_shape *shape = layer_of(node)->shape;
    tally compatible;
    tally_mapping(&shape->s, RULE_2025, &compatible);
    json_t *described = json_pack(
        "{ss so sI so so so}", "programs", shape->name, "loops", describe_loops(&shape->s),
        "host_cycles", (json_int_t)layer_of(node)->host.host_cycles, "executed",
        describe_tally(&shape->d, &shape->executed), "timeloop",
        describe_tally(&shape->d, &compatible), "directives", describe_directives(&shape->s));
    char *dumped = json_dumps(described, JSON_COMPACT);
    const char *text = onncc_format(job, "%s", dumped ? dumped : "{}");
    free(dumped);
    json_decref(described);
    return text;
}

static const char *axes_text(onncc_job *job, const eddo_axis *axes)
{
    const char *text = "";
    for (const eddo_axis *a = axes; a < axes + EDDO_AXES; a++)
        text = onncc_format(job, "%s%s{%d, %d, %d, %d}", text, a > axes ? ", " : "", a->length,
                            a->first, a->count, a->stride);
    return text;
}

static void emit(onncc_writer *w, const onncc_node *node)
{
    onncc_job *job = onncc_node_job(node);
    const eddo_layer *l = &layer_of(node)->host;
    const char *plan = plan_symbol(job, layer_of(node)->shape);
    onncc_write_line(w, "extern const eddo_plan %s;", plan);
    onncc_write_line(w, "static const eddo_layer layer = {");
    onncc_write_line(w, "    .plan = &%s,", plan);
    onncc_write_line(w, "    .input = {%s},", axes_text(job, l->input));
    onncc_write_line(w, "    .result = {%s},", axes_text(job, l->result));
    onncc_write_line(w, "    .flip = %d, .padding = %d, .result_bytes = %d, .host_cycles = %llu,",
                     l->flip, l->padding, l->result_bytes, (unsigned long long)l->host_cycles);
    onncc_write_line(w, "    .rounding = %d, .zero = %lld, .min = %s, .max = %lld};",
                     (int)l->rounding, (long long)l->zero,
                     l->min == INT64_MIN ? "INT64_MIN"
                                         : onncc_format(job, "%lld", (long long)l->min),
                     (long long)l->max);
    onncc_write_line(w, "return eddo_run_layer(&layer, %s, %s, %s, %s, %s);",
                     onncc_write_address(w, onncc_node_input(node, 0)),
                     onncc_write_address(w, onncc_node_input(node, 1)),
                     onncc_write_address(w, onncc_node_input(node, 2)),
                     onncc_write_scratch(w, node), onncc_write_address(w, result_of(node)));
}

const onncc_op_def layer_op = {sizeof(onncc_op_def),
                               "eddo.layer",
                               3,
                               3,
                               infer,
                               .emit = emit,
                               .macs = macs,
                               .scratch_bytes = scratch_bytes,
                               .cycles = cycles,
                               .mapping = mapping,
                               .picojoules = picojoules};
