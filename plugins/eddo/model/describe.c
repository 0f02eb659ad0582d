#include "describe.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const char *rule_name(counting_rule rule)
{
    return (const char *[]){"2024", "2025", "executed"}[rule];
}

static json_t *whole(double number)
{
    return json_integer((json_int_t)llround(fmin(number, 0x1p62)));
}

static json_t *energy(const design *d, double amount)
{
    return d->has_energy ? json_real(amount) : json_null();
}

static json_t *describe_level(const design *d, const tally *t, int index)
{
    const level_tally *counted = &t->levels[index];
    double times = t->rule == RULE_EXECUTED ? counted->instances : 1;
    json_t *tensors = json_object();
    for (int i = 0; i < d->work.nest.tensor_count; i++) {
        accesses a = counted->tensors[i];
        if (a.tile > 0)
            json_object_set_new(tensors, d->work.tensor_names[i],
                                json_pack("{so so so so so}", "tile", whole(a.tile), "reads",
                                          whole(a.reads * times), "fills", whole(a.fills * times),
                                          "updates", whole(a.updates * times), "forwards",
                                          whole(a.forwards * times)));
    }
    return json_pack("{ss so so sf so so}", "name", d->levels[index].name, "instances",
                     whole(counted->instances), "cycles", whole(counted->cycles), "utilisation",
                     counted->cycles / t->cycles, "picojoules", energy(d, counted->picojoules),
                     "tensors", tensors);
}

json_t *describe_tally(const design *d, const tally *t)
{
    json_t *levels = json_array();
    for (int i = 0; i < d->level_count; i++)
        if (!d->levels[i].is_empty)
            json_array_append_new(levels, describe_level(d, t, i));
    return json_pack("{ss so so sf so so so so}", "rule", rule_name(t->rule), "macs",
                     whole(t->macs), "cycles", whole(t->cycles), "utilisation",
                     utilisation_of(d, t), "fj_per_mac", energy(d, t->picojoules * 1e3 / t->macs),
                     "picojoules", energy(d, t->picojoules), "compute_picojoules",
                     energy(d, t->compute_picojoules), "levels", levels);
}

/* Timeloop's directives */

/* The loops of `last` come after the others, and their number is the split. */
static json_t *describe_band(const design *d, int index, const onncc_band *band, bool is_spatial,
                             unsigned last)
{
    char factors[ONNCC_MAX_LOOPS * sizeof " P=2147483647"] = "";
    char permutation[ONNCC_MAX_LOOPS + 1] = "";
    int loop_count = d->work.nest.loop_count;
    int placed = 0;
    int split = 0;
    for (int loop = 0, length = 0; loop < loop_count; loop++)
        length += snprintf(factors + length, sizeof factors - (size_t)length, "%s%c=%d",
                           loop ? " " : "", d->work.loop_names[loop], band->factors[loop]);
    for (unsigned is_last = 0; is_last < 2; is_last++) {
        split = placed;
        for (int place = 0; place < loop_count; place++)
            if ((last >> band->order[place] & 1) == is_last)
                permutation[placed++] = d->work.loop_names[band->order[place]];
    }
    return json_pack("{ss ss ss ss so*}", "target", d->levels[index].name, "type",
                     is_spatial ? "spatial" : "temporal", "factors", factors, "permutation",
                     permutation, "split", is_spatial ? json_integer(split) : NULL);
}

static json_t *tensor_list(const design *d, unsigned tensors)
{
    json_t *names = json_array();
    for (int i = 0; i < d->work.nest.tensor_count; i++)
        if (tensors >> i & 1)
            json_array_append_new(names, json_string(d->work.tensor_names[i]));
    return names;
}

json_t *describe_directives(const schedule *s)
{
    const design *d = s->d;
    json_t *list = json_array();
    for (int i = 0; i < d->level_count; i++) {
        const onncc_tier *tier = &s->m->tiers[i];
        json_array_append_new(list, json_pack("{ss ss so so}", "target", d->levels[i].name, "type",
                                              "datatype", "keep", tensor_list(d, tier->keeps),
                                              "bypass", tensor_list(d, ~tier->keeps)));
        json_array_append_new(list, describe_band(d, i, &tier->time, false, 0));
        if (d->limits[i].mesh[0] * d->limits[i].mesh[1] > 1)
            json_array_append_new(list, describe_band(d, i, &tier->space, true, tier->on_y));
    }
    return list;
}

/* One line */

static void print_loops(FILE *out, const schedule *s, const loop_list *list, int tier)
{
    for (int i = list->above[tier]; i < list->above[tier + 1]; i++)
        fprintf(out, "%s%c%d", i > list->above[tier] ? " " : "",
                s->d->work.loop_names[list->loops[i].loop], list->loops[i].count);
}

json_t *describe_loops(const schedule *s)
{
    char *line = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&line, &length);
    for (int i = 0; out && i < s->d->level_count; i++) {
        const level *l = &s->d->levels[i];
        bool has_time = s->time.above[i + 1] > s->time.above[i];
        bool has_space = s->space.above[i + 1] > s->space.above[i];
        if (has_time || has_space)
            fprintf(out, "%s%s ", ftell(out) ? "; " : "", l->fan_out ? l->fan_out : l->name);
        print_loops(out, s, &s->time, i);
        fputs(!has_space ? "" : has_time ? " [" : "[", out);
        print_loops(out, s, &s->space, i);
        fputs(has_space ? "]" : "", out);
    }
    json_t *described = out && fclose(out) == 0 ? json_string(line) : json_null();
    free(line);
    return described;
}
