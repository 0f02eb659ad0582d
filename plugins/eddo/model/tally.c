/* From counts to cycles and energy, as Timeloop prices them. */
#include "tally.h"

#include <math.h>
#include <string.h>

#include "buffets.h"

/* The divisions are in Timeloop's order, whose rounding at times adds a cycle. */
static double busy_cycles(const schedule *s, const level *l, const level_tally *counted)
{
    double reads = 0;
    double writes = 0;
    for (int i = 0; i < s->d->work.nest.tensor_count; i++) {
        reads += counted->tensors[i].reads / s->steps;
        writes += (counted->tensors[i].fills + counted->tensors[i].updates) / s->steps;
    }
    double pace = INFINITY;
    const double demands[] = {reads, writes, reads + writes};
    const double supplies[] = {l->read_bandwidth, l->write_bandwidth, l->shared_bandwidth};
    for (size_t i = 0; i < COUNT_OF(demands); i++)
        if (supplies[i] < INFINITY && demands[i] > 0 && supplies[i] / demands[i] < pace)
            pace = supplies[i] / demands[i];
    return ceil(s->steps / pace);
}

/* A cluster's instances share each row, and so the energy of reaching it. */
static double access_energy(const level *l, const level_tally *counted, int tensor_count)
{
    double each = 0;
    for (const accesses *a = counted->tensors; a < counted->tensors + tensor_count; a++)
        if (a->tile > 0)
            each += ceil(a->reads / l->block) * l->price.read +
                    ceil(a->fills / l->block) * l->price.write +
                    ceil(a->updates / l->block) * l->price.update;
    double clusters = larger(floor(instances_of(l) / l->cluster), 1);
    return each * (clusters < counted->instances ? clusters : counted->instances);
}

static void price(const schedule *s, tally *t)
{
    const design *d = s->d;
    int tensor_count = d->work.nest.tensor_count;
    double latency = 0;
    t->macs = s->steps * s->instances[d->level_count];
    t->cycles = t->rule == RULE_EXECUTED ? ceil(estimate_cycles(s, t)) : s->steps;
    for (int i = 0; i < d->level_count; i++) {
        t->levels[i].cycles = busy_cycles(s, &d->levels[i], &t->levels[i]);
        t->cycles = larger(t->cycles, t->levels[i].cycles);
        latency += d->levels[i].latency;
    }
    t->cycles += latency;
    t->picojoules = t->compute_picojoules = t->macs * d->compute.price.read;
    for (int i = 0; i < d->level_count; i++) {
        level_tally *counted = &t->levels[i];
        counted->picojoules = access_energy(&d->levels[i], counted, tensor_count) +
                              d->levels[i].price.leak * t->cycles * counted->instances;
        t->picojoules += counted->picojoules;
    }
}

bool tally_mapping(const schedule *s, counting_rule rule, tally *t)
{
    int tensor_count = s->d->work.nest.tensor_count;
    t->rule = rule;
    for (int i = 0; i < s->d->level_count; i++) {
        t->levels[i].instances = s->instances[i];
        memset(t->levels[i].tensors, 0, (size_t)tensor_count * sizeof(accesses));
    }
    for (int tensor = 0; tensor < tensor_count; tensor++) {
        if (rule != RULE_EXECUTED && can_share_buffers(s, tensor))
            count_as_timeloop(s, tensor, t);
        else if (!count_as_executed(s, tensor, t))
            return false;
    }
    price(s, t);
    return true;
}
