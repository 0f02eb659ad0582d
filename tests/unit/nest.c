/* The search through a hierarchy with a mesh and bypass, against counting through every mapping. */
#include "onncc/nest.h"

#include <math.h>
#include <string.h>

#include "unit.h"

enum { LOOPS = 3, TENSORS = 2, TIERS = 3, SPACES = 8, ORDERS = 6 };
/* The bands that have factors: each tier's time, and the space of the middle one. */
enum { BANDS = TIERS + 1, MESH_TIER = 1 };

typedef struct {
    onncc_nest nest;
    onncc_tier_limits tiers[TIERS];
} scene;

/* A convolution along one axis: loops over results, taps and filters. */
static scene random_scene(uint64_t seed)
{
    scene s = {{LOOPS, TENSORS, {4 + 2 * (int32_t)random_below(&seed, 2), 3, 2}}};
    s.nest.tensors[0] = (onncc_nest_tensor){1, {{2, {{0, 1}, {1, 1}}, 1}}, 1};
    s.nest.tensors[1] = (onncc_nest_tensor){2, {{1, {{1, 1}}, 1}, {1, {{2, 1}}, 1}}, 1};
    for (int i = 0; i < TIERS; i++)
        s.tiers[i] = onncc_tier_unlimited();
    s.tiers[0].keeps = 3;
    s.tiers[MESH_TIER].keeps = 1;
    s.tiers[MESH_TIER].capacity = 4 + random_below(&seed, 8);
    s.tiers[MESH_TIER].mesh[0] = 2 + (int32_t)random_below(&seed, 2);
    s.tiers[MESH_TIER].mesh[1] = 1 + (int32_t)random_below(&seed, 3);
    s.tiers[MESH_TIER].only_along[0] = random_below(&seed, 2);
    s.tiers[2].capacity = 2 + random_below(&seed, 4);
    s.tiers[2].time.most[0] = 2;
    s.tiers[2].time.pinned = LOOPS;
    return s;
}

static void tile_of(const onncc_mapping *m, int tier, int32_t *tile)
{
    for (int loop = 0; loop < LOOPS; loop++) {
        tile[loop] = 1;
        for (int i = tier; i < TIERS; i++)
            tile[loop] *= m->tiers[i].time.factors[loop] * m->tiers[i].space.factors[loop];
    }
}

static bool depends_on(const onncc_nest_tensor *tensor, int loop)
{
    int32_t tile[LOOPS] = {1, 1, 1};
    tile[loop] = 2;
    return onncc_tile_elements(tensor, tile) > 1;
}

/* A tile comes again at every step outside it, but for the innermost ones that leave it alone. */
static double words_into(const scene *s, const onncc_mapping *m, int tier, int index)
{
    int32_t tile[LOOPS];
    tile_of(m, tier, tile);
    double words = onncc_tile_elements(&s->nest.tensors[index], tile);
    bool moves = tier == TIERS;
    for (int i = tier - 1; i >= 0; i--)
        for (int place = 0; place < LOOPS; place++) {
            int loop = m->tiers[i].time.order[place];
            int32_t steps = m->tiers[i].time.factors[loop];
            moves |= steps > 1 && depends_on(&s->nest.tensors[index], loop);
            words *= moves ? steps : 1;
        }
    return words;
}

static onncc_score score(void *context, const onncc_mapping *m)
{
    static const double prices[TIERS] = {50, 6, 1};
    double energy = (double)onncc_tier_width(&m->tiers[MESH_TIER], LOOPS, 1);
    for (int index = 0; index < TENSORS; index++)
        for (int tier = 1, parent = 0; tier <= TIERS; tier++)
            if (tier == TIERS || m->tiers[tier].keeps >> index & 1) {
                energy += prices[parent] * words_into(context, m, tier, index);
                parent = tier;
            }
    return (onncc_score){energy, 0};
}

static bool fits(const scene *s, const onncc_mapping *m)
{
    int32_t tile[LOOPS];
    bool all = m->tiers[2].time.factors[0] <= 2 &&
               !(m->tiers[MESH_TIER].on_y & s->tiers[MESH_TIER].only_along[0]);
    for (int i = TIERS - 1; i >= 0; i--) {
        tile_of(m, i, tile);
        all &= onncc_tile_room(&s->nest, m->tiers[i].keeps, tile) <= s->tiers[i].capacity;
        for (int axis = 0; axis < 2; axis++)
            all &= onncc_tier_width(&m->tiers[i], LOOPS, axis) <= s->tiers[i].mesh[axis];
    }
    for (int loop = 0; loop < LOOPS; loop++)
        all &= tile[loop] == s->nest.lengths[loop];
    return all;
}

static int next_digit(int *number, int base)
{
    int digit = *number % base;
    *number /= base;
    return digit;
}

static double best_for_factors(scene *s, onncc_mapping m)
{
    static const uint8_t orders[ORDERS][LOOPS] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
                                                  {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    double best = INFINITY;
    for (int choice = 0; choice < ORDERS * ORDERS * 8 * 2 * 4; choice++) {
        int rest = choice;
        for (int i = 0; i < TIERS; i++)
            memcpy(m.tiers[i].time.order, orders[i < 2 ? next_digit(&rest, ORDERS) : 0], LOOPS);
        m.tiers[MESH_TIER].on_y = (unsigned)next_digit(&rest, 8);
        m.tiers[0].keeps = 3;
        m.tiers[1].keeps = 1 + 2 * (unsigned)next_digit(&rest, 2);
        m.tiers[2].keeps = (unsigned)rest;
        if (fits(s, &m))
            best = fmin(best, score(s, &m).first);
    }
    return best;
}

/* `left` is what the bands from this one on must make of the loop. */
static double brute_force(scene *s, onncc_mapping *m, int loop, int band, int32_t left)
{
    if (band == BANDS)
        return left > 1           ? INFINITY
               : loop + 1 < LOOPS ? brute_force(s, m, loop + 1, 0, s->nest.lengths[loop + 1])
                                  : best_for_factors(s, *m);
    double best = INFINITY;
    for (int32_t factor = 1; factor <= left; factor++) {
        m->tiers[0].space.factors[loop] = m->tiers[2].space.factors[loop] = 1;
        (band < TIERS ? &m->tiers[band].time : &m->tiers[MESH_TIER].space)->factors[loop] = factor;
        if (left % factor == 0)
            best = fmin(best, brute_force(s, m, loop, band + 1, left / factor));
    }
    return best;
}

static bool search(scene *s, int64_t steps, onncc_search_result *found)
{
    return onncc_mapspace_search(&(onncc_mapspace){sizeof(onncc_mapspace), &s->nest, TIERS,
                                                   s->tiers, steps, .context = s, score},
                                 found);
}

START_TEST(enumerating_and_annealing_both_equal_brute_force)
{
    scene s = random_scene((uint64_t)_i);
    double best = brute_force(&s, &(onncc_mapping){0}, 0, 0, s.nest.lengths[0]);
    for (int64_t steps = 0; steps <= 2000; steps += 2000) {
        onncc_search_result found;
        ck_assert(search(&s, steps, &found));
        ck_assert(found.is_optimal == (steps == 0));
        ck_assert(fits(&s, &found.mapping));
        ck_assert_double_eq(score(&s, &found.mapping).first, best);
    }
}
END_TEST

START_TEST(a_factor_that_does_not_divide_its_loop_has_no_mapping)
{
    scene s = random_scene(0);
    s.tiers[0].time.least[1] = s.tiers[0].time.most[1] = 2;
    onncc_search_result found;
    ck_assert(!search(&s, 0, &found));
    ck_assert(!search(&s, 1, &found));
}
END_TEST

void add_nest_tests(TCase *tests)
{
    tcase_add_loop_test(tests, enumerating_and_annealing_both_equal_brute_force, 0, SPACES);
    tcase_add_test(tests, a_factor_that_does_not_divide_its_loop_has_no_mapping);
}
