/* The NVDLA emulator's engines on answers worked out from the hardware's rules. */
#include "dla_half.h"
#include "nvdla_scene.h"
#include "unit.h"

/* Puts each number in the first lane of an atom, and checks the same lanes of the output. */
static void must_map(const int8_t *inputs, const int8_t *expected, int count)
{
    for (int i = 0; i < count; i++)
        scene.input[i * scene.config->atom] = inputs[i];
    const int8_t *output = scene_must_pass();
    for (int i = 0; i < count; i++)
        ck_assert_int_eq(output[i * scene.config->atom], expected[i]);
}

static dla_cube line(int memory, int width)
{
    return scene_cube(memory, 0, 1, 1, width);
}

START_TEST(halves_round_to_even)
{
    for (uint32_t bits = 0; bits < DLA_HALF_INFINITY - 1; bits++) {
        float low = dla_half_to_float((uint16_t)bits),
              high = dla_half_to_float((uint16_t)(bits + 1));
        if (dla_half_from_float(-low) != (bits | 0x8000) ||
            dla_half_from_float((low + high) / 2) != bits + bits % 2)
            ck_abort_msg("wrong at %x", bits);
    }
    ck_assert(dla_half_to_float(0x3c00) == 1 && dla_half_to_float(1) == 0x1p-24f);
    ck_assert_uint_eq(dla_half_from_float(65520), DLA_HALF_INFINITY);
}
END_TEST

enum { CHANNELS = 11, KERNELS = 9, SIDE = 3 };

/* nv_small takes channels and kernels eight at a time, and the last of each are short. */
static int weight_at(int k, int c, int tap)
{
    int kernels = k < 8 ? 8 : KERNELS - 8, channels = c < 8 ? 8 : CHANNELS - 8;
    return k / 8 * 8 * 9 * CHANNELS + c / 8 * 9 * kernels * 8 + (tap * kernels + k % 8) * channels +
           c % 8;
}

static int element_at(int c, int y, int x)
{
    return ((c / 8 * SIDE + y) * SIDE + x) * 8 + c % 8;
}

START_TEST(convolution_follows_its_definition_in_both_layouts)
{
    uint64_t seed = 1;
    scene_start("nv_small", DLA_INT8);
    scene.is_legacy = _i;
    for (int i = 0; i < 1024; i++) {
        scene.input[i] = (int8_t)((int)random_below(&seed, 7) - 3);
        scene.constants[i] = (int8_t)((int)random_below(&seed, 5) - 2);
    }
    scene_conv(scene_cube(INPUT, 0, CHANNELS, SIDE, SIDE),
               scene_cube(OUTPUT, 0, KERNELS, SIDE, SIDE), 3);
    scene.ops[0].conv.pad_value = -2;
    const int8_t *output = scene_must_pass();
    for (int i = 0; i < KERNELS * SIDE * SIDE; i++) {
        int k = i / (SIDE * SIDE), y = i / SIDE % SIDE, x = i % SIDE, sum = 0;
        for (int j = 0; j < 9 * CHANNELS; j++) {
            int c = j / 9, v = y + j % 9 / 3 - 1, u = x + j % 3 - 1;
            bool is_inside = v >= 0 && v < SIDE && u >= 0 && u < SIDE;
            sum += scene.constants[weight_at(k, c, j % 9)] *
                   (is_inside ? scene.input[element_at(c, v, u)] : -2);
        }
        ck_assert_int_eq(output[element_at(k, y, x)], sum);
    }
    const emu_totals *totals = &scene.machine.totals;
    ck_assert_uint_eq(totals->cycles, 2 * 2 * 9 * 16);
    ck_assert_uint_eq(totals->weight_bytes, 896);
    ck_assert_uint_eq(totals->traffic_bytes, 896 + 2 * 16 * SIDE * SIDE);
}
END_TEST

START_TEST(unsigned_pixels_are_converted_and_ties_round_away_from_zero)
{
    scene_start("nv_full", DLA_INT8);
    scene_conv(line(INPUT, 4), line(OUTPUT, 4), 1);
    dla_conv_op *conv = &scene.ops[0].conv;
    conv->data_format = DLA_R8;
    conv->in = (dla_convertor){.scale = 1, .enable = 1, .offset = 128};
    conv->out.truncate = 1;
    scene.constants[0] = 3;
    memcpy(scene.input, (uint8_t[]){127, 129, 255, 100}, 4);
    const int8_t *output = scene_must_pass(), expected[] = {-2, 2, 127, -42};
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(output[32 * i], expected[i]);
}
END_TEST

START_TEST(x_adds_before_it_multiplies_and_y_after)
{
    scene_start("nv_full", DLA_INT8);
    scene_copy(line(INPUT, 3), line(OUTPUT, 3));
    scene.ops[0].sdp.stages[_i] = (dla_sdp_stage){1,
                                                  DLA_ALU_SUM,
                                                  DLA_USES_ALU | DLA_USES_MUL,
                                                  .truncate = 1,
                                                  .alu_operand = 4,
                                                  .mul_operand = 3};
    must_map((int8_t[]){-5, 1, 100}, _i == DLA_Y ? (int8_t[]){-4, 6, 127} : (int8_t[]){-2, 8, 127},
             3);
}
END_TEST

START_TEST(widening_writes_two_atoms_for_each)
{
    scene_start("nv_full", DLA_INT8);
    scene_copy(line(INPUT, 2), line(OUTPUT, 2));
    scene.ops[0].sdp.out_precision = DLA_INT16;
    scene.ops[0].sdp.out.scale = 100;
    scene.input[32] = -7;
    int16_t output[64];
    memcpy(output, scene_must_pass(), sizeof output);
    ck_assert(output[16] == -700 && output[63] == 0);
}
END_TEST

/* LO runs from 0 to 1024 in steps of 4, and LE lies beyond every input. */
START_TEST(tables_interpolate_and_extend)
{
    scene_start("nv_full", DLA_INT8);
    scene.lut = (dla_lut){.lo = {10, 20, 0},
                          .lo_shift = 2,
                          .le_start = 5000,
                          .lo_end = 1024,
                          .lo_under = {{.scale = 3, .shift = 1}},
                          .under_priority = DLA_PREFER_LO};
    if (_i == 0) {
        scene_copy(line(INPUT, 4), line(OUTPUT, 4));
        scene.ops[0].sdp.lut = 0;
        scene.ops[0].sdp.stages[DLA_Y] = (dla_sdp_stage){1, .activation = DLA_LUT};
    } else {
        scene_op(DLA_CDP);
        scene.ops[0].cdp = (dla_cdp_op){.in.scale = 1, .out.scale = 1, .local_size = 3, 1, 1};
        scene.surfaces[0].plain = (dla_plain_surface){line(INPUT, 4), line(OUTPUT, 4)};
    }
    must_map((int8_t[]){-3, 1, 4, 7}, (int8_t[]){5, 13, 20, 5}, 4);
}
END_TEST

START_TEST(an_average_rounds_twice)
{
    scene_start("nv_small", DLA_INT8);
    scene_pool(scene_cube(INPUT, 0, 1, 2, 2), line(OUTPUT, 1), _i);
    memcpy(scene.input, (int8_t[32]){[0] = 3, [8] = -4, [24] = 2}, 32);
    const int expected[] = {[DLA_POOL_AVERAGE] = 1, [DLA_POOL_MAX] = 3, [DLA_POOL_MIN] = -4};
    ck_assert_int_eq(scene_must_pass()[0], expected[_i]);
}
END_TEST

START_TEST(fp16_clamps_and_minds_its_spare_lanes)
{
    scene_start("nv_full", DLA_FP16);
    scene_conv(line(INPUT, 2), line(OUTPUT, 2), 1);
    uint16_t halves[32] = {[0] = dla_half_from_float(1.5f), [16] = dla_half_from_float(-300)};
    memcpy(scene.input, halves, sizeof halves);
    memcpy(scene.constants, &(uint16_t){dla_half_from_float(256)}, 2);
    memcpy(halves, scene_must_pass(), sizeof halves);
    ck_assert(dla_half_to_float(halves[0]) == 384 && dla_half_to_float(halves[16]) == -65504);
    memcpy(scene.input + 62, &(uint16_t){DLA_HALF_NAN}, 2);
    scene_must_fail(EMU_NAN_PADDING, "channel 15 of its source, at row 0 and column 1");
    scene.surfaces[0].conv.source.address = SCRATCH;
    scene_must_fail(EMU_NAN_PADDING, "channel 1 ");
}
END_TEST

START_TEST(rubik_splits_and_merges_and_bdma_copies)
{
    scene_start("nv_full", DLA_INT8);
    dla_cube planes = scene_cube(SCRATCH, 0, 2, 1, 2);
    planes.line_stride = planes.plane_stride = 64;
    scene.ops[scene_op(DLA_RUBIK)].rubik.mode = DLA_SPLIT;
    scene.surfaces[0].plain = (dla_plain_surface){scene_cube(INPUT, 0, 2, 1, 2), planes};
    scene.ops[scene_op(DLA_RUBIK)].rubik.mode = DLA_MERGE;
    scene.surfaces[1].plain = (dla_plain_surface){planes, scene_cube(OUTPUT, 64, 2, 1, 2)};
    scene.surfaces[scene_op(DLA_BDMA)].bdma =
        (dla_bdma_surface){.transfer_count = 1, {{SCRATCH, OUTPUT, 32, 2, 64, 32, 1, 128, 64}}};
    scene_link(0, 1, DLA_COMPLETED);
    scene_link(0, 2, DLA_COMPLETED);
    memcpy(scene.input, (int8_t[34]){1, 2, [32] = 3, 4}, 34);
    const int8_t *output = scene_must_pass();
    ck_assert(output[0] == 1 && output[1] == 3 && output[32] == 2 && output[33] == 4);
    ck_assert_mem_eq(output + 64, scene.input, 64);
}
END_TEST

START_TEST(the_cpu_truncates_toward_zero)
{
    static const dla_cpu_op ops[] = {{DLA_CPU_POWER, .input_scale = 0.5f, .output_scale = 2,
                                      .power = 3, .scale = 2, .shift = -1},
                                     {DLA_CPU_SOFTMAX, .input_scale = 0.5f, .output_scale = 0.01f}};
    static const int8_t expected[][3] = {{0, 0, 13}, {9, 24, 66}};
    scene_start("nv_small", DLA_INT8);
    scene.cpu_op = &ops[_i];
    dla_cpu_buffer buffer = {INPUT, .format = DLA_CPU_INT8_X8, .width = 1, .height = 1,
                             .channels = 3};
    scene.cpu_buffers = (dla_cpu_buffers){buffer, buffer};
    scene.cpu_buffers.result.address = OUTPUT;
    memcpy(scene.input, (int8_t[]){0, 2, 4}, 3);
    ck_assert_mem_eq(scene_must_pass(), expected[_i], 3);
    ck_assert_uint_eq(scene.machine.totals.cpu_cycles, dla_cpu_op_cycles(3));
}
END_TEST

void add_nvdla_engine_tests(TCase *tests)
{
    tcase_add_test(tests, halves_round_to_even);
    tcase_add_loop_test(tests, convolution_follows_its_definition_in_both_layouts, 0, 2);
    tcase_add_test(tests, unsigned_pixels_are_converted_and_ties_round_away_from_zero);
    tcase_add_loop_test(tests, x_adds_before_it_multiplies_and_y_after, DLA_X2, DLA_STAGES);
    tcase_add_test(tests, widening_writes_two_atoms_for_each);
    tcase_add_loop_test(tests, tables_interpolate_and_extend, 0, 2);
    tcase_add_loop_test(tests, an_average_rounds_twice, 0, 3);
    tcase_add_test(tests, fp16_clamps_and_minds_its_spare_lanes);
    tcase_add_test(tests, rubik_splits_and_merges_and_bdma_copies);
    tcase_add_loop_test(tests, the_cpu_truncates_toward_zero, 0, 2);
}
