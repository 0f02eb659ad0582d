/* Timeloop's counts, in closed form. docs/eddo.md states its rules.
 *
 * Timeloop visits each temporal loop at 0 and 1 only, which is 2^n visits. But every other visit is
 * a step of the innermost loop, and after one of those the walk is in one of two states: it
 * remembers that step, or nothing. So the loops can be folded in one by one, for both states. */
#include <math.h>
#include <stdlib.h>

#include "tally.h"

/* Words: that a level sends, that its children receive from it, and that they pass each other. */
typedef struct {
    double sent, received, linked;
} flow;

static flow flow_plus(flow a, flow b, double times)
{
    return (flow){a.sent + times * b.sent, a.received + times * b.received,
                  a.linked + times * b.linked};
}

/* One level's children, for one tensor. */
typedef struct {
    const onncc_nest_tensor *tensor;
    const running_loop *loops;
    int loop_count;
    int32_t row_length;
    bool may_link;
    offset reach; /* from the first child's tile to the last one's */
    flow plain;   /* for each word that a child gains */
} family;

static family family_of(const schedule *s, int tier, int tensor)
{
    family f = {&s->d->work.nest.tensors[tensor], s->space.loops + s->space.above[tier],
                s->space.above[tier + 1] - s->space.above[tier], s->d->limits[tier].mesh[0]};
    f.plain = (flow){1, 1, 0};
    if (f.loop_count == 0)
        return f;
    f.may_link = !(s->d->levels[tier].unlinked >> tensor & 1);
    f.plain.sent = covered_by(f.tensor, (offset){{1, 1, 1, 1, 1, 1, 1, 1}}, f.loops, f.loop_count);
    f.plain.received = s->instances[tier + 1] / s->instances[tier];
    for (int i = 0; i < f.loop_count; i++)
        f.reach = offset_plus(f.reach, shift_of(f.tensor, &f.loops[i]), f.loops[i].count - 1);
    return f;
}

/* Links */

/* Any offset within the reach, as one number. */
static int64_t key_of(const family *f, offset shift)
{
    int64_t key = 0;
    for (int axis = 0; axis < f->tensor->axis_count; axis++)
        key = key * (2 * f->reach.at[axis] + 1) + shift.at[axis];
    return key;
}

static int ascending(const void *left, const void *right)
{
    return (*(const int64_t *)left > *(const int64_t *)right) -
           (*(const int64_t *)left < *(const int64_t *)right);
}

/* Returns how many there are. */
static int list_children(const family *f, int64_t *keys)
{
    int count = 1;
    keys[0] = 0;
    for (int i = f->loop_count - 1; i >= 0; i--) {
        int64_t step = key_of(f, shift_of(f->tensor, &f->loops[i]));
        for (int inner = count; count < inner * f->loops[i].count; count++)
            keys[count] = keys[count - inner] + step;
    }
    return count;
}

/* Children are numbered in rows of the physical width, however few of a row are in use. */
static bool has_neighbour_at(const int64_t *keys, int count, int row, int child, int64_t key)
{
    int column = child % row;
    const int neighbours[] = {column > 0 ? child - 1 : -1, column < row - 1 ? child + 1 : -1,
                              child - row, child + row};
    for (size_t i = 0; i < COUNT_OF(neighbours); i++)
        if (neighbours[i] >= 0 && neighbours[i] < count && keys[neighbours[i]] == key)
            return true;
    return false;
}

static flow link_one_by_one(const family *f, int64_t shift)
{
    int64_t keys[MAX_UNITS];
    int64_t unlinked[MAX_UNITS];
    int children = list_children(f, keys);
    int left = 0;
    for (int child = 0; child < children; child++)
        if (!has_neighbour_at(keys, children, f->row_length, child, keys[child] + shift))
            unlinked[left++] = keys[child];
    if (left == children)
        return f->plain;
    qsort(unlinked, (size_t)left, sizeof *unlinked, ascending);
    flow linked = {0, left, children - left};
    for (int i = 0; i < left; i++)
        linked.sent += i == 0 || unlinked[i] != unlinked[i - 1];
    return linked.sent < f->plain.sent ? linked : f->plain;
}

/* For each word, when every child's gain is its last one moved by `shift`. */
static flow flow_with_links(const family *f, offset shift)
{
    for (int axis = 0; axis < f->tensor->axis_count; axis++)
        if (abs(shift.at[axis]) > f->reach.at[axis])
            return f->plain;
    return link_one_by_one(f, key_of(f, shift));
}

/* The walk */

/* One loop goes from 0 to 1, and those inside it go back to 0. */
typedef struct {
    offset shift;
    double repeats;
    double gain; /* if the child keeps what it can */
    bool knows_links;
    flow with_links;
} carry;

typedef struct {
    const carry *remembered;
    double last_gain;
    flow total;
} progress;

typedef struct {
    family children;
    counting_rule rule;
    double tile;
} walk;

static inline void visit(const walk *w, carry *c, double times, progress *p)
{
    double gain = c->gain;
    if (w->rule == RULE_2024 || !is_still(c->shift)) {
        bool goes_on = !p->remembered || same_offset(p->remembered->shift, c->shift);
        gain = goes_on ? c->gain : w->tile;
        p->remembered = goes_on ? c : NULL;
    }
    bool may_link = w->children.may_link && gain > 0 && gain == p->last_gain;
    if (may_link && !c->knows_links) {
        c->with_links = flow_with_links(&w->children, c->shift);
        c->knows_links = true;
    }
    p->total = flow_plus(p->total, may_link ? c->with_links : w->children.plain, times * gain);
    p->last_gain = gain;
}

/* `inner[state]` is the rest of a pass through the loops so far, after its first innermost step. */
static void fold_in(const walk *w, carry *innermost, carry *outer, progress *inner)
{
    progress wider[2];
    for (int state = 0; state < 2; state++) {
        progress p = inner[state];
        visit(w, outer, outer->repeats, &p);
        visit(w, innermost, outer->repeats * innermost->repeats, &p);
        wider[state] = inner[p.remembered != NULL];
        wider[state].total = flow_plus(p.total, wider[state].total, outer->repeats);
    }
    inner[0] = wider[0];
    inner[1] = wider[1];
}

static flow walk_loops(const schedule *s, counting_rule rule, int tier, family children)
{
    offset box = box_of(children.tensor, s->tiles[tier + 1]);
    bool retains = tier + 1 < s->d->level_count;
    walk w = {children, rule, volume_of(box)};
    carry carries[MAX_RUNNING];
    int count = 0;
    offset inner_steps = {{0}};
    for (int i = s->time.above[tier + 1] - 1; i >= 0; i--) {
        offset step = shift_of(children.tensor, &s->time.loops[i]);
        offset shift = offset_plus(step, inner_steps, -1);
        inner_steps = offset_plus(inner_steps, step, 1);
        /* By the later rule these leave no trace, but that every other gain is empty. */
        if (count == 0 && retains && w.rule == RULE_2025 && is_still(shift))
            w.children.may_link = false;
        else
            carries[count++] = (carry){shift, s->time.loops[i].count - 1,
                                       w.tile - (retains ? overlap_of(box, shift) : 0)};
    }
    progress first = {NULL, w.tile, flow_plus((flow){0}, children.plain, w.tile)};
    if (count == 0)
        return first.total;
    visit(&w, &carries[0], carries[0].repeats, &first);
    progress inner[2] = {{NULL, w.tile}, {&carries[0], carries[0].gain}};
    for (int i = 1; i < count; i++)
        fold_in(&w, &carries[0], &carries[i], inner);
    return flow_plus(first.total, inner[1].total, 1);
}

/* Levels */

/* Along any other axis, a step in time takes a tile past all its neighbours. */
static bool spreads_a_window(const family *f)
{
    bool found = false;
    for (int axis = 0; axis < f->tensor->axis_count; axis++)
        found |= f->tensor->axes[axis].term_count > 1 && f->reach.at[axis] > 0;
    return found;
}

/* Where no link can form, only the multicast matters to a child that is bypassed. */
static flow flow_from(const schedule *s, counting_rule rule, int tier, int tensor)
{
    family children = family_of(s, tier, tensor);
    bool feeds_compute = tier + 1 == s->d->level_count;
    children.may_link =
        children.may_link && (rule == RULE_2024 || feeds_compute || spreads_a_window(&children));
    if (!children.may_link && feeds_compute)
        return flow_plus((flow){0}, children.plain, s->steps);
    if (!children.may_link && !level_keeps(s, tier + 1, tensor))
        return children.plain;
    return walk_loops(s, rule, tier, children);
}

/* The elements that one instance ever holds, whose first reads are saved. */
static double narrow_partition(const schedule *s, int tier, const onncc_nest_tensor *tensor,
                               double outer)
{
    int32_t spread[ONNCC_MAX_LOOPS];
    for (int loop = 0; loop < s->d->work.nest.loop_count; loop++)
        spread[loop] = s->tiles[tier][loop] * s->m->tiers[tier - 1].space.factors[loop];
    return floor(outer * onncc_tile_elements(tensor, s->tiles[tier]) /
                 onncc_tile_elements(tensor, spread));
}

static void count_level(const schedule *s, int tier, const flow *flows, double partition,
                        accesses *a)
{
    double fills = 0;
    if (tier > 0) {
        a->forwards = flows[tier - 1].linked / s->instances[tier];
        fills = flows[tier - 1].received * s->instances[tier - 1] / s->instances[tier] +
                a->forwards - partition;
    }
    a->reads = round(flows[tier].sent + a->forwards - partition);
    a->fills = partition > 0 ? round(fills) : floor(fills);
    a->updates = partition > 0 ? round(flows[tier].sent) : 0;
}

void count_as_timeloop(const schedule *s, int index, tally *t)
{
    const onncc_nest_tensor *tensor = &s->d->work.nest.tensors[index];
    flow flows[ONNCC_MAX_TIERS];
    for (int tier = s->d->level_count - 1; tier >= 0; tier--) {
        flows[tier] = flow_from(s, t->rule, tier, index);
        if (level_keeps(s, tier + 1, index))
            continue;
        double children = s->instances[tier + 1] / s->instances[tier];
        flows[tier].sent *= flows[tier + 1].sent * children / flows[tier].received;
    }
    double partition =
        s->d->work.written >> index & 1 ? onncc_tile_elements(tensor, s->tiles[0]) : 0;
    for (int tier = 0; tier < s->d->level_count; tier++) {
        if (partition > 0 && tier > 0 && s->instances[tier] > s->instances[tier - 1])
            partition = narrow_partition(s, tier, tensor, partition);
        if (!level_keeps(s, tier, index))
            continue;
        accesses *a = &t->levels[tier].tensors[index];
        a->tile = onncc_tile_elements(tensor, s->tiles[tier]);
        count_level(s, tier, flows, partition, a);
    }
}
