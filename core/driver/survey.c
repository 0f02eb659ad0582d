/* For the conformance kit: what a target claims to compute, and models that test those claims. */
#include <math.h>

#include "driver/methods.h"
#include "driver/target.h"
#include "emit/folder.h"
#include "emit/template.h"
#include "kit/specimen.h"
#include "mapping/favour.h"
#include "support/text.h"

/* Of the layer that is meant not to fit the near memory. A larger memory is only shrunk. */
enum { MOST_LARGE_BYTES = 160 * 1024 };

typedef struct {
    const char *name;
    unsigned precision;
    shape_source source;
} claim;

typedef VECTOR(claim) claim_list;

/* Each claim has numbers of its own, so that a new pattern changes no other's layers. */
static claim claim_named(onncc_job *job, const char *name, unsigned precision)
{
    uint64_t random = (uint64_t)job_number(job, "seed", 0);
    for (const char *c = name; *c; c++)
        random = random * 0x100000001b3U + (unsigned char)*c;
    return (claim){name, precision, {random}};
}

static void claim_patterns(onncc_job *job, claim_list *claims)
{
    const onncc_platform *platform = job->platform;
    double large = fmin(1.25 * (double)platform_capacity(platform, ONNCC_NEAR),
                        (double)platform_capacity(platform, ONNCC_MAIN) / 8);
    for (size_t i = 0; i < platform->offers.count; i++) {
        offer by = platform->offers.items[i];
        claim made =
            claim_named(job, onncc_format(job, "pattern %s", offer_name(job, by)), ONNCC_IN_INT8);
        made.source.wanted = by;
        made.source.large_bytes = (size_t)fmax(fmin(large, MOST_LARGE_BYTES), 1);
        PUSH(job, claims, made);
    }
}

/* Empty after reporting. */
static claim_list find_claims(onncc_job *job)
{
    claim_list claims = {0};
    const onncc_target *target = target_activate(job);
    if (!target)
        return claims;
    if (platform_has_tiles(job->platform))
        claim_patterns(job, &claims);
    unsigned precisions = job->device ? job->device->precisions : target->precisions;
    const claim general[] = {claim_named(job, "layers int8", ONNCC_IN_INT8),
                             claim_named(job, "layers fp16", ONNCC_IN_F16),
                             claim_named(job, "layers f32", ONNCC_IN_F32)};
    for (size_t i = 0; i < COUNT_OF(general); i++)
        if (precisions & general[i].precision)
            PUSH(job, &claims, general[i]);
    return claims;
}

static json_t *claim_to_json(onncc_job *job, const claim *c)
{
    offer by = c->source.wanted;
    return json_pack("{so sI so* ss*}", "name", text_json(job, c->name), "parts",
                     (json_int_t)specimen_part_count(&c->source), "pattern",
                     by.pattern ? text_json(job, offer_name(job, by)) : NULL, "quantize",
                     c->precision == ONNCC_IN_F16 ? "fp16" : NULL);
}

void method_survey(onncc_job *job, json_t *result)
{
    claim_list claims = find_claims(job);
    if (job_error_count(job))
        return;
    json_t *list = json_array();
    for (size_t i = 0; i < claims.count; i++)
        json_array_append_new(list, claim_to_json(job, &claims.items[i]));
    bool has_tiles = platform_has_tiles(job->platform);
    json_object_update_new(
        result,
        json_pack("{so ss* sb sb}", "claims", list, "near",
                  has_tiles ? job->platform->memories[ONNCC_NEAR].store->name : NULL, "simulates",
                  job->platform != NULL, "has_no_patterns", job->platform && !has_tiles));
}

void method_specimen(onncc_job *job, json_t *result)
{
    (void)result;
    claim_list claims = find_claims(job);
    size_t number = (size_t)job_number(job, "claim", 0);
    if (number >= claims.count) {
        onncc_report(job, PLUGIN_MISUSE, NULL, "the target describes itself differently each time");
        return;
    }
    const claim *c = &claims.items[number];
    write_text(job, "model.ir",
               specimen_text(job, c->source, c->precision == ONNCC_IN_INT8,
                             (size_t)job_number(job, "first", 0),
                             (size_t)job_number(job, "count", 0)));
    folder_commit(job, job_setting(job, "output"), RESULTS_MANIFEST);
}
