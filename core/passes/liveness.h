/* When things happen. Time counts nodes in the order in which they run, with a node's subgraphs
 * between its start and its end. */
#ifndef CORE_PASSES_LIVENESS_H
#define CORE_PASSES_LIVENESS_H

#include "ir/ir.h"
#include "passes/manager.h"

/* Whether the node does any work when a bundle runs. */
static inline bool is_layer(const onncc_node *node)
{
    return !(node->op->traits & (ALIAS | NO_CODE));
}

/* Both ends are included. */
typedef struct {
    size_t start, end;
} span;

/* "order" gives a span for each node's id, and "liveness" one for each value's. */
extern const analysis order_analysis, liveness_analysis;

/* When the main graph returns. Needs "order". */
size_t last_time(const onncc_job *job);

typedef VECTOR(onncc_region) region_list;

/* Cuts a graph wherever at most one of its tensors is live. Needs "liveness". */
void find_regions(onncc_job *job, const onncc_graph *graph, region_list *regions);

#endif
