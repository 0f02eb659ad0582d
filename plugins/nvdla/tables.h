/* Filling the look-up tables of SDP and CDP. Each has two: LE with 64 steps, and LO with 256. */
#ifndef NVDLA_TABLES_H
#define NVDLA_TABLES_H

#include "layer.h"

enum { HALF_COUNT = 1 << 16 };

/* Exact: `entries` has the result for each stored byte, from -128 up. */
const dla_lut *table_of_bytes(onncc_job *job, const int8_t *entries);
/* `function` has the result for each half, by its bits. NULL if no table comes near it. */
const dla_lut *table_of_halves(onncc_job *job, const float *function);

/* LRN's gain, from the sum of the squares. */
const dla_lut *table_of_half_gains(onncc_job *job, lrn_terms terms);
/* The same for bytes less their zero point. `*unit` is the gain that an entry of 1 stands for. */
const dla_lut *table_of_byte_gains(onncc_job *job, lrn_terms terms, int local_size, double *unit);
/* What CDP reads from that table. */
int16_t interpolate_gain(const dla_lut *table, int32_t sum);

static inline int32_t largest_square_sum(int local_size)
{
    return local_size * 255 * 255;
}

#endif
