/* When the main memory is too small. Tensors go far first, and only as many as must, since each is
 * written there and read back. The smallest weights then stay in whatever room is left. */
#include <stdlib.h>

#include "mapping/schedule.h"
#include "memory/plan.h"

/* Staging takes up to this share of the main memory, and no more than twice the near one. */
enum { STAGING_SHARE = 3 };

/* The largest tensor that can leave at the time when the most is live, or NULL. */
static value *spillable_at_peak(const schedule *s, const memory_plan *plan)
{
    const span *order = analysis_result(s->job, "order");
    const size_t *loads = plan_loads(s->job, plan, 0);
    value *best = NULL;
    size_t best_load = 0;
    for (size_t i = 0; i < s->layers.count; i++) {
        const scheduled *layer = &s->layers.items[i];
        value *x = layer->node->outputs[0];
        size_t load = 0;
        for (size_t time = order[layer->node->id].start;
             layer->w->places[K_RESULT] == ONNCC_MAIN && time <= private_until(s, x); time++)
            load = loads[time] > load ? loads[time] : load;
        if (load > best_load || (best && load == best_load &&
                                 onncc_type_bytes(&x->type) > onncc_type_bytes(&best->type))) {
            best = x;
            best_load = load;
        }
    }
    return best;
}

static int lighter(const void *left, const void *right)
{
    const scheduled *a = *(const scheduled *const *)left;
    const scheduled *b = *(const scheduled *const *)right;
    size_t sizes[] = {packed_weight_bytes(a->w), packed_weight_bytes(b->w)};
    return sizes[0] != sizes[1] ? (sizes[0] > sizes[1]) - (sizes[0] < sizes[1]) : (a > b) - (a < b);
}

/* A layer that is mapped again may pack its weights a little differently. */
static size_t weight_allowance(const work *w)
{
    return packed_weight_bytes(w) + packed_weight_bytes(w) / 16;
}

static void spill_weights(const schedule *s, size_t room)
{
    const scheduled **by_size = NEW_ARRAY(s->job, const scheduled *, s->layers.count);
    for (size_t i = 0; i < s->layers.count; i++)
        by_size[i] = &s->layers.items[i];
    qsort(by_size, s->layers.count, sizeof(const scheduled *), lighter);
    for (size_t i = 0; i < s->layers.count; i++) {
        work *w = by_size[i]->w;
        if (weight_allowance(w) <= room)
            room -= weight_allowance(w);
        else
            w->places[K_WEIGHTS] = ONNCC_FAR;
    }
}

void spill_to_far(schedule *s)
{
    onncc_job *job = s->job;
    const memory_plan *plan = plan_afresh(job);
    size_t capacity = platform_capacity(s->platform, ONNCC_MAIN);
    size_t fixed = plan_fixed_bytes(job, plan);
    size_t weights = 0; /* which the plan lacks until they are packed */
    for (size_t i = 0; i < s->layers.count; i++)
        weights += weight_allowance(s->layers.items[i].w);
    bool fits = fixed + plan->level_bytes[0] + weights <= capacity &&
                plan->level_bytes[0] <= job->memories->arena_limit;
    if (fits || !platform_capacity(s->platform, ONNCC_FAR) || fixed >= capacity)
        return;
    size_t room = plan_arena_room(job, plan);
    s->staging_bytes =
        room / STAGING_SHARE < 2 * s->near_bytes ? room / STAGING_SHARE : 2 * s->near_bytes;
    for (value *x;
         plan->level_bytes[0] + s->staging_bytes > room && (x = spillable_at_peak(s, plan));) {
        place_tensor(s, x, ONNCC_FAR);
        plan = plan_afresh(job);
    }
    size_t used = fixed + plan->level_bytes[0] + s->staging_bytes;
    spill_weights(s, used < capacity ? capacity - used : 0);
}
