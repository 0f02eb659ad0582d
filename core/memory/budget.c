/* Meeting --budget and --optimize memory, through the pass manager's retry.
 *
 * Splitting works from estimates, and only a plan shows what it really takes. So each round splits
 * a fresh copy of the graph, and aims lower by what the last one missed. The last resort is the
 * split that --optimize memory makes, so the smallest budget that a refusal names does work. */
#include <stdlib.h>

#include "memory/passes.h"
#include "memory/plan.h"
#include "memory/split.h"
#include "passes/manager.h"
#include "passes/passes.h"
#include "support/text.h"

enum { SMALLEST = 0, MAX_AIMS = 4, TENSORS_NAMED = 6 };

typedef struct fitting {
    onncc_graph *unsplit;
    size_t unsplit_bytes;
    size_t goal; /* for the next split; UNLIMITED asks for none */
    bool is_due;
    int aims;
} fitting;

static onncc_outcome split_to_goal(onncc_job *job)
{
    fitting *f = job->memories->fitting;
    module *ir = job->module;
    if (!f || !f->is_due)
        return ONNCC_UNCHANGED;
    f->is_due = false;
    graph_clear(ir->graph);
    ir->graph = graph_copy(f->unsplit, node_inputs(f->unsplit->end));
    analyses_forget(job);
    if (f->goal != UNLIMITED && analyses_require(job, "arena") &&
        split_layers(job, f->goal) > f->goal)
        f->goal = SMALLEST;
    return ONNCC_CHANGED;
}

static int larger(const void *left, const void *right)
{
    const allocation *a = *(const allocation *const *)left;
    const allocation *b = *(const allocation *const *)right;
    return a->size != b->size ? (a->size < b->size) - (a->size > b->size) : (a > b) - (a < b);
}

static const char *live_at_peak(onncc_job *job, const memory_plan *plan, const onncc_node **where)
{
    const span *order = onncc_analysis_result(job, "order");
    const size_t *loads = plan_loads(job, plan);
    size_t peak = 0;
    ONNCC_EACH_NODE (node, job->module->graph)
        for (size_t time = order[node->id].start; time <= order[node->id].end; time++)
            if (loads[time] > loads[peak])
                peak = time, *where = node;
    const allocation **live = NEW_ARRAY(job, const allocation *, plan->allocations.count);
    size_t count = 0;
    for (const allocation *a = plan->allocations.items;
         a < plan->allocations.items + plan->allocations.count; a++)
        if (a->place.number == 0 && a->size && a->life.start <= peak && peak <= a->life.end)
            live[count++] = a;
    qsort(live, count, sizeof(const allocation *), larger);
    text names = {.job = job};
    for (size_t i = 0; i < count && i < TENSORS_NAMED; i++)
        text_add(&names, "%s%s (%zu bytes)", i ? ", " : "", allocation_label(job, live[i]),
                 live[i]->size);
    if (count > TENSORS_NAMED)
        text_add(&names, " and %zu more", count - TENSORS_NAMED);
    return text_string(&names);
}

static onncc_outcome refuse(onncc_job *job, const memory_plan *plan)
{
    const memory_level *level = job->memories->levels.items;
    size_t used = plan->level_bytes[0];
    const onncc_node *where = NULL;
    const char *live = live_at_peak(job, plan, &where);
    const char *remedy =
        onncc_format(job, "the smallest budget that works is --budget %s=%zu", level->name, used);
    onncc_report(job, with_remedy(job, MEMORY_BUDGET, remedy), where,
                 "the level \"%s\" has %zu bytes and is %zu short; live at the peak: %s",
                 level->name, level->capacity, used - level->capacity, live);
    return ONNCC_FAILED;
}

static onncc_outcome retry_with(fitting *f, size_t goal)
{
    f->goal = goal;
    f->is_due = true;
    return ONNCC_RETRY;
}

static onncc_outcome meet_budget(onncc_job *job)
{
    memory_system *memories = job->memories;
    size_t capacity = memories->levels.items[0].capacity;
    bool wants_least = text_equal(job_setting(job, "optimize"), "memory");
    if ((capacity == UNLIMITED && !wants_least) || !analyses_require(job, "arena"))
        return ONNCC_UNCHANGED;
    const memory_plan *plan = onncc_analysis_result(job, "arena");
    size_t used = plan->level_bytes[0];
    fitting *f = memories->fitting;
    if (!f && used > (wants_least ? 0 : capacity)) {
        const onncc_graph *graph = job->module->graph;
        f = memories->fitting = NEW(job, fitting);
        *f = (fitting){graph_copy(graph, node_inputs(graph->end)), .unsplit_bytes = used};
        return retry_with(f, wants_least ? SMALLEST : capacity);
    }
    if (f && f->goal != UNLIMITED && f->goal != SMALLEST && used > capacity) {
        size_t missed = used - capacity > capacity / 64 ? used - capacity : capacity / 64;
        return retry_with(f,
                          ++f->aims < MAX_AIMS && missed < f->goal ? f->goal - missed : SMALLEST);
    }
    if (f && f->goal == SMALLEST && used >= f->unsplit_bytes)
        return retry_with(f, UNLIMITED);
    return used <= capacity ? ONNCC_UNCHANGED : refuse(job, plan);
}

const onncc_pass split_layers_pass = PASS("split-layers", .on_module = split_to_goal);
const onncc_pass meet_budget_pass = PASS("meet-budget", .on_module = meet_budget);
