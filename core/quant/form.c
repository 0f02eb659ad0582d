#include "quant/form.h"

#include <math.h>

#include "eval/builder.h"

static const interval unbounded = {-INFINITY, INFINITY};

bool form_is_bounded(const form *f)
{
    return !interval_within(unbounded, f->bounds);
}

static bool is_number(const value *constant, double number)
{
    return is_uniform(constant) && constant_real(constant, 0) == number;
}

form *form_copy(builder *b, const form *f)
{
    form *copy = memory_copy(b->job, f, sizeof *f);
    copy->dividend = NULL;
    return copy;
}

const form *form_of_integers(builder *b, value *integers, interval range)
{
    if (!integers)
        return NULL;
    scaled_sum sum = {1, {{integers, range, scalar(b, ONNCC_F64, 1)}}, scalar(b, ONNCC_F64, 0)};
    return form_copy(b, &(form){sum, unbounded, .exact = true, .source.denominator = 1});
}

form *form_derived(builder *b, const form *source, value *integers, interval range)
{
    if (!integers)
        return NULL;
    form *result = form_copy(b, form_of_integers(b, integers, range));
    result->binding = source->binding;
    result->exact = source->exact;
    return result;
}

const form *form_with_integers(builder *b, const form *f, value *integers)
{
    if (!f || !integers)
        return NULL;
    form *result = form_copy(b, f);
    result->sum.terms[0].integers = integers;
    return result;
}

/* Questions */

bool form_is_whole(const form *f)
{
    for (int k = 0; k < f->sum.count; k++)
        if (!is_whole(f->sum.terms[k].scale))
            return false;
    return is_whole(f->sum.offset) && f->bounds.low == floor(f->bounds.low) &&
           f->bounds.high == floor(f->bounds.high);
}

bool form_is_plain(const form *f)
{
    return f->sum.count == 1 && is_number(f->sum.terms[0].scale, 1) &&
           is_number(f->sum.offset, 0) && !form_is_bounded(f);
}

static interval clamped(interval range, interval bounds)
{
    return (interval){fmin(fmax(range.low, bounds.low), bounds.high),
                      fmin(fmax(range.high, bounds.low), bounds.high)};
}

interval form_range(builder *b, const form *f)
{
    return clamped(sum_range(b, &f->sum), f->bounds);
}

/* Dividing by a scale that was multiplied in leaves an error in the last bits. */
static bool as_integer(double number, double *integer)
{
    *integer = round(number);
    return isinf(number) || fabs(number - *integer) <= 1e-9 * fmax(1, fabs(number));
}

bool form_zero(builder *b, const form *f, int64_t *zero)
{
    coefficient_table numbers = tabulate(b, &f->sum);
    double found = NAN;
    for (int64_t i = 0; i < numbers.count; i++) {
        const coefficients *c = &numbers.items[i];
        double own = 0;
        if (c->scales[0] == 0 && c->offset == 0)
            continue;
        if (!as_integer(-c->offset / c->scales[0], &own) || fabs(own) > 1 << 16 ||
            (!isnan(found) && own != found))
            return false;
        found = own;
    }
    *zero = isnan(found) ? 0 : (int64_t)found;
    return true;
}

/* Arithmetic */

/* Bounds can follow only an operation that is the same for every element. */
static form *ready_for(builder *b, const form *f, const value *amounts)
{
    if (f && amounts && form_is_bounded(f) && !is_uniform(amounts))
        f = form_settled(b, f);
    return f && amounts ? form_copy(b, f) : NULL;
}

const form *form_scaled(builder *b, const form *f, const char *name, value *amounts)
{
    amounts = compact(b, cast(b, amounts, ONNCC_F64));
    form *result = ready_for(b, f, amounts);
    if (!result)
        return NULL;
    for (int k = 0; k <= result->sum.count; k++) {
        value **numbers = k ? &result->sum.terms[k - 1].scale : &result->sum.offset;
        *numbers = compact(b, binary(b, name, *numbers, amounts));
        if (!*numbers || !isfinite(magnitude(constant_range(*numbers))))
            return NULL;
    }
    if (form_is_bounded(result)) {
        double factor = constant_real(binary(b, name, scalar(b, ONNCC_F64, 1), amounts), 0);
        double ends[] = {result->bounds.low * factor, result->bounds.high * factor};
        result->bounds =
            factor == 0 ? unbounded : (interval){fmin(ends[0], ends[1]), fmax(ends[0], ends[1])};
    }
    return result;
}

const form *form_moved(builder *b, const form *f, value *amounts)
{
    amounts = compact(b, cast(b, amounts, ONNCC_F64));
    form *result = ready_for(b, f, amounts);
    if (!result || !isfinite(magnitude(constant_range(amounts))))
        return NULL;
    result->sum.offset = compact(b, add(b, result->sum.offset, amounts));
    result->bounds.low += constant_real(amounts, 0);
    result->bounds.high += constant_real(amounts, 0);
    return result->sum.offset ? result : NULL;
}

const form *form_sum(builder *b, const form *left, const form *right)
{
    left = form_settled(b, left);
    right = form_settled(b, right);
    if (!left || !right)
        return NULL;
    form *result = form_copy(b, left);
    result->sum.terms[result->sum.count++] = right->sum.terms[0];
    result->binding |= right->binding;
    result->exact &= right->exact;
    return form_moved(b, result, right->sum.offset);
}

const form *form_clamped(builder *b, const form *f, interval bounds)
{
    if (!f || !(bounds.low <= bounds.high) || bounds.low == INFINITY || bounds.high == -INFINITY)
        return NULL;
    form *result = form_copy(b, f);
    result->bounds = clamped(f->bounds, bounds);
    return result;
}

/* Building integers */

static double round_as(int64_t rounding, double number)
{
    return rounding == K_DOWN          ? floor(number)
           : rounding == K_TOWARD_ZERO ? trunc(number)
                                       : nearbyint(number);
}

static interval after_rounding(interval range, const k_requantise_params *params)
{
    return (interval){round_as(params->rounding, range.low) + (double)params->zero,
                      round_as(params->rounding, range.high) + (double)params->zero};
}

static int64_t saturated(double number)
{
    return k_convert((k_number){number}, K_REAL, K_I64).integer;
}

/* Moving and clamping what a requantise gives is one requantise. */
static value *merged_with_producer(builder *b, const onncc_node *producer, narrowing how)
{
    k_requantise_params first = narrowing_of(producer).params;
    interval limits = clamped((interval){(double)first.min + (double)how.params.zero,
                                         (double)first.max + (double)how.params.zero},
                              (interval){(double)how.params.min, (double)how.params.max});
    how.params = (k_requantise_params){first.rounding, first.zero + how.params.zero,
                                       saturated(limits.low), saturated(limits.high)};
    builder credited = *b;
    onncc_builder_absorb(&credited, producer);
    return build_requantise(&credited, node_inputs(producer), how);
}

static value *narrowed(builder *b, const form *f, narrowing how, bool *exact)
{
    const term *only = &f->sum.terms[0];
    double moved = 0;
    bool is_only_moved =
        f->sum.count == 1 && is_number(only->scale, 1) && is_uniform(f->sum.offset) &&
        as_integer(constant_real(f->sum.offset, 0), &moved) && fabs(moved) <= 1 << 20;
    /* An offset that is whole but for its last bits is as good only where it rounds to the nearest.
     */
    if (!is_only_moved || (how.params.rounding != K_HALF_EVEN && !is_whole(f->sum.offset)))
        return build_rescale(b, &f->sum, how, exact);
    how.params.zero += (int64_t)moved;
    interval limits = {(double)how.params.min, (double)how.params.max};
    if (how.params.zero == 0 && only->integers->type.dtype == how.to &&
        interval_within(only->range, limits))
        return only->integers;
    /* Unless the form binds, those integers are a tensor that is stored anyway. */
    if (f->binding && onncc_node_is(only->integers->producer, "requantise"))
        return merged_with_producer(b, only->integers->producer, how);
    how.params.rounding = K_DOWN;
    return build_rescale(b, &(scaled_sum){1, {*only}, scalar(b, ONNCC_F64, 0)}, how, exact);
}

const form *form_rounded(builder *b, const form *f, narrowing how)
{
    if (!f)
        return NULL;
    interval range = after_rounding(form_range(b, f), &how.params);
    /* One more on each side allows for rounded multipliers. */
    interval reached = form_is_whole(f) ? range : (interval){range.low - 1, range.high + 1};
    if (!how.to && magnitude(reached) > MAX_WHOLE)
        return NULL;
    how.to = how.to ? how.to : dtype_holding(range);
    interval limits = clamped(after_rounding(f->bounds, &how.params), dtype_range(how.to));
    how.params.min = saturated(limits.low);
    how.params.max = saturated(limits.high);
    form traits = *f;
    value *integers = narrowed(b, f, how, &traits.exact);
    /* Later sums are proved to fit from this range, so it must hold whatever was rounded. */
    return form_derived(b, &traits, integers, clamped(traits.exact ? range : reached, limits));
}

const form *form_settled(builder *b, const form *f)
{
    if (!f || (f->sum.count == 1 && !form_is_bounded(f)))
        return f;
    if (form_is_whole(f))
        return form_rounded(b, f, (narrowing){0});
    /* Bounds that fall on integers, as those of a Relu do, clamp the integers. */
    const term *only = &f->sum.terms[0];
    double scale = constant_real(only->scale, 0);
    double offset = constant_real(f->sum.offset, 0);
    interval limits;
    if (f->sum.count > 1 || !is_uniform(only->scale) || !is_uniform(f->sum.offset) || scale <= 0 ||
        !as_integer((f->bounds.low - offset) / scale, &limits.low) ||
        !as_integer((f->bounds.high - offset) / scale, &limits.high))
        return NULL;
    const form *integers =
        form_clamped(b, form_of_integers(b, only->integers, only->range), limits);
    integers = form_rounded(b, integers, (narrowing){.to = only->integers->type.dtype});
    if (!integers)
        return NULL;
    form *result = form_copy(b, f);
    result->sum.terms[0] =
        (term){integers->sum.terms[0].integers, integers->sum.terms[0].range, only->scale};
    result->bounds = unbounded;
    return result;
}

value *form_realised(builder *b, const form *f, onncc_dtype dtype)
{
    if (form_is_whole(f) && !form_is_plain(f)) {
        bool fits =
            dtype_is_integer(dtype) && interval_within(form_range(b, f), dtype_range(dtype));
        f = form_rounded(b, f, (narrowing){.to = fits ? dtype : ONNCC_UNTYPED});
    }
    if (!f || form_is_plain(f))
        return f ? cast(b, f->sum.terms[0].integers, dtype) : NULL;
    if (!dtype_is_real(dtype))
        return NULL;
    value *total = NULL;
    for (int k = 0; k < f->sum.count; k++) {
        const term *each = &f->sum.terms[k];
        value *part = mul(b, cast(b, each->integers, dtype), cast(b, each->scale, dtype));
        total = k ? add(b, total, part) : part;
    }
    if (!is_number(f->sum.offset, 0))
        total = add(b, total, cast(b, f->sum.offset, dtype));
    return form_is_bounded(f) ? clamp(b, total, f->bounds.low, f->bounds.high) : total;
}
