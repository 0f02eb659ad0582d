/* Where two patterns compute a layer alike, the faster may take more memory for its weights. When
 * that does not fit, the layers that lose the fewest cycles for each byte change over first. One
 * that loses none always does. */
#include <stdlib.h>
#include <string.h>

#include "mapping/schedule.h"

typedef struct {
    work *now, leaner;
    size_t saved;
} exchange;

static bool is_interchangeable(const onncc_pattern *left, const onncc_pattern *right)
{
    /* NOLINTBEGIN(bugprone-suspicious-memory-comparison): padding that differs only costs a choice
     */
    return left != right && left->kind == right->kind &&
           memcmp(left->array, right->array, sizeof *left->array) == 0 &&
           memcmp(left->arithmetic, right->arithmetic, sizeof *left->arithmetic) == 0;
    /* NOLINTEND(bugprone-suspicious-memory-comparison) */
}

static exchange leanest(const onncc_platform *platform, work *now, bool may_be_slower)
{
    exchange best = {now};
    for (size_t i = 0; i < platform->offers.count; i++) {
        work other = *now;
        other.taken = platform->offers.items[i];
        const onncc_pattern *pattern = other.taken.pattern;
        other.layer.variant = pattern->variant;
        if (!is_interchangeable(now->taken.pattern, pattern) ||
            (pattern->refuses && pattern->refuses(&other.layer)) || map_alone(platform, &other) ||
            packed_weight_bytes(&other) + best.saved >= packed_weight_bytes(now))
            continue;
        bool is_slower = other.cost.cycles > now->cost.cycles;
        if (is_slower && !may_be_slower)
            continue;
        other.reason = !is_slower ? now->reason
                                  : onncc_format(platform->job,
                                                 "the weights of a faster pattern do not fit %s",
                                                 platform->memories[ONNCC_MAIN].store->name);
        best = (exchange){now, other, packed_weight_bytes(now) - packed_weight_bytes(&other)};
    }
    return best;
}

static double price(const exchange *e)
{
    return (e->leaner.cost.cycles - e->now->cost.cycles) / (double)e->saved;
}

static int cheaper(const void *left, const void *right)
{
    const exchange *a = left;
    const exchange *b = right;
    return price(a) != price(b) ? (price(a) > price(b)) - (price(a) < price(b))
                                : (a->now > b->now) - (a->now < b->now);
}

void take_lean_pattern(const onncc_platform *platform, work *w)
{
    exchange found = leanest(platform, w, false);
    *w = found.saved ? found.leaner : *w;
}

bool take_leaner_patterns(const schedule *s, work *alone)
{
    onncc_job *job = s->job;
    if (!job->has_arrays)
        return false;
    size_t capacity = platform_capacity(s->platform, ONNCC_MAIN);
    size_t needed = plan_main_bytes(job, plan_afresh(job));
    for (size_t i = 0; i < s->layers.count; i++)
        needed += align_up(packed_weight_bytes(s->layers.items[i].w), job->memories->alignment);
    VECTOR(exchange) possible = {0};
    for (size_t i = 0; needed > capacity && i < s->layers.count; i++) {
        exchange found = leanest(s->platform, &alone[i], true);
        if (found.saved)
            PUSH(job, &possible, found);
    }
    if (possible.count)
        qsort(possible.items, possible.count, sizeof *possible.items, cheaper);
    for (size_t i = 0; i < possible.count && needed > capacity; i++) {
        *possible.items[i].now = possible.items[i].leaner;
        needed -= possible.items[i].saved;
    }
    return possible.count > 0;
}
