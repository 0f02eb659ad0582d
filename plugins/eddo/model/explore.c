#include "explore.h"

#include <math.h>

typedef struct {
    const design *d;
    exploration how;
    double countdown;
} explorer;

/* Timeloop lays a leading part of a spatial permutation along X, and the rest along Y. */
static bool splits_in_order(const design *d, int index, const onncc_tier *tier)
{
    bool is_past_x = false;
    for (int place = 0; place < d->work.nest.loop_count; place++) {
        int loop = tier->space.order[place];
        if (tier->space.factors[loop] == 1)
            continue;
        if (!(tier->on_y >> loop & 1) && is_past_x)
            return false;
        is_past_x |= tier->on_y >> loop & 1 && place < d->limits[index].space.pinned;
    }
    return true;
}

static bool is_allowed(const schedule *s)
{
    const design *d = s->d;
    for (int i = 0; i < d->level_count; i++) {
        const onncc_tier *tier = &s->m->tiers[i];
        double share = d->levels[i].min_utilisation;
        if (share > 0 && onncc_tile_room(&d->work.nest, tier->keeps, s->tiles[i]) <
                             share * d->limits[i].capacity)
            return false;
        if (d->limits[i].space.pinned && !splits_in_order(d, i, tier))
            return false;
    }
    return true;
}

static double words_moved(const design *d, const tally *t, int level_count)
{
    double words = 0;
    for (const level_tally *l = t->levels; l < t->levels + level_count; l++)
        for (const accesses *a = l->tensors; a < l->tensors + d->work.nest.tensor_count; a++)
            words += (a->reads + a->fills + a->updates) * l->instances;
    return words;
}

/* Without an energy table, the words that move stand in for energy. */
static double measure(const design *d, const tally *t, metric by)
{
    double energy = d->has_energy ? t->picojoules : words_moved(d, t, d->level_count);
    return by == DELAY          ? t->cycles
           : by == ENERGY       ? energy
           : by == ENERGY_DELAY ? energy * t->cycles
           : by == MOSTLY_DELAY ? sqrt(sqrt(sqrt(energy))) * t->cycles
                                : words_moved(d, t, 1);
}

static onncc_score score(void *context, const onncc_mapping *m)
{
    explorer *e = context;
    const metric *metrics = e->d->metrics;
    schedule s;
    tally t;
    schedule_mapping(e->d, m, &s);
    if (!is_allowed(&s) || !tally_mapping(&s, e->how.rule, &t))
        return (onncc_score){INFINITY, 0};
    if (e->how.wanders)
        return (onncc_score){e->countdown--, 0};
    metric second = metrics[1] != NO_METRIC ? metrics[1] : metrics[0] == ENERGY ? DELAY : ENERGY;
    return (onncc_score){measure(e->d, &t, metrics[0]), measure(e->d, &t, second)};
}

static void resolve_whole_loops(const onncc_nest *nest, onncc_band_limits *band)
{
    for (int loop = 0; loop < nest->loop_count; loop++)
        if (band->most[loop] == WHOLE_LOOP)
            band->least[loop] = band->most[loop] = nest->lengths[loop];
}

bool explore(const design *d, exploration how, onncc_search_result *found)
{
    onncc_tier_limits tiers[ONNCC_MAX_TIERS];
    for (int i = 0; i < d->level_count; i++) {
        tiers[i] = d->limits[i];
        resolve_whole_loops(&d->work.nest, &tiers[i].time);
        resolve_whole_loops(&d->work.nest, &tiers[i].space);
    }
    explorer e = {d, how, INT32_MAX};
    return onncc_mapspace_search(&(onncc_mapspace){sizeof(onncc_mapspace), &d->work.nest,
                                                   d->level_count, tiers, how.steps, how.seed,
                                                   .context = &e, score},
                                 found);
}
