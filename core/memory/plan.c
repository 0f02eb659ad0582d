#include "memory/plan.h"

#include "memory/share.h"
#include "onncc/plugin.h"
#include "support/text.h"

/* Enough for any element, and for a small constant that is not worth a cache line. */
enum { LEAST_ALIGNMENT = 8 };

typedef struct {
    onncc_job *job;
    memory_plan *plan;
    table placed; /* a blob's address, or a small one's hash -> the first constant that holds it */
    bool is_far;  /* which constants it is placing */
} weight_planner;

/* Rescalings repeat the same few numbers, and so do the bands of a split layer. */
static const char *identity_of_data(onncc_job *job, const onncc_value *constant)
{
    onncc_bytes data = {constant->constant->data, onncc_type_bytes(&constant->type)};
    return data.size <= 64 ? onncc_format(job, "%s", sha256_of(&data, 1).hex)
                           : onncc_format(job, "%p", (void *)constant->constant);
}

static void place_constant(weight_planner *p, onncc_value *constant)
{
    memory_plan *plan = p->plan;
    const char *key = identity_of_data(p->job, constant);
    const onncc_value *twin = table_get(&p->placed, key);
    if (twin) {
        plan->places[constant->id] = plan->places[twin->id];
        return;
    }
    size_t bytes = onncc_type_bytes(&constant->type);
    size_t alignment = p->job->memories->alignment;
    size_t *used = p->is_far ? &plan->far_weight_bytes : &plan->weight_bytes;
    size_t offset = align_up(*used, bytes >= alignment ? alignment : LEAST_ALIGNMENT);
    plan->places[constant->id] = (placement){IN_WEIGHTS, constant->level, offset};
    plan->far_weight_level = constant->level;
    *used = offset + bytes;
    table_put(p->job, &p->placed, key, constant);
    PUSH(p->job, &plan->weights, constant);
}

static void place_constants(weight_planner *p, const onncc_graph *graph)
{
    for (const onncc_node *node = graph->first; node; node = node->next) {
        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i].value->constant && !!node->inputs[i].value->level == p->is_far &&
                !p->plan->places[node->inputs[i].value->id].space)
                place_constant(p, node->inputs[i].value);
        for (size_t i = 0; i < node->attributes.count; i++)
            if (attribute_graph(&node->attributes.items[i]))
                place_constants(p, node->attributes.items[i].graph);
    }
}

const char *allocation_name(const allocation *a)
{
    return !a->owner            ? node_label(a->user)
           : a->owner->name     ? a->owner->name
           : a->owner->producer ? node_label(a->owner->producer)
                                : "loop state";
}

const char *allocation_label(onncc_job *job, const allocation *a)
{
    return a->owner
               ? onncc_format(job, "\"%s\" %s", allocation_name(a), type_text(job, &a->owner->type))
               : onncc_format(job, "the scratch of \"%s\"", allocation_name(a));
}

size_t *plan_loads(onncc_job *job, const memory_plan *plan, size_t level)
{
    size_t end = last_time(job);
    size_t *loads = NEW_ARRAY(job, size_t, end + 2);
    for (size_t i = 0; i < plan->allocations.count; i++) {
        const allocation *a = &plan->allocations.items[i];
        if (a->place.number == level) {
            loads[a->life.start] += a->size;
            loads[a->life.end + 1] -= a->size;
        }
    }
    for (size_t time = 1; time <= end; time++)
        loads[time] += loads[time - 1];
    return loads;
}

size_t plan_port_bytes(const onncc_job *job)
{
    const onncc_graph *graph = job->module->graph;
    size_t total = 0;
    for (size_t i = 0; i < graph->inputs.count; i++)
        total += onncc_type_bytes(&graph->inputs.items[i]->type);
    for (size_t i = 0; i < graph_result_count(graph); i++)
        total += onncc_type_bytes(&graph_result(graph, i)->type);
    return total;
}

size_t plan_fixed_bytes(const onncc_job *job, const memory_plan *plan)
{
    return job->memories->code_bytes +
           (job->memories->holds_everything ? plan->weight_bytes + plan_port_bytes(job) : 0);
}

size_t plan_main_bytes(const onncc_job *job, const memory_plan *plan)
{
    return plan_fixed_bytes(job, plan) + plan->level_bytes[0];
}

size_t plan_arena_room(const onncc_job *job, const memory_plan *plan)
{
    const memory_system *memories = job->memories;
    size_t capacity = memories->levels.items[0].capacity;
    size_t fixed = plan_fixed_bytes(job, plan);
    size_t room = fixed < capacity ? capacity - fixed : 0;
    return room < memories->arena_limit ? room : memories->arena_limit;
}

static void *compute_plan(onncc_job *job)
{
    memory_plan *plan = NEW(job, memory_plan);
    plan->places = NEW_ARRAY(job, placement, job->module->value_count);
    plan->scratch = NEW_ARRAY(job, placement, job->module->node_count);
    for (int is_far = 0; is_far < 2; is_far++)
        place_constants(&(weight_planner){job, plan, .is_far = is_far}, job->module->graph);
    share_memory(job, plan);
    place_allocations(job, plan);
    for (size_t id = 0; id < job->module->value_count; id++) {
        placement *place = &plan->places[id];
        if (place->space == IN_ARENA) {
            size_t within = place->offset;
            *place = plan->allocations.items[place->number].place;
            place->offset += within;
        }
    }
    for (size_t i = 0; i < plan->allocations.count; i++) {
        const allocation *a = &plan->allocations.items[i];
        if (a->user)
            plan->scratch[a->user->id] = a->place;
        if (job->verbosity >= 2)
            onncc_report(job, INFO_ALLOCATION, NULL, "%s %zu to %zu, steps %zu to %zu: %s",
                         job->memories->levels.items[a->place.number].name, a->place.offset,
                         a->place.offset + a->size, a->life.start, a->life.end,
                         allocation_label(job, a));
    }
    return plan;
}

const analysis arena_analysis = {"arena", "liveness", compute_plan};

const memory_plan *plan_afresh(onncc_job *job)
{
    analyses_forget(job);
    analyses_require(job, "arena");
    return analysis_result(job, "arena");
}

size_t onncc_job_arena_bytes(const onncc_job *job)
{
    const memory_plan *plan = analysis_result(job, "arena");
    return plan ? plan->arena_bytes : 0;
}

size_t onncc_value_offset(const onncc_job *job, const onncc_value *value)
{
    const memory_plan *plan = analysis_result(job, "arena");
    return plan ? plan->places[value->id].offset : 0;
}
