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
#define MAX_NUMERATOR 0x1p48
enum { MAX_STEPS = 255, MAX_FITTED_SHIFT = 52 };

static bool are_powers_of_two(const value *constant)
{
    for (int64_t i = 0; i < onncc_type_elements(&constant->type); i++)
        if (!is_power_of_two(constant_real(constant, i)))
            return false;
    return true;
}

/* NULL if the multipliers cannot hold the scales. */
static const form *shifted(builder *b, const form *f, int64_t rounding)
{
    form *trial = form_copy(b, f);
    trial->exact = true;
    const form *made = form_rounded(b, trial, (narrowing){.params.rounding = rounding});
    return made && made->exact
               ? form_derived(b, f, made->sum.terms[0].integers, made->sum.terms[0].range)
               : NULL;
}

const form *form_divided(builder *b, const form *f, value *divisors)
{
    const form *ratio = form_scaled(b, f, "div", divisors);
    if (!ratio || form_is_whole(ratio))
        return ratio;
    if (are_powers_of_two(divisors))
        return shifted(b, ratio, K_TOWARD_ZERO);
    interval range = form_range(b, ratio);
    value *quotient = divide(b, form_realised(b, f, ONNCC_I64), cast(b, divisors, ONNCC_I64));
    form *result = form_derived(b, f, quotient, (interval){floor(range.low), ceil(range.high)});
    if (!result)
        return NULL;

    result->dividend = f;
    result->divisor = is_uniform(compact(b, divisors)) ? constant_real(divisors, 0) : 0;
    return result;
}

/* The form times its denominator, without the error that dividing left in its last bits. */
static const form *numerator_of(builder *b, const form *f)
{
    const form *scaled = form_scaled(b, f, "mul", scalar(b, ONNCC_F64, f->source.denominator));
    if (!scaled || magnitude(sum_range(b, &scaled->sum)) > MAX_NUMERATOR)
        return NULL;
    form *result = form_copy(b, scaled);
    for (int k = 0; k < result->sum.count; k++)
        result->sum.terms[k].scale = unary(b, "round", result->sum.terms[k].scale);
    result->sum.offset = unary(b, "round", result->sum.offset);
    result->bounds = (interval){round(result->bounds.low), round(result->bounds.high)};
    return result;
}

static const form *floored(builder *b, const form *whole, double divisor)
{
    /* Half way between two numerators, a multiplier's error does no harm if it is small enough. */
    value *by = scalar(b, ONNCC_F64, divisor);
    const form *ratio = form_scaled(b, form_moved(b, whole, scalar(b, ONNCC_F64, 0.5)), "div", by);
    if (!ratio)
        return NULL;
    interval range = form_range(b, ratio);
    if (rescale_error(b, &ratio->sum) < 0.5 / divisor) {
        range = (interval){floor(range.low), floor(range.high)};
        const form *made = form_rounded(b, ratio, (narrowing){.params.rounding = K_DOWN});
        return made ? form_derived(b, whole, made->sum.terms[0].integers, range) : NULL;
    }
    /* Truncating is flooring once nothing is negative. */
    double lift = fmax(0, -floor(range.low));
    const form *lifted = form_moved(b, whole, scalar(b, ONNCC_F64, lift * divisor));
    const form *quotient = form_moved(b, form_divided(b, lifted, by), scalar(b, ONNCC_F64, -lift));
    if (!quotient)
        return NULL;
    form *result = form_copy(b, quotient);
    result->dividend = whole;
    result->divisor = divisor;
    return result;
}

const form *form_made_whole(builder *b, const form *f, int64_t rounding)
{
    if (!f || f->source.denominator == 0)
        return NULL;
    double divisor = f->source.denominator;
    if (is_power_of_two(divisor))
        return form_is_whole(f) ? f : shifted(b, f, rounding);
    const form *whole = divisor <= MAX_DIVISOR ? numerator_of(b, f) : NULL;
    if (!whole)
        return NULL;
    if (rounding == K_TOWARD_ZERO && form_range(b, whole).low < 0)
        return form_divided(b, whole, scalar(b, ONNCC_F64, divisor));
    if (rounding != K_HALF_EVEN)
        return floored(b, whole, divisor);
    /* Only an odd divisor makes no ties. */
    return fmod(divisor, 2) == 1
               ? floored(b, form_moved(b, whole, scalar(b, ONNCC_F64, floor(divisor / 2))), divisor)
               : NULL;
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
