#include "emit/hooks.h"

#include "emit/template.h"
#include "mapping/platform.h"

typedef struct {
    onncc_job *job;
    const memory_plan *plan;
    table *keys;
    const char *prefix;  /* of the runtime's functions */
    const char *failure; /* the status for one that fails */
} hooks;

static void set(const hooks *h, const char *key, const char *filling)
{
    table_put(h->job, h->keys, key, filling);
}

static const char *call_or_fail(const hooks *h, const char *name, const char *arguments)
{
    return onncc_format(h->job, "    if (%s_%s(%s) != 0)\n        return %s;\n", h->prefix, name,
                        arguments, h->failure);
}

static void describe_state(const hooks *h)
{
    set(h, "open",
        onncc_format(
            h->job,
            "    (void)sizeof(char[sizeof(%s_state) <= sizeof context->state ? 1 : -1]);\n%s",
            h->prefix, call_or_fail(h, "open", "(void *)&context->state")));
    set(h, "use_threads", call_or_fail(h, "use_threads", "(void *)&context->state, threads"));
    set(h, "close", onncc_format(h->job, "    %s_close((void *)&context->state);\n", h->prefix));
}

/* The runtime is open by now, so a failure closes it. */
static const char *load_or_fail(const hooks *h, const char *arguments)
{
    return onncc_format(h->job,
                        "    if (%s_load((void *)&context->state, %s) != 0) {\n"
                        "        %s_deinit(context);\n        return %s;\n    }\n",
                        h->prefix, arguments, h->job->bundle_name, h->failure);
}

static void describe_programs(const hooks *h)
{
    const value_list *programs = &h->job->platform->programs;
    text calls = {.job = h->job};
    for (size_t i = 0; i < programs->count; i++)
        text_add(&calls, "%s",
                 load_or_fail(h, onncc_format(h->job, "%zu, (const char *)weights + %zu, %zu", i,
                                              h->plan->places[programs->items[i]->id].offset,
                                              onncc_type_bytes(&programs->items[i]->type))));
    set(h, "load", text_string(&calls));
}

static const char *memory_needs(const hooks *h)
{
    const onncc_platform *platform = h->job->platform;
    const memory_plan *plan = h->plan;
    size_t near = platform->memories[ONNCC_NEAR].level;
    size_t far = platform->memories[ONNCC_FAR].level;
    return onncc_format(
        h->job,
        "        .near_level = %zu, .near_bytes = %zu, .far_level = %zu, .far_bytes = %zu,\n"
        "        .main_bytes = %zu, .weights_file = \"%s.weights\", .weights = weights,\n"
        "        .main_weight_bytes = %zu, .far_weight_bytes = %zu, .megahertz = %.0f",
        near, plan->level_bytes[near], far, far ? plan->level_bytes[far] : 0,
        plan_main_bytes(h->job, plan), h->job->bundle_name, plan->weight_bytes,
        plan->far_weight_bytes, platform->chip.megahertz);
}

/* The runtime supplies the private levels, and may queue layers. */
static void describe_tiles(const hooks *h)
{
    onncc_job *job = h->job;
    const char *drain = platform_drain(job->platform);
    const char *waiting = drain ? onncc_format(job, "    %s(f.state);\n", drain) : "";
    set(h, "load",
        onncc_format(job, "    const k_memory_needs needs = {\n%s};\n%s", memory_needs(h),
                     load_or_fail(h, "&needs, context->levels")));
    set(h, "begin", call_or_fail(h, "begin", "f.state, context->levels"));
    set(h, "drain", drain ? onncc_format(job, "    %s", waiting) : "");
    set(h, "end", onncc_format(job, "%s    %s_end(f.state);\n", waiting, h->prefix));
}

/* The target writes NAME_init itself, an observer sees a result once it is copied back, and the
 * report has the device's copies. */
static void describe_mirror(const hooks *h)
{
    onncc_job_add_memory(h->job, onncc_format(h->job, "%s_arena", h->prefix), h->plan->arena_bytes,
                         UNLIMITED);
    onncc_job_add_memory(h->job, onncc_format(h->job, "%s_weights", h->prefix),
                         h->plan->weight_bytes, UNLIMITED);
    set(h, "init", "static int prepare");
    set(h, "problem", onncc_format(h->job, "%s_problem((const void *)&context.state)", h->prefix));
    set(h, "drain",
        onncc_format(h->job,
                     "        if (%s_reveal(f.state, (void *)result_of(&layers[i], &f), "
                     "layers[i].bytes) != 0)\n            return %s;\n",
                     h->prefix, h->failure));
}

void describe_hooks(onncc_job *job, const memory_plan *plan, const onncc_runtime *runtime,
                    table *keys)
{
    static const char *const calls[] = {"open",  "use_threads", "close", "load",
                                        "begin", "drain",       "end"};
    const hooks h = {job, plan, keys, runtime ? runtime->state_prefix : NULL,
                     onncc_format(job, "%s_NO_RESOURCE", (const char *)table_get(keys, "NAME"))};
    size_t programs = job->platform ? job->platform->programs.count : 0;
    template_set_number(job, keys, "state_bytes",
                        (h.prefix && runtime->state_bytes ? runtime->state_bytes : 1) +
                            programs * sizeof(uint64_t));
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        set(&h, calls[i], "");
    set(&h, "init", onncc_format(job, "int %s_init", job->bundle_name));
    set(&h, "problem", "NULL");
    set(&h, "clock", "NULL, 0");
    if (h.prefix)
        describe_state(&h);
    if (job->platform) {
        set(&h, "clock",
            onncc_format(job, "%s_cycles, %.0f", h.prefix, job->platform->chip.megahertz));
        (platform_has_tiles(job->platform) ? describe_tiles : describe_programs)(&h);
    }
    if (runtime && runtime->mirrors_arena)
        describe_mirror(&h);
}
