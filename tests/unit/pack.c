#include "memory/pack.h"
#include "unit.h"

static bool collide(const buffer *a, const buffer *b)
{
    return a->size && b->size && a->life.start <= b->life.end && b->life.start <= a->life.end &&
           a->offset < b->offset + b->size && b->offset < a->offset + a->size;
}

/* The last rounds have more buffers live at once than the packer looks at. */
START_TEST(live_buffers_never_overlap)
{
    uint64_t seed = 7;
    for (uint32_t round = 1; round <= 60; round++) {
        size_t count = round > 57 ? 2000 : random_below(&seed, 80);
        buffer *buffers = NEW_ARRAY(job, buffer, count);
        for (size_t i = 0; i < count; i++) {
            size_t start = random_below(&seed, 50);
            buffers[i] = (buffer){{start, start + random_below(&seed, round)},
                                  64 * (size_t)random_below(&seed, 9),
                                  0};
        }
        size_t total = pack_buffers(job, buffers, count);
        for (size_t i = 0; i < count; i++) {
            ck_assert(buffers[i].offset % 64 == 0 && buffers[i].offset + buffers[i].size <= total);
            for (size_t j = 0; j < i; j++)
                if (collide(&buffers[i], &buffers[j]))
                    ck_abort_msg("round %u: buffers %zu and %zu overlap", round, i, j);
        }
    }
}

START_TEST(a_chain_needs_two_buffers)
{
    buffer buffers[100];
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffers[i] = (buffer){{i, i + 1}, 640, 0};
    ck_assert_uint_eq(pack_buffers(job, buffers, COUNT_OF(buffers)), 1280);
}

void add_pack_tests(TCase *tests)
{
    tcase_add_test(tests, live_buffers_never_overlap);
    tcase_add_test(tests, a_chain_needs_two_buffers);
}
