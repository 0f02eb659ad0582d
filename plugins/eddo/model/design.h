/* An accelerator and a problem for it, as Timeloop's files describe them. */
#ifndef EDDO_DESIGN_H
#define EDDO_DESIGN_H

#include <onncc/nest.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { MAX_UNITS = 1 << 16, MAX_AXIS = 1 << 28 };
/* Up to here, doubles count exactly. */
#define MAX_MACS 0x1p50

typedef struct {
    onncc_nest nest;
    char loop_names[ONNCC_MAX_LOOPS + 1]; /* a letter each */
    const char *tensor_names[ONNCC_MAX_TENSORS];
    unsigned written; /* the tensors that are sums */
} workload;

/* Which points of the grid above a level have one buffer between them. */
typedef enum { UNSHARED, BY_ROW, BY_COLUMN, BY_DIAGONAL } sharing;

typedef struct {
    double read, write, update, leak; /* in pJ: for a row, and the last for a cycle */
} prices;

typedef struct {
    const char *name;
    const char *fan_out; /* the node whose fan-out this empty level stands for, or NULL */
    bool is_empty;
    int32_t mesh[2]; /* its instances along X and Y, as if none were shared */
    sharing shared;
    int grid[2];  /* if shared: the levels that fan out along X and along Y */
    double words; /* of one instance; infinite if it has no size */
    double word_bits, block, cluster, buffering, min_utilisation;
    double read_bandwidth, write_bandwidth, shared_bandwidth; /* infinite if not stated */
    double latency;
    unsigned unlinked; /* the tensors that its children do not pass to each other */
    prices price;
} level;

/* A factor's limit that stands for its loop's length. */
enum { WHOLE_LOOP = 0 };

typedef enum {
    NO_METRIC,
    DELAY,
    ENERGY,
    ENERGY_DELAY,
    OUTER_ACCESSES,
    MOSTLY_DELAY, /* 1% of the cycles is worth 8% of the energy */
} metric;

typedef struct {
    workload work;
    int level_count;
    level levels[ONNCC_MAX_TIERS]; /* from the outermost */
    onncc_tier_limits limits[ONNCC_MAX_TIERS];
    level compute; /* its name and mesh, and as `price.read` the energy of a MAC */
    bool has_energy;
    metric metrics[2];
    int most_tiles; /* that a buffet gets room for, so that its parent can run ahead */
} design;

static inline int32_t instances_of(const level *l)
{
    return l->mesh[0] * l->mesh[1];
}

#endif
