/* The source nodes that a node stands for. */
#include "ir/ir.h"

/* A fused node is credited to at most this many source nodes, which keeps fusion linear. */
enum { MAX_ORIGINS = 64 };

const onncc_origin *onncc_node_origin(const onncc_node *node, size_t index)
{
    return index < node->origins.count ? node->origins.items[index] : NULL;
}

const char *node_label(const onncc_node *node)
{
    return node->origins.count ? node->origins.items[0]->name : node->op->name;
}

origin_list origins_of(onncc_job *job, onncc_origin origin)
{
    return origins_at(job, (placed_origin){.origin = origin});
}

origin_list origins_at(onncc_job *job, placed_origin origin)
{
    origin_list list = {1, NEW(job, const onncc_origin *)};
    list.items[0] = memory_copy(job, &origin, sizeof origin);
    return list;
}

/* The nodes of one NNEF statement share the very string that names it, and count once. */
static void origins_add(origin_list *list, origin_list added)
{
    for (size_t i = 0; i < added.count && list->count < MAX_ORIGINS; i++) {
        size_t known = 0;
        while (known < list->count && list->items[known]->name != added.items[i]->name)
            known++;
        if (known == list->count)
            list->items[list->count++] = added.items[i];
    }
}

origin_list origins_merge(onncc_job *job, origin_list first, origin_list second)
{
    origin_list merged = {0, NEW_ARRAY(job, const onncc_origin *, first.count + second.count)};
    origins_add(&merged, first);
    origins_add(&merged, second);
    return merged;
}
