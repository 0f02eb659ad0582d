/* The eddo target: a layer is made a workload and mapped (select.c), and its buffets get their
 * sizes (plan.c) and their programs (generate/). */
#ifndef EDDO_TARGET_H
#define EDDO_TARGET_H

#include <onncc/terse.h>

#include "buffets.h"
#include "eddo.h"
#include "tally.h"

extern const onncc_source runtime_sources[], preset_sources[];

/* All that layers of one shape share. */
typedef struct mapped_shape {
    struct mapped_shape *next;
    const char *name;
    design d;
    const char *problem; /* NULL, or why it cannot run on the array */
    onncc_mapping mapping;
    schedule s;
    tally executed;
    chain chains[EDDO_TENSORS];
    int32_t capacities[ONNCC_MAX_TIERS + 1][EDDO_TENSORS];
} mapped_shape;

typedef struct {
    const mapped_shape *shape;
    eddo_layer host;
    onncc_type result;
    int64_t macs;
} placed_layer;

typedef struct {
    design d; /* with the names of a convolution, and no sizes */
    mapped_shape *shapes;
    int shape_count;
    ONNCC_VECTOR(placed_layer) layers;
} target_state;

static inline target_state *state_of(onncc_job *job)
{
    return onncc_job_state(job, sizeof(target_state));
}

/* Of a tensor in the outermost level, with its padding. */
static inline size_t words_of(const mapped_shape *shape, int tensor)
{
    return (size_t)shape->capacities[0][tensor];
}

/* convolution.c */

enum { LOOP_C, LOOP_M, LOOP_R, LOOP_S, LOOP_N, LOOP_P, LOOP_Q, LOOP_G, LOOP_COUNT };

/* Timeloop's convolution. A loop is padded if its length has a large prime factor, or is no
 * multiple of the design's fixed spatial factors. */
workload convolution_of(const design *d, const onncc_layer *layer);
/* The layer's weights in that workload's shape. `padded` starts zeroed. */
void pad_weights(const onncc_layer *layer, const workload *work, int8_t *padded);

/* plan.c */

enum { LATCH_WORDS = 8 };

/* Maps a workload, or finds that done. */
mapped_shape *map_shape(onncc_job *job, const workload *work);
/* Adds the levels' use to the report. */
void note_memories(onncc_job *job);

/* op.c */

extern const onncc_op_def layer_op;

/* select.c */

onncc_outcome select_layers(onncc_job *job, onncc_node *node);

/* generate/plans.c */

/* The name by which the bundle knows a shape's eddo_plan. */
const char *plan_symbol(onncc_job *job, const mapped_shape *shape);
onncc_outcome write_plans(onncc_job *job);

#endif
