/* Greedy packing first, and then a search wherever that leaves room to gain. Each attempt is made
 * on the timeline's copies, and the caller's buffers always hold the lowest packing so far.
 * Searches are bounded by steps and not by the clock, so that the output is reproducible.
 *
 * No search aims at the capacity: one that did could be lucky with a smaller capacity and not with
 * a larger. The capacity only says when to stop, in a sequence that is the same for all. */
#include "memory/pack.h"

#include "memory/fit.h"
#include "memory/search.h"
#include "onncc/device.h"

/* A step takes a few nanoseconds. */
static const uint64_t STEPS_AT_BOUND = 30000000;
static const uint64_t STEPS_PER_BISECTION = 6000000;
/* Multiples of those, for a capacity that they do not meet. */
static const uint64_t harder_efforts[] = {2, 8};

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

/* Stops as soon as the height is `enough`, which has no other say in it. */
static void search_down(packer *p, uint64_t effort, size_t enough)
{
    size_t missed = p->line.peak;
    if (p->height > max_size(enough, missed))
        lower_to(p, missed, effort * STEPS_AT_BOUND);
    for (int i = 0; i < BISECTIONS && p->height > max_size(enough, missed + p->line.grain); i++) {
        size_t middle = missed + (p->height - missed) / 2;
        if (!lower_to(p, middle, effort * STEPS_PER_BISECTION))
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
    search_down(&p, 1, 0);
    for (size_t i = 0; i < COUNT_OF(harder_efforts) && capacity >= p.line.peak; i++)
        search_down(&p, harder_efforts[i], capacity);
    return p.height;
}

size_t onncc_buffers_pack(onncc_job *job, onncc_buffer *given, size_t count)
{
    buffer *buffers = NEW_ARRAY(job, buffer, count);
    for (size_t i = 0; i < count; i++)
        buffers[i] = (buffer){{given[i].first, given[i].last}, given[i].bytes};
    size_t height = pack_buffers(job, buffers, count, 0);
    for (size_t i = 0; i < count; i++)
        given[i].offset = buffers[i].offset;
    return height;
}
