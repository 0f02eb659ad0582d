/* A packing problem in the form that the packers work on. Time is cut into the fewest sections that
 * keep who is live with whom, buffers are in order of birth, and empty ones are left out. */
#ifndef CORE_MEMORY_TIMELINE_H
#define CORE_MEMORY_TIMELINE_H

#include "memory/pack.h"

typedef struct {
    buffer *buffers; /* copies, whose lives count sections */
    size_t *origins; /* the index that each had at first */
    size_t count, section_count;
    size_t peak;  /* the most bytes in one section */
    size_t grain; /* the greatest common divisor of the sizes */
} timeline;

timeline timeline_of(onncc_job *job, const buffer *buffers, size_t count);

typedef struct {
    size_t key, index;
} keyed_index;

/* Ties go by index, so that the result does not depend on the C library's qsort. */
void sort_by_key(keyed_index *items, size_t count);

/* Which buffers are hard to place, and should go early. No one answer suits every problem. */
typedef enum { LARGEST, LONGEST, BULKIEST, PRIORITY_COUNT } priority;

size_t priority_of(const buffer *ranked, priority rule);

static inline size_t span_length(span range)
{
    return range.end - range.start + 1;
}

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

#endif
