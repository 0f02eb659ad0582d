/* The two tables of SDP and of CDP: LE, exponential or linear, and LO, linear. Each interpolates,
 * and has a slope beyond either end. The two engines differ only in their rounding. */
#include "emu_parts.h"

enum { SDP_FRACTION_BITS = 35, CDP_FRACTION_BITS = 16, CDP_INPUT_BITS = 38 };
typedef enum { UNDER, HIT, OVER } outcome;

typedef struct {
    const uint8_t *entries;
    int32_t steps, shift;
    bool is_exponential;
    uint64_t start, end;
    dla_slope under, over;
} table;

static table table_of(const dla_lut *lut, int which)
{
    const uint8_t *bytes = (const uint8_t *)lut;
    if (which == DLA_PREFER_LO)
        return (table){bytes + offsetof(dla_lut, lo),
                       DLA_LO_STEPS,
                       lut->lo_shift,
                       false,
                       lut->lo_start,
                       lut->lo_end,
                       lut->lo_under,
                       lut->lo_over};
    return (table){bytes + offsetof(dla_lut, le),
                   DLA_LE_STEPS,
                   lut->le_shift,
                   lut->le_method == DLA_LE_EXPONENTIAL,
                   lut->le_start,
                   lut->le_end,
                   lut->le_under,
                   lut->le_over};
}

bool emu_check_lut(emu_machine *m, int32_t index, int precision)
{
    if (index < 0 || index >= m->at_task->lut_count)
        return EMU_FAIL(m, EMU_BAD_FIELD, "it needs table %" PRId32 ", and the task has %" PRId32,
                        index, m->at_task->lut_count);
    const dla_lut *lut = &m->at_task->luts[index];
    const dla_slope slopes[] = {lut->le_under, lut->le_over, lut->lo_under, lut->lo_over};
    for (int i = 0; precision != DLA_FP16 && i < 4; i++)
        if (slopes[i].scale != 0 &&
            !emu_fits(m, "the shift of a table's slope", slopes[i].shift, 5))
            return false;
    return emu_within(
        m, "a table's method or priority",
        lut->le_method | lut->hybrid_priority | lut->under_priority | lut->over_priority, 0, 1);
}

static int choose(const dla_lut *lut, outcome le, outcome lo)
{
    if ((le == HIT) != (lo == HIT))
        return le == HIT ? DLA_PREFER_LE : DLA_PREFER_LO;
    if (le != lo || le == HIT)
        return lut->hybrid_priority;
    return le == UNDER ? lut->under_priority : lut->over_priority;
}

/* Integers */

static int64_t whole_bound(uint64_t bits, dla_engine engine)
{
    uint64_t sign = (uint64_t)1 << (engine == DLA_SDP ? 31 : CDP_INPUT_BITS - 1);
    return (int64_t)(bits & (sign - 1)) - (int64_t)(bits & sign);
}

static int64_t whole_entry(const table *t, int64_t index)
{
    return (int16_t)emu_u16(t->entries + 2 * index);
}

static int64_t climb(dla_slope slope, int64_t distance)
{
    int64_t rise = distance * slope.scale;
    if (rise == 0)
        return 0;
    return slope.shift < 0 ? emu_shift_left(emu_saturate(rise, 32), -slope.shift)
                           : emu_saturate(emu_shift_right(rise, slope.shift), 32);
}

/* `rest` has `bits` bits of fraction. */
static int64_t interpolate(const table *t, dla_engine engine, int64_t index, int64_t rest, int bits)
{
    int kept = engine == DLA_SDP ? SDP_FRACTION_BITS : CDP_FRACTION_BITS;
    int64_t fraction = bits <= kept ? rest << (kept - bits) : rest >> (bits - kept);
    int64_t low = whole_entry(t, index), rise = (whole_entry(t, index + 1) - low) * fraction;
    return engine == DLA_SDP ? emu_shift_right(low * ((int64_t)1 << kept) + rise, kept)
                             : low + emu_shift_right(rise, kept);
}

static int64_t look_up_whole(const table *t, dla_engine engine, int64_t x, outcome *found)
{
    enum { BEYOND_ANY_INPUT = 40, BEYOND_ANY_INDEX = 9 };
    int64_t distance = x - whole_bound(t->start, engine), index = -1;
    int bits = t->shift < 0 ? 0 : t->shift < 62 ? t->shift : 62;
    if (distance > 0 && t->is_exponential) {
        bits = ilogb((double)distance);
        index = bits - t->shift;
    } else if (distance > 0) {
        index = t->shift >= 0
                    ? distance >> bits
                    : distance << (-t->shift < BEYOND_ANY_INDEX ? -t->shift : BEYOND_ANY_INDEX);
    }
    *found = index < 0 ? UNDER : index < t->steps ? HIT : OVER;
    if (*found == HIT)
        return interpolate(t, engine, index, distance & (((int64_t)1 << bits) - 1), bits);
    if (*found == OVER)
        return whole_entry(t, t->steps) + climb(t->over, x - whole_bound(t->end, engine));
    if (t->is_exponential && t->shift >= (engine == DLA_SDP))
        distance -= (int64_t)1 << (t->shift < BEYOND_ANY_INPUT ? t->shift : BEYOND_ANY_INPUT);
    return whole_entry(t, 0) + climb(t->under, distance);
}

int32_t emu_look_up(const dla_lut *lut, dla_engine engine, int64_t x)
{
    int64_t results[2];
    outcome found[2];
    for (int i = 0; i < 2; i++) {
        table t = table_of(lut, i);
        results[i] = look_up_whole(&t, engine, x, &found[i]);
    }
    return emu_saturate(results[choose(lut, found[0], found[1])], engine == DLA_SDP ? 32 : 16);
}

/* fp16 data, whose bounds are floats */

static float real_entry(const table *t, int32_t index)
{
    return dla_half_to_float(emu_u16(t->entries + 2 * index));
}

static float extend(float from, float distance, dla_slope slope)
{
    return emu_fp17(from + emu_fp17(emu_fp17(distance) * dla_half_to_float(slope.half)));
}

static float blend(dla_engine engine, float low, float high, double fraction)
{
    if (engine == DLA_SDP)
        return emu_fp17(emu_fp17(emu_fp17((float)(1 - fraction)) * low) +
                        emu_fp17(emu_fp17((float)fraction) * high));
    float coarse = emu_fp17((float)(floor(fraction * 0x1p16) * 0x1p-16));
    return emu_fp17(low + emu_fp17(emu_fp17(high - low) * coarse));
}

static float look_up_real(const table *t, dla_engine engine, float x, outcome *found)
{
    float start = dla_float_of_bits((uint32_t)t->start), distance = x - start;
    double position = -1;
    if (distance > 0 && t->is_exponential && isfinite(distance)) {
        int exponent = ilogbf(distance);
        position = exponent - t->shift + (ldexp(distance, -exponent) - 1);
    } else if (distance > 0) {
        position = ldexp(distance, -t->shift);
    }
    *found = position < 0 ? UNDER : position < t->steps ? HIT : OVER;
    if (*found == HIT) {
        int32_t index = (int32_t)position;
        return blend(engine, real_entry(t, index), real_entry(t, index + 1), position - index);
    }
    if (*found == OVER)
        return extend(real_entry(t, t->steps), x - dla_float_of_bits((uint32_t)t->end), t->over);
    if (t->is_exponential && t->shift > -127)
        distance = x - (start + ldexpf(1, t->shift));
    return extend(real_entry(t, 0), distance, t->under);
}

float emu_look_up_real(const dla_lut *lut, dla_engine engine, float x)
{
    float results[2];
    outcome found[2];
    for (int i = 0; i < 2; i++) {
        table t = table_of(lut, i);
        results[i] = look_up_real(&t, engine, x, &found[i]);
    }
    return results[choose(lut, found[0], found[1])];
}
