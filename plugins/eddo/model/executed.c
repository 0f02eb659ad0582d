/* What the programs of a mapping move, in closed form. The emulator must count the same. */
#include "buffets.h"
#include "tally.h"

static double steps_of(const schedule *s, const buffet *b)
{
    double steps = 1;
    for (int i = 0; i < b->time_count; i++)
        steps *= s->time.loops[i].count;
    return steps;
}

/* The different words in a box of each child of one parent, but for those along the loop `but`. */
static double distinct_words(const schedule *s, const buffet *child, offset box, int but)
{
    running_loop loops[MAX_PLACES];
    int count = 0;
    for (int i = s->space.above[child[-1].tier]; i < s->space.above[child->tier]; i++)
        if (i != but)
            loops[count++] = s->space.loops[i];
    return covered_by(&s->d->work.nest.tensors[child->tensor], box, loops, count);
}

/* Here accesses are of all instances together. */
static void count_operand(const schedule *s, const buffet *child, accesses *of_parent,
                          accesses *own)
{
    double sweeps = steps_of(s, child) / sweep_length(s, child);
    double slides = sweeps * (sweep_length(s, child) - 1);
    double gained = child->instances * slides * volume_of(child->gain);
    own->fills = child->instances * sweeps * volume_of(child->box) + gained;
    if (child->link != NONE)
        own->reads = own->forwards = gained - gained / s->space.loops[child->link].count;
    of_parent->reads +=
        child[-1].instances * (sweeps * distinct_words(s, child, child->box, NONE) +
                               slides * distinct_words(s, child, child->gain, child->link));
}

/* A word that was not filled is blank, and is not read until it has been updated. */
static void count_sum(const schedule *s, const buffet *child, accesses *of_parent, accesses *own)
{
    const buffet *parent = child - 1;
    double blanks =
        parent->instances * steps_of(s, parent) * volume_of(parent->box) - of_parent->fills;
    double steps = steps_of(s, child);
    of_parent->updates = parent->instances * steps * distinct_words(s, child, child->box, NONE);
    own->fills = of_parent->updates - blanks;
    of_parent->reads += own->fills;
    own->reads = child->instances * steps * volume_of(child->box);
}

bool count_as_executed(const schedule *s, int tensor, tally *t)
{
    chain c;
    if (!chain_of(s, tensor, &c))
        return false;
    accesses all = {0};
    for (const buffet *b = c.buffets; b + 1 < c.buffets + c.count; b++) {
        accesses of_child = {0};
        (s->d->work.written >> tensor & 1 ? count_sum : count_operand)(s, b + 1, &all, &of_child);
        t->levels[b->tier].instances = b->instances;
        t->levels[b->tier].tensors[tensor] = (accesses){
            volume_of(b->box),          all.reads / b->instances,    all.fills / b->instances,
            all.updates / b->instances, all.forwards / b->instances, steps_of(s, b)};
        all = of_child;
    }
    return true;
}
