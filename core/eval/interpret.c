#include "eval/interpret.h"

#include <string.h>

#include "eval/call.h"

typedef struct {
    blob *data;
    size_t reads; /* by nodes of the value's own graph, since it was computed */
} slot;

typedef struct {
    onncc_job *job;
    slot *slots; /* by value */
    observer watch;
} machine;

static void *data_of(const onncc_value *value, void *context)
{
    const machine *m = context;
    return (value->constant ? value->constant : m->slots[value->id].data)->data;
}

static void *define(machine *m, const onncc_value *value)
{
    slot *own = &m->slots[value->id];
    own->reads = 0;
    if (!own->data)
        own->data = blob_new(m->job, onncc_type_bytes(&value->type));
    return own->data->data;
}

static void assign(machine *m, const onncc_value *to, const onncc_value *from)
{
    memcpy(define(m, to), data_of(from, m), onncc_type_bytes(&to->type));
}

/* Reads by subgraphs and returns are not counted, so those values stay until the end. */
static void release_inputs(machine *m, const onncc_node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const onncc_value *input = node->inputs[i].value;
        slot *own = &m->slots[input->id];
        if (input->graph == node->graph && ++own->reads == input->use_count) {
            blob_release(m->job, own->data);
            own->data = NULL;
        }
    }
}

static bool is_true(machine *m, const onncc_value *condition)
{
    return *(const uint8_t *)data_of(condition, m) != 0;
}

static bool run_graph(machine *m, const onncc_graph *graph);

static bool run_if(machine *m, const onncc_node *node)
{
    const onncc_graph *branch =
        node_graph(node, is_true(m, node->inputs[0].value) ? "then" : "else");
    if (!run_graph(m, branch))
        return false;
    for (size_t i = 0; i < node->output_count; i++)
        assign(m, node->outputs[i], graph_result(branch, i));
    return true;
}

static bool run_trip(machine *m, const onncc_node *node, const onncc_graph *body, int64_t trip)
{
    size_t first_stack = body->inputs.count;
    *(int64_t *)define(m, body->inputs.items[0]) = trip;
    for (size_t i = 1; i < first_stack; i++)
        assign(m, body->inputs.items[i], node->outputs[i]);
    if (!run_graph(m, body))
        return false;
    for (size_t i = 1; i < first_stack; i++)
        assign(m, node->outputs[i], graph_result(body, i));
    for (size_t i = first_stack; i < node->output_count; i++) {
        if (trip >= node->outputs[i]->type.dims[0])
            return FAIL(m->job, DATA_INDEX, node, "the loop runs more often than it has rows for");
        size_t row = onncc_type_bytes(&graph_result(body, i)->type);
        memcpy((char *)data_of(node->outputs[i], m) + (size_t)trip * row,
               data_of(graph_result(body, i), m), row);
    }
    return true;
}

static bool run_loop(machine *m, const onncc_node *node)
{
    const onncc_graph *body = node_graph(node, "body");
    for (size_t i = 1; i < node->output_count; i++) {
        if (i < body->inputs.count)
            assign(m, node->outputs[i], node->inputs[i + 1].value);
        else
            memset(define(m, node->outputs[i]), 0, onncc_type_bytes(&node->outputs[i]->type));
    }
    int64_t trips = *(const int64_t *)data_of(node->inputs[0].value, m);
    int64_t trip = 0;
    for (bool go = is_true(m, node->inputs[1].value); go && trip < trips; trip++) {
        if (!run_trip(m, node, body, trip))
            return false;
        go = is_true(m, graph_result(body, 0));
    }
    *(int64_t *)define(m, node->outputs[0]) = trip;
    return true;
}

static bool run_node(machine *m, const onncc_node *node)
{
    if (node->op->class == OP_CONTROL)
        return onncc_node_is(node, "if") ? run_if(m, node) : run_loop(m, node);
    if (!node->op->kernel)
        return FAIL(m->job, MODEL_OPERATOR, node, "%s is not a primitive", node->op->name);
    return kernel_run(node, data_of, m, define(m, node->outputs[0])) == K_OK ||
           FAIL(m->job, DATA_INDEX, node, "an index is out of range");
}

static bool run_graph(machine *m, const onncc_graph *graph)
{
    ONNCC_EACH_NODE (node, graph) {
        if (!run_node(m, node))
            return false;
        for (size_t i = 0; m->watch.call && !graph->parent && i < node->output_count; i++)
            m->watch.call(m->watch.context, node->outputs[i], data_of(node->outputs[i], m));
        release_inputs(m, node);
    }
    return true;
}

bool interpret(onncc_job *job, const tensor *inputs, tensor *outputs, observer watch)
{
    const onncc_graph *graph = job->module->graph;
    size_t value_count = job->module->value_count;
    blob *slots = blob_new(job, value_count * sizeof(slot));
    machine m = {job, slots->data, watch};
    for (size_t i = 0; i < graph->inputs.count; i++) {
        inputs[i].data->references++;
        m.slots[graph->inputs.items[i]->id].data = inputs[i].data;
    }
    bool ran = run_graph(&m, graph);
    for (size_t i = 0; ran && i < graph_result_count(graph); i++) {
        const onncc_value *result = graph_result(graph, i);
        outputs[i] =
            (tensor){result->type, result->constant ? result->constant : m.slots[result->id].data};
        outputs[i].data->references++;
    }
    for (size_t i = 0; i < value_count; i++)
        blob_release(job, m.slots[i].data);
    blob_release(job, slots);
    return ran;
}
