#include "passes/manager.h"

#include "ir/print.h"
#include "ir/verify.h"
#include "passes/liveness.h"

typedef struct cached_analysis {
    const analysis *definition;
    void *result;
    enum { STALE, COMPUTING, VALID } state;
} cached_analysis;

void pass_manager_start(onncc_job *job)
{
    job->passes = NEW(job, pass_manager);
    analysis_register(job, &order_analysis);
    analysis_register(job, &liveness_analysis);
}

void analysis_register(onncc_job *job, const analysis *definition)
{
    cached_analysis *entry = NEW(job, cached_analysis);
    entry->definition = definition;
    PUSH(job, &job->passes->analyses, entry);
}

static cached_analysis *find_analysis(const onncc_job *job, const char *name)
{
    for (size_t i = 0; i < job->passes->analyses.count; i++)
        if (text_equal(job->passes->analyses.items[i]->definition->name, name))
            return job->passes->analyses.items[i];
    return NULL;
}

void *analysis_result(const onncc_job *job, const char *name)
{
    const cached_analysis *entry = find_analysis(job, name);
    return entry && entry->state == VALID ? entry->result : NULL;
}

bool analyses_require(onncc_job *job, const char *names)
{
    for (const char *name; (name = text_next_word(job, &names));) {
        cached_analysis *entry = find_analysis(job, name);
        if (!entry || entry->state == COMPUTING)
            return FAIL(job, PLUGIN_MISUSE, NULL, "the analysis \"%s\" %s", name,
                        entry ? "needs itself" : "does not exist");
        if (entry->state == VALID)
            continue;
        entry->state = COMPUTING;
        if (!analyses_require(job, entry->definition->needs))
            return false;
        entry->result = entry->definition->compute(job);
        entry->state = VALID;
    }
    return true;
}

static void invalidate_all_but(onncc_job *job, const char *kept)
{
    for (size_t i = 0; i < job->passes->analyses.count; i++) {
        cached_analysis *entry = job->passes->analyses.items[i];
        if (!text_has_word(kept, entry->definition->name))
            entry->state = STALE;
    }
}

void analyses_forget(onncc_job *job)
{
    invalidate_all_but(job, NULL);
}

/* The parts of the module that a pass is called on are listed before it changes any. */
typedef struct {
    onncc_job *job;
    VECTOR(onncc_graph *) graphs;
    VECTOR(onncc_node *) nodes;
} parts;

static void collect(onncc_node *node, void *context)
{
    parts *found = context;
    PUSH(found->job, &found->nodes, node);
    for (size_t i = 0; i < node->attributes.count; i++)
        if (attribute_graph(&node->attributes.items[i]))
            PUSH(found->job, &found->graphs, node->attributes.items[i].graph);
}

/* Outcomes are ordered by how much they matter. */
static onncc_outcome worse(onncc_outcome a, onncc_outcome b)
{
    return a > b ? a : b;
}

static onncc_outcome run_on_regions(onncc_job *job, const onncc_pass *pass, const parts *found)
{
    region_list regions = {0};
    for (size_t i = 0; i < found->graphs.count; i++)
        find_regions(job, found->graphs.items[i], &regions);
    onncc_outcome outcome = ONNCC_UNCHANGED;
    for (size_t i = 0; outcome != ONNCC_FAILED && i < regions.count; i++)
        outcome = worse(outcome, pass->on_region(job, regions.items[i]));
    return outcome;
}

static onncc_outcome dispatch(onncc_job *job, const onncc_pass *pass)
{
    if (pass->on_module)
        return pass->on_module(job);
    parts found = {.job = job};
    graph_walk(job->module->graph, collect, &found);
    PUSH(job, &found.graphs, job->module->graph);
    if (pass->on_region)
        return run_on_regions(job, pass, &found);
    onncc_outcome outcome = ONNCC_UNCHANGED;
    for (size_t i = 0; pass->on_graph && outcome != ONNCC_FAILED && i < found.graphs.count; i++)
        outcome = worse(outcome, pass->on_graph(job, found.graphs.items[i]));
    for (size_t i = 0; pass->on_compute && outcome != ONNCC_FAILED && i < found.nodes.count; i++)
        if (!found.nodes.items[i]->removed)
            outcome = worse(outcome, pass->on_compute(job, found.nodes.items[i]));
    return outcome;
}

static void record(onncc_job *job, const onncc_pass *pass, double started, bool succeeded)
{
    pass_manager *manager = job->passes;
    pass_record entry = {pass->name, clock_ms() - started, NULL};
    if (succeeded && (text_has_word(manager->dump_after, pass->name) ||
                      text_has_word(manager->dump_after, "all")))
        entry.dump = module_print(job, (print_style){.brief = true}).chars;
    onncc_report(job, INFO_PASS, NULL, "pass %s: %.2f ms", pass->name, entry.milliseconds);
    PUSH(job, &manager->records, entry);
}

onncc_outcome pass_run(onncc_job *job, const onncc_pass *pass)
{
    double started = clock_ms();
    if (!analyses_require(job, pass->needs) ||
        (pass->on_region && !analyses_require(job, "liveness")))
        return ONNCC_FAILED;
    job->module->passes_started++;
    onncc_outcome outcome = dispatch(job, pass);
    if (outcome >= ONNCC_FAILED && !job_error_count(job))
        onncc_report(job, PASS_FAILED, NULL, "the pass %s failed without saying why", pass->name);
    if (outcome != ONNCC_UNCHANGED && !job_error_count(job)) {
        invalidate_all_but(job, outcome == ONNCC_CHANGED ? pass->keeps : NULL);
        module_release_constants(job, 0);
        module_verify(job, PASS_BROKE_IR, onncc_format(job, "after the pass %s: ", pass->name));
    }
    record(job, pass, started, !job_error_count(job));
    return job_error_count(job) ? ONNCC_FAILED : outcome;
}

bool passes_run(onncc_job *job, const pass_list *passes, int rounds)
{
    int round = 1;
    for (size_t next = 0; next < passes->count;) {
        const onncc_pass *pass = passes->items[next++];
        onncc_outcome outcome = pass_run(job, pass);
        if (outcome == ONNCC_FAILED)
            return false;
        if (outcome != ONNCC_RETRY)
            continue;
        if (round++ == rounds)
            return FAIL(job, rounds == 1 ? PLUGIN_MISUSE : PASS_RETRIES, NULL,
                        "the pass %s still asks for a retry after %d round%s", pass->name, rounds,
                        rounds == 1 ? "" : "s");
        next = 0;
    }
    return true;
}

json_t *pass_records_to_json(onncc_job *job)
{
    json_t *list = json_array();
    for (size_t i = 0; i < job->passes->records.count; i++) {
        const pass_record *entry = &job->passes->records.items[i];
        json_array_append_new(list, json_pack("{so sf ss*}", "name", text_json(job, entry->pass),
                                              "ms", entry->milliseconds, "ir", entry->dump));
    }
    return list;
}
