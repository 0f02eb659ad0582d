/* A mapping as the loops that run, and what those do to a tensor. */
#ifndef EDDO_SCHEDULE_H
#define EDDO_SCHEDULE_H

#include "design.h"

/* Each at least doubles the MACs. */
enum { MAX_RUNNING = 50 };

/* A point or a distance in a tensor. */
typedef struct {
    int32_t at[ONNCC_MAX_AXES];
} offset;

typedef struct {
    int loop, tier;
    int32_t count; /* above 1 */
    int32_t step;  /* in iterations of the problem's loop */
    bool on_y;
} running_loop;

typedef struct {
    running_loop loops[MAX_RUNNING]; /* from the outermost; in space, Y lies outside X */
    int above[ONNCC_MAX_TIERS + 1];  /* how many belong to the levels outside each one */
} loop_list;

/* After the levels come the compute units, as one more. */
typedef struct {
    const design *d;
    const onncc_mapping *m;
    loop_list time, space;
    int32_t tiles[ONNCC_MAX_TIERS + 1][ONNCC_MAX_LOOPS];
    double instances[ONNCC_MAX_TIERS + 1]; /* in use */
    double steps;                          /* of a compute unit */
} schedule;

void schedule_mapping(const design *d, const onncc_mapping *m, schedule *s);

static inline bool level_keeps(const schedule *s, int tier, int tensor)
{
    return tier == s->d->level_count || s->m->tiers[tier].keeps >> tensor & 1;
}

/* How far one step of a loop moves a tensor's tile. */
offset shift_of(const onncc_nest_tensor *tensor, const running_loop *loop);
/* Axes that the tensor does not have are 1 long. */
offset box_of(const onncc_nest_tensor *tensor, const int32_t *tile);
double volume_of(offset box);
/* The elements that a box keeps when it moves. */
double overlap_of(offset box, offset shift);
/* The elements that a box covers at all the steps of some spatial loops together. */
double covered_by(const onncc_nest_tensor *tensor, offset box, const running_loop *loops,
                  int count);

static inline bool same_offset(offset a, offset b)
{
    int32_t differences = 0;
    for (int axis = 0; axis < ONNCC_MAX_AXES; axis++)
        differences |= a.at[axis] ^ b.at[axis];
    return differences == 0;
}

static inline bool is_still(offset shift)
{
    return same_offset(shift, (offset){{0}});
}

/* a + times * b */
static inline offset offset_plus(offset a, offset b, int32_t times)
{
    for (int axis = 0; axis < ONNCC_MAX_AXES; axis++)
        a.at[axis] += times * b.at[axis];
    return a;
}

#endif
