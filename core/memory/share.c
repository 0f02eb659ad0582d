/* Values are gathered into groups, each of which becomes one allocation for the whole of its life.
 *
 * Computing in place only ever saves memory. Placing a part inside a larger tensor saves a copy,
 * but keeps all of the larger one for as long as the part, so it is done only where the load
 * allows. */
#include "memory/share.h"

typedef struct group {
    struct group *parent; /* that this one lies in, at `offset` */
    size_t offset;
    allocation held; /* its place is set if the caller owns the memory */
    size_t last_write;
    const onncc_graph *graph;
} group;

typedef struct {
    onncc_job *job;
    const span *order, *lives;
    group *groups; /* by value */
    VECTOR(const onncc_value *) values;
    VECTOR(const onncc_node *) scratch_users;
    size_t *loads; /* by time */
    size_t steps_left;
} sharer;

/* Keeps the planning of a huge graph linear. */
enum { LOAD_STEPS = 1 << 26 };

static group *root_of(group *g, size_t *offset)
{
    size_t total = 0;
    group *root = g;
    for (; root->parent; root = root->parent)
        total += root->offset;
    *offset = total;
    while (g != root) {
        group *next = g->parent;
        size_t own = g->offset;
        g->parent = root;
        g->offset = total;
        total -= own;
        g = next;
    }
    return root;
}

static group *group_of(const sharer *s, const onncc_value *value, size_t *offset)
{
    return root_of(&s->groups[value->id], offset ? offset : &(size_t){0});
}

static span union_of(span a, span b)
{
    return (span){a.start < b.start ? a.start : b.start, a.end > b.end ? a.end : b.end};
}

static void merge(group *outer, group *inner, size_t offset)
{
    outer->held.life = union_of(outer->held.life, inner->held.life);
    outer->held.traffic += inner->held.traffic;
    outer->held.place = outer->held.place.space ? outer->held.place : inner->held.place;
    outer->last_write =
        outer->last_write > inner->last_write ? outer->last_write : inner->last_write;
    inner->parent = outer;
    inner->offset = offset;
}

/* Aliases, and results in place */

static void add_value(sharer *s, const onncc_value *value)
{
    group *own = &s->groups[value->id];
    size_t bytes = onncc_type_bytes(&value->type);
    bool is_alias = value->producer && value->producer->op->traits & ALIAS;
    own->held = (allocation){value,
                             NULL,
                             s->lives[value->id],
                             bytes,
                             is_alias ? 0 : bytes * (1 + value->use_count),
                             own->held.place,
                             value->level};
    own->last_write = is_alias ? 0 : own->held.life.start;
    own->graph = value->graph;
    PUSH(s->job, &s->values, value);
    if (is_alias)
        merge(group_of(s, value->producer->inputs[0].value, NULL), own, 0);
}

static void add_graph(sharer *s, const onncc_graph *graph)
{
    for (size_t i = 0; i < graph->inputs.count; i++)
        add_value(s, graph->inputs.items[i]);
    ONNCC_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->attributes.count; i++)
            if (attribute_graph(&node->attributes.items[i]))
                add_graph(s, node->attributes.items[i].graph);
        for (size_t i = 0; i < node->output_count; i++)
            add_value(s, node->outputs[i]);
        if (node_scratch_bytes(node))
            PUSH(s->job, &s->scratch_users, node);
    }
}

static bool is_only_overwritten(const sharer *s, const onncc_node *node, const group *input)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (group_of(s, node->inputs[i].value, NULL) == input && !node_may_overwrite(node, i))
            return false;
    return true;
}

static void compute_in_place(onncc_node *node, void *context)
{
    sharer *s = context;
    for (size_t i = 0; i < node->input_count; i++) {
        const onncc_value *value = node->inputs[i].value;
        group *input = group_of(s, value, NULL);
        bool is_in_arena = !value->constant && !input->held.place.space && !input->held.level;
        bool dies = input->graph == node->graph && input->held.life.end <= s->order[node->id].end;
        if (!is_in_arena || !dies || !node_may_overwrite(node, i) ||
            !is_only_overwritten(s, node, input))
            continue;
        merge(input, group_of(s, node->outputs[0], NULL), 0);
        return;
    }
}

/* Parts */

int64_t view_run_start(const onncc_node *node)
{
    if (!onncc_node_is(node, "view"))
        return -1;
    const onncc_type *type = output_type(node);
    for (int axis = 0; axis < type->rank; axis++)
        if (type->dims[axis] != 1 && onncc_node_ints(node, "strides").items[axis] !=
                                         type_product(type, axis + 1, type->rank))
            return -1;
    return onncc_type_elements(type)
               ? onncc_node_int(node, "offset", 0) * (int64_t)dtype_bytes(type->dtype)
               : -1;
}

bool joins_runs(const onncc_node *node)
{
    return onncc_node_is(node, "concat") &&
           type_product(output_type(node), 0, (int)onncc_node_int(node, "axis", 0)) == 1;
}

static size_t arena_size(const group *g)
{
    return g->held.place.space ? 0 : g->held.size;
}

static size_t load_of(const group *g, size_t time)
{
    return g->held.life.start <= time && time <= g->held.life.end ? arena_size(g) : 0;
}

typedef struct {
    group *group;
    size_t offset;
} part;

/* Puts the parts inside `outer`, unless that takes the load above both `ceiling` and what it was.
 */
static void nest_if_affordable(sharer *s, group *outer, const part *parts, size_t count,
                               size_t ceiling)
{
    span life = outer->held.life;
    for (size_t i = 0; i < count; i++)
        life = union_of(life, parts[i].group->held.life);
    size_t steps = (life.end - life.start + 1) * (count + 1);
    if (count == 0 || steps > s->steps_left)
        return;
    s->steps_left -= steps;
    for (int applying = 0; applying < 2; applying++) {
        size_t peak = 0;
        for (size_t time = life.start; time <= life.end; time++) {
            size_t load = s->loads[time] - load_of(outer, time) + arena_size(outer);
            for (size_t i = 0; i < count; i++)
                load -= load_of(parts[i].group, time);
            ceiling = s->loads[time] > ceiling ? s->loads[time] : ceiling;
            peak = load > peak ? load : peak;
            s->loads[time] = applying ? load : s->loads[time];
        }
        if (peak > ceiling)
            return;
    }
    for (size_t i = 0; i < count; i++)
        merge(outer, parts[i].group, parts[i].offset);
}

static bool is_movable(const group *g, const onncc_value *value)
{
    return !value->constant && !g->held.place.space &&
           g->held.size == onncc_type_bytes(&value->type);
}

/* The source is finished by now, and the copy changes only once the source is dead. */
static bool can_coincide(const group *source, const group *copy, size_t now)
{
    return source != copy && source->last_write < now &&
           (copy->last_write <= now || (source->held.life.end <= now && !source->held.place.space));
}

static void nest_view(sharer *s, const onncc_node *node, size_t ceiling)
{
    size_t offset = 0;
    group *source = group_of(s, node->inputs[0].value, &offset);
    group *view = group_of(s, node->outputs[0], NULL);
    if (source->graph && is_movable(view, node->outputs[0]) &&
        can_coincide(source, view, s->order[node->id].end))
        nest_if_affordable(s, source, &(part){view, offset + (size_t)view_run_start(node)}, 1,
                           ceiling);
}

static void nest_parts(sharer *s, const onncc_node *node, size_t ceiling)
{
    group *whole = group_of(s, node->outputs[0], NULL);
    if (whole->held.size != onncc_type_bytes(output_type(node)))
        return;
    VECTOR(part) parts = {0};
    size_t offset = 0;
    for (size_t i = 0; i < node->input_count; offset += onncc_type_bytes(input_type(node, i++))) {
        group *own = group_of(s, node->inputs[i].value, NULL);
        if (is_movable(own, node->inputs[i].value) && own->graph &&
            can_coincide(own, whole, s->order[node->id].end)) {
            PUSH(s->job, &parts, (part){own, offset});
            own->graph = NULL; /* a part that comes twice can lie in one place only */
        }
    }
    for (size_t i = 0; i < parts.count; i++)
        parts.items[i].group->graph = node->graph;
    nest_if_affordable(s, whole, parts.items, parts.count, ceiling);
}

/* First what lowers the load or leaves it, and then what stays under the peak that remains. */
static void nest_runs(sharer *s, const onncc_graph *graph)
{
    size_t end = s->order[graph->end->id].end;
    s->loads = NEW_ARRAY(s->job, size_t, end + 2);
    for (size_t i = 0; i < s->values.count; i++) {
        const group *g = &s->groups[s->values.items[i]->id];
        if (!g->parent) {
            s->loads[g->held.life.start] += arena_size(g);
            s->loads[g->held.life.end + 1] -= arena_size(g);
        }
    }
    for (size_t time = 1; time <= end; time++)
        s->loads[time] += s->loads[time - 1];
    for (size_t i = 0; i < s->scratch_users.count; i++)
        s->loads[s->order[s->scratch_users.items[i]->id].end] +=
            node_scratch_bytes(s->scratch_users.items[i]);
    size_t ceiling = 0;
    for (int round = 0; round < 2; round++) {
        ONNCC_EACH_NODE (node, graph) {
            if (view_run_start(node) >= 0)
                nest_view(s, node, ceiling);
            else if (joins_runs(node))
                nest_parts(s, node, ceiling);
        }
        for (size_t time = 0; time <= end; time++)
            ceiling = s->loads[time] > ceiling ? s->loads[time] : ceiling;
    }
}

static void list_allocations(const sharer *s, memory_plan *plan)
{
    for (size_t i = 0; i < s->values.count; i++) {
        const onncc_value *value = s->values.items[i];
        size_t offset = 0;
        group *root = group_of(s, value, &offset);
        if (!root->held.place.space) {
            PUSH(s->job, &plan->allocations, root->held);
            root->held.place = (placement){IN_ARENA, plan->allocations.count - 1, 0};
        }
        plan->places[value->id] = root->held.place;
        plan->places[value->id].offset += offset;
    }
    for (size_t i = 0; i < s->scratch_users.count; i++) {
        const onncc_node *user = s->scratch_users.items[i];
        /* Scratch is read again for every result. */
        PUSH(s->job, &plan->allocations,
             (allocation){NULL, user, s->order[user->id], node_scratch_bytes(user),
                          .traffic = (size_t)onncc_node_macs(user)});
    }
}

void share_memory(onncc_job *job, memory_plan *plan)
{
    onncc_graph *graph = job->module->graph;
    blob *groups = blob_new(job, job->module->value_count * sizeof(group));
    sharer s = {job, analysis_result(job, "order"), analysis_result(job, "liveness"), groups->data,
                .steps_left = LOAD_STEPS};
    for (size_t i = 0; i < graph_result_count(graph); i++)
        if (value_storage(graph_result(graph, i))->producer)
            s.groups[value_storage(graph_result(graph, i))->id].held.place =
                (placement){IN_OUTPUT, i, 0};
    for (size_t i = 0; i < graph->inputs.count; i++)
        s.groups[graph->inputs.items[i]->id].held.place = (placement){IN_INPUT, i, 0};
    add_graph(&s, graph);
    graph_walk(graph, compute_in_place, &s);
    nest_runs(&s, graph);
    list_allocations(&s, plan);
    blob_release(job, groups);
}
