/* Greedy packing first, and then a search wherever that leaves room to gain. Each attempt is made
 * on the timeline's copies, and the caller's buffers always hold the lowest packing so far.
 * Searches are bounded by steps and not by the clock, so that the output is reproducible. */
#include "memory/pack.h"

#include "memory/fit.h"
#include "memory/search.h"

/* A step takes a few nanoseconds. */
static const uint64_t STEPS_AT_BOUND = 30000000;
static const uint64_t STEPS_PER_BISECTION = 6000000;
static const uint64_t STEPS_AT_CAPACITY = 1500000000;

enum { BISECTIONS = 5 };

typedef struct {
    buffer *buffers;
    size_t height;
    timeline line;
    search *search;
} packer;

static void keep_if_lower(packer *p)
{
    const timeline *line = &p->line;
    size_t height = 0;
    for (size_t i = 0; i < line->count; i++)
        height = max_size(height, line->buffers[i].offset + line->buffers[i].size);
    if (height >= p->height)
        return;
    p->height = height;
    for (size_t i = 0; i < line->count; i++)
        p->buffers[line->origins[i]].offset = line->buffers[i].offset;
}

static bool lower_to(packer *p, size_t ceiling, uint64_t steps)
{
    /* Space that no buffer can use would pass for room to spare. */
    if (search_under(p->search, ceiling - ceiling % p->line.grain, steps))
        keep_if_lower(p);
    return p->height <= ceiling;
}

static void search_briefly(packer *p)
{
    size_t missed = p->line.peak;
    lower_to(p, missed, STEPS_AT_BOUND);
    for (int i = 0; i < BISECTIONS && p->height > missed + p->line.grain; i++) {
        size_t middle = missed + (p->height - missed) / 2;
        if (!lower_to(p, middle, STEPS_PER_BISECTION))
            missed = middle;
    }
}

size_t pack_buffers(onncc_job *job, buffer *buffers, size_t count, size_t capacity)
{
    packer p = {.buffers = buffers, .height = SIZE_MAX, .line = timeline_of(job, buffers, count)};
    for (size_t i = 0; i < count; i++)
        buffers[i].offset = 0;
    for (priority rule = 0; rule < PRIORITY_COUNT; rule++) {
        fit_greedily(job, &p.line, rule);
        keep_if_lower(&p);
        if (p.height == p.line.peak)
            return p.height;
    }
    p.search = search_new(job, &p.line);
    if (!p.search)
        return p.height;
    search_briefly(&p);
    if (p.line.peak <= capacity && capacity < p.height)
        lower_to(&p, capacity, STEPS_AT_CAPACITY);
    return p.height;
}

size_t pack_lower_bound(onncc_job *job, const buffer *buffers, size_t count)
{
    return timeline_of(job, buffers, count).peak;
}
