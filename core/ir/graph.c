/* Making, linking and unlinking graphs, nodes and values. */
#include "ir/ir.h"
#include "support/text.h"

void module_start(onncc_job *job)
{
    job->module = NEW(job, module);
    job->module->declarations.job = job->module->definitions.job = job;
    op_table_fill(job);
}

void module_add_function(onncc_job *job, function *added)
{
    for (size_t i = 0; i < added->defaults.count; i++)
        if (added->defaults.items[i].kind == ATTR_TENSOR)
            added->defaults.items[i].tensor->use_count++;
    PUSH(job, &job->module->functions, added);
    table_put(job, &job->module->functions_by_name, added->name, added);
}

void module_release_constants(onncc_job *job, size_t first)
{
    module *ir = job->module;
    size_t kept = first;
    for (size_t i = first; i < ir->constants.count; i++) {
        onncc_value *value = ir->constants.items[i];
        if (value->use_count) {
            ir->constants.items[kept++] = value;
        } else {
            blob_release(job, value->constant);
            value->constant = NULL;
        }
    }
    ir->constants.count = kept;
}

onncc_graph *onncc_job_graph(const onncc_job *job)
{
    return job->module->graph;
}

/* Values */

static onncc_value *value_new(onncc_job *job, onncc_graph *graph)
{
    onncc_value *value = NEW(job, onncc_value);
    value->id = job->module->value_count++;
    value->graph = graph;
    return value;
}

onncc_value *constant_new(onncc_job *job, const onncc_type *type, blob *data)
{
    onncc_value *value = value_new(job, NULL);
    value->type = *type;
    value->constant = data;
    PUSH(job, &job->module->constants, value);
    return value;
}

onncc_value *constant_zeros(onncc_job *job, const onncc_type *type)
{
    return constant_new(job, type, blob_new(job, onncc_type_bytes(type)));
}

double constant_real(const onncc_value *constant, int64_t index)
{
    /* Quantised weights come by the million. */
    if (constant->type.dtype == ONNCC_I8)
        return ((const int8_t *)constant->constant->data)[index];
    k_type type = {.dtype = (k_dtype)constant->type.dtype};
    return k_get_real(&(k_tensor){constant->constant->data, &type}, index);
}

int64_t constant_int(const onncc_value *constant, int64_t index)
{
    k_type type = {.dtype = (k_dtype)constant->type.dtype};
    k_number number = k_get(&(k_tensor){constant->constant->data, &type}, index);
    return k_convert(number, k_dtype_kind(type.dtype), K_I64).integer;
}

void constant_set_real(onncc_value *constant, int64_t index, double real)
{
    k_type type = {.dtype = (k_dtype)constant->type.dtype};
    k_set_real(&(k_tensor){constant->constant->data, &type}, index, real);
}

void constant_set_int(onncc_value *constant, int64_t index, int64_t integer)
{
    k_type type = {.dtype = (k_dtype)constant->type.dtype};
    k_number number = k_convert((k_number){.integer = integer}, K_SIGNED, type.dtype);
    k_set(&(k_tensor){constant->constant->data, &type}, index, number);
}

const onncc_type *onncc_value_type(const onncc_value *value)
{
    return &value->type;
}

const void *onncc_value_data(const onncc_value *value)
{
    return value->constant ? value->constant->data : NULL;
}

double onncc_value_element(const onncc_value *constant, int64_t index)
{
    return constant_real(constant, index);
}

size_t onncc_value_use_count(const onncc_value *value)
{
    return value->use_count;
}

onncc_node *onncc_value_producer(const onncc_value *value)
{
    return value->producer;
}

onncc_node *onncc_value_only_user(const onncc_value *value)
{
    onncc_node *user = value->use_count == 1 && value->first_use ? value->first_use->user : NULL;
    return user && user->graph == value->graph && user != user->graph->end ? user : NULL;
}

void onncc_value_tap(onncc_value *value, const onncc_value *original, onncc_ints order)
{
    onncc_ints outer = original->name_order;
    bool composes = !outer.count || (order.count ? order.count == outer.count
                                                 : onncc_type_equal(&value->type, &original->type));
    if (value->name || !value->producer || !original->name || !composes)
        return;
    int64_t *composed = NEW_ARRAY(value->graph->job, int64_t, order.count);
    for (size_t i = 0; i < order.count; i++)
        composed[i] = order.items[outer.count ? (size_t)outer.items[i] : i];
    value->name = original->name;
    value->encoding = original->encoding ? original->encoding : value->encoding;
    value->name_order = order.count ? (onncc_ints){order.count, composed} : outer;
}

void onncc_value_set_note(onncc_job *job, onncc_value *value, void *note)
{
    value->note = note;
    value->noted_in = job->module->passes_started;
}

void *onncc_value_note(const onncc_job *job, const onncc_value *value)
{
    return value->noted_in == job->module->passes_started ? value->note : NULL;
}

static void use_set(use *edge, onncc_value *value)
{
    if (edge->value) {
        *(edge->previous ? &edge->previous->next : &edge->value->first_use) = edge->next;
        if (edge->next)
            edge->next->previous = edge->previous;
        edge->value->use_count--;
    }
    *edge = (use){.value = value, .user = edge->user};
    if (!value)
        return;
    edge->next = value->first_use;
    if (edge->next)
        edge->next->previous = edge;
    value->first_use = edge;
    value->use_count++;
}

const onncc_value *value_storage(const onncc_value *value)
{
    while (value->producer && value->producer->op->traits & ALIAS)
        value = value->producer->inputs[0].value;
    return value;
}

void value_replace_uses(onncc_value *old, onncc_value *replacement)
{
    while (old != replacement && old->first_use)
        use_set(old->first_use, replacement);
}

/* Graphs */

onncc_graph *graph_new(onncc_job *job)
{
    onncc_graph *graph = NEW(job, onncc_graph);
    graph->job = job;
    return graph;
}

onncc_value *graph_add_input(onncc_graph *graph, const onncc_type *type, const char *name)
{
    onncc_value *value = value_new(graph->job, graph);
    value->type = *type;
    value->name = name;
    PUSH(graph->job, &graph->inputs, value);
    return value;
}

void graph_return(onncc_graph *graph, onncc_values results)
{
    graph->end = node_new(graph, NULL, op_find(graph->job, "return"), results, 0);
}

size_t graph_result_count(const onncc_graph *graph)
{
    return graph->end->input_count;
}

onncc_value *graph_result(const onncc_graph *graph, size_t index)
{
    return onncc_node_input(graph->end, index);
}

void graph_clear(onncc_graph *graph)
{
    while (graph->last)
        node_remove(graph->last);
}

/* A removed node keeps its `next`, so a walk that stands on one can go on. */
static onncc_node *skip_removed(onncc_node *node)
{
    while (node && node->removed)
        node = node->next;
    return node && node != node->graph->end ? node : NULL;
}

onncc_node *onncc_graph_first(const onncc_graph *graph)
{
    return skip_removed(graph->first);
}

onncc_node *onncc_node_next(const onncc_node *node)
{
    return skip_removed(node->next);
}

void graph_walk(onncc_graph *graph, void (*visit)(onncc_node *node, void *context), void *context)
{
    ONNCC_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->attributes.count; i++)
            if (attribute_graph(&node->attributes.items[i]))
                graph_walk(node->attributes.items[i].graph, visit, context);
        visit(node, context);
    }
}

/* Nodes */

static void link_before(onncc_node *node, onncc_node *next)
{
    node->next = next;
    node->previous = next ? next->previous : node->graph->last;
    *(node->previous ? &node->previous->next : &node->graph->first) = node;
    *(next ? &next->previous : &node->graph->last) = node;
}

static void unlink_node(onncc_node *node)
{
    *(node->previous ? &node->previous->next : &node->graph->first) = node->next;
    *(node->next ? &node->next->previous : &node->graph->last) = node->previous;
}

void node_move_before(onncc_node *node, onncc_node *next)
{
    unlink_node(node);
    link_before(node, next);
}

onncc_node *node_new(onncc_graph *graph, onncc_node *before, const op *kind, onncc_values inputs,
                     size_t output_count)
{
    onncc_job *job = graph->job;
    onncc_node *node = NEW(job, onncc_node);
    node->op = kind;
    node->graph = graph;
    node->id = job->module->node_count++;
    node->input_count = inputs.count;
    node->inputs = NEW_ARRAY(job, use, inputs.count);
    for (size_t i = 0; i < inputs.count; i++) {
        node->inputs[i].user = node;
        use_set(&node->inputs[i], inputs.items[i]);
    }
    node->output_count = output_count;
    node->outputs = NEW_ARRAY(job, onncc_value *, output_count);
    for (size_t i = 0; i < output_count; i++) {
        node->outputs[i] = value_new(job, graph);
        node->outputs[i]->producer = node;
    }
    link_before(node, before);
    return node;
}

void node_remove(onncc_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        use_set(&node->inputs[i], NULL);
    for (size_t i = 0; i < node->attributes.count; i++) {
        const attribute *attr = &node->attributes.items[i];
        if (attr->kind == ATTR_GRAPH)
            graph_clear(attr->graph);
        else if (attr->kind == ATTR_TENSOR)
            attr->tensor->use_count--;
    }
    unlink_node(node);
    node->removed = true;
}

void onncc_node_replace(onncc_node *node, onncc_value *replacement)
{
    if (!replacement)
        return;
    onncc_value_tap(replacement, node->outputs[0], (onncc_ints){0});
    value_replace_uses(node->outputs[0], replacement);
    node_remove(node);
}

bool node_is_unused(const onncc_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i]->use_count)
            return false;
    return true;
}

void onncc_node_drop(onncc_node *node)
{
    if (node && !node->removed && node_is_unused(node))
        node_remove(node);
}

void node_set_input(onncc_node *node, size_t index, onncc_value *value)
{
    use_set(&node->inputs[index], value);
}

onncc_job *onncc_node_job(const onncc_node *node)
{
    return node->graph->job;
}

const char *onncc_node_op(const onncc_node *node)
{
    return node->op->name;
}

bool onncc_node_is(const onncc_node *node, const char *name)
{
    return node && text_equal(node->op->name, name);
}

size_t onncc_node_input_count(const onncc_node *node)
{
    return node->input_count;
}

onncc_value *onncc_node_input(const onncc_node *node, size_t index)
{
    return index < node->input_count ? node->inputs[index].value : NULL;
}

onncc_value *onncc_node_output(const onncc_node *node, size_t index)
{
    return index < node->output_count ? node->outputs[index] : NULL;
}

onncc_values node_inputs(const onncc_node *node)
{
    onncc_value **items = NEW_ARRAY(node->graph->job, onncc_value *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        items[i] = node->inputs[i].value;
    return (onncc_values){node->input_count, items};
}

const onncc_type *input_type(const onncc_node *node, size_t index)
{
    return &node->inputs[index].value->type;
}

const onncc_type *output_type(const onncc_node *node)
{
    return &node->outputs[0]->type;
}
