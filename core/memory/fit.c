/* In order of priority, each buffer goes into the smallest gap that holds it among the placed
 * buffers that are live with it. A tree over the buffers, in order of birth, finds those in
 * logarithmic time. */
#include "memory/fit.h"

/* A buffer with more live neighbours than this goes on top, which keeps packing near linear. */
enum { MAX_NEIGHBOURS = 512 };

typedef struct {
    const buffer *buffers;
    size_t *latest; /* for each subtree, one past the latest death among its placed buffers */
    keyed_index neighbours[MAX_NEIGHBOURS]; /* keyed by offset */
    size_t neighbour_count;
} fitter;

/* False if there are too many. */
static bool find_neighbours(fitter *f, span life, size_t subtree, size_t first, size_t width)
{
    if (f->latest[subtree] <= life.start || f->buffers[first].life.start > life.end)
        return true;
    if (width > 1)
        return find_neighbours(f, life, 2 * subtree, first, width / 2) &&
               find_neighbours(f, life, 2 * subtree + 1, first + width / 2, width / 2);
    if (f->neighbour_count == MAX_NEIGHBOURS)
        return false;
    f->neighbours[f->neighbour_count++] = (keyed_index){f->buffers[first].offset, first};
    return true;
}

static size_t best_offset(fitter *f, size_t size)
{
    sort_by_key(f->neighbours, f->neighbour_count);
    size_t top = 0;
    size_t best = 0;
    size_t best_gap = SIZE_MAX;
    for (size_t i = 0; i < f->neighbour_count; i++) {
        const buffer *next = &f->buffers[f->neighbours[i].index];
        if (next->offset >= top + size && next->offset - top < best_gap) {
            best = top;
            best_gap = next->offset - top;
        }
        top = max_size(top, next->offset + next->size);
    }
    return best_gap == SIZE_MAX ? top : best;
}

void fit_greedily(onncc_job *job, timeline *line, priority rule)
{
    keyed_index *order = NEW_ARRAY(job, keyed_index, line->count);
    for (size_t i = 0; i < line->count; i++)
        order[i] = (keyed_index){SIZE_MAX - priority_of(&line->buffers[i], rule), i};
    sort_by_key(order, line->count);
    size_t leaves = 1;
    while (leaves < line->count)
        leaves *= 2;
    fitter f = {.buffers = line->buffers, .latest = NEW_ARRAY(job, size_t, 2 * leaves)};
    size_t height = 0;
    for (size_t i = 0; i < line->count; i++) {
        buffer *next = &line->buffers[order[i].index];
        f.neighbour_count = 0;
        next->offset =
            find_neighbours(&f, next->life, 1, 0, leaves) ? best_offset(&f, next->size) : height;
        height = max_size(height, next->offset + next->size);
        for (size_t at = leaves + order[i].index; at; at /= 2)
            f.latest[at] = max_size(f.latest[at], next->life.end + 1);
    }
}
