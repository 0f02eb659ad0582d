// Small kernels for the AI Engine's simulator: those whose timings AMD publishes, and illegal ones.
// usage: scenes SCENE [PLACEMENT]
#include <adf.h>

#include <stdio.h>
#include <string.h>

namespace
{

alignas(32) int8 first[4096];
alignas(32) int8 second[8192];
alignas(32) int8 results[8192];

/* clang-format off */
#define PIPELINED(trips) for (int i = 0; i < (trips); i++) chess_prepare_for_pipelining chess_loop_range(trips, trips)
/* clang-format on */
#define COLUMNS 0x73727170, 0x77767574, 0x3120
#define EACH_LANE 0x76543210

/* Published timings */

/* A 64x16 matrix by a vector, with odd columns from `odd` if that is another buffer. */
void matrix_by_vector(const v16int16 *even, const v16int16 **odd_from)
{
    const v16int16 **odd = odd_from ? odd_from : &even;
    v16int16 *to = (v16int16 *)results;
    const v16int16 vector = *(const v16int16 *)(second + 2048);
    v32int16 columns = undef_v32int16();
    PIPELINED (4) {
        v16acc48 sum;
        for (int k = 0; k < 16; k += 2) {
            columns = upd_w(columns, 0, *even++);
            columns = upd_w(columns, 1, *(*odd)++);
            sum = k ? mac16(sum, columns, 0, COLUMNS, vector, k, 0, 0, 1)
                    : mul16(columns, 0, COLUMNS, vector, k, 0, 0, 1);
        }
        *to++ = srs(sum, 0);
    }
}

void one_window()
{
    matrix_by_vector((const v16int16 *)first, nullptr);
}

void two_windows()
{
    const v16int16 *odd = (const v16int16 *)second;
    matrix_by_vector((const v16int16 *)first, &odd);
}

/* 64x8 by 8x2. One half of the buffer is loaded while the other is read. */
void interleaved_loads()
{
    const v16int16 *from = (const v16int16 *)first;
    v16int16 *to = (v16int16 *)results;
    const v16int16 matrix = *(const v16int16 *)second;
    v64int16 columns = null_v64int16();
    columns = upd_w(columns, 0, *from++);
    columns = upd_w(columns, 1, *from++);
    PIPELINED (4) {
        v16acc48 sums[2];
        for (int call = 0; call < 8; call++) {
            int k = call / 2 * 2 + call % 2 * 8;
            v16acc48 &sum = sums[call % 2];
            sum = call < 2 ? mul16(columns, 0, COLUMNS, matrix, k, 0, 0, 1)
                           : mac16(sum, columns, call / 2 % 2 * 32, COLUMNS, matrix, k, 0, 0, 1);
            columns = upd_w(columns, (call + 2) % 4, *from++);
        }
        *to++ = srs(sums[0], 0);
        *to++ = srs(sums[1], 0);
    }
}

void lane_by_lane()
{
    const v8int32 *a = (const v8int32 *)first;
    const v8int32 *b = (const v8int32 *)second;
    PIPELINED (64) {
        ((v8int32 *)results)[i] = srs(lmul8(xset_w(0, a[i]), 0, EACH_LANE, b[i], 0, EACH_LANE), 0);
    }
}

/* Eight calls a trip, dealt to so many sums. */
template <int count> void float_chains()
{
    const v16float x = *(const v16float *)first;
    const v8float z = *(const v8float *)second;
    v8float sums[count];
    for (v8float &sum : sums)
        sum = null_v8float();
    PIPELINED (16) {
        for (int call = 0; call < 8; call++)
            sums[call % count] = fpmac(sums[call % count], x, call, EACH_LANE, z, call, 0);
    }
    for (int k = 0; k < count; k++)
        ((v8float *)results)[k] = sums[k];
}

/* What else the model charges */

template <int count, int calls> void integer_chains()
{
    const v8int32 z = *(const v8int32 *)second;
    v8acc80 sums[count];
    for (v8acc80 &sum : sums)
        sum = null_v8acc80();
    PIPELINED (16) {
        const v16int32 x = xset_w(0, ((const v8int32 *)first)[i]);
        for (int call = 0; call < calls; call++)
            sums[call % count] = lmac8(sums[call % count], x, 0, EACH_LANE, z, 0, 0);
    }
    for (int k = 0; k < count; k++)
        ((v8int32 *)results)[k] = srs(sums[k], 0);
}

/* Every call has offsets of its own. */
void many_configurations()
{
    const v8int32 z = *(const v8int32 *)second;
    const v16int32 x = *(const v16int32 *)first;
    v8acc80 sum = null_v8acc80();
    PIPELINED (16) {
        for (unsigned call = 0; call < 24; call++)
            sum = lmac8(sum, x, 0, call, z, 0, call << 8);
    }
    *(v8int32 *)results = srs(sum, 0);
}

void nested_loops()
{
    for (int row = 0; row < 8; row++)
        chess_loop_range(8, 8)
        {
            lane_by_lane();
        }
}

/* Arithmetic */

void print_shifted(const int *numbers, int shift)
{
    memcpy(first, numbers, 8 * sizeof *numbers);
    const v8acc48 half = ups(*(const v8int32 *)first, 0);
    *(v16int8 *)results = bsrs(concat(half, half), shift);
    printf("%d %d %d %d %d\n", results[0], results[1], results[2], results[3], results[4]);
}

void roundings()
{
    for (int mode = rnd_floor; mode <= rnd_conv_odd; mode++) {
        const int quarters[8] = {10, -10, 14, 9, 11};
        set_rnd(mode);
        print_shifted(quarters, 2);
    }
}

void saturation()
{
    const int numbers[8] = {127, 128, -129, 300, -1};
    print_shifted(numbers, 0);
    set_sat();
    print_shifted(numbers, 0);
    print_shifted(numbers, -1);
}

/* Illegal kernels */

template <int start, int step, unsigned square, int z_start> void bytes()
{
    mul16(null_v64int8(), start, 0, step, square, null_v32int8(), z_start, 0, 2, 0x3210);
}

template <int offset> void load_at()
{
    int8 *volatile at = first + offset;
    *(v8int32 *)results = *(const v8int32 *)at;
}

const struct {
    const char *name;
    void (*run)();
} scenes[] = {
    {"one_window", one_window},
    {"two_windows", two_windows},
    {"interleaved_loads", interleaved_loads},
    {"lane_by_lane", lane_by_lane},
    {"one_float_sum", float_chains<1>},
    {"two_float_sums", float_chains<2>},
    {"four_sums", integer_chains<4, 12>},
    {"six_sums", integer_chains<6, 12>},
    {"long_body", integer_chains<4, 64>},
    {"huge_body", integer_chains<4, 1000>},
    {"many_configurations", many_configurations},
    {"nested_loops", nested_loops},
    {"roundings", roundings},
    {"saturation", saturation},
    {"legal_bytes", bytes<4, 8, 0x3120, 14>},
    {"start_in_a_word", bytes<2, 8, 0x3120, 0>},
    {"step_in_a_word", bytes<0, 6, 0x3120, 0>},
    {"long_step", bytes<0, 128, 0x3120, 0>},
    {"large_digit", bytes<0, 8, 0x4120, 0>},
    {"late_zstart", bytes<0, 8, 0x3120, 16>},
    {"odd_zstart", bytes<0, 8, 0x3120, 1>},
    {"odd_xstart", [] { mul16(null_v32int16(), 1, COLUMNS, null_v16int16(), 0, 0, 0, 1); }},
    {"late_float_zstart", [] { fpmul(null_v16float(), 0, 0, null_v8float(), 8, 0); }},
    {"narrow_x", [] { lmul8(null_v8int32(), 0, 0, null_v8int32(), 0, 0); }},
    {"moving_zstart",
     [] {
         PIPELINED (2) {
             lmul8(null_v16int32(), 0, 0, null_v8int32(), i, 0);
         }
     }},
    {"long_shift", [] { srs(null_v8acc80(), 63); }},
    {"no_such_part", [] { upd_w(null_v16int32(), 2, null_v8int32()); }},
    {"undefined_store", [] { *(v8int32 *)results = undef_v8int32(); }},
    {"aligned_load", load_at<16>},
    {"misaligned_load", load_at<8>},
    {"load_past_the_end", load_at<sizeof first - 16>},
    {"broken_promise",
     [] {
         for (int i = 0; i < 3; i++)
             chess_loop_range(4, )
             {
                 load_at<0>();
             }
     }},
    {"starved",
     [] {
         for (int i = 0; i < 2; i++)
             readincr_v4(nullptr);
     }},
};

void (*scene_to_run)();

void program(input_stream<int32> *in, output_stream<int32> *out)
{
    readincr_v4(in);
    event0();
    scene_to_run();
    event1();
    writeincr_v4(out, *(const v4int32 *)results);
}

/* Where the second buffer lies. The core is at 3, 1, and the first buffer at the start of 3, 0. */
const struct {
    const char *name;
    sim_location at;
} placements[] = {{"apart", {3, 2, 0}},
                  {"same_bank", {3, 0, 4096}},
                  {"overlapping", {3, 0, 2048}},
                  {"out_of_reach", {2, 1, 0}},
                  {"past_its_module", {3, 2, 28 * 1024}}};

} // namespace

int main(int argc, char **argv)
{
    sim_location second_at = placements[0].at;
    for (const auto &scene : scenes)
        scene_to_run = argc > 1 && strcmp(scene.name, argv[1]) == 0 ? scene.run : scene_to_run;
    for (const auto &placement : placements)
        second_at = argc > 2 && strcmp(placement.name, argv[2]) == 0 ? placement.at : second_at;
    if (!scene_to_run)
        return 2;
    adf::kernel core = adf::kernel::create(program);
    adf::input_gmio in;
    adf::output_gmio out;
    adf::parameter buffers[] = {adf::parameter::array(first), adf::parameter::array(second),
                                adf::parameter::array(results)};
    const sim_location places[] = {{3, 0, 0}, second_at, {3, 1, 0}};
    adf::connect(in.out[0], core.in[0]);
    adf::connect(core.out[0], out.in[0]);
    adf::location<adf::kernel>(core) = adf::tile(3, 1);
    adf::location<adf::stack>(core) = adf::address(4, 1, 0);
    for (int i = 0; i < 3; i++) {
        adf::connect(buffers[i], core);
        adf::location<adf::parameter>(buffers[i]) = places[i];
    }
    alignas(16) static char words[16];
    adf::graph::init();
    in.gm2aie_nb(words, sizeof words);
    out.aie2gm_nb(words, sizeof words);
    out.wait();
    adf::graph::end(0);
    return 0;
}
