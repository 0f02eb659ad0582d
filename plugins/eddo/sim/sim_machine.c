/* Building a machine for a plan, holding that to the architecture, and running its engines. */
#include <math.h>
#include <stdlib.h>

#include "sim.h"

enum { LONGEST_SHUFFLED_TURN = 8 };

static uint64_t cycles_so_far;

void eddo_host_work(uint64_t cycles)
{
    cycles_so_far += cycles;
}

uint64_t eddo_cycles(void)
{
    return cycles_so_far;
}

static int32_t instances_of(const eddo_buffer *buffer)
{
    int32_t count = 1;
    for (int i = 0; i < buffer->place_count; i++)
        count *= buffer->places[i];
    return count;
}

/* The architecture's limits */

static double rate_of(double cycles)
{
    return cycles > 0 ? 1 / cycles : 0;
}

static int exceeds(double used, double limit)
{
    return limit > 0 && used > limit * (1 + 1e-9);
}

static int fits_level(sim_machine *m, int index)
{
    const eddo_level *level = &m->plan->architecture->levels[index];
    int64_t words = 0;
    double reads = 0;
    double writes = 0;
    for (const eddo_buffer *b = m->plan->buffers; b < m->plan->buffers + m->plan->buffer_count;
         b++) {
        if (b->level != index)
            continue;
        if (instances_of(b) > level->copies)
            return eddo_sim_fail(m, NULL, "overflow: it uses %d of %s, and there are %d",
                                 (int)instances_of(b), level->name, (int)level->copies);
        words += b->capacity;
        reads += rate_of(b->read_cycles);
        writes += rate_of(b->fill_cycles) + rate_of(b->update_cycles);
    }
    if (level->words && words > level->words)
        return eddo_sim_fail(m, NULL, "overflow: its buffets take %lld words of %s, which has %lld",
                             (long long)words, level->name, (long long)level->words);
    if (exceeds(reads, level->read_bandwidth) || exceeds(writes, level->write_bandwidth) ||
        exceeds(reads + writes, level->shared_bandwidth))
        return eddo_sim_fail(m, NULL, "its buffets take more bandwidth than %s has", level->name);
    return 1;
}

/* Building */

static void *allocate(sim_machine *m, size_t count, size_t size)
{
    void *memory = m->has_failed ? NULL : calloc(count + 1, size);
    if (!memory)
        eddo_sim_fail(m, NULL, "this machine has too little memory to emulate it");
    return memory;
}

static int is_latch(const sim_machine *m, const eddo_buffer *buffer)
{
    return buffer->level == m->plan->architecture->level_count - 1;
}

static void build_buffet(sim_machine *m, sim_group *group, int32_t number)
{
    const eddo_buffer *plan = group->plan;
    sim_buffet *b = &group->buffets[number];
    *b = (sim_buffet){.machine = m, group, .capacity = plan->capacity, .runner = b};
    b->first_locked = SIM_NO_WORD;
    for (int i = plan->place_count - 1; i >= 0; number /= plan->places[i--])
        b->engine.me[i] = number % plan->places[i];
    b->engine.line = plan->program ? 0 : -1;
    b->has_peer = plan->from_peer && b->engine.me[plan->link] < plan->places[plan->link] - 1;
    /* A diagonal may have up to twice the mean number of children. */
    b->most_receivers = is_latch(m, plan) ? 0 : 2 * instances_of(plan + 1) / group->count;
    b->words = allocate(m, (size_t)plan->capacity, sizeof *b->words);
    b->receivers = allocate(m, (size_t)b->most_receivers, sizeof *b->receivers);
}

static void wire_compute_units(sim_group *const *latches)
{
    for (int32_t unit = 0; unit < latches[EDDO_OUTPUTS]->count; unit++)
        for (int tensor = 0; tensor < EDDO_TENSORS; tensor++) {
            sim_buffet *runner = &latches[EDDO_OUTPUTS]->buffets[unit];
            runner->latches[tensor] = &latches[tensor]->buffets[unit];
            runner->latches[tensor]->runner = runner;
        }
}

static int build(sim_machine *m)
{
    sim_group *latches[EDDO_TENSORS] = {NULL};
    m->groups = allocate(m, (size_t)m->plan->buffer_count, sizeof *m->groups);
    for (int i = 0; i < m->plan->buffer_count && !m->has_failed; i++) {
        sim_group *group = &m->groups[i];
        group->plan = &m->plan->buffers[i];
        group->buffets = allocate(m, (size_t)instances_of(group->plan), sizeof *group->buffets);
        group->count = group->buffets ? instances_of(group->plan) : 0;
        for (int32_t number = 0; number < group->count; number++)
            build_buffet(m, group, number);
        m->engine_count += (size_t)group->count;
        latches[group->plan->tensor] = group;
    }
    m->ready = allocate(m, m->engine_count, sizeof *m->ready);
    if (m->has_failed || !latches[EDDO_WEIGHTS] || !latches[EDDO_INPUTS] || !latches[EDDO_OUTPUTS])
        return eddo_sim_fail(m, NULL, "its plan lacks a tensor");
    wire_compute_units(latches);
    return 1;
}

static void dismantle(sim_machine *m)
{
    for (int i = 0; m->groups && i < m->plan->buffer_count; i++) {
        for (int32_t number = 0; number < m->groups[i].count; number++) {
            free(m->groups[i].buffets[number].words);
            free(m->groups[i].buffets[number].receivers);
        }
        free(m->groups[i].buffets);
    }
    free(m->groups);
    free(m->ready);
}

/* Running */

static sim_buffet *outermost(const sim_machine *m, int tensor)
{
    const sim_group *group = m->groups;
    while (group->plan->tensor != tensor)
        group++;
    return group->buffets;
}

static void load(const sim_machine *m, const int8_t *weights, const uint8_t *inputs)
{
    for (int tensor = 0; tensor < EDDO_TENSORS; tensor++) {
        sim_buffet *b = outermost(m, tensor);
        for (; b->held < b->capacity; b->held++) {
            if (tensor == EDDO_OUTPUTS)
                b->words[b->held].state = SIM_BLANK;
            else
                b->words[b->held].value =
                    tensor == EDDO_INPUTS ? inputs[b->held] : (uint32_t)(int32_t)weights[b->held];
        }
    }
}

static size_t random_below(sim_machine *m, size_t limit)
{
    m->seed = m->seed * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(m->seed >> 33) % limit;
}

static sim_buffet *next_engine(sim_machine *m)
{
    sim_buffet **chosen = &m->ready[m->first_ready];
    m->actions_left = INT64_MAX;
    if (m->shuffles) {
        chosen = &m->ready[(m->first_ready + random_below(m, m->ready_count)) % m->engine_count];
        m->actions_left = 1 + (int64_t)random_below(m, LONGEST_SHUFFLED_TURN);
    }
    sim_buffet *b = *chosen;
    *chosen = m->ready[m->first_ready];
    m->first_ready = m->first_ready + 1 < m->engine_count ? m->first_ready + 1 : 0;
    m->ready_count--;
    b->is_ready = 0;
    return b;
}

static int run_engines(sim_machine *m)
{
    size_t unfinished = 0;
    for (const sim_group *group = m->groups; group < m->groups + m->plan->buffer_count; group++)
        for (int32_t i = 0; group->plan->program && i < group->count; i++, unfinished++)
            sim_wake(&group->buffets[i]);
    while (m->ready_count && !m->has_failed) {
        sim_buffet *b = next_engine(m);
        if (b->engine.line < 0)
            continue;
        b->group->plan->program(&b->engine);
        unfinished -= b->engine.line < 0;
    }
    return !m->has_failed && (!unfinished || eddo_sim_report_deadlock(m));
}

/* Returns when the last port fell idle. Only the outermost level may still hold words. */
static double finish(sim_machine *m)
{
    double end = 0;
    for (const sim_group *group = m->groups; group < m->groups + m->plan->buffer_count; group++)
        for (const sim_buffet *b = group->buffets; b < group->buffets + group->count; b++) {
            if (b->first_locked != SIM_NO_WORD || (group->plan->level > 0 && b->held))
                eddo_sim_fail(m, b, "it ends with words that were never dropped or updated");
            end = fmax(fmax(end, b->clock), fmax(b->fill_clock, b->update_clock));
        }
    return end;
}

static int run(sim_machine *m, const int8_t *weights, const uint8_t *inputs, int32_t *sums)
{
    for (int level = 0; level < m->plan->architecture->level_count; level++)
        if (!fits_level(m, level))
            return 0;
    if (!build(m))
        return 0;
    load(m, weights, inputs);
    if (!run_engines(m))
        return 0;
    uint64_t cycles = (uint64_t)ceil(finish(m)) + (uint64_t)m->plan->architecture->latency;
    const sim_buffet *results = outermost(m, EDDO_OUTPUTS);
    for (int32_t i = 0; i < results->capacity; i++)
        sums[i] = (int32_t)results->words[i].value;
    cycles_so_far += cycles;
    eddo_sim_write_counts(m, cycles);
    return !m->has_failed;
}

int eddo_execute(const eddo_plan *plan, const int8_t *weights, const uint8_t *inputs, int32_t *sums)
{
    const char *seed = getenv("ONNCC_EDDO_SHUFFLE");
    sim_machine m = {plan, .shuffles = seed && *seed, .seed = seed ? strtoull(seed, NULL, 10) : 0};
    int succeeded = run(&m, weights, inputs, sums);
    dismantle(&m);
    return succeeded ? 0 : -1;
}
