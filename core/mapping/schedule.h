/* The tiled layers of a graph, while their tensors are given to memories. */
#ifndef CORE_MAPPING_SCHEDULE_H
#define CORE_MAPPING_SCHEDULE_H

#include "mapping/work.h"
#include "memory/plan.h"

typedef struct {
    onncc_node *node;
    work *w;
    size_t time;
    size_t held; /* near bytes, of the tensors that stay there meanwhile */
} scheduled;

typedef struct {
    onncc_job *job;
    const onncc_platform *platform;
    VECTOR(scheduled) layers; /* in order */
    size_t *index_of;         /* by node */
    size_t near_bytes;        /* that may be used */
    size_t staging_bytes;     /* of main memory, for a layer's far operands */
} schedule;

/* The last time that the tensor is read, if it is made and read by tiled layers alone. Otherwise 0.
 */
size_t private_until(const schedule *s, const value *x);
/* Says where the tensor lies, to the planner and to each layer that makes or reads it. */
void place_tensor(const schedule *s, value *x, onncc_distance distance);
/* Maps the layer in what near memory the tensors that stay there leave it. */
bool map_scheduled(const schedule *s, const scheduled *layer);
size_t packed_weight_bytes(const work *w);

/* near.c */

/* Keeps tensors in near memory between layers, where that is cheaper. */
void keep_tensors_near(schedule *s);
/* Has layers fetch the weights of the next, where that is cheaper. */
void prefetch_weights(schedule *s);
/* Whether all of that packs into the near memory. */
bool near_memory_packs(const schedule *s);

/* far.c: moves weights and tensors to far memory until the rest fits the main one. */
void spill_to_far(schedule *s);

/* lean.c: if the main memory is too small, gives some of the layers `alone` to patterns that are
 * slower and pack their weights tighter. False if it changes none. */
bool take_leaner_patterns(const schedule *s, work *alone);

#endif
