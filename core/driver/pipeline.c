/* The way of a model is one table. A step is taken if the target's chip is of its kind and its
 * condition holds. The same table tells onncc-opt and --dump-after which passes there are. */
#include "driver/pipeline.h"

#include "driver/precision.h"
#include "emit/bundle.h"
#include "emit/report.h"
#include "host/host.h"
#include "mapping/passes.h"
#include "mapping/platform.h"
#include "mapping/work.h"
#include "memory/passes.h"
#include "memory/plan.h"
#include "passes/passes.h"
#include "quant/passes.h"
#include "support/text.h"

typedef enum { LEGALISE, SIMPLIFY, INTEGERS, QUANTISE, SELECT, ORDER, ALLOCATE, EMIT } stage;

typedef enum {
    PROCESSOR = 1 << 0, /* a target that describes no platform */
    MODULES = 1 << 1,
    ARRAYS = 1 << 2,
    DEVICE = 1 << 3,
    GENERATOR = 1 << 4,
    TILED = MODULES | ARRAYS,
    PLATFORM = TILED | DEVICE | GENERATOR,
    ANY = PROCESSOR | PLATFORM,
} chip_kind;

typedef bool condition(const onncc_target *target);
/* False after reporting. */
typedef bool action(const onncc_target *target);

typedef struct {
    stage stage;
    chip_kind kinds;
    condition *when;
    const onncc_pass *pass;
    bool leaves_dead_nodes;
    action *call; /* in place of the pass, if it has both */
    bool is_phase;
    onncc_phase phase;
} step;

#define RUN(what) .pass = (&(what))
#define RUN_AND_SWEEP(what) RUN(what), .leaves_dead_nodes = true
#define CALL(what) .call = (what)
#define TARGETS_PASSES(which) .is_phase = true, .phase = (which)

static condition rounds_anew, converts, wants_unsigned, has_host;
static action count_macs, check_request, check_ports, lower_integers, fit_tiles, write_bundle;

/* clang-format off */
static const step pipeline[] = {
    {LEGALISE, ANY,       NULL,           RUN(remove_dead_pass)},
    {LEGALISE, ANY,       NULL,           RUN_AND_SWEEP(legalise_pass)},
    {LEGALISE, ANY,       NULL,           CALL(count_macs)},
    {SIMPLIFY, ANY,       NULL,           CALL(check_request)},
    {SIMPLIFY, ANY,       rounds_anew,    RUN_AND_SWEEP(widen_halves_pass)},
    {SIMPLIFY, ANY,       NULL,           RUN(fold_padding_pass)},
    {SIMPLIFY, ANY,       NULL,           RUN(whole_inputs_pass)},
    {INTEGERS, ANY,       NULL,           RUN_AND_SWEEP(hoist_quantise_pass)},
    {INTEGERS, ANY,       NULL,           RUN(integer_io_pass)},
    {INTEGERS, ANY,       NULL,           RUN(lower_quantised_pass)},
    {INTEGERS, ANY,       NULL,           RUN(fold_padding_pass)},
    {INTEGERS, ANY,       NULL,           RUN_AND_SWEEP(fold_affine_pass)},
    {QUANTISE, ANY,       NULL,           CALL(choose_precision)},
    {QUANTISE, ARRAYS,    NULL,           RUN(screen_weights_pass)},
    {QUANTISE, ANY,       converts,       RUN(quantise_floats_pass)},
    {QUANTISE, ANY,       converts,       CALL(lower_integers)},
    {QUANTISE, ANY,       NULL,           CALL(check_ports)},
    {QUANTISE, PLATFORM,  NULL,           RUN_AND_SWEEP(narrow_weights_pass)},
    {QUANTISE, ANY,       wants_unsigned, RUN_AND_SWEEP(unsign_inputs_pass)},
    {QUANTISE, DEVICE,    NULL,           RUN_AND_SWEEP(offer_to_device_pass)},
    {QUANTISE, TILED | GENERATOR, NULL,   RUN_AND_SWEEP(ungroup_pass)},
    {QUANTISE, MODULES,   NULL,           RUN_AND_SWEEP(partition_pass)},
    {QUANTISE, GENERATOR, NULL,           RUN_AND_SWEEP(adapt_layers_pass)},
    {QUANTISE, ARRAYS,    NULL,           RUN_AND_SWEEP(as_convolutions_pass)},
    {QUANTISE, ARRAYS,    NULL,           RUN(add_copies_pass)},
    {QUANTISE, ARRAYS,    NULL,           RUN(choose_arrays_pass)},
    {QUANTISE, ARRAYS,    NULL,           RUN_AND_SWEEP(recode_pass)},
    {SELECT,   ANY,       NULL,           TARGETS_PASSES(ONNCC_SELECT)},
    {SELECT,   MODULES,   NULL,           RUN_AND_SWEEP(offload_windows_pass)},
    {SELECT,   ARRAYS,    NULL,           RUN_AND_SWEEP(offload_arrays_pass)},
    {SELECT,   DEVICE,    NULL,           RUN_AND_SWEEP(compile_regions_pass)},
    {SELECT,   DEVICE,    NULL,           RUN(refuse_fallback_pass)},
    {SELECT,   ANY,       has_host,       RUN(pack_host_layers_pass)},
    {SELECT,   ANY,       has_host,       RUN_AND_SWEEP(sink_transposes_pass)},
    {SELECT,   MODULES,   NULL,           RUN_AND_SWEEP(offload_rest_pass)},
    {SELECT,   ARRAYS,    NULL,           RUN_AND_SWEEP(absorb_transposes_pass)},
    {SELECT,   ANY,       NULL,           RUN_AND_SWEEP(inline_composites_pass)},
    {ORDER,    ANY,       NULL,           RUN(reorder_pass)},
    {ORDER,    TILED,     NULL,           RUN(isolate_outputs_pass)},
    {ORDER,    TILED,     NULL,           RUN(estimate_code_pass)},
    {ORDER,    TILED,     NULL,           RUN(schedule_tiles_pass), CALL(fit_tiles)},
    {ALLOCATE, ANY,       NULL,           RUN(split_layers_pass)}, /* a retry starts here */
    {ALLOCATE, ANY,       NULL,           TARGETS_PASSES(ONNCC_SCHEDULE)},
    {ALLOCATE, ANY,       NULL,           RUN(isolate_outputs_pass)},
    {ALLOCATE, ANY,       NULL,           TARGETS_PASSES(ONNCC_ALLOCATE)},
    {ALLOCATE, ANY,       NULL,           RUN(isolate_outputs_pass)},
    {ALLOCATE, ANY,       NULL,           RUN(meet_budget_pass)},
    {EMIT,     ANY,       NULL,           TARGETS_PASSES(ONNCC_EMIT)},
    {EMIT,     ANY,       NULL,           CALL(write_bundle)},
};
/* clang-format on */

static const struct {
    const char *name;
    int percent;
} milestones[] = {[LEGALISE] = {"legalise", 25},
                  [SIMPLIFY] = {"simplify", 28},
                  [SELECT] = {"select", 50},
                  [ORDER] = {"allocate", 70},
                  [EMIT] = {"emit", 80}};

/* Walking the table */

static chip_kind kind_of(const onncc_target *target)
{
    const onncc_job *job = target->job;
    return !job->platform             ? PROCESSOR
           : job->device              ? DEVICE
           : job->has_arrays          ? ARRAYS
           : job->platform->generates ? GENERATOR
                                      : MODULES;
}

static void add_passes_of(const onncc_target *target, const step *s, pass_list *passes)
{
    onncc_job *job = target->job;
    if (s->pass)
        PUSH(job, passes, s->pass);
    if (s->leaves_dead_nodes)
        PUSH(job, passes, &remove_dead_pass);
    for (size_t i = 0; s->is_phase && i < target->phases[s->phase].count; i++)
        PUSH(job, passes, target->phases[s->phase].items[i]);
}

/* The passes between two calls run as one group, which a retry starts again. */
static bool run_stage(const onncc_target *target, stage which)
{
    onncc_job *job = target->job;
    int rounds = which == ALLOCATE ? MAX_ROUNDS : 1;
    pass_list group = {0};
    if (milestones[which].name)
        job_progress(job, milestones[which].name, milestones[which].percent);
    for (const step *s = pipeline; s < pipeline + COUNT_OF(pipeline); s++) {
        if (s->stage != which || !(s->kinds & kind_of(target)) || (s->when && !s->when(target)))
            continue;
        if (!s->call)
            add_passes_of(target, s, &group);
        else if (passes_run(job, &group, rounds) && s->call(target))
            group.count = 0;
        else
            return false;
    }
    return passes_run(job, &group, rounds);
}

static bool run_stages(const onncc_target *target, stage first, stage last)
{
    for (stage each = first; each <= last; each++)
        if (!run_stage(target, each))
            return false;
    return true;
}

/* Conditions */

static bool rounds_anew(const onncc_target *target)
{
    return target->job->device || text_equal(job_setting(target->job, "quantize"), "int8");
}

static bool converts(const onncc_target *target)
{
    return job_setting(target->job, "quantize") != NULL;
}

static bool wants_unsigned(const onncc_target *target)
{
    return target->job->platform && target->job->platform->unsigned_inputs;
}

static bool has_host(const onncc_target *target)
{
    return target->job->platform || target->host;
}

/* Actions */

static bool count_macs(const onncc_target *target)
{
    module *model = target->job->module;
    model->macs = report_macs(model->graph);
    return true;
}

static bool check_request(const onncc_target *target)
{
    return check_quantise_request(target->job);
}

static bool check_ports(const onncc_target *target)
{
    return check_integer_ports(target->job);
}

static bool lower_integers(const onncc_target *target)
{
    return run_stage(target, INTEGERS);
}

/* The graph is a copy, which shares its assignments with the original. */
static bool try_tiles(onncc_job *job)
{
    const onncc_pass *passes[] = {&schedule_tiles_pass, &remove_dead_pass};
    ONNCC_EACH_NODE (node, job->module->graph)
        if (node->assignment)
            node->assignment = memory_copy(job, node->assignment, sizeof(work));
    return passes_run(job, &(pass_list){passes, COUNT_OF(passes), 0}, 1);
}

static bool fit_tiles(const onncc_target *target)
{
    return schedule_within_budgets(target->job, try_tiles);
}

static bool write_bundle(const onncc_target *target)
{
    onncc_job *job = target->job;
    if (!analyses_require(job, "arena") || !plan_check(job, analysis_result(job, "arena")))
        return false;
    write_calibration(job);
    const char *cpu = target->host && !*target->host ? onncc_option_text(job, "cpu") : target->host;
    if (text_equal(target->name, REFERENCE_TARGET))
        write_ir_bundle(job);
    else
        write_c_bundle(job, target->runtime, host_cpu_find(cpu));
    return job_error_count(job) == 0;
}

/* The entries */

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

bool pipeline_legalise(onncc_job *job)
{
    return run_stage(&(onncc_target){.job = job}, LEGALISE);
}

bool pipeline_quantise(const onncc_target *target)
{
    return run_stages(target, SIMPLIFY, QUANTISE);
}

bool pipeline_lower(const onncc_target *target)
{
    return run_stages(target, SIMPLIFY, ALLOCATE) && analyses_require(target->job, "arena");
}

json_t *pipeline_emit(const onncc_target *target)
{
    return run_stage(target, EMIT) ? write_report(target->job) : NULL;
}

static pass_list known_passes(const onncc_target *target)
{
    pass_list passes = {0};
    for (const step *s = pipeline; s < pipeline + COUNT_OF(pipeline); s++)
        if (s->kinds & kind_of(target))
            add_passes_of(target, s, &passes);
    return passes;
}

const onncc_pass *find_pass(const onncc_target *target, const char *name)
{
    pass_list passes = known_passes(target);
    for (size_t i = 0; i < passes.count; i++)
        if (text_equal(passes.items[i]->name, name))
            return passes.items[i];
    return NULL;
}

json_t *pass_names(const onncc_target *target)
{
    pass_list passes = known_passes(target);
    table seen = {0};
    json_t *names = json_array();
    for (size_t i = 0; i < passes.count; i++) {
        const char *name = passes.items[i]->name;
        if (!table_get(&seen, name))
            json_array_append_new(names, text_json(target->job, name));
        table_put(target->job, &seen, name, name);
    }
    return names;
}
