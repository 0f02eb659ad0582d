#include "mapping/platform.h"

#include "mapping/arrays/arrange.h"
#include "mapping/work.h"
#include "memory/plan.h"
#include "support/text.h"

static bool require(const onncc_platform *platform, bool condition, const char *what)
{
    return condition || FAIL(platform->job, PLUGIN_MISUSE, NULL, "the target %s describes %s",
                             platform->job->target_name, what);
}

/* It goes into generated C. */
static bool is_function(const onncc_platform *platform, const char *name, bool optional)
{
    return name ? *name && text_equal(text_identifier(platform->job, name), name) : optional;
}

void onncc_platform_add_module(onncc_platform *platform, const onncc_module *given)
{
    const onncc_module *added = COPY_SIZED(platform->job, onncc_module, given);
    if (!require(platform,
                 is_function(platform, added->name, false) &&
                     is_function(platform, added->setup, true) &&
                     is_function(platform, added->wait, true),
                 "a module without plain names"))
        return;
    platform->last_module = added;
    platform->unsigned_inputs |= added->unsigned_inputs;
}

static bool is_possible(const onncc_arithmetic *math)
{
    return math->weight_bits >= 2 && math->weight_bits <= 8 && math->multiplier_bits >= 0 &&
           math->multiplier_bits <= 31 && math->product_bits >= 16 && math->product_bits <= 64 &&
           math->max_shift >= 0 && math->max_shift <= 62 && math->rounding <= ONNCC_ROUND_HALF_AWAY;
}

static bool is_possible_array(const onncc_pattern *pattern)
{
    const onncc_array *array = pattern->array;
    const onncc_arithmetic *math = pattern->arithmetic;
    return math && !math->zero_points && math->input_bits >= 2 && math->input_bits <= 8 &&
           math->result_bits >= 2 && math->result_bits <= 8 && math->rectified_bits >= 0 &&
           math->rectified_bits < 8 && array->multiple > 0 &&
           (!array->swapped || array->multiple % 4 == 0) && array->max_taps > 0 &&
           array->max_stride > 0 && pattern->unrolling.filters > 0 &&
           (pattern->kind <= ONNCC_DEPTHWISE || pattern->kind == ONNCC_RESCALE);
}

static const char *lack_of(const onncc_platform *platform, const onncc_pattern *pattern)
{
    if (!pattern->name || pattern->kind > ONNCC_TRANSPOSE)
        return "a .name or a valid .kind";
    if (!platform->last_module)
        return "adding a module before it";
    if (!pattern->cost)
        return "a .cost";
    if (!is_function(platform, pattern->compute, false))
        return "a C function's name as .compute";
    if (kind_has_weights(pattern->kind) && !(pattern->block_bytes && pattern->pack))
        return ".block_bytes and .pack for its weights";
    return NULL;
}

void onncc_platform_add_pattern(onncc_platform *platform, const onncc_pattern *given)
{
    onncc_pattern *added = COPY_SIZED(platform->job, onncc_pattern, given);
    if (added->arithmetic)
        added->arithmetic = COPY_SIZED(platform->job, onncc_arithmetic, added->arithmetic);
    if (added->array)
        added->array = COPY_SIZED(platform->job, onncc_array, added->array);
    onncc_job *job = platform->job;
    const char *lack = lack_of(platform, added);
    const char *name = added->name ? added->name : "";
    if (!require(platform, !lack,
                 lack ? onncc_format(job, "the pattern \"%s\" without %s", name, lack) : "") ||
        !require(platform, !added->arithmetic || is_possible(added->arithmetic),
                 "an arithmetic out of range") ||
        !require(platform,
                 (!added->array || is_possible_array(added)) &&
                     (!platform->offers.count || job->has_arrays == (added->array != NULL)),
                 "an array out of range, or beside a pattern without one"))
        return;
    PUSH(job, &platform->offers, (offer){platform->last_module, added});
    job->gives_only_bytes = job->has_arrays = added->array != NULL;
}

void onncc_platform_set_store(onncc_platform *platform, onncc_distance distance,
                              const onncc_store *given)
{
    const onncc_store *store = COPY_SIZED(platform->job, onncc_store, given);
    bool moves = store->transfer && is_function(platform, store->start, false) &&
                 is_function(platform, store->wait, false) &&
                 is_function(platform, store->enter, true) &&
                 is_function(platform, store->drain, true);
    if (require(platform,
                distance <= ONNCC_FAR && is_function(platform, store->name, false) &&
                    (distance == ONNCC_MAIN || moves),
                "a memory without a plain name, or a way to reach it"))
        platform->memories[distance].store = store;
}

void onncc_platform_set_chip(onncc_platform *platform, const onncc_chip *chip)
{
    platform->chip = *COPY_SIZED(platform->job, onncc_chip, chip);
}

void onncc_platform_set_device(onncc_platform *platform, const onncc_device *given)
{
    const onncc_device *device = COPY_SIZED(platform->job, onncc_device, given);
    const op *layers = device->op ? op_find(platform->job, device->op) : NULL;
    if (require(platform,
                is_function(platform, device->name, false) && layers && layers->expand &&
                    !layers->emit && device->precisions && device->take && device->only_moves &&
                    device->compile,
                "a device without a plain name, an operator with a body, or its functions"))
        platform->job->device = device;
    platform->job->gives_only_bytes = true;
}

void onncc_platform_set_generator(onncc_platform *platform, const onncc_arithmetic *given)
{
    platform->generates = true;
    platform->arithmetic = given ? COPY_SIZED(platform->job, onncc_arithmetic, given) : NULL;
    require(platform, !given || is_possible(platform->arithmetic), "an arithmetic out of range");
}

bool platform_has_tiles(const onncc_platform *platform)
{
    return platform && !platform->job->device && !platform->generates;
}

void platform_describe(onncc_job *job, void (*describe)(onncc_job *, onncc_platform *),
                       const char *runtime)
{
    onncc_platform *platform = job->platform = NEW(job, onncc_platform);
    platform->job = job;
    platform->runtime = runtime;
    platform->device_budget = UNLIMITED;
    describe(job, platform);
    if (!platform_has_tiles(platform)) {
        require(platform,
                platform->chip.megahertz > 0 && !platform->offers.count &&
                    !platform->memories[ONNCC_NEAR].store,
                "a device or a generator with no clock, or beside modules");
        return;
    }
    if (!require(platform,
                 platform->memories[ONNCC_NEAR].store && platform->memories[ONNCC_MAIN].store &&
                     platform->chip.megahertz > 0,
                 "no near memory, main memory or clock") ||
        !require(platform, !job->has_arrays || !platform->memories[ONNCC_FAR].store,
                 "arrays with a far memory"))
        return;
    for (onncc_distance distance = ONNCC_NEAR; distance <= ONNCC_FAR; distance++) {
        const onncc_store *store = platform->memories[distance].store;
        if (!store)
            continue;
        memory_level level = {store->name, store->capacity, store->most,
                              .is_private = distance != ONNCC_MAIN};
        platform->memories[distance].level = level.is_private ? job->memories->levels.count : 0;
        if (level.is_private)
            PUSH(job, &job->memories->levels, level);
        else
            job->memories->levels.items[0] = level;
    }
    job->memories->holds_everything = true;
    table_put(job, &job->module->ops, tiled_op.name, &tiled_op);
    table_put(job, &job->module->ops, reserve_op.name, &reserve_op);
    table_put(job, &job->module->ops, arrange_op.name, &arrange_op);
}

const char *platform_drain(const onncc_platform *platform)
{
    return platform_has_tiles(platform) ? platform->memories[ONNCC_NEAR].store->drain : NULL;
}

size_t platform_capacity(const onncc_platform *platform, onncc_distance distance)
{
    const platform_memory *memory = &platform->memories[distance];
    return memory->store ? platform->job->memories->levels.items[memory->level].capacity : 0;
}

onncc_cost platform_total(const onncc_platform *platform, onncc_cost cost)
{
    return (onncc_cost){cost.cycles,
                        cost.picojoules + cost.cycles * platform->chip.picojoules_per_cycle};
}

onncc_goal onncc_job_goal(const onncc_job *job)
{
    const char *goal = job_setting(job, "optimize");
    return text_equal(goal, "energy") ? ONNCC_LEAST_ENERGY
           : text_equal(goal, "edp")  ? ONNCC_LEAST_PRODUCT
                                      : ONNCC_LEAST_TIME;
}

scorer platform_scorer(const onncc_platform *platform)
{
    return (scorer){onncc_job_goal(platform->job), platform->chip.picojoules_per_cycle};
}
