/* Why a design has no mapping, where one limit alone is to blame. */
#include <math.h>
#include <stdio.h>

#include "explore.h"

static double least_factor(const design *d, const onncc_band_limits *band, int loop)
{
    return band->most[loop] == WHOLE_LOOP ? d->work.nest.lengths[loop] : band->least[loop];
}

static double most_factor(const design *d, const onncc_band_limits *band, int loop)
{
    return band->most[loop] == WHOLE_LOOP ? d->work.nest.lengths[loop] : band->most[loop];
}

static bool blame_loop(const design *d, int loop, obstacle *o)
{
    double least = 1;
    double most = 1;
    double fixed = 1;
    for (int i = 0; i < 2 * d->level_count; i++) {
        const onncc_band_limits *band = i % 2 ? &d->limits[i / 2].space : &d->limits[i / 2].time;
        double low = least_factor(d, band, loop);
        double high = most_factor(d, band, loop);
        least *= low;
        most *= high;
        fixed *= low == high ? low : 1;
    }
    int32_t length = d->work.nest.lengths[loop];
    bool divides = fmod(length, fixed) == 0;
    if (divides && least <= length && length <= most)
        return false;
    snprintf(o->text, sizeof o->text, ": %c is %d, and its factors must make %s %.15g",
             d->work.loop_names[loop], length,
             !divides         ? "a multiple of"
             : least > length ? "at least"
                              : "at most",
             !divides         ? fixed
             : least > length ? least
                              : most);
    return true;
}

static bool blame_mesh(const design *d, int index, obstacle *o)
{
    const level *l = &d->levels[index];
    const onncc_tier_limits *tier = &d->limits[index];
    double children = 1;
    for (int loop = 0; loop < d->work.nest.loop_count; loop++)
        children *= least_factor(d, &tier->space, loop);
    if (children <= tier->mesh[0] * tier->mesh[1])
        return false;
    snprintf(o->text, sizeof o->text,
             ": %.60s fans out to %d, and its spatial factors make at least %.15g",
             l->fan_out ? l->fan_out : l->name, tier->mesh[0] * tier->mesh[1], children);
    return true;
}

static bool blame_capacity(const design *d, int index, obstacle *o)
{
    const onncc_nest *nest = &d->work.nest;
    const onncc_tier_limits *own = &d->limits[index];
    int32_t tile[ONNCC_MAX_LOOPS] = {0};
    for (int loop = 0; loop < nest->loop_count; loop++) {
        double inside = 1;
        double outside = 1;
        for (const onncc_tier_limits *t = d->limits; t < own; t++)
            outside *= most_factor(d, &t->time, loop) * most_factor(d, &t->space, loop);
        for (const onncc_tier_limits *t = own; t < d->limits + d->level_count; t++)
            inside *= least_factor(d, &t->time, loop) * least_factor(d, &t->space, loop);
        tile[loop] = (int32_t)fmax(inside, ceil(nest->lengths[loop] / outside));
    }
    double words = onncc_tile_room(nest, own->keeps, tile);
    if (words <= own->capacity)
        return false;
    snprintf(o->text, sizeof o->text, ": %.60s has room for %.0f words, and must keep %.0f",
             d->levels[index].name, own->capacity, words);
    return true;
}

obstacle find_obstacle(const design *d)
{
    obstacle o = {""};
    for (int loop = 0; loop < d->work.nest.loop_count; loop++)
        if (blame_loop(d, loop, &o))
            return o;
    for (int i = 0; i < d->level_count; i++)
        if (blame_mesh(d, i, &o) || blame_capacity(d, i, &o))
            return o;
    return o;
}
