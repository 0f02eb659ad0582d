/* The space-time hierarchy of a mapping, and the relations that follow from it. */
#include <string.h>

#include "generate.h"

const char *names(generator *g, const char *letter, int first, int end)
{
    return first < end ? TEXT(g, "%s%d,%s", letter, first, names(g, letter, first + 1, end)) : "";
}

const char *tuple(generator *g, const char *list)
{
    return TEXT(g, "[%.*s]", *list ? (int)strlen(list) - 1 : 0, list);
}

/* A condition is text in which every clause starts with " and ". */
isl_map *parse_map(generator *g, const char *from, const char *to, const char *condition)
{
    return isl_map_read_from_str(g->isl, TEXT(g, "%s -> { %s -> %s : true%s }",
                                              tuple(g, g->parameters), from, to, condition));
}

static isl_map *relate(generator *g, const char *from, const char *to, const char *condition)
{
    return parse_map(g, tuple(g, from), tuple(g, to), condition);
}

/* Points */

const char *point_of(generator *g, const buffet *b, const char *space, const char *time)
{
    return TEXT(g, "%s%s", names(g, space, 0, b->place_count), names(g, time, 0, b->time_count));
}

static const char *in_range(generator *g, const buffet *b, const char *space, const char *time)
{
    const char *clauses = "";
    for (int i = 0; i < b->place_count; i++)
        clauses = TEXT(g, "%s and 0 <= %s%d < %d", clauses, space, i, b->places[i].count);
    for (int i = 0; i < b->time_count; i++)
        clauses = TEXT(g, "%s and 0 <= %s%d < %d", clauses, time, i, g->s->time.loops[i].count);
    return clauses;
}

isl_set *start_program(generator *g, const buffet *b)
{
    g->parameters = point_of(g, b, "me", "t");
    return isl_map_params(relate(g, "", "", in_range(g, b, "me", "t")));
}

isl_set *own_point(generator *g, const buffet *b)
{
    return isl_map_range(relate(g, "", g->parameters, in_range(g, b, "me", "t")));
}

/* Tiles */

const char *origin_of(generator *g, const buffet *b, int axis, const char *space, const char *time)
{
    const onncc_nest_tensor *tensor = &g->s->d->work.nest.tensors[b->tensor];
    const char *sum = "0";
    for (int i = 0; i < b->place_count; i++)
        if (b->places[i].shift.at[axis])
            sum = TEXT(g, "%s + %d*%s%d", sum, b->places[i].shift.at[axis], space, i);
    for (int i = 0; i < b->time_count; i++) {
        int32_t shift = shift_of(tensor, &g->s->time.loops[i]).at[axis];
        sum = shift ? TEXT(g, "%s + %d*%s%d", sum, shift, time, i) : sum;
    }
    return TEXT(g, "(%s)", sum);
}

isl_map *need_of(generator *g, const buffet *b)
{
    int axis_count = g->s->d->work.nest.tensors[b->tensor].axis_count;
    const char *clauses = in_range(g, b, "s", "u");
    for (int axis = 0; axis < axis_count; axis++)
        clauses = TEXT(g, "%s and 0 <= x%d - %s < %d", clauses, axis,
                       origin_of(g, b, axis, "s", "u"), b->box.at[axis]);
    return relate(g, point_of(g, b, "s", "u"), names(g, "x", 0, axis_count), clauses);
}

/* Reuse */

/* Point -> the point one step earlier in the same sweep, and one further along `place` if any. */
static isl_map *step_back(generator *g, const buffet *b, int place)
{
    const char *earlier = "";
    for (int i = 0; i < b->place_count; i++)
        earlier = TEXT(g, "%ss%d + %d,", earlier, i, i == place);
    for (int i = 0; i < b->time_count; i++)
        earlier = TEXT(g, "%su%d - %d,", earlier, i, i == b->time_count - 1);
    return isl_map_intersect_range(relate(g, point_of(g, b, "s", "u"), earlier, ""),
                                   isl_map_domain(need_of(g, b)));
}

/* What stands still needs no subtraction, since its loops are no part of the buffet's time. */
static isl_map *fill_of(generator *g, const buffet *b)
{
    if (b->sliding_axis == NONE)
        return need_of(g, b);
    isl_map *held = isl_map_apply_range(step_back(g, b, NONE), need_of(g, b));
    return isl_map_coalesce(isl_map_subtract(need_of(g, b), held));
}

isl_map *link_of(generator *g, const buffet *b)
{
    return step_back(g, b, b->link);
}

isl_map *filled_by_peer(generator *g, const buffet *b)
{
    isl_map *nearby = isl_map_apply_range(link_of(g, b), need_of(g, b));
    return isl_map_coalesce(isl_map_intersect(fill_of(g, b), nearby));
}

isl_map *filled_by_parent(generator *g, const buffet *b)
{
    if (b->link == NONE)
        return fill_of(g, b);
    return isl_map_coalesce(isl_map_subtract(fill_of(g, b), filled_by_peer(g, b)));
}

/* Decoupling */

/* The loops above `below` -> the physical point of `b`. For a shared buffer it is many to one. */
static isl_map *locate(generator *g, const buffet *b, const buffet *below)
{
    int loop_count = g->s->space.above[below->tier];
    const char *clauses = "";
    const char *point = "";
    for (int i = 0; i < loop_count; i++)
        clauses = TEXT(g, "%s and 0 <= i%d < %d", clauses, i, g->s->space.loops[i].count);
    for (int place = 0; place < b->place_count; place++) {
        for (int i = 0; i < g->s->space.above[b->tier]; i++)
            if (b->bindings[i].place == place)
                point = TEXT(g, "%s%d*i%d + ", point, b->bindings[i].weight, i);
        point = TEXT(g, "%s0,", point);
    }
    return relate(
        g, TEXT(g, "%s%s", names(g, "i", 0, loop_count), names(g, "u", 0, below->time_count)),
        TEXT(g, "%s%s", point, names(g, "u", 0, b->time_count)), clauses);
}

isl_map *wiring_to(generator *g, const buffet *child)
{
    isl_map *wiring =
        isl_map_apply_range(isl_map_reverse(locate(g, child - 1, child)), locate(g, child, child));
    /* A diagonal's number is a sum of digits, and takes every value between its ends. */
    return isl_map_intersect_range(isl_map_remove_divs(wiring), isl_map_domain(need_of(g, child)));
}
