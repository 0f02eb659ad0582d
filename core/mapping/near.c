/* What stays in near memory from one layer to the next. Each choice is tried in turn, by mapping
 * again the layers whose room it changes, and is kept if together they cost less. */
#include <math.h>

#include "mapping/schedule.h"
#include "memory/pack.h"
#include "memory/plan.h"

/* A tensor that waits longer than this for its last reader is not worth the room. */
enum { MAX_HELD_LAYERS = 12 };

static size_t room_for(const schedule *s, const value *x)
{
    const work *maker = x->producer->assignment;
    return align_up(onncc_type_bytes(&x->type) + result_overrun(maker, maker->layer.y.output),
                    s->job->memories->alignment);
}

static double score_of_run(const schedule *s, size_t first, size_t end)
{
    onncc_cost total = {0};
    for (size_t i = first; i < end; i++)
        total = cost_plus(total, s->layers.items[i].w->cost, 1);
    return score_of(platform_scorer(s->platform), total);
}

/* A layer that does not touch the tensor keeps its mapping, if that still fits. */
static bool fits_with_tensor(const schedule *s, const scheduled *layer, const work *before)
{
    bool touched = false;
    for (int i = 0; i < K_OPERANDS; i++)
        touched |= layer->w->places[i] != before->places[i];
    return (!touched && layer->held + layer->w->near.bytes <= s->near_bytes) ||
           map_scheduled(s, layer);
}

static void try_keeping(schedule *s, size_t first)
{
    scheduled *layers = s->layers.items;
    value *x = layers[first].node->outputs[0];
    size_t until = private_until(s, x);
    size_t end = first;
    while (end < s->layers.count && layers[end].time <= until)
        end++;
    if (end == first || end - first > MAX_HELD_LAYERS)
        return;
    work before[MAX_HELD_LAYERS];
    double score = score_of_run(s, first, end);
    for (size_t i = first; i < end; i++) {
        before[i - first] = *layers[i].w;
        layers[i].held += room_for(s, x);
    }
    place_tensor(s, x, ONNCC_NEAR);
    bool fits = true;
    for (size_t i = first; fits && i < end; i++)
        fits = fits_with_tensor(s, &layers[i], &before[i - first]);
    if (fits && score_of_run(s, first, end) < score)
        return;
    place_tensor(s, x, ONNCC_MAIN);
    for (size_t i = first; i < end; i++) {
        *layers[i].w = before[i - first];
        layers[i].held -= room_for(s, x);
    }
}

void keep_tensors_near(schedule *s)
{
    for (size_t i = 0; i < s->layers.count; i++)
        try_keeping(s, i);
}

static void try_prefetching(schedule *s, size_t index)
{
    scheduled *carrier = &s->layers.items[index - 1];
    const scheduled *layer = &s->layers.items[index];
    if (!layer->w->weights.bytes || has_far_operand(layer->w) || has_far_operand(carrier->w) ||
        !(layer->w->taken.module->holds & ONNCC_WEIGHTS))
        return;
    const work before[] = {*carrier->w, *layer->w};
    double score = score_of_run(s, index - 1, index + 1);
    layer->w->preloaded = true;
    if (map_scheduled(s, layer)) {
        size_t bytes = carrier->w->prefetch_bytes = packed_weight_bytes(layer->w);
        /* The carrier's own weights have their size by now, so its mapping cannot change. */
        const onncc_store *near = s->platform->memories[ONNCC_NEAR].store;
        onncc_cost transfer = near->transfer((double)bytes, 1, 1);
        transfer.cycles = fmax(transfer.cycles + near->move_cycles - carrier->w->near.idle, 0);
        carrier->w->near.loads_first |= transfer.cycles > 0 && carrier->w->near.steps == 1;
        carrier->w->cost = cost_plus(carrier->w->cost, transfer, 1);
        if (carrier->held + carrier->w->near.bytes + bytes <= s->near_bytes &&
            score_of_run(s, index - 1, index + 1) < score)
            return;
    }
    *carrier->w = before[0];
    *layer->w = before[1];
}

void prefetch_weights(schedule *s)
{
    for (size_t i = 1; i < s->layers.count; i++)
        try_prefetching(s, i);
}

bool near_memory_packs(const schedule *s)
{
    VECTOR(buffer) buffers = {0};
    for (size_t i = 0; i < s->layers.count; i++) {
        const scheduled *layer = &s->layers.items[i];
        const value *x = layer->node->outputs[0];
        size_t preloaded = layer->w->preloaded ? packed_weight_bytes(layer->w) : 0;
        if (layer->w->places[K_RESULT] == ONNCC_NEAR)
            PUSH(s->job, &buffers, (buffer){{layer->time, private_until(s, x)}, room_for(s, x), 0});
        if (preloaded)
            PUSH(s->job, &buffers, (buffer){{layer[-1].time, layer->time}, preloaded, 0});
        PUSH(s->job, &buffers,
             (buffer){{layer->time, layer->time}, layer->w->near.bytes - preloaded, 0});
    }
    return pack_buffers(s->job, buffers.items, buffers.count, 0) <=
           platform_capacity(s->platform, ONNCC_NEAR);
}
