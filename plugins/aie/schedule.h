/* A schedule is every choice that makes a kernel of a layer. */
#ifndef AIE_PLUGIN_SCHEDULE_H
#define AIE_PLUGIN_SCHEDULE_H

#include "layer.h"

enum { LOOP_COUNT = AIE_DIMS - 1 };

typedef struct {
    int32_t dim, count;
} factor;

typedef enum { REUSES_NOTHING, REUSES_INVARIANTS, REUSES_ALL } reuse;

typedef struct {
    aie_element data, weights;
    bool has_data_in_z;        /* and weights in x */
    factor lanes[2];           /* the vector loops, from the fastest */
    int32_t layout[AIE_DIMS];  /* of the input, from the outermost axis, */
    int32_t block;             /* with so many channels inside them all */
    int32_t order[LOOP_COUNT]; /* of the kernel's loops over the result, from the outermost */
    int32_t jam[AIE_DIMS];     /* the accumulators along each of those */
    int32_t unroll[AIE_DIMS];  /* the taps and channels in one body */
    bool follows_weights;      /* its calls are in the order of their weights, not of their data */
    bool pairs_rows;           /* the taps that are left over in several rows share calls */
    reuse reuses;              /* what stays in registers from one trip to the next */
    int32_t weight_buffers;    /* with two, both load slots can fetch weights */
    int32_t tile[AIE_DIMS];    /* 0 until it is chosen */
    int32_t walk[LOOP_COUNT];  /* the order of the host's loops over tiles */
} schedule;

static inline int32_t lanes_along(const schedule *s, int dim)
{
    return s->lanes[0].dim == dim   ? s->lanes[0].count
           : s->lanes[1].dim == dim ? s->lanes[1].count
                                    : 1;
}

/* The results of one body. */
static inline int32_t span_of(const schedule *s, int dim)
{
    return lanes_along(s, dim) * s->jam[dim];
}

static inline int32_t lane_count(const schedule *s)
{
    return s->lanes[0].count * s->lanes[1].count;
}

static inline int32_t sum_count(const schedule *s)
{
    return s->jam[AIE_ROW] * s->jam[AIE_COLUMN] * s->jam[AIE_FILTER];
}

static inline aie_selector selector_for(const schedule *s, bool of_data)
{
    return aie_selector_of(s->has_data_in_z ? s->weights : s->data,
                           s->has_data_in_z ? s->data : s->weights, lane_count(s),
                           of_data == s->has_data_in_z);
}

/* schedule.c: one line of text */

const char *print_schedule(onncc_job *job, const schedule *s);
/* NULL, or what is wrong. It checks only what does not depend on the layer. */
const char *parse_schedule(onncc_job *job, char *line, schedule *s);

#endif
