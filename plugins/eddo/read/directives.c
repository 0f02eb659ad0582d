/* Constraints and mappings, which are lists of the same directives. Both are read as limits: a
 * mapping is limits that leave no choice. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "reader.h"
#include "tally.h"

typedef struct {
    reader *r;
    const design *d;
    const scope *names;
    onncc_tier_limits *limits;
    level *levels;               /* NULL for a mapping, which changes none */
    int splits[ONNCC_MAX_TIERS]; /* -1 if none is given */
    bool met_constraints_file;
} directives;

static unsigned all_tensors(const design *d)
{
    return (1U << d->work.nest.tensor_count) - 1;
}

/* Names */

/* Older files call a convolution's M by the letter K. */
static int find_loop(directives *s, const yaml *at, char letter)
{
    const char *names = s->d->work.loop_names;
    const char *found = strchr(names, letter);
    found = found || letter != 'K' ? found : strchr(names, 'M');
    if (!found)
        refuse(s->r, &bad_design, at, "`%.60s` names a dimension that is not one of %s", at->text,
               names);
    return found ? (int)(found - names) : 0;
}

static unsigned tensor_named(directives *s, const yaml *node)
{
    const char *name = as_text(s->r, node, "a data space");
    for (int i = 0; i < s->d->work.nest.tensor_count; i++)
        if (strcmp(s->d->work.tensor_names[i], name) == 0)
            return 1U << i;
    if (strcmp(name, "*") != 0)
        refuse(s->r, &bad_design, node, "the problem has no data space `%.60s`", name);
    return all_tensors(s->d);
}

static unsigned tensors_named(directives *s, const yaml *node)
{
    unsigned tensors = node && node->kind != LIST ? tensor_named(s, node) : 0;
    EACH_ENTRY (e, node)
        tensors |= tensor_named(s, e->value);
    return tensors;
}

/* Factors and orders */

/* One of "P=14", "P14", "P<=14" and "P>=14", or with a variable after the sign. */
static void read_factor(directives *s, const yaml *word, onncc_band_limits *band)
{
    if (isdigit((unsigned char)*word->text))
        refuse(s->r, &not_supported, word, "a factor with a remainder is not supported");
    int loop = find_loop(s, word, *word->text);
    char sign = word->text[1];
    yaml value = *word;
    value.text += 1 + strspn(word->text + 1, "<>=");
    int32_t factor = (int32_t)as_number(s->r, &value, s->names, word->text,
                                        (bounds){1, sign == '<' || sign == '>', MAX_AXIS, true});
    if (sign != '<')
        band->least[loop] = factor;
    if (sign != '>')
        band->most[loop] = factor;
}

static void read_factors(directives *s, const yaml *node, onncc_band_limits *band)
{
    static const char gaps[] = " \t\n,";
    EACH_ENTRY (e, node)
        read_factors(s, e->value, band);
    if (node && node->kind == MAP)
        as_list(s->r, node, "factors");
    for (const char *at = node ? node->text : ""; *(at += strspn(at, gaps)) && !s->r->mistake;) {
        size_t length = 1 + strspn(at + 1, " ");
        length += strspn(at + length, "<>= ");
        length += strcspn(at + length, gaps);
        char *packed = copy_text(s->r, at, length);
        for (char *space; (space = strchr(packed, ' '));)
            memmove(space, space + 1, strlen(space));
        yaml word = *node;
        word.text = packed;
        read_factor(s, &word, band);
        at += length;
    }
}

static void pin_loops(directives *s, const yaml *node, onncc_band_limits *band)
{
    EACH_ENTRY (e, node)
        pin_loops(s, e->value, band);
    for (const char *letter = node->text; *letter && !s->r->mistake; letter++) {
        if (strchr(" ,", *letter))
            continue;
        int loop = find_loop(s, node, *letter);
        int place = (int)((uint8_t *)memchr(band->order, loop, ONNCC_MAX_LOOPS) - band->order);
        if (place < band->pinned) {
            refuse(s->r, &bad_design, node, "a permutation names %c twice", *letter);
            return;
        }
        memmove(band->order + band->pinned + 1, band->order + band->pinned,
                (size_t)(place - band->pinned));
        band->order[band->pinned++] = (uint8_t)loop;
    }
}

static void stop_loops_over(const onncc_nest_tensor *tensor, onncc_band_limits *band)
{
    for (const onncc_projection *axis = tensor->axes; axis < tensor->axes + tensor->axis_count;
         axis++)
        for (int i = 0; i < axis->term_count; i++)
            band->most[axis->terms[i].loop] = 1;
}

static void read_band(directives *s, const yaml *node, onncc_band_limits *band)
{
    allow_only(s->r, node,
               "target type factors factors_only permutation split no_link_transfer "
               "no_iteration_over_dataspaces");
    unsigned still = tensors_named(s, member(node, "no_iteration_over_dataspaces"));
    for (int i = 0; i < s->d->work.nest.tensor_count; i++)
        if (still >> i & 1)
            stop_loops_over(&s->d->work.nest.tensors[i], band);
    for (int loop = 0; member(node, "factors_only") && loop < ONNCC_MAX_LOOPS; loop++)
        band->most[loop] = 1;
    read_factors(s, member(node, "factors_only"), band);
    read_factors(s, member(node, "factors"), band);
    if (member(node, "permutation")) {
        band->pinned = 0;
        pin_loops(s, member(node, "permutation"), band);
    }
}

/* Directives */

static void read_spatial(directives *s, const yaml *node, int tier)
{
    read_band(s, node, &s->limits[tier].space);
    s->splits[tier] = (int)as_number(s->r, member(node, "split"), s->names, "split",
                                     (bounds){s->splits[tier], 0, INT32_MAX, true});
    if (s->levels)
        s->levels[tier].unlinked |= tensors_named(s, member(node, "no_link_transfer"));
    else
        refuse_keys(s->r, node, "no_link_transfer");
}

static void read_bypass(directives *s, const yaml *node, onncc_tier_limits *tier)
{
    allow_only(s->r, node, "target type keep bypass keep_only bypass_only");
    const yaml *only_kept = member(node, "keep_only");
    const yaml *only_bypassed = member(node, "bypass_only");
    unsigned keeps = tensors_named(s, member(node, "keep")) | tensors_named(s, only_kept);
    unsigned bypasses = tensors_named(s, member(node, "bypass")) | tensors_named(s, only_bypassed);
    if (keeps & bypasses)
        refuse(s->r, &bad_design, node, "a data space is both kept and bypassed");
    keeps |= only_bypassed ? all_tensors(s->d) & ~bypasses : 0;
    bypasses |= only_kept ? all_tensors(s->d) & ~keeps : 0;
    tier->keeps = (tier->keeps & ~bypasses) | keeps;
    tier->bypasses = (tier->bypasses & ~keeps) | bypasses;
}

static void read_directive(directives *s, const yaml *node, const char *type, int tier)
{
    const char *expected = s->r->constraints_file;
    s->met_constraints_file |= expected && strcmp(node->file, expected) == 0;
    if (strcmp(type, "temporal") == 0)
        read_band(s, node, &s->limits[tier].time);
    else if (strcmp(type, "spatial") == 0)
        read_spatial(s, node, tier);
    else if (is_among(type, "datatype dataspace bypass"))
        read_bypass(s, node, &s->limits[tier]);
    else
        refuse(s->r, &not_supported, node, "the type `%.60s` is not supported", type);
}

/* A node with a fan-out has two levels, and its spatial loops belong to the empty one. */
static int find_target(const design *d, const char *name, bool is_spatial)
{
    int found = -1;
    for (int i = 0; i < d->level_count; i++) {
        const level *l = &d->levels[i];
        bool matches = strcmp(l->name, name) == 0 || (l->fan_out && strcmp(l->fan_out, name) == 0);
        found = matches && (found < 0 || !is_spatial) ? i : found;
    }
    return found;
}

static void read_list(directives *s, const yaml *node, const char *what)
{
    bool is_wrapped = node && node->kind == MAP;
    if (is_wrapped && !member(node, "targets"))
        allow_only(s->r, node, "version targets");
    const yaml *list = as_list(s->r, is_wrapped ? member(node, "targets") : node, what);
    EACH_ENTRY (e, list) {
        const yaml *given = as_map(s->r, e->value, "a directive");
        const char *target = as_text(s->r, required(s->r, given, "target"), "target");
        const char *type = as_text(s->r, required(s->r, given, "type"), "type");
        int tier = find_target(s->d, target, strcmp(type, "spatial") == 0);
        if (tier < 0)
            refuse(s->r, &bad_design, given, "the architecture has no level `%.60s`", target);
        else
            read_directive(s, given, type, tier);
    }
}

static directives start_directives(reader *r, const design *d, onncc_tier_limits *limits)
{
    directives s = {r, d, .limits = limits};
    for (int i = 0; i < ONNCC_MAX_TIERS; i++)
        s.splits[i] = -1;
    return s;
}

/* Constraints */

static void read_inline(directives *s, const inline_constraints *noted)
{
    s->names = noted->names;
    EACH_ENTRY (e, noted->constraints) {
        const yaml *given = is_nothing(e->value) ? NULL : as_map(s->r, e->value, e->key);
        bool is_spatial = strcmp(e->key, "spatial") == 0;
        int tier = is_spatial || noted->own_level < 0 ? noted->fan_level : noted->own_level;
        if (given && tier >= 0)
            read_directive(s, given, e->key, tier);
        for (int i = 0; i < s->d->level_count; i++)
            if (noted->bypassed_levels >> i & 1)
                s->limits[i].bypasses |= tensors_named(s, member(given, "keep keep_only"));
    }
}

static void apply_split(const design *d, int split, onncc_tier_limits *tier)
{
    int loop_count = d->work.nest.loop_count;
    for (int place = 0; split >= 0 && place < loop_count; place++)
        if (place < tier->space.pinned || split <= tier->space.pinned || split >= loop_count)
            tier->only_along[place >= split] |= 1U << tier->space.order[place];
}

static void finish_tier(directives *s, const architecture_notes *notes, int index)
{
    const design *d = s->d;
    onncc_tier_limits *tier = &s->limits[index];
    apply_split(d, s->splits[index], tier);
    for (int rival = 0; rival < d->level_count; rival++)
        if (notes->rivals[index] >> rival & 1)
            tier->bypasses |= s->limits[rival].keeps & ~tier->keeps;
    if (d->levels[index].is_empty) {
        tier->keeps = 0;
        tier->bypasses = all_tensors(d);
        for (int loop = 0; loop < ONNCC_MAX_LOOPS; loop++)
            tier->time.least[loop] = tier->time.most[loop] = 1;
    }
}

/* Sections are listed from the last. */
static void read_sections(directives *s, const entry *e)
{
    if (!e)
        return;
    read_sections(s, e->next);
    if (is_among(e->key, "constraints architecture_constraints mapspace_constraints"))
        read_list(s, e->value, e->key);
    if (strcmp(e->key, "mapspace") == 0)
        read_list(s, member(e->value, "constraints targets"), e->key);
}

void read_constraints(reader *r, design *d, const architecture_notes *notes)
{
    directives s = start_directives(r, d, d->limits);
    s.levels = d->levels;
    for (const inline_constraints *noted = notes->constraints; noted; noted = noted->next)
        read_inline(&s, noted);
    s.names = NULL;
    read_sections(&s, r->sections);
    if (r->constraints_file && !s.met_constraints_file)
        refuse(r, &bad_design, NULL, "%.200s has no `constraints`", r->constraints_file);
    for (int i = 0; i < d->level_count; i++)
        finish_tier(&s, notes, i);
    if (d->limits[0].bypasses)
        refuse(r, &not_supported, section(r, "architecture"),
               "the outermost level must keep every data space");
    d->limits[0].keeps = all_tensors(d);
}

/* Mappings */

static void take_band(const onncc_nest *nest, const onncc_band_limits *given, onncc_band *band)
{
    memcpy(band->order, given->order, sizeof band->order);
    for (int loop = 0; loop < nest->loop_count; loop++)
        band->factors[loop] =
            given->most[loop] == WHOLE_LOOP ? nest->lengths[loop] : given->least[loop];
}

static void take_tier(const directives *s, int index, onncc_tier *tier)
{
    const design *d = s->d;
    const onncc_tier_limits *given = &s->limits[index];
    take_band(&d->work.nest, &given->time, &tier->time);
    take_band(&d->work.nest, &given->space, &tier->space);
    tier->keeps = all_tensors(d) & ~given->bypasses;
    tier->on_y = d->limits[index].mesh[0] == 1 ? ~0U : d->limits[index].only_along[1];
    if (s->splits[index] < 0)
        return;
    tier->on_y = 0;
    for (int place = s->splits[index]; place < d->work.nest.loop_count; place++)
        tier->on_y |= 1U << tier->space.order[place];
}

static void check_factors(reader *r, const yaml *at, const design *d, const onncc_mapping *m)
{
    for (int loop = 0; loop < d->work.nest.loop_count; loop++) {
        double product = 1;
        for (const onncc_tier *tier = m->tiers; tier < m->tiers + d->level_count; tier++)
            product *= (double)tier->time.factors[loop] * tier->space.factors[loop];
        if (product != d->work.nest.lengths[loop])
            refuse(r, &bad_design, at, "the factors of %c make %.15g, and the problem has %d",
                   d->work.loop_names[loop], product, d->work.nest.lengths[loop]);
    }
    for (int i = 0; i < d->level_count; i++)
        for (int axis = 0; axis < 2; axis++) {
            int64_t width = onncc_tier_width(&m->tiers[i], d->work.nest.loop_count, axis);
            if (width > d->limits[i].mesh[axis])
                refuse(r, &bad_design, at,
                       "%.60s has %d children along %c, and the mapping uses %lld",
                       d->levels[i].name, d->limits[i].mesh[axis], "XY"[axis], (long long)width);
        }
    if (m->tiers[0].keeps != all_tensors(d))
        refuse(r, &not_supported, at, "the outermost level must keep every data space");
}

static void check_tiles(reader *r, const yaml *at, const design *d, const onncc_mapping *m)
{
    schedule s;
    tally unused;
    schedule_mapping(d, m, &s);
    for (int i = 0; i < d->level_count; i++) {
        double words = onncc_tile_room(&d->work.nest, m->tiers[i].keeps, s.tiles[i]);
        double room = d->levels[i].is_empty ? 0 : d->limits[i].capacity;
        if (words > room)
            refuse(r, &bad_design, at, "%.60s has room for %.0f words, and its tiles have %.0f",
                   d->levels[i].name, room, words);
    }
    if (!tally_mapping(&s, RULE_EXECUTED, &unused))
        refuse(r, &bad_design, at, "points that share a buffer need different tiles in it");
}

void read_mapping(reader *r, const design *d, onncc_mapping *m)
{
    const yaml *all = section(r, "mapping");
    onncc_tier_limits given[ONNCC_MAX_TIERS];
    for (int i = 0; i < d->level_count; i++) {
        given[i] = onncc_tier_unlimited();
        given[i].bypasses = d->limits[i].bypasses;
    }
    directives s = start_directives(r, d, given);
    if (!all)
        refuse(r, &bad_design, NULL, "no file has a `mapping`");
    read_list(&s, all, "mapping");
    for (int i = 0; i < d->level_count; i++)
        take_tier(&s, i, &m->tiers[i]);
    check_factors(r, all, d, m);
    if (!r->mistake)
        check_tiles(r, all, d, m);
}
