/* Loop nests, their mappings onto a hierarchy of any depth, and the search for the best one.
 *
 * Every target's layers are mapped by this search. It knows which mappings there are and which of
 * them fit, and calls back for what they cost. It needs no job, allocates nothing, and keeps no
 * pointer. */
#ifndef ONNCC_NEST_H
#define ONNCC_NEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ONNCC_MAX_LOOPS = 12,
    ONNCC_MAX_TENSORS = 8,
    ONNCC_MAX_AXES = 8,
    ONNCC_MAX_TERMS = 4,
    ONNCC_MAX_TIERS = 16,
};

/* The nest */

typedef struct onncc_term {
    int32_t loop, stride;
} onncc_term;

/* Along one axis of a tensor, an iteration reads `extent` elements from the sum of the terms on. */
typedef struct onncc_projection {
    int term_count;
    onncc_term terms[ONNCC_MAX_TERMS];
    int32_t extent;
    int32_t size;    /* no tile is longer; 0 sets no limit */
    int32_t granule; /* so many iterations count as one; 0 stands for 1 */
} onncc_projection;

typedef struct onncc_nest_tensor {
    int axis_count;
    onncc_projection axes[ONNCC_MAX_AXES];
    int32_t element_room; /* in the unit of the capacities */
} onncc_nest_tensor;

typedef struct onncc_nest {
    int loop_count, tensor_count;
    int32_t lengths[ONNCC_MAX_LOOPS];
    onncc_nest_tensor tensors[ONNCC_MAX_TENSORS];
} onncc_nest;

/* Of the box around what a tile of the loops reads: its length along one axis, and its elements. */
int64_t onncc_tile_extent(const onncc_projection *axis, const int32_t *tile);
double onncc_tile_elements(const onncc_nest_tensor *tensor, const int32_t *tile);
/* The room for the boxes of some tensors, which are given as a bit for each. */
double onncc_tile_room(const onncc_nest *nest, unsigned tensors, const int32_t *tile);

/* Mappings */

/* One factor of each loop. */
typedef struct onncc_band {
    int32_t factors[ONNCC_MAX_LOOPS];
    uint8_t order[ONNCC_MAX_LOOPS]; /* from the innermost */
} onncc_band;

/* A level of memory steps through `time`, and at each step hands `space` to its children. */
typedef struct onncc_tier {
    onncc_band time, space;
    unsigned on_y;  /* the spatial loops that lie along the mesh's Y; the others lie along X */
    unsigned keeps; /* the tensors that it holds; the others bypass it */
} onncc_tier;

typedef struct onncc_mapping {
    onncc_tier tiers[ONNCC_MAX_TIERS]; /* from the outermost */
} onncc_mapping;

/* The children that a tier uses along X (0) or Y (1). */
int64_t onncc_tier_width(const onncc_tier *tier, int loop_count, int axis);

/* The search */

typedef struct onncc_band_limits {
    int32_t least[ONNCC_MAX_LOOPS], most[ONNCC_MAX_LOOPS]; /* of the factors */
    uint8_t order[ONNCC_MAX_LOOPS];                        /* the one that wins a tie */
    int pinned;                                            /* so many of its innermost loops stay */
} onncc_band_limits;

typedef struct onncc_tier_limits {
    onncc_band_limits time, space;
    int32_t mesh[2];          /* its children along X and Y */
    unsigned only_along[2];   /* the loops that may lie only along X, and only along Y */
    unsigned keeps, bypasses; /* the search chooses for the other tensors */
    double capacity;
} onncc_tier_limits;

/* One child, no end to its capacity, and every choice open. */
onncc_tier_limits onncc_tier_unlimited(void);

/* Less is better, and `second` breaks ties. An infinite `first` forbids the mapping. */
typedef struct onncc_score {
    double first, second;
} onncc_score;

typedef struct onncc_factors {
    size_t count;
    const int32_t *items;
} onncc_factors;

typedef struct onncc_mapspace {
    size_t size; /* sizeof(onncc_mapspace) */
    const onncc_nest *nest;
    int tier_count;
    const onncc_tier_limits *tiers;
    /* With 0, every mapping is tried. Otherwise that is done only if it takes no more steps than
     * this, and a larger space is annealed for so many, from `seed`. */
    int64_t steps;
    uint64_t seed;
    /* Factors divide their loop, unless `steps` is 0 and they are listed here for each loop. Then
     * the outermost band takes what is left, and its last tile may be smaller. */
    const onncc_factors *factors;
    void *context;
    onncc_score (*score)(void *context, const onncc_mapping *mapping);
    /* When all are tried, this is asked before the orders of each set of factors: whether one of
     * them could beat `best`. It may be NULL. */
    bool (*is_promising)(void *context, const onncc_mapping *mapping, onncc_score best);
} onncc_mapspace;

typedef struct onncc_search_result {
    onncc_mapping mapping;
    onncc_score score;
    int64_t scored;  /* mappings, all of which fit */
    bool is_optimal; /* every one was tried */
} onncc_search_result;

/* False if it finds no mapping that fits. The same space always gives the same result. */
bool onncc_mapspace_search(const onncc_mapspace *space, onncc_search_result *found);

#endif
