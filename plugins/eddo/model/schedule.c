#include "schedule.h"

#include <stdlib.h>

static void add_loops(const schedule *s, int tier, bool is_spatial, bool on_y, loop_list *list)
{
    const onncc_tier *t = &s->m->tiers[tier];
    const onncc_band *band = is_spatial ? &t->space : &t->time;
    for (int place = s->d->work.nest.loop_count - 1; place >= 0; place--) {
        int loop = band->order[place];
        if (band->factors[loop] == 1 || (is_spatial && (t->on_y >> loop & 1) != on_y))
            continue;
        int32_t step = s->tiles[tier + 1][loop] * (is_spatial ? 1 : t->space.factors[loop]);
        list->loops[list->above[tier + 1]++] =
            (running_loop){loop, tier, band->factors[loop], step, on_y};
    }
}

void schedule_mapping(const design *d, const onncc_mapping *m, schedule *s)
{
    int last = d->level_count;
    s->d = d;
    s->m = m;
    for (int loop = 0; loop < d->work.nest.loop_count; loop++) {
        s->tiles[last][loop] = 1;
        for (int tier = last - 1; tier >= 0; tier--)
            s->tiles[tier][loop] = s->tiles[tier + 1][loop] * m->tiers[tier].time.factors[loop] *
                                   m->tiers[tier].space.factors[loop];
    }
    s->time.above[0] = s->space.above[0] = 0;
    s->instances[0] = s->steps = 1;
    for (int tier = 0; tier < last; tier++) {
        s->time.above[tier + 1] = s->time.above[tier];
        s->space.above[tier + 1] = s->space.above[tier];
        add_loops(s, tier, false, false, &s->time);
        add_loops(s, tier, true, true, &s->space);
        add_loops(s, tier, true, false, &s->space);
        s->instances[tier + 1] = s->instances[tier];
        for (int i = s->space.above[tier]; i < s->space.above[tier + 1]; i++)
            s->instances[tier + 1] *= s->space.loops[i].count;
    }
    for (int i = 0; i < s->time.above[last]; i++)
        s->steps *= s->time.loops[i].count;
}

static int32_t stride_along(const onncc_projection *axis, const running_loop *loop)
{
    int32_t stride = 0;
    for (int i = 0; i < axis->term_count; i++)
        stride += axis->terms[i].loop == loop->loop ? axis->terms[i].stride : 0;
    return stride * loop->step;
}

offset shift_of(const onncc_nest_tensor *tensor, const running_loop *loop)
{
    offset shift = {{0}};
    for (int axis = 0; axis < tensor->axis_count; axis++)
        shift.at[axis] = stride_along(&tensor->axes[axis], loop);
    return shift;
}

offset box_of(const onncc_nest_tensor *tensor, const int32_t *tile)
{
    offset box;
    for (int axis = 0; axis < ONNCC_MAX_AXES; axis++)
        box.at[axis] =
            axis < tensor->axis_count ? (int32_t)onncc_tile_extent(&tensor->axes[axis], tile) : 1;
    return box;
}

double volume_of(offset box)
{
    int64_t volume = 1;
    for (int axis = 0; axis < ONNCC_MAX_AXES; axis++)
        volume *= box.at[axis];
    return (double)volume;
}

double overlap_of(offset box, offset shift)
{
    int32_t signs = 0;
    for (int axis = 0; axis < ONNCC_MAX_AXES; axis++) {
        box.at[axis] -= abs(shift.at[axis]);
        signs |= box.at[axis] - 1;
    }
    return signs < 0 ? 0 : volume_of(box);
}

/* Copies of an interval along one axis. */
typedef struct {
    int32_t count, distance;
} repeat;

static int ascending(const void *left, const void *right)
{
    return *(const int32_t *)left - *(const int32_t *)right;
}

static int32_t cover_one_by_one(int32_t length, const repeat *repeats, int count)
{
    int32_t starts[MAX_UNITS];
    size_t copies = 1;
    starts[0] = 0;
    for (const repeat *r = repeats; r < repeats + count; copies *= (size_t)r++->count)
        for (size_t i = copies; i < copies * (size_t)r->count; i++)
            starts[i] = starts[i - copies] + r->distance;
    qsort(starts, copies, sizeof *starts, ascending);
    int32_t covered = length;
    for (size_t i = 1; i < copies; i++)
        covered += starts[i] - starts[i - 1] < length ? starts[i] - starts[i - 1] : length;
    return covered;
}

/* From the nearest copies on, it has a closed form while they join up or keep clear of each other.
 */
static int32_t cover(int32_t length, const repeat *repeats, int count)
{
    int32_t covered = length;
    int32_t span = length;
    for (const repeat *r = repeats; r < repeats + count; r++) {
        if (r->distance < span && covered < span)
            return cover_one_by_one(length, repeats, count);
        int32_t wider = span + (r->count - 1) * r->distance;
        covered = r->distance < span ? wider : covered * r->count;
        span = wider;
    }
    return covered;
}

double covered_by(const onncc_nest_tensor *tensor, offset box, const running_loop *loops, int count)
{
    for (int axis = 0; count && axis < tensor->axis_count; axis++) {
        repeat repeats[MAX_RUNNING];
        int found = 0;
        for (const running_loop *loop = loops; loop < loops + count; loop++) {
            repeat r = {loop->count, stride_along(&tensor->axes[axis], loop)};
            if (r.distance == 0)
                continue;
            int place = found++;
            for (; place > 0 && repeats[place - 1].distance > r.distance; place--)
                repeats[place] = repeats[place - 1];
            repeats[place] = r;
        }
        box.at[axis] = cover(box.at[axis], repeats, found);
    }
    return volume_of(box);
}
