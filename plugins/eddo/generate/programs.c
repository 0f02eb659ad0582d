/* One program for each buffer, which serves all its instances.
 *
 * At each step of its own time it reads for its children, forwards to its peer or returns its sums,
 * and shrinks. That cannot deadlock with room for one tile: all engines' orders agree with one
 * global order, in which finished tiles leave from the innermost level out, new ones come from the
 * outermost in, and then every unit computes. */
#include "generate.h"

static int axis_count_of(const generator *g, const buffet *b)
{
    return g->s->d->work.nest.tensors[b->tensor].axis_count;
}

/* The axis that is at a position of the buffet's layout, from the outermost. */
static int axis_at(const buffet *b, int position)
{
    return position > b->sliding_axis ? position : position == 0 ? b->sliding_axis : position - 1;
}

/* The index of the element x0.. of the running program's tile `own`, in the tile of `b` at the
 * coordinates to0.. */
static const char *index_in(generator *g, const buffet *b, const buffet *own)
{
    const char *index = "0";
    for (int position = 0; position < axis_count_of(g, b); position++) {
        int axis = axis_at(b, position);
        index = TEXT(g, "%d*(%s) + x%d", b->box.at[axis], index, axis);
        if (b != own)
            index = TEXT(g, "%s + %s - %s", index, origin_of(g, own, axis, "me", "t"),
                         origin_of(g, b, axis, "to", "t"));
    }
    return index;
}

/* Of the instance at the coordinates to0.. */
static const char *number_of(generator *g, const buffet *b)
{
    const char *number = "0";
    for (int i = 0; i < b->place_count; i++)
        number = TEXT(g, "%d*(%s) + to%d", b->places[i].count, number, i);
    return number;
}

static const char *elements_in_order_of(generator *g, const buffet *b)
{
    const char *list = "";
    for (int position = 0; position < axis_count_of(g, b); position++)
        list = TEXT(g, "%sx%d,", list, axis_at(b, position));
    return list;
}

/* Makes elements count from the origin of the running program's tile. */
static isl_map *within_tile(generator *g, const buffet *own, isl_map *elements)
{
    const char *moved = "";
    for (int axis = 0; axis < axis_count_of(g, own); axis++)
        moved = TEXT(g, "%sx%d - %s,", moved, axis, origin_of(g, own, axis, "me", "t"));
    const char *absolute = names(g, "x", 0, axis_count_of(g, own));
    return isl_map_apply_range(elements, parse_map(g, tuple(g, absolute), tuple(g, moved), ""));
}

/* Statements */

/* A set, and the names of its coordinates. */
typedef struct {
    isl_set *points;
    const char *names;
} named_set;

static named_set pairs_of(generator *g, const buffet *other, isl_map *elements)
{
    return (named_set){
        isl_set_flatten(isl_map_wrap(elements)),
        TEXT(g, "%s%s", point_of(g, other, "to", "u"), names(g, "x", 0, axis_count_of(g, other)))};
}

/* Runs `action` once for each value that `order` takes on the set. The operands may use only names
 * that `order` lists. */
static isl_union_map *statement(generator *g, named_set set, const char *order, const char *action,
                                const char *operands)
{
    const char *all = tuple(g, set.names);
    isl_set *when = isl_set_apply(isl_set_copy(set.points), parse_map(g, all, tuple(g, order), ""));
    isl_map *named =
        parse_map(g, tuple(g, order),
                  TEXT(g, "%s%s", action, tuple(g, TEXT(g, "%s%s", operands, order))), "");
    return isl_union_map_from_map(
        isl_map_reverse(isl_map_intersect_domain(named, isl_set_coalesce(when))));
}

/* Elements go out in the receivers' own order. Leaving the receivers out of the read's order makes
 * it a multicast; for a sum, they are the group whose updates are then added. */
static void write_sends(generator *g, isl_set *context, const buffet *b, const buffet *receiver,
                        isl_map *transfer)
{
    named_set sent = pairs_of(g, receiver, within_tile(g, b, transfer));
    const char *elements = elements_in_order_of(g, receiver);
    const char *when =
        TEXT(g, "%s%s", names(g, "u", b->time_count, receiver->time_count), elements);
    const char *places = names(g, "to", 0, receiver->place_count);
    const char *nowhere = "";
    for (int i = 0; i < receiver->place_count; i++)
        nowhere = TEXT(g, "%s0,", nowhere);
    isl_union_map *order = isl_union_map_union(
        statement(g, sent, TEXT(g, "%s0,%s", when, places), receiver == b ? "TO_PEER_1" : "TO_1",
                  TEXT(g, "%s,", number_of(g, receiver))),
        statement(g, sent, TEXT(g, "%s1,%s", when, nowhere),
                  b->tensor == EDDO_OUTPUTS ? "READ_IU_1" : "READ_1",
                  TEXT(g, "%s,", index_in(g, b, b))));
    write_scan(g, context, order,
               TEXT(g, "%s%sto%d,%s", names(g, "t", b->time_count, receiver->time_count), elements,
                    receiver->place_count, places));
    isl_set_free(sent.points);
}

static void write_reads(generator *g, isl_set *context, const buffet *b)
{
    const buffet *child = b + 1;
    isl_set *children = isl_set_apply(own_point(g, b), wiring_to(g, child));
    write_sends(g, context, b, child,
                isl_map_intersect_domain(filled_by_parent(g, child), children));
}

static void write_forwards(generator *g, isl_set *context, const buffet *b)
{
    isl_set *peer = isl_set_apply(own_point(g, b), isl_map_reverse(link_of(g, b)));
    write_sends(g, context, b, b, isl_map_intersect_domain(filled_by_peer(g, b), peer));
}

static void write_updates(generator *g, isl_set *context, const buffet *b, bool computes)
{
    const buffet *parent = b - 1;
    isl_set *above = isl_set_apply(own_point(g, b), isl_map_reverse(wiring_to(g, b)));
    isl_set *tile = isl_set_apply(own_point(g, b), need_of(g, b));
    named_set returned =
        pairs_of(g, parent, within_tile(g, b, isl_map_from_domain_and_range(above, tile)));
    const char *order =
        TEXT(g, "%s%s", names(g, "to", 0, parent->place_count), elements_in_order_of(g, b));
    const char *target = TEXT(g, "%s,%s,", number_of(g, parent), index_in(g, parent, b));
    write_scan(g, context,
               computes ? statement(g, returned, order, "COMPUTE_2", target)
                        : statement(g, returned, order, "UPDATE_3",
                                    TEXT(g, "%s,%s", index_in(g, b, b), target)),
               order);
    isl_set_free(returned.points);
}

/* As many words leave as the next step brings, and at the end of a sweep all. */
static void write_shrink(generator *g, const buffet *b)
{
    if (b->sliding_axis == NONE)
        write_line(g, "SHRINK(%.0f);", volume_of(b->box));
    else
        write_line(g, "SHRINK(t[%d] < %d ? %.0f : %.0f);", b->time_count - 1,
                   sweep_length(g->s, b) - 1, volume_of(b->gain), volume_of(b->box));
}

static void write_step(generator *g, const buffet *b)
{
    bool computes = b->tier == g->s->d->level_count;
    isl_set *context = start_program(g, b);
    if (!computes)
        write_reads(g, context, b);
    if (b->link != NONE)
        write_forwards(g, context, b);
    if (b->tensor == EDDO_OUTPUTS && b->tier > 0)
        write_updates(g, context, b, computes);
    if (!computes && b->tier > 0)
        write_shrink(g, b);
    isl_set_free(context);
}

void write_program(generator *g, const buffet *b, const char *name)
{
    write_line(g, "static void %s(eddo_engine *e)", name);
    write_line(g, "{");
    g->depth++;
    write_line(g, "BEGIN");
    for (int i = 0; i < b->time_count; i++) {
        const running_loop *loop = &g->s->time.loops[i];
        write_line(g, "for (t[%d] = 0; t[%d] < %d; t[%d]++)%s /* %c */", i, i, loop->count, i,
                   i + 1 < b->time_count ? "" : " {", g->s->d->work.loop_names[loop->loop]);
    }
    g->depth += b->time_count > 0;
    write_step(g, b);
    g->depth -= b->time_count > 0;
    if (b->time_count)
        write_line(g, "}");
    write_line(g, "END");
    g->depth--;
    write_line(g, "}");
}
