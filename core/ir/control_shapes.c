/* An if or a loop, checked against its subgraphs. */
#include "ir/shape_checks.h"

static const char *infer_if(const onncc_node *node, onncc_type *results)
{
    const onncc_graph *then = node_graph(node, "then");
    const onncc_graph *otherwise = node_graph(node, "else");
    if (!is_single(input_type(node, 0), ONNCC_BOOL))
        return "the condition is not a single bool";
    if (!then || !otherwise || then->inputs.count || otherwise->inputs.count ||
        graph_result_count(then) != node->output_count ||
        graph_result_count(otherwise) != node->output_count)
        return "it needs two branches with no inputs and one result for each output";
    for (size_t i = 0; i < node->output_count; i++) {
        results[i] = graph_result(then, i)->type;
        if (!onncc_type_equal(&results[i], &graph_result(otherwise, i)->type))
            return WRONG(node, "one branch gives %s and the other %s",
                         type_text(then->job, &results[i]),
                         type_text(then->job, &graph_result(otherwise, i)->type));
    }
    return NULL;
}

/* loop(trips, go, carried...) runs body(index, carried...) -> (go, carried..., rows...), and gives
 * (trips run, carried..., stacked rows...). */
static const char *infer_loop(const onncc_node *node, onncc_type *results)
{
    const onncc_graph *body = node_graph(node, "body");
    size_t carried = node->input_count - 2;
    if (!body || body->inputs.count != 1 + carried || node->output_count < 1 + carried ||
        graph_result_count(body) != node->output_count)
        return "the body's inputs and results do not match the loop's";
    if (!is_single(input_type(node, 0), ONNCC_I64) || !is_single(input_type(node, 1), ONNCC_BOOL) ||
        !is_single(&body->inputs.items[0]->type, ONNCC_I64) ||
        !is_single(&graph_result(body, 0)->type, ONNCC_BOOL))
        return "the trip count and index must be a single i64, and the conditions a single bool";
    results[0] = (onncc_type){.dtype = ONNCC_I64};
    for (size_t i = 1; i <= carried; i++) {
        results[i] = *input_type(node, i + 1);
        if (!onncc_type_equal(&results[i], &body->inputs.items[i]->type) ||
            !onncc_type_equal(&results[i], &graph_result(body, i)->type))
            return WRONG(node, "carried value %zu changes from %s to %s", i - 1,
                         type_text(body->job, &results[i]),
                         type_text(body->job, &graph_result(body, i)->type));
    }
    for (size_t i = 1 + carried; i < node->output_count; i++) {
        const onncc_type *row = &graph_result(body, i)->type;
        results[i] = (onncc_type){row->dtype, row->rank + 1, {onncc_node_int(node, "rows", -1)}};
        for (int axis = 0; axis < row->rank && axis + 1 < ONNCC_MAX_RANK; axis++)
            results[i].dims[axis + 1] = row->dims[axis];
        if (!type_is_valid(&results[i]))
            return "the stacked rows are past the limits of a tensor";
    }
    return NULL;
}

const char *control_infer(const onncc_node *node, onncc_type *results)
{
    const char *wrong = check_signature(node);
    if (wrong)
        return wrong;
    return onncc_node_is(node, "if") ? infer_if(node, results) : infer_loop(node, results);
}
