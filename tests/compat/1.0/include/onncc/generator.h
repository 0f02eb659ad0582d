/* A chip whose target writes the code of each layer itself, in place of having patterns.
 *
 * Its passes replace nodes by operators of its own, which state their cycles and their mapping. The
 * core rewrites integer layers into the chip's arithmetic beforehand, lends its mapper, and costs
 * what is left to the host. With the prefix "chip", the target's runtime has
 *
 *     void chip_host_work(uint64_t cycles);   uint64_t chip_cycles(void); */
#ifndef ONNCC_GENERATOR_H
#define ONNCC_GENERATOR_H

#include "onncc/nest.h"
#include "onncc/platform.h"

/* In place of modules and stores. With a NULL arithmetic, no layer is rewritten. Nor is one that
 * its model defines in integers, unless its results stay the same. The arithmetic is copied. */
void onncc_platform_set_generator(onncc_platform *platform, const onncc_arithmetic *arithmetic);

/* Says, for the report, why the node stays on the host. The reason is copied. */
void onncc_node_decline(onncc_node *node, const char *reason);
/* Adds a memory that the target plans by itself to the report. The name is copied. */
void onncc_job_add_memory(onncc_job *job, const char *name, size_t used, size_t capacity);

/* A convolution or a matrix product of bytes, with the requantise that follows it. */
typedef struct onncc_product {
    const onncc_layer *layer;
    onncc_node *last;    /* the node whose result is the layer's */
    bool channels_first; /* its input and result in the IR; a matrix product's are not */
} onncc_product;

/* Reads the layer that begins with a conv or a matmul. Returns NULL, or why it is no such layer.
 * Both are the job's, but the layer's weights last only until the pass ends. */
const char *onncc_product_read(onncc_node *node, onncc_product *product);

/* What --optimize asks to be least. */
onncc_goal onncc_job_goal(const onncc_job *job);

/* The core's mapper, for a nest whose tiles all have one size and go through one memory. The last
 * tile of each loop is padded. */

enum { ONNCC_TILED_LOOPS = 3 };

typedef struct onncc_tiling_request {
    size_t size; /* sizeof(onncc_tiling_request) */
    /* Three loops and three tensors: two that are read, and the result. Each has three axes of one
     * term at most, and its elements' room is in bytes. */
    const onncc_nest *nest;
    int32_t multiples[ONNCC_TILED_LOOPS]; /* that a tile's lengths must be */
    size_t capacity;                      /* for one tile of each tensor */
    const void *context;
    /* Of computing a tile, where infinite cycles forbid it; and of moving a part of a tensor. */
    onncc_cost (*step)(const void *context, const int32_t *tile);
    onncc_cost (*transfer)(double row_bytes, double rows, double planes);
} onncc_tiling_request;

typedef struct onncc_tiling {
    int32_t tile[ONNCC_TILED_LOOPS];
    int32_t order[ONNCC_TILED_LOOPS]; /* from the outermost loop */
    onncc_cost cost;                  /* with each tensor moved whenever its part changes */
} onncc_tiling;

/* Sets the caller's `best` to the cheapest tiling. False if none fits. Nothing is kept. */
bool onncc_tiling_search(onncc_job *job, const onncc_tiling_request *request, onncc_tiling *best);

#endif
