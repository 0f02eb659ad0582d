/* How far one tensor is from another. */
#ifndef CORE_VERIFY_COMPARE_H
#define CORE_VERIFY_COMPARE_H

#include <jansson.h>

#include "eval/tensor.h"

/* A float matches when |found - expected| <= absolute + relative * |expected|. Integers, infinities
 * and NaN must be the same. With both fields unset, docs/verify.md gives the default. */
typedef struct {
    double absolute, relative;
    bool for_integers; /* they are quantised numbers, and the tolerance holds for them too */
    int64_t zero;      /* what their signal is measured from */
    double floats_snr; /* if set, floats also match when their noise is this many dB down */
} tolerance;

#define TOLERANCE_UNSET (-1)
#define DEFAULT_TOLERANCE ((tolerance){.absolute = TOLERANCE_UNSET, .relative = TOLERANCE_UNSET})

static inline bool is_default_tolerance(tolerance given)
{
    return given.absolute < 0 && given.relative < 0;
}

typedef struct {
    bool same_type, matches;
    int64_t mismatches;
    double max_error, largest; /* the second is the largest expected magnitude */
    double cosine;
    double snr;  /* in dB */
    double top1; /* the share of rows whose largest element is in the same place */
} comparison;

comparison compare_tensors(const tensor *found, const tensor *expected, tolerance allowed);
/* The caller owns the result, as it does that of number_or_null. */
json_t *comparison_to_json(const comparison *result);

typedef struct {
    double signal, noise;
} noise_meter;

void noise_add(noise_meter *meter, double found, double expected);
/* Infinite when there is no noise. */
double noise_ratio_db(const noise_meter *meter);

/* JSON has no infinity, so one becomes null. */
json_t *number_or_null(double number);

#endif
