/* Budgets on a platform, whose schedule moves more to far memory the less main memory it is told
 * of.
 *
 * The schedule for the real budgets comes first. If that does not fit, others are rehearsed, in a
 * sequence that depends on no budget but the near one: from nothing far, down to the least main
 * memory that layers can stream through. The first that fits is kept. If none does, the nearest is
 * left for meet-budget to refuse, so the budget that it names and every larger one will find it. */
#include "memory/passes.h"
#include "memory/shortage.h"
#include "passes/manager.h"

/* The bisection ends within this share of its result, or at this many bytes. */
enum { PRECISION = 16, LEAST_ROOM = 64 };

typedef enum { NONE_SHORT, PRIVATE_SHORT, MAIN_SHORT, OUT_OF_REACH, UNSCHEDULED } verdict;

typedef struct {
    verdict kind;
    size_t bytes; /* of the memory that is short */
    size_t told;  /* the main level's capacity for the schedule; 0 for the real budgets */
} trial;

typedef struct {
    onncc_job *job;
    bool (*schedule)(onncc_job *);
    onncc_graph *unscheduled;
    trial best;
} rehearsal;

static const memory_plan *schedule_copy(const rehearsal *r, size_t told)
{
    onncc_job *job = r->job;
    memory_system *memories = job->memories;
    size_t capacity = memories->levels.items[0].capacity;
    size_t arena_limit = memories->arena_limit;
    if (told) {
        memories->levels.items[0].capacity = told;
        memories->arena_limit = UNLIMITED;
    }
    graph_clear(job->module->graph);
    job->module->graph = graph_copy(r->unscheduled, node_inputs(r->unscheduled->end));
    analyses_forget(job);
    bool done = r->schedule(job) && analyses_require(job, "arena");
    memories->levels.items[0].capacity = capacity;
    memories->arena_limit = arena_limit;
    return done ? analysis_result(job, "arena") : NULL;
}

/* A budget can be named only for a memory that is short alone, and that the schedule was not made
 * for. One of no bytes is taken to be absent. */
static trial judge(const onncc_job *job, const memory_plan *plan, size_t told)
{
    trial t = {NONE_SHORT, 0, told};
    for (size_t i = 0; i < demand_count(job); i++) {
        demand d = demand_at(job, plan, i);
        if (d.used <= d.capacity)
            continue;
        if (d.level ? d.capacity == 0 : told == 0)
            return (trial){UNSCHEDULED};
        bool can_be_met = t.kind == NONE_SHORT && d.used <= d.most;
        t.kind = !can_be_met ? OUT_OF_REACH : d.level ? PRIVATE_SHORT : MAIN_SHORT;
        t.bytes = can_be_met ? d.used : plan_main_bytes(job, plan);
    }
    return t;
}

/* Returns the bytes of the main level, or 0 if there is no such schedule. */
static size_t rehearse(rehearsal *r, size_t told)
{
    checkpoint mark = checkpoint_take(r->job);
    const memory_plan *plan = schedule_copy(r, told);
    if (!plan) {
        if (checkpoint_has_since(r->job, &mark, MEMORY_BUDGET))
            checkpoint_forget_errors(r->job, &mark);
        return 0;
    }
    trial t = judge(r->job, plan, told);
    if (t.kind < r->best.kind || (t.kind == r->best.kind && t.bytes < r->best.bytes))
        r->best = t;
    return plan_main_bytes(r->job, plan);
}

static bool is_over(const rehearsal *r)
{
    return r->best.kind == NONE_SHORT || job_error_count(r->job);
}

static void survey(rehearsal *r, size_t fixed)
{
    size_t whole = rehearse(r, UNLIMITED);
    size_t enough = whole > fixed ? whole - fixed : 0;
    for (size_t too_little = 0;
         !is_over(r) && enough > LEAST_ROOM && enough - too_little > enough / PRECISION;) {
        size_t middle = too_little + (enough - too_little) / 2;
        if (rehearse(r, fixed + middle))
            enough = middle;
        else
            too_little = middle;
    }
    if (!is_over(r))
        schedule_copy(r, r->best.told);
}

bool schedule_within_budgets(onncc_job *job, bool (*schedule)(onncc_job *))
{
    if (!analyses_require(job, "arena"))
        return false;
    const memory_plan *plan = analysis_result(job, "arena");
    const onncc_graph *graph = job->module->graph;
    rehearsal r = {job, schedule, graph_copy(graph, node_inputs(graph->end)), {UNSCHEDULED}};
    size_t fixed = plan_fixed_bytes(job, plan);
    rehearse(&r, 0);
    if (!is_over(&r))
        survey(&r, fixed);
    graph_clear(r.unscheduled);
    return !job_error_count(job);
}
