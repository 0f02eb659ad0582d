/* Drives the DIANA simulator as a program would drive the chip. The bytes here are placed by hand
 * from the documented layouts, so that the packer and the simulator cannot share a mistake.
 *
 * usage: diana_scenes SCENE
 * A scene prints a result and the cycles of its job, or else the simulator stops it. */
#include <stdio.h>
#include <string.h>

#include "chip.h"
#include "sim.h"

enum { OUTPUT = 4096, PLANNED = 128 * 1024 };

static const char *scene;
static uint8_t l2[80 * 1024] __attribute__((aligned(4)));

static int plays(const char *name)
{
    return strcmp(scene, name) == 0;
}

static void *at(uintptr_t offset)
{
    return (void *)offset; /* NOLINT(performance-no-int-to-ptr) */
}

/* Two rows of sixteen columns. Filter 1 has -3 at its top right tap, and a bias of 0x0120. */
static int convolve(void)
{
    Layer_parameters layer = {1, 16, 16, 2, 3, 3, 16, 2, .output_shift = 2, 0x1101, .dilation = 1};
    layer.fx = plays("even_filter") ? 4 : 3;
    layer.cx = plays("narrow") ? 8 : 16;
    layer.k = plays("heavy") ? 6000 : 16;
    layer.padding = plays("unpadded") ? 0x0101 : layer.padding;
    sim_l1[6] = 10; /* row 0, column 5 */
    l2[2 * 16 + 2] = (uint8_t)-3;
    l2[144 + 2] = 0x20;
    l2[144 + 16 + 2] = 0x01;
    uintptr_t output = plays("in_place") ? 16 : plays("askew") ? OUTPUT + 8 : OUTPUT;
    digital_conv_2d(NULL, at(0), l2, at(plays("heavy_end") ? 65536 - 200 : 0), at(output), &layer);
    if (plays("unwaited"))
        digital_conv_2d(NULL, at(0), l2, NULL, at(output), &layer);
    if (!plays("early"))
        global_sync_digital();
    return (int8_t)sim_l1[OUTPUT + 32 + 16 + 7]; /* filter 1, row 1, column 4 */
}

/* Output 2 has 5 for input 17, and a bias of -7. */
static int multiply(void)
{
    sim_l1[18] = 9;
    l2[256 + 2 * 16 + 2] = 5;
    memset(l2 + 512 + 32, 0xff, 16);
    l2[512 + 32 + 3] = (uint8_t)-7;
    digital_fully_connected(NULL, at(0), l2, NULL, at(OUTPUT),
                            &(Layer_parameters){.c = 32, .k = 16});
    global_sync_digital();
    return (int8_t)sim_l1[OUTPUT + 1];
}

static int add(void)
{
    element_wise_sum(NULL, at(0), NULL, at(16), at(OUTPUT), &(Layer_parameters){1, 0, 16, 1});
    global_sync_digital();
    return (int8_t)sim_l1[OUTPUT];
}

/* Returns the byte after the sixteen that are asked for. */
static int copy(void)
{
    sim_l1[16] = 42;
    hwme_memcpy_op(1);
    hwme_memcpy_addr_set((uintptr_t)l2 + (uintptr_t)plays("copy_odd"));
    hwme_l1addr_set(plays("copy_past") ? PLANNED / 16 : 0);
    hwme_memcpy_n_set(4);
    hwme_trigger_job();
    global_sync_digital();
    return l2[16];
}

/* Channel 1 is row 286 of 288 once they are reversed. There every column is negated, so filter 1
 * has +1 by its bit in the row for -1. */
static int accumulate(void)
{
    Layer_parameters layer = {2, 2, 1, 1, 1, 1, 1, 1, .stride = 1, .ox_unroll = 1};
    layer.c = plays("analog_deep") ? 1153 : 2;
    sim_l1[1] = plays("analog_wide") ? 64 : 21;
    l2[(2 * 286 + 1) * 16 + 3] = 0x40;
    if (!plays("analog_cold"))
        boot_diana();
    analog_encoder_instruction_memory(0, 0, OUTPUT, &layer);
    configuration_register[0] = 0x03000000;
    configuration_register[1] = 0x0303001f;
    hwme_ana_memcpy_op(0);
    hwme_ana_conf_addr_set((uintptr_t)configuration_register);
    hwme_ana_im_addr_set((uintptr_t)instruction_memory_compiled_analog);
    hwme_ana_im_n_set(32);
    hwme_ana_wt_addr_set((uintptr_t)l2);
    hwme_ana_simd_addr_set((uintptr_t)l2);
    hwme_ana_trigger_job();
    global_sync_analog();
    return (int8_t)sim_l1[OUTPUT + 1];
}

int main(int count, char **arguments)
{
    scene = arguments[count - 1];
    sim_attach(DIANA_L2_BYTES + (size_t)plays("large"), 0, 0);
    sim_plan(PLANNED);
    memset(sim_l1, 0, PLANNED);
    if (!plays("disabled"))
        plp_hwme_enable();
    int result = strncmp(scene, "copy", 4) == 0     ? copy()
                 : strncmp(scene, "analog", 6) == 0 ? accumulate()
                 : plays("unconfigured")            ? add()
                 : plays("dense")                   ? multiply()
                                                    : convolve();
    printf("%d %d\n", result, (int)sim_now);
    return 0;
}
