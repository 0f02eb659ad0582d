/* A matrix product as a convolution, with one window over the cube that each row was flattened
 * from.
 *
 * A plane that is larger than a kernel is cut into tiles, which become more channels. Several rows
 * are stacked in one cube, so that the weights are read once. */
#include "take.h"

enum { MAX_ROW_PIXELS = 64 };

static int32_t tiles_along(int32_t length)
{
    return (int32_t)dla_ceil(length, DLA_MAX_KERNEL);
}

static extent tiled(extent plane)
{
    int32_t down = tiles_along(plane.height);
    int32_t across = tiles_along(plane.width);
    return (extent){plane.batch, (int32_t)least((int64_t)plane.channels * down * across, INT32_MAX),
                    (int32_t)dla_ceil(plane.height, down), (int32_t)dla_ceil(plane.width, across)};
}

/* What the host supplies has no planes, unless its channels would be too many. */
static extent plane_of(const onncc_node *node, int64_t rows, int64_t depth)
{
    value *source = underlying(onncc_node_input(node, 0));
    extent e = extent_of(source);
    if (layer_of(onncc_value_producer(source)) && e.batch == rows &&
        dla_round_up(e.channels, 32) * tiles_along(e.height) * tiles_along(e.width) <= DLA_MAX_SIDE)
        return e;
    for (int64_t area = dla_ceil(depth, DLA_MAX_SIDE); area <= DLA_MAX_KERNEL * DLA_MAX_KERNEL;
         area++) {
        int32_t width = largest_divisor(area, DLA_MAX_KERNEL);
        if (depth % area == 0 && area / width <= DLA_MAX_KERNEL)
            return (extent){(int32_t)rows, (int32_t)(depth / area), (int32_t)(area / width), width};
    }
    return (extent){(int32_t)rows, (int32_t)least(depth, INT32_MAX), 1, 1};
}

extent shape_dense(const onncc_node *node, product *p)
{
    const onncc_type *type = input_type(node, 0);
    int64_t depth = last_dim(type);
    int64_t rows = onncc_type_elements(type) / depth;
    layer *l = &p->d.l;
    if (rows > MAX_BATCH || (rows > 1 && type->rank > 2)) {
        int32_t width = largest_divisor(rows, MAX_ROW_PIXELS);
        p->rows = TRANSPOSED;
        p->plane = (extent){1, (int32_t)least(depth, INT32_MAX),
                            (int32_t)least(rows / width, INT32_MAX), width};
        l->y = whole_axis(p->plane.height), l->x = whole_axis(width);
        return p->plane;
    }
    extent in = tiled(p->plane = plane_of(node, rows, depth));
    l->y = (onncc_axis){in.height, 1, in.height, 1, 1};
    l->x = (onncc_axis){in.width, 1, in.width, 1, 1};
    if (rows == 1 || in.height > DLA_MAX_STRIDE)
        return in;
    p->rows = STACKED;
    l->y = (onncc_axis){in.batch * in.height, in.batch, in.height, in.height, 1};
    return (extent){1, in.channels, l->y.input, in.width};
}

/* The last tile ends with the plane, and so may overlap the one before. */
static onncc_axis tile_of(int32_t length, int32_t side, int32_t index)
{
    return (onncc_axis){length, side, 1,
                        1,      1,    (int32_t)-least((int64_t)index * side, length - side)};
}

static value *tiled_input(const offer *o, value *x, extent plane, extent tile)
{
    int32_t across = tiles_along(plane.width);
    int32_t count = tile.channels / plane.channels;
    value **parts = NEW_ARRAY(o->job, value *, count);
    for (int32_t i = 0; i < count; i++)
        parts[i] = cropped(o, x, tile_of(plane.height, tile.height, i / across),
                           tile_of(plane.width, tile.width, i % across));
    return joined(o, (onncc_values){(size_t)count, parts}, 1);
}

/* From [kernel][channel][row][column]. Where two tiles overlap, the second has zeros. */
static value *tiled_weights(const offer *o, const value *weights, extent plane, extent tile)
{
    int64_t kernels = onncc_value_type(weights)->dims[0];
    size_t bytes = (size_t)cell_of(dtype_of(weights));
    char *to = NULL;
    value *made = onncc_build_constant(
        o->b, &(onncc_type){dtype_of(weights), 2, {kernels, tile.channels * area_of(tile)}},
        (void **)&to);
    const char *from = onncc_value_data(weights);
    for (int64_t k = 0; made && k < kernels * plane.channels; k++) {
        for (int32_t i = 0; i < area_of(plane); i++, from += bytes) {
            int32_t down = i / plane.width / tile.height;
            int32_t across = i % plane.width / tile.width;
            int32_t y = i / plane.width + tile_of(plane.height, tile.height, down).before;
            int32_t x = i % plane.width + tile_of(plane.width, tile.width, across).before;
            int64_t channel = k / plane.channels * tile.channels + k % plane.channels +
                              (int64_t)(down * tiles_along(plane.width) + across) * plane.channels;
            memcpy(to + (size_t)((channel * tile.height + y) * tile.width + x) * bytes, from,
                   bytes);
        }
    }
    return made;
}

static value *restacked(const offer *o, layer_kind kind, value *x, int32_t batch, int32_t height)
{
    layer l = layer_like(kind, x);
    l.result.batch = batch, l.result.height = height;
    return add_layer(o, &l, ONNCC_VALUES(x));
}

void read_dense(const offer *o, const product *p, value **x, value **weights)
{
    *weights = onncc_build_transpose(o->b, *weights, ONNCC_INTS(1, 0));
    if (p->rows == TRANSPOSED) {
        value *matrix =
            onncc_build_reshape(o->b, *x, ONNCC_INTS(area_of(p->plane), p->plane.channels));
        *x = onncc_build_transpose(o->b, matrix, ONNCC_INTS(1, 0));
    }
    *x = as_extent(o, *x, p->plane);
    extent tile = tiled(p->plane);
    if (p->rows != TRANSPOSED && tile.channels > p->plane.channels) {
        *x = tiled_input(o, *x, p->plane, tile);
        *weights = tiled_weights(o, *weights, p->plane, tile);
    }
    if (p->rows == STACKED)
        *x = restacked(o, STACK, *x, 1, p->d.l.y.input);
}

value *rows_of(const offer *o, const product *p, value *convolved)
{
    if (p->rows == STACKED)
        return restacked(o, UNSTACK, convolved, p->plane.batch, 1);
    value *matrix =
        onncc_build_reshape(o->b, convolved, ONNCC_INTS(p->channels, area_of(p->plane)));
    return onncc_build_transpose(o->b, matrix, ONNCC_INTS(1, 0));
}
