/* Copying a graph, for an experiment that must leave the original as it is. */
#include "ir/ir.h"

static onncc_graph *copy_nodes(const onncc_graph *source, onncc_value **copies);

static void copy_value(onncc_value *copy, const onncc_value *source, onncc_value **copies)
{
    copy->type = source->type;
    copy->name = source->name;
    copy->name_order = source->name_order;
    copy->encoding = source->encoding;
    copy->stands_for_f32 = source->stands_for_f32;
    copy->level = source->level;
    copies[source->id] = copy;
}

static void copy_node(onncc_graph *graph, const onncc_node *source, onncc_value **copies)
{
    onncc_value **inputs = NEW_ARRAY(graph->job, onncc_value *, source->input_count);
    for (size_t i = 0; i < source->input_count; i++) {
        onncc_value *input = source->inputs[i].value;
        inputs[i] = input->constant ? input : copies[input->id];
    }
    onncc_node *node = node_new(graph, NULL, source->op,
                                (onncc_values){source->input_count, inputs}, source->output_count);
    node->origins = source->origins;
    node->assignment = source->assignment;
    for (size_t i = 0; i < source->attributes.count; i++) {
        attribute attr = source->attributes.items[i];
        if (attribute_graph(&attr))
            attr.graph = copy_nodes(attr.graph, copies);
        node_add_attribute(node, attr);
    }
    for (size_t i = 0; i < source->output_count; i++)
        copy_value(node->outputs[i], source->outputs[i], copies);
}

static onncc_graph *copy_nodes(const onncc_graph *source, onncc_value **copies)
{
    onncc_graph *graph = graph_new(source->job);
    for (size_t i = 0; i < source->inputs.count; i++) {
        const onncc_value *input = source->inputs.items[i];
        copy_value(graph_add_input(graph, &input->type, NULL), input, copies);
    }
    for (const onncc_node *node = source->first; node; node = node->next)
        copy_node(graph, node, copies);
    graph->end = graph->last;
    return graph;
}

onncc_graph *graph_copy(const onncc_graph *source, onncc_values results)
{
    onncc_job *job = source->job;
    onncc_value **copies = NEW_ARRAY(job, onncc_value *, job->module->value_count);
    onncc_graph *graph = copy_nodes(source, copies);
    onncc_value **returned = NEW_ARRAY(job, onncc_value *, results.count);
    for (size_t i = 0; i < results.count; i++)
        returned[i] = copies[results.items[i]->id];
    node_remove(graph->end);
    graph_return(graph, (onncc_values){results.count, returned});
    return graph;
}
