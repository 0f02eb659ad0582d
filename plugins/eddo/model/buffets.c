#include "buffets.h"

static const onncc_nest_tensor *tensor_of(const schedule *s, const buffet *b)
{
    return &s->d->work.nest.tensors[b->tensor];
}

/* Space */

static bool is_on_grid(const level *l, const running_loop *loop)
{
    return l->shared != UNSHARED && loop->tier == l->grid[loop->on_y];
}

/* The point (x, y) has the buffer x + y, so a step along either axis must move the tile alike. */
static bool bind_diagonal(const schedule *s, const level *l, buffet *b)
{
    coordinate diagonal = {.count = 1};
    int32_t widths[2] = {1, 1};
    for (int i = s->space.above[b->tier] - 1; i >= 0; i--) {
        const running_loop *loop = &s->space.loops[i];
        if (!is_on_grid(l, loop))
            continue;
        offset shift = shift_of(tensor_of(s, b), loop);
        int32_t weight = widths[loop->on_y];
        if (diagonal.count == 1)
            diagonal.shift = shift;
        for (int axis = 0; axis < ONNCC_MAX_AXES; axis++)
            if (shift.at[axis] != (int64_t)weight * diagonal.shift.at[axis])
                return false;
        b->bindings[i] = (binding){b->place_count, weight};
        diagonal.count += weight * (loop->count - 1);
        widths[loop->on_y] *= loop->count;
    }
    if (diagonal.count > 1)
        b->places[b->place_count++] = diagonal;
    return true;
}

static bool bind_places(const schedule *s, const level *l, buffet *b)
{
    b->place_count = 0;
    for (int i = 0; i < s->space.above[b->tier]; i++) {
        const running_loop *loop = &s->space.loops[i];
        offset shift = shift_of(tensor_of(s, b), loop);
        bool is_shared = is_on_grid(l, loop) && l->shared != (loop->on_y ? BY_ROW : BY_COLUMN);
        if (is_shared && l->shared != BY_DIAGONAL && !is_still(shift))
            return false;
        b->bindings[i] = (binding){is_shared ? NONE : b->place_count, 1};
        if (!is_shared)
            b->places[b->place_count++] = (coordinate){loop->count, shift};
    }
    if (l->shared == BY_DIAGONAL && !bind_diagonal(s, l, b))
        return false;
    b->instances = 1;
    for (int i = 0; i < b->place_count; i++)
        b->instances *= b->places[i].count;
    return true;
}

/* Time */

/* Returns the shift of its last loop. */
static offset bind_time(const schedule *s, buffet *b)
{
    offset shift = {{0}};
    b->time_count = s->time.above[b->tier];
    b->gain = b->box;
    b->sliding_axis = NONE;
    if (b->tier == s->d->level_count)
        return shift;
    while (b->time_count > 0 &&
           is_still(shift = shift_of(tensor_of(s, b), &s->time.loops[b->time_count - 1])))
        b->time_count--;
    for (int axis = 0; axis < ONNCC_MAX_AXES; axis++) {
        offset alone = {{0}};
        alone.at[axis] = shift.at[axis];
        if (shift.at[axis] > 0 && shift.at[axis] < b->box.at[axis] && same_offset(alone, shift)) {
            b->sliding_axis = axis;
            b->gain.at[axis] = shift.at[axis];
        }
    }
    return shift;
}

/* Only the innermost loop along an axis of a mesh has neighbours as its steps. */
static int find_link(const schedule *s, const buffet *parent, const buffet *b, offset shift)
{
    int end = s->space.above[b->tier];
    for (int i = s->space.above[parent->tier]; i < end && !is_still(shift); i++) {
        const running_loop *loop = &s->space.loops[i];
        bool is_innermost =
            i + 1 == end || loop[1].tier != loop->tier || loop[1].on_y != loop->on_y;
        if (is_innermost && !(s->d->levels[loop->tier].unlinked >> b->tensor & 1) &&
            same_offset(b->places[i].shift, shift))
            return i;
    }
    return NONE;
}

static bool add_buffet(const schedule *s, int tier, int tensor, chain *c)
{
    const design *d = s->d;
    const level *l = tier < d->level_count ? &d->levels[tier] : &d->compute;
    buffet *b = &c->buffets[c->count++];
    b->tier = tier;
    b->tensor = tensor;
    b->box = box_of(tensor_of(s, b), s->tiles[tier]);
    b->link = NONE;
    offset shift = bind_time(s, b);
    if (!bind_places(s, l, b))
        return false;
    if (tier == 0)
        return true;
    const buffet *parent = b - 1;
    if (l->shared != UNSHARED)
        return parent->tier <= l->grid[0] && parent->tier <= l->grid[1];
    if (d->levels[parent->tier].shared == UNSHARED && !(d->work.written >> tensor & 1))
        b->link = find_link(s, parent, b, shift);
    return true;
}

bool chain_of(const schedule *s, int tensor, chain *c)
{
    c->count = 0;
    for (int tier = 0; tier <= s->d->level_count; tier++)
        if (level_keeps(s, tier, tensor) && !add_buffet(s, tier, tensor, c))
            return false;
    return true;
}

bool can_share_buffers(const schedule *s, int tensor)
{
    chain unused;
    for (int tier = 0; tier < s->d->level_count; tier++)
        if (s->d->levels[tier].shared != UNSHARED && level_keeps(s, tier, tensor))
            return chain_of(s, tensor, &unused);
    return true;
}

int32_t copies_of(const design *d, const level *l)
{
    if (l->shared == UNSHARED)
        return instances_of(l);
    int32_t columns = d->limits[l->grid[0]].mesh[0];
    int32_t rows = d->limits[l->grid[1]].mesh[1];
    int32_t in_grid = l->shared == BY_ROW      ? rows
                      : l->shared == BY_COLUMN ? columns
                                               : rows + columns - 1;
    return instances_of(l) / (rows * columns) * in_grid;
}
