/* The jobs that read a model: compile, inspect, and transform, which is onncc-opt's. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "driver/archive.h"
#include "driver/identity.h"
#include "driver/load.h"
#include "driver/methods.h"
#include "driver/pipeline.h"
#include "driver/summary.h"
#include "emit/folder.h"
#include "emit/report.h"
#include "import/import.h"
#include "import/legalise.h"
#include "ir/print.h"

enum { MAX_NAME_LENGTH = 48 };

static bool choose_name(onncc_job *job, const onncc_target *target)
{
    const char *name = job_setting(job, "name");
    job->bundle_name = name = name ? name : "model";
    const char *runtime =
        target->runtime && target->runtime->state_prefix ? target->runtime->state_prefix : "k";
    if (!isalpha((unsigned char)*name) || !text_equal(text_identifier(job, name), name) ||
        strlen(name) > MAX_NAME_LENGTH)
        return FAIL(
            job,
            with_remedy(job, USAGE_REQUEST,
                        "use up to 48 letters, digits and underscores, starting with a letter"),
            NULL, "--name \"%s\" cannot be a prefix in C", name);
    if (!strcasecmp(name, "k") || !strcasecmp(name, "harness") || !strcasecmp(name, runtime))
        return FAIL(job, with_remedy(job, USAGE_REQUEST, "choose another"), NULL,
                    "--name \"%s\" is the prefix of the bundle's own runtime", name);
    return true;
}

static bool knows_dumped_passes(onncc_job *job, const onncc_target *target)
{
    const char *names = job->passes->dump_after;
    for (const char *name; (name = text_next_word(job, &names));)
        if (!text_equal(name, "all") && !find_pass(target, name))
            return FAIL(job, USAGE_PASS, NULL, "there is no pass \"%s\" to dump after", name);
    return true;
}

static bool read_model(onncc_job *job, const onncc_target *target)
{
    const char *path = job_required(job, "model");
    job_progress(job, "import", 5);
    bool imported = path && knows_dumped_passes(job, target) && import_model(job, path);
    job->files.importers_facts = job->files.facts.count;
    return imported;
}

/* Returns the report without its list of layers, or NULL. */
static json_t *translate(onncc_job *job, const onncc_target *target)
{
    if (!pipeline_lower(target))
        return NULL;
    json_decref(count_operators(job, "in the bundle"));
    json_t *report = pipeline_emit(target);
    if (report)
        summarise(job, report);
    return report;
}

static bool has_archive(const onncc_job *job)
{
    return json_object_get(job->request, "archive") != NULL;
}

static void hand_to_host(onncc_job *job, const onncc_target *target, size_t file_count,
                         json_t *result)
{
    if (!has_archive(job) || job_error_count(job))
        return;
    json_object_set_new(result, "dependencies", describe_dependencies(job, target));
    archive_write(job, file_count, result);
}

void method_compile(onncc_job *job, json_t *result)
{
    bool stays_here = job_setting(job, "output") || !has_archive(job);
    const char *output = stays_here ? job_required(job, "output") : "";
    const onncc_target *target = job_required(job, "target") ? target_activate(job) : NULL;
    if (!output || !target || !choose_name(job, target) || !read_model(job, target))
        return;
    json_decref(count_operators(job, "in the model"));
    json_t *summary = pipeline_legalise(job) ? translate(job, target) : NULL;
    job_progress(job, "write", 90);
    size_t file_count = job->files.outputs.count; /* the folder adds its manifest */
    if (summary && (!stays_here || folder_commit(job, output, BUNDLE_MANIFEST))) {
        json_object_update(result, summary);
        json_object_set_new(result, "bundle", text_json(job, output));
        json_object_set_new(result, "reads",
                            facts_as_reads(job, job->files.facts.items, job->files.facts.count));
        hand_to_host(job, target, file_count, result);
    }
    json_decref(summary);
}

/* As the file declares them: a dimension is a number, a name, or null. */
static json_t *declared_inputs(onncc_job *job)
{
    const onncc_graph *graph = job->module->graph;
    json_t *list = json_array();
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const onncc_value *input = graph->inputs.items[i];
        json_t *shape = input->type.rank < 0 ? json_null() : json_array();
        for (int axis = 0; axis < input->type.rank; axis++)
            json_array_append_new(
                shape, input->type.dims[axis] != UNKNOWN_DIM ? json_integer(input->type.dims[axis])
                       : input->dim_names[axis] ? text_json(job, input->dim_names[axis])
                                                : json_null());
        json_array_append_new(list,
                              json_pack("{so ss? so}", "name", text_json(job, input->name), "type",
                                        dtype_name(input->type.dtype), "shape", shape));
    }
    return list;
}

void method_inspect(onncc_job *job, json_t *result)
{
    const onncc_target *target = target_activate(job);
    if (!target || !choose_name(job, target) || !read_model(job, target))
        return;
    json_t *names = json_array();
    for (size_t i = 0; i < job->module->ports.count; i++)
        json_array_append_new(
            names, json_pack("{so}", "name", text_json(job, job->module->ports.items[i].name)));
    json_object_set_new(result, "inputs", declared_inputs(job));
    json_object_set_new(result, "outputs", names);
    json_object_set_new(result, "operators", count_operators(job, "in the model"));
    if (!pipeline_legalise(job))
        return;
    json_object_set_new(result, "outputs", report_outputs(job));
    json_object_set_new(result, "macs", json_integer(job->module->macs));
    json_t *summary = job_setting(job, "target") ? translate(job, target) : NULL;
    json_object_update_missing(result, summary);
    json_decref(summary);
    hand_to_host(job, target, 0, result);
}

static void find_untyped(onncc_node *node, void *found)
{
    *(bool *)found |= node->op->class == OP_SOURCE || !node->outputs[0]->type.dtype;
}

static bool run_named_pass(onncc_job *job, const onncc_target *target, const char *name)
{
    const onncc_pass *pass = find_pass(target, name);
    if (!pass)
        return FAIL(job, USAGE_PASS, NULL, "there is no pass \"%s\"", name);
    bool untyped = false;
    graph_walk(job->module->graph, find_untyped, &untyped);
    if (untyped && !text_has_word("remove-dead legalise", name))
        return FAIL(job, with_remedy(job, USAGE_PASS, "run the pass legalise first"), NULL,
                    "the pass %s needs compute IR", name);
    return pass_run(job, pass) != ONNCC_FAILED;
}

void method_transform(onncc_job *job, json_t *result)
{
    const onncc_target *target = target_activate(job);
    if (target)
        json_object_set_new(result, "available", pass_names(target));
    if (!target || !job_setting(job, "model") || !read_model(job, target))
        return;
    const char *names = job_setting(job, "passes");
    for (const char *name; (name = text_next_word(job, &names));)
        if (!run_named_pass(job, target, name))
            return;
    print_style style = {.origins = job_switch(job, "origins"), .brief = job_switch(job, "brief")};
    json_object_set_new(result, "ir", json_string(module_print(job, style).chars));
}

void method_describe(onncc_job *job, json_t *result)
{
    const char *path = job_setting(job, "plugin");
    const onncc_registry *registry = registry_load(job, path);
    if (registry)
        json_object_set_new(result, "targets", registry_to_json(registry));
    if (!path)
        json_object_set_new(result, "operators", legalisable_operators());
}
