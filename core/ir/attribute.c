/* Nodes' attributes. */
#include "ir/ir.h"
#include "support/text.h"

void node_add_attribute(onncc_node *node, attribute added)
{
    if (added.kind == ATTR_GRAPH)
        added.graph->parent = node;
    else if (added.kind == ATTR_TENSOR)
        added.tensor->use_count++;
    PUSH(node->graph->job, &node->attributes, added);
}

const attribute *attribute_find(const attribute_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i].name, name))
            return &list->items[i];
    return NULL;
}

static const attribute *find_kind(const onncc_node *node, const char *name, int kind)
{
    const attribute *attr = attribute_find(&node->attributes, name);
    return attr && attr->kind == kind ? attr : NULL;
}

int64_t onncc_node_int(const onncc_node *node, const char *name, int64_t fallback)
{
    const attribute *attr = find_kind(node, name, ONNCC_ATTR_INT);
    return attr ? attr->integer : fallback;
}

double onncc_node_real(const onncc_node *node, const char *name, double fallback)
{
    const attribute *attr = find_kind(node, name, ONNCC_ATTR_REAL);
    return attr ? attr->real : fallback;
}

const char *onncc_node_text(const onncc_node *node, const char *name, const char *fallback)
{
    const attribute *attr = find_kind(node, name, ONNCC_ATTR_TEXT);
    return attr ? attr->text : fallback;
}

onncc_ints onncc_node_ints(const onncc_node *node, const char *name)
{
    const attribute *attr = find_kind(node, name, ONNCC_ATTR_INTS);
    return attr ? attr->ints : (onncc_ints){0};
}

onncc_graph *attribute_graph(const attribute *attr)
{
    return attr && attr->kind == ATTR_GRAPH ? attr->graph : NULL;
}

onncc_graph *node_graph(const onncc_node *node, const char *name)
{
    return attribute_graph(attribute_find(&node->attributes, name));
}
