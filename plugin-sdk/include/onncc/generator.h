/* A chip whose target writes the code of each layer itself, in place of having patterns.
 *
 * Its passes replace nodes by operators of its own, which state their cycles and their mapping. The
 * core rewrites integer layers into the chip's arithmetic beforehand, lends its mapper, and costs
 * what is left to the host. With the prefix "chip", the target's runtime has
 *
 *     void chip_host_work(uint64_t cycles);   uint64_t chip_cycles(void); */
#ifndef ONNCC_GENERATOR_H
#define ONNCC_GENERATOR_H

#include "onncc/platform.h"

/* In place of modules and stores. With a NULL arithmetic, no layer is rewritten. Nor is one that
 * its model defines in integers, unless its results stay the same. */
void onncc_platform_set_generator(onncc_platform *platform, const onncc_arithmetic *arithmetic);

/* Says, for the report, why the node stays on the host. */
void onncc_node_decline(onncc_node *node, const char *reason);
/* Adds a memory that the target plans by itself to the report. */
void onncc_memory_note(onncc_job *job, const char *name, size_t used, size_t capacity);

/* A convolution or a matrix product of bytes, with the requantise that follows it. */
typedef struct onncc_product {
    onncc_layer layer;   /* its weights last until the pass ends */
    onncc_node *last;    /* the node whose result is the layer's */
    bool channels_first; /* its input and result in the IR; a matrix product's are not */
} onncc_product;

/* Reads the layer that begins with a conv or a matmul. Returns NULL, or why it is no such layer. */
const char *onncc_product_read(onncc_node *node, onncc_product *product);

/* What --optimize asks to be least. */
onncc_goal onncc_job_goal(const onncc_job *job);

/* The mapper, for one memory. nest.h has the search behind it, for any hierarchy. */

enum { ONNCC_LOOPS = 3, ONNCC_NO_LOOP = ONNCC_LOOPS, ONNCC_NEST_OPERANDS = 3 };

/* Index `i` of a loop reads `extent` elements from i * stride on. With no loop, all read those. */
typedef struct onncc_access {
    int32_t loop, stride, extent;
} onncc_access;

typedef struct onncc_operand {
    onncc_access axes[3];
    int32_t element_bytes;
} onncc_operand;

/* Loops over a result, in tiles that all have one size: the last of each loop is padded. */
typedef struct onncc_nest {
    size_t size;                                 /* sizeof(onncc_nest) */
    int32_t lengths[ONNCC_LOOPS];                /* of the loops */
    int32_t multiples[ONNCC_LOOPS];              /* that a tile's lengths must be */
    onncc_operand operands[ONNCC_NEST_OPERANDS]; /* two that are read, and the result */
    size_t capacity;                             /* for one tile of each */
    const void *context;
    /* Of computing a tile, where infinite cycles forbid it; and of moving a part of an operand. */
    onncc_cost (*step)(const void *context, const int32_t *tile);
    onncc_cost (*transfer)(double row_bytes, double rows, double planes);
} onncc_nest;

typedef struct onncc_tiling {
    int32_t tile[ONNCC_LOOPS];
    int32_t order[ONNCC_LOOPS]; /* from the outermost loop */
    onncc_cost cost;            /* with each operand moved whenever its part changes */
} onncc_tiling;

/* Finds the cheapest tiling. False if none fits. */
bool onncc_nest_map(onncc_job *job, const onncc_nest *nest, onncc_tiling *best);

#endif
