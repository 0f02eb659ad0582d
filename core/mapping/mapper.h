/* The mapper: how to cut a loop nest into tiles that fit a memory, at the least cost.
 *
 * A mapping is a tile, whose last instance along each loop may be smaller; an order of the three
 * loops; and for each operand a cut in that order, inside which its buffer spans the loops whole.
 * This is the cost of such tile loops, for the search of onncc/nest.h. It knows nothing of any
 * chip, and calls back for the cost of every step and transfer. */
#ifndef CORE_MAPPING_MAPPER_H
#define CORE_MAPPING_MAPPER_H

#include "kernels/tiles.h"
#include "mapping/platform.h"

typedef enum {
    MOVED,
    IN_PLACE, /* it is where the step reads it, and someone else has counted its room */
    PRELOADED /* it is there whole before the loop starts, and takes its room */
} residence;

typedef struct problem problem;

struct problem {
    int32_t sizes[K_DIMS];
    k_operand operands[K_OPERANDS];
    residence residences[K_OPERANDS];
    size_t capacity;
    int32_t unrolling[K_DIMS]; /* tiles of multiples of these are tried too */
    int32_t multiples[K_DIMS]; /* and only multiples of these, or the whole loop */
    bool divisors_only, may_overlap;
    bool has_fixed_tiles; /* the last of a loop is padded, and a buffer holds just one */
    bool whole_planes;    /* if tiles cut the rows, each tensor's buffer holds just the tile's */
    bool is_waited_for;   /* a step runs by itself, */
    double launch_cycles; /* once this much of it has passed */
    const onncc_store *store;
    scorer by;
    const void *context;
    onncc_cost (*step)(const problem *p, const int32_t *tile);
    size_t (*reserve)(const problem *p, const int32_t *tile); /* may be NULL */
    /* If set, the weights are packed in blocks of one tile's filters, of this size. */
    size_t (*block_bytes)(const problem *p, int32_t filters);
};

typedef struct {
    int32_t tile[K_DIMS];
    uint8_t order[K_DIMS];
    uint8_t cuts[K_OPERANDS]; /* how many of the loops lie outside */
    bool overlaps;
    /* What follows from those: */
    k_buffering buffers[K_OPERANDS]; /* without offsets */
    size_t reserve, bytes;
    int32_t steps;
    onncc_cost cost;  /* infinite cycles if it is forbidden */
    double idle;      /* cycles at its end in which it loads nothing */
    bool streams;     /* it loads after its first tile */
    bool loads_first; /* the next load starts before a step that is waited for does */
} mapping;

/* Fills in what follows from the choices. */
void mapping_evaluate(const problem *p, mapping *m);
/* False if nothing fits. */
bool mapping_search(onncc_job *job, const problem *p, mapping *best);
/* The weights' operand, as this tile would have them packed. */
k_operand packed_weights(const problem *p, const int32_t *tile);

#endif
