/* Rescaling against its definition in exact arithmetic, and the choice of ranges. */
#include <math.h>

#include "eval/builder.h"
#include "kernels/integer.h"
#include "quant/form.h"
#include "quant/histogram.h"
#include "unit.h"

START_TEST(each_rounding_does_as_its_name_says)
{
    for (int shift = 0; shift < 5; shift++) {
        for (int64_t number = -70; number <= 70; number++) {
            double real = ldexp((double)number, -shift);
            const double expected[] = {floor(real), trunc(real), floor(real + 0.5), nearbyint(real),
                                       round(real)};
            for (int rounding = K_DOWN; rounding <= K_HALF_AWAY; rounding++)
                ck_assert_int_eq(k_round_shift(number, shift, rounding),
                                 (int64_t)expected[rounding]);
        }
    }
}

enum { SPAN = 1 << 15 };

/* Every integer of i16 as a constant, so that the builder folds whatever is built on it. */
static const form *all_inputs(builder *b)
{
    value *x = cast(b, with_number(b, "sub", iota(b, 2 * SPAN, 0), SPAN), ONNCC_I32);
    return form_of_integers(b, x, (interval){-SPAN, SPAN - 1});
}

static builder *scratch_builder(void)
{
    must_import("onncc-ir 1 graph(%x: f32[1]) { return %x }");
    return onncc_builder_before(job->module->graph->end);
}

START_TEST(a_clamped_quotient_is_exact_for_every_input)
{
    builder *b = scratch_builder();
    uint64_t seed = 1 + (uint64_t)_i;
    int64_t divisor = ((int64_t)1 << (16 + random_below(&seed, 9))) - 1;
    int64_t factor = (int64_t)random_below(&seed, 200000) - 50000;
    int64_t addend = (int64_t)random_below(&seed, 1 << 28) - (1 << 27);
    const form *f = form_scaled(b, all_inputs(b), "mul", scalar_int(b, factor));
    f = form_divided(b, form_moved(b, f, scalar_int(b, addend)), scalar_int(b, divisor));
    f = form_of_clamped_quotient(b, f, (interval){0, 255});
    ck_assert_ptr_nonnull(f);
    for (int64_t x = -SPAN; x < SPAN; x++) {
        int64_t quotient = (factor * x + addend) / divisor;
        if (constant_int(f->sum.terms[0].integers, x + SPAN) != (quotient < 0     ? 0
                                                                 : quotient > 255 ? 255
                                                                                  : quotient))
            ck_abort_msg("it is wrong at %ld", (long)x);
    }
}

START_TEST(an_inexact_scale_still_floors_whole_numbers_right)
{
    builder *b = scratch_builder();
    int64_t divisor = 3 + 2 * _i;
    const form *f = form_scaled(b, all_inputs(b), "div", scalar_int(b, divisor));
    f = form_rounded(b, f, (narrowing){.params.rounding = K_DOWN});
    ck_assert(!f->exact);
    for (int64_t x = -SPAN; x < SPAN; x++)
        if (constant_real(f->sum.terms[0].integers, x + SPAN) != floor((double)x / (double)divisor))
            ck_abort_msg("it is wrong at %ld", (long)x);
}

START_TEST(only_min_max_keeps_a_lone_outlier)
{
    enum { COUNT = 1 << 20 };
    histogram *h = NEW(job, histogram);
    float *numbers = NEW_ARRAY(job, float, COUNT);
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT; i++)
        numbers[i] = (float)random_below(&seed, 1 << 20) / (1 << 19) - 1;
    histogram_add(h, numbers, COUNT);
    histogram_add(h, &(float){3.9F}, 1); /* after the bins have been laid out */
    interval range = histogram_range(h, (range_method)_i);
    ck_assert_double_eq_tol(range.low, -1, 0.05);
    if (_i == MIN_MAX)
        ck_assert_double_eq(range.high, 3.9F);
    else
        ck_assert(range.high > 0.95 && range.high < 2.5);
}

void add_quant_tests(TCase *tests)
{
    tcase_add_test(tests, each_rounding_does_as_its_name_says);
    tcase_add_loop_test(tests, a_clamped_quotient_is_exact_for_every_input, 0, 8);
    tcase_add_loop_test(tests, an_inexact_scale_still_floors_whole_numbers_right, 0, 3);
    tcase_add_loop_test(tests, only_min_max_keeps_a_lone_outlier, LEAST_SQUARES, ENTROPY + 1);
}
