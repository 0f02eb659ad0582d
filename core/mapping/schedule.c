/* Decides where each tiled layer's operands lie, and then gives it its packed weights and buffers
 * as inputs. Those are ordinary values, so the planner places them and its checker proves them. */
#include "mapping/schedule.h"

#include <string.h>

#include "eval/builder.h"
#include "mapping/passes.h"
#include "memory/plan.h"
#include "passes/passes.h"

/* If the near memory does not pack, each attempt plans for a sixteenth less of it. */
enum { NEAR_ATTEMPTS = 4 };

static const size_t MARGIN = 256;
static const uint8_t UNTOUCHED = 0xa5;

static size_t last_private_read(const schedule *s, const value *x)
{
    size_t last = 0;
    for (const use *edge = x->first_use; edge; edge = edge->next) {
        const onncc_node *user = edge->user;
        size_t own = user->op == &tiled_op      ? s->layers.items[s->index_of[user->id]].time
                     : user->op->traits & ALIAS ? last_private_read(s, user->outputs[0])
                                                : 0;
        if (own == 0)
            return 0;
        last = own > last ? own : last;
    }
    return last;
}

size_t private_until(const schedule *s, const value *x)
{
    return x->producer->op == &tiled_op ? last_private_read(s, x) : 0;
}

static void tell_readers(const value *x, onncc_distance distance)
{
    for (const use *edge = x->first_use; edge; edge = edge->next) {
        if (edge->user->op == &tiled_op)
            edge->user->assignment->places[edge - edge->user->inputs] = distance;
        else
            tell_readers(edge->user->outputs[0], distance);
    }
}

void place_tensor(const schedule *s, value *x, onncc_distance distance)
{
    x->level = s->platform->memories[distance].level;
    x->producer->assignment->places[K_RESULT] = distance;
    tell_readers(x, distance);
}

bool map_scheduled(const schedule *s, const scheduled *layer)
{
    return layer->held <= s->near_bytes &&
           map_work(s->platform, layer->w, s->near_bytes - layer->held, s->staging_bytes);
}

size_t packed_weight_bytes(const work *w)
{
    return (size_t)w->weights.bytes * (size_t)w->weights.axes[2].size;
}

/* Deciding */

static bool map_far_layers(const schedule *s)
{
    for (const scheduled *layer = s->layers.items; layer < s->layers.items + s->layers.count;
         layer++) {
        if (!has_far_operand(layer->w) || map_scheduled(s, layer))
            continue;
        const char *name = s->platform->memories[ONNCC_MAIN].store->name;
        return FAIL(
            s->job,
            with_remedy(s->job, MEMORY_BUDGET, onncc_format(s->job, "raise --budget %s", name)),
            layer->node, "the level \"%s\" has only %zu bytes left to stream this layer through",
            name, s->staging_bytes);
    }
    return true;
}

/* `alone` is each layer as the partitioner mapped it, with the whole near memory to itself. */
static bool decide(schedule *s, const work *alone, bool across_layers)
{
    for (size_t i = 0; i < s->layers.count; i++) {
        *s->layers.items[i].w = alone[i];
        s->layers.items[i].held = s->layers.items[i].node->outputs[0]->level = 0;
    }
    if (across_layers)
        keep_tensors_near(s);
    spill_to_far(s);
    if (!map_far_layers(s))
        return false;
    if (across_layers)
        prefetch_weights(s);
    return true;
}

static bool decide_within_near(schedule *s, const work *alone)
{
    size_t capacity = platform_capacity(s->platform, ONNCC_NEAR);
    for (size_t attempt = s->platform->chip.plain_mapping ? NEAR_ATTEMPTS : 0;; attempt++) {
        s->near_bytes = attempt < NEAR_ATTEMPTS ? capacity - capacity / 16 * attempt : capacity;
        if (!decide(s, alone, attempt < NEAR_ATTEMPTS))
            return false;
        if (attempt == NEAR_ATTEMPTS || near_memory_packs(s))
            return true;
    }
}

/* Rewriting */

static value *reserved(const schedule *s, onncc_node *before, size_t bytes, onncc_distance distance)
{
    if (bytes == 0)
        return NULL;
    value *room = onncc_build(onncc_builder_before(before), "reserve", (onncc_values){0},
                              ONNCC_ATTRS(ONNCC_INTS_ATTR("shape", ONNCC_INTS((int64_t)bytes))));
    room->level = s->platform->memories[distance].level;
    return room;
}

/* The pattern fills a spare block, whose margins show whether it kept within. */
static void pack_block(onncc_job *job, const work *w, int32_t first, uint8_t *spare, uint8_t *to)
{
    size_t bytes = (size_t)w->weights.bytes;
    int32_t each = w->weights.axes[2].granule;
    int32_t left = w->layer.filters - first;
    uint8_t *block = spare + MARGIN;
    memset(spare, UNTOUCHED, bytes + 2 * MARGIN);
    memset(block, 0, bytes);
    w->taken.pattern->pack(&w->layer, first, left < each ? left : each, block);
    memcpy(to, block, bytes);
    for (size_t i = 0; i < MARGIN && !job_error_count(job); i++)
        if (spare[i] != UNTOUCHED || block[bytes + i] != UNTOUCHED)
            onncc_report(job, PLUGIN_MISUSE, NULL,
                         "the pattern \"%s\" packs outside the %zu bytes of its block_bytes",
                         w->taken.pattern->name, bytes);
}

static value *pack_weights(const schedule *s, const work *w)
{
    if (!w->weights.bytes)
        return NULL;
    value *packed =
        constant_zeros(s->job, &(onncc_type){ONNCC_U8, 1, {(int64_t)packed_weight_bytes(w)}});
    int32_t each = w->weights.axes[2].granule;
    uint8_t *spare = NEW_ARRAY(s->job, uint8_t, (size_t)w->weights.bytes + 2 * MARGIN);
    uint8_t *to = packed->constant->data;
    for (int32_t first = 0; first < w->layer.filters; first += each, to += w->weights.bytes)
        pack_block(s->job, w, first, spare, to);
    packed->level = s->platform->memories[w->places[K_WEIGHTS]].level;
    return packed;
}

/* Returns where it fetches the next layer's weights to, or NULL. */
static value *finish_layer(const schedule *s, const scheduled *layer, value *preloaded)
{
    onncc_node *node = layer->node;
    work *w = layer->w;
    value *by_role[ROLE_COUNT] = {node->inputs[0].value, onncc_node_input(node, 1),
                                  preloaded ? preloaded : pack_weights(s, w)};
    by_role[NEAR_BUFFERS] =
        reserved(s, node, w->near.bytes - (preloaded ? packed_weight_bytes(w) : 0), ONNCC_NEAR);
    by_role[MAIN_BUFFERS] = reserved(s, node, has_far_operand(w) ? w->far.bytes : 0, ONNCC_MAIN);
    by_role[PREFETCH_FROM] = w->prefetch_bytes ? pack_weights(s, layer[1].w) : NULL;
    by_role[PREFETCH_TO] = reserved(s, node, w->prefetch_bytes, ONNCC_NEAR);
    value *inputs[ROLE_COUNT];
    size_t count = 0;
    for (size_t role = 0; role < ROLE_COUNT; role++) {
        w->roles[role] = by_role[role] ? count : SIZE_MAX;
        inputs[count] = by_role[role];
        count += by_role[role] != NULL;
    }
    onncc_type type = *output_type(node); /* which has one axis, if anything overruns it */
    if (w->places[K_RESULT] == ONNCC_NEAR && result_overrun(w, w->layer.y.output))
        type.dims[0] += (int64_t)result_overrun(w, w->layer.y.output);
    value *result = build_tiled(onncc_builder_before(node), w, (onncc_values){count, inputs}, &type,
                                onncc_node_macs(node));
    if (result)
        result->level = node->outputs[0]->level;
    onncc_node_replace(node, result);
    return by_role[PREFETCH_TO];
}

static onncc_outcome schedule_tiles(onncc_job *job)
{
    const span *order = analysis_result(job, "order");
    schedule s = {job, job->platform, .index_of = NEW_ARRAY(job, size_t, job->module->node_count)};
    VECTOR(work) alone = {0};
    ONNCC_EACH_NODE (node, job->module->graph) {
        if (node->op != &tiled_op)
            continue;
        s.index_of[node->id] = s.layers.count;
        PUSH(job, &s.layers, (scheduled){node, node->assignment, order[node->id].start, 0});
        PUSH(job, &alone, *node->assignment);
    }
    for (bool again = s.layers.count > 0; again; again = take_leaner_patterns(&s, alone.items))
        if (!decide_within_near(&s, alone.items))
            return ONNCC_FAILED;
    value *preloaded = NULL;
    for (size_t i = 0; i < s.layers.count; i++)
        preloaded = finish_layer(&s, &s.layers.items[i], preloaded);
    return ONNCC_CHANGED;
}

const onncc_pass schedule_tiles_pass =
    PASS("schedule-tiles", .needs = "order", .on_module = schedule_tiles);
