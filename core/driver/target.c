#include "driver/target.h"

#include <string.h>
#include <strings.h>

#include "driver/load.h"
#include "driver/pipeline.h"
#include "emit/bundle.h"
#include "emit/ceilings.h"
#include "host/host.h"
#include "mapping/favour.h"
#include "memory/plan.h"
#include "support/text.h"

static bool is_plain_name(const char *name, const char *punctuation)
{
    for (const char *c = name; c && *c; c++)
        if (!strchr(ALPHANUMERICS, *c) && !strchr(punctuation, *c))
            return false;
    return name && *name;
}

static bool require(const onncc_target *target, bool condition, const char *what)
{
    return condition ||
           FAIL(target->job, PLUGIN_MISUSE, NULL, "the target %s declares %s", target->name, what);
}

onncc_target *onncc_target_add(onncc_registry *registry, const char *name, const char *long_name,
                               const char *summary)
{
    onncc_target *target = NEW(registry->job, onncc_target);
    *target = (onncc_target){.job = registry->job,
                             .name = name ? name : "",
                             .long_name = long_name ? long_name : name,
                             .summary = summary ? summary : "",
                             .precisions = ONNCC_IN_F32 | ONNCC_IN_INT8};
    if (require(target, is_plain_name(name, "_-") && is_plain_name(target->long_name, "_-."),
                "a name that is not letters, digits, '_' and '-'"))
        PUSH(registry->job, &registry->targets, target);
    return target;
}

/* The setting in its canonical form, or NULL if the option cannot take it. */
static const char *check_setting(const onncc_option *option, const char *setting)
{
    int64_t number = 0;
    switch (option->type) {
    case ONNCC_OPTION_BOOL:
        return text_has_word("true on yes 1", setting)    ? "true"
               : text_has_word("false off no 0", setting) ? "false"
                                                          : NULL;
    case ONNCC_OPTION_INT:
        return text_to_int(setting, &number) && number >= option->min && number <= option->max
                   ? setting
                   : NULL;
    case ONNCC_OPTION_CHOICE:
        return text_has_word(option->choices, setting) ? setting : NULL;
    case ONNCC_OPTION_FILE:
        return *setting ? setting : NULL;
    default:
        return setting;
    }
}

void onncc_target_add_option(onncc_target *target, const onncc_option *given)
{
    const onncc_option *option = COPY_SIZED(target->job, onncc_option, given);
    bool valid = is_plain_name(option->name, "_-") && option->type <= ONNCC_OPTION_FILE &&
                 (option->fallback ? check_setting(option, option->fallback) != NULL
                                   : option->type >= ONNCC_OPTION_TEXT);
    if (require(target, valid, "an option without a plain name, a type or a valid default"))
        PUSH(target->job, &target->options, option);
}

void onncc_target_set_precisions(onncc_target *target, unsigned precisions)
{
    if (require(target, precisions & (ONNCC_IN_F32 | ONNCC_IN_F16 | ONNCC_IN_INT8), "no precision"))
        target->precisions = precisions;
}

void onncc_target_set_platform(onncc_target *target,
                               void (*describe)(onncc_job *, onncc_platform *))
{
    target->describe_platform = describe;
}

void onncc_target_add_op(onncc_target *target, const onncc_op_def *given)
{
    const onncc_op_def *def = COPY_SIZED(target->job, onncc_op_def, given);
    op made = {.name = def->name,
               .class = def->emit ? OP_TARGET : OP_COMPOSITE,
               .min_inputs = def->min_inputs,
               .max_inputs = def->max_inputs,
               .traits = def->hands_over ? HANDOVER : 0,
               .infer = def->infer,
               .expand = def->expand,
               .emit = def->emit,
               .macs = def->macs,
               .scratch = def->scratch_bytes,
               .overwrites = def->overwrites,
               .cycles = def->cycles,
               .picojoules = def->picojoules,
               .mapping = def->mapping};
    if (require(target,
                is_plain_name(def->name, "_-.") && strchr(def->name, '.') && def->infer &&
                    (def->expand || def->emit),
                "an operator without a dotted name, a shape rule, or a body or an emitter"))
        PUSH(target->job, &target->ops, memory_copy(target->job, &made, sizeof made));
}

void onncc_target_add_pass(onncc_target *target, onncc_phase phase, const onncc_pass *given)
{
    const onncc_pass *pass = COPY_SIZED(target->job, onncc_pass, given);
    int kinds = !!pass->on_module + !!pass->on_graph + !!pass->on_region + !!pass->on_compute;
    if (require(target, pass->name && kinds == 1 && phase <= ONNCC_EMIT,
                "a pass without a name, a phase or exactly one function"))
        PUSH(target->job, &target->phases[phase], pass);
}

void onncc_target_add_core_pass(onncc_target *target, onncc_phase phase, const char *name)
{
    const onncc_pass *pass = find_pass(&(onncc_target){.job = target->job}, name);
    if (require(target, pass != NULL, onncc_format(target->job, "the unknown pass \"%s\"", name)))
        onncc_target_add_pass(target, phase, pass);
}

void onncc_target_set_runtime(onncc_target *target, const onncc_runtime *runtime)
{
    target->runtime = COPY_SIZED(target->job, onncc_runtime, runtime);
    size_t alignment = target->runtime->alignment;
    require(target,
            alignment == 0 ||
                (alignment >= 8 && alignment <= MAX_ALIGNMENT && !(alignment & (alignment - 1))),
            "an alignment that is not a power of two from 8 to 4096");
}

void onncc_target_set_host(onncc_target *target, const char *cpu)
{
    const char *names = host_cpu_names(target->job);
    target->host = cpu ? cpu : "";
    if (cpu)
        require(target, text_has_word(names, cpu), "an unknown host processor");
    else
        onncc_target_add_option(
            target, &(onncc_option){sizeof(onncc_option), "cpu", ONNCC_OPTION_CHOICE, NATIVE_CPU,
                                    "the processor; any but this machine's runs in QEMU",
                                    .choices = names});
}

void onncc_target_add_memory(onncc_target *target, const onncc_memory *given)
{
    const onncc_memory *memory = COPY_SIZED(target->job, onncc_memory, given);
    if (require(target, is_plain_name(memory->name, "_"), "a memory without a plain name"))
        PUSH(target->job, &target->memories, memory);
}

static const char *option_values(onncc_job *job, const onncc_option *option)
{
    if (option->type == ONNCC_OPTION_INT)
        return onncc_format(job, "%lld..%lld", (long long)option->min, (long long)option->max);
    const char *const values[] = {"true false", NULL, option->choices, "TEXT", "FILE"};
    char *joined = onncc_format(job, "%s", values[option->type]);
    for (char *space = joined; (space = strchr(space, ' '));)
        *space = '|';
    return joined;
}

static json_t *target_to_json(const onncc_target *target)
{
    static const char *const types[] = {"bool", "int", "choice", "text", "file"};
    onncc_job *job = target->job;
    json_t *options = json_array();
    for (size_t i = 0; i < target->options.count; i++) {
        const onncc_option *option = target->options.items[i];
        json_array_append_new(options, json_pack("{ss ss so ss? so}", "name", option->name, "type",
                                                 types[option->type], "values",
                                                 text_json(job, option_values(job, option)),
                                                 "default", option->fallback, "help",
                                                 text_json(job, option->help ? option->help : "")));
    }
    json_t *ops = json_array();
    for (size_t i = 0; i < target->ops.count; i++)
        json_array_append_new(ops, json_string(target->ops.items[i]->name));
    return json_pack("{ss ss so so so}", "name", target->name, "long_name", target->long_name,
                     "summary", text_json(job, target->summary), "options", options,
                     "own_operators", ops);
}

json_t *registry_to_json(const onncc_registry *registry)
{
    json_t *list = json_array();
    for (size_t i = 0; i < registry->targets.count; i++)
        json_array_append_new(list, target_to_json(registry->targets.items[i]));
    return list;
}

static void apply_options(const onncc_target *target, const json_t *given)
{
    onncc_job *job = target->job;
    table declared = {0};
    for (size_t i = 0; i < target->options.count; i++) {
        const onncc_option *option = target->options.items[i];
        table_put(job, &declared, option->name, option);
        if (option->fallback)
            table_put(job, &job->options, option->name, check_setting(option, option->fallback));
    }
    const char *name = NULL;
    const json_t *setting = NULL;
    json_object_foreach ((json_t *)given, name, setting) {
        const onncc_option *option = table_get(&declared, name);
        const char *checked = option && json_is_string(setting)
                                  ? check_setting(option, json_string_value(setting))
                                  : NULL;
        if (checked)
            table_put(job, &job->options, option->name, checked);
        else if (option)
            onncc_report(
                job,
                with_remedy(job, USAGE_OPTION,
                            onncc_format(job, "use -X %s=%s", name, option_values(job, option))),
                NULL, "the option %s cannot be \"%s\"", name,
                json_is_string(setting) ? json_string_value(setting) : "");
        else
            onncc_report(job, USAGE_OPTION, NULL, "the target %s has no option \"%s\"",
                         target->name, name);
    }
}

static memory_level *find_level(const memory_system *memories, const char *name)
{
    for (size_t i = 0; i < memories->levels.count; i++)
        if (strcasecmp(memories->levels.items[i].name, name) == 0)
            return &memories->levels.items[i];
    return NULL;
}

static void apply_budget(onncc_job *job, const char *name, size_t bytes)
{
    memory_system *memories = job->memories;
    memory_level *level = find_level(memories, name);
    if (level && level->most && bytes > level->most) {
        const char *remedy =
            onncc_format(job, "use --budget %s=%zu at most", level->name, level->most);
        onncc_report(job, with_remedy(job, USAGE_REQUEST, remedy), NULL,
                     "--budget: the target %s has no %zu bytes of %s to give", job->target_name,
                     bytes, level->name);
    } else if (level) {
        level->capacity = bytes;
    } else if (job->platform && job->device && strcasecmp(name, job->device->name) == 0) {
        job->platform->device_budget = bytes;
    } else if (strcasecmp(name, MAIN_LEVEL) == 0) {
        memories->arena_limit = bytes;
    } else {
        text names = {.job = job};
        for (size_t i = !memories->holds_everything; i < memories->levels.count; i++)
            text_add(&names, ", %s", memories->levels.items[i].name);
        if (job->device)
            text_add(&names, ", %s", job->device->name);
        list_ceilings(&names);
        const char *remedy = onncc_format(job, "use one of: " MAIN_LEVEL "%s", text_string(&names));
        onncc_report(job, with_remedy(job, USAGE_REQUEST, remedy), NULL,
                     "--budget: the target %s has no memory \"%s\"", job->target_name, name);
    }
}

static void describe_memories(const onncc_target *target)
{
    onncc_job *job = target->job;
    memory_system *memories = job->memories;
    if (target->runtime && target->runtime->alignment)
        memories->alignment = target->runtime->alignment;
    for (size_t i = 0; i < target->memories.count; i++) {
        const onncc_memory *given = target->memories.items[i];
        if (!find_level(memories, given->name))
            PUSH(job, &memories->levels, (memory_level){.name = given->name});
        find_level(memories, given->name)->capacity = given->capacity;
    }
    if (target->describe_platform && job_error_count(job) == 0 &&
        require(target, target->runtime && target->runtime->state_prefix,
                "a platform without a runtime that has state"))
        platform_describe(job, target->describe_platform, target->runtime->state_prefix);
    const char *name = NULL;
    const json_t *bytes = NULL;
    json_object_foreach (json_object_get(job->request, "budgets"), name, bytes)
        if (job->platform || !target->describe_platform)
            apply_budget(job, name, (size_t)json_integer_value(bytes));
}

const onncc_target *target_activate(onncc_job *job)
{
    const char *name = job_setting(job, "target");
    const onncc_registry *registry = registry_load(job, job_setting(job, "plugin"));
    const onncc_target *target = NULL;
    for (size_t i = 0; registry && !target && i < registry->targets.count; i++)
        if (!name || text_equal(registry->targets.items[i]->name, name))
            target = registry->targets.items[i];
    if (!target)
        return registry ? FAIL_NULL(job, USAGE_TARGET, NULL, "there is no target \"%s\"",
                                    name ? name : "")
                        : NULL;
    job->target_name = target->name;
    apply_options(target, json_object_get(job->request, "options"));
    for (size_t i = 0; i < target->ops.count; i++)
        table_put(job, &job->module->ops, target->ops.items[i]->name, target->ops.items[i]);
    describe_memories(target);
    favour_pattern(job);
    const char *goal = job_setting(job, "optimize");
    if (goal && !text_has_word("speed memory energy edp", goal))
        onncc_report(job, with_remedy(job, USAGE_REQUEST, "use speed, memory, energy or edp"), NULL,
                     "--optimize cannot be \"%s\"", goal);
    return job_error_count(job) ? NULL : target;
}
