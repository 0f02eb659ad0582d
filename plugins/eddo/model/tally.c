/* From counts to cycles and energy, as Timeloop prices them. */
#include "tally.h"

#include <math.h>
#include <string.h>

#include "buffets.h"

typedef struct {
    double reads, writes;
} port_load;

static port_load load_of(const level_tally *counted, int tensor_count)
{
    port_load load = {0};
    for (const accesses *a = counted->tensors; a < counted->tensors + tensor_count; a++) {
        load.reads += a->reads;
        load.writes += a->fills + a->updates;
    }
    return load;
}

static double larger(double a, double b)
{
    return a > b ? a : b;
}

/* The cycles for which the reading side and the writing side are busy. */
static port_load busy_cycles(const level *l, port_load load)
{
    double both = (load.reads + load.writes) / l->shared_bandwidth;
    return (port_load){larger(load.reads / l->read_bandwidth, both),
                       larger(load.writes / l->write_bandwidth, both)};
}

accesses port_cycles(const level *l, const level_tally *counted, int tensor_count, int tensor)
{
    port_load busy = busy_cycles(l, load_of(counted, tensor_count));
    accesses a = counted->tensors[tensor];
    return (accesses){.reads = a.reads > 0 ? busy.reads / a.reads : 0,
                      .fills = a.fills > 0 ? busy.writes / a.fills : 0,
                      .updates = a.updates > 0 ? busy.writes / a.updates : 0};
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
    t->cycles = s->steps;
    for (int i = 0; i < d->level_count; i++) {
        port_load busy = busy_cycles(&d->levels[i], load_of(&t->levels[i], tensor_count));
        t->levels[i].cycles = ceil(larger(busy.reads, busy.writes));
        t->cycles = larger(t->cycles, t->levels[i].cycles);
        latency += d->levels[i].latency;
    }
    t->cycles += latency;
    t->picojoules = t->compute_picojoules = t->macs * d->compute.price.read;
    for (int i = 0; i < d->level_count; i++) {
        level_tally *counted = &t->levels[i];
        double leaking = s->m->tiers[i].keeps ? counted->instances : 1;
        counted->picojoules = access_energy(&d->levels[i], counted, tensor_count) +
                              d->levels[i].price.leak * t->cycles * leaking;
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
