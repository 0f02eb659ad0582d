/* Every packing is checked pair by pair, with none of the packer's own code. */
#include <stdio.h>
#include <stdlib.h>

#include "memory/fit.h"
#include "memory/search.h"
#include "memory/timeline.h"
#include "support/text.h"
#include "unit.h"

enum { ALIGNMENT = 64, TILING_STEPS = 200, TILING_BYTES = 256 * ALIGNMENT };
enum { CORPUS_CAPACITY = 1048576 };

typedef VECTOR(buffer) buffer_list;

static bool collide(const buffer *a, const buffer *b)
{
    return a->size && b->size && a->life.start <= b->life.end && b->life.start <= a->life.end &&
           a->offset < b->offset + b->size && b->offset < a->offset + a->size;
}

static size_t checked_height(const buffer *buffers, size_t count)
{
    size_t height = 0;
    for (size_t i = 0; i < count; i++) {
        if (buffers[i].offset % ALIGNMENT)
            ck_abort_msg("buffer %zu is not aligned", i);
        for (size_t j = 0; j < i; j++)
            if (collide(&buffers[i], &buffers[j]))
                ck_abort_msg("buffers %zu and %zu overlap", i, j);
        height = max_size(height, buffers[i].offset + buffers[i].size);
    }
    return height;
}

static size_t checked_pack(buffer *buffers, size_t count, size_t capacity)
{
    size_t height = pack_buffers(job, buffers, count, capacity);
    ck_assert_uint_eq(height, checked_height(buffers, count));
    return height;
}

static buffer *random_buffers(uint64_t *seed, size_t count, uint32_t steps, uint32_t longest)
{
    buffer *buffers = NEW_ARRAY(job, buffer, count);
    for (size_t i = 0; i < count; i++) {
        size_t start = random_below(seed, steps);
        buffers[i].life = (span){start, start + random_below(seed, longest)};
        buffers[i].size = ALIGNMENT * (size_t)random_below(seed, 9);
        buffers[i].offset = 1; /* must be overwritten */
    }
    return buffers;
}

/* Cuts one rectangle into pieces, which therefore fit TILING_BYTES with nothing to spare. */
static buffer *random_tiling(uint64_t *seed, size_t count)
{
    buffer *buffers = NEW_ARRAY(job, buffer, count);
    buffers[0] = (buffer){{0, TILING_STEPS - 1}, TILING_BYTES, 0};
    for (uint32_t made = 1; made < count;) {
        buffer *cut = &buffers[random_below(seed, made)];
        size_t steps = random_below(seed, (uint32_t)span_length(cut->life));
        size_t bytes = ALIGNMENT * (size_t)random_below(seed, (uint32_t)cut->size / ALIGNMENT);
        if (steps && random_below(seed, 2)) {
            buffers[made++] =
                (buffer){{cut->life.start, cut->life.start + steps - 1}, cut->size, 0};
            cut->life.start += steps;
        } else if (bytes) {
            buffers[made++] = (buffer){cut->life, bytes, 0};
            cut->size -= bytes;
        }
    }
    return buffers;
}

static size_t height_by_rule(const buffer *buffers, size_t count, priority rule)
{
    timeline line = timeline_of(job, buffers, count);
    fit_greedily(job, &line, rule);
    return checked_height(line.buffers, line.count);
}

static size_t greedy_height(const buffer *buffers, size_t count)
{
    size_t lowest = SIZE_MAX;
    for (priority rule = 0; rule < PRIORITY_COUNT; rule++)
        lowest = min_size(lowest, height_by_rule(buffers, count, rule));
    return lowest;
}

/* The last round has more buffers live at once than greedy packing looks at. */
START_TEST(live_buffers_never_overlap)
{
    uint64_t seed = 7;
    for (uint32_t round = 0; round <= 60; round++) {
        size_t count = round == 60 ? 2000 : round;
        buffer *buffers = random_buffers(&seed, count, 50, round + 1);
        ck_assert_uint_le(checked_pack(buffers, count, 0), greedy_height(buffers, count));
    }
}

START_TEST(the_lower_bound_is_the_fullest_step)
{
    uint64_t seed = 11;
    for (size_t count = 0; count < 60; count++) {
        const buffer *buffers = random_buffers(&seed, count, 20, 10);
        size_t loads[30] = {0};
        size_t fullest = 0;
        for (size_t i = 0; i < count; i++)
            for (size_t step = buffers[i].life.start; step <= buffers[i].life.end; step++)
                fullest = max_size(fullest, loads[step] += buffers[i].size);
        ck_assert_uint_eq(timeline_of(job, buffers, count).peak, fullest);
    }
}

START_TEST(a_chain_needs_two_buffers)
{
    buffer buffers[100];
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffers[i] = (buffer){{i, i + 1}, 640, 0};
    ck_assert_uint_eq(checked_pack(buffers, COUNT_OF(buffers), 0), 1280);
}

START_TEST(the_search_fits_what_greedy_packing_cannot)
{
    uint64_t seed = 3;
    size_t greedy_misses = 0;
    for (size_t count = 40; count < 140; count++) {
        buffer *buffers = random_tiling(&seed, count);
        greedy_misses += greedy_height(buffers, count) > TILING_BYTES;
        ck_assert_uint_eq(checked_pack(buffers, count, TILING_BYTES), TILING_BYTES);
    }
    ck_assert_uint_ge(greedy_misses, 50);
}

/* DenseNet-121: each layer of a block reads all before it and appends 32 channels. Three more end
 * the block, and halve the channels. */
START_TEST(concatenation_chains_reach_the_lower_bound)
{
    static const size_t layer_counts[] = {6, 12, 24, 16};
    buffer_list net = {0};
    size_t step = 0;
    size_t channels = 64;
    for (size_t block = 0; block < COUNT_OF(layer_counts); block++, channels /= 2) {
        size_t plane = (size_t)(64 * ALIGNMENT) >> (2 * block);
        for (size_t layer = 0; layer < layer_counts[block]; layer++, channels += 32, step += 6) {
            const size_t widths[] = {channels, channels, 128, 128, 32};
            PUSH(job, &net, (buffer){{step, step + 6}, channels * plane, 0});
            for (size_t i = 0; i < COUNT_OF(widths); i++)
                PUSH(job, &net, (buffer){{step + i + 1, step + i + 2}, widths[i] * plane, 0});
        }
        for (size_t i = 0; i < 3; i++, step++)
            PUSH(job, &net, (buffer){{step, step + 1}, channels * plane / (i == 2 ? 2 : 1), 0});
    }
    size_t bound = timeline_of(job, net.items, net.count).peak;
    ck_assert_uint_gt(height_by_rule(net.items, net.count, LARGEST), bound);
    ck_assert_uint_eq(checked_pack(net.items, net.count, 0), bound);
}

/* In 6 units, the buffers of 3 would confine the other three to one half, and those need 4. */
START_TEST(an_impossible_capacity_still_gets_the_best_packing)
{
    buffer buffers[] = {{{0, 0}, 3, 0}, {{0, 1}, 3, 0}, {{1, 3}, 2, 0}, {{1, 2}, 1, 0},
                        {{2, 3}, 1, 0}, {{3, 4}, 3, 0}, {{4, 4}, 3, 0}};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffers[i].size *= ALIGNMENT;
    ck_assert_uint_eq(timeline_of(job, buffers, COUNT_OF(buffers)).peak, 6 * ALIGNMENT);
    for (size_t units = 0; units <= 8; units++)
        ck_assert_uint_eq(checked_pack(buffers, COUNT_OF(buffers), units * ALIGNMENT),
                          7 * ALIGNMENT);
}

/* On a tiling that takes the harder searches. */
START_TEST(a_larger_capacity_never_does_worse)
{
    uint64_t seed = 10;
    size_t count = 500;
    buffer *buffers = random_tiling(&seed, count);
    size_t brief = checked_pack(buffers, count, 0);
    ck_assert_uint_gt(brief, TILING_BYTES + 2 * ALIGNMENT);
    for (size_t capacity = TILING_BYTES; capacity < brief; capacity += 2 * (size_t)ALIGNMENT)
        ck_assert_uint_le(checked_pack(buffers, count, capacity), capacity);
}

START_TEST(the_search_stops_when_its_steps_run_out)
{
    uint64_t seed = 5;
    timeline line = timeline_of(job, random_tiling(&seed, 100), 100);
    search *s = search_new(job, &line);
    ck_assert(!search_under(s, TILING_BYTES, 1000));
    ck_assert(search_under(s, TILING_BYTES, 100000000));
    ck_assert_uint_eq(checked_height(line.buffers, line.count), TILING_BYTES);
}

START_TEST(packing_is_reproducible)
{
    uint64_t seed = 13;
    size_t count = 300;
    buffer *first = random_tiling(&seed, count);
    buffer *second = memory_copy(job, first, count * sizeof *first);
    ck_assert_uint_lt(checked_pack(first, count, 0), greedy_height(first, count));
    checked_pack(second, count, 0);
    for (size_t i = 0; i < count; i++)
        ck_assert_uint_eq(first[i].offset, second[i].offset);
}

/* After a header, rows of id,lower,upper,size. A life there excludes its upper end. */
static buffer_list read_instance(char name)
{
    const char *corpus = getenv("ONNCC_CORPUS");
    ck_assert_ptr_nonnull(corpus);
    const char *path = onncc_format(job, "%s/memplan/%c.%d.csv", corpus, name, CORPUS_CAPACITY);
    if (*path != '/')
        path = onncc_format(job, "%s/%s", TOP_SRCDIR, path);
    FILE *file = fopen(path, "r");
    ck_assert_msg(file, "cannot open %s", path);
    buffer_list read = {0};
    char row[100];
    ck_assert_pstr_eq(fgets(row, sizeof row, file), "id,lower,upper,size\n");
    while (fgets(row, sizeof row, file)) {
        size_t lower = 0;
        size_t upper = 0;
        size_t size = 0;
        ck_assert_int_eq(sscanf(row, "%*u,%zu,%zu,%zu", &lower, &upper, &size), 3);
        PUSH(job, &read, (buffer){{lower, upper - 1}, size, 0});
    }
    fclose(file);
    return read;
}

START_TEST(the_corpus_fits_forwards_and_backwards)
{
    for (const char *name = "ACDEFHK"; *name; name++) {
        buffer_list read = read_instance(*name);
        ck_assert_uint_gt(greedy_height(read.items, read.count), CORPUS_CAPACITY);
        for (int direction = 0; direction < 2; direction++) {
            size_t height = checked_pack(read.items, read.count, CORPUS_CAPACITY);
            ck_assert_msg(height <= CORPUS_CAPACITY, "%c needs %zu bytes", *name, height);
            for (buffer *each = read.items; each < read.items + read.count; each++)
                each->life = (span){SIZE_MAX - each->life.end, SIZE_MAX - each->life.start};
        }
    }
}

static void do_nothing(int iteration)
{
    (void)iteration;
}

void add_pack_tests(TCase *tests)
{
    tcase_add_test(tests, live_buffers_never_overlap);
    tcase_add_test(tests, the_lower_bound_is_the_fullest_step);
    tcase_add_test(tests, a_chain_needs_two_buffers);
    tcase_add_test(tests, the_search_fits_what_greedy_packing_cannot);
    tcase_add_test(tests, concatenation_chains_reach_the_lower_bound);
    tcase_add_test(tests, an_impossible_capacity_still_gets_the_best_packing);
    tcase_add_test(tests, a_larger_capacity_never_does_worse);
    tcase_add_test(tests, the_search_stops_when_its_steps_run_out);
    tcase_add_test(tests, packing_is_reproducible);

    /* Check cannot skip a test, but it prints the name where TAP looks for a directive. */
    static const TTest skipped = {"corpus # SKIP ONNCC_CORPUS is not set", do_nothing, __FILE__,
                                  __LINE__};
    const char *corpus = getenv("ONNCC_CORPUS");
    tcase_add_test(tests, corpus && *corpus ? the_corpus_fits_forwards_and_backwards : &skipped);
}
