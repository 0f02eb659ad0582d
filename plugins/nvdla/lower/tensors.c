/* Buffers, the cubes that view them, and constants. */
#include "lower.h"

void set_precision(lowering *c, onncc_dtype dtype)
{
    c->precision = precision_of(dtype);
    c->lanes = atom_lanes(c->config, c->precision);
}

/* Lanes */

lane_map map_with(int32_t channels, const int32_t *lane_of)
{
    lane_map map = {channels, 0, lane_of};
    for (int32_t i = 0; i < channels; i++)
        map.lanes = (int32_t)most(map.lanes, lane_of[i] + 1);
    return map;
}

lane_map plain_map(const lowering *c, int32_t channels)
{
    int32_t *lane_of = NEW_ARRAY(c->job, int32_t, channels);
    for (int32_t i = 0; i < channels; i++)
        lane_of[i] = i;
    return (lane_map){channels, channels, lane_of};
}

bool same_map(lane_map a, lane_map b)
{
    return a.channels == b.channels &&
           memcmp(a.lane_of, b.lane_of, (size_t)a.channels * sizeof *a.lane_of) == 0;
}

const int32_t *channels_by_lane(const lowering *c, lane_map map)
{
    size_t count = (size_t)dla_round_up(map.lanes, c->lanes);
    int32_t *channels = memset(NEW_ARRAY(c->job, int32_t, count), -1, count * sizeof(int32_t));
    for (int32_t i = 0; i < map.channels; i++)
        channels[map.lane_of[i]] = i;
    return channels;
}

/* Cubes */

buffer *new_buffer(const lowering *c, space where, size_t bytes)
{
    buffer *made = NEW_ARRAY(c->job, buffer, 1);
    *made = (buffer){where, bytes};
    return made;
}

buffer *root_of(buffer *b, size_t *offset)
{
    for (; b->parent; b = b->parent)
        *offset += b->offset;
    return b;
}

cube packed_cube(const lowering *c, buffer *in, int32_t height, int32_t width, int32_t lanes)
{
    size_t atom = (size_t)c->config->atom;
    return (cube){in,
                  0,
                  width,
                  height,
                  lanes,
                  atom,
                  atom * (size_t)width,
                  atom * (size_t)width * (size_t)height};
}

size_t cube_bytes(const lowering *c, cube at)
{
    return (size_t)(dla_ceil(at.lanes, c->lanes) - 1) * at.surface_stride +
           (size_t)(at.height - 1) * at.line_stride + (size_t)at.width * at.atom;
}

cube new_cube(const lowering *c, int32_t height, int32_t width, int32_t lanes)
{
    cube made = packed_cube(c, NULL, height, width, lanes);
    made.buffer = new_buffer(c, SCRATCH, cube_bytes(c, made));
    return made;
}

tensor new_tensor(const lowering *c, int32_t height, int32_t width, lane_map map)
{
    return (tensor){new_cube(c, height, width, map.lanes), map};
}

bool is_packed(cube at)
{
    return at.line_stride == (size_t)at.width * at.atom &&
           at.surface_stride == (size_t)at.height * at.line_stride;
}

box whole_box(cube at)
{
    return (box){0, at.lanes, 0, at.height, 0, at.width};
}

cube part_of(const lowering *c, cube whole, box part)
{
    whole.offset += (size_t)(part.lane / c->lanes) * whole.surface_stride +
                    (size_t)part.y * whole.line_stride + (size_t)part.x * whole.atom;
    whole.lanes = part.lanes, whole.height = part.rows, whole.width = part.columns;
    return whole;
}

/* Constants */

void *stage_constant(lowering *c, size_t bytes)
{
    if (bytes > c->staging_bytes)
        c->staging = onncc_alloc(
            c->job, c->staging_bytes = (size_t)most((int64_t)bytes, 2 * (int64_t)c->staging_bytes),
            1);
    return memset(c->staging, 0, bytes);
}

/* FNV-1a over a sample: it only has to spare most comparisons. */
static uint64_t hash_of(const uint8_t *data, size_t bytes)
{
    uint64_t hash = 0xcbf29ce484222325 ^ bytes;
    for (size_t i = 0, step = bytes / 4096 | 1; i < bytes; i += step)
        hash = (hash ^ data[i]) * 0x100000001b3;
    return hash;
}

buffer *keep_constant(lowering *c, size_t bytes)
{
    uint64_t hash = hash_of(c->staging, bytes);
    for (size_t i = c->constants.count; i-- > 0;) {
        const known_constant *known = &c->constants.items[i];
        if (known->hash == hash && known->buffer->bytes == bytes &&
            memcmp(known->buffer->data, c->staging, bytes) == 0)
            return known->buffer;
    }
    buffer *kept = new_buffer(c, CONSTANT, bytes);
    kept->data = memcpy(onncc_alloc(c->job, bytes, 1), c->staging, bytes);
    ONNCC_PUSH(c->job, &c->constants, (known_constant){hash, kept});
    return kept;
}

tensor constant_tensor(lowering *c, const value *constant, int32_t item)
{
    extent e = extent_of(constant);
    tensor made = {packed_cube(c, NULL, e.height, e.width, e.channels), plain_map(c, e.channels)};
    void *data = stage_constant(c, cube_bytes(c, made.at));
    int64_t area = area_of(e);
    for (int64_t i = 0; i < e.channels * area; i++) {
        double real = onncc_value_element(constant, item * (e.channels * area) + i);
        int64_t at = (i / area / c->lanes * area + i % area) * c->lanes + i / area % c->lanes;
        if (c->precision == DLA_INT8)
            ((int8_t *)data)[at] = (int8_t)(real - storage_offset(dtype_of(constant)));
        else
            ((uint16_t *)data)[at] = dla_half_from_float((float)real);
    }
    made.at.buffer = keep_constant(c, cube_bytes(c, made.at));
    return made;
}
