#include "memory/shortage.h"

#include <stdlib.h>

#include "support/text.h"

enum { TENSORS_NAMED = 6 };

typedef struct {
    size_t time, bytes;
    const onncc_node *node; /* NULL if nothing is ever live */
} peak;

size_t demand_count(const onncc_job *job)
{
    return job->memories->levels.count + 1;
}

demand demand_at(const onncc_job *job, const memory_plan *plan, size_t index)
{
    const memory_system *memories = job->memories;
    if (index == memories->levels.count)
        return (demand){MAIN_LEVEL, 0, plan->level_bytes[0], memories->arena_limit, UNLIMITED};
    const memory_level *level = &memories->levels.items[index];
    return (demand){level->name, index,
                    index ? plan->level_bytes[index] : plan_main_bytes(job, plan), level->capacity,
                    level->most ? level->most : UNLIMITED};
}

bool plan_fits(const onncc_job *job, const memory_plan *plan)
{
    for (size_t i = 0; i < demand_count(job); i++)
        if (demand_at(job, plan, i).used > demand_at(job, plan, i).capacity)
            return false;
    return true;
}

static peak find_peak(onncc_job *job, const memory_plan *plan, size_t level)
{
    const span *order = analysis_result(job, "order");
    const size_t *loads = plan_loads(job, plan, level);
    peak found = {.bytes = loads[0]};
    ONNCC_EACH_NODE (node, job->module->graph)
        for (size_t time = order[node->id].start; time <= order[node->id].end; time++)
            if (loads[time] > found.bytes)
                found = (peak){time, loads[time], node};
    return found;
}

size_t plan_peak_bytes(onncc_job *job, const memory_plan *plan)
{
    return find_peak(job, plan, 0).bytes;
}

static int larger(const void *left, const void *right)
{
    const allocation *a = *(const allocation *const *)left;
    const allocation *b = *(const allocation *const *)right;
    return a->size != b->size ? (a->size < b->size) - (a->size > b->size) : (a > b) - (a < b);
}

static void add_live_tensors(text *cause, const memory_plan *plan, size_t level, size_t time)
{
    const allocation **live = NEW_ARRAY(cause->job, const allocation *, plan->allocations.count);
    size_t count = 0;
    for (size_t i = 0; i < plan->allocations.count; i++) {
        const allocation *a = &plan->allocations.items[i];
        if (a->place.number == level && a->size && a->life.start <= time && time <= a->life.end)
            live[count++] = a;
    }
    qsort((void *)live, count, sizeof(allocation *), larger);
    for (size_t i = 0; i < count && i < TENSORS_NAMED; i++)
        text_add(cause, "%s %s (%zu bytes)",
                 i ? "," : "; live at the peak:", allocation_label(cause->job, live[i]),
                 live[i]->size);
    if (count > TENSORS_NAMED)
        text_add(cause, " and %zu more", count - TENSORS_NAMED);
}

static bool rounds_float_input(const onncc_job *job)
{
    ONNCC_EACH_NODE (node, job->module->graph)
        if (onncc_node_is(node, "round_to") && !value_storage(node->inputs[0].value)->producer)
            return true;
    return false;
}

static const char *remedy_for(onncc_job *job, demand d)
{
    return d.used <= d.most
               ? onncc_format(job, "the smallest budget that onncc can meet is --budget %s=%zu",
                              d.name, d.used)
               : onncc_format(job,
                              "%sshrink the model: it needs %zu bytes of %s, and the chip has %zu",
                              rounds_float_input(job) ? "try --integer-io, or " : "", d.used,
                              d.name, d.most);
}

static void report_shortage(onncc_job *job, const memory_plan *plan, demand d)
{
    text cause = {.job = job};
    text_add(&cause, "the level \"%s\" has %zu bytes and is %zu short", d.name, d.capacity,
             d.used - d.capacity);
    if (d.level == 0 && d.used > plan->level_bytes[0])
        text_add(&cause, "; %sweights, inputs and outputs take %zu",
                 job->memories->code_bytes ? "code, " : "", d.used - plan->level_bytes[0]);
    else if (d.level && d.level == plan->far_weight_level)
        text_add(&cause, "; weights take %zu", plan->far_weight_bytes);
    peak fullest = find_peak(job, plan, d.level);
    add_live_tensors(&cause, plan, d.level, fullest.time);
    onncc_report(job, with_remedy(job, MEMORY_BUDGET, remedy_for(job, d)), fullest.node, "%s",
                 text_string(&cause));
}

void report_shortages(onncc_job *job, const memory_plan *plan)
{
    for (size_t i = 0; i < demand_count(job); i++) {
        demand d = demand_at(job, plan, i);
        if (d.used > d.capacity)
            report_shortage(job, plan, d);
    }
}
