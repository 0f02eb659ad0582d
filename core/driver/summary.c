#include "driver/summary.h"

#include "emit/report.h"
#include "ir/ir.h"

typedef struct {
    onncc_job *job;
    json_t *counts;
} census;

static void add_to_count(json_t *counts, const char *key, json_int_t more)
{
    json_object_set_new(counts, key, json_integer(member_int(counts, key) + more));
}

static void count_operator(onncc_node *node, void *context)
{
    const census *taken = context;
    json_t *key = text_json(taken->job, op_short_name(node->op->name));
    add_to_count(taken->counts, json_string_value(key), 1);
    json_decref(key);
}

json_t *count_operators(onncc_job *job, const char *stage)
{
    census taken = {job, json_object()};
    graph_walk(job->module->graph, count_operator, &taken);
    text line = {.job = job};
    const char *name = NULL;
    const json_t *count = NULL;
    json_object_foreach (taken.counts, name, count)
        text_add(&line, "%s%s %lld", line.length ? ", " : "", name, json_integer_value(count));
    onncc_report(job, INFO_SUMMARY, NULL, "operators %s: %s", stage, text_string(&line));
    return taken.counts;
}

/* Host layers with the same operator and reason make one entry. */
static void count_fallback(onncc_job *job, json_t *fallbacks, const json_t *layer)
{
    json_t *kind = json_object_get(layer, "op");
    json_t *reason = json_object_get(layer, "reason");
    const char *key =
        onncc_format(job, "%s %s", json_string_value(kind), json_string_value(reason));
    if (!json_object_get(fallbacks, key))
        json_object_set_new(fallbacks, key,
                            json_pack("{sO sO sO}", "op", kind, "reason", reason, "first",
                                      json_object_get(layer, "name")));
    add_to_count(json_object_get(fallbacks, key), "count", 1);
    add_to_count(json_object_get(fallbacks, key), "cycles", member_int(layer, "cycles"));
}

void summarise(onncc_job *job, json_t *report)
{
    json_t *by_reason = json_object();
    json_t *by_module = json_object();
    size_t index = 0;
    const json_t *layer = NULL;
    json_array_foreach (json_object_get(report, "layers"), index, layer) {
        const char *module_name = member_text(layer, "module");
        add_to_count(by_module, module_name, 1);
        if (job->platform && text_equal(module_name, "host"))
            count_fallback(job, by_reason, layer);
    }
    json_t *fallbacks = json_array();
    const char *key = NULL;
    json_t *entry = NULL;
    json_object_foreach (by_reason, key, entry)
        json_array_append(fallbacks, entry);
    json_decref(by_reason);
    json_object_set_new(report, "fallbacks", fallbacks);
    json_object_del(report, "layers");
    json_object_set_new(report, "layer_counts", by_module);
    const json_t *memory = json_object_get(report, "memory");
    onncc_report(job, INFO_SUMMARY, NULL, "weights: %lld bytes; arena: %lld bytes",
                 member_int(memory, "weight_bytes"), member_int(memory, "arena_bytes"));
}
