/* How a level's ports and words are shared out among its buffets, and an estimate of the cycles
 * that the programs then take. The emulator has the last word on those. */
#include <math.h>

#include "tally.h"

/* The streams of words that meet at a port. */
typedef struct {
    double bandwidth, words;
    int streams;
} port;

static void add_stream(port *p, double words)
{
    p->words += words;
    p->streams += words > 0;
}

/* Shares are fixed, so that no engine's timing depends on another's turn. Half of a port goes by
 * need, and half evenly, which keeps a rare burst from crawling. */
static double cycles_at(const port *p, double words)
{
    return words > 0 && isfinite(p->bandwidth)
               ? 2 / (p->bandwidth * (words / p->words + 1.0 / p->streams))
               : 0;
}

void share_ports(const level *l, const level_tally *counted, int tensor_count, access_cycles *each)
{
    port reading = {l->read_bandwidth};
    port writing = {l->write_bandwidth};
    for (const accesses *a = counted->tensors; a < counted->tensors + tensor_count; a++) {
        add_stream(&reading, a->reads);
        add_stream(&writing, a->fills);
        add_stream(&writing, a->updates);
    }
    port both = {l->shared_bandwidth, reading.words + writing.words,
                 reading.streams + writing.streams};
    for (int i = 0; i < tensor_count; i++) {
        const accesses *a = &counted->tensors[i];
        each[i] =
            (access_cycles){larger(cycles_at(&reading, a->reads), cycles_at(&both, a->reads)),
                            larger(cycles_at(&writing, a->fills), cycles_at(&both, a->fills)),
                            larger(cycles_at(&writing, a->updates), cycles_at(&both, a->updates))};
    }
}

double room_in_tiles(const design *d, const tally *t, int tier)
{
    double needed = 0;
    for (int i = 0; i < d->work.nest.tensor_count; i++)
        needed += t->levels[tier].tensors[i].tile;
    double words = d->levels[tier].words;
    return tier == 0 ? 1 : words < needed * d->most_tiles ? words / needed : d->most_tiles;
}

/* One tensor in one level. */
typedef struct {
    const accesses *moved;
    access_cycles each;
    double drains; /* its reads of finished sums */
} station;

/* The cycles in which the child's tiles come, and for sums go back. */
static double transfer_cycles(station parent, station child)
{
    double sent = parent.moved->reads - parent.drains - parent.moved->forwards;
    return larger(sent * parent.each.read, child.moved->fills * child.each.fill) +
           larger(parent.moved->updates * parent.each.update, child.drains * child.each.read);
}

static double busiest_port(station at)
{
    return larger(at.moved->reads * at.each.read,
                  larger(at.moved->fills * at.each.fill, at.moved->updates * at.each.update));
}

/* The compute units wait for one tile of each buffet, and for as much of every other as there is no
 * spare room for. An engine that returns sums reads nothing else meanwhile. Operands come side by
 * side. */
double estimate_cycles(const schedule *s, const tally *t)
{
    const design *d = s->d;
    int tensor_count = d->work.nest.tensor_count;
    station parents[ONNCC_MAX_TENSORS];
    double waits[ONNCC_MAX_TENSORS] = {0};
    double bound = 0;
    for (int tier = 0; tier < d->level_count; tier++) {
        if (!s->m->tiers[tier].keeps)
            continue;
        access_cycles each[ONNCC_MAX_TENSORS];
        share_ports(&d->levels[tier], &t->levels[tier], tensor_count, each);
        double spare = room_in_tiles(d, t, tier) - 1;
        for (int i = 0; i < tensor_count; i++) {
            const accesses *a = &t->levels[tier].tensors[i];
            if (a->tile == 0)
                continue;
            bool is_sum = d->work.written >> i & 1;
            station own = {a, each[i], is_sum && tier > 0 ? a->steps * a->tile : 0};
            double words_a_step = is_sum ? a->tile : a->fills / a->steps;
            if (tier > 0)
                waits[i] += larger(transfer_cycles(parents[i], own) *
                                       larger(1 / a->steps, 1 - spare * a->tile / words_a_step),
                                   own.drains * own.each.read);
            bound = larger(bound, busiest_port(own));
            parents[i] = own;
        }
    }
    double for_operands = 0;
    double for_sums = 0;
    for (int i = 0; i < tensor_count; i++) {
        double *wait = d->work.written >> i & 1 ? &for_sums : &for_operands;
        *wait = larger(*wait, waits[i]);
    }
    return larger(bound, s->steps + for_operands + for_sums);
}
