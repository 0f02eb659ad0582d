/* The kernel: one tile of a convolution, as one job for the engine. Its operands are in the
 * scratchpad already. Boxes are in the whole layer's coordinates, and may hold more than the tile.
 */
#include "driver.h"

static my_chip_axis axis_of(const k_tile *tile, int dim, const k_window_axis *window)
{
    const k_box *input = &tile->blocks[K_INPUT].box;
    return (my_chip_axis){
        .inputs = input->count[dim],
        .results = tile->box.count[dim],
        .taps = window->taps,
        .stride = window->stride,
        .origin = tile->box.first[dim] * window->stride - window->before - input->first[dim],
        .result_step = (int32_t)tile->blocks[K_RESULT].strides[dim],
    };
}

void my_chip_convolve(const k_tile *tile)
{
    const k_nest *layer = tile->nest;
    const int32_t *first = tile->box.first;
    const k_block *result = &tile->blocks[K_RESULT];
    const my_chip_job job = {
        .input = my_chip_offset_of(tile->blocks[K_INPUT].data),
        .filters = my_chip_offset_of(k_tile_weights(tile)),
        .result = my_chip_offset_of(k_block_at(result, first[K_Y], first[K_X], first[K_FILTER])),
        .y = axis_of(tile, K_Y, &layer->y),
        .x = axis_of(tile, K_X, &layer->x),
        .channels = layer->channels,
        .filter_count = tile->box.count[K_FILTER],
        .flip = layer->flips[0],
        .padding = layer->padding,
        .zero = (int32_t)layer->narrowing.zero,
        .min = (int32_t)layer->narrowing.min,
        .max = (int32_t)layer->narrowing.max,
    };
    my_chip_engine_run(&job);
}
