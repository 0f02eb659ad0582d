/* The sizes of a nest's tiles. */
#include "onncc/nest.h"

int64_t onncc_tile_extent(const onncc_projection *axis, const int32_t *tile)
{
    int64_t extent = axis->extent;
    for (const onncc_term *term = axis->terms; term < axis->terms + axis->term_count; term++) {
        int32_t last = tile[term->loop] - 1;
        extent += (int64_t)(axis->granule > 1 ? last / axis->granule : last) * term->stride;
    }
    return axis->size && axis->size < extent ? axis->size : extent;
}

double onncc_tile_elements(const onncc_nest_tensor *tensor, const int32_t *tile)
{
    double elements = 1;
    for (int axis = 0; axis < tensor->axis_count; axis++)
        elements *= (double)onncc_tile_extent(&tensor->axes[axis], tile);
    return elements;
}

double onncc_tile_room(const onncc_nest *nest, unsigned tensors, const int32_t *tile)
{
    double room = 0;
    for (int i = 0; i < nest->tensor_count; i++)
        if (tensors >> i & 1)
            room += nest->tensors[i].element_room * onncc_tile_elements(&nest->tensors[i], tile);
    return room;
}

int64_t onncc_tier_width(const onncc_tier *tier, int loop_count, int axis)
{
    int64_t width = 1;
    for (int loop = 0; loop < loop_count && width <= INT32_MAX; loop++)
        if ((int)(tier->on_y >> loop & 1) == axis)
            width *= tier->space.factors[loop];
    return width;
}
