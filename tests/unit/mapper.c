/* The mapper's search against trying every mapping, and its traffic against what the tile loop
 * moves. */
#include "mapping/mapper.h"

#include <math.h>

#include "onncc/generator.h"
#include "support/diagnostics.h"
#include "unit.h"

enum { PROBLEMS = 40, CUTS = K_DIMS + 1 };

static onncc_cost transfer(double row_bytes, double rows, double planes)
{
    return (onncc_cost){20 + planes * rows * (1 + row_bytes / 4), row_bytes * rows * planes};
}

static const onncc_store store = {sizeof store, "near", .transfer = transfer, .step_cycles = 15,
                                  .move_cycles = 5};

/* An array of 3 by 2 by 4, which ragged tiles fill badly. */
static onncc_cost step(const problem *p, const int32_t *tile)
{
    double steps = ceil(tile[K_Y] / 3.0) * ceil(tile[K_X] / 2.0) * ceil(tile[K_FILTER] / 4.0);
    return (onncc_cost){steps * p->operands[K_WEIGHTS].bytes, 0};
}

static k_access loop_of(int32_t dim, int32_t size, int32_t stride, int32_t taps)
{
    return (k_access){dim, (size - 1) * stride + taps, 1, stride, taps, 0};
}

static problem random_convolution(uint64_t seed)
{
    problem p = {.unrolling = {3, 2, 4}, .multiples = {1, 1, 1}, .store = &store, .step = step};
    for (int dim = 0; dim < K_DIMS; dim++)
        p.sizes[dim] = 2 + (int32_t)random_below(&seed, 7);
    int32_t channels = 1 + (int32_t)random_below(&seed, 12);
    int32_t taps = 1 + (int32_t)random_below(&seed, 3);
    int32_t stride = 1 + (int32_t)random_below(&seed, taps > 1 ? 2 : 1);
    k_access single = loop_of(K_WHOLE, 1, 1, 1);
    k_access filters = loop_of(K_FILTER, p.sizes[K_FILTER], 1, 1);
    p.operands[K_INPUT] =
        (k_operand){{loop_of(K_Y, p.sizes[K_Y], stride, taps),
                     loop_of(K_X, p.sizes[K_X], stride, taps), loop_of(K_WHOLE, channels, 1, 1)},
                    1};
    p.operands[K_WEIGHTS] = (k_operand){{single, single, filters}, taps * taps * channels};
    p.operands[K_RESULT] = (k_operand){
        {loop_of(K_Y, p.sizes[K_Y], 1, 1), loop_of(K_X, p.sizes[K_X], 1, 1), filters}, 1};
    p.capacity = (size_t)(2 * taps * taps * channels) + 24 + random_below(&seed, 400);
    p.may_overlap = random_below(&seed, 4);
    p.is_waited_for = random_below(&seed, 2);
    p.launch_cycles = 3;
    p.by = (scorer){(onncc_goal)random_below(&seed, 3), 0.1};
    return p;
}

static double best_for_tile(const problem *p, mapping m)
{
    static const uint8_t orders[][K_DIMS] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
                                             {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    double best = INFINITY;
    for (unsigned choice = 0; choice < 6 * CUTS * CUTS * CUTS * (p->may_overlap ? 2 : 1);
         choice++) {
        for (int position = 0; position < K_DIMS; position++)
            m.order[position] = orders[choice % 6][position];
        m.cuts[K_INPUT] = choice / 6 % CUTS;
        m.cuts[K_WEIGHTS] = choice / 6 / CUTS % CUTS;
        m.cuts[K_RESULT] = choice / 6 / CUTS / CUTS % CUTS;
        m.overlaps = choice / 6 / CUTS / CUTS / CUTS;
        mapping_evaluate(p, &m);
        if (m.bytes <= p->capacity)
            best = fmin(best, score_of(p->by, m.cost));
    }
    return best;
}

START_TEST(the_search_equals_brute_force)
{
    problem p = random_convolution((uint64_t)_i);
    double best = INFINITY;
    for (int32_t y = 1; y <= p.sizes[K_Y]; y++)
        for (int32_t x = 1; x <= p.sizes[K_X]; x++)
            for (int32_t k = 1; k <= p.sizes[K_FILTER]; k++)
                best = fmin(best, best_for_tile(&p, (mapping){.tile = {y, x, k}}));
    mapping found;
    ck_assert(mapping_search(job, &p, &found));
    ck_assert_uint_le(found.bytes, p.capacity);
    ck_assert_double_eq_tol(score_of(p.by, found.cost), best, best * 1e-12);
}
END_TEST

static double bytes_moved;

static void count_bytes(void *state, const k_transfer *t, int channel)
{
    (void)state, (void)channel;
    bytes_moved += (double)(t->row_bytes * t->rows * t->planes);
}

static void wait_for_nothing(void *state, int channel)
{
    (void)state, (void)channel;
}

static void compute_nothing(const k_tile *tile)
{
    (void)tile;
}

/* A byte costs a picojoule, and nothing else costs any. */
START_TEST(the_tile_loop_moves_the_bytes_that_were_costed)
{
    problem p = random_convolution((uint64_t)_i);
    mapping m;
    ck_assert(mapping_search(job, &p, &m));
    k_nest nest = {.batch = 1};
    k_stage stage = {.overlaps = m.overlaps,
                     .start = count_bytes,
                     .wait = wait_for_nothing,
                     .compute = compute_nothing};
    for (int dim = 0; dim < K_DIMS; dim++) {
        nest.sizes[dim] = p.sizes[dim];
        stage.tile[dim] = m.tile[dim];
        stage.order[dim] = m.order[dim];
    }
    for (int i = 0; i < K_OPERANDS; i++) {
        nest.operands[i] = p.operands[i];
        stage.operands[i] = m.buffers[i];
    }
    static uint8_t memory[1 << 16];
    bytes_moved = 0;
    k_run_tiles(&(k_tiled_layer){&nest, &stage, {memory, NULL, memory, memory}, {memory}});
    ck_assert_double_eq_tol(bytes_moved, m.cost.picojoules, 1e-6);
}
END_TEST

START_TEST(a_memory_below_the_smallest_tile_has_no_mapping)
{
    problem p = random_convolution(1);
    mapping m;
    p.capacity = (size_t)p.operands[K_WEIGHTS].bytes;
    ck_assert(!mapping_search(job, &p, &m));
}
END_TEST

static onncc_cost same_for_any_tile(const void *context, const int32_t *tile)
{
    (void)context, (void)tile;
    return (onncc_cost){1000, 0};
}

/* The outer product of 12 bytes and 10, in tiles whose sides are even. */
START_TEST(a_plugin_gets_the_fewest_tiles_that_fit)
{
    const onncc_projection one = {.extent = 1};
    const onncc_projection row = {1, {{K_Y, 1}}, 1};
    const onncc_projection column = {1, {{K_FILTER, 1}}, 1};
    onncc_nest nest = {
        3,
        3,
        {12, 1, 10},
        {{3, {row, one, one}, 1}, {3, {one, one, column}, 1}, {3, {row, one, column}, 1}}};
    onncc_tiling_request request = {
        sizeof request,      &nest, {2, 1, 2}, .capacity = 100, .step = same_for_any_tile,
        .transfer = transfer};
    onncc_tiling best;
    ck_assert(onncc_tiling_search(job, &request, &best));
    ck_assert_int_eq(ceil(12.0 / best.tile[K_Y]) * ceil(10.0 / best.tile[K_FILTER]), 2);
    ck_assert(best.tile[K_Y] % 2 == 0 && best.tile[K_FILTER] % 2 == 0);
    ck_assert(onncc_tile_room(&nest, 7, best.tile) <= 100);

    request.capacity = 7;
    ck_assert(!onncc_tiling_search(job, &request, &best) && job_error_count(job) == 0);
    request.capacity = 100;
    nest.tensors[0].axes[0].term_count = 2;
    ck_assert(!onncc_tiling_search(job, &request, &best) && job_error_count(job) == 1);
}
END_TEST

void add_mapper_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_search_equals_brute_force, 0, PROBLEMS);
    tcase_add_loop_test(tests, the_tile_loop_moves_the_bytes_that_were_costed, 0, PROBLEMS);
    tcase_add_test(tests, a_memory_below_the_smallest_tile_has_no_mapping);
    tcase_add_test(tests, a_plugin_gets_the_fewest_tiles_that_fit);
}
