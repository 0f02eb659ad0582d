/* Orders the branches of the graph for the lowest peak.
 *
 * Regions are taken from the hungriest down, until one cannot be brought below the next. Within a
 * region, a beam search extends sets of finished nodes: what is live depends on the set alone, so
 * of two orders that reach one set only the one with the lower peak goes on. */
#include <stdlib.h>

#include "memory/passes.h"
#include "passes/liveness.h"
#include "passes/passes.h"

enum { MAX_REGION_NODES = 1024, MAX_BEAM = 256, REGION_STEPS = 1 << 22, TOTAL_STEPS = 1 << 26 };

typedef struct {
    onncc_node **nodes;
    size_t count;
    size_t peak;
} stretch;

typedef struct {
    uint64_t done[MAX_REGION_NODES / 64];
} node_set;

typedef struct {
    node_set set;
    uint64_t key; /* a hash of the set */
    size_t live, peak;
} state;

typedef struct {
    uint64_t key;
    size_t live, peak;
    size_t parent, node;
} choice;

typedef struct {
    onncc_job *job;
    size_t *position; /* by node: in its region */
    const stretch *region;
} orderer;

static bool is_in_region(const orderer *o, const onncc_node *node)
{
    return node && o->position[node->id] < o->region->count &&
           o->region->nodes[o->position[node->id]] == node;
}

static bool is_done(const orderer *o, const node_set *set, const onncc_node *node)
{
    size_t at = o->position[node->id];
    return is_in_region(o, node) && set->done[at / 64] >> at % 64 & 1;
}

/* The caller's memory is free. */
static size_t arena_bytes(const onncc_value *value)
{
    for (const use *edge = value->first_use; edge; edge = edge->next)
        if (edge->user == edge->user->graph->end)
            return 0;
    return value_storage(value)->producer ? onncc_type_bytes(&value->type) : 0;
}

static bool dies_at(const orderer *o, const node_set *set, const onncc_node *node, size_t input)
{
    const onncc_value *value = node->inputs[input].value;
    for (const use *edge = value->first_use; edge; edge = edge->next)
        if (edge->user == node ? edge < &node->inputs[input] : !is_done(o, set, edge->user))
            return false;
    return true;
}

static choice after_running(const orderer *o, const state *from, size_t index)
{
    const onncc_node *node = o->region->nodes[index];
    size_t made = arena_bytes(node->outputs[0]);
    size_t freed = 0;
    bool in_place = false;
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i].value->constant || !dies_at(o, &from->set, node, i))
            continue;
        size_t bytes = arena_bytes(node->inputs[i].value);
        freed += bytes;
        in_place |= bytes && (node->op->traits & ALIAS || node_may_overwrite(node, i));
    }
    size_t during = from->live + (in_place ? 0 : made) + node_scratch_bytes(node);
    uint64_t key = (index + 1) * 0x9e3779b97f4a7c15U;
    return (choice){from->key + (key ^ key >> 29) * 0xbf58476d1ce4e5b9U, from->live + made - freed,
                    during > from->peak ? during : from->peak, .node = index};
}

static state advanced(const state *from, const choice *taken)
{
    state next = {from->set, taken->key, taken->live, taken->peak};
    next.set.done[taken->node / 64] |= (uint64_t)1 << taken->node % 64;
    return next;
}

/* What enters the region is live at its start. */
static state first_state(const orderer *o)
{
    state start = {0};
    node_set earlier = {0};
    for (size_t at = 0; at < o->region->count; at++) {
        const onncc_node *node = o->region->nodes[at];
        for (size_t i = 0; i < node->input_count; i++) {
            const onncc_value *value = node->inputs[i].value;
            if (value->producer && !is_in_region(o, value->producer) &&
                dies_at(o, &earlier, node, i))
                start.live += arena_bytes(value);
        }
        earlier.done[at / 64] |= (uint64_t)1 << at % 64;
    }
    return start;
}

static bool is_ready(const orderer *o, const node_set *set, const onncc_node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const onncc_node *producer = node->inputs[i].value->producer;
        if (is_in_region(o, producer) && !is_done(o, set, producer))
            return false;
    }
    return !is_done(o, set, node);
}

static int more_promising(const void *left, const void *right)
{
    const choice *a = left;
    const choice *b = right;
    const size_t keys[2][4] = {{a->peak, a->live, a->parent, a->node},
                               {b->peak, b->live, b->parent, b->node}};
    for (size_t i = 0; i < 4; i++)
        if (keys[0][i] != keys[1][i])
            return keys[0][i] < keys[1][i] ? -1 : 1;
    return 0;
}

/* Fills `kept` with the best distinct extensions of the states that stay below the present peak. */
static size_t extend(const orderer *o, const state *states, size_t count, choice *spare,
                     choice *kept, size_t beam)
{
    size_t found = 0;
    for (size_t from = 0; from < count; from++) {
        for (size_t index = 0; index < o->region->count; index++) {
            if (!is_ready(o, &states[from].set, o->region->nodes[index]))
                continue;
            spare[found] = after_running(o, &states[from], index);
            spare[found].parent = from;
            found += spare[found].peak < o->region->peak;
        }
    }
    qsort(spare, found, sizeof *spare, more_promising);
    size_t distinct = 0;
    for (size_t i = 0; i < found && distinct < beam; i++) {
        size_t twin = 0;
        while (twin < distinct && kept[twin].key != spare[i].key)
            twin++;
        if (twin == distinct)
            kept[distinct++] = spare[i];
    }
    return distinct;
}

/* Returns the region's peak afterwards. */
static size_t improve(const orderer *o, size_t beam)
{
    const stretch *r = o->region;
    blob *memory = blob_new(o->job, 2 * beam * (sizeof(state) + r->count * sizeof(choice)));
    state *states = memory->data;
    choice *history = (choice *)(states + 2 * beam);
    states[0] = first_state(o);
    size_t count = 1;
    for (size_t step = 0; count && step < r->count; step++) {
        const state *before = states + step % 2 * beam;
        count = extend(o, before, count, history + r->count * beam, history + step * beam, beam);
        for (size_t i = 0; i < count; i++)
            states[(step + 1) % 2 * beam + i] =
                advanced(&before[history[step * beam + i].parent], &history[step * beam + i]);
    }
    size_t peak = count ? history[(r->count - 1) * beam].peak : r->peak;
    onncc_node *next = r->nodes[r->count - 1]->next;
    for (size_t step = r->count, at = 0; count && step-- > 0;
         at = history[step * beam + at].parent) {
        node_move_before(r->nodes[history[step * beam + at].node], next);
        next = r->nodes[history[step * beam + at].node];
    }
    blob_release(o->job, memory);
    return peak;
}

/* A region with subgraphs, whose uses are not its nodes' inputs, keeps its order; so does a huge
 * one. Such a region is left empty. */
static stretch measure(orderer *o, onncc_region region)
{
    VECTOR(onncc_node *) nodes = {0};
    for (onncc_node *node = region.first; node != region.last->next; node = node->next) {
        if (node->op->class == OP_CONTROL || nodes.count == MAX_REGION_NODES)
            return (stretch){0};
        o->position[node->id] = nodes.count;
        PUSH(o->job, &nodes, node);
    }
    stretch measured = {nodes.items, nodes.count, 0};
    orderer within = {o->job, o->position, &measured};
    state now = first_state(&within);
    for (size_t i = 0; i < nodes.count; i++) {
        choice taken = after_running(&within, &now, i);
        now = advanced(&now, &taken);
    }
    measured.peak = now.peak;
    return measured;
}

static int hungrier(const void *left, const void *right)
{
    const stretch *a = left;
    const stretch *b = right;
    if (a->peak != b->peak)
        return a->peak < b->peak ? 1 : -1;
    return a->count && b->count
               ? (a->nodes[0]->id > b->nodes[0]->id) - (a->nodes[0]->id < b->nodes[0]->id)
               : 0;
}

static onncc_outcome reorder(onncc_job *job)
{
    region_list regions = {0};
    find_regions(job, job->module->graph, &regions);
    orderer o = {job, .position = NEW_ARRAY(job, size_t, job->module->node_count)};
    stretch *stretches = NEW_ARRAY(job, stretch, regions.count);
    for (size_t i = 0; i < regions.count; i++)
        stretches[i] = measure(&o, regions.items[i]);
    qsort(stretches, regions.count, sizeof *stretches, hungrier);
    onncc_outcome outcome = ONNCC_UNCHANGED;
    size_t reached = 0;
    size_t steps = 0;
    for (size_t i = 0; i < regions.count && stretches[i].peak > reached && steps < TOTAL_STEPS;
         i++) {
        o.region = &stretches[i];
        size_t square = o.region->count * o.region->count;
        size_t beam = REGION_STEPS / square < MAX_BEAM ? REGION_STEPS / square : MAX_BEAM;
        size_t peak = improve(&o, beam);
        outcome = peak < o.region->peak ? ONNCC_CHANGED : outcome;
        reached = peak > reached ? peak : reached;
        steps += beam * square;
    }
    return outcome;
}

const onncc_pass reorder_pass = PASS("reorder", .needs = "liveness", .on_module = reorder);
