/* The two ends of a sum: its bias, and its rescaling, clamp and store. */
#include <math.h>

#include "vectorise/statements.h"

/* Integers saturate at the ends of the type that is stored. */
static double end_of(const layout *at, int sign)
{
    if (at->stored == AIE_FLOAT)
        return sign < 0 ? -INFINITY : INFINITY;
    double count = ldexp(1, 8 * aie_element_bytes(at->stored));
    double low = at->stored == AIE_UINT8 ? 0 : -count / 2;
    return sign < 0 ? low : low + count - 1;
}

bool has_lower_bound(const layout *at)
{
    const finish *f = &at->layer->finish;
    return (f->rescales || at->stored == AIE_FLOAT) && f->min > end_of(at, -1);
}

bool has_upper_bound(const layout *at)
{
    const finish *f = &at->layer->finish;
    return (f->rescales || at->stored == AIE_FLOAT) && f->max < end_of(at, 1);
}

/* Sixteen lanes of 32 bits are two registers. */
static int halves_of(const writer *w)
{
    return w->variables[FIRST_SUM].element == AIE_ACC48 ? 2 : 1;
}

static sum_part part_of(int half, int halves)
{
    return halves == 1 ? WHOLE : half ? HIGH_HALF : LOW_HALF;
}

/* How far this sum's constants lie from the first's. `*is_new` if the sum before has others. */
static int32_t constants_of(const writer *w, int sum, bool *is_new)
{
    const schedule *s = w->body->at->schedule;
    int sharers = sum_count(s) / s->jam[AIE_FILTER];
    *is_new = sum % sharers == 0;
    return sum / sharers * w->body->weights.jam_step;
}

void start_sums(writer *w)
{
    const layout *at = w->body->at;
    for (int sum = 0; sum < sum_count(at->schedule); sum++) {
        bool is_new = false;
        int32_t address = w->body->weights.biases + constants_of(w, sum, &is_new);
        if (!at->layer->finish.has_biases) {
            clear(w, FIRST_SUM + sum);
        } else if (at->stored == AIE_FLOAT) {
            load(w, FIRST_SUM + sum, WEIGHTS_PORT, address);
        } else {
            for (int half = 0; half < halves_of(w); half++) {
                if (is_new)
                    load(w, BIAS + half, WEIGHTS_PORT, address + half * AIE_REGISTER_BYTES);
                widen(w, FIRST_SUM + sum, part_of(half, halves_of(w)), BIAS + half, 0);
            }
        }
    }
}

static selected lane_by_lane(int lanes, int part_count, int first, int second)
{
    return (selected){part_count,
                      {first, second},
                      {AIE_GENERAL, lanes, 1},
                      {.offsets = lanes == AIE_MAX_LANES ? 0xfedcba9876543210 : 0x76543210}};
}

/* srs only shifts, so a scale takes a second multiply. */
static void scale(writer *w, int sum)
{
    const weight_layout *weights = &w->body->weights;
    bool has_remainders = w->body->at->layer->finish.has_remainders;
    bool is_new = false;
    int32_t offset = constants_of(w, sum - FIRST_SUM, &is_new);
    if (is_new)
        load(w, MULTIPLIERS, WEIGHTS_PORT, weights->multipliers + offset);
    if (is_new && has_remainders)
        load(w, REMAINDERS, WEIGHTS_PORT, weights->remainders + offset);
    narrow(w, WIDE, sum, LOW_HALF, "0");
    narrow(w, WIDE + 1, sum, HIGH_HALF, "0");
    if (has_remainders)
        widen(w, sum, WHOLE, REMAINDERS, 0);
    selected x = lane_by_lane(AIE_MAX_LANES, 2, WIDE, WIDE + 1);
    selected z = lane_by_lane(AIE_MAX_LANES, 1, MULTIPLIERS, NO_VARIABLE);
    multiply(w, sum, has_remainders, &x, &z);
}

/* Leaves one half of a sum, scaled, in PRODUCT. A remainder's low word joins it as a product
 * with 1. */
static void scale_half(writer *w, int sum, int half)
{
    const weight_layout *weights = &w->body->weights;
    int lanes = w->variables[PRODUCT].lanes;
    bool is_new = false;
    int32_t offset = constants_of(w, sum - FIRST_SUM, &is_new) + half * AIE_REGISTER_BYTES;
    for (int i = 0; half == 0 && i < halves_of(w); i++)
        narrow(w, WIDE + i, sum, part_of(i, halves_of(w)), "0");
    load(w, REMAINDERS, WEIGHTS_PORT,
         weights->remainders + offset + halves_of(w) * AIE_REGISTER_BYTES);
    widen(w, PRODUCT, WHOLE, REMAINDERS, LOW_BITS);
    load(w, REMAINDERS, WEIGHTS_PORT, weights->remainders + offset);
    load(w, MULTIPLIERS, WEIGHTS_PORT, weights->multipliers + offset);
    selected x = lane_by_lane(lanes, 2, REMAINDERS, NO_VARIABLE);
    multiply(w, PRODUCT, true, &x, &(selected){1, {BOUNDS}, x.selector, {.start = ONE}});
    x.parts[0] = WIDE + half;
    selected z = lane_by_lane(lanes, 1, MULTIPLIERS, NO_VARIABLE);
    multiply(w, PRODUCT, true, &x, &z);
}

static void clamp_and_store(writer *w, int number, int32_t address)
{
    if (has_lower_bound(w->body->at))
        bound(w, number, 0);
    if (has_upper_bound(w->body->at))
        bound(w, number, UPPER_BOUND);
    store(w, number, address);
}

/* A sum of 64 bits is stored as its low words, and then its high ones. */
static void store_integers(writer *w, int sum, int32_t address)
{
    const layout *at = w->body->at;
    int halves = divide_up(at->vector_bytes, AIE_REGISTER_BYTES);
    for (int i = 0; i < halves * (at->layer->result_type == ONNCC_I64 ? 2 : 1); i++) {
        const char *shift = i < halves ? "0" : "32";
        if (scales_in_80_bits(at->layer, at->schedule)) {
            scale_half(w, sum, i);
            narrow(w, NARROW, PRODUCT, WHOLE, "shift");
        } else {
            narrow(w, NARROW, sum, part_of(i % halves, halves),
                   at->layer->finish.rescales ? "shift" : shift);
        }
        clamp_and_store(w, NARROW, address + i * AIE_REGISTER_BYTES);
    }
}

static int32_t address_of(const layout *at, int sum)
{
    int32_t position[AIE_DIMS];
    int32_t address = 0;
    sum_position(at->schedule, sum - FIRST_SUM, position);
    for (int dim = 0; dim < AIE_DIMS; dim++)
        address += position[dim] / lanes_along(at->schedule, dim) * at->result_steps[dim];
    return address;
}

void finish_sums(writer *w)
{
    const layout *at = w->body->at;
    bool is_wide = scales_in_80_bits(at->layer, at->schedule);
    int end = FIRST_SUM + sum_count(at->schedule);
    for (int sum = FIRST_SUM; at->layer->finish.has_multipliers && !is_wide && sum < end; sum++)
        scale(w, sum);
    if (is_wide || has_lower_bound(at) || has_upper_bound(at))
        load(w, BOUNDS, WEIGHTS_PORT, 0);
    for (int sum = FIRST_SUM; sum < end; sum++)
        (at->stored == AIE_FLOAT ? clamp_and_store : store_integers)(w, sum, address_of(at, sum));
}
