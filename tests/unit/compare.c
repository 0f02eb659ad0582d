/* Most end-to-end tests rest on this comparison, so it must be able to fail. */
#include <math.h>

#include "unit.h"
#include "verify/compare.h"

static const tolerance defaults = {TOLERANCE_UNSET, TOLERANCE_UNSET};

static comparison compare_pairs(onncc_dtype dtype, const void *found, const void *expected,
                                tolerance allowed)
{
    onncc_type type = {dtype, 1, {2}};
    return compare_tensors(&(tensor){type, &(blob){.data = (void *)found}},
                           &(tensor){type, &(blob){.data = (void *)expected}}, allowed);
}

START_TEST(floats_match_within_the_tolerance_and_no_further)
{
    static const struct {
        float found[2], expected[2];
        tolerance allowed;
        bool matches;
    } cases[] = {
        {{100, 0.04F}, {100, 0}, {-1, -1}, true},
        {{100, 0.06F}, {100, 0}, {-1, -1}, false},
        {{100, 0.04F}, {100, 0}, {0.01, -1}, false},
        {{101, 1}, {100, 1}, {-1, 0.011}, true},
        {{NAN, INFINITY}, {NAN, INFINITY}, {0, 0}, true},
        {{NAN, 1}, {1, 1}, {9, 9}, false},
        {{1, 1}, {INFINITY, 1}, {9, 9}, false},
        {{-INFINITY, 1}, {INFINITY, 1}, {9, 9}, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_msg(
            compare_pairs(ONNCC_F32, cases[i].found, cases[i].expected, cases[i].allowed).matches ==
                cases[i].matches,
            "case %zu", i);
}

START_TEST(integers_must_be_equal_even_past_a_doubles_precision)
{
    ck_assert(!compare_pairs(ONNCC_I64, (int64_t[]){INT64_MAX, 0}, (int64_t[]){INT64_MAX - 1, 0},
                             defaults)
                   .matches);
}

START_TEST(the_figures_are_right)
{
    comparison result = compare_pairs(ONNCC_F32, (float[]){3, 4}, (float[]){4, 3}, defaults);
    ck_assert(result.max_error == 1 && result.largest == 4 && result.top1 == 0 &&
              result.mismatches == 2);
    ck_assert_double_eq_tol(result.cosine, 0.96, 1e-12);
}

void add_compare_tests(TCase *tests)
{
    tcase_add_test(tests, floats_match_within_the_tolerance_and_no_further);
    tcase_add_test(tests, integers_must_be_equal_even_past_a_doubles_precision);
    tcase_add_test(tests, the_figures_are_right);
}
