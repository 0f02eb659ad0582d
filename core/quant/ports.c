/* --integer-io: the caller passes and receives the quantised integers, so the conversions at the
 * edges of the graph go. */
#include "eval/builder.h"
#include "passes/passes.h"
#include "quant/layer.h"
#include "quant/passes.h"

static bool same_encoding(const value *left, const value *right)
{
    return left->type.dtype == right->type.dtype && left->encoding && right->encoding &&
           left->encoding->scale == right->encoding->scale &&
           left->encoding->zero == right->encoding->zero;
}

static bool strip_input(value *input)
{
    const value *stored = NULL;
    for (const use *edge = input->first_use; edge; edge = edge->next) {
        if (!onncc_node_is(edge->user, "quantise") || edge != edge->user->inputs)
            return false;
        stored = stored ? stored : edge->user->outputs[0];
        if (!same_encoding(stored, edge->user->outputs[0]))
            return false;
    }
    if (!stored)
        return false;
    value_list results = {0};
    for (const use *edge = input->first_use; edge; edge = edge->next)
        PUSH(input->graph->job, &results, edge->user->outputs[0]);
    input->type.dtype = stored->type.dtype;
    input->encoding = stored->encoding;
    input->stands_for_f32 = true;
    for (size_t i = 0; i < results.count; i++)
        onncc_node_replace(results.items[i]->producer, input);
    return true;
}

/* The integers that `x` is dequantised from, moved as it has been since. */
static value *stored_integers(builder *b, const value *x, const encoding **meaning, int depth)
{
    const onncc_node *node = x->producer;
    if (onncc_node_is(node, "dequantise")) {
        value *stored = node->inputs[0].value;
        *meaning =
            input_type(node, 1)->rank + input_type(node, 2)->rank == 0 ? stored->encoding : NULL;
        return *meaning ? stored : NULL;
    }
    if (!only_moves(node) || onncc_node_is(node, "pad") || depth == 0)
        return NULL;
    value *inputs[] = {stored_integers(b, node->inputs[0].value, meaning, depth - 1),
                       onncc_node_input(node, 1)};
    return rebuild(b, node, (onncc_values){node->input_count, inputs});
}

static onncc_outcome strip_conversions(onncc_job *job)
{
    module *ir = job->module;
    if (!job_switch(job, "integer_io"))
        return ONNCC_UNCHANGED;
    bool changed = false;
    for (size_t i = 0; i < ir->graph->inputs.count; i++)
        changed |= strip_input(ir->graph->inputs.items[i]);
    for (size_t i = 0; i < graph_result_count(ir->graph); i++) {
        const encoding *meaning = NULL;
        value *stored = stored_integers(onncc_builder_before(ir->graph->end),
                                        graph_result(ir->graph, i), &meaning, ONNCC_MAX_RANK);
        if (stored) {
            node_set_input(ir->graph->end, i, stored);
            ir->ports.items[i].encoding = meaning;
            ir->ports.items[i].stands_for_f32 = true;
            changed = true;
        }
    }
    return changed ? ONNCC_CHANGED : ONNCC_UNCHANGED;
}

bool check_integer_ports(onncc_job *job)
{
    const module *ir = job->module;
    size_t inputs = ir->graph->inputs.count;
    for (size_t i = 0; job_switch(job, "integer_io") && i < inputs + ir->ports.count; i++) {
        const value *x =
            i < inputs ? ir->graph->inputs.items[i] : graph_result(ir->graph, i - inputs);
        if (dtype_is_real(x->type.dtype))
            onncc_report(job, QUANT_FLOAT_PORT, x->producer,
                         "the %s \"%s\" stays %s, since the model has no one scale for it",
                         i < inputs ? "input" : "output",
                         i < inputs ? x->name : ir->ports.items[i - inputs].name,
                         dtype_name(x->type.dtype));
    }
    return true;
}

const onncc_pass integer_io_pass = PASS("integer-io", .on_module = strip_conversions);
