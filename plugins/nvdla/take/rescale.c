/* Fits real scales and offsets to SDP's integers.
 *
 * X1 adds 16 bits to the source, with one shift for all channels, and multiplies by 16 bits. That
 * gives a fine unit of the result. X2 adds the second tensor, whose step is then 2^n of those
 * units; without one, it adds what X1's offsets missed. The output convertor rounds, once. */
#include <math.h>
#include <stdlib.h>

#include "take.h"

enum { FRACTION_BITS = 16, MAX_SHIFT = 15, MAX_TRUNCATE = 48 };
/* In steps of the result: an error that is not worth mending, and an offset that is too far out. */
#define NEGLIGIBLE (1.0 / 32)
#define FAR 4096

rescaling new_rescaling(const offer *o, int32_t count)
{
    return (rescaling){count, NEW_ARRAY(o->job, double, count), NEW_ARRAY(o->job, double, count),
                       .min = INT8_MIN, .max = INT8_MAX};
}

static double within(double real, double limit)
{
    return fmax(fmin(real, limit), -limit);
}

/* For x * scale + offset. A power of two is exact, with a scale of 1. */
dla_convertor convertor_for(double scale, double offset)
{
    int truncate = (int)fmax(fmin(13 - ilogb(scale), MAX_TRUNCATE), 0);
    int32_t multiplier = (int32_t)round(within(ldexp(scale, truncate), INT16_MAX));
    for (; truncate > 0 && multiplier % 2 == 0; truncate--)
        multiplier /= 2;
    double taken = multiplier ? -offset / ldexp(multiplier, -truncate) : 0;
    return (dla_convertor){(int16_t)multiplier, (uint8_t)truncate, 1,
                           (int32_t)round(within(taken, INT32_MAX))};
}

typedef struct {
    const offer *o;
    draft d;
    rescaling r;
    int32_t count;
    int fraction_bits, truncate, shift;
    double unit;     /* in steps of the result */
    double common;   /* the part of the offsets that the convertor adds */
    double *surplus; /* of each sum, because the pad value is not zero */
    int16_t *multipliers, *biases;
    double *missed, worst;
    int8_t *rounded; /* a copy of the weights, if some have been rounded again */
} fitting;

static double scale_at(const fitting *f, int32_t i)
{
    return f->r.scales[i % f->r.count];
}

static double offset_at(const fitting *f, int32_t i)
{
    return f->r.offsets[i % f->r.count] - f->common;
}

static double step_of(const fitting *f, double multiplier)
{
    return ldexp(multiplier * f->unit, -f->truncate);
}

static int64_t kernel_size(const fitting *f)
{
    return elements_of(f->d.inputs[1]) / f->count;
}

static void measure_surplus(fitting *f, int32_t i)
{
    int64_t size = kernel_size(f);
    const int8_t *weights = (const int8_t *)onncc_value_data(f->d.inputs[1]) + i * size;
    int64_t sum = 0;
    for (int64_t k = 0; k < size; k++)
        sum += weights[k];
    f->surplus[i] = (double)(sum * f->d.l.pad_value);
}

static int shift_to_fit(double largest)
{
    return largest <= INT16_MAX ? 0 : (int)fmin(ilogb(largest / INT16_MAX) + 1, MAX_SHIFT);
}

static bool choose_unit(fitting *f, bool rectifies)
{
    int32_t smallest = 0;
    double largest = 0;
    for (int32_t i = 0; i < f->r.count; i++) {
        largest = fmax(largest, fabs(f->r.scales[i]));
        smallest = fabs(f->r.scales[i]) < fabs(f->r.scales[smallest]) ? i : smallest;
    }
    double coarse = f->r.addend ? f->r.addend_scale : 1;
    double room = fabs(coarse) * fmin(INT16_MAX / largest, 1 << 16);
    if (!(room >= 1))
        return false;
    f->fraction_bits = (int)fmin(ilogb(room), FRACTION_BITS);
    f->unit = ldexp(coarse, -f->fraction_bits);
    f->truncate =
        largest > 0 ? (int)fmin(ilogb(INT16_MAX * fabs(f->unit) / largest), MAX_TRUNCATE) : 0;
    f->common = rectifies                            ? f->r.min
                : fabs(f->r.offsets[smallest]) < FAR ? f->r.offsets[smallest]
                                                     : 0;
    return true;
}

static double bias_for(const fitting *f, int32_t i)
{
    return (f->multipliers[i] ? offset_at(f, i) / step_of(f, f->multipliers[i]) : 0) -
           f->surplus[i];
}

/* Coarse enough for every surplus, and else no coarser than the largest scale can bear. */
static void choose_shift(fitting *f)
{
    double surplus = 0;
    double bias = 0;
    double step = 0;
    for (int32_t i = 0; i < f->count; i++) {
        f->multipliers[i] = (int16_t)lround(scale_at(f, i) / step_of(f, 1));
        surplus = fmax(surplus, fabs(f->surplus[i]));
        bias = fmax(bias, f->multipliers[i] ? fabs(bias_for(f, i)) : INFINITY);
        step = fmax(step, fabs(scale_at(f, i)));
    }
    int bearable = step > 0 ? ilogb(2 * NEGLIGIBLE / step) : MAX_SHIFT;
    f->shift =
        (int)most(least(shift_to_fit(fmin(bias, INT32_MAX)), bearable), shift_to_fit(2 * surplus));
}

/* A kernel with a tiny scale cannot reach its offset. It gets a larger one, and smaller weights. */
static void coarsen_kernel(fitting *f, int32_t i)
{
    double needed =
        fmin(ceil(fabs(offset_at(f, i) / step_of(f, ldexp(INT16_MAX / 2.0, f->shift)))), INT16_MAX);
    if (needed <= abs(f->multipliers[i]) ||
        (f->multipliers[i] && fabs(bias_for(f, i)) <= ldexp(INT16_MAX, f->shift)))
        return;
    if (!f->rounded) {
        f->d.inputs[1] = constant_from(f->o->b, *onncc_value_type(f->d.inputs[1]),
                                       onncc_value_data(f->d.inputs[1]));
        f->rounded = (int8_t *)onncc_value_data(f->d.inputs[1]);
    }
    f->multipliers[i] = (int16_t)copysign(needed, scale_at(f, i) * f->unit);
    for (int64_t size = kernel_size(f), k = i * size; k < (i + 1) * size; k++)
        f->rounded[k] =
            (int8_t)lround(f->rounded[k] * scale_at(f, i) / step_of(f, f->multipliers[i]));
    measure_surplus(f, i);
}

static bool fit_first_stage(fitting *f, bool rectifies)
{
    onncc_job *job = f->o->job;
    bool has_weights = f->d.l.kind == CONVOLUTION;
    f->count = has_weights ? f->d.l.result.channels : f->r.count;
    f->surplus = NEW_ARRAY(job, double, f->count);
    f->missed = NEW_ARRAY(job, double, f->count);
    f->multipliers = NEW_ARRAY(job, int16_t, f->count);
    f->biases = NEW_ARRAY(job, int16_t, f->count);
    for (int32_t i = 0; has_weights && i < f->count; i++)
        measure_surplus(f, i);
    if (!choose_unit(f, rectifies))
        return false;
    choose_shift(f);
    for (int32_t i = 0; i < f->count; i++) {
        if (has_weights && f->r.addend)
            coarsen_kernel(f, i);
        f->biases[i] = (int16_t)round(within(ldexp(bias_for(f, i), -f->shift), INT16_MAX));
        double reached =
            (ldexp(f->biases[i], f->shift) + f->surplus[i]) * step_of(f, f->multipliers[i]);
        f->missed[i] = within(offset_at(f, i) - reached, 8 * FAR);
        f->worst = fmax(f->worst, fabs(f->missed[i]));
    }
    return true;
}

/* Either operand may be NULL. */
static stage stage_of(const fitting *f, const int16_t *alu, const int16_t *mul, int shift,
                      int truncate)
{
    uint8_t mode = f->count > f->d.l.result.channels ? DLA_PER_ELEMENT : DLA_PER_CHANNEL;
    bool varies = false;
    for (int32_t i = 1; i < f->count; i++)
        varies |= (alu && alu[i] != alu[0]) || (mul && mul[i] != mul[0]);
    return (stage){{1, DLA_ALU_SUM, (alu ? DLA_USES_ALU : 0) | (mul ? DLA_USES_MUL : 0),
                    varies ? mode : DLA_PER_LAYER, DLA_NO_ACTIVATION, (uint8_t)shift,
                    (uint8_t)truncate, DLA_INT16, alu ? alu[0] : 0, mul ? mul[0] : 0},
                   .alu = alu,
                   .mul = mul};
}

static void set_stages(fitting *f, bool rectifies)
{
    stage *stages = f->d.l.stages;
    stages[DLA_X1] = stage_of(f, f->biases, f->multipliers, f->shift, f->truncate);
    if (f->r.addend) {
        stages[DLA_X2].fields =
            (dla_sdp_stage){1, DLA_ALU_SUM, DLA_USES_ALU, .alu_shift = (uint8_t)f->fraction_bits};
        set_tensor_operand(f->o, &f->d, &stages[DLA_X2], f->r.addend);
    } else if (f->worst > (f->r.is_exact ? 0 : NEGLIGIBLE)) {
        int shift = shift_to_fit(f->worst / f->unit);
        int16_t *rests = NEW_ARRAY(f->o->job, int16_t, f->count);
        for (int32_t i = 0; i < f->count; i++)
            rests[i] = (int16_t)lround(ldexp(f->missed[i] / f->unit, -shift));
        stages[DLA_X2] = stage_of(f, rests, NULL, shift, 0);
    }
    if (rectifies)
        stages[stages[DLA_X2].fields.enable ? DLA_X2 : DLA_X1].fields.activation = DLA_RELU;
    /* SDP rounds ties away from zero. One unit more sends them up, as the models do. */
    f->d.l.out =
        convertor_for(f->unit, f->common + (fabs(f->unit) < NEGLIGIBLE ? fabs(f->unit) : 0));
}

value *add_clamp(const offer *o, value *x, int32_t min, int32_t max)
{
    if (!x || (min <= INT8_MIN && max >= INT8_MAX))
        return x;
    draft d = pointwise_draft(o, x);
    d.l.stages[DLA_X1].fields = (dla_sdp_stage){1, DLA_ALU_MAX, DLA_USES_ALU,
                                                .operand_precision = DLA_INT16, .alu_operand = min};
    d.l.stages[DLA_X2].fields = (dla_sdp_stage){1, DLA_ALU_MIN, DLA_USES_ALU,
                                                .operand_precision = DLA_INT16, .alu_operand = max};
    return add_draft(o, &d);
}

static bool changes_nothing(const draft *d, rescaling r)
{
    return d->l.kind == POINTWISE && !r.addend && r.count == 1 &&
           fabs(r.scales[0] - 1) * 128 + fabs(r.offsets[0]) < 0.49;
}

/* A lower bound is a ReLU if the units count from it. Where the offsets are then too coarse, and
 * for an upper bound, one more layer clamps. */
value *add_rescaled(const offer *o, draft d, rescaling r)
{
    if (changes_nothing(&d, r))
        return add_clamp(o, d.inputs[0], r.min, r.max);
    bool rectifies = r.min > INT8_MIN && !(r.addend && r.addend_scale < 0);
    fitting f = {o, d, r};
    if (!fit_first_stage(&f, rectifies))
        return NULL;
    if (rectifies && r.addend && f.worst > 4 * NEGLIGIBLE) {
        f = (fitting){o, d, r};
        fit_first_stage(&f, rectifies = false);
    }
    if (r.addend && f.worst > 1)
        return NULL;
    set_stages(&f, rectifies);
    return add_clamp(o, add_draft(o, &f.d), rectifies ? INT8_MIN : r.min, r.max);
}
