#include "passes/liveness.h"

static void number_nodes(const onncc_graph *graph, span *order, size_t *now)
{
    for (const onncc_node *node = graph->first; node; node = node->next) {
        order[node->id].start = ++*now;
        for (size_t i = 0; i < node->attributes.count; i++)
            if (attribute_graph(&node->attributes.items[i]))
                number_nodes(node->attributes.items[i].graph, order, now);
        order[node->id].end = *now;
    }
}

static void *compute_order(onncc_job *job)
{
    span *order = NEW_ARRAY(job, span, job->module->node_count);
    size_t now = 0;
    number_nodes(job->module->graph, order, &now);
    return order;
}

size_t last_time(const onncc_job *job)
{
    const span *order = analysis_result(job, "order");
    return order[job->module->graph->end->id].end;
}

/* A use inside a subgraph lasts as long as the node that holds it, because a loop comes round. */
static span life_of(const onncc_value *value, span birth, const span *order)
{
    for (const use *edge = value->first_use; edge; edge = edge->next) {
        const onncc_node *user = edge->user;
        while (user && user->graph != value->graph)
            user = user->graph->parent;
        if (user && order[user->id].end > birth.end)
            birth.end = order[user->id].end;
    }
    return birth;
}

static void measure_lives(const onncc_graph *graph, const span *order, span *lives)
{
    size_t entry = graph->parent ? order[graph->parent->id].start : 0;
    for (size_t i = 0; i < graph->inputs.count; i++)
        lives[graph->inputs.items[i]->id] =
            life_of(graph->inputs.items[i], (span){entry, entry}, order);
    ONNCC_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->output_count; i++)
            lives[node->outputs[i]->id] = life_of(node->outputs[i], order[node->id], order);
        for (size_t i = 0; i < node->attributes.count; i++)
            if (attribute_graph(&node->attributes.items[i]))
                measure_lives(node->attributes.items[i].graph, order, lives);
    }
}

static void *compute_liveness(onncc_job *job)
{
    span *lives = NEW_ARRAY(job, span, job->module->value_count);
    measure_lives(job->module->graph, analysis_result(job, "order"), lives);
    return lives;
}

const analysis order_analysis = {"order", NULL, compute_order};
const analysis liveness_analysis = {"liveness", "order", compute_liveness};

/* The two latest ends among the values defined so far. */
typedef struct {
    size_t latest, second;
} deadlines;

static void note_values(deadlines *ends, onncc_value *const *values, size_t count,
                        const span *lives)
{
    for (size_t i = 0; i < count; i++) {
        size_t end = lives[values[i]->id].end;
        if (end > ends->latest)
            *ends = (deadlines){end, ends->latest};
        else if (end > ends->second)
            ends->second = end;
    }
}

void find_regions(onncc_job *job, const onncc_graph *graph, region_list *regions)
{
    const span *order = analysis_result(job, "order");
    const span *lives = analysis_result(job, "liveness");
    deadlines ends = {0};
    note_values(&ends, graph->inputs.items, graph->inputs.count, lives);
    onncc_node *first = NULL;
    ONNCC_EACH_NODE (node, graph) {
        first = first ? first : node;
        note_values(&ends, node->outputs, node->output_count, lives);
        if (ends.second <= order[node->id].end || !onncc_node_next(node)) {
            PUSH(job, regions, (onncc_region){first, node});
            first = NULL;
        }
    }
}
