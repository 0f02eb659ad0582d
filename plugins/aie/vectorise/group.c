/* Grouping the points of a body into the columns of calls, and arranging a call's weights. */
#include <stdlib.h>

#include "vectorise/vectorise.h"

/* A group looks at so many more points for each of its columns. */
enum { LOOKAHEAD = 3 };

side data_side(const layout *at)
{
    const schedule *s = at->schedule;
    side made = {selector_for(s, true), s->data, s->has_data_in_z, {0}};
    for (int lane = 0; lane < lane_count(s); lane++) {
        int32_t position[AIE_DIMS];
        lane_position(s, lane, position);
        made.lanes[lane] = offset_of_result(at, position);
    }
    return made;
}

demand data_demand(const layout *at, const grouping *g, const group *columns, int32_t base)
{
    demand d = {base, columns->count, {0}};
    for (int i = 0; i < columns->count; i++)
        d.columns[i] = offset_of_point(at, g->points[columns->points[i]].at);
    return d;
}

/* Weights */

/* A block has runs of so many columns, each for one filter after another. Some schemes cannot give
 * an element to both an even and an odd lane, and need each weight twice. */
static bool try_block(const schedule *s, int run, int copies, grouping *g)
{
    int bytes = aie_element_bytes(s->weights);
    int holders = lanes_along(s, AIE_FILTER) * copies;
    for (int lane = 0; lane < lane_count(s); lane++) {
        int32_t position[AIE_DIMS];
        lane_position(s, lane, position);
        g->weights.lanes[lane] = (position[AIE_FILTER] * copies + lane % copies) * run * bytes;
    }
    for (int column = 0; column < g->block.count; column++)
        g->block.columns[column] = (column / run * holders * run + column % run) * bytes;
    g->block_bytes = holders * g->block.count * bytes;
    return is_selectable(&g->weights, &g->block, true);
}

static bool arrange_block(const schedule *s, grouping *g)
{
    g->weights = (side){selector_for(s, false), s->weights, !s->has_data_in_z, {0}};
    g->block = (demand){.count = g->weights.selector.columns};
    for (int copies = 1; copies <= 2; copies++)
        for (int run = g->block.count; run > 0; run /= 2)
            if (try_block(s, run, copies, g))
                return true;
    return false;
}

/* Data */

typedef struct {
    const layout *at;
    side side;
    grouping *g;
    bool is_taken[MAX_POINTS];
} grouper;

static int by_offset(const void *left, const void *right)
{
    int32_t offsets[] = {((const point *)left)->offset, ((const point *)right)->offset};
    return (offsets[0] > offsets[1]) - (offsets[0] < offsets[1]);
}

static void list_points(const layout *at, grouping *g)
{
    const int32_t *unroll = at->schedule->unroll;
    for (int i = 0; i < g->point_count; i++) {
        point *p = &g->points[i];
        for (int dim = 0, rest = i; dim < AIE_DIMS; rest /= unroll[dim++])
            p->at[dim] = rest % unroll[dim];
        p->offset = offset_of_point(at, p->at);
    }
    qsort(g->points, (size_t)g->point_count, sizeof *g->points, by_offset);
}

static bool is_possible(const grouper *w, const group *columns)
{
    demand d = data_demand(w->at, w->g, columns, 0);
    return is_selectable(&w->side, &d, false);
}

/* Takes the next free points all at once if it can, which is much the commonest case. */
static group grow_from(const grouper *w, int first, bool keeps_to_row)
{
    const grouping *g = w->g;
    int columns = w->side.selector.columns;
    int32_t row = g->points[first].offset / w->at->row_bytes;
    int16_t free_points[AIE_MAX_COLUMNS + LOOKAHEAD];
    int free_count = 0;
    group made = {0};
    for (int i = first; i < g->point_count && free_count < columns + LOOKAHEAD; i++) {
        if (keeps_to_row && g->points[i].offset / w->at->row_bytes != row)
            break;
        if (!w->is_taken[i])
            free_points[free_count++] = (int16_t)i;
    }
    for (; made.count < columns && made.count < free_count; made.count++)
        made.points[made.count] = free_points[made.count];
    if (is_possible(w, &made))
        return made;
    made.count = 0;
    for (int i = 0; i < free_count && made.count < columns && (i == 0 || made.count > 0); i++) {
        made.points[made.count++] = free_points[i];
        made.count -= !is_possible(w, &made);
    }
    return made;
}

static const char *take_groups(grouper *w, bool keeps_to_row, int least_columns)
{
    grouping *g = w->g;
    for (int first = 0; first < g->point_count; first++) {
        group made = w->is_taken[first] ? (group){0} : grow_from(w, first, keeps_to_row);
        if (!w->is_taken[first] && made.count == 0)
            return "no selection gives its lanes their data";
        if (made.count < least_columns)
            continue;
        if (g->group_count == MAX_CALLS)
            return "its body does not fit the program memory";
        for (int i = 0; i < made.count; i++)
            w->is_taken[made.points[i]] = true;
        g->groups[g->group_count++] = made;
    }
    return NULL;
}

/* Full calls within rows come first. What is left of several rows then shares calls, or else gets
 * weights of zero for its empty columns. */
const char *group_points(const layer_shape *l, const schedule *s, grouping *g)
{
    schedule roomy = *s;
    int64_t point_count = 1;
    for (int dim = 0; dim < AIE_DIMS; dim++) {
        roomy.jam[dim] = 1;
        roomy.tile[dim] = dim == AIE_PLANE ? 1 : 4 * lanes_along(s, dim);
        point_count *= point_count <= MAX_POINTS ? s->unroll[dim] : 1;
    }
    if (point_count > MAX_POINTS)
        return "its body does not fit the program memory";
    if (!arrange_block(s, g))
        return "no selection gives its lanes their weights";
    layout at = lay_out(l, &roomy);
    grouper w = {&at, data_side(&at), g, {0}};
    g->point_count = (int)point_count;
    g->group_count = 0;
    list_points(&at, g);
    const char *wrong = take_groups(&w, true, w.side.selector.columns);
    return wrong ? wrong : take_groups(&w, !s->pairs_rows, 1);
}
