/* Meeting --budget and --optimize memory, through the pass manager's retry.
 *
 * Splitting works from estimates and packing by a search, so a plan that aims at one budget can be
 * luckier than one that aims at a larger. Whether a budget is met is therefore decided by a survey
 * of plans that do not depend on it: the unsplit graph, a few of the lowest splits, and the best of
 * those packed harder. The lowest of them is the figure that a refusal names. Only a budget that is
 * known to be met is then aimed at, to find a plan with less splitting.
 *
 * Each round splits a fresh copy of the graph. */
#include "memory/passes.h"
#include "memory/shortage.h"
#include "memory/split.h"
#include "memory/timeline.h"
#include "passes/manager.h"
#include "passes/passes.h"
#include "support/text.h"

/* With the unsplit round, the survey's first and the last, the aims stay within MAX_ROUNDS. */
enum { MAX_AIMS = 4 };

static const split_style surveyed[] = {NEAR_LOWEST, FEWEST_BANDS, MOST_BANDS};

typedef struct {
    size_t goal; /* UNLIMITED leaves the graph unsplit */
    split_style style;
} recipe;

typedef struct fitting {
    onncc_graph *unsplit;
    split_options *options;
    enum { SURVEYING, AIMING, SETTLED } stage;
    size_t rounds; /* of this stage */
    recipe current, best;
    size_t best_bytes;
    bool best_fits;
    bool is_due;
} fitting;

/* The plan as if the main level had this room for its arena, which says how hard to pack it. */
static const memory_plan *plan_for(onncc_job *job, size_t room)
{
    memory_system *memories = job->memories;
    size_t capacity = memories->levels.items[0].capacity;
    size_t arena_limit = memories->arena_limit;
    memories->levels.items[0].capacity = UNLIMITED;
    memories->arena_limit = room;
    const memory_plan *plan = plan_afresh(job);
    memories->levels.items[0].capacity = capacity;
    memories->arena_limit = arena_limit;
    return plan;
}

/* If this one does not fit, it is as low as any capacity would make it. */
static const memory_plan *hardest_plan(onncc_job *job, const memory_plan *plan)
{
    size_t aim = max_size(plan_arena_room(job, plan), plan_peak_bytes(job, plan));
    return plan->level_bytes[0] > aim ? plan_for(job, aim) : plan;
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
        split_layers(job, f->current.goal, f->current.style, &f->options);
    return ONNCC_CHANGED;
}

static bool wants_least(const onncc_job *job)
{
    return text_equal(job_setting(job, "optimize"), "memory");
}

static size_t count_claimed_layers(const onncc_job *job)
{
    size_t count = 0;
    ONNCC_EACH_NODE (node, job->module->graph)
        count += node->op->class == OP_TARGET && !(node->op->traits & NO_CODE);
    return count;
}

/* A platform's tiles have been scheduled around the lifetimes as they are. */
static bool may_split(const onncc_job *job)
{
    return !job->platform || count_claimed_layers(job) == 0;
}

static void warn_of_unsplit_layers(onncc_job *job, bool fits)
{
    if (!may_split(job) && wants_least(job))
        onncc_report(job, with_remedy(job, MEMORY_UNSPLIT, "give --budget to a level instead"),
                     NULL,
                     "--optimize memory splits nothing in a model that the target %s runs in tiles",
                     job->target_name);
    else if (may_split(job) && (!fits || wants_least(job)) && count_claimed_layers(job))
        onncc_report(job, MEMORY_UNSPLIT, NULL,
                     "layers that the target %s runs with its own operators are not split, and "
                     "this model has %zu",
                     job->target_name, count_claimed_layers(job));
}

static onncc_outcome finish(onncc_job *job, const memory_plan *plan)
{
    bool fits = plan_fits(job, plan);
    warn_of_unsplit_layers(job, fits);
    report_shortages(job, plan);
    return fits ? ONNCC_UNCHANGED : ONNCC_FAILED;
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

static onncc_outcome start(onncc_job *job, const memory_plan *plan)
{
    plan = hardest_plan(job, plan);
    bool fits = plan_fits(job, plan);
    if ((fits && !wants_least(job)) || !plan->level_bytes[0] || !may_split(job))
        return finish(job, plan);
    const onncc_graph *graph = job->module->graph;
    fitting *f = job->memories->fitting = NEW(job, fitting);
    *f =
        (fitting){graph_copy(graph, node_inputs(graph->end)), .stage = SURVEYING,
                  .best = {UNLIMITED}, .best_bytes = plan_main_bytes(job, plan), .best_fits = fits};
    return retry_with(f, (recipe){0, surveyed[0]});
}

static onncc_outcome survey(onncc_job *job, fitting *f, const memory_plan *plan)
{
    bool is_best = plan_main_bytes(job, plan) < f->best_bytes;
    if (is_best) {
        f->best = f->current;
        f->best_bytes = plan_main_bytes(job, plan);
        f->best_fits = plan_fits(job, plan);
    }
    if (f->best_fits && f->rounds == 0 && !wants_least(job)) {
        f->stage = AIMING;
        return retry_with(f, (recipe){plan_arena_room(job, plan), FEWEST_BANDS});
    }
    if (!f->best_fits && ++f->rounds < COUNT_OF(surveyed))
        return retry_with(f, (recipe){0, surveyed[f->rounds]});
    return is_best ? finish(job, hardest_plan(job, plan)) : settle(f);
}

/* Each aim is lower by what the last one missed. */
static onncc_outcome aim(onncc_job *job, fitting *f, const memory_plan *plan)
{
    if (plan_fits(job, plan))
        return ONNCC_UNCHANGED;
    size_t room = plan_arena_room(job, plan);
    size_t missed = max_size(max_size(plan->level_bytes[0], room) - room, room / 64);
    return ++f->rounds < MAX_AIMS && missed < f->current.goal
               ? retry_with(f, (recipe){f->current.goal - missed, FEWEST_BANDS})
               : settle(f);
}

static bool has_limits(const onncc_job *job)
{
    return job->memories->holds_everything || job->memories->levels.items[0].capacity != UNLIMITED;
}

static onncc_outcome meet_budget(onncc_job *job)
{
    const memory_plan *plan = has_limits(job) || wants_least(job) ? plan_for(job, UNLIMITED) : NULL;
    fitting *f = job->memories->fitting;
    return !plan                   ? ONNCC_UNCHANGED
           : !f                    ? start(job, plan)
           : f->stage == SURVEYING ? survey(job, f, plan)
           : f->stage == AIMING    ? aim(job, f, plan)
                                   : finish(job, hardest_plan(job, plan));
}

const onncc_pass split_layers_pass = PASS("split-layers", .on_module = split_to_goal);
const onncc_pass meet_budget_pass = PASS("meet-budget", .on_module = meet_budget);
