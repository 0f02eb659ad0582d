/* Tiles on the digital core, through dory-hal. Planar blocks have the axes channel, row, column. */
#include "driver.h"

static uint8_t *plane_of(const k_tile *tile, int operand, int32_t channel)
{
    const k_block *block = &tile->blocks[operand];
    return k_block_at(block, channel, block->box.first[1], 0);
}

static Layer_parameters arithmetic_of(const k_tile *tile)
{
    DIANA_SPEND(DIANA_TILE_CYCLES);
    return (Layer_parameters){.activation_function = tile->nest->narrowing.min == 0,
                              .output_shift = (uint32_t)tile->nest->rescale.shift,
                              .dilation = 1};
}

/* Clears the planes that the windows read, and describes those. */
static Layer_parameters begin_windows(const k_tile *tile, int32_t first, int32_t channels)
{
    const k_nest *nest = tile->nest;
    if (nest->cleared_columns)
        diana_clear_columns(tile, plane_of(tile, K_INPUT, first), channels);
    Layer_parameters layer = arithmetic_of(tile);
    layer.c = (uint32_t)channels;
    layer.k = (uint32_t)diana_round_up(tile->box.count[K_FILTER], DIANA_LANES);
    layer.cx = (uint32_t)tile->blocks[K_INPUT].box.count[2];
    layer.cy = (uint32_t)tile->blocks[K_INPUT].box.count[1];
    layer.fx = (uint32_t)nest->x.taps;
    layer.fy = (uint32_t)nest->y.taps;
    layer.ox = (uint32_t)tile->blocks[K_RESULT].box.count[2];
    layer.oy = (uint32_t)tile->box.count[K_Y];
    layer.padding = rows_below(tile) << 12 | rows_above(tile) << 8 | (uint32_t)nest->x.before;
    layer.stride = nest->x.stride == 2;
    return layer;
}

static void convolve(const k_tile *tile, Layer_parameters *layer, const uint8_t *weights,
                     int32_t channel, int32_t filter)
{
    digital_conv_2d(NULL, l1_operand(plane_of(tile, K_INPUT, channel)), weights, NULL,
                    l1_operand(plane_of(tile, K_RESULT, filter)), layer);
    global_sync_digital();
}

void diana_convolve(const k_tile *tile)
{
    Layer_parameters layer = begin_windows(tile, 0, tile->nest->channels);
    convolve(tile, &layer, k_tile_weights(tile), 0, tile->box.first[K_FILTER]);
}

/* Each sixteen channels of a depthwise layer are an ordinary convolution. */
void diana_convolve_diagonal(const k_tile *tile)
{
    int32_t first = tile->box.first[K_FILTER];
    int32_t count = tile->box.count[K_FILTER];
    Layer_parameters layer = begin_windows(tile, first, count);
    const uint8_t *weights = k_tile_weights(tile);
    layer.k = DIANA_LANES;
    for (int32_t done = 0; done < count; done += DIANA_LANES) {
        layer.c = (uint32_t)diana_min(count - done, DIANA_LANES);
        convolve(tile, &layer, weights, first + done, first + done);
        if (tile->nest->variant != DIANA_SHARED_GROUP)
            weights += diana_conv_group_bytes((int32_t)layer.c, (int32_t)(layer.fx * layer.fy));
    }
}

/* The driver runs a job for each channel, and waits for it. */
void diana_convolve_each(const k_tile *tile)
{
    int32_t first = tile->box.first[K_FILTER];
    Layer_parameters layer = begin_windows(tile, first, tile->box.count[K_FILTER]);
    digital_depthwise_conv_2d(NULL, l1_operand(plane_of(tile, K_INPUT, first)),
                              k_tile_weights(tile), NULL,
                              l1_operand(plane_of(tile, K_RESULT, first)), &layer);
}

/* Here the channels are last. */
void diana_dense(const k_tile *tile)
{
    const k_box *box = &tile->box;
    Layer_parameters layer = arithmetic_of(tile);
    int32_t each = tile->nest->variant == DIANA_NARROW_JOBS ? DIANA_LANES : box->count[K_FILTER];
    ptrdiff_t group_bytes = diana_dense_group_bytes(tile->nest->channels);
    layer.c = (uint32_t)diana_round_up(tile->nest->channels, DIANA_LANES);
    layer.k = (uint32_t)each;
    for (int32_t pixel = 0; pixel < box->count[K_Y] * box->count[K_X]; pixel++) {
        int32_t y = box->first[K_Y] + pixel / box->count[K_X];
        int32_t x = pixel % box->count[K_X];
        for (int32_t done = 0; done < box->count[K_FILTER]; done += each) {
            uint8_t *result =
                k_block_at(&tile->blocks[K_RESULT], y, x, box->first[K_FILTER] + done);
            digital_fully_connected(NULL, l1_operand(k_block_at(&tile->blocks[K_INPUT], y, x, 0)),
                                    k_tile_weights(tile) + done / DIANA_LANES * group_bytes, NULL,
                                    l1_operand(result), &layer);
            global_sync_digital();
        }
    }
}

void diana_add(const k_tile *tile)
{
    int32_t first = tile->box.first[K_FILTER];
    Layer_parameters layer = arithmetic_of(tile);
    layer.c = (uint32_t)tile->box.count[K_FILTER];
    layer.cy = (uint32_t)tile->box.count[K_Y];
    layer.cx = (uint32_t)tile->blocks[K_RESULT].box.count[2];
    /* This driver alone leaves the configuration as the last job had it. */
    configuration_register[0] = DIANA_DIGITAL_SETTING_0;
    configuration_register[1] = DIANA_DIGITAL_SETTING_1;
    element_wise_sum(NULL, l1_operand(plane_of(tile, K_INPUT, first)), NULL,
                     l1_operand(plane_of(tile, K_SECOND, first)),
                     l1_operand(plane_of(tile, K_RESULT, first)), &layer);
    global_sync_digital();
}
