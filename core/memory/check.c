/* The plan's checker. It runs the graph in the abstract: each node stamps the bytes that it writes
 * with the time, and no value may be read where a stamp is later than the value's own. */
#include <stdlib.h>

#include "memory/plan.h"
#include "memory/share.h"

/* Each level, input and output is a stretch of one address space. */
enum { SPACE_SHIFT = 38 };

typedef struct {
    uint64_t first, end;
} extent;

/* A segment tree over the distinct addresses. */
typedef struct {
    size_t whole, any; /* the latest write to all of a subtree, and to any of it */
} stamps;

typedef struct {
    onncc_job *job;
    const memory_plan *plan;
    VECTOR(uint64_t) addresses;
    stamps *tree;
    size_t *defined; /* by value */
    size_t now;
    const onncc_node *culprit;
} checker;

static extent extent_at(const checker *c, placement place, size_t bytes)
{
    const module *ir = c->job->module;
    uint64_t space = place.number + (place.space == IN_ARENA ? 0 : c->job->memories->levels.count) +
                     (place.space == IN_OUTPUT ? ir->graph->inputs.count : 0);
    uint64_t first = (space << SPACE_SHIFT) + place.offset;
    return place.space == IN_WEIGHTS ? (extent){0} : (extent){first, first + bytes};
}

static extent extent_of(const checker *c, const onncc_value *value)
{
    return extent_at(c, c->plan->places[value->id], onncc_type_bytes(&value->type));
}

/* Returns the latest stamp in `range`, and then stamps it if `time` is not 0. */
static size_t touch(checker *c, extent range, size_t time, size_t subtree, size_t low, size_t high)
{
    extent own = {c->addresses.items[low], c->addresses.items[high]};
    stamps *s = &c->tree[subtree];
    if (range.first >= range.end || range.end <= own.first || own.end <= range.first)
        return 0;
    size_t latest = s->any;
    if (range.first <= own.first && own.end <= range.end) {
        s->whole = time ? time : s->whole;
    } else {
        size_t left = touch(c, range, time, 2 * subtree, low, (low + high) / 2);
        size_t right = touch(c, range, time, 2 * subtree + 1, (low + high) / 2, high);
        latest = left > right ? left : right;
        latest = s->whole > latest ? s->whole : latest;
    }
    s->any = time ? time : s->any;
    return latest;
}

static size_t stamp(checker *c, extent range, size_t time)
{
    return touch(c, range, time, 1, 0, c->addresses.count - 1);
}

static void read_value(checker *c, const onncc_node *reader, const onncc_value *value)
{
    if (!c->culprit && stamp(c, extent_of(c, value), 0) > c->defined[value->id])
        c->culprit = reader;
}

static void write_run(checker *c, const onncc_node *writer, placement place, size_t bytes)
{
    const onncc_graph *graph = c->job->module->graph;
    size_t room = place.space == IN_ARENA ? c->plan->level_bytes[place.number]
                  : place.space == IN_OUTPUT
                      ? onncc_type_bytes(&graph_result(graph, place.number)->type)
                      : 0;
    if (!c->culprit && bytes && place.offset + bytes > room)
        c->culprit = writer;
    stamp(c, extent_at(c, place, bytes), ++c->now);
}

static void write_value(checker *c, const onncc_node *writer, const onncc_value *value)
{
    write_run(c, writer, c->plan->places[value->id], onncc_type_bytes(&value->type));
    c->defined[value->id] = c->now;
}

static bool lies_at(const checker *c, const onncc_value *value, const onncc_value *in,
                    size_t offset)
{
    return !value->constant && !in->constant &&
           extent_of(c, value).first == extent_of(c, in).first + offset;
}

/* A concatenation writes only the parts that are not in place already. */
static void write_result(checker *c, const onncc_node *node)
{
    const onncc_value *result = node->outputs[0];
    int64_t start = node->op->traits & ALIAS ? 0 : view_run_start(node);
    if (joins_runs(node)) {
        placement place = c->plan->places[result->id];
        for (size_t i = 0, offset = 0; i < node->input_count; i++) {
            size_t bytes = onncc_type_bytes(input_type(node, i));
            if (!lies_at(c, node->inputs[i].value, result, offset))
                write_run(c, node, (placement){place.space, place.number, place.offset + offset},
                          bytes);
            offset += bytes;
        }
    } else if (start < 0 || !lies_at(c, result, node->inputs[0].value, (size_t)start)) {
        c->culprit = !c->culprit && node->op->traits & ALIAS ? node : c->culprit;
        write_value(c, node, result);
    }
    c->defined[result->id] = c->now;
}

static void run_layer(checker *c, const onncc_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        read_value(c, node, node->inputs[i].value);
    write_result(c, node);
    if (node_scratch_bytes(node))
        write_run(c, node, c->plan->scratch[node->id], node_scratch_bytes(node));
    read_value(c, node, node->outputs[0]);
    for (size_t i = 0; i < node->input_count; i++)
        if (!node_may_overwrite(node, i) || !lies_at(c, node->outputs[0], node->inputs[i].value, 0))
            read_value(c, node, node->inputs[i].value);
}

/* A loop comes round, so what it reads from before `entry` must outlast its whole body. */
static void read_outer_values(checker *c, const onncc_graph *graph, size_t entry)
{
    for (const onncc_node *node = graph->first; node; node = node->next) {
        for (size_t i = 0; i < node->input_count; i++)
            if (c->defined[node->inputs[i].value->id] <= entry &&
                value_storage(node->inputs[i].value) == node->inputs[i].value)
                read_value(c, node, node->inputs[i].value);
        for (size_t i = 0; i < node->attributes.count; i++)
            if (attribute_graph(&node->attributes.items[i]))
                read_outer_values(c, node->attributes.items[i].graph, entry);
    }
}

static void run_graph(checker *c, const onncc_graph *graph);

/* Its results count as written from its start, and nothing within it may disturb them. */
static void run_control(checker *c, const onncc_node *node)
{
    size_t entry = c->now;
    for (size_t i = 0; i < node->output_count; i++)
        write_value(c, node, node->outputs[i]);
    for (size_t i = 0; i < node->input_count; i++)
        read_value(c, node, node->inputs[i].value);
    for (size_t i = 0; i < node->attributes.count; i++) {
        const onncc_graph *body = attribute_graph(&node->attributes.items[i]);
        for (size_t k = 0; body && k < body->inputs.count; k++)
            write_value(c, node, body->inputs.items[k]);
        if (body) {
            run_graph(c, body);
            read_outer_values(c, body, entry);
        }
    }
    for (size_t i = 0; i < node->output_count; i++)
        read_value(c, node, node->outputs[i]);
}

static void run_graph(checker *c, const onncc_graph *graph)
{
    ONNCC_EACH_NODE (node, graph)
        (node->op->class == OP_CONTROL ? run_control : run_layer)(c, node);
    for (size_t i = 0; i < graph_result_count(graph); i++)
        read_value(c, graph->end, graph_result(graph, i));
}

static void note_extent(checker *c, extent range)
{
    PUSH(c->job, &c->addresses, range.first);
    PUSH(c->job, &c->addresses, range.end);
}

static void note_addresses(onncc_node *node, void *context)
{
    checker *c = context;
    for (size_t i = 0; i < node->output_count; i++)
        note_extent(c, extent_of(c, node->outputs[i]));
    note_extent(c, extent_at(c, c->plan->scratch[node->id], node_scratch_bytes(node)));
    uint64_t part = extent_of(c, node->outputs[0]).first;
    for (size_t i = 0; joins_runs(node) && i < node->input_count; i++)
        PUSH(c->job, &c->addresses, part += onncc_type_bytes(input_type(node, i)));
    for (size_t i = 0; i < node->attributes.count; i++) {
        const onncc_graph *body = attribute_graph(&node->attributes.items[i]);
        for (size_t k = 0; body && k < body->inputs.count; k++)
            note_extent(c, extent_of(c, body->inputs.items[k]));
    }
}

static int ascending(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

bool plan_check(onncc_job *job, const memory_plan *plan)
{
    onncc_graph *graph = job->module->graph;
    checker c = {job, plan, .defined = NEW_ARRAY(job, size_t, job->module->value_count)};
    note_extent(&c, (extent){0, UINT64_MAX});
    for (size_t i = 0; i < graph->inputs.count; i++)
        note_extent(&c, extent_of(&c, graph->inputs.items[i]));
    graph_walk(graph, note_addresses, &c);
    qsort(c.addresses.items, c.addresses.count, sizeof(uint64_t), ascending);
    size_t distinct = 1;
    for (size_t i = 1; i < c.addresses.count; i++)
        if (c.addresses.items[i] != c.addresses.items[distinct - 1])
            c.addresses.items[distinct++] = c.addresses.items[i];
    c.addresses.count = distinct;
    c.tree = NEW_ARRAY(job, stamps, 4 * distinct);
    run_graph(&c, graph);
    for (size_t i = 0; !c.culprit && i < graph_result_count(graph); i++) {
        placement place = plan->places[graph_result(graph, i)->id];
        c.culprit =
            place.space == IN_OUTPUT && place.number == i && !place.offset ? NULL : graph->end;
    }
    return !c.culprit ||
           FAIL(job, MEMORY_OVERLAP, c.culprit,
                "the memory plan is unsound: %s would meet bytes that are not its own",
                c.culprit->op->name);
}
