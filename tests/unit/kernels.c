/* The corners of the portable kernels that ONNX's node tests do not reach. */
#include <math.h>

#include "kernels/walk.h"
#include "unit.h"

static const struct {
    k_dtype dtype;
    double largest, smallest;
} minifloats[] = {
    {K_F16, 65504, 0x1p-24},      {K_BF16, 0x1.fep127, 0x1p-133}, {K_F8E4M3FN, 448, 0x1p-9},
    {K_F8E4M3FNUZ, 240, 0x1p-10}, {K_F8E5M2, 57344, 0x1p-16},     {K_F8E5M2FNUZ, 57344, 0x1p-17},
    {K_F4E2M1, 6, 0.5},           {K_F8E8M0, 0x1p127, 0x1p-127},
};

START_TEST(every_minifloat_code_survives_widening)
{
    k_type type = {.dtype = minifloats[_i].dtype};
    double largest = 0;
    double smallest = INFINITY;
    for (unsigned code = 0; code < 1U << k_dtype_bits(type.dtype); code++) {
        uint16_t stored = (uint16_t)code;
        uint16_t again = 0;
        double real = k_get_real(&(k_tensor){&stored, &type}, 0);
        k_set_real(&(k_tensor){&again, &type}, 0, real);
        if (isnan(real) ? !isnan(k_get_real(&(k_tensor){&again, &type}, 0)) : again != stored)
            ck_abort_msg("the code %x comes back as %x", code, again);
        largest = isfinite(real) ? fmax(largest, real) : largest;
        smallest = real > 0 ? fmin(smallest, real) : smallest;
    }
    ck_assert(largest == minifloats[_i].largest && smallest == minifloats[_i].smallest);
}

START_TEST(f16_rounds_ties_to_even_and_overflows_to_infinity)
{
    const double cases[][2] = {{2049, 2048},      {2051, 2052}, {65519, 65504},
                               {65520, INFINITY}, {0x1p-25, 0}, {0x1.8p-24, 0x1p-23}};
    uint16_t stored = 0;
    k_tensor half = {&stored, &(k_type){.dtype = K_F16}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        k_set_real(&half, 0, cases[i][0]);
        ck_assert(k_get_real(&half, 0) == cases[i][1]);
    }
}

START_TEST(integer_functions_are_defined_everywhere)
{
    static const int64_t cases[][4] = {
        {K_DIV, 7, 0, 0},
        {K_DIV, INT64_MIN, -1, INT64_MIN},
        {K_DIV, -7, 2, -3},
        {K_REM, INT64_MIN, -1, 0},
        {K_REM, -7, 2, -1},
        {K_MOD, -7, 2, 1},
        {K_MOD, 7, -2, -1},
        {K_ADD, INT64_MAX, 1, INT64_MIN},
        {K_SHL, 1, 64, 0},
        {K_SHR, -8, 70, -1},
        {K_POW, -1, -3, -1},
        {K_POW, 2, -1, 0},
        {K_POW, 3, 39, 4052555153018976267},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        k_number left = {.integer = cases[i][1]};
        k_apply((k_function)cases[i][0], K_SIGNED, 1, &left, &(k_number){.integer = cases[i][2]});
        ck_assert_int_eq(left.integer, cases[i][3]);
    }
    ck_assert_int_eq(k_convert((k_number){NAN}, K_REAL, K_I64).integer, 0);
    ck_assert_int_eq(k_convert((k_number){1e30}, K_REAL, K_I64).integer, INT64_MAX);
}

START_TEST(the_first_nan_is_both_the_smallest_and_the_largest)
{
    k_tensor input = {(float[]){1, NAN, -3, NAN, 9}, &(k_type){K_F32, 1, {5}}};
    for (k_function extreme = K_MIN; extreme <= K_MAX; extreme++) {
        int64_t index = -1;
        k_arg_reduce(
            &(k_call){extreme, &(k_axis_params){0}, 1, &input, {&index, &(k_type){K_I64, 1, {1}}}});
        ck_assert_int_eq(index, 1);
    }
}

START_TEST(the_taps_inside_are_exactly_those_in_range)
{
    uint64_t seed = 1;
    for (int trial = 0; trial < 5000; trial++) {
        int64_t start = (int64_t)random_below(&seed, 30) - 15;
        int64_t step = 1 + random_below(&seed, 4);
        int64_t count = random_below(&seed, 8);
        int64_t limit = random_below(&seed, 10);
        k_range range = k_inside(start, step, count, limit);
        for (int64_t i = 0; i < count; i++)
            if ((i >= range.first && i < range.end) !=
                (start + i * step >= 0 && start + i * step < limit))
                ck_abort_msg("trial %d", trial);
        ck_assert(range.first >= 0 && range.first <= range.end && range.end <= count);
    }
}

/* The first two are flips, which have a loop of their own. The others only look like one. */
START_TEST(rescaled_bytes_are_moved_and_clamped)
{
    static const struct {
        k_dtype from, to;
        k_requantise_params params;
    } cases[] = {{K_I8, K_U8, {K_DOWN, 128, 0, 255}},
                 {K_U8, K_I8, {K_DOWN, -128, -128, 127}},
                 {K_I8, K_U8, {K_DOWN, 127, 0, 255}},
                 {K_I8, K_U8, {K_DOWN, 128, 1, 255}},
                 {K_U8, K_U8, {K_DOWN, 128, 0, 255}}};
    uint8_t bytes[256];
    uint8_t results[256];
    for (int i = 0; i < 256; i++)
        bytes[i] = (uint8_t)i;
    const k_type word = {.dtype = K_I32};
    const k_tensor none = {&(int32_t){0}, &word};
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        const k_requantise_params *p = &cases[c].params;
        const k_tensor inputs[] = {
            {bytes, &(k_type){cases[c].from, 1, {256}}}, {&(int32_t){1}, &word}, none, none};
        const k_tensor output = {results, &(k_type){cases[c].to, 1, {256}}};
        k_requantise(&(k_call){.params = p, .input_count = 4, .inputs = inputs, .output = output});
        for (int i = 0; i < 256; i++)
            ck_assert_int_eq(k_get_integer(&output, i),
                             k_max(p->min, k_min(p->max, k_get_integer(inputs, i) + p->zero)));
    }
}

void add_kernel_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_minifloat_code_survives_widening, 0, COUNT_OF(minifloats));
    tcase_add_test(tests, f16_rounds_ties_to_even_and_overflows_to_infinity);
    tcase_add_test(tests, integer_functions_are_defined_everywhere);
    tcase_add_test(tests, rescaled_bytes_are_moved_and_clamped);
    tcase_add_test(tests, the_first_nan_is_both_the_smallest_and_the_largest);
    tcase_add_test(tests, the_taps_inside_are_exactly_those_in_range);
}
