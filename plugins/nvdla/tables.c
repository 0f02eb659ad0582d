#include "tables.h"

#include <math.h>

/* An f16 table may miss by this share of its result, or of SMALL_RESULT if that is more. */
#define TOLERANCE 0.01
#define SMALL_RESULT 0.25

static dla_lut *new_table(onncc_job *job, int in_both, int beyond_both)
{
    dla_lut *table = NEW_ARRAY(job, dla_lut, 1);
    table->le_method = DLA_LE_LINEAR;
    table->hybrid_priority = (uint8_t)in_both;
    table->under_priority = table->over_priority = (uint8_t)beyond_both;
    return table;
}

const dla_lut *table_of_bytes(onncc_job *job, const int8_t *entries)
{
    dla_lut *table = new_table(job, DLA_PREFER_LO, DLA_PREFER_LO);
    for (int i = 0; i <= DLA_LO_STEPS; i++)
        table->lo[i] = (int16_t)entries[least(i, 255)];
    /* LE spans the same, and so is never chosen. */
    table->le_shift = 2;
    table->le_start = table->lo_start = (uint64_t)INT8_MIN;
    table->le_end = table->lo_end = INT8_MAX + 1;
    return table;
}

/* Functions of halves: LO is fine near zero, LE is wider, and beyond it are straight lines. */

typedef struct {
    const float *function;
    int fine, wide; /* each table reaches 2 to this power from zero */
} fit;

static double true_at(const fit *f, double x)
{
    return f->function[dla_half_from_float((float)x)];
}

static double slope_beyond(const fit *f, double side)
{
    double edge = ldexp(side, f->wide);
    double far = side * DLA_HALF_MAX;
    return dla_half_to_float(
        dla_half_from_float((float)((true_at(f, far) - true_at(f, edge)) / (far - edge))));
}

static double fitted_at(const fit *f, double x)
{
    double edge = copysign(ldexp(1, f->wide), x);
    if (fabs(x) >= fabs(edge))
        return true_at(f, edge) + (x - edge) * slope_beyond(f, copysign(1, x));
    double step = fabs(x) < ldexp(1, f->fine) ? ldexp(2, f->fine) / DLA_LO_STEPS
                                              : ldexp(2, f->wide) / DLA_LE_STEPS;
    double below = floor(x / step) * step;
    return true_at(f, below) + (true_at(f, below + step) - true_at(f, below)) * (x - below) / step;
}

/* Over every so many of the finite halves. It stops at `limit`. */
static double worst_error(const fit *f, int every, double limit)
{
    double worst = 0;
    for (int bits = HALF_COUNT - 1; bits >= 0 && worst < limit; bits -= every) {
        double x = dla_half_to_float((uint16_t)bits);
        double wanted = f->function[bits];
        double error = fabs(fitted_at(f, x) - wanted) / fmax(fabs(wanted), SMALL_RESULT);
        if (isfinite(x))
            worst = isfinite(error) ? fmax(worst, error) : INFINITY;
    }
    return worst;
}

static int16_t half_entry(double real)
{
    return (int16_t)dla_half_from_float((float)fmax(fmin(real, DLA_HALF_MAX), -DLA_HALF_MAX));
}

const dla_lut *table_of_halves(onncc_job *job, const float *function)
{
    fit best = {0};
    double lowest = TOLERANCE;
    for (int fine = -1; fine <= 8; fine++) {
        for (fit f = {function, fine, fine + 1}; f.wide <= fine + 4; f.wide++) {
            double error = worst_error(&f, 31, lowest);
            best = error < lowest ? f : best;
            lowest = fmin(error, lowest);
        }
    }
    if (!best.function || worst_error(&best, 1, TOLERANCE) >= TOLERANCE)
        return NULL;
    dla_lut *table = new_table(job, DLA_PREFER_LO, DLA_PREFER_LE);
    float fine = ldexpf(1, best.fine);
    float wide = ldexpf(1, best.wide);
    table->lo_shift = (int8_t)ilogbf(2 * fine / DLA_LO_STEPS);
    table->le_shift = (int8_t)ilogbf(2 * wide / DLA_LE_STEPS);
    for (int i = 0; i <= DLA_LO_STEPS; i++)
        table->lo[i] = half_entry(true_at(&best, ldexp(i, table->lo_shift) - fine));
    for (int i = 0; i <= DLA_LE_STEPS; i++)
        table->le[i] = half_entry(true_at(&best, ldexp(i, table->le_shift) - wide));
    table->lo_start = dla_float_bits(-fine), table->lo_end = dla_float_bits(fine);
    table->le_start = dla_float_bits(-wide), table->le_end = dla_float_bits(wide);
    table->le_under.half = (uint16_t)half_entry(slope_beyond(&best, -1));
    table->le_over.half = (uint16_t)half_entry(slope_beyond(&best, 1));
    return table;
}

/* LRN */

static double gain_at(lrn_terms terms, double sum)
{
    return pow(terms.bias + terms.factor * sum, -terms.power);
}

/* Chords lie above the curve. Ends that are lowered like this make the one from `sum` over `step`
 * right on average. */
static double lowered_gain(lrn_terms terms, double sum, double step)
{
    double chord = (gain_at(terms, sum) + gain_at(terms, sum + step)) / 2;
    return gain_at(terms, sum) *
           (chord > 0 ? (1 + 2 * gain_at(terms, sum + step / 2) / chord) / 3 : 1);
}

/* LO reaches a sum that is 16 to 32 times the bias. Beyond it, LE has one entry for each octave. */
const dla_lut *table_of_half_gains(onncc_job *job, lrn_terms terms)
{
    dla_lut *table = new_table(job, DLA_PREFER_LO, DLA_PREFER_LO);
    int reach = (int)fmax(fmin(floor(log2(32 * terms.bias / terms.factor)), 40), -16);
    table->lo_shift = (int8_t)(reach - 8);
    table->lo_end = dla_float_bits(ldexpf(1, reach));
    for (int i = 0; i <= DLA_LO_STEPS; i++)
        table->lo[i] = half_entry(
            lowered_gain(terms, ldexp(i, table->lo_shift), i ? ldexp(1, table->lo_shift) : 0));
    table->le_method = DLA_LE_EXPONENTIAL;
    table->over_priority = DLA_PREFER_LE;
    table->le_shift = (int8_t)(reach - 1);
    table->le_end = dla_float_bits(ldexpf(1, table->le_shift + DLA_LE_STEPS));
    for (int i = 0; i <= DLA_LE_STEPS; i++) {
        double sum = ldexp(1, table->le_shift + i);
        table->le[i] = half_entry(lowered_gain(terms, sum, sum));
    }
    return table;
}

/* LO spans every sum. LE repeats its first steps more finely, where the curve bends most. */
const dla_lut *table_of_byte_gains(onncc_job *job, lrn_terms terms, int local_size, double *unit)
{
    dla_lut *table = new_table(job, DLA_PREFER_LE, DLA_PREFER_LO);
    table->lo_shift = (int8_t)(ilogb(largest_square_sum(local_size)) + 1 - 8);
    table->le_shift = (int8_t)(table->lo_shift - 4);
    table->lo_end = (uint64_t)DLA_LO_STEPS << table->lo_shift;
    table->le_end = (uint64_t)DLA_LE_STEPS << table->le_shift;
    *unit = gain_at(terms, 0) / INT16_MAX;
    for (int i = 0; i <= DLA_LO_STEPS; i++)
        table->lo[i] = (int16_t)lround(gain_at(terms, ldexp(i, table->lo_shift)) / *unit);
    for (int i = 0; i <= DLA_LE_STEPS; i++)
        table->le[i] = (int16_t)lround(gain_at(terms, ldexp(i, table->le_shift)) / *unit);
    return table;
}

int16_t interpolate_gain(const dla_lut *table, int32_t sum)
{
    bool is_fine = (uint64_t)sum < table->le_end;
    int shift = (uint8_t)(is_fine ? table->le_shift : table->lo_shift);
    int32_t index = sum >> shift;
    int32_t below = is_fine ? table->le[index] : table->lo[index];
    int32_t above = is_fine ? table->le[index + 1] : table->lo[index + 1];
    return (int16_t)(below + lround(ldexp((above - below) * (sum - (index << shift)), -shift)));
}
