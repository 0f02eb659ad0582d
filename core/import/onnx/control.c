/* If, Loop and Scan. A condition that is known picks its branch now. A loop stays a loop when its
 * body keeps its shapes from trip to trip, and is unrolled otherwise. */
#include "import/onnx/rule.h"

enum { MAX_UNROLLED_TRIPS = 4096 };
/* Room for the rows of a loop that may stop early. More means that the trip count is no real bound.
 */
enum { MAX_SPECULATIVE_BYTES = 1 << 30 };

static onncc_values listed(const value_list *list)
{
    return (onncc_values){list->count, list->items};
}

builder subgraph_builder(const builder *outer)
{
    return (builder){outer->job, graph_new(outer->job), NULL, outer->origins, outer->fault};
}

static const onncc_graph *subgraph(lowering *l, const char *name, size_t inputs, size_t results)
{
    const onncc_graph *graph = node_graph(l->node, name);
    if (graph && graph->inputs.count == inputs && graph_result_count(graph) == results)
        return graph;
    REFUSE(l, "%s is missing, or does not have %zu inputs and %zu outputs", name, inputs, results);
    return NULL;
}

bool fixed_tensors(lowering *l, const operand *operands, size_t count, value_list *tensors)
{
    for (size_t i = 0; operands && i < count; i++) {
        if (!operands[i].tensor || operands[i].length)
            return UNSUPPORTED_FALSE(
                l, "only tensors of a fixed shape can enter or leave a subgraph that "
                   "runs at run time");
        PUSH(l->job, tensors, operands[i].tensor);
    }
    return operands != NULL;
}

static void take_outputs(lowering *l, const onncc_node *node, size_t skipped)
{
    for (size_t i = 0; node && i < l->node->output_count && i + skipped < node->output_count; i++)
        l->results[i] = (operand){.tensor = node->outputs[i + skipped]};
}

/* Translates a subgraph whose inputs have the given types into a new one. */
static onncc_graph *lower_subgraph(lowering *l, const onncc_graph *source)
{
    builder inner = subgraph_builder(l->b);
    operand *arguments = NEW_ARRAY(l->job, operand, source->inputs.count);
    for (size_t i = 0; i < source->inputs.count; i++) {
        const onncc_type *type = &source->inputs.items[i]->type;
        if (!type_is_valid(type))
            return REFUSE(l, "input %zu of its subgraph is %s, not of a fixed shape", i,
                          type_text(l->job, type));
        arguments[i].tensor = graph_add_input(inner.graph, type, NULL);
    }
    value_list results = {0};
    if (!fixed_tensors(l, lower_graph(l, &inner, source, arguments), graph_result_count(source),
                       &results)) {
        graph_clear(inner.graph);
        return NULL;
    }
    graph_return(inner.graph, listed(&results));
    return inner.graph;
}

void rebuild_control(lowering *l)
{
    attribute_list attributes = {0};
    for (size_t i = 0; i < l->node->attributes.count; i++) {
        attribute attr = l->node->attributes.items[i];
        if (attr.kind == ATTR_GRAPH && !(attr.graph = lower_subgraph(l, attr.graph)))
            return;
        PUSH(l->job, &attributes, attr);
    }
    take_outputs(l,
                 build_control(l->b, l->node->op->name, (onncc_values){l->input_count, l->in},
                               attributes.items, attributes.count),
                 0);
}

static bool branch_at_run_time(lowering *l, const onncc_graph *const branches[2])
{
    onncc_graph *then = lower_subgraph(l, branches[1]);
    onncc_graph *otherwise = lower_subgraph(l, branches[0]);
    if (!then || !otherwise) {
        if (then || otherwise)
            graph_clear(then ? then : otherwise);
        return false;
    }
    attribute attributes[] = {{"then", ATTR_GRAPH, .graph = then},
                              {"else", ATTR_GRAPH, .graph = otherwise}};
    take_outputs(l, build_control(l->b, "if", ONNCC_VALUES(l->in[0]), attributes, 2), 0);
    return l->results[0].tensor != NULL;
}

static value *lower_if(lowering *l)
{
    size_t count = l->node->output_count;
    const onncc_graph *branches[] = {subgraph(l, "else_branch", 0, count),
                                     subgraph(l, "then_branch", 0, count)};
    if (!branches[0] || !branches[1])
        return NULL;
    int64_t condition = 0;
    if (!l->in[0]->constant) {
        /* If the branches cannot both run, the condition decides a shape. */
        checkpoint before = checkpoint_take(l->job);
        if (!branch_at_run_time(l, branches) &&
            !checkpoint_has_since(l->job, &before, MODEL_OPERATOR))
            known(l, l->in[0], "which branch is taken");
        return NULL;
    }
    const operand *results = known_int(l, l->in[0], "the condition", &condition)
                                 ? lower_graph(l, l->b, branches[condition != 0], NULL)
                                 : NULL;
    for (size_t i = 0; results && i < count; i++)
        l->results[i] = results[i];
    return NULL;
}

static onncc_node *build_loop(builder *b, builder *body, value *trips, value *go,
                              onncc_values initial, value *go_on, onncc_values results,
                              int64_t rows)
{
    value_list inputs = {0};
    value_list returned = {0};
    PUSH(b->job, &inputs, trips);
    PUSH(b->job, &inputs, go);
    PUSH(b->job, &returned, go_on);
    bool complete = go_on != NULL;
    for (size_t i = 0; initial.items && i < initial.count; i++)
        PUSH(b->job, &inputs, initial.items[i]);
    for (size_t i = 0; i < results.count; i++) {
        PUSH(b->job, &returned, results.items[i]);
        complete &= results.items[i] != NULL;
    }
    graph_return(body->graph, listed(&returned));
    attribute attributes[] = {{"body", ATTR_GRAPH, .graph = body->graph},
                              {"rows", ONNCC_ATTR_INT, .integer = rows}};
    return complete ? build_control(b, "loop", listed(&inputs), attributes, 2) : NULL;
}

onncc_node *counted_loop(builder *b, builder *body, int64_t trips, onncc_values initial,
                         onncc_values results)
{
    value *always = scalar(b, ONNCC_BOOL, 1);
    return build_loop(b, body, scalar_int(b, trips), always, initial, always, results, trips);
}

static bool is_true(const value *x)
{
    return x && x->constant && onncc_type_elements(&x->type) == 1 && constant_int(x, 0);
}

/* Inside the body the condition is always true, or the body would not be running. */
static operand *run_body(lowering *l, builder *b, const onncc_graph *body, value *index,
                         const operand *carried)
{
    operand *arguments = NEW_ARRAY(l->job, operand, body->inputs.count);
    value *given[] = {index, scalar(b, ONNCC_BOOL, 1)};
    for (size_t i = 0; i < COUNT_OF(given); i++)
        arguments[i].tensor =
            body->inputs.items[i]->type.rank == 1 ? flatten(b, given[i]) : given[i];
    for (size_t i = 2; i < body->inputs.count; i++)
        arguments[i] = carried[i - 2];
    return lower_graph(l, b, body, arguments);
}

static bool loop_at_run_time(lowering *l, const onncc_graph *source, builder *body)
{
    builder *b = l->b;
    size_t carried = l->input_count - 2;
    size_t count = l->node->output_count;
    value_list initial = {0};
    value_list results = {0};
    int64_t rows = 0;
    if (!fixed_tensors(l, l->operands + 2, carried, &initial) ||
        (count > carried && (!l->in[0] || !known_int(l, l->in[0], "the trip count", &rows))))
        return false;
    value *index = graph_add_input(body->graph, &(onncc_type){.dtype = ONNCC_I64}, NULL);
    operand *arguments = NEW_ARRAY(l->job, operand, carried);
    for (size_t i = 0; i < carried; i++)
        arguments[i].tensor = graph_add_input(body->graph, &initial.items[i]->type, NULL);
    if (!fixed_tensors(l, run_body(l, body, source, index, arguments), 1 + count, &results))
        return false;
    value *go = l->in[1] ? l->in[1] : scalar(b, ONNCC_BOOL, 1);
    /* The definition ignores the body's condition when the node has none, but runtimes obey it. */
    value *go_on = results.items[0];
    bool may_stop = !is_true(go) || !is_true(go_on);
    for (size_t i = carried; may_stop && i < count; i++)
        if ((double)rows * (double)onncc_type_bytes(&results.items[1 + i]->type) >
            MAX_SPECULATIVE_BYTES)
            return false;
    const onncc_node *loop =
        build_loop(b, body, l->in[0] ? l->in[0] : scalar_int(b, INT64_MAX), go, listed(&initial),
                   go_on, (onncc_values){count, results.items + 1}, rows > 0 ? rows : 0);
    take_outputs(l, loop, 1);
    for (size_t i = carried; loop && i < count && may_stop; i++)
        l->results[i].length = loop->outputs[0];
    return loop != NULL;
}

static void unroll(lowering *l, const onncc_graph *body)
{
    size_t carried = l->input_count - 2;
    size_t count = l->node->output_count;
    int64_t trips = INT64_MAX;
    int64_t go = 1;
    if ((l->in[0] && !known_int(l, l->in[0], "the trip count", &trips)) ||
        (l->in[1] && !known_int(l, l->in[1], "the condition", &go)))
        return;
    value_list *rows = NEW_ARRAY(l->job, value_list, count);
    const operand *state = l->operands + 2;
    for (int64_t trip = 0; go && trip < trips; trip++) {
        if (trip == MAX_UNROLLED_TRIPS) {
            UNSUPPORTED(l, "the loop changes shapes, and runs too often to unroll: over %d times",
                        MAX_UNROLLED_TRIPS);
            return;
        }
        const operand *results = run_body(l, l->b, body, scalar_int(l->b, trip), state);
        const char *what = count > carried
                               ? "the number of rows, which no trip count bounds usefully,"
                               : "the number of trips of a loop that changes shapes";
        if (!results || !results[0].tensor || !known_int(l, results[0].tensor, what, &go))
            return;
        state = results + 1;
        for (size_t i = carried; i < count; i++)
            if (!fixed_tensors(l, &state[i], 1, &rows[i]))
                return;
    }
    for (size_t i = 0; i < count; i++)
        l->results[i] = i < carried ? state[i] : (operand){.tensor = stack(l, listed(&rows[i]), 0)};
}

static value *lower_loop(lowering *l)
{
    if (l->input_count < 2 || l->node->output_count < l->input_count - 2)
        return REFUSE(l, "it has fewer outputs than carried values");
    const onncc_graph *source = subgraph(l, "body", l->input_count, 1 + l->node->output_count);
    if (!source)
        return NULL;
    checkpoint before = checkpoint_take(l->job);
    builder body = subgraph_builder(l->b);
    if (loop_at_run_time(l, source, &body))
        return NULL;
    graph_clear(body.graph);
    if (checkpoint_has_since(l->job, &before, MODEL_OPERATOR))
        return NULL;
    checkpoint_forget_errors(l->job, &before);
    unroll(l, source);
    return NULL;
}

static int64_t item_or_zero(const lowering *l, const char *name, size_t index)
{
    onncc_ints list = attr_ints(l, name);
    return index < list.count ? list.items[index] : 0;
}

/* The input with its scanned axis first, in the order in which the trips take it. */
static value *scanned_input(lowering *l, value *x, size_t index)
{
    int axis = axis_in(l, item_or_zero(l, "scan_input_axes", index), rank_of(x));
    x = axis < 0 ? NULL : move_axis(l->b, x, axis, 0);
    bool backwards = item_or_zero(l, l->opset < 9 ? "directions" : "scan_input_directions", index);
    return backwards ? flip(l->b, x, 0) : x;
}

static value *scanned_output(lowering *l, value *rows, size_t index)
{
    int axis = axis_in(l, item_or_zero(l, "scan_output_axes", index), rank_of(rows));
    if (item_or_zero(l, "scan_output_directions", index))
        rows = flip(l->b, rows, 0);
    return axis < 0 ? NULL : move_axis(l->b, rows, 0, axis);
}

static bool scan(lowering *l, const onncc_graph *source, onncc_values inputs, size_t states,
                 value **outputs)
{
    builder body = subgraph_builder(l->b);
    value *index = graph_add_input(body.graph, &(onncc_type){.dtype = ONNCC_I64}, NULL);
    operand *arguments = NEW_ARRAY(l->job, operand, inputs.count);
    int64_t trips = -1;
    for (size_t i = 0; i < inputs.count; i++) {
        value *x = i < states || !inputs.items[i] ? inputs.items[i]
                                                  : scanned_input(l, inputs.items[i], i - states);
        if (!x || (i > states && !in_range(l, "a scanned length", dim(x, 0), trips, trips)))
            return false;
        trips = i == states ? dim(x, 0) : trips;
        arguments[i].tensor =
            i < states ? graph_add_input(body.graph, &x->type, NULL) : gather(&body, x, index, 0);
    }
    value_list results = {0};
    if (!fixed_tensors(l, lower_graph(l, &body, source, arguments), l->node->output_count,
                       &results))
        return false;
    const onncc_node *loop =
        counted_loop(l->b, &body, trips, (onncc_values){states, inputs.items}, listed(&results));
    for (size_t i = 0; loop && i < results.count; i++)
        outputs[i] =
            i < states ? loop->outputs[1 + i] : scanned_output(l, loop->outputs[1 + i], i - states);
    return loop != NULL;
}

/* Opset 8 scans each item of a batch. */
static void scan_batch(lowering *l, const onncc_graph *source, onncc_values inputs, size_t states)
{
    size_t count = l->node->output_count;
    value_list *rows = NEW_ARRAY(l->job, value_list, count);
    value **items = NEW_ARRAY(l->job, value *, inputs.count);
    value **outputs = NEW_ARRAY(l->job, value *, count);
    for (int64_t item = 0; item < dim(inputs.items[0], 0); item++) {
        for (size_t i = 0; i < inputs.count; i++)
            items[i] = gather(l->b, inputs.items[i], scalar_int(l->b, item), 0);
        if (!scan(l, source, (onncc_values){inputs.count, items}, states, outputs))
            return;
        for (size_t i = 0; i < count; i++)
            PUSH(l->job, &rows[i], outputs[i]);
    }
    for (size_t i = 0; i < count; i++)
        l->results[i].tensor = stack(l, listed(&rows[i]), 0);
}

static value *lower_scan(lowering *l)
{
    size_t skipped = l->opset < 9 && l->input_count;
    value_list inputs = {0};
    int64_t scanned = attr_int(l, "num_scan_inputs", 0);
    if (skipped && l->in[0])
        return UNSUPPORTED(l, "Scan in opset 8 cannot take sequence lengths");
    if (!fixed_tensors(l, l->operands + skipped, l->input_count - skipped, &inputs) ||
        !in_range(l, "num_scan_inputs", scanned, 1, (int64_t)inputs.count) || !inputs.items)
        return NULL;
    size_t states = inputs.count - (size_t)scanned;
    const onncc_graph *source = subgraph(l, "body", inputs.count, l->node->output_count);
    value **outputs = NEW_ARRAY(l->job, value *, l->node->output_count);
    if (source && skipped)
        scan_batch(l, source, listed(&inputs), states);
    else if (source && scan(l, source, listed(&inputs), states, outputs))
        for (size_t i = 0; i < l->node->output_count; i++)
            l->results[i].tensor = outputs[i];
    return NULL;
}

/* clang-format off */
const rule control_rules[] = {
    {"If",   1, 1,        VARIADIC, lower_if,   .attributes = "g:then_branch g:else_branch"},
    {"Loop", 0, VARIADIC, VARIADIC, lower_loop, "g:body", .traits = ANY_OPERANDS},
    {"Scan", 0, VARIADIC, VARIADIC, lower_scan, "g:body i:num_scan_inputs I:directions I:scan_input_axes "
     "I:scan_input_directions I:scan_output_axes I:scan_output_directions", .traits = ANY_OPERANDS},
    {0},
};
/* clang-format on */
