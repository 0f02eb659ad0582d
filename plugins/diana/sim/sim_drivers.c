/* Stand-ins for dory-hal's drivers, which write the same instructions and registers. */
#include <string.h>

#include "sim_parts.h"

uint32_t configuration_register[16];
Instruction_memory_object_analog instruction_memory_compiled_analog[2];
static uint32_t program[2][WORD_COUNT];

void global_sync_digital(void)
{
    while (sim_status(SIM_DIGITAL))
        continue;
}

void global_sync_analog(void)
{
    while (sim_status(SIM_ANALOG))
        continue;
}

void boot_diana(void)
{
    sim_analog_is_booted = 1;
}

/* The digital core */

static uint32_t *begin_job(uint32_t mode, const void *input, const void *weights,
                           const void *output, const Layer_parameters *layer)
{
    hwme_memcpy_op(DIANA_COMPUTE);
    hwme_conf_addr_set((uintptr_t)configuration_register);
    hwme_conf_n_set(sizeof configuration_register / 4);
    hwme_im_addr_set((uintptr_t)program);
    hwme_im_n_set(sizeof program / 4);
    uint32_t *words = memset(program[0], 0, sizeof program[0]);
    words[WORD_MODE] = mode;
    words[WORD_WEIGHTS] = (uint32_t)(uintptr_t)weights;
    words[WORD_INPUT] = (uint32_t)(uintptr_t)input;
    words[WORD_OUTPUT] = (uint32_t)(uintptr_t)output;
    words[WORD_SHIFT] = layer->output_shift;
    if (mode != MODE_ADD) {
        configuration_register[0] = mode == MODE_DENSE ? 0 : DIANA_DIGITAL_SETTING_0;
        configuration_register[1] = mode == MODE_DENSE ? 0 : DIANA_DIGITAL_SETTING_1;
        words[WORD_GROUPS] = layer->k / DIANA_LANES;
        words[WORD_RELU] = layer->activation_function;
        words[WORD_LAYOUT] = LAYOUT_DIGITAL;
        words[WORD_DILATION] = mode == MODE_DENSE ? 1 : layer->dilation;
    }
    program[1][WORD_STOP] = 1;
    return words;
}

int32_t digital_conv_2d(const void *input_l2, const void *input, const void *weights_l2,
                        const void *weights, void *output, Layer_parameters *layer)
{
    (void)input_l2;
    uint32_t *words = begin_job(MODE_CONVOLUTION, input, weights, output, layer);
    words[WORD_CHANNELS] = layer->c;
    words[WORD_WIDTH] = words[WORD_PITCH] = layer->cx;
    words[WORD_HEIGHT] = layer->cy;
    words[WORD_PLANE] = layer->cx * layer->cy;
    words[WORD_FILTER_WIDTH] = layer->fx;
    words[WORD_FILTER_HEIGHT] = layer->fy;
    words[WORD_OUTPUT_RUNS] = layer->ox / DIANA_LANES;
    words[WORD_OUTPUT_HEIGHT] = layer->oy;
    words[WORD_OUTPUT_PLANE] = layer->ox * layer->oy;
    words[WORD_PADDING] = layer->padding;
    words[WORD_STRIDED] = layer->stride;
    hwme_wt_conv_addr_set((uintptr_t)weights_l2);
    hwme_wt_conv_n_set((layer->c * layer->fx * layer->fy + 4) * layer->k / 4);
    hwme_trigger_job();
    return 0;
}

/* NOLINTBEGIN(performance-no-int-to-ptr): operands in L1 are offsets */
int32_t digital_depthwise_conv_2d(const void *input_l2, const void *input, const void *weights_l2,
                                  const void *weights, void *output, Layer_parameters *layer)
{
    Layer_parameters one = *layer;
    one.c = 1;
    one.k = DIANA_LANES;
    size_t block = (size_t)diana_conv_group_bytes(1, (int32_t)(one.fx * one.fy));
    for (size_t i = 0; i < layer->c; i++) {
        digital_conv_2d(input_l2, (void *)((uintptr_t)input + i * one.cx * one.cy),
                        (const uint8_t *)weights_l2 + i / 4 * block + i % 4 * 4, weights,
                        (void *)((uintptr_t)output + i * one.ox * one.oy), &one);
        global_sync_digital();
    }
    return 0;
}
/* NOLINTEND(performance-no-int-to-ptr) */

int32_t digital_fully_connected(const void *input_l2, const void *input, const void *weights_l2,
                                const void *weights, void *output, Layer_parameters *layer)
{
    (void)input_l2;
    begin_job(MODE_DENSE, input, weights, output, layer)[WORD_CHANNELS] = layer->c / DIANA_LANES;
    hwme_wt_fc_addr_set((uintptr_t)weights_l2);
    hwme_wt_fc_n_set((layer->c + 16) * layer->k / 4);
    hwme_trigger_job();
    return 0;
}

int32_t element_wise_sum(const void *input_l2, const void *input, const void *weights_l2,
                         const void *weights, void *output, Layer_parameters *layer)
{
    (void)input_l2, (void)weights_l2;
    layer->c *= layer->cx * layer->cy;
    begin_job(MODE_ADD, input, weights, output, layer)[WORD_CHANNELS] = layer->c / DIANA_LANES;
    hwme_trigger_job();
    return 0;
}

/* The analog core */

void analog_encoder_instruction_memory(uint32_t input, uint32_t weights, uint32_t output,
                                       Layer_parameters *layer)
{
    (void)weights;
    const uint32_t job[32] = {[HALF_SKIPS] = DIANA_SKIP_ALL,
                              [HALF_INPUT] = input / DIANA_LANES,
                              [HALF_OUTPUT] = output / DIANA_LANES,
                              [HALF_CHANNELS] = layer->c,
                              [HALF_FILTERS] = layer->k,
                              [HALF_WIDTH] = layer->cx,
                              [HALF_HEIGHT] = layer->cy,
                              [HALF_PRECISION] = DIANA_ANALOG_INPUT_BITS,
                              [HALF_FILTER] = layer->fx + 16 * layer->fy,
                              [HALF_OUTPUT_STEPS] = layer->ox,
                              [HALF_OUTPUT_HEIGHT] = layer->oy,
                              [HALF_UNROLLING] = layer->ox_unroll,
                              [HALF_STRIDE] = layer->stride,
                              [HALF_PADDING] = layer->padding,
                              [HALF_ROW_BLOCKS] = (layer->c + 63) / 64,
                              [19] = 0x2005,
                              [HALF_COLUMN_MASK] = 0xffff0000U >> (layer->k + 31) / 32 % 32,
                              [21] = 0x0100,
                              [HALF_STOP] = 0xf000,
                              [24] = 0x0084,
                              [HALF_WEIGHT_ROWS] =
                                  (2 * layer->c * layer->fx * layer->fy + 31) / 32 * 32};
    for (int i = 0; i < 32; i++)
        instruction_memory_compiled_analog[0].halves[i] = (uint16_t)job[i];
    instruction_memory_compiled_analog[1] =
        (Instruction_memory_object_analog){.halves = {[HALF_SKIPS] = DIANA_SKIP_ALL,
                                                      [HALF_PRECISION] = DIANA_ANALOG_INPUT_BITS,
                                                      [HALF_UNROLLING] = 1,
                                                      [HALF_ROW_BLOCKS] = 1,
                                                      [19] = 5,
                                                      [HALF_COLUMN_MASK] = 1,
                                                      [21] = 0x010a,
                                                      [HALF_STOP] = 0xf001,
                                                      [24] = 0x0084}};
}
