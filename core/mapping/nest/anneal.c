/* Annealing, for a mapspace that is too large to go through.
 *
 * A step moves a factor between two bands, trades two factors, or changes an order, an axis or a
 * bypass. It is taken unless the score grows by more than a random threshold, which falls as a run
 * goes on. A mapping that does not fit is left for any that fits no worse. Nothing here calls libm,
 * so every machine takes the same steps. */
#include <math.h>
#include <string.h>

#include "mapping/nest/search.h"

enum { RUNS = 32, STAGES = 24 };

/* Thresholds, as shares of the score: at the start of a new run, at the start of one that goes on
 * from the best mapping, and from one stage to the next. */
static const double hot = 1, warm = 0.1, cooling = 0.75;

typedef struct {
    onncc_mapping m;
    double excess; /* 0 if it fits */
    onncc_score score;
} state;

typedef struct {
    const onncc_mapspace *space;
    onncc_search_result *found;
    uint64_t seed;
    int loop_count, band_count;
    uint32_t open_bands[ONNCC_MAX_LOOPS]; /* in which a loop's factor may change */
} annealer;

static uint32_t random_below(annealer *a, uint32_t limit)
{
    a->seed = a->seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((a->seed >> 32) * limit >> 32);
}

/* -1 if none is set. */
static int random_bit(annealer *a, uint32_t bits)
{
    for (uint32_t skipped = random_below(a, (uint32_t)__builtin_popcount(bits)); skipped; skipped--)
        bits &= bits - 1;
    return bits ? __builtin_ctz(bits) : -1;
}

/* Mostly a prime, and at times all of a number above 1. */
static int32_t random_divisor(annealer *a, int32_t number)
{
    int32_t primes[32];
    uint32_t count = 0;
    int32_t rest = number;
    for (int32_t prime = 2; prime <= rest / prime; prime++)
        for (; rest % prime == 0; rest /= prime)
            primes[count++] = prime;
    if (rest > 1)
        primes[count++] = rest;
    return count < 2 || random_below(a, 4) == 0 ? number : primes[random_below(a, count)];
}

/* Steps. Each returns whether it changed the mapping. */

static uint32_t running_loops(const annealer *a, const onncc_band *band)
{
    uint32_t loops = 0;
    for (int loop = 0; loop < a->loop_count; loop++)
        loops |= (uint32_t)(band->factors[loop] > 1) << loop;
    return loops;
}

static bool move_in_order(annealer *a, onncc_mapping *m, int band, int loop)
{
    uint8_t *order = band_at(m, band)->order;
    int pinned = limits_at(a->space, band)->pinned;
    int from = (int)((uint8_t *)memchr(order, loop, ONNCC_MAX_LOOPS) - order);
    if (from < pinned)
        return false;
    int to = pinned + (int)random_below(a, (uint32_t)(a->loop_count - pinned));
    bool passes_another = false;
    for (int step = to > from ? 1 : -1; from != to; from += step) {
        order[from] = order[from + step];
        passes_another |= band_at(m, band)->factors[order[from]] > 1;
    }
    order[to] = (uint8_t)loop;
    return passes_another;
}

static bool turn_axis(annealer *a, onncc_mapping *m, int band, int loop)
{
    const onncc_tier_limits *tier = &a->space->tiers[band / 2];
    if (band % 2 == 0 || tier->mesh[0] == 1 || tier->mesh[1] == 1 ||
        (tier->only_along[0] | tier->only_along[1]) >> loop & 1)
        return false;
    m->tiers[band / 2].on_y ^= 1U << loop;
    return true;
}

static bool move_factor(annealer *a, onncc_mapping *m, int loop, int from, int to)
{
    if (loop < 0 || to < 0 || !(a->open_bands[loop] >> from & a->open_bands[loop] >> to & 1))
        return false;
    int32_t moved = random_divisor(a, band_at(m, from)->factors[loop]);
    if (band_at(m, to)->factors[loop] == 1) {
        move_in_order(a, m, to, loop);
        if (random_below(a, 2))
            turn_axis(a, m, to, loop);
    }
    band_at(m, from)->factors[loop] /= moved;
    band_at(m, to)->factors[loop] *= moved;
    return true;
}

static int other_band(annealer *a, int loop, int band)
{
    return loop < 0 ? -1 : random_bit(a, a->open_bands[loop] & ~(1U << band));
}

/* The band that gains a factor may give up another: in return, or to any band. */
static bool shift_factors(annealer *a, onncc_mapping *m, int from, int loop)
{
    int to = other_band(a, loop, from);
    if (!move_factor(a, m, loop, from, to))
        return false;
    for (int trades = 0; trades < 2 && random_below(a, 2); trades++) {
        int given = random_bit(a, running_loops(a, band_at(m, to)));
        move_factor(a, m, given, to, random_below(a, 2) ? from : other_band(a, given, to));
    }
    return true;
}

static bool toggle_bypass(annealer *a, onncc_mapping *m, int tier)
{
    const onncc_tier_limits *limits = &a->space->tiers[tier];
    unsigned all = (1U << a->space->nest->tensor_count) - 1;
    int tensor = random_bit(a, all & ~(limits->keeps | limits->bypasses));
    m->tiers[tier].keeps ^= tensor < 0 ? 0 : 1U << tensor;
    return tensor >= 0;
}

static bool change_once(annealer *a, onncc_mapping *m)
{
    int band = (int)random_below(a, (uint32_t)a->band_count);
    uint32_t kind = random_below(a, 16);
    if (kind == 0)
        return toggle_bypass(a, m, band / 2);
    int loop = random_bit(a, running_loops(a, band_at(m, band)));
    return loop >= 0 && (kind == 1  ? turn_axis(a, m, band, loop)
                         : kind < 6 ? move_in_order(a, m, band, loop)
                                    : shift_factors(a, m, band, loop));
}

/* Most bands are empty, so most tries change nothing. */
static void change(annealer *a, onncc_mapping *m)
{
    for (int changes = random_below(a, 8) ? 1 : 2, tries = 0; changes && tries < 64; tries++)
        changes -= change_once(a, m);
}

/* Judging */

static double over(double used, double limit)
{
    return used > limit ? used / limit : 0;
}

static double excess_of(const annealer *a, const onncc_mapping *m)
{
    int32_t tile[ONNCC_MAX_LOOPS];
    for (int loop = 0; loop < a->loop_count; loop++)
        tile[loop] = 1;
    double excess = 0;
    for (int i = a->space->tier_count - 1; i >= 0; i--) {
        const onncc_tier_limits *limits = &a->space->tiers[i];
        const onncc_tier *tier = &m->tiers[i];
        for (int loop = 0; loop < a->loop_count; loop++) {
            int32_t time = tier->time.factors[loop];
            int32_t space = tier->space.factors[loop];
            tile[loop] *= time * space;
            excess += over(time, limits->time.most[loop]) + over(limits->time.least[loop], time) +
                      over(space, limits->space.most[loop]) +
                      over(limits->space.least[loop], space);
        }
        for (int axis = 0; axis < 2; axis++)
            excess += over((double)onncc_tier_width(tier, a->loop_count, axis), limits->mesh[axis]);
        if (isfinite(limits->capacity))
            excess += over(onncc_tile_room(a->space->nest, tier->keeps, tile), limits->capacity);
    }
    return excess;
}

static void judge(annealer *a, state *s)
{
    s->excess = excess_of(a, &s->m);
    if (s->excess > 0)
        return;
    s->score = consider(a->space, &s->m, a->found);
    s->excess = isfinite(s->score.first) ? 0 : 1;
}

/* Close to the logarithm of their ratio. */
static double growth(double from, double to)
{
    return from == to ? 0 : 2 * (to - from) / (to + from);
}

/* Runs */

/* `weight` is what the second part of the score counts for beside the first. */
static void run(annealer *a, const onncc_mapping *start, double threshold, double weight)
{
    size_t bytes = (size_t)a->space->tier_count * sizeof *start->tiers;
    state states[2] = {{*start}, {*start}};
    state *now = &states[0];
    state *next = &states[1];
    judge(a, now);
    for (int stage = 0; stage < STAGES; stage++, threshold *= cooling)
        for (int64_t step = 0; step <= a->space->steps / RUNS / STAGES; step++) {
            memcpy(next->m.tiers, now->m.tiers, bytes);
            change(a, &next->m);
            judge(a, next);
            double loss = now->excess > 0 ? growth(now->excess, next->excess)
                          : next->excess > 0
                              ? INFINITY
                              : growth(now->score.first, next->score.first) +
                                    weight * growth(now->score.second, next->score.second);
            if (loss <= threshold * random_below(a, 1024) / 1024) {
                state *left = now;
                now = next;
                next = left;
            }
        }
}

/* Gives a loop its fixed factors, and the rest to its outermost open band. False if it cannot. */
static bool share_out(annealer *a, onncc_mapping *m, int loop)
{
    int32_t left = a->space->nest->lengths[loop];
    for (int band = 0; band < a->band_count; band++) {
        int32_t least = limits_at(a->space, band)->least[loop];
        if (least < largest_factor(a->space, band, loop)) {
            a->open_bands[loop] |= 1U << band;
            continue;
        }
        if (left % least != 0)
            return false;
        band_at(m, band)->factors[loop] = least;
        left /= least;
    }
    if (a->open_bands[loop])
        band_at(m, __builtin_ctz(a->open_bands[loop]))->factors[loop] = left;
    return a->open_bands[loop] || left == 1;
}

void anneal(const onncc_mapspace *space, onncc_search_result *found)
{
    static const double weights[] = {1. / 2, 1. / 8, 1. / 64};
    annealer a = {space, found, space->seed, space->nest->loop_count, 2 * space->tier_count};
    onncc_mapping start = {0};
    start_mapping(space, &start);
    for (int loop = 0; loop < a.loop_count; loop++)
        if (!share_out(&a, &start, loop))
            return;
    for (int i = 0; i < RUNS; i++) {
        bool goes_on = i % 4 == 3 && isfinite(found->score.first);
        run(&a, goes_on ? &found->mapping : &start, goes_on ? warm : hot, weights[i % 3]);
    }
}
