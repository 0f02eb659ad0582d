/* The section `ERT`: Accelergy's table of picojoules for each action. */
#include <math.h>
#include <string.h>

#include "reader.h"

/* Whether "system.PE[0..15].mac[1..4]" is the table of "mac". */
static bool is_table_of(const char *path, const char *name)
{
    const char *range = strrchr(path, '[');
    size_t end = range && path[strlen(path) - 1] == ']' ? (size_t)(range - path) : strlen(path);
    size_t length = strlen(name);
    return end >= length && strncmp(path + end - length, name, length) == 0 &&
           (end == length || path[end - length - 1] == '.');
}

static const yaml *table_of(reader *r, const yaml *tables, const level *l)
{
    EACH_ENTRY (e, tables)
        if (is_table_of(as_text(r, required(r, e->value, "name"), "name"), l->name))
            return e->value;
    refuse(r, &bad_design, tables, "the energy table has no entry for `%.60s`", l->name);
    return NULL;
}

/* An action that is listed with several arguments costs the most of those. With a negative
 * fallback, it must be listed. */
static double energy_of(reader *r, const yaml *table, const char *names, double fallback)
{
    const yaml *actions = as_list(r, required(r, table, "actions"), "actions");
    double most = -1;
    EACH_ENTRY (e, actions)
        if (is_among(as_text(r, required(r, e->value, "name"), "name"), names))
            most = fmax(most, as_number(r, required(r, e->value, "energy"), NULL, "energy",
                                        (bounds){0, 0, 1e12}));
    if (most < 0 && fallback < 0)
        refuse(r, &bad_design, table, "this entry has no action `%.*s`", (int)strcspn(names, " "),
               names);
    return most < 0 ? fallback : most;
}

void read_energy(reader *r, design *d)
{
    const yaml *all = as_map(r, section(r, "ERT"), "ERT");
    const yaml *tables = as_list(r, required(r, all, "tables"), "tables");
    d->has_energy = tables != NULL;
    for (level *l = d->levels; tables && l < d->levels + d->level_count; l++) {
        if (l->is_empty)
            continue;
        const yaml *table = table_of(r, tables, l);
        l->price.read = energy_of(r, table, "read random_read", -1);
        l->price.write = energy_of(r, table, "write fill random_fill", -1);
        l->price.update = energy_of(r, table, "update random_update", l->price.write);
        l->price.leak = energy_of(r, table, "leak", 0);
    }
    if (tables)
        d->compute.price.read =
            energy_of(r, table_of(r, tables, &d->compute), "compute mac_random mac", -1);
}
