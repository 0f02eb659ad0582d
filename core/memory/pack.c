/* The largest buffer goes first, into the smallest gap that holds it among the placed buffers that
 * are live with it. A tree over the buffers, in order of birth, finds those in logarithmic time. */
#include "memory/pack.h"

#include <stdlib.h>

/* A buffer with more live neighbours than this goes on top, which keeps packing near linear. */
enum { MAX_NEIGHBOURS = 512 };

typedef struct {
    buffer **by_birth;
    size_t leaves;
    size_t *latest; /* for each subtree, one past the latest death among its placed buffers */
    buffer *neighbours[MAX_NEIGHBOURS];
    size_t neighbour_count;
} packer;

static int compare(size_t left, size_t right)
{
    return (left > right) - (left < right);
}

/* Ties go by position, so that the result does not depend on the C library's qsort. */
static int earlier(const void *left, const void *right)
{
    const buffer *a = *(buffer *const *)left;
    const buffer *b = *(buffer *const *)right;
    return a->life.start != b->life.start ? compare(a->life.start, b->life.start)
                                          : (a > b) - (a < b);
}

static int larger(const void *left, const void *right)
{
    buffer *const *a = *(buffer * *const *)left;
    buffer *const *b = *(buffer * *const *)right;
    return (*a)->size != (*b)->size ? compare((*b)->size, (*a)->size) : (a > b) - (a < b);
}

static int lower(const void *left, const void *right)
{
    return compare((*(buffer *const *)left)->offset, (*(buffer *const *)right)->offset);
}

/* False if there are too many. */
static bool find_neighbours(packer *p, span life, size_t subtree, size_t first, size_t width)
{
    if (p->latest[subtree] <= life.start || p->by_birth[first]->life.start > life.end)
        return true;
    if (width > 1)
        return find_neighbours(p, life, 2 * subtree, first, width / 2) &&
               find_neighbours(p, life, 2 * subtree + 1, first + width / 2, width / 2);
    if (p->neighbour_count == MAX_NEIGHBOURS)
        return false;
    p->neighbours[p->neighbour_count++] = p->by_birth[first];
    return true;
}

static size_t best_offset(packer *p, size_t size)
{
    qsort(p->neighbours, p->neighbour_count, sizeof(buffer *), lower);
    size_t top = 0;
    size_t best = 0;
    size_t best_gap = SIZE_MAX;
    for (size_t i = 0; i < p->neighbour_count; i++) {
        const buffer *next = p->neighbours[i];
        if (next->offset >= top + size && next->offset - top < best_gap) {
            best = top;
            best_gap = next->offset - top;
        }
        top = next->offset + next->size > top ? next->offset + next->size : top;
    }
    return best_gap == SIZE_MAX ? top : best;
}

size_t pack_buffers(onncc_job *job, buffer *buffers, size_t count)
{
    packer p = {.by_birth = NEW_ARRAY(job, buffer *, count), .leaves = 1};
    buffer ***by_size = NEW_ARRAY(job, buffer **, count);
    for (size_t i = 0; i < count; i++) {
        p.by_birth[i] = &buffers[i];
        by_size[i] = &p.by_birth[i];
    }
    qsort(p.by_birth, count, sizeof *p.by_birth, earlier);
    qsort(by_size, count, sizeof *by_size, larger);
    while (p.leaves < count)
        p.leaves *= 2;
    p.latest = NEW_ARRAY(job, size_t, 2 * p.leaves);
    size_t total = 0;
    for (size_t i = 0; i < count && (*by_size[i])->size; i++) {
        buffer *next = *by_size[i];
        p.neighbour_count = 0;
        next->offset =
            find_neighbours(&p, next->life, 1, 0, p.leaves) ? best_offset(&p, next->size) : total;
        total = next->offset + next->size > total ? next->offset + next->size : total;
        for (size_t at = p.leaves + (size_t)(by_size[i] - p.by_birth); at; at /= 2)
            p.latest[at] = p.latest[at] > next->life.end ? p.latest[at] : next->life.end + 1;
    }
    return total;
}
