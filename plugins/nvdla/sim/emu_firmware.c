/* The firmware's scheduler. Each engine has two register groups and takes its ops in order. An op
 * is programmed once a group is free, and enabled once its count of dependencies is zero; a chain
 * starts when all its ops are enabled and first in their engines.
 *
 * Which of the possible steps comes next is left to chance. Beside that, each event carries a clock
 * of what has ended by then in every order, so that finding a race needs no luck. */
#include "emu_parts.h"

enum { LINKS = DLA_ENGINES + 1 };
typedef enum { QUEUED, PROGRAMMED, ENABLED, STARTED } progress;

typedef struct {
    progress progress;
    int32_t count;
    emu_clock clock; /* of its latest event */
} op_state;

typedef struct {
    const emu_op *current; /* the first that has not completed */
    emu_clock programmed, started, completed, completed_before;
} engine_state;

typedef struct {
    emu_machine *m;
    const emu_task *task;
    op_state *ops;
    engine_state engines[DLA_ENGINES];
} firmware;

static void join(emu_clock *clock, const emu_clock *other)
{
    for (int i = 0; i < EMU_STREAMS; i++)
        if (other->ended[i] > clock->ended[i])
            clock->ended[i] = other->ended[i];
}

static dla_link link_of(const emu_op *op, int i)
{
    return i < DLA_ENGINES ? op->links.consumers[i] : op->links.fused_parent;
}

static bool ever_raises(const emu_op *op, int event)
{
    return event >= DLA_COMPLETED &&
           event <= (op->engine == DLA_CONV ? DLA_DATA_FETCHED : DLA_ENABLED);
}

static void raise_event(firmware *f, const emu_op *op, int event, const emu_clock *clock)
{
    for (int i = 0; i < LINKS; i++) {
        dla_link link = link_of(op, i);
        if (link.op != DLA_NONE && link.event == event) {
            f->ops[link.op].count--;
            join(&f->ops[link.op].clock, clock);
        }
    }
}

/* A count that is too low lets its op start before one of the events meant for it. */
static bool load_counts(firmware *f)
{
    const emu_task *task = f->task;
    for (const emu_op *op = task->ops; op < task->ops + task->op_count; op++)
        for (int i = 0; i < LINKS; i++)
            if (link_of(op, i).op != DLA_NONE && ever_raises(op, link_of(op, i).event))
                f->ops[link_of(op, i).op].count++;
    for (int32_t i = 0; i < task->op_count; i++) {
        int32_t links = f->ops[i].count, count = task->ops[i].links.dependency_count;
        f->m->at_op = &task->ops[i];
        if (count < links)
            return EMU_FAIL(f->m, EMU_RACE,
                            "its dependency count is %" PRId32 ", but %" PRId32
                            " links point at it, so it starts early",
                            count, links);
        if (count > 0 && task->graph->has_spent_counts) {
            emu_report(f->m, EMU_RACE, "an earlier run spent its dependency count");
            f->m->error.remedy = "put \"dep_graph\" in the name of the dependency graph's blob, "
                                 "which makes the runtime reload it, and submit each task once";
            return false;
        }
        f->ops[i].count = count;
    }
    return true;
}

/* The groups of an engine share one table, which is locked while an op is enabled, and BDMA's
 * groups share their registers. */
static bool waits_for_other_group(const firmware *f, const emu_op *other, const emu_op *op)
{
    bool is_enabled = f->ops[other->index].progress >= ENABLED;
    if (op->engine == DLA_BDMA)
        return !is_enabled;
    return op->lut != DLA_NONE && op->lut != other->lut && (other->lut != DLA_NONE || is_enabled);
}

static void program(firmware *f, const emu_op *op)
{
    engine_state *engine = &f->engines[op->engine];
    /* Its group was freed by the op two turns before. */
    join(&engine->programmed,
         op == engine->current ? &engine->completed_before : &engine->completed);
    op_state *state = &f->ops[op->index];
    state->progress = PROGRAMMED;
    join(&state->clock, &engine->programmed);
    raise_event(f, op, DLA_PROGRAMMED, &engine->programmed);
}

/* The firmware answers an interrupt at once, with all the programming and enabling it can do. */
static void settle(firmware *f)
{
    for (bool moved = true; moved;) {
        moved = false;
        for (int e = 0; e < DLA_ENGINES; e++) {
            const emu_op *current = f->engines[e].current;
            const emu_op *groups[] = {current, current ? current->next : NULL};
            for (int g = 0; g < 2 && groups[g]; g++) {
                const emu_op *op = groups[g];
                op_state *state = &f->ops[op->index];
                if (state->progress == QUEUED &&
                    (op == current || !waits_for_other_group(f, current, op))) {
                    program(f, op);
                    moved = true;
                } else if (state->progress == PROGRAMMED && state->count == 0) {
                    state->progress = ENABLED;
                    raise_event(f, op, DLA_ENABLED, &state->clock);
                    moved = true;
                }
            }
        }
    }
}

/* An engine may fetch for one op while it still writes for the op before. Its fetches stay in
 * order, though, and so do its writes. */
static bool start_chain(firmware *f, const emu_op *first)
{
    emu_clock reading = {0};
    for (const emu_op *op = first; op; op = op->feeds) {
        join(&reading, &f->ops[op->index].clock);
        join(&reading, &f->engines[op->engine].started);
    }
    emu_clock writing = reading, ending = reading;
    for (const emu_op *op = first; op; op = op->feeds) {
        engine_state *engine = &f->engines[op->engine];
        engine->started = reading;
        join(&writing, &engine->completed);
        join(&ending, &engine->completed);
        ending.ended[op->engine] = (uint16_t)op->turn;
        if (op->engine == DLA_CONV) {
            emu_clock data = reading, weights = reading;
            data.ended[DLA_CONV] = (uint16_t)op->turn;
            ending.ended[EMU_WEIGHT_STREAM] = weights.ended[EMU_WEIGHT_STREAM] = (uint16_t)op->turn;
            raise_event(f, op, DLA_DATA_FETCHED, &data);
            raise_event(f, op, DLA_WEIGHTS_FETCHED, &weights);
        }
        f->ops[op->index] = (op_state){STARTED, 0, ending};
    }
    return (f->task->is_race_free || emu_trace_chain(f->m, first, &reading, &writing)) &&
           emu_run_chain(f->m, first);
}

static void complete(firmware *f, const emu_op *op)
{
    engine_state *engine = &f->engines[op->engine];
    engine->completed_before = engine->completed;
    engine->completed = f->ops[op->index].clock;
    engine->current = op->next;
    if (op->next && op->lut != DLA_NONE && op->next->lut != DLA_NONE && op->lut != op->next->lut)
        join(&engine->programmed, &engine->completed);
    raise_event(f, op, DLA_COMPLETED, &engine->completed);
}

/* The first op of its chain that holds it up, or NULL. */
static const emu_op *obstacle(const firmware *f, const emu_op *op)
{
    while (op->fed_by)
        op = op->fed_by;
    while (op && f->ops[op->index].progress == ENABLED && f->engines[op->engine].current == op)
        op = op->feeds;
    return op;
}

static bool can_step(const firmware *f, const emu_op *op)
{
    if (f->ops[op->index].progress != STARTED)
        return !op->fed_by && !obstacle(f, op);
    return !op->fed_by || f->engines[op->fed_by->engine].current != op->fed_by;
}

static bool has_raised(const firmware *f, const emu_op *op, int event)
{
    const emu_op *current = f->engines[op->engine].current;
    progress needed = event == DLA_PROGRAMMED ? PROGRAMMED
                      : event == DLA_ENABLED  ? ENABLED
                                              : STARTED;
    return event == DLA_COMPLETED ? !current || current->turn > op->turn
                                  : f->ops[op->index].progress >= needed;
}

/* Blames an op whose events have all come, if there is one: its count is simply too high. */
static bool report_hang(firmware *f)
{
    const emu_task *task = f->task;
    const emu_op *blamed = NULL, *awaited = NULL;
    for (const emu_op *op = task->ops; op < task->ops + task->op_count; op++) {
        if (f->ops[op->index].progress != PROGRAMMED)
            continue;
        const emu_op *late = NULL;
        for (const emu_op *from = task->ops; from < task->ops + task->op_count; from++)
            for (int i = 0; i < LINKS; i++) {
                dla_link link = link_of(from, i);
                if (link.op == op->index && ever_raises(from, link.event) &&
                    !has_raised(f, from, link.event))
                    late = from;
            }
        if (!blamed || (awaited && !late)) {
            blamed = op;
            awaited = late;
        }
    }
    f->m->at_op = blamed;
    if (!blamed)
        return EMU_FAIL(f->m, EMU_HANG, "its engines wait on the fly for one another");
    int32_t count = f->ops[blamed->index].count;
    if (awaited)
        return EMU_FAIL(f->m, EMU_HANG,
                        "its dependency count stays at %" PRId32 " of %d: it waits for op %" PRId32
                        " (%s), which cannot go on either",
                        count, blamed->links.dependency_count, awaited->index,
                        emu_engine_name(awaited->engine));
    return EMU_FAIL(f->m, EMU_HANG,
                    "its dependency count stays at %" PRId32
                    " of %d, and no more links point at it",
                    count, blamed->links.dependency_count);
}

/* SplitMix64, so that neighbouring seeds give unrelated orders. */
static uint64_t next_random(uint64_t *state)
{
    uint64_t x = *state += 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

static bool run_ops(firmware *f, uint64_t *random)
{
    for (int32_t left = f->task->op_count; left > 0;) {
        settle(f);
        const emu_op *steps[DLA_ENGINES];
        uint64_t count = 0;
        for (int e = 0; e < DLA_ENGINES; e++)
            if (f->engines[e].current && can_step(f, f->engines[e].current))
                steps[count++] = f->engines[e].current;
        if (count == 0)
            return report_hang(f);
        const emu_op *op = steps[next_random(random) % count];
        if (f->ops[op->index].progress == STARTED) {
            complete(f, op);
            left--;
        } else if (!start_chain(f, op)) {
            return false;
        }
    }
    return true;
}

bool emu_schedule(emu_machine *m, emu_task *task, uint64_t *random)
{
    firmware f = {.m = m, .task = task};
    f.ops = emu_allocate(m, (size_t)task->op_count, sizeof *f.ops);
    for (int e = 0; e < DLA_ENGINES; e++)
        f.engines[e].current = task->heads[e];
    bool ok = f.ops && load_counts(&f) && run_ops(&f, random);
    free(f.ops);
    if (!task->is_race_free)
        emu_forget_traces(m, task);
    task->is_race_free |= ok;
    task->graph->has_spent_counts = true;
    return ok;
}
