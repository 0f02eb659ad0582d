/* Legalisation translates the source graph, node by node, into a new graph. The source is left as
 * it is until the end, so a function's body or a loop's can be translated as often as it is needed.
 *
 * An operator's rule is also its shape rule: the builder types and folds whatever the rule builds.
 * A node that fails poisons its results, and their users are skipped without a second message. */
#include "import/legalise.h"

#include <string.h>

#include "import/legaliser.h"

enum { OLDEST_OPSET = 7, NEWEST_OPSET = 26 };
/* Rules may read this many inputs without counting them first. */
enum { PADDED_INPUTS = 9 };
/* A few rules build thousands of nodes, and a node takes the room of many items of a sequence. */
enum { NODES_PER_SOURCE_NODE = 64, ITEMS_PER_NODE = 16 };

/* One node */

static bool check_signature(lowering *l)
{
    const rule *row = l->row;
    if (l->input_count > row->max_inputs || l->node->output_count > row->max_outputs ||
        l->node->output_count == 0)
        return FAIL(l->job, MODEL_INVALID, l->node, "%s cannot have %zu inputs and %zu outputs",
                    row->name, l->input_count, l->node->output_count);
    size_t required = row->max_inputs == VARIADIC && !(row->traits & ANY_OPERANDS) && l->input_count
                          ? l->input_count
                          : row->min_inputs;
    for (size_t i = 0; i < required; i++)
        if (!operand_is_set(&l->operands[i]))
            return FAIL(l->job, MODEL_INVALID, l->node, "input %zu is missing", i);
    for (size_t i = 0; !(row->traits & ANY_OPERANDS) && i < l->input_count; i++)
        if (l->operands[i].sequence)
            return FAIL(l->job, MODEL_INVALID, l->node, "input %zu is a sequence, not a tensor", i);
    return true;
}

static void apply_rule(lowering *l)
{
    if (!check_signature(l))
        return;
    retype_operands(l);
    value *first = l->row->lower(l);
    if (first)
        l->results[0].tensor = first;
    if (first && (l->row->traits & BROADCASTS))
        carry_broadcast_lengths(l, first);
    if (operand_is_set(&l->results[0]) && !settle_lengths(l))
        memset(l->results, 0, l->node->output_count * sizeof(operand));
}

value *lower_as(lowering *l, const char *name, int64_t opset, onncc_values inputs)
{
    lowering inner = *l;
    inner.row = table_get(&l->state->rules, onncc_format(l->job, "onnx.%s", name));
    inner.opset = opset;
    inner.input_count = inputs.count;
    inner.operands = NEW_ARRAY(l->job, operand, inputs.count + PADDED_INPUTS);
    inner.in = NEW_ARRAY(l->job, value *, inputs.count + PADDED_INPUTS);
    for (size_t i = 0; i < inputs.count; i++)
        if (!(inner.in[i] = inner.operands[i].tensor = inputs.items[i]))
            return NULL;
    return inner.row->lower(&inner);
}

static void call_function(lowering *l, const function *callee)
{
    legaliser *state = l->state;
    const onncc_graph *body = callee->body;
    for (const call_frame *open = state->frame; open; open = open->outer) {
        if (open->name == callee->name) {
            REFUSE(l, "the function %s calls itself", callee->name);
            return;
        }
    }
    if (l->input_count > body->inputs.count || l->node->output_count > graph_result_count(body)) {
        REFUSE(l, "it has more inputs or outputs than the function %s", callee->name);
        return;
    }
    operand *arguments = NEW_ARRAY(l->job, operand, body->inputs.count);
    memcpy(arguments, l->operands, l->input_count * sizeof(operand));
    call_frame frame = {&l->node->attributes, &callee->defaults, callee->name, state->frame};
    state->frame = &frame;
    operand *results = lower_graph(l, l->b, body, arguments);
    state->frame = frame.outer;
    if (results)
        memcpy(l->results, results, l->node->output_count * sizeof(operand));
}

/* A node that is compute IR already, from IR text or for a plugin's custom operator. */
static void rebuild_node(lowering *l)
{
    for (size_t i = 0; i < l->input_count; i++) {
        if (!l->in[i] || l->operands[i].length) {
            UNSUPPORTED(l, "input %zu is not a tensor of a fixed shape", i);
            return;
        }
    }
    if (l->node->op->class == OP_CONTROL)
        rebuild_control(l);
    else if (l->node->output_count != 1)
        REFUSE(l, "%s has one result", l->node->op->name);
    else
        l->results[0].tensor = rebuild(l->b, l->node, (onncc_values){l->input_count, l->in});
}

/* Inside a function, attributes may refer to those of the call. */
static const onncc_node *resolve_references(const legaliser *state, const onncc_node *node)
{
    if (!state->frame && !node->attributes.count)
        return node;
    onncc_node *resolved = memory_copy(state->job, node, sizeof *node);
    resolved->attributes = (attribute_list){0};
    for (size_t i = 0; i < node->attributes.count; i++) {
        attribute attr = node->attributes.items[i];
        const attribute *meant = attr.kind == ATTR_REFERENCE ? NULL : &attr;
        if (!meant && state->frame && !(meant = attribute_find(state->frame->given, attr.text)))
            meant = attribute_find(state->frame->defaults, attr.text);
        if (!meant || meant->kind == ATTR_REFERENCE)
            continue;
        PUSH(state->job, &resolved->attributes, *meant);
        resolved->attributes.items[resolved->attributes.count - 1].name = attr.name;
    }
    return resolved;
}

static operand operand_for(const legaliser *state, value *source)
{
    if (!source)
        return (operand){0};
    return source->constant ? (operand){.tensor = source} : state->lowered[source->id];
}

/* False if an input is poisoned or unusable. */
static bool gather_operands(lowering *l)
{
    size_t room = l->input_count > PADDED_INPUTS ? l->input_count : PADDED_INPUTS;
    l->operands = NEW_ARRAY(l->job, operand, room);
    l->in = NEW_ARRAY(l->job, value *, room);
    for (size_t i = 0; i < l->input_count; i++) {
        l->operands[i] = operand_for(l->state, l->node->inputs[i].value);
        l->in[i] = l->operands[i].tensor;
        if (l->operands[i].poisoned)
            return false;
        if (l->in[i] && !l->in[i]->type.dtype)
            return UNSUPPORTED_FALSE(l, "input %zu holds strings or complex numbers", i);
    }
    return true;
}

static void report_unknown_within(legaliser *state, const onncc_node *node);

static void report_if_unknown(onncc_node *node, void *context)
{
    legaliser *state = context;
    if (table_get(&state->job->module->functions_by_name, node->op->name))
        report_unknown_within(state, &(onncc_node){.op = node->op});
    else if (node->op->class == OP_SOURCE && !table_get(&state->rules, node->op->name))
        onncc_report(state->job,
                     text_starts_with(node->op->name, "nnef.")
                         ? with_remedy(state->job, MODEL_OPERATOR,
                                       "define it as a fragment with a body, or export without it")
                         : MODEL_OPERATOR,
                     node, "the operator %s is not supported", op_short_name(node->op->name));
}

/* A node that is skipped may hide more blockers in its subgraphs, or in the function that it calls.
 */
static void report_unknown_within(legaliser *state, const onncc_node *node)
{
    for (size_t i = 0; i < node->attributes.count; i++)
        if (attribute_graph(&node->attributes.items[i]))
            graph_walk(node->attributes.items[i].graph, report_if_unknown, state);
    const function *callee = table_get(&state->job->module->functions_by_name, node->op->name);
    if (!callee || table_get(&state->warned, callee->name) || state->depth >= MAX_NESTING)
        return;
    table_put(state->job, &state->warned, callee->name, callee);
    state->depth++;
    graph_walk(callee->body, report_if_unknown, state);
    state->depth--;
}

static bool has_meaning(lowering *l, const function *callee)
{
    const onncc_node *node = l->node;
    if (callee || node->op->class != OP_SOURCE)
        return true;
    if (!l->row) {
        report_if_unknown((onncc_node *)node, l->state);
        return false;
    }
    if (!l->row->attributes)
        return true;
    /* A function of one tensor with no attributes has always meant the same. */
    bool timeless = l->row->max_inputs == 1 && !*l->row->attributes;
    if (text_starts_with(node->op->name, "onnx.") &&
        (node->opset < (timeless ? 1 : OLDEST_OPSET) || node->opset > NEWEST_OPSET)) {
        /* Once is enough: every other node has the same opset. */
        if (!table_get(&l->state->warned, "opset"))
            onncc_report(l->job, MODEL_OPSET, node, "the model uses opset %lld, outside %d to %d",
                         (long long)node->opset, OLDEST_OPSET, NEWEST_OPSET);
        table_put(l->job, &l->state->warned, "opset", node);
        return false;
    }
    return check_attributes(l);
}

static void record_results(const lowering *l, size_t errors_before)
{
    legaliser *state = l->state;
    bool failed = job_error_count(l->job) > errors_before;
    for (size_t i = 0; i < l->node->output_count; i++) {
        const value *source = l->node->outputs[i];
        operand result = l->results[i];
        result.poisoned = failed || !operand_is_set(&result);
        state->lowered[source->id] = result;
        state->items += result.sequence ? result.sequence->count : 0;
        if (!state->depth && result.tensor && result.tensor->producer && !result.tensor->name)
            result.tensor->name = source->name;
        if (result.poisoned && source->use_count && !job_error_count(l->job))
            UNSUPPORTED(l, "output %zu cannot be computed", i);
    }
}

static void hold_results(const lowering *l, size_t uses)
{
    for (size_t i = 0; i < l->node->output_count; i++) {
        const operand *result = &l->results[i];
        if (result->tensor)
            result->tensor->use_count += uses;
        if (result->length)
            result->length->use_count += uses;
        for (size_t k = 0; result->sequence && k < result->sequence->count; k++)
            result->sequence->items[k]->use_count += uses;
    }
}

/* Folding a rule leaves a constant for each of its steps, and each may be as large as a weight. */
static void release_temporaries(const lowering *l, size_t first_constant)
{
    hold_results(l, 1);
    module_release_constants(l->job, first_constant);
    hold_results(l, (size_t)-1);
}

void legalise_node(legaliser *state, const builder *outer, const onncc_node *source)
{
    onncc_job *job = state->job;
    builder b = *outer;
    b.origins =
        state->frame ? origins_merge(job, source->origins, outer->origins) : source->origins;
    lowering l = {.job = job,
                  .state = state,
                  .b = &b,
                  .node = resolve_references(state, source),
                  .opset = source->opset,
                  .input_count = source->input_count,
                  .row = table_get(&state->rules, source->op->name),
                  .results = NEW_ARRAY(job, operand, source->output_count + MAX_FIXED_OUTPUTS)};
    const function *callee = table_get(&job->module->functions_by_name, source->op->name);
    size_t errors_before = job_error_count(job);
    size_t first_constant = job->module->constants.count;
    if (!has_meaning(&l, callee) || !gather_operands(&l))
        report_unknown_within(state, source);
    else if (callee)
        call_function(&l, callee);
    else if (source->op->class != OP_SOURCE)
        rebuild_node(&l);
    else
        apply_rule(&l);
    record_results(&l, errors_before);
    release_temporaries(&l, first_constant);
}

/* Graphs */

static operand *lower_nodes(legaliser *state, const builder *b, const onncc_graph *source,
                            const operand *arguments)
{
    for (size_t i = 0; i < source->inputs.count; i++)
        state->lowered[source->inputs.items[i]->id] = arguments[i];
    ONNCC_EACH_NODE (node, source) {
        if (state->job->module->node_count + state->items / ITEMS_PER_NODE > state->size_limit)
            return FAIL_NULL(state->job, MODEL_LIMIT, node,
                             "the operators before it expand to more than %zu nodes",
                             state->size_limit);
        legalise_node(state, b, node);
    }
    operand *results = NEW_ARRAY(state->job, operand, graph_result_count(source));
    for (size_t i = 0; i < graph_result_count(source); i++) {
        results[i] = operand_for(state, graph_result(source, i));
        if (results[i].poisoned)
            return NULL;
        if (!operand_is_set(&results[i]) || (results[i].tensor && !results[i].tensor->type.dtype))
            return FAIL_NULL(state->job, MODEL_FEATURE, source->parent,
                             "the result \"%s\" is not a tensor of numbers",
                             graph_result(source, i)->name);
    }
    return results;
}

operand *lower_graph(lowering *l, const builder *b, const onncc_graph *source,
                     const operand *arguments)
{
    legaliser *state = l->state;
    state->steps++;
    ONNCC_EACH_NODE (node, source)
        state->steps++;
    if (state->depth >= MAX_NESTING)
        return FAIL_NULL(l->job, MODEL_LIMIT, l->node,
                         "functions and subgraphs nest more than %d deep", MAX_NESTING);
    if (state->steps > state->step_limit)
        return FAIL_NULL(l->job, MODEL_LIMIT, l->node,
                         "functions and loops expand to more than %zu nodes", state->step_limit);
    state->depth++;
    operand *results = lower_nodes(state, b, source, arguments);
    state->depth--;
    return results;
}

operand *declare_inputs(legaliser *state)
{
    const onncc_graph *source = state->job->module->graph;
    operand *arguments = NEW_ARRAY(state->job, operand, source->inputs.count);
    for (size_t i = 0; i < source->inputs.count; i++) {
        const bound_input *bound = &state->inputs[i];
        const char *name = source->inputs.items[i]->name;
        table_put(state->job, &state->input_indices, name, bound);
        arguments[i].poisoned = !bound->type.dtype;
        if (bound->is_constant) {
            bound->data.data->references++;
            arguments[i].tensor = constant_new(state->job, &bound->type, bound->data.data);
        } else if (bound->type.dtype) {
            arguments[i].tensor = graph_add_input(state->graph, &bound->type, name);
        }
    }
    return arguments;
}

/* The lengths of bounded outputs follow the model's own outputs. */
static bool return_results(legaliser *state, const operand *results)
{
    onncc_job *job = state->job;
    module *ir = job->module;
    size_t count = graph_result_count(ir->graph);
    value_list values = {0};
    builder *b = &(builder){.job = job, .graph = state->graph, .fault = MODEL_INVALID};
    for (size_t i = 0; i < count; i++) {
        if (results[i].sequence)
            return FAIL(job, MODEL_FEATURE, NULL, "the output \"%s\" is a sequence, not a tensor",
                        ir->ports.items[i].name);
        output_port *port = &ir->ports.items[i];
        port->encoding = value_storage(results[i].tensor)->encoding;
        /* Retyped operators leave only the declaration to say what the output is. */
        PUSH(job, &values,
             state->retyped && port->declared ? cast(b, results[i].tensor, port->declared)
                                              : results[i].tensor);
    }
    for (size_t i = 0; i < count; i++) {
        if (!results[i].length)
            continue;
        const char *name = onncc_format(job, "%s.length", ir->ports.items[i].name);
        PUSH(job, &values, results[i].length);
        PUSH(job, &ir->ports, (output_port){name, true, i, .of_axis = results[i].length_axis});
    }
    graph_return(state->graph, (onncc_values){values.count, values.items});
    return true;
}

static void replace_source(legaliser *state)
{
    module *ir = state->job->module;
    size_t kept = 0;
    for (size_t i = 0; i < ir->input_numbers.count; i++)
        if (!state->inputs[i].is_constant)
            ir->input_numbers.items[kept++] = ir->input_numbers.items[i];
    ir->input_numbers.count = kept;
    graph_clear(ir->graph);
    for (size_t i = 0; i < ir->functions.count; i++)
        graph_clear(ir->functions.items[i]->body);
    ir->functions.count = 0;
    ir->graph = state->graph;
}

legaliser legaliser_start(onncc_job *job)
{
    module *ir = job->module;
    legaliser state = {.job = job, .inputs = bind_inputs(job)};
    state.lowered = NEW_ARRAY(job, operand, ir->value_count);
    state.step_limit = ir->node_count + MAX_EXPANDED_NODES;
    state.size_limit = NODES_PER_SOURCE_NODE * ir->node_count + WORK_LIMIT(MAX_NODES);
    state.rules = rules_by_name(job);
    return state;
}

bool legalise(onncc_job *job)
{
    module *ir = job->module;
    legaliser state = legaliser_start(job);
    checkpoint start = checkpoint_take(job);
    operand *results = NULL;
    do {
        if (state.graph)
            graph_clear(state.graph);
        checkpoint_forget_errors(job, &start);
        state.graph = graph_new(job);
        state.rebound = false;
        builder b = {.job = job, .graph = state.graph, .fault = MODEL_INVALID};
        results = lower_nodes(&state, &b, ir->graph, declare_inputs(&state));
    } while (state.rebound);
    if (!results || job_error_count(job) || !return_results(&state, results))
        return false;
    replace_source(&state);
    return true;
}
