#include "memory/plan.h"

#include "memory/pack.h"
#include "onncc/plugin.h"
#include "support/text.h"

typedef struct {
    onncc_job *job;
    memory_plan *plan;
    const span *lives;
    VECTOR(buffer) buffers;
    value_list owners;    /* of the buffers */
    size_t *buffer_index; /* by value */
    table placed_data;    /* a blob's address -> the first constant that holds it */
} planner;

placement plan_place(const memory_plan *plan, const onncc_value *value)
{
    return plan->places[value_storage(value)->id];
}

static void place_constant(planner *p, onncc_value *constant)
{
    memory_plan *plan = p->plan;
    const char *key = onncc_format(p->job, "%p", (void *)constant->constant);
    const onncc_value *twin = table_get(&p->placed_data, key);
    if (twin) {
        plan->places[constant->id] = plan->places[twin->id];
        return;
    }
    size_t bytes = onncc_type_bytes(&constant->type);
    size_t offset = align_up(plan->weight_bytes, bytes >= ARENA_ALIGNMENT ? ARENA_ALIGNMENT : 8);
    plan->places[constant->id] = (placement){IN_WEIGHTS, offset};
    plan->weight_bytes = offset + bytes;
    table_put(p->job, &p->placed_data, key, constant);
    PUSH(p->job, &plan->weights, constant);
}

static void add_value(planner *p, onncc_value *value)
{
    const onncc_value *storage = value_storage(value);
    placement *place = &p->plan->places[storage->id];
    if (place->space == NOWHERE) {
        place->space = IN_ARENA;
        p->buffer_index[value->id] = p->buffers.count;
        PUSH(p->job, &p->owners, value);
        PUSH(p->job, &p->buffers,
             (buffer){p->lives[value->id],
                      align_up(onncc_type_bytes(&value->type), ARENA_ALIGNMENT), 0});
    } else if (place->space == IN_ARENA) {
        span *life = &p->buffers.items[p->buffer_index[storage->id]].life;
        life->end = p->lives[value->id].end > life->end ? p->lives[value->id].end : life->end;
    }
}

static void add_graph(planner *p, const onncc_graph *graph)
{
    for (size_t i = 0; i < graph->inputs.count; i++)
        add_value(p, graph->inputs.items[i]);
    for (const onncc_node *node = graph->first; node; node = node->next) {
        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i].value->constant &&
                !p->plan->places[node->inputs[i].value->id].space)
                place_constant(p, node->inputs[i].value);
        for (size_t i = 0; i < node->attributes.count; i++)
            if (attribute_graph(&node->attributes.items[i]))
                add_graph(p, node->attributes.items[i].graph);
        for (size_t i = 0; i < node->output_count; i++)
            add_value(p, node->outputs[i]);
    }
}

static void log_buffer(const planner *p, size_t index)
{
    const buffer *placed = &p->buffers.items[index];
    const onncc_value *owner = p->owners.items[index];
    onncc_report(p->job, INFO_ALLOCATION, NULL, "arena %zu to %zu, steps %zu to %zu: %s %s",
                 placed->offset, placed->offset + placed->size, placed->life.start,
                 placed->life.end,
                 owner->name       ? owner->name
                 : owner->producer ? node_label(owner->producer)
                                   : "loop state",
                 type_text(p->job, &owner->type));
}

static void *compute_plan(onncc_job *job)
{
    const onncc_graph *graph = job->module->graph;
    memory_plan *plan = NEW(job, memory_plan);
    plan->places = NEW_ARRAY(job, placement, job->module->value_count);
    for (size_t i = 0; i < graph_result_count(graph); i++)
        if (value_storage(graph_result(graph, i))->producer)
            plan->places[value_storage(graph_result(graph, i))->id] = (placement){IN_OUTPUT, i};
    for (size_t i = 0; i < graph->inputs.count; i++)
        plan->places[graph->inputs.items[i]->id] = (placement){IN_INPUT, i};
    planner p = {.job = job,
                 .plan = plan,
                 .lives = onncc_analysis_result(job, "liveness"),
                 .buffer_index = NEW_ARRAY(job, size_t, job->module->value_count)};
    add_graph(&p, graph);
    plan->arena_bytes = pack_buffers(job, p.buffers.items, p.buffers.count, 0);
    for (size_t i = 0; i < p.buffers.count; i++) {
        plan->places[p.owners.items[i]->id].offset = p.buffers.items[i].offset;
        if (job->verbosity >= 2)
            log_buffer(&p, i);
    }
    return plan;
}

const onncc_analysis arena_analysis = {sizeof(onncc_analysis), "arena", "liveness", compute_plan};

size_t onncc_job_arena_bytes(const onncc_job *job)
{
    const memory_plan *plan = onncc_analysis_result(job, "arena");
    return plan ? plan->arena_bytes : 0;
}
