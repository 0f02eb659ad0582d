/* What a buffet does for each action of a program. */
#include "sim.h"

/* The words that may wait before a fill port, as in the buffets' published Verilog. */
enum { FILL_QUEUE = 8 };

static inline double later(double a, double b)
{
    return a > b ? a : b;
}

static inline sim_word *word_at(const sim_buffet *b, int32_t index)
{
    int32_t slot = b->head + index;
    return &b->words[slot < b->capacity ? slot : slot - b->capacity];
}

static int wait_for(sim_buffet *b, sim_reason reason, const sim_buffet *on)
{
    b->wait.reason = reason;
    b->wait.on = on;
    return 0;
}

/* When engines are shuffled, each is also interrupted at random. */
static inline int begin(sim_buffet *b, sim_action action, int32_t operand)
{
    b->wait.action = action;
    b->wait.operand = operand;
    if (b->machine->actions_left-- > 0)
        return 1;
    sim_wake(b);
    return 0;
}

static inline int can_read(sim_buffet *b, int32_t index)
{
    if (index < 0 || index >= b->capacity)
        return eddo_sim_fail(b->machine, b, "overflow: it needs word %d, and holds at most %d",
                             (int)index, (int)b->capacity);
    if (index >= b->held)
        return wait_for(b, SIM_FOR_DATA, b);
    return word_at(b, index)->state != SIM_LOCKED || wait_for(b, SIM_FOR_UPDATE, b);
}

static inline void wake_sender(sim_buffet *b, int is_peer)
{
    if (b->senders[is_peer])
        sim_wake(b->senders[is_peer]);
    b->senders[is_peer] = NULL;
}

/* Reads */

void eddo_address(eddo_engine *e, int is_peer, int32_t instance)
{
    sim_buffet *b = (sim_buffet *)e;
    const sim_group *group = b->group + !is_peer;
    if (b->receiver_count == b->most_receivers || instance < 0 || instance >= group->count) {
        eddo_sim_fail(b->machine, b, "it has no wire to a receiver %d", (int)instance);
        return;
    }
    b->to_peer = is_peer;
    b->receivers[b->receiver_count++] = &group->buffets[instance];
}

/* A multicast needs a credit from every receiver. */
static inline int has_credits(sim_buffet *b)
{
    for (int32_t i = 0; i < b->receiver_count; i++) {
        sim_buffet *r = b->receivers[i];
        int is_peers_turn = r->has_peer && r->turn >= r->group->plan->from_parent;
        if (r->held < r->capacity && is_peers_turn == b->to_peer)
            continue;
        r->senders[b->to_peer] = b;
        return wait_for(b, r->held < r->capacity ? SIM_FOR_TURN : SIM_FOR_CREDIT, r);
    }
    return b->receiver_count > 0 || eddo_sim_fail(b->machine, b, "it reads for no receiver");
}

static void pass_turn(sim_buffet *r)
{
    const eddo_buffer *plan = r->group->plan;
    r->turn = (r->turn + 1) % (plan->from_parent + plan->from_peer);
    if (r->turn == 0 || r->turn == plan->from_parent)
        wake_sender(r, r->turn != 0);
}

static inline int fill(sim_buffet *r, int is_valid, uint32_t value, double time)
{
    if (r->held == r->capacity)
        return eddo_sim_fail(r->machine, r, "overflow: it is filled without a credit");
    sim_word *w = word_at(r, r->held++);
    w->time = is_valid ? later(time, r->fill_clock) : time;
    w->value = is_valid ? value : 0;
    w->state = is_valid ? SIM_VALID : SIM_BLANK;
    if (is_valid) {
        r->fill_clock = w->time + r->group->plan->fill_cycles;
        r->group->fills++;
    }
    if (r->has_peer)
        pass_turn(r);
    sim_wake(r->runner);
    return 1;
}

/* The first `copies` receivers get the word, and the others a blank. */
static inline void send(sim_buffet *b, const sim_word *w, int32_t copies)
{
    double time = later(b->clock, w->time);
    for (int32_t i = 0; i < b->receiver_count; i++) {
        const sim_buffet *r = b->receivers[i];
        double has_queue_room = r->fill_clock - FILL_QUEUE * r->group->plan->fill_cycles;
        time = later(time, later(word_at(r, r->held)->time, i < copies ? has_queue_room : 0));
    }
    for (int32_t i = 0; i < b->receiver_count; i++)
        fill(b->receivers[i], i < copies, w->value, time);
    b->clock = time + (copies ? b->group->plan->read_cycles : 0);
    b->group->reads += copies > 0;
    b->group->forwards += b->to_peer;
    b->receiver_count = 0;
}

int eddo_read(eddo_engine *e, int32_t index)
{
    sim_buffet *b = (sim_buffet *)e;
    if (!begin(b, SIM_READ, index) || !can_read(b, index) || !has_credits(b))
        return 0;
    send(b, word_at(b, index), b->receiver_count);
    return 1;
}

/* Sums */

int eddo_read_iu(eddo_engine *e, int32_t index)
{
    sim_buffet *b = (sim_buffet *)e;
    if (!begin(b, SIM_READ_IU, index) || !can_read(b, index) || !has_credits(b))
        return 0;
    sim_word *w = word_at(b, index);
    int32_t slot = (int32_t)(w - b->words);
    int32_t receivers = b->receiver_count;
    send(b, w, w->state == SIM_VALID);
    *w = (sim_word){0, 0, SIM_LOCKED, receivers, SIM_NO_WORD};
    *(b->first_locked == SIM_NO_WORD ? &b->first_locked : &b->words[b->last_locked].next_locked) =
        slot;
    b->last_locked = slot;
    return 1;
}

/* Whole sums pass the update port in the order of their reads, whichever child ran first. */
static inline void commit_updates(sim_buffet *b)
{
    while (b->first_locked != SIM_NO_WORD && b->words[b->first_locked].awaited == 0) {
        sim_word *w = &b->words[b->first_locked];
        w->state = SIM_VALID;
        w->time = later(w->time, b->update_clock);
        b->update_clock = w->time + b->group->plan->update_cycles;
        b->first_locked = w->next_locked;
        b->group->updates++;
        if (b->wait.reason == SIM_FOR_UPDATE)
            sim_wake(b);
    }
}

static inline int add_to_parent(sim_buffet *b, int32_t instance, int32_t index, uint32_t value,
                                double time)
{
    const sim_group *group = b->group - 1;
    sim_buffet *parent = b->group->plan->level > 0 && instance >= 0 && instance < group->count
                             ? &group->buffets[instance]
                             : NULL;
    sim_word *w = parent && index >= 0 && index < parent->held ? word_at(parent, index) : NULL;
    if (!w || w->state != SIM_LOCKED || w->awaited == 0)
        return eddo_sim_fail(b->machine, b, "word %d of its parent %d awaits no update", (int)index,
                             (int)instance);
    w->value += value;
    w->time = later(w->time, time);
    w->awaited--;
    commit_updates(parent);
    return 1;
}

int eddo_update(eddo_engine *e, int32_t index, int32_t parent, int32_t at)
{
    sim_buffet *b = (sim_buffet *)e;
    if (!begin(b, SIM_UPDATE, index) || !can_read(b, index))
        return 0;
    const sim_word *w = word_at(b, index);
    double time = later(b->clock, w->time);
    b->clock = time + b->group->plan->read_cycles;
    b->group->reads++;
    return add_to_parent(b, parent, at, w->value, time);
}

/* Dropping words */

static inline void drop_oldest(sim_buffet *b, double time)
{
    b->words[b->head].time = later(b->words[b->head].time, time);
    b->head = b->head + 1 < b->capacity ? b->head + 1 : 0;
    b->held--;
    wake_sender(b, 0);
    wake_sender(b, 1);
}

int eddo_shrink(eddo_engine *e, int32_t count)
{
    sim_buffet *b = (sim_buffet *)e;
    if (!begin(b, SIM_SHRINK, count))
        return 0;
    for (int32_t index = count - 1; index >= 0; index--)
        if (!can_read(b, index))
            return 0;
    for (int32_t i = 0; i < count; i++)
        drop_oldest(b, b->clock);
    return 1;
}

int eddo_compute(eddo_engine *e, int32_t parent, int32_t at)
{
    sim_buffet *b = (sim_buffet *)e;
    if (!begin(b, SIM_COMPUTE, at))
        return 0;
    if (!b->latches[0])
        return eddo_sim_fail(b->machine, b, "it is no compute unit");
    uint32_t values[EDDO_TENSORS];
    double time = b->clock;
    for (int i = 0; i < EDDO_TENSORS; i++) {
        const sim_buffet *latch = b->latches[i];
        if (latch->held == 0)
            return wait_for(b, SIM_FOR_DATA, latch);
        values[i] = word_at(latch, 0)->value;
        time = later(time, word_at(latch, 0)->time);
    }
    for (int i = 0; i < EDDO_TENSORS; i++)
        drop_oldest(b->latches[i], time);
    b->clock = time + 1;
    b->machine->macs++;
    uint32_t sum = values[EDDO_OUTPUTS] + values[EDDO_WEIGHTS] * values[EDDO_INPUTS];
    return add_to_parent(b, parent, at, sum, b->clock);
}
