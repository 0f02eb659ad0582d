/* The modules of a chip, and the integer arithmetic that each can do.
 *
 * An integer layer is a conv or a matmul with constant i8 weights, and the requantise that reads
 * it. Before a target's own passes run, the core gives each such layer to the first module that
 * takes it, and rewrites its scales and weights until that module computes it exactly. */
#ifndef ONNCC_MODULE_H
#define ONNCC_MODULE_H

#include "onncc/ir.h"

typedef enum onncc_rounding {
    ONNCC_ROUND_DOWN, /* an arithmetic shift */
    ONNCC_ROUND_TOWARD_ZERO,
    ONNCC_ROUND_HALF_UP,
    ONNCC_ROUND_HALF_EVEN,
    ONNCC_ROUND_HALF_AWAY,
} onncc_rounding;

/* The module computes round((sum * multiplier + offset) / 2^shift). */
typedef struct onncc_arithmetic {
    size_t size;         /* sizeof(onncc_arithmetic) */
    int weight_bits;     /* signed, from 2 to 8 */
    int multiplier_bits; /* unsigned, up to 31; with 0 it only shifts */
    int max_shift;       /* up to 62 */
    bool per_channel_multiplier, per_channel_shift;
    /* Without this it has only a bias before the multiplier, so offsets are multiples of that. */
    bool adds_after_scaling;
    /* Without these the layer's zero points are 0, and any other padding is a node before it. */
    bool zero_points;
    onncc_rounding rounding;
} onncc_arithmetic;

typedef struct onncc_module {
    size_t size; /* sizeof(onncc_module) */
    const char *name;
    const onncc_arithmetic *arithmetic;
    /* Whether it can run this conv or matmul. NULL takes them all. */
    bool (*takes)(const onncc_node *product);
} onncc_module;

/* The name of the module that a layer's conv, matmul or requantise has been given to, or NULL. */
const char *onncc_node_module(const onncc_node *node);

#endif
