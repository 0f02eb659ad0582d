/* The physical buffets that hold a tensor under a mapping, and what each keeps from step to step.
 *
 * A buffet drops only its oldest words. So it keeps a tile while that stands still, and the part of
 * it that stays when it slides along one axis, which is then the outermost of its layout. At any
 * other step it is filled anew. The executed counts and the programs both follow from this. */
#ifndef EDDO_BUFFETS_H
#define EDDO_BUFFETS_H

#include "schedule.h"

/* Each at least doubles the compute units. */
enum { MAX_PLACES = 16, NONE = -1 };

/* One coordinate of a buffet's instances. */
typedef struct {
    int32_t count;
    offset shift; /* of the tile */
} coordinate;

/* What a spatial loop's index adds to a coordinate. */
typedef struct {
    int place; /* NONE if all its steps share a buffer */
    int32_t weight;
} binding;

typedef struct {
    int tier, tensor;
    offset box, gain; /* its tile, and what is new in that when its last loop steps */
    int time_count;   /* it steps with so many of the outermost temporal loops */
    int sliding_axis; /* or NONE */
    int place_count;
    coordinate places[MAX_PLACES];
    binding bindings[MAX_PLACES]; /* of the spatial loops above it */
    double instances;
    /* NONE, or the spatial loop whose next instance has what this one gains, and forwards it. */
    int link;
} buffet;

/* From the outermost level to the compute units' latches. */
typedef struct {
    int count;
    buffet buffets[ONNCC_MAX_TIERS + 1];
} chain;

/* Both are false if points that share a buffer need different tiles, or have different parents. */
bool chain_of(const schedule *s, int tensor, chain *c);
bool can_share_buffers(const schedule *s, int tensor);

/* The physical buffers that a level has. */
int32_t copies_of(const design *d, const level *l);

/* The steps of its last loop, which are a sweep. */
static inline int32_t sweep_length(const schedule *s, const buffet *b)
{
    return b->time_count ? s->time.loops[b->time_count - 1].count : 1;
}

#endif
