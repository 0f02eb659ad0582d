#include "mapping/favour.h"

#include "support/text.h"

const char *offer_name(onncc_job *job, offer by)
{
    return onncc_format(job, "%s/%s", by.module->name, by.pattern->name);
}

void favour_pattern(onncc_job *job)
{
    const char *wanted = job_setting(job, "pattern");
    onncc_platform *platform = job->platform;
    size_t count = wanted && platform ? platform->offers.count : 0;
    unsigned kinds = 0;
    text names = {.job = job};
    for (size_t i = 0; i < count; i++) {
        offer by = platform->offers.items[i];
        text_add(&names, "%s \"%s\"", i ? "," : "use one of:", offer_name(job, by));
        kinds |= (unsigned)text_equal(offer_name(job, by), wanted) << by.pattern->kind;
    }
    if (wanted && !kinds)
        onncc_report(job, with_remedy(job, USAGE_REQUEST, count ? names.chars : "leave it out"),
                     NULL, "--pattern: the target %s has no pattern \"%s\"", job->target_name,
                     wanted);
    if (!kinds)
        return;
    platform->offers.count = 0;
    for (size_t i = 0; i < count; i++) {
        offer by = platform->offers.items[i];
        if (!(kinds >> by.pattern->kind & 1) || text_equal(offer_name(job, by), wanted))
            platform->offers.items[platform->offers.count++] = by;
    }
}
