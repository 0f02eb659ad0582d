#include "driver/pipeline.h"

#include "emit/bundle.h"
#include "host/host.h"
#include "mapping/passes.h"
#include "mapping/platform.h"
#include "mapping/work.h"
#include "memory/passes.h"
#include "memory/plan.h"
#include "passes/passes.h"
#include "quant/passes.h"
#include "support/text.h"

static const onncc_pass *const core_passes[] = {
    &remove_dead_pass,     &legalise_pass,          &fold_affine_pass,     &fold_padding_pass,
    &sink_transposes_pass, &inline_composites_pass, &isolate_outputs_pass, &whole_inputs_pass,
    &hoist_quantise_pass,  &integer_io_pass,        &lower_quantised_pass, &quantise_floats_pass,
    &unsign_inputs_pass,   &pack_host_layers_pass,  &reorder_pass,         &split_layers_pass,
    &meet_budget_pass,     &widen_halves_pass,
};

static const onncc_pass *const platform_passes[] = {&narrow_weights_pass, &ungroup_pass,
                                                    &partition_pass,      &offload_windows_pass,
                                                    &offload_rest_pass,   &schedule_tiles_pass};
static const onncc_pass *const array_passes[] = {
    &narrow_weights_pass, &ungroup_pass,           &as_convolutions_pass,
    &add_copies_pass,     &choose_arrays_pass,     &recode_pass,
    &offload_arrays_pass, &absorb_transposes_pass, &schedule_tiles_pass};
static const onncc_pass *const device_passes[] = {&narrow_weights_pass, &offer_to_device_pass,
                                                  &compile_regions_pass};
static const onncc_pass *const generator_passes[] = {&narrow_weights_pass, &ungroup_pass,
                                                     &adapt_layers_pass};

#define RUN(job, ...)                                                            \
    passes_run(job,                                                              \
               &(pass_list){(const onncc_pass *[]){__VA_ARGS__},                 \
                            COUNT_OF(((const onncc_pass *[]){__VA_ARGS__})), 0}, \
               1)

void pipeline_start(onncc_job *job)
{
    module_start(job);
    pass_manager_start(job);
    analysis_register(job, &arena_analysis);
    job->memories = NEW(job, memory_system);
    job->memories->alignment = DEFAULT_ALIGNMENT;
    job->memories->arena_limit = UNLIMITED;
    job->platform = NULL;
    job->device = NULL;
    job->gives_only_bytes = job->has_arrays = false;
    PUSH(job, &job->memories->levels, (memory_level){MAIN_LEVEL, UNLIMITED});
}

static bool step(onncc_job *job, const char *name, int percent)
{
    job_progress(job, name, percent);
    return true;
}

/* The graph is a copy, which shares its assignments with the original. */
static bool schedule_tiles(onncc_job *job)
{
    ONNCC_EACH_NODE (node, job->module->graph)
        if (node->assignment)
            node->assignment = memory_copy(job, node->assignment, sizeof(work));
    return RUN(job, &schedule_tiles_pass, &remove_dead_pass);
}

/* A retry from either phase starts both again. */
static bool schedule_and_allocate(onncc_job *job, const onncc_target *target)
{
    pass_list group = {0};
    PUSH(job, &group, &split_layers_pass);
    for (int phase = ONNCC_SCHEDULE; phase <= ONNCC_ALLOCATE; phase++) {
        for (size_t i = 0; i < target->phases[phase].count; i++)
            PUSH(job, &group, target->phases[phase].items[i]);
        PUSH(job, &group, &isolate_outputs_pass);
    }
    PUSH(job, &group, &meet_budget_pass);
    return passes_run(job, &group, MAX_ROUNDS);
}

static const char *conversion_for(unsigned precisions)
{
    return precisions & ONNCC_INT8
               ? (precisions & ONNCC_FLOAT16
                      ? "use --quantize fp16, or --quantize int8 --calibration DIR"
                      : "use --quantize int8 --calibration DIR, with sample inputs in DIR")
           : precisions & ONNCC_FLOAT16 ? "use --quantize fp16"
                                        : "leave out --quantize";
}

/* Asked when the layers that are integers in the model have been lowered. A device that has f16
 * uses it for a float model, unless it is told otherwise. */
static bool has_precision(onncc_job *job, const onncc_target *target)
{
    const char *asked = job_setting(job, "quantize");
    unsigned precisions = job->device ? job->device->precisions : target->precisions;
    const onncc_graph *graph = job->module->graph;
    const onncc_node *product = first_float_product(graph);
    bool is_float = product || (job->module->fidelity == FAITHFUL && report_macs(graph) == 0);
    bool implied = !asked && is_float && job->device && precisions & ONNCC_FLOAT16;
    unsigned needed = text_equal(asked, "int8") ? ONNCC_INT8
                      : asked || implied        ? ONNCC_FLOAT16
                                                : ONNCC_FLOAT32;
    job->module->in_halves = job->device && needed & precisions & ONNCC_FLOAT16;
    if (implied)
        onncc_report(job, QUANT_IMPLIED, NULL, "floats are computed in f16, as by --quantize fp16");
    return precisions & needed || !(product || (asked && job->device)) ||
           FAIL(job,
                with_remedy(job, asked ? USAGE_REQUEST : QUANT_NEEDED, conversion_for(precisions)),
                asked ? NULL : product, "the target %s does not compute in %s%s", target->name,
                asked ? asked : "f32", job->device ? " with these options" : "");
}

/* clang-format off */
static bool lower_integers(onncc_job *job)
{
    return RUN(job, &hoist_quantise_pass, &remove_dead_pass, &integer_io_pass, &lower_quantised_pass,
                    &fold_padding_pass, &fold_affine_pass, &remove_dead_pass);
}

static bool give_out_layers(onncc_job *job)
{
    if (job->device)
        return RUN(job, &offer_to_device_pass, &remove_dead_pass);
    return RUN(job, &ungroup_pass, &remove_dead_pass)
        && (job->has_arrays ? RUN(job, &as_convolutions_pass, &remove_dead_pass, &add_copies_pass, &choose_arrays_pass, &recode_pass)
                            : RUN(job, job->platform->generates ? &adapt_layers_pass : &partition_pass))
        && RUN(job, &remove_dead_pass);
}

bool pipeline_legalise(onncc_job *job)
{
    return step(job, "legalise", 25) && RUN(job, &remove_dead_pass, &legalise_pass, &remove_dead_pass);
}

bool pipeline_quantise(onncc_job *job, const onncc_target *target)
{
    bool rounds_anew = job->device || text_equal(job_setting(job, "quantize"), "int8");
    return check_quantise_request(job)
        && (!rounds_anew             || RUN(job, &widen_halves_pass, &remove_dead_pass))
        && step(job, "simplify", 28) && RUN(job, &fold_padding_pass, &whole_inputs_pass)
                                     && lower_integers(job) && has_precision(job, target)
        && (!job->has_arrays         || RUN(job, &screen_weights_pass))
        && (!job_setting(job, "quantize") || (RUN(job, &quantise_floats_pass) && lower_integers(job)))
        && check_integer_ports(job)
        && (!job->platform || RUN(job, &narrow_weights_pass, &remove_dead_pass))
        && (!job->platform || !job->platform->unsigned_inputs || RUN(job, &unsign_inputs_pass, &remove_dead_pass))
        && (!job->platform || give_out_layers(job));
}

bool pipeline_lower(onncc_job *job, const onncc_target *target)
{
    bool tiles = platform_has_tiles(job->platform);
    return pipeline_quantise(job, target)
        && step(job, "select", 50)   && passes_run(job, &target->phases[ONNCC_SELECT], 1)
        && (!tiles                   || RUN(job, job->has_arrays ? &offload_arrays_pass : &offload_windows_pass, &remove_dead_pass))
        && (!job->device             || RUN(job, &compile_regions_pass, &remove_dead_pass, &refuse_fallback_pass))
        && (!(job->platform || target->host)
                                     || RUN(job, &pack_host_layers_pass, &sink_transposes_pass, &remove_dead_pass))
        && (!tiles                   || RUN(job, job->has_arrays ? &absorb_transposes_pass : &offload_rest_pass, &remove_dead_pass))
                                     && RUN(job, &inline_composites_pass, &remove_dead_pass)
        && step(job, "allocate", 70) && RUN(job, &reorder_pass)
        && (!tiles                   || (RUN(job, &isolate_outputs_pass, &estimate_code_pass) && schedule_within_budgets(job, schedule_tiles)))
                                     && schedule_and_allocate(job, target) && analyses_require(job, "arena");
}
/* clang-format on */

json_t *pipeline_emit(onncc_job *job, const onncc_target *target)
{
    step(job, "emit", 80);
    if (!passes_run(job, &target->phases[ONNCC_EMIT], 1) || !analyses_require(job, "arena") ||
        !plan_check(job, onncc_analysis_result(job, "arena")))
        return NULL;
    write_calibration(job);
    if (text_equal(target->name, REFERENCE_TARGET))
        write_ir_bundle(job);
    else
        write_c_bundle(job, target->runtime,
                       host_cpu_find(target->host && !*target->host ? onncc_option_text(job, "cpu")
                                                                    : target->host));
    return job_error_count(job) ? NULL : write_report(job);
}

typedef struct {
    const onncc_pass *const *items;
    size_t count;
} pass_array;

#define PASS_ARRAY(passes) ((pass_array){(passes), COUNT_OF(passes)})

static pass_array mapping_passes(const onncc_target *target)
{
    if (!target || !target->describe_platform)
        return (pass_array){0};
    const onncc_job *job = target->job;
    return job->device                                 ? PASS_ARRAY(device_passes)
           : job->has_arrays                           ? PASS_ARRAY(array_passes)
           : job->platform && job->platform->generates ? PASS_ARRAY(generator_passes)
                                                       : PASS_ARRAY(platform_passes);
}

/* The library's passes and then the target's, one by one. NULL past the last. */
static const onncc_pass *pass_at(const onncc_target *target, size_t index)
{
    if (index < COUNT_OF(core_passes))
        return core_passes[index];
    index -= COUNT_OF(core_passes);
    pass_array mapped = mapping_passes(target);
    if (index < mapped.count)
        return mapped.items[index];
    index -= mapped.count;
    for (int phase = 0; target && phase <= ONNCC_EMIT; index -= target->phases[phase++].count)
        if (index < target->phases[phase].count)
            return target->phases[phase].items[index];
    return NULL;
}

const onncc_pass *find_pass(const onncc_target *target, const char *name)
{
    const onncc_pass *pass = NULL;
    for (size_t i = 0; (pass = pass_at(target, i)) && !text_equal(pass->name, name);)
        i++;
    return pass;
}

json_t *pass_names(const onncc_target *target)
{
    json_t *names = json_array();
    for (size_t i = 0; pass_at(target, i); i++)
        if (find_pass(target, pass_at(target, i)->name) == pass_at(target, i))
            json_array_append_new(names, json_string(pass_at(target, i)->name));
    return names;
}
