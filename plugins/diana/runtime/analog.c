/* Tiles on the analog core. dory-hal's own job skips the batch norm and the activation, so this
 * takes its instruction, asks for those, and starts the job itself. */
#include "driver.h"

enum { CONFIGURATION_WORDS = 16, INSTRUCTION_WORDS = 32 };

static Layer_parameters describe(const k_tile *tile)
{
    const k_nest *nest = tile->nest;
    const k_window_axis *x = &nest->x;
    int32_t filters = nest->filters;
    int32_t unrolling =
        diana_analog_unrolling(nest->channels, filters, nest->y.taps, x->taps, x->output);
    int32_t right = (x->output - 1) * x->stride + x->taps - x->before - x->input;
    return (Layer_parameters){.c = (uint32_t)nest->channels,
                              .k = (uint32_t)filters,
                              .cx = (uint32_t)x->input,
                              .cy = (uint32_t)tile->blocks[K_INPUT].box.count[0],
                              .fx = (uint32_t)x->taps,
                              .fy = (uint32_t)nest->y.taps,
                              .ox = (uint32_t)(x->output / unrolling),
                              .oy = (uint32_t)tile->box.count[K_Y],
                              .padding = rows_below(tile) | rows_above(tile) << 2 |
                                         (uint32_t)((right > 0 ? right : 0) << 4 | x->before << 6),
                              .stride = (uint32_t)x->stride,
                              .ox_unroll = (uint32_t)unrolling};
}

void diana_analog(const k_tile *tile)
{
    DIANA_SPEND(DIANA_TILE_CYCLES);
    Layer_parameters layer = describe(tile);
    const k_block *input = &tile->blocks[K_INPUT];
    int32_t first_row = tile->box.first[K_Y] * tile->nest->y.stride - tile->nest->y.before;
    first_row += (int32_t)rows_above(tile);
    layer.cy -= (uint32_t)(first_row - input->box.first[0]);
    const uint8_t *result = k_block_at(&tile->blocks[K_RESULT], tile->box.first[K_Y], 0, 0);
    analog_encoder_instruction_memory(l1_offset(k_block_at(input, first_row, 0, 0)), 0,
                                      l1_offset(result), &layer);
    instruction_memory_compiled_analog[0].skips &=
        (uint16_t) ~(DIANA_SKIP_BATCH_NORM | DIANA_SKIP_QUANTISE |
                     (tile->nest->narrowing.min == 0 ? DIANA_SKIP_ACTIVATION : 0));
    const uint8_t *weights = k_tile_weights(tile);
    int32_t matrix_bytes =
        diana_analog_matrix_bytes((int32_t)(layer.c * layer.fx * layer.fy), (int32_t)layer.k);
    configuration_register[0] = DIANA_ANALOG_SETTING_0;
    configuration_register[1] = DIANA_ANALOG_SETTING_1;
    hwme_ana_memcpy_op(DIANA_COMPUTE);
    hwme_ana_conf_addr_set((uintptr_t)configuration_register);
    hwme_ana_conf_n_set(CONFIGURATION_WORDS);
    hwme_ana_im_addr_set((uintptr_t)instruction_memory_compiled_analog);
    hwme_ana_im_n_set(INSTRUCTION_WORDS);
    hwme_ana_wt_addr_set((uintptr_t)weights);
    hwme_ana_simd_addr_set((uintptr_t)(weights + matrix_bytes));
    hwme_ana_act_n_set(0);
    hwme_ana_nb_tile_set(0);
    hwme_ana_trigger_job();
    global_sync_analog();
}
