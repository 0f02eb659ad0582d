/* Layers that only move elements. They are views where they can be, and copies elsewhere. */
#include "lower.h"

tensor packed(lowering *c, tensor x)
{
    if (is_packed(x.at))
        return x;
    tensor made = new_tensor(c, x.at.height, x.at.width, x.map);
    add_copy(c, x.at, made.at);
    return made;
}

tensor tidied(lowering *c, tensor x)
{
    bool is_sparse = x.map.lanes > least(2 * dla_round_up(x.map.channels, c->lanes), DLA_MAX_SIDE);
    return is_sparse ? conformed(c, x, plain_map(c, x.map.channels)) : x;
}

/* Concatenation */

/* Where a packed tensor lies in the scratch buffer that holds it. */
typedef struct {
    buffer *root; /* NULL if it is not so */
    size_t start, end;
} lodging;

static lodging lodging_of(const lowering *c, cube at)
{
    lodging found = {.start = at.offset};
    found.root = root_of(at.buffer, &found.start);
    found.end = found.start + cube_bytes(c, at);
    return found.root->space == SCRATCH && is_packed(at) ? found : (lodging){0};
}

void place_at(lowering *c, tensor x, cube place)
{
    lodging own = lodging_of(c, x.at);
    size_t offset = place.offset;
    buffer *home = root_of(place.buffer, &offset);
    if (own.root == home && own.start == offset)
        return;
    if (own.root && own.root != home && own.start == 0 && own.end == own.root->bytes)
        own.root->parent = home, own.root->offset = offset;
    else
        add_copy(c, x.at, place);
}

/* The buffer of the first part serves, if the next parts follow it there and the rest can be added
 * at its end. That is how a dense block grows without a copy. */
static cube place_for_parts(const lowering *c, const tensor *parts, size_t count, int32_t lanes)
{
    cube whole = new_cube(c, parts->at.height, parts->at.width, lanes);
    lodging run = lodging_of(c, parts->at);
    size_t next = 1;
    for (; run.root && next < count; next++) {
        lodging part = lodging_of(c, parts[next].at);
        if (part.root != run.root || part.start != run.end)
            break;
        run.end = part.end;
    }
    if (!run.root || (next < count && run.end != run.root->bytes))
        return whole;
    run.root->bytes =
        (size_t)most((int64_t)run.root->bytes, (int64_t)(run.start + whole.buffer->bytes));
    whole.buffer = run.root, whole.offset = run.start;
    return whole;
}

/* Each part begins a new atom, and the gaps stay. */
static tensor join_channels(lowering *c, const layer *l, const tensor *inputs, size_t count)
{
    tensor *parts = NEW_ARRAY(c->job, tensor, count);
    int32_t *lane_of = NEW_ARRAY(c->job, int32_t, l->result.channels);
    int64_t lanes = 0;
    for (size_t i = 0; i < count; i++)
        lanes += dla_round_up(inputs[i].map.lanes, c->lanes);
    for (int32_t i = 0, channel = 0, lane = 0; (size_t)i < count; i++) {
        parts[i] = lanes > DLA_MAX_SIDE
                       ? conformed(c, inputs[i], plain_map(c, inputs[i].map.channels))
                       : tidied(c, inputs[i]);
        for (int32_t k = 0; k < parts[i].map.channels; k++)
            lane_of[channel++] = lane + parts[i].map.lane_of[k];
        lane += (int32_t)dla_round_up(parts[i].map.lanes, c->lanes);
    }
    lane_map map = map_with(l->result.channels, lane_of);
    cube whole = place_for_parts(c, parts, count, map.lanes);
    box place = whole_box(whole);
    for (size_t i = 0; i < count; i++, place.lane += (int32_t)dla_round_up(place.lanes, c->lanes)) {
        place.lanes = parts[i].map.lanes;
        place_at(c, parts[i], part_of(c, whole, place));
    }
    return (tensor){whole, map};
}

static tensor join_pixels(lowering *c, const layer *l, const tensor *parts, size_t count)
{
    tensor whole =
        new_tensor(c, l->result.height, l->result.width, plain_map(c, l->result.channels));
    box place = whole_box(whole.at);
    for (size_t i = 0; i < count; i++) {
        place.rows = parts[i].at.height, place.columns = parts[i].at.width;
        add_copy(c, conformed(c, parts[i], whole.map).at, part_of(c, whole.at, place));
        *(l->axis == 3 ? &place.x : &place.y) += l->axis == 3 ? place.columns : place.rows;
    }
    return whole;
}

/* Views */

static tensor pick(lowering *c, const layer *l, tensor x)
{
    int32_t count = l->result.channels;
    int32_t *lane_of = NEW_ARRAY(c->job, int32_t, count);
    bool *is_taken = NEW_ARRAY(c->job, bool, x.map.channels);
    bool repeats = false;
    int32_t first = INT32_MAX;
    for (int32_t i = 0; i < count; i++) {
        repeats |= is_taken[l->picks[i]];
        is_taken[l->picks[i]] = true;
        first = (int32_t)least(first, x.map.lane_of[l->picks[i]] / c->lanes * c->lanes);
    }
    for (int32_t i = 0; i < count; i++)
        lane_of[i] = x.map.lane_of[l->picks[i]] - first;
    x.map = map_with(count, lane_of);
    x.at = part_of(c, x.at, (box){first, x.map.lanes, 0, x.at.height, 0, x.at.width});
    return repeats ? conformed(c, x, plain_map(c, count)) : x;
}

/* Rows can be skipped by a stride, but the pixels of a row cannot. */
static tensor crop(lowering *c, const layer *l, tensor x)
{
    stretch columns = whole_reach(l->x);
    x.at = part_of(c, x.at,
                   (box){0, x.at.lanes, -l->y.before, l->y.output, columns.first, columns.count});
    x.at.line_stride *= (size_t)l->y.stride;
    if (columns.count == l->x.output)
        return area_of(l->result) == 1 ? packed(c, x) : x;
    layer skipping = {.y = whole_axis(l->y.output),
                      .x = {columns.count, l->x.output, 1, l->x.stride, 1},
                      .pool_mode = DLA_POOL_MAX};
    tensor made = new_tensor(c, l->y.output, l->x.output, x.map);
    add_pool(c, &skipping, x.at, made.at);
    return made;
}

tensor row_of(lowering *c, tensor x, int32_t row)
{
    x.at = part_of(c, x.at, (box){0, x.at.lanes, row, 1, 0, x.at.width});
    return packed(c, x);
}

static tensor view(lowering *c, const layer *l, tensor x)
{
    if (x.at.width == l->result.width)
        return x;
    x = packed(c, x);
    x.at.height = l->result.height, x.at.width = l->result.width;
    x.at.line_stride = (size_t)x.at.width * x.at.atom;
    return x;
}

/* Blocks of pixels */

lane_map phase_map(const lowering *c, int32_t channels, int32_t phases)
{
    int32_t *lane_of = NEW_ARRAY(c->job, int32_t, channels);
    for (int32_t i = 0; i < channels; i++)
        lane_of[i] = i % phases * (int32_t)dla_round_up(channels / phases, c->lanes) + i / phases;
    return map_with(channels, lane_of);
}

/* No engine but RUBIK has a stride between pixels, so each pixel is copied as a row of its own. */
static void spread_columns(lowering *c, cube plane, cube result, int32_t column, int32_t step)
{
    int64_t pixels = (int64_t)plane.height * plane.width;
    plane.line_stride = plane.atom;
    result.line_stride = (size_t)step * result.atom;
    for (int32_t done = 0; done < pixels; done += DLA_MAX_SIDE) {
        int32_t count = (int32_t)least(DLA_MAX_SIDE, pixels - done);
        add_copy(c, part_of(c, plane, (box){0, plane.lanes, done, count, 0, 1}),
                 part_of(c, result, (box){0, plane.lanes, done, count, column, 1}));
    }
}

/* `phase_lanes` is how far the source of each pixel of a block is from that of the one before. */
static void interleave_by_copies(lowering *c, const layer *l, cube source, int32_t phase_lanes,
                                 cube result)
{
    int32_t across = l->x.stride;
    cube plane = result;
    for (int32_t i = 0; i < across; i++) {
        box phase = {i * phase_lanes, result.lanes, 0, source.height, 0, source.width};
        if (across > 1 && l->y.stride == 1 && is_packed(source)) {
            plane = part_of(c, source, phase);
        } else if (phase_lanes || i == 0) {
            plane = across > 1 ? new_cube(c, result.height, source.width, result.lanes) : result;
            for (int32_t j = 0; j < l->y.stride; j++, phase.lane += across * phase_lanes) {
                cube rows =
                    part_of(c, plane, (box){0, plane.lanes, j, source.height, 0, plane.width});
                rows.line_stride *= (size_t)l->y.stride;
                add_copy(c, part_of(c, source, phase), rows);
            }
        }
        if (across > 1)
            spread_columns(c, plane, result, i, across);
    }
}

static tensor interleave(lowering *c, const layer *l, tensor x)
{
    int32_t phases = l->y.stride * l->x.stride;
    int32_t phase_lanes =
        l->kind == REPEAT ? 0 : (int32_t)dla_round_up(l->result.channels, c->lanes);
    x = phase_lanes ? conformed(c, x, phase_map(c, x.map.channels, phases)) : tidied(c, x);
    tensor result = new_tensor(c, l->result.height, l->result.width,
                               phase_lanes ? plain_map(c, l->result.channels) : x.map);
    if (phase_lanes && c->config->is_full && phases * phase_lanes <= DLA_MAX_SIDE &&
        most(l->y.stride, l->x.stride) <= DLA_MAX_RUBIK_STRIDE) {
        x.at.lanes = phases * phase_lanes;
        add_contraction(c, l, x.at, result.at);
    } else {
        interleave_by_copies(c, l, x.at, phase_lanes, result.at);
    }
    return result;
}

tensor lower_move(lowering *c, const layer *l, const tensor *inputs, size_t count)
{
    switch (l->kind) {
    case VIEW:
        return view(c, l, *inputs);
    case CROP:
        return crop(c, l, *inputs);
    case PICK:
        return pick(c, l, *inputs);
    case STACK:
    case JOIN:
        return (l->axis == 1 ? join_channels : join_pixels)(c, l, inputs, count);
    default:
        return interleave(c, l, *inputs);
    }
}
