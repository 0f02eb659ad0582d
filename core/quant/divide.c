/* Integer division by a constant, which must be exact.
 *
 * A power of two is a shift. NEMO also divides by one less than that, which no multiplier matches
 * everywhere. But once the quotient is clamped it is a short staircase, and it is enough to find a
 * multiplier and an offset that put every step in the same place. */
#include <math.h>

#include "eval/builder.h"
#include "quant/form.h"

/* These keep every product below within 63 bits. */
#define MAX_DIVISOR 0x1p40
enum { MAX_STEPS = 255, MAX_FITTED_SHIFT = 52 };

static bool is_power_of_two(const value *constant)
{
    int exponent = 0;
    for (int64_t i = 0; i < onncc_type_elements(&constant->type); i++)
        if (fabs(frexp(constant_real(constant, i), &exponent)) != 0.5)
            return false;
    return true;
}

const form *form_divided(builder *b, const form *f, value *divisors)
{
    const form *ratio = form_scaled(b, f, "div", divisors);
    if (!ratio || form_is_whole(ratio))
        return ratio;
    if (is_power_of_two(divisors))
        return form_rounded(b, ratio, (narrowing){.params.rounding = K_TOWARD_ZERO});
    interval range = form_range(b, ratio);
    value *quotient = divide(b, form_realised(b, f, ONNCC_I64), cast(b, divisors, ONNCC_I64));
    form *result = form_derived(b, f, quotient, (interval){floor(range.low), ceil(range.high)});
    if (!result)
        return NULL;

    result->dividend = f;
    result->divisor = is_uniform(compact(b, divisors)) ? constant_real(divisors, 0) : 0;
    return result;
}

typedef struct {
    int64_t multiplier, offset, shift;
} line;

static int64_t divide_up(int64_t number, int64_t divisor)
{
    return number / divisor + (number % divisor > 0);
}

/* For floor((factor * x + addend) / divisor), from `bounds.low` to `bounds.high`. */
static bool fit_line(const coefficients *c, double divisor, interval inputs, interval bounds,
                     line *fitted)
{
    int64_t factor = (int64_t)fabs(c->scales[0]);
    double reach = (fabs(c->scales[0]) * magnitude(inputs) + fabs(c->offset)) / divisor + MAX_STEPS;
    if (factor == 0) {
        *fitted = (line){.offset = (int64_t)floor(c->offset / divisor)};
        return true;
    }
    int shift =
        (int)fmin(fmin(29 - ilogb((double)factor / divisor), 59 - ilogb(reach)), MAX_FITTED_SHIFT);
    if (shift < 0)
        return false;
    int64_t multiplier = llround(ldexp((double)factor / divisor, shift));
    int64_t least = INT64_MIN;
    int64_t most = INT64_MAX;
    for (int64_t step = (int64_t)bounds.low + 1; step <= (int64_t)bounds.high; step++) {
        int64_t first = divide_up(step * (int64_t)divisor - (int64_t)c->offset, factor);
        int64_t lowest = (step << shift) - multiplier * first;
        least = lowest > least ? lowest : least;
        most = lowest + multiplier - 1 < most ? lowest + multiplier - 1 : most;
    }
    *fitted = (line){c->scales[0] < 0 ? -multiplier : multiplier, least, shift};
    return least <= most;
}

const form *form_of_clamped_quotient(builder *b, const form *quotient, interval bounds)
{
    const form *f = quotient->dividend;
    if (!f || f->sum.count > 1 || quotient->divisor < 1 || quotient->divisor > MAX_DIVISOR ||
        !interval_within(bounds, (interval){0, MAX_STEPS}) || !(bounds.low < bounds.high) ||
        bounds.low != floor(bounds.low) || bounds.high != floor(bounds.high) ||
        isfinite(f->bounds.low) || isfinite(f->bounds.high))
        return NULL;
    coefficient_table numbers = tabulate(b, &f->sum);
    value *inputs[] = {f->sum.terms[0].integers, NULL, NULL, NULL};
    for (size_t k = RQ_MULTIPLIER; k <= RQ_SHIFT; k++)
        inputs[k] = rescale_constant(b, k, &numbers.type);
    for (int64_t i = 0; i < numbers.count; i++) {
        line fitted;
        if (!fit_line(&numbers.items[i], quotient->divisor, f->sum.terms[0].range, bounds, &fitted))
            return NULL;
        constant_set_int(inputs[RQ_MULTIPLIER], i, fitted.multiplier);
        constant_set_int(inputs[RQ_OFFSET], i, fitted.offset);
        constant_set_int(inputs[RQ_SHIFT], i, fitted.shift);
    }
    narrowing how = {ONNCC_U8, {K_DOWN, 0, (int64_t)bounds.low, (int64_t)bounds.high}};
    value *bytes = build_requantise(b, (onncc_values){COUNT_OF(inputs), inputs}, how);
    return form_derived(b, quotient, bytes, bounds);
}
