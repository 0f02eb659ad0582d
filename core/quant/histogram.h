/* The distribution of a tensor's numbers, and the range that is best kept of it. */
#ifndef CORE_QUANT_HISTOGRAM_H
#define CORE_QUANT_HISTOGRAM_H

#include "quant/constants.h"

enum { HISTOGRAM_BINS = 8192 };

/* Start one zeroed. Zeros are not counted, since every range holds zero exactly. */
typedef struct {
    interval seen;
    double reach; /* the bins span this much on each side of zero; it doubles as needed */
    double bins[HISTOGRAM_BINS];
} histogram;

#define RANGE_METHODS "mse minmax percentile entropy"
typedef enum { LEAST_SQUARES, MIN_MAX, PERCENTILE, ENTROPY } range_method;

/* The numbers must be finite. */
void histogram_add(histogram *h, const float *numbers, int64_t count);
interval histogram_range(const histogram *h, range_method method);

#endif
