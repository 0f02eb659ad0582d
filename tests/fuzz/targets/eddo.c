/* Timeloop's files as one text. Their mapping is scored, or else one is searched for briefly. */

#include "describe.h"
#include "explore.h"
#include "fuzz.h"
#include "reader.h"

enum { STEPS = 8 };

static void *allocate(void *context, size_t bytes)
{
    return onncc_alloc(context, 1, bytes);
}

static void score(const design *d, const onncc_mapping *mapping)
{
    schedule s;
    schedule_mapping(d, mapping, &s);
    for (counting_rule rule = RULE_2024; rule <= RULE_EXECUTED; rule++) {
        tally t;
        tally_mapping(&s, rule, &t);
        json_decref(describe_tally(d, &t));
    }
    json_decref(describe_directives(&s));
    json_decref(describe_loops(&s));
}

static const char *run(onncc_bytes input)
{
    onncc_job *job = fuzz_job_start("", (onncc_bytes){""});
    reader r = {allocate, job};
    design d;
    onncc_search_result found = {0};
    read_file(&r, "design.yaml", input);
    read_problem(&r, &d.work);
    read_design(&r, &d);
    bool is_mapped = !r.mistake && section(&r, "mapping");
    if (is_mapped)
        read_mapping(&r, &d, &found.mapping);
    else if (!r.mistake &&
             !(is_mapped = explore(&d, (exploration){input.size % 3, STEPS, 1}, &found)))
        find_obstacle(&d);
    if (is_mapped && !r.mistake)
        score(&d, &found.mapping);
    fuzz_job_finish(job, true);
    return r.mistake ? r.mistake->id : is_mapped ? ACCEPTED : "eddo.no-mapping";
}

const fuzz_target eddo_target = {"eddo", run, mutate_text};
