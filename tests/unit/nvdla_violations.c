/* What the NVDLA emulator must refuse, and the legal cases next to each. */
#include <stdlib.h>

#include "dla_device.h"
#include "nvdla_scene.h"
#include "unit.h"

/* 4x4 pixels in two surfaces, which take 1024 bytes. */
static dla_cube tile(int memory, int offset)
{
    return scene_cube(memory, offset, 40, 4, 4);
}

static dla_cube pooled(int memory, int offset)
{
    return scene_cube(memory, offset, 40, 2, 2);
}

/* CONV 0 and SDP 1, and then CONV 2, SDP 3 and PDP 4 on the fly, with the same weights. */
static void start_network(void)
{
    scene_start("nv_full", DLA_INT8);
    scene_conv(tile(INPUT, 0), tile(SCRATCH, 0), 1);
    scene_conv(tile(SCRATCH, 0), scene_fly(tile(SCRATCH, 0)), 1);
    scene_pool(scene_fly(tile(SCRATCH, 0)), pooled(OUTPUT, 0), DLA_POOL_MAX);
    scene_link(1, 2, DLA_COMPLETED);
    scene.ops[0].conv.skip_weight_release = scene.ops[2].conv.weight_reuse = 1;
    scene.ops[1].sdp.stages[DLA_X1] = (dla_sdp_stage){1, DLA_ALU_SUM, DLA_USES_ALU};
}

#define FIELD(name) &scene.name, sizeof scene.name

static const struct {
    void *field;
    size_t bytes;
    int64_t value;
    emu_fault fault;
    const char *cause;
} breaches[] = {
    {FIELD(graph[2].dependency_count), 4, EMU_HANG,
     "op 2 (CONV): its dependency count stays at 1 of 4"},
    {FIELD(graph[1].consumers[DLA_CONV].op), DLA_NONE, EMU_HANG, "no more links"},
    {FIELD(graph[0].consumers[DLA_SDP].event), DLA_COMPLETED, EMU_HANG, "it waits for op"},
    {FIELD(graph[0].consumers[DLA_CONV].op), DLA_NONE, EMU_HANG, "no link from"},
    {FIELD(graph[2].consumers[DLA_CONV].op), 0, EMU_HANG, "lead back"},
    {FIELD(network.op_head[DLA_PDP]), DLA_NONE, EMU_HANG, "op 4 (PDP)"},
    {FIELD(graph[2].dependency_count), 2, EMU_RACE, "starts early"},
    {FIELD(graph[1].consumers[DLA_CONV].event), DLA_ENABLED, EMU_RACE, "which op 1 (SDP) writes"},
    {FIELD(surfaces[1].sdp.result.address), INPUT, EMU_RACE, "which op 0 (CONV) reads"},
    {FIELD(ops[0].conv.entries_per_slice), 3, EMU_BAD_BANKS, "a row takes 2 entries"},
    {FIELD(ops[0].conv.data_banks), 0, EMU_BAD_BANKS, "needs 1 data banks"},
    {FIELD(ops[0].conv.weight_banks), 0, EMU_BAD_BANKS, "needs 1 weight banks"},
    {FIELD(ops[0].conv.weight_banks), 16, EMU_BAD_BANKS, "of 16"},
    {FIELD(ops[0].conv.release), 5, EMU_BAD_BANKS, "releases 5 rows of 4"},
    {FIELD(ops[0].conv.skip_weight_release), 0, EMU_BAD_BANKS, "reuses the weights, which no"},
    {FIELD(ops[0].conv.data_reuse), 1, EMU_BAD_BANKS, "reuses the source, which no"},
    {FIELD(ops[2].conv.data_banks), 2, EMU_BAD_BANKS, "from 1+1 to 2+1"},
    {FIELD(surfaces[2].conv.weights.offset), 256, EMU_BAD_BANKS, "other data"},
    {FIELD(surfaces[0].conv.weights.size), 2048, EMU_BAD_FIELD, "the size of the weights"},
    {FIELD(ops[0].conv.stride_x), 9, EMU_BAD_FIELD, "a stride is 9, and must be from 1 to 8"},
    {FIELD(ops[0].conv.pad_left), 1, EMU_BAD_FIELD, "width is 4, and must be 5"},
    {FIELD(ops[0].conv.out.scale), 2, EMU_BAD_FIELD, "output scale"},
    {FIELD(ops[0].conv.out.truncate), 17, EMU_BAD_FIELD, "from 0 to 16"},
    {FIELD(ops[0].conv.fetch_grain), 5, EMU_BAD_FIELD, "fetch grain"},
    {FIELD(ops[0].conv.pad_value), 128, EMU_BAD_FIELD, "pad value"},
    {FIELD(ops[0].conv.data_format), DLA_FEATURE_X8, EMU_BAD_FIELD, "data format"},
    {FIELD(surfaces[0].conv.source.width), 8193, EMU_BAD_FIELD, "1 to 8192"},
    {FIELD(surfaces[0].conv.source.line_stride), 96, EMU_BAD_FIELD, "overlap"},
    {FIELD(surfaces[1].sdp.source.channels), 39, EMU_BAD_FIELD, "another shape"},
    {FIELD(ops[1].sdp.stages[DLA_X1].alu_operand), 40000, EMU_BAD_FIELD, "operand of X1"},
    {FIELD(ops[1].sdp.stages[DLA_X1].activation), DLA_LUT, EMU_BAD_FIELD, "only Y"},
    {FIELD(ops[1].sdp.out.truncate), 64, EMU_BAD_FIELD, "truncate"},
    {FIELD(ops[1].sdp.lut), 1, EMU_BAD_FIELD, "table's index"},
    {FIELD(ops[1].sdp.out_precision), DLA_FP16, EMU_BAD_FIELD, "between int8 and fp16"},
    {FIELD(ops[4].pdp.width_less_one), 8, EMU_BAD_FIELD, "window is 9"},
    {FIELD(ops[4].pdp.bands), 2, EMU_BAD_FIELD, "bands"},
    {FIELD(graph[4].engine), 6, EMU_BAD_FIELD, "does not exist"},
    {FIELD(graph[4].fused_parent.op), 2, EMU_BAD_FIELD, "fused parent"},
    {FIELD(surfaces[0].conv.weights.offset), 128, EMU_MISALIGNED, "multiple of 256"},
    {FIELD(surfaces[4].plain.result.offset), 8, EMU_MISALIGNED, "multiple of 32"},
    {FIELD(surfaces[4].plain.result.surface_stride), 136, EMU_MISALIGNED, "strides"},
    {FIELD(surfaces[4].plain.result.offset), BUFFER_BYTES - 224, EMU_OUT_OF_BOUNDS, "byte 8224"},
    {FIELD(surfaces[4].plain.result.address), MEMORIES, EMU_OUT_OF_BOUNDS, "list of 9"},
    {FIELD(surfaces[4].plain.result.address), OPS, EMU_OUT_OF_BOUNDS, "the descriptors"},
    {FIELD(ops[1].sdp.in_precision), DLA_INT16, EMU_NOT_EMULATED, "from a 16-bit type"},
    {FIELD(ops[0].conv.mode), 1, EMU_NOT_EMULATED, "Winograd"},
    {FIELD(ops[0].conv.weight_format), 1, EMU_NOT_EMULATED, "compressed"},
    {FIELD(ops[0].conv.batch), 2, EMU_NOT_EMULATED, "several images"},
    {FIELD(ops[0].conv.data_format), 28, EMU_NOT_EMULATED, "pixel format 28"},
    {FIELD(network.statistics_list), 0, EMU_NOT_EMULATED, "statistics"},
    {FIELD(network.lut_list), SCRATCH, EMU_DAMAGED, "table list"},
};

START_TEST(one_wrong_field_is_caught)
{
    start_network();
    scene_must_pass();
    for (size_t i = 0; i < COUNT_OF(breaches); i++) {
        start_network();
        memcpy(breaches[i].field, &breaches[i].value, breaches[i].bytes);
        scene_must_fail(breaches[i].fault, breaches[i].cause);
    }
}
END_TEST

START_TEST(each_configuration_has_its_limits)
{
    scene_start("nv_small", DLA_INT8);
    scene_copy(tile(INPUT, 0), tile(OUTPUT, 0));
    scene.ops[0].sdp.stages[DLA_Y].enable = 1;
    scene_must_fail(EMU_WRONG_CONFIG, "nv_small has no Y stage");
    scene_start("nv_large", DLA_FP16);
    scene_copy(tile(INPUT, 0), tile(OUTPUT, 0));
    scene_must_fail(EMU_WRONG_CONFIG, "no 16-bit data");
    scene_start("nv_large", DLA_INT8);
    scene_op(DLA_RUBIK);
    scene_must_fail(EMU_WRONG_CONFIG, "no RUBIK");
    scene_start("nv_small", DLA_INT8);
    scene_conv(scene_cube(INPUT, 0, 8, 27, 19), scene_cube(OUTPUT, 0, 8, 27, 19), 1);
    scene_must_fail(EMU_BAD_BANKS, "its input needs 2 data banks");
    scene_start("nv_full", DLA_INT8);
    scene_pool(scene_cube(INPUT, 0, 8, 1, 129), scene_cube(OUTPUT, 0, 8, 1, 129), DLA_POOL_MAX);
    scene_must_fail(EMU_BAD_FIELD, "in one band is 129");
    scene_start("nv_full", DLA_INT8);
    scene_copy(scene_cube(INPUT, 0, 40, 1, 1), scene_cube(OUTPUT, 0, 40, 1, 1));
    scene.surfaces[0].sdp.result.surface_stride = 64;
    scene_must_fail(EMU_BAD_FIELD, "single pixel");
    scene.surfaces[0].sdp.result.place = DLA_ON_THE_FLY;
    scene_must_fail(EMU_HANG, "a PDP op that never comes");
}
END_TEST

/* PDP reads what SDP writes, or overwrites what it reads, or writes the same bytes. */
START_TEST(a_race_is_found_whichever_op_runs_first)
{
    scene_start("nv_full", DLA_INT8);
    scene_copy(tile(SCRATCH, 0), tile(SCRATCH, 1024));
    const int reads[] = {2016, 4096, 4096}, writes[] = {5120, 992, 2016};
    scene_pool(tile(SCRATCH, reads[_i]), pooled(SCRATCH, writes[_i]), DLA_POOL_MAX);
    scene_must_fail(EMU_RACE, "no link orders the two");
    bool was_blamed[2] = {false, false};
    for (uint64_t seed = 0; seed < 16; seed++) {
        scene_run_file(seed);
        was_blamed[scene.machine.at_op->index] = true;
    }
    ck_assert(was_blamed[0] && was_blamed[1]);
    scene_link(0, 1, DLA_COMPLETED);
    scene_must_pass();
}
END_TEST

START_TEST(an_engine_fetches_ahead_by_one_op)
{
    scene_start("nv_full", DLA_INT8);
    scene_copy(tile(INPUT, 0), tile(SCRATCH, 0));
    scene_copy(tile(INPUT, 1024), tile(INPUT, 0));
    scene_copy(tile(SCRATCH, 0), tile(OUTPUT, 0));
    scene_must_pass();
    scene.surfaces[1].sdp.source = tile(SCRATCH, 0);
    scene_must_fail(EMU_RACE, "op 1 (SDP): it reads its source at byte 0 of memory 8, which op 0");
    scene_link(0, 1, DLA_COMPLETED);
    scene_must_pass();
}
END_TEST

START_TEST(views_of_one_buffer_are_told_apart)
{
    scene_start("nv_full", DLA_INT8);
    dla_cube top = tile(OUTPUT, 0), bottom = tile(OUTPUT, 256);
    top.height = bottom.height = 2;
    scene_copy(top, top);
    scene_pool(scene_cube(INPUT, 0, 40, 4, 8), bottom, DLA_POOL_MAX);
    scene_must_pass();
    scene.surfaces[1].plain.result.offset = 128;
    scene_must_fail(EMU_RACE, "no link orders the two");
    scene_link(0, 1, DLA_COMPLETED);
    scene.surfaces[0].sdp.result.offset = 32;
    scene_must_fail(EMU_RACE, "the two overlap");
}
END_TEST

START_TEST(a_convolution_ends_before_its_chain_does)
{
    scene_start("nv_full", DLA_INT8);
    scene_conv(tile(INPUT, 0), tile(SCRATCH, 0), 1);
    scene_pool(tile(OUTPUT, 0), pooled(INPUT, 0), DLA_POOL_MAX);
    scene_link(0, 2, DLA_WEIGHTS_FETCHED);
    scene_must_fail(EMU_RACE, "which op 0 (CONV) reads");
    scene_link(0, 2, DLA_DATA_FETCHED);
    scene_must_pass();
    scene_link(0, 2, DLA_COMPLETED);
    scene.surfaces[2].plain.source = tile(SCRATCH, 0);
    scene_must_fail(EMU_RACE, "op 1 (SDP)");
}
END_TEST

/* Op 0 waits for op 1 to be programmed, which waits for op 0 to give up the table. */
START_TEST(two_tables_cannot_be_programmed_at_once)
{
    scene_start("nv_full", DLA_INT8);
    scene_copy(tile(INPUT, 0), tile(OUTPUT, 0));
    scene_copy(tile(INPUT, 0), tile(SCRATCH, 0));
    scene_pool(tile(INPUT, 0), pooled(OUTPUT, 1024), DLA_POOL_MAX);
    scene_link(1, 2, DLA_PROGRAMMED);
    scene_link(2, 0, DLA_COMPLETED);
    scene.network.lut_list = CONSTANTS;
    scene.network.lut_count = 2;
    scene.ops[0].sdp.lut = scene.ops[1].sdp.lut = 0;
    scene_must_pass();
    scene.ops[1].sdp.lut = 1;
    scene_must_fail(EMU_HANG, "cannot go on");
}
END_TEST

START_TEST(ten_thousand_ops_run)
{
    scene_start("nv_small", DLA_INT8);
    dla_cube pixel = scene_cube(OUTPUT, 0, 1, 1, 1);
    for (int i = 0; i < MOST_OPS; i++) {
        scene_copy(i ? pixel : scene_cube(INPUT, 0, 1, 1, 1), pixel);
        scene.ops[i].sdp.out.offset = i % 2 ? -3 : 3;
        if (i > 0)
            scene_link(i - 1, i, DLA_COMPLETED);
    }
    scene.input[0] = 42;
    scene_write();
    ck_assert(scene_run_file(0));
    ck_assert_int_eq(scene.machine.outputs[0].memory->bytes[0], 42);
    ck_assert_uint_eq(scene.machine.totals.layers[DLA_SDP], MOST_OPS);
}
END_TEST

START_TEST(only_a_graph_that_is_reloaded_runs_twice)
{
    start_network();
    scene.graph_name = "graph";
    scene_must_pass();
    ck_assert(!emu_execute(&scene.machine, 0));
    ck_assert_ptr_nonnull(strstr(scene.machine.error.remedy, "dep_graph"));
    start_network();
    scene.ops[3].sdp.out.offset = -7;
    scene_must_pass();
    dla_program *program = dla_device_load(scene.file, scene.file_bytes, "nv_full");
    ck_assert(program && dla_device_input(program, 0) && !dla_device_input(program, 1));
    uint64_t start = dla_device_cycles();
    ck_assert(dla_device_submit(program) == 0 && dla_device_submit(program) == 0);
    dla_device_host_work(5);
    ck_assert_uint_eq(dla_device_cycles() - start, 2 * scene.machine.totals.cycles + 5);
    ck_assert_int_eq(*(const int8_t *)dla_device_output(program, 0), 7);
    dla_device_unload(program);
}
END_TEST

START_TEST(a_file_cut_short_is_refused)
{
    start_network();
    scene_write();
    for (scene.file_bytes--; scene.file_bytes > 0; scene.file_bytes -= 1 + scene.file_bytes / 64) {
        scene.file = realloc(scene.file, scene.file_bytes);
        ck_assert(!scene_run_file(0) && scene.machine.error.fault == EMU_DAMAGED);
    }
}
END_TEST

/* Zeros are mostly unused fields, so the changes land on or beside other bytes. */
START_TEST(a_damaged_file_never_crashes)
{
    uint64_t seed = 1;
    int refused = 0, trials = 3000;
    for (int trial = 0; trial < trials; trial++) {
        start_network();
        scene_write();
        for (uint32_t left = 1 + random_below(&seed, 3); left > 0;) {
            uint32_t at = random_below(&seed, (uint32_t)scene.file_bytes - 3);
            if (scene.file[at] == 0)
                continue;
            scene.file[at + random_below(&seed, 3)] =
                (uint8_t)random_below(&seed, trial % 2 ? 4 : 256);
            left--;
        }
        if (!scene_run_file(seed)) {
            ck_assert(scene.machine.error.cause[0] && scene.machine.error.remedy);
            refused++;
        }
    }
    ck_assert(refused > trials / 4 && refused < trials);
}
END_TEST

void add_nvdla_violation_tests(TCase *tests)
{
    tcase_add_test(tests, one_wrong_field_is_caught);
    tcase_add_test(tests, each_configuration_has_its_limits);
    tcase_add_loop_test(tests, a_race_is_found_whichever_op_runs_first, 0, 3);
    tcase_add_test(tests, an_engine_fetches_ahead_by_one_op);
    tcase_add_test(tests, views_of_one_buffer_are_told_apart);
    tcase_add_test(tests, a_convolution_ends_before_its_chain_does);
    tcase_add_test(tests, two_tables_cannot_be_programmed_at_once);
    tcase_add_test(tests, ten_thousand_ops_run);
    tcase_add_test(tests, only_a_graph_that_is_reloaded_runs_twice);
    tcase_add_test(tests, a_file_cut_short_is_refused);
    tcase_add_test(tests, a_damaged_file_never_crashes);
}
