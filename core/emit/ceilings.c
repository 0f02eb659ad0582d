#include "emit/ceilings.h"

#include "emit/report.h"
#include "support/job.h"
#include "support/text.h"

enum { LAYERS_NAMED = 5, UNKNOWN = -1 };

/* Each of these gives its figure, and says in `details` where it comes from. */
typedef json_int_t gauge(const json_t *report, text *details);

static json_int_t cycles(const json_t *report, text *details)
{
    const json_t *estimate = json_object_get(report, "estimate");
    const json_t *costliest = NULL;
    const json_t *layer = NULL;
    size_t index = 0;
    json_array_foreach (json_object_get(report, "layers"), index, layer)
        if (member_int(layer, "cycles") > member_int(costliest, "cycles"))
            costliest = layer;
    if (costliest)
        text_add(details, "; the costliest layer is \"%s\", with %lld on %s",
                 member_text(costliest, "name"), member_int(costliest, "cycles"),
                 member_text(costliest, "module"));
    return json_is_null(json_object_get(estimate, "cycles")) ? UNKNOWN
                                                             : member_int(estimate, "cycles");
}

static json_int_t host_layers(const json_t *report, text *details)
{
    json_int_t count = 0;
    const json_t *layer = NULL;
    size_t index = 0;
    json_array_foreach (json_object_get(report, "layers"), index, layer)
        if (text_equal(member_text(layer, "module"), "host") && count++ < LAYERS_NAMED)
            text_add(details, "; %s \"%s\": %s", member_text(layer, "op"),
                     member_text(layer, "name"), member_text(layer, "reason"));
    if (count > LAYERS_NAMED)
        text_add(details, "; and %lld more", count - LAYERS_NAMED);
    return count;
}

static json_int_t weights(const json_t *report, text *details)
{
    (void)details;
    return member_int(json_object_get(report, "memory"), "weight_bytes");
}

static json_int_t memory(const json_t *report, text *details)
{
    json_int_t arena = member_int(json_object_get(report, "memory"), "arena_bytes");
    text_add(details, "; the arena, which --budget arena=SIZE shrinks, takes %lld", arena);
    return weights(report, details) + arena;
}

static const struct {
    const char *key, *flag, *unit;
    gauge *measure;
} ceilings[] = {
    {"cycles", "cycles", "estimated cycles", cycles},
    {"host_layers", "host-layers", "layers on the host", host_layers},
    {"weights", "weights", "bytes of weights", weights},
    {"memory", "memory", "bytes of weights and arena", memory},
};

void list_ceilings(text *names)
{
    for (size_t row = 0; row < COUNT_OF(ceilings); row++)
        text_add(names, ", %s", ceilings[row].flag);
}

static bool check_ceiling(onncc_job *job, const json_t *report, const char *key, json_int_t most)
{
    size_t row = 0;
    while (row < COUNT_OF(ceilings) && !text_equal(ceilings[row].key, key))
        row++;
    if (row == COUNT_OF(ceilings))
        return FAIL(job,
                    with_remedy(job, USAGE_REQUEST, "use cycles, host_layers, weights or memory"),
                    NULL, "there is no ceiling \"%s\"", key);
    const char *flag = ceilings[row].flag;
    text details = {.job = job};
    json_int_t figure = ceilings[row].measure(report, &details);
    if (figure == UNKNOWN)
        return FAIL(job,
                    with_remedy(job, USAGE_REQUEST,
                                onncc_format(job,
                                             "leave it out, or give it to one target, as in "
                                             "--budget TARGET:%s=N",
                                             flag)),
                    NULL, "--budget %s: the target %s has no cost model", flag, job->target_name);
    return figure <= most ||
           FAIL(job,
                with_remedy(job, BUDGET_EXCEEDED,
                            onncc_format(job,
                                         "change the model or its options, or use --budget %s=%lld",
                                         flag, figure)),
                NULL, "%s: %lld, which is %lld over the budget of %lld%s", ceilings[row].unit,
                figure, figure - most, most, text_string(&details));
}

bool check_ceilings(onncc_job *job, const json_t *report)
{
    bool within = true;
    const char *key = NULL;
    const json_t *most = NULL;
    json_object_foreach (json_object_get(job->request, "ceilings"), key, most)
        within &= check_ceiling(job, report, key, json_integer_value(most));
    return within;
}
