#include "verify/compare.h"

#include <math.h>

/* JSON has no infinity, and null is kept for no noise at all. */
enum { NO_SIGNAL_DB = 999 };

static double largest_finite(const tensor *x)
{
    double largest = 0;
    for (int64_t i = 0; i < onncc_type_elements(&x->type); i++)
        if (isfinite(tensor_real(x, i)))
            largest = fmax(largest, fabs(tensor_real(x, i)));
    return largest;
}

/* Rounding errors scale with the tensor, not with each element, so that is the default. */
static tolerance with_defaults(tolerance given, onncc_dtype dtype, double largest)
{
    if (!is_default_tolerance(given))
        return (tolerance){fmax(given.absolute, 0), .relative = fmax(given.relative, 0)};
    double share = dtype_bits(dtype) >= 32 ? 5e-4 : dtype == ONNCC_F16 ? 4e-3 : 2e-2;
    return (tolerance){.absolute = share * largest + 1e-7};
}

void noise_add(noise_meter *meter, double found, double expected)
{
    bool same = found == expected || (isnan(found) && isnan(expected));
    meter->signal += isfinite(expected) ? expected * expected : 0;
    meter->noise += same                         ? 0
                    : isfinite(found - expected) ? (found - expected) * (found - expected)
                                                 : INFINITY;
}

double noise_ratio_db(const noise_meter *meter)
{
    return meter->noise == 0 ? INFINITY
                             : fmax(10 * log10(meter->signal / meter->noise), -NO_SIGNAL_DB);
}

static double top1_agreement(const tensor *found, const tensor *expected)
{
    int64_t count = onncc_type_elements(&found->type);
    int64_t row = tensor_row_length(found);
    int64_t agreeing = 0;
    for (int64_t start = 0; start < count; start += row)
        agreeing +=
            row * (tensor_largest(found, start, row) == tensor_largest(expected, start, row));
    return count ? (double)agreeing / (double)count : 1;
}

static bool same_integer(const tensor *found, const tensor *expected, int64_t index)
{
    k_type type = {.dtype = (k_dtype)found->type.dtype};
    return k_get(&(k_tensor){found->data->data, &type}, index).natural ==
           k_get(&(k_tensor){expected->data->data, &type}, index).natural;
}

comparison compare_tensors(const tensor *found, const tensor *expected, tolerance allowed)
{
    comparison result = {.same_type = onncc_type_equal(&found->type, &expected->type)};
    if (!result.same_type)
        return result;
    result.largest = largest_finite(expected);
    bool exact = !dtype_is_real(found->type.dtype) && !allowed.for_integers;
    double least_snr = dtype_is_real(found->type.dtype) ? allowed.floats_snr : 0;
    noise_meter meter = {0};
    double zero = (double)allowed.zero;
    allowed = with_defaults(allowed, found->type.dtype, result.largest);
    double scale = result.largest > 0 ? result.largest : 1;
    double products[3] = {0}; /* found by expected, and each by itself */
    for (int64_t i = 0; i < onncc_type_elements(&found->type); i++) {
        double a = tensor_real(found, i);
        double b = tensor_real(expected, i);
        bool finite = isfinite(a) && isfinite(b);
        double error = finite ? fabs(a - b) : a == b || (isnan(a) && isnan(b)) ? 0 : INFINITY;
        result.max_error = fmax(result.max_error, error);
        double most = allowed.absolute + (finite ? allowed.relative * fabs(b) : 0);
        result.mismatches += exact ? !same_integer(found, expected, i) : error > most;
        noise_add(&meter, a - zero, b - zero);
        products[0] += finite ? a / scale * (b / scale) : 0;
        products[1] += finite ? a / scale * (a / scale) : 0;
        products[2] += finite ? b / scale * (b / scale) : 0;
    }
    double norms = sqrt(products[1] * products[2]);
    result.cosine = norms > 0 ? products[0] / norms : products[1] == products[2];
    result.top1 = top1_agreement(found, expected);
    result.snr = noise_ratio_db(&meter);
    result.matches = result.mismatches == 0 || (least_snr > 0 && result.snr >= least_snr);
    return result;
}

json_t *number_or_null(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *comparison_to_json(const comparison *result)
{
    if (!result->same_type)
        return json_pack("{sb}", "matches", false);
    return json_pack("{sb sI so so so so so}", "matches", result->matches, "mismatches",
                     (json_int_t)result->mismatches, "max_error", number_or_null(result->max_error),
                     "largest", number_or_null(result->largest), "cosine",
                     number_or_null(result->cosine), "top1", number_or_null(result->top1), "snr_db",
                     number_or_null(result->snr));
}
