/* Meeting --budget and --optimize memory, through the pass manager's retry.
 *
 * Splitting works from estimates and packing by a search, so a plan that aims at one budget can be
 * luckier than one that aims at a larger. Whether a budget is met is therefore decided by a survey
 * of plans that do not depend on it: the unsplit graph, a few of the lowest splits, and the best of
 * those packed harder. The lowest of them is the figure that a refusal names. Only a budget that is
 * known to be met is then aimed at, to find a plan with less splitting.
 *
 * Each round splits a fresh copy of the graph. */
#include <stdio.h>
#include <fcntl.h>
#include <unistd.h>
#include <stdlib.h>

#include "memory/passes.h"
#include "memory/plan.h"
#include "memory/split.h"
#include "memory/timeline.h"
#include "passes/manager.h"
#include "passes/passes.h"
#include "support/text.h"

/* With the unsplit round, the survey's first and the last, the aims stay within MAX_ROUNDS. */
enum { MAX_AIMS = 4, TENSORS_NAMED = 6 };

static const split_style surveyed[] = {NEAR_LOWEST, FEWEST_BANDS, MOST_BANDS};

typedef struct {
    size_t goal; /* UNLIMITED leaves the graph unsplit */
    split_style style;
} recipe;

typedef struct fitting {
    onncc_graph *unsplit;
    enum { SURVEYING, AIMING, SETTLED } stage;
    size_t rounds; /* of this stage */
    recipe current, best;
    size_t best_bytes;
    bool is_due;
} fitting;

/* The plan as if the main level had this capacity, which says how hard to pack it. */
static const memory_plan *plan_for(onncc_job *job, size_t capacity)
{
    memory_level *level = job->memories->levels.items;
    size_t real = level->capacity;
    level->capacity = capacity;
    analyses_forget(job);
    analyses_require(job, "arena");
    level->capacity = real;
    return onncc_analysis_result(job, "arena");
}

static size_t peak_time(onncc_job *job, const memory_plan *plan, const onncc_node **where)
{
    const span *order = onncc_analysis_result(job, "order");
    const size_t *loads = plan_loads(job, plan);
    size_t peak = 0;
    ONNCC_EACH_NODE (node, job->module->graph)
        for (size_t time = order[node->id].start; time <= order[node->id].end; time++)
            if (loads[time] > loads[peak])
                peak = time, *where = node;
    return peak;
}

/* If this one does not fit, it is as low as any capacity would make it. */
static const memory_plan *hardest_plan(onncc_job *job, const memory_plan *plan, size_t capacity)
{
    if (plan->level_bytes[0] <= capacity)
        return plan;
    size_t bound = plan_loads(job, plan)[peak_time(job, plan, &(const onncc_node *){NULL})];
    return plan->level_bytes[0] > bound ? plan_for(job, max_size(capacity, bound)) : plan;
}

static onncc_outcome split_to_goal(onncc_job *job)
{
    fitting *f = job->memories->fitting;
    module *ir = job->module;
    if (!f || !f->is_due)
        return ONNCC_UNCHANGED;
    f->is_due = false;
    graph_clear(ir->graph);
    ir->graph = graph_copy(f->unsplit, node_inputs(f->unsplit->end));
    if (f->current.goal != UNLIMITED && plan_for(job, UNLIMITED))
        split_layers(job, f->current.goal, f->current.style);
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
    size_t peak = peak_time(job, plan, where);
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

static void warn_of_claimed_layers(onncc_job *job)
{
    size_t count = 0;
    ONNCC_EACH_NODE (node, job->module->graph)
        count += node->op->class == OP_TARGET;
    if (count)
        onncc_report(job, MEMORY_UNSPLIT, NULL,
                     "layers that the target %s runs with its own operators are not split, and "
                     "this model has %zu",
                     job->target_name, count);
}

static onncc_outcome refuse(onncc_job *job, const memory_plan *plan)
{
    const memory_level *level = job->memories->levels.items;
    size_t used = plan->level_bytes[0];
    const onncc_node *where = NULL;
    const char *live = live_at_peak(job, plan, &where);
    const char *remedy = onncc_format(
        job, "the smallest budget that onncc can meet is --budget %s=%zu", level->name, used);
    onncc_report(job, with_remedy(job, MEMORY_BUDGET, remedy), where,
                 "the level \"%s\" has %zu bytes and is %zu short; live at the peak: %s",
                 level->name, level->capacity, used - level->capacity, live);
    return ONNCC_FAILED;
}

static bool wants_least(const onncc_job *job)
{
    return text_equal(job_setting(job, "optimize"), "memory");
}

static onncc_outcome finish(onncc_job *job, const memory_plan *plan, size_t capacity)
{
    bool fits = plan->level_bytes[0] <= capacity;
    if (!fits || wants_least(job))
        warn_of_claimed_layers(job);
    return fits ? ONNCC_UNCHANGED : refuse(job, plan);
}

static onncc_outcome retry_with(fitting *f, recipe next)
{
    f->current = next;
    f->is_due = true;
    return ONNCC_RETRY;
}

static onncc_outcome settle(fitting *f)
{
    f->stage = SETTLED;
    return retry_with(f, f->best);
}

static onncc_outcome start(onncc_job *job, const memory_plan *plan, size_t capacity)
{
    size_t used = hardest_plan(job, plan, capacity)->level_bytes[0];
    if (used <= (wants_least(job) ? 0 : capacity))
        return ONNCC_UNCHANGED;
    const onncc_graph *graph = job->module->graph;
    fitting *f = job->memories->fitting = NEW(job, fitting);
    *f = (fitting){graph_copy(graph, node_inputs(graph->end)), SURVEYING, .best = {UNLIMITED},
                   .best_bytes = used};
    return retry_with(f, (recipe){0, surveyed[0]});
}

static onncc_outcome survey(onncc_job *job, const memory_plan *plan, size_t capacity)
{
    fitting *f = job->memories->fitting;
    bool is_best = plan->level_bytes[0] < f->best_bytes;
    if (is_best) {
        f->best = f->current;
        f->best_bytes = plan->level_bytes[0];
    }
    bool fits = f->best_bytes <= capacity;
    if (fits && f->rounds == 0 && !wants_least(job)) {
        f->stage = AIMING;
        return retry_with(f, (recipe){capacity, FEWEST_BANDS});
    }
    if (!fits && ++f->rounds < COUNT_OF(surveyed))
        return retry_with(f, (recipe){0, surveyed[f->rounds]});
    return is_best ? finish(job, hardest_plan(job, plan, capacity), capacity) : settle(f);
}

/* Each aim is lower by what the last one missed. */
static onncc_outcome aim(fitting *f, size_t used, size_t capacity)
{
    if (used <= capacity)
        return ONNCC_UNCHANGED;
    size_t missed = max_size(used - capacity, capacity / 64);
    return ++f->rounds < MAX_AIMS && missed < f->current.goal
               ? retry_with(f, (recipe){f->current.goal - missed, FEWEST_BANDS})
               : settle(f);
}

static onncc_outcome meet_budget(onncc_job *job)
{
    size_t capacity = job->memories->levels.items[0].capacity;
    const memory_plan *plan =
        capacity != UNLIMITED || wants_least(job) ? plan_for(job, UNLIMITED) : NULL;
    if (!plan)
        return ONNCC_UNCHANGED;
    fitting *f = job->memories->fitting;
    if (!f)
        return start(job, plan, capacity);
    if (!access("/tmp/wtm/dbg", 0)) dprintf(open("/tmp/wtm/dbg", O_WRONLY|O_APPEND), "stage %d goal %zu style %d: %zu bound %zu allocs %zu\n", f->stage, f->current.goal, f->current.style, plan->level_bytes[0], plan_loads(job, plan)[peak_time(job, plan, &(const onncc_node *){NULL})], plan->allocations.count);
    if (f->stage == SURVEYING)
        return survey(job, plan, capacity);
    if (f->stage == AIMING)
        return aim(f, plan->level_bytes[0], capacity);
    return finish(job, hardest_plan(job, plan, capacity), capacity);
}

const onncc_pass split_layers_pass = PASS("split-layers", .on_module = split_to_goal);
const onncc_pass meet_budget_pass = PASS("meet-budget", .on_module = meet_budget);
