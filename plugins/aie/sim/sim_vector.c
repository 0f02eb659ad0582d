/* The arithmetic of the vector unit. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "sim.h"

__extension__ typedef __int128 wide;
__extension__ typedef unsigned __int128 unsigned_wide;

enum { MAX_PRODUCTS = 128, CACHED_SELECTIONS = 256, WIDEST_BYTES = 4 * AIE_REGISTER_BYTES };

static sim_rounding rounding;
static bool saturates;

void sim_set_rounding(int mode)
{
    sim_require(mode >= SIM_FLOOR && mode <= SIM_TIES_ODD, "there is no such rounding");
    rounding = (sim_rounding)mode;
}

void sim_set_saturation(bool is_on)
{
    saturates = is_on;
}

/* Elements */

static int bits_of(aie_element element)
{
    return element == AIE_ACC48 ? 48 : element == AIE_ACC80 ? 80 : 8 * aie_element_bytes(element);
}

static wide wrapped(wide number, int bits)
{
    return (wide)((unsigned_wide)number << (128 - bits)) >> (128 - bits);
}

#define LANE_AS(type) \
    (memcpy(&as.type, (const char *)v.at + lane * sizeof as.type, sizeof as.type), as.type)

static inline wide lane_of(sim_vector v, int lane)
{
    union {
        int16_t i16;
        int32_t i32;
        int64_t i64;
        wide i128;
    } as;
    /* clang-format off */
    switch (v.element) {
    case AIE_INT8: return ((const int8_t *)v.at)[lane];
    case AIE_UINT8: return ((const uint8_t *)v.at)[lane];
    case AIE_INT16: return LANE_AS(i16);
    case AIE_ACC48: return LANE_AS(i64);
    case AIE_ACC80: return LANE_AS(i128);
    default: return LANE_AS(i32);
    }
    /* clang-format on */
}

/* Keeps the low bits, as a little-endian host stores them. A copy of a known size is faster. */
static void set_lane(sim_vector v, int lane, wide number)
{
    size_t bytes = (size_t)aie_element_bytes(v.element);
    number = wrapped(number, bits_of(v.element));
    if (v.element == AIE_ACC48)
        memcpy((char *)v.at + (size_t)lane * bytes, &number, sizeof(int64_t));
    else
        memcpy((char *)v.at + (size_t)lane * bytes, &number, bytes);
}

static float flushed(float number)
{
    return fabsf(number) < FLT_MIN ? copysignf(0, number) : number;
}

static float float_of(sim_vector v, int lane)
{
    float number = 0;
    memcpy(&number, (const char *)v.at + (size_t)lane * sizeof number, sizeof number);
    return flushed(number);
}

static void set_float(sim_vector v, int lane, float number)
{
    number = flushed(number);
    memcpy((char *)v.at + (size_t)lane * sizeof number, &number, sizeof number);
}

/* Selecting */

typedef struct {
    aie_selection by;
    unsigned shape;
    uint8_t indices[MAX_PRODUCTS];
} selected;

/* By lane, and then by column. */
static const uint8_t *indices_of(aie_selector s, const aie_selection *by, sim_vector buffer,
                                 bool is_z)
{
    static selected cache[2][CACHED_SELECTIONS];
    unsigned shape = (unsigned)(buffer.lanes << 20 | s.lanes << 12 | s.columns << 6) |
                     s.scheme << 3 | buffer.element;
    uint64_t key = (by->offsets + shape + ((uint64_t)by->square << 32)) * 31 +
                   (uint64_t)(by->start * 64 + by->step);
    selected *entry = &cache[is_z][(key * 0x9E3779B97F4A7C15U >> 40) % CACHED_SELECTIONS];
    if (entry->shape == shape && entry->by.start == by->start && entry->by.step == by->step &&
        entry->by.offsets == by->offsets && entry->by.square == by->square)
        return entry->indices;
    const char *wrong = aie_illegal(s.scheme, by, is_z, buffer.element);
    sim_require(!wrong, wrong);
    *entry = (selected){*by, shape, {0}};
    for (int i = 0; i < s.lanes * s.columns; i++)
        entry->indices[i] =
            (uint8_t)(aie_index(s.scheme, by, i / s.columns, i % s.columns) & (buffer.lanes - 1));
    return entry->indices;
}

static aie_operand in_buffer(sim_vector x)
{
    sim_require(sim_bytes(x) == WIDEST_BYTES || sim_bytes(x) == WIDEST_BYTES / 2,
                "an x buffer has neither 512 nor 1024 bits");
    return (aie_operand){sim_bytes(x) == WIDEST_BYTES ? AIE_IN_Y : AIE_IN_X, {0}};
}

static aie_place place_of_sum(sim_vector sum)
{
    return sum.element == AIE_FLOAT                            ? AIE_IN_FLOAT_SUM
           : sim_bytes(sum) == AIE_MAX_LANES * sizeof(int64_t) ? AIE_IN_BM
                                                               : AIE_IN_AM;
}

/* Multiplying */

typedef struct {
    sim_vector result, sum, x, z;
    const uint8_t *of_x, *of_z;
    int columns;
} product;

/* Bytes are most of the work, and 16 of their products fit 32 bits. */
static int32_t sum_of_bytes(const product *p, int first)
{
    const uint8_t *x = p->x.at;
    const uint8_t *z = p->z.at;
    int x_sign = p->x.element == AIE_INT8 ? 128 : 0;
    int z_sign = p->z.element == AIE_INT8 ? 128 : 0;
    int32_t total = 0;
    for (int i = first; i < first + p->columns; i++)
        total += ((x[p->of_x[i]] ^ x_sign) - x_sign) * ((z[p->of_z[i]] ^ z_sign) - z_sign);
    return total;
}

static void multiply_integers(const product *p)
{
    bool has_bytes = aie_element_bytes(p->x.element) == 1;
    for (int lane = 0; lane < p->result.lanes; lane++) {
        wide total = (p->sum.at ? lane_of(p->sum, lane) : 0) +
                     (has_bytes ? sum_of_bytes(p, lane * p->columns) : 0);
        for (int i = lane * p->columns; !has_bytes && i < (lane + 1) * p->columns; i++)
            total +=
                (wide)((int64_t)lane_of(p->x, p->of_x[i]) * (int64_t)lane_of(p->z, p->of_z[i]));
        set_lane(p->result, lane, total);
    }
}

/* The product is rounded before it is added. */
static void multiply_floats(const product *p)
{
    for (int lane = 0; lane < p->result.lanes; lane++) {
        volatile float rounded = float_of(p->x, p->of_x[lane]) * float_of(p->z, p->of_z[lane]);
        set_float(p->result, lane, flushed(rounded) + (p->sum.at ? float_of(p->sum, lane) : -0.0F));
    }
}

/* The accumulator has each real part before its imaginary one. */
static void multiply_complex(const product *p)
{
    sim_vector x = {p->x.at, AIE_INT16, 2 * p->x.lanes};
    sim_vector z = {p->z.at, AIE_INT16, 2 * p->z.lanes};
    for (int lane = 0; lane < p->result.lanes; lane++) {
        int part = lane % 2;
        wide total = p->sum.at ? lane_of(p->sum, lane) : 0;
        for (int i = lane / 2 * p->columns; i < (lane / 2 + 1) * p->columns; i++)
            total += lane_of(x, 2 * p->of_x[i]) * lane_of(z, 2 * p->of_z[i] + part) +
                     lane_of(x, 2 * p->of_x[i] + 1) * lane_of(z, 2 * p->of_z[i] + !part) *
                         (part ? 1 : -1);
        set_lane(p->result, lane, total);
    }
}

void sim_multiply(sim_vector result, sim_vector sum, sim_vector x, aie_selection of_x, sim_vector z,
                  aie_selection of_z)
{
    int lanes = x.element == AIE_CINT16 ? result.lanes / 2 : result.lanes;
    aie_selector x_side = aie_selector_of(x.element, z.element, lanes, false);
    aie_selector z_side = aie_selector_of(x.element, z.element, lanes, true);
    aie_place place = place_of_sum(result);
    aie_op op = {
        .kind = x.element == AIE_FLOAT ? AIE_FLOAT_OP : AIE_MULTIPLY,
        .result = place,
        .inputs = {{sum.at ? place : AIE_NOWHERE, {0}}, in_buffer(x), {AIE_IN_Z, {0}}},
        .x = of_x,
        .z = of_z
    };
    sim_compute(op, (sim_vector[]){sum, x, z}, 0, result, 0);
    product p = {result,
                 sum,
                 x,
                 z,
                 indices_of(x_side, &of_x, x, false),
                 indices_of(z_side, &of_z, z, true),
                 x_side.columns};
    (x.element == AIE_FLOAT    ? multiply_floats
     : x.element == AIE_CINT16 ? multiply_complex
                               : multiply_integers)(&p);
}

/* Choosing */

void sim_choose(sim_vector result, sim_choice choice, uint32_t mask, sim_vector buffer,
                aie_selection first, aie_selection second)
{
    aie_selector s = buffer.element == AIE_INT16 ? (aie_selector){AIE_X16, AIE_MAX_LANES, 2}
                                                 : (aie_selector){AIE_GENERAL, AIE_MAX_LANES, 1};
    sim_compute(
        (aie_op){AIE_LANEWISE, AIE_IN_XC_OR_XD, {[AIE_X] = in_buffer(buffer)}, first, .z = second},
        (sim_vector[]){{0}, buffer, {0}}, 0, result, 0);
    uint8_t firsts[MAX_PRODUCTS];
    memcpy(firsts, indices_of(s, &first, buffer, false), sizeof firsts);
    const uint8_t *seconds = indices_of(s, &second, buffer, false);
    for (int lane = 0; lane < result.lanes; lane++) {
        wide a = lane_of(buffer, firsts[lane]);
        wide b = lane_of(buffer, seconds[lane]);
        bool takes_second =
            choice == SIM_SELECT ? mask >> lane & 1 : (choice == SIM_MAX) == (b > a);
        set_lane(result, lane, takes_second ? b : a);
    }
}

/* A NaN in the sum stays. */
void sim_choose_floats(sim_vector result, sim_choice choice, sim_vector sum, sim_vector x,
                       aie_selection of_x)
{
    sim_compute(
        (aie_op){
            AIE_FLOAT_OP, AIE_IN_FLOAT_SUM, {{AIE_IN_FLOAT_SUM, {0}}, in_buffer(x)}, .x = of_x},
        (sim_vector[]){sum, x, {0}}, 0, result, 0);
    const uint8_t *indices =
        indices_of((aie_selector){AIE_GENERAL, result.lanes, 1}, &of_x, x, false);
    for (int lane = 0; lane < result.lanes; lane++) {
        float a = float_of(sum, lane);
        float b = float_of(x, indices[lane]);
        set_float(result, lane, (choice == SIM_MAX ? b > a : b < a) ? b : a);
    }
}

/* Between accumulators and vectors */

static wide shifted(wide number, int shift)
{
    if (shift <= 0)
        return number * ((wide)1 << -shift);
    wide below = number >> shift;
    wide rest = number & (((wide)1 << shift) - 1);
    wide half = (wide)1 << (shift - 1);
    if (rest == 0 || rounding == SIM_FLOOR)
        return below;
    if (rest != half || rounding == SIM_CEIL)
        return below + (rest > half || rounding == SIM_CEIL);
    bool is_odd = below & 1;
    const bool rises[] = {[SIM_TIES_UP] = true,         [SIM_TIES_DOWN] = false,
                          [SIM_TIES_AWAY] = number > 0, [SIM_TIES_TO_ZERO] = number < 0,
                          [SIM_TIES_EVEN] = is_odd,     [SIM_TIES_ODD] = !is_odd};
    return below + rises[rounding];
}

static void require_shift(int shift)
{
    sim_require(shift >= -1 && shift <= 62, "a shift is not from -1 to 62");
}

/* A result of 512 bits is made in halves. */
void sim_srs(sim_vector result, sim_vector sum, int shift)
{
    require_shift(shift);
    int parts = sim_bytes(result) > AIE_REGISTER_BYTES ? 2 : 1;
    for (int part = 0; part < parts; part++)
        sim_compute((aie_op){AIE_SRS, AIE_IN_W,
                             .inputs[AIE_X].place = parts == 2 ? AIE_IN_AM : place_of_sum(sum)},
                    (sim_vector[]){{0}, sum, {0}}, part, result, part);
    bool is_signed = result.element != AIE_UINT8;
    wide most = ((wide)1 << (bits_of(result.element) - is_signed)) - 1;
    wide least = is_signed ? -most - 1 : 0;
    for (int lane = 0; lane < result.lanes; lane++) {
        wide number = shifted(lane_of(sum, lane), shift);
        set_lane(result, lane,
                 !saturates       ? number
                 : number < least ? least
                 : number > most  ? most
                                  : number);
    }
}

void sim_ups(sim_vector result, sim_vector v, int shift)
{
    require_shift(shift);
    sim_compute((aie_op){AIE_UPS, place_of_sum(result), .inputs[AIE_X].place = AIE_IN_W},
                (sim_vector[]){{0}, v, {0}}, 0, result, 0);
    for (int lane = 0; lane < result.lanes; lane++)
        set_lane(result, lane, shifted(lane_of(v, lane), -shift));
}
