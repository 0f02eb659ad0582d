/* Files are merged by their top-level keys, which are then read into a design. */
#include <string.h>

#include "reader.h"

enum { MAX_SECTIONS = 1000, USUAL_TILES = 4 };

static void add_sections(reader *r, const yaml *document)
{
    if (r->mistake || is_nothing(document))
        return;
    if (document->kind != MAP)
        refuse(r, &bad_design, document, "it has no keys such as `architecture` or `problem`");
    refuse_keys(r, document, "sparse_optimizations layout crypto");
    EACH_ENTRY (e, document) {
        if (++r->section_count > MAX_SECTIONS)
            refuse(r, &not_supported, e->at, "there are more than %d top-level keys", MAX_SECTIONS);
        if (r->mistake || is_nothing(e->value))
            continue;
        entry *added = r->allocate(r->context, sizeof *added);
        *added = (entry){e->key, e->value, e->at, r->sections};
        r->sections = added;
    }
}

void read_file(reader *r, const char *name, onncc_bytes content)
{
    parse_yaml(r, name, content, add_sections);
}

const yaml *section(const reader *r, const char *name)
{
    return member(&(yaml){MAP, .first = r->sections}, name);
}

static metric read_metric(reader *r, const yaml *node)
{
    static const char *const names[] = {[DELAY] = "delay",
                                        [ENERGY] = "energy",
                                        [ENERGY_DELAY] = "edp",
                                        [OUTER_ACCESSES] =
                                            "last_level_accesses last-level-accesses"};
    const char *name = as_text(r, node, "a metric");
    for (metric known = DELAY; known <= OUTER_ACCESSES; known++)
        if (is_among(name, names[known]))
            return known;
    refuse(r, &not_supported, node, "the metric `%.60s` is not supported", name);
    return NO_METRIC;
}

/* The mapper's other settings steer Timeloop's own search. */
static void read_metrics(reader *r, design *d)
{
    const yaml *mapper = as_map(r, section(r, "mapper"), "mapper");
    const yaml *given = member(mapper, "optimization_metrics");
    given = is_nothing(given) ? member(mapper, "optimization_metric") : given;
    size_t count = 0;
    d->metrics[0] = d->has_energy ? ENERGY_DELAY : DELAY;
    if (given && given->kind == SCALAR)
        d->metrics[0] = read_metric(r, given);
    EACH_ENTRY (e, given)
        if (count < COUNT_OF(d->metrics))
            d->metrics[count++] = read_metric(r, e->value);
}

void read_design(reader *r, design *d)
{
    architecture_notes notes = {0};
    workload work = d->work;
    *d = (design){work, .most_tiles = USUAL_TILES};
    if (!r->mistake)
        read_architecture(r, d, &notes);
    if (r->mistake)
        return;
    read_constraints(r, d, &notes);
    read_energy(r, d);
    read_metrics(r, d);
}
