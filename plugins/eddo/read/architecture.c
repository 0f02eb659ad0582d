/* The section `architecture`, as v0.4's nodes or as the flat tree. Both become one list of levels,
 * in which a fan-out of v0.4 is an empty level, as Timeloop's front end makes it. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "reader.h"

typedef struct {
    reader *r;
    design *d;
    architecture_notes *notes;
    int32_t mesh[2]; /* of whatever comes next */
} builder;

static const bounds mesh_bounds = {1, 1, MAX_UNITS, true};

static const scope *open_scope(builder *b, const yaml *node, const scope *outer)
{
    scope *inner = b->r->allocate(b->r->context, sizeof *inner);
    *inner = (scope){as_map(b->r, member(node, "attributes"), "attributes"), outer};
    return inner;
}

/* Levels */

static level plain_level(const builder *b, const char *name)
{
    return (level){name,
                   .mesh = {b->mesh[0], b->mesh[1]},
                   .words = INFINITY,
                   .word_bits = 8,
                   .block = 1,
                   .cluster = 1,
                   .buffering = 1,
                   .read_bandwidth = INFINITY,
                   .write_bandwidth = INFINITY,
                   .shared_bandwidth = INFINITY};
}

static void read_size(reader *r, const yaml *node, const scope *names, level *l)
{
    const bounds size = {0, 1, 0x1p50, true};
    double width = attribute(r, names, "width memory_width data_storage_width", size);
    double block = attribute(r, names, "block_size n_words", size);
    double cluster = attribute(r, names, "cluster_size", size);
    l->word_bits =
        attribute(r, names, "datawidth word_bits word_width", (bounds){16, 1, 4096, true});
    l->cluster = cluster ? cluster : width && block ? width / l->word_bits / block : 1;
    l->block = block ? block : width ? width / l->word_bits / l->cluster : 1;
    if (l->block != floor(l->block) || l->cluster != floor(l->cluster))
        refuse(r, &bad_design, node, "the width of %.60s, %.0f, is no multiple of its words' bits",
               l->name, width);
    double entries = attribute(r, names, "entries", (bounds){-1, 0, size.max, true});
    double depth = attribute(r, names, "depth memory_depth data_storage_depth",
                             (bounds){-1, 0, size.max, true});
    double kibibytes = attribute(r, names, "sizeKB", (bounds){INFINITY, 0, 0x1p37});
    l->words = entries >= 0 ? entries
               : depth >= 0 ? depth * l->block
                            : floor(kibibytes * 8192 / l->word_bits);
}

static void read_ports(reader *r, const scope *names, level *l)
{
    const bounds rate = {INFINITY, 1e-6, INFINITY};
    const bounds latency = {0, 0, 1e9, true};
    double halved = attribute(r, names, "bandwidth", rate) / 2;
    l->read_bandwidth = attribute(r, names, "read_bandwidth", (bounds){halved, rate.min, rate.max});
    l->write_bandwidth =
        attribute(r, names, "write_bandwidth", (bounds){halved, rate.min, rate.max});
    l->shared_bandwidth = attribute(r, names, "shared_bandwidth", rate);
    l->buffering = attribute(r, names, "multiple_buffering", (bounds){1, 1, 1e6});
    l->min_utilisation = attribute(r, names, "min_utilization", (bounds){0, 0, 1});
    l->latency = attribute(r, names, "network_fill_latency", latency) +
                 attribute(r, names, "network_drain_latency", latency);
    refuse_keys(r, names->names, "per_dataspace_bandwidth_consumption_scale allow_overbooking");
}

static int add_level(builder *b, const yaml *node, level added)
{
    design *d = b->d;
    for (int i = 0; i < d->level_count; i++)
        if (strcmp(d->levels[i].name, added.name) == 0)
            refuse(b->r, &bad_design, node, "two components are named `%.60s`", added.name);
    if (d->compute.name)
        refuse(b->r, &bad_design, node, "`%.60s` comes after the compute unit", added.name);
    if (d->level_count == ONNCC_MAX_TIERS)
        refuse(b->r, &not_supported, node, "there are more than %d levels", ONNCC_MAX_TIERS);
    if (b->r->mistake)
        return -1;
    d->levels[d->level_count] = added;
    d->limits[d->level_count] = onncc_tier_unlimited();
    return d->level_count++;
}

/* A level's fan-out is known once the next one is. */
static void connect(builder *b, const yaml *node, const level *child)
{
    const design *d = b->d;
    if (!d->level_count && instances_of(child) > 1)
        refuse(b->r, &bad_design, node, "the outermost level must have one instance");
    for (int axis = 0; d->level_count && axis < 2; axis++) {
        const level *parent = &d->levels[d->level_count - 1];
        if (child->mesh[axis] % parent->mesh[axis] != 0)
            refuse(b->r, &bad_design, node, "the mesh of %.60s is no multiple of that of %.60s",
                   child->name, parent->name);
        b->d->limits[d->level_count - 1].mesh[axis] = child->mesh[axis] / parent->mesh[axis];
    }
}

static void read_sharing(builder *b, const yaml *given, level *l)
{
    static const char *const kinds[] = {"none", "row", "column", "diagonal"};
    const char *kind = given ? as_text(b->r, given, "shared_by") : kinds[UNSHARED];
    while (l->shared < BY_DIAGONAL && strcmp(kinds[l->shared], kind) != 0)
        l->shared++;
    if (strcmp(kinds[l->shared], kind) != 0)
        refuse(b->r, &bad_design, given, "`shared_by` is row, column or diagonal");
    for (int axis = 0; l->shared != UNSHARED && axis < 2; axis++) {
        int tier = b->d->level_count - 1;
        while (tier >= 0 && b->d->limits[tier].mesh[axis] == 1)
            tier--;
        if (tier < 0)
            refuse(b->r, &bad_design, given, "`shared_by` needs fan-outs along X and Y above it");
        l->grid[axis] = tier;
    }
}

static bool has_any(const char *text, const char *const *parts)
{
    while (*parts && !strcasestr(text, *parts))
        parts++;
    return *parts != NULL;
}

/* The PE of "inter_PE_spatial", or NULL. */
static const char *fan_out_of(reader *r, const char *name)
{
    size_t before = strlen("inter_");
    size_t after = strlen("_spatial");
    size_t length = strlen(name);
    bool matches = length > before + after && strncmp(name, "inter_", before) == 0 &&
                   strcmp(name + length - after, "_spatial") == 0;
    return matches ? copy_text(r, name + before, length - before - after) : NULL;
}

/* It is unbounded, as in Timeloop, but more likely its size is misspelt. */
static void note_sizeless(reader *r, const yaml *node, const char *name)
{
    char text[sizeof r->cause];
    snprintf(text, sizeof text, "%.200s:%d: %.60s has no size, so any tile fits it", node->file,
             node->line, name);
    r->sizeless = copy_text(r, text, strlen(text));
}

/* Returns its level, or -1 for the compute unit. Classes are told apart as Timeloop does. */
static int add_component(builder *b, const yaml *node, const char *name, const scope *names)
{
    static const char *const storage[] = {"DRAM",        "SRAM",    "regfile",
                                          "smartbuffer", "storage", NULL};
    static const char *const compute[] = {"mac", "compute", NULL};
    const char *class = as_text(b->r, required(b->r, node, "class"), "class");
    level l = plain_level(b, name);
    connect(b, node, &l);
    if (has_any(class, storage)) {
        l.is_empty = strcmp(class, "dummy_storage") == 0;
        l.fan_out = l.is_empty ? fan_out_of(b->r, name) : NULL;
        read_size(b->r, node, names, &l);
        if (isinf(l.words) && b->d->level_count && !l.is_empty && !strcasestr(class, "DRAM"))
            note_sizeless(b->r, node, name);
        read_ports(b->r, names, &l);
        read_sharing(b, member(names->names, "shared_by"), &l);
        return add_level(b, node, l);
    }
    if (!has_any(class, compute))
        refuse(b->r, &not_supported, node, "the class `%.60s` of %.60s is no storage or compute",
               class, name);
    if (b->d->compute.name)
        refuse(b->r, &bad_design, node, "`%.60s` is a second compute unit", name);
    b->d->compute = l;
    return -1;
}

static void set_mesh(builder *b, const yaml *node, double x, double y)
{
    if (x * y > MAX_UNITS)
        refuse(b->r, &not_supported, node, "there are more than %d instances", MAX_UNITS);
    b->mesh[0] = b->r->mistake ? 1 : (int32_t)x;
    b->mesh[1] = b->r->mistake ? 1 : (int32_t)y;
}

/* v0.4 */

static int add_fan_out(builder *b, const yaml *node, const char *name, const scope *names)
{
    const yaml *spatial = as_map(b->r, member(node, "spatial"), "spatial");
    allow_only(b->r, spatial, "meshX meshY");
    double x = as_number(b->r, member(spatial, "meshX"), names, "meshX", mesh_bounds);
    double y = as_number(b->r, member(spatial, "meshY"), names, "meshY", mesh_bounds);
    if (x * y == 1)
        return -1;
    size_t bytes = strlen(name) + sizeof "inter__spatial";
    char *own_name = b->r->allocate(b->r->context, bytes);
    snprintf(own_name, bytes, "inter_%s_spatial", name);
    level empty = plain_level(b, own_name);
    empty.fan_out = name;
    empty.is_empty = true;
    connect(b, node, &empty);
    set_mesh(b, node, b->mesh[0] * x, b->mesh[1] * y);
    return add_level(b, node, empty);
}

static void note_constraints(builder *b, const yaml *node, inline_constraints noted)
{
    noted.constraints = as_map(b->r, member(node, "constraints"), "constraints");
    noted.next = b->notes->constraints;
    if (noted.constraints)
        b->notes->constraints =
            memcpy(b->r->allocate(b->r->context, sizeof noted), &noted, sizeof noted);
}

/* Returns the scope for the nodes after it, which inherit a container's attributes. */
static const scope *add_leaf(builder *b, const yaml *node, const scope *outer, bool is_container)
{
    allow_only(b->r, node,
               "name class subclass attributes constraints spatial enabled required_actions "
               "area_scale energy_scale has_power_gating power_gated_at version");
    const char *name = as_text(b->r, required(b->r, node, "name"), "name");
    const scope *names = open_scope(b, node, outer);
    int fan_level = add_fan_out(b, node, name, names);
    int own_level = is_container ? -1 : add_component(b, node, name, names);
    note_constraints(b, node, (inline_constraints){.names = names, own_level, fan_level});
    return is_container ? names : outer;
}

static const scope *add_node(builder *b, const yaml *node, const scope *outer);

static unsigned levels_between(int first, int end)
{
    return (1U << end) - (1U << first);
}

static void add_parallel(builder *b, const yaml *nodes, const scope *outer)
{
    int first = b->d->level_count;
    EACH_ENTRY (e, nodes) {
        int start = b->d->level_count;
        add_node(b, e->value, outer);
        for (int i = first; i < b->d->level_count; i++)
            b->notes->rivals[i] |=
                i < start ? levels_between(start, b->d->level_count) : levels_between(first, start);
    }
    EACH_ENTRY (e, nodes)
        if (strcmp(e->value->tag, "!Nothing") == 0)
            note_constraints(b, e->value,
                             (inline_constraints){
                                 .names = outer, -1, -1, levels_between(first, b->d->level_count)});
}

static const scope *add_branch(builder *b, const yaml *node, const scope *outer)
{
    const yaml *nodes = as_list(b->r, required(b->r, node, "nodes"), "nodes");
    if (strcmp(node->tag, "!Parallel") == 0)
        add_parallel(b, nodes, outer);
    else
        EACH_ENTRY (e, nodes)
            outer = add_node(b, e->value, outer);
    return outer;
}

static const scope *add_node(builder *b, const yaml *node, const scope *outer)
{
    const char *tag = node->tag;
    if (b->r->mistake || strcmp(tag, "!Nothing") == 0 || !as_map(b->r, node, "a node") ||
        !as_truth(b->r, member(node, "enabled"), true))
        return outer;
    if (is_among(tag, "!Parallel !Hierarchical !Pipelined") || (!*tag && member(node, "nodes")))
        return add_branch(b, node, outer);
    if (*tag && !is_among(tag, "!Component !Container"))
        refuse(b->r, &not_supported, node, "the tag `%.60s` is not supported", tag);
    return add_leaf(b, node, outer, *tag ? strcmp(tag, "!Container") == 0 : !member(node, "class"));
}

/* The flat tree */

/* "PE[0..167]" multiplies `count` by 168, and is named "PE". */
static const char *read_range(builder *b, const yaml *node, double *count)
{
    const char *name = as_text(b->r, required(b->r, node, "name"), "name");
    const char *range = strchr(name, '[');
    if (!range)
        return name;
    char *end = NULL;
    double first = (double)strtol(range + 1, &end, 10);
    double last = strncmp(end, "..", 2) == 0 ? (double)strtol(end + 2, &end, 10) : first - 1;
    if (strcmp(end, "]") != 0 || last < first)
        refuse(b->r, &bad_design, node, "`%.60s` needs a range such as [0..15]", name);
    else
        *count *= last - first + 1;
    return copy_text(b->r, name, (size_t)(range - name));
}

/* As in Timeloop, it inherits no attributes. */
static void add_local(builder *b, const yaml *node, double count)
{
    if (!as_map(b->r, node, "a component") || !as_truth(b->r, member(node, "enabled"), true))
        return;
    refuse_keys(b->r, node, "sparse_optimizations");
    const char *name = read_range(b, node, &count);
    const scope *names = open_scope(b, node, NULL);
    const bounds unset = {0, 1, MAX_UNITS, true};
    double y = attribute(b->r, names, "meshY", unset);
    double x = attribute(b->r, names, "meshX", unset);
    x = x ? x : y ? count / y : count;
    y = y ? y : count / x;
    if (x * y != count || x != floor(x) || y != floor(y))
        refuse(b->r, &bad_design, node, "the mesh of %.60s does not hold its %.0f instances", name,
               count);
    set_mesh(b, node, x, y);
    add_component(b, node, name, names);
}

static void add_subtree(builder *b, const yaml *node, double count)
{
    const yaml *components = as_list(b->r, member(node, "local"), "local");
    const yaml *subtrees = as_list(b->r, member(node, "subtree"), "subtree");
    EACH_ENTRY (e, components)
        add_local(b, e->value, count);
    EACH_ENTRY (e, subtrees) {
        double inner = count;
        read_range(b, as_map(b->r, e->value, "a subtree"), &inner);
        add_subtree(b, e->value, inner);
    }
}

void read_architecture(reader *r, design *d, architecture_notes *notes)
{
    const yaml *all = as_map(r, section(r, "architecture"), "architecture");
    builder b = {r, d, notes, {1, 1}};
    if (member(all, "nodes"))
        add_branch(&b, all, NULL);
    else
        add_subtree(&b, all, 1);
    if (!all)
        refuse(r, &bad_design, NULL, "no file has an `architecture`");
    if (!d->level_count || d->levels[0].is_empty || !d->compute.name)
        refuse(r, &bad_design, all,
               "its `nodes` or `subtree` must begin with storage, and end with a compute unit");
    for (int i = 0; i < d->level_count; i++)
        d->limits[i].capacity = floor(d->levels[i].words / d->levels[i].buffering);
}
