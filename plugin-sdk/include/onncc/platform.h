/* Describing a chip: a host, its memories, and the modules that take integer layers from the host.
 *
 * From that description the core gives each layer to the cheapest pattern, rewrites it into that
 * pattern's arithmetic, chooses tiles and places, and writes the loops that move the tiles. The
 * target's runtime supplies the functions that are named here; runtime/tiles.h has their types.
 *
 * Every struct that is passed here is copied, with a pattern's arithmetic and array. Strings are
 * kept, a refusal's too. A layer and what it points to are lent for one call. */
#ifndef ONNCC_PLATFORM_H
#define ONNCC_PLATFORM_H

#include "onncc/ir.h"

typedef struct onncc_platform onncc_platform;

typedef struct onncc_cost {
    double cycles, picojoules;
} onncc_cost;

typedef enum onncc_goal { ONNCC_LEAST_TIME, ONNCC_LEAST_ENERGY, ONNCC_LEAST_PRODUCT } onncc_goal;

/* Layers */

typedef enum onncc_rounding {
    ONNCC_ROUND_DOWN, /* an arithmetic shift */
    ONNCC_ROUND_TOWARD_ZERO,
    ONNCC_ROUND_HALF_UP,
    ONNCC_ROUND_HALF_EVEN,
    ONNCC_ROUND_HALF_AWAY,
} onncc_rounding;

typedef enum onncc_layer_kind {
    ONNCC_CONVOLUTION, /* a dense layer is one with a window of one pixel */
    ONNCC_DEPTHWISE,
    ONNCC_MAX_POOL,
    ONNCC_SUM_POOL,
    ONNCC_RESCALE,   /* of one tensor, or of the sum of two */
    ONNCC_LOOKUP,    /* of each byte in a table */
    ONNCC_TRANSPOSE, /* from [filters][y] */
} onncc_layer_kind;

/* Output `o` reads input o * stride + tap * dilation - before. */
typedef struct onncc_axis {
    int32_t input, output, taps, stride, dilation, before;
} onncc_axis;

static inline int32_t onncc_axis_extent(onncc_axis a)
{
    return (a.taps - 1) * a.dilation + 1;
}

/* The padding that the last window reads. Negative if it ends before the input does. */
static inline int32_t onncc_axis_after(onncc_axis a)
{
    return (a.output - 1) * a.stride + onncc_axis_extent(a) - a.before - a.input;
}

/* A result is clamp(round((sum * multiplier + offset) / 2^shift) + zero). */
typedef struct onncc_rescale {
    int64_t offset;
    int32_t multiplier, shift;
} onncc_rescale;

/* Tensors are [batch][y][x][channel]. Inputs are bytes, and sums are of those bytes as unsigned
 * numbers: a signed one has its top bit flipped first. An array differs in both; see below. */
typedef struct onncc_layer {
    onncc_layer_kind kind;
    int variant; /* the pattern's */
    int32_t batch, channels, filters;
    onncc_axis y, x;
    int input_count;
    onncc_dtype input_types[2], result_type;
    int padding; /* the unsigned byte that stands outside the input */
    /* [filter][y][x][channel]; if it is depthwise, [filter][y][x]; for a lookup, its 256 entries */
    const int8_t *weights;
    int weight_bits; /* that hold them all */
    /* One for each filter of a layer with weights, and otherwise one in all. */
    const onncc_rescale *rescales;
    int32_t second_multiplier; /* the second input times this is added to sum * multiplier */
    onncc_rounding rounding;   /* never half up, which is rounding down with a larger offset */
    int64_t zero, min, max;
    /* On a planar array: so many spare columns of the input are read as padding, and the kernel
     * must clear them first. */
    int32_t cleared_columns;
    bool is_ternary; /* each filter's weights are -1, 0 and 1 times one number */
} onncc_layer;

/* A part of a layer's result. */
typedef struct onncc_tile {
    int32_t rows, columns, filters;
} onncc_tile;

/* Modules */

/* What a pattern can do with its sums. */
typedef struct onncc_arithmetic {
    size_t size;         /* sizeof(onncc_arithmetic) */
    int weight_bits;     /* signed, from 2 to 8 */
    int multiplier_bits; /* unsigned, up to 31; with 0 it only shifts */
    int product_bits;    /* of the signed number that is shifted, from 16 to 64 */
    int max_shift;       /* up to 62 */
    bool per_channel_multiplier, per_channel_shift;
    /* Without this it has only a bias before the multiplier, so offsets are multiples of that. */
    bool adds_after_scaling;
    /* Without these the layer's zero points are 0, and any other padding is a node before it. */
    bool zero_points;
    onncc_rounding rounding;
    bool ternary; /* it takes only such weights, and none are rounded to suit it */
    /* For an array. Its inputs are signed, and it clamps its results either as signed numbers, or
     * from 0 up as unsigned ones of `rectified_bits`, unless that is 0. */
    int input_bits, result_bits, rectified_bits;
} onncc_arithmetic;

/* A fixed array of multipliers, which has its own layout and takes only some windows. The core
 * rewrites layers and tensors to suit, and the host converts between layouts. Either all of a
 * platform's patterns are on arrays, or none is.
 *
 * Tensors are signed bytes, sums are of those as they are, and padding is 0. Tiles have whole rows.
 * A pattern of the kind ONNCC_RESCALE gives (a + b) >> shift. */
typedef struct onncc_array {
    size_t size;      /* sizeof(onncc_array) */
    int32_t multiple; /* the last axis has room for a multiple of this; spare bytes hold anything */
    bool planar;      /* [channel][y][x], and a tile's planes lie together */
    bool swapped;     /* each aligned four bytes are reversed */
    bool odd_taps;
    bool equal_sides; /* the padding after a row is at most that before it */
    /* Both axes have one stride, and there is no dilation. */
    int32_t max_taps, max_stride, max_padding;
    int32_t reserved; /* 0 */
} onncc_array;

/* One way in which a module computes one kind of layer. */
typedef struct onncc_pattern {
    size_t size; /* sizeof(onncc_pattern) */
    const char *name;
    onncc_layer_kind kind;
    int variant;                        /* tells apart patterns that share their functions */
    const onncc_arithmetic *arithmetic; /* NULL if it is exact for any layer */
    onncc_tile unrolling;               /* what it computes at once */
    /* Why it cannot take a layer, or NULL. This function may be NULL too. */
    const char *(*refuses)(const onncc_layer *layer);
    /* Infinite cycles forbid the tile. */
    onncc_cost (*cost)(const onncc_layer *layer, onncc_tile tile);
    /* The near memory that it needs besides its operands. May be NULL. */
    size_t (*reserve)(const onncc_layer *layer, onncc_tile tile);
    /* For a layer with weights: the size of the block that holds all that some filters need, and
     * filling that block, which starts zeroed. */
    size_t (*block_bytes)(const onncc_layer *layer, int32_t filters);
    void (*pack)(const onncc_layer *layer, int32_t first, int32_t filters, void *block);
    const char *compute;      /* a k_tile_step */
    const onncc_array *array; /* may be NULL; it needs an arithmetic */
    /* The bytes that an array spoils after the last filter's results. May be NULL. */
    size_t (*overrun)(const onncc_layer *layer, onncc_tile tile);
} onncc_pattern;

enum { ONNCC_INPUTS = 1 << 0, ONNCC_WEIGHTS = 1 << 1, ONNCC_RESULT = 1 << 2 };

typedef struct onncc_module {
    size_t size; /* sizeof(onncc_module) */
    const char *name;
    /* The operands that it needs in near memory. It reaches the rest in main memory. */
    unsigned holds;
    bool double_buffered;
    bool unsigned_inputs; /* the core moves the signed tensors that products read to u8 */
    /* Each is a k_tile_step, or NULL: before a layer's first tile, and after each `compute`. */
    const char *setup, *wait;
    /* With a `wait`: how much of a tile's cost passes before `compute` returns. */
    double launch_cycles;
} onncc_module;

/* Patterns belong to the module that was added last. */
void onncc_platform_add_module(onncc_platform *platform, const onncc_module *module);
void onncc_platform_add_pattern(onncc_platform *platform, const onncc_pattern *pattern);

/* Memories */

/* The host reaches only the main memory, which holds the arena, the weights, and the caller's
 * inputs and outputs. What does not fit there goes to the far one, if there is one. */
typedef enum onncc_distance { ONNCC_NEAR, ONNCC_MAIN, ONNCC_FAR } onncc_distance;

typedef struct onncc_store {
    size_t size; /* sizeof(onncc_store) */
    const char *name;
    size_t capacity, most; /* `--budget NAME=SIZE` sets the first, up to the second */
    /* The rest is for moving tiles between a near or a far memory and the main one. This is the
     * cost of planes of rows, which lie apart on the further side. */
    onncc_cost (*transfer)(double row_bytes, double rows, double planes);
    const char *start, *wait;  /* a k_transfer_start and a k_transfer_wait */
    const char *enter;         /* a k_enter that runs the loop where it belongs, or NULL */
    const char *drain;         /* a k_drain, if `enter` only queues the loop */
    bool waits_between_planes; /* `start` returns only when the last plane has begun */
    /* Of the loop itself: once, for each tile, for each transfer, and on an empty queue. */
    double enter_cycles, step_cycles, move_cycles, restart_cycles;
} onncc_store;

void onncc_platform_set_store(onncc_platform *platform, onncc_distance distance,
                              const onncc_store *store);

/* The chip as a whole */

typedef struct onncc_chip {
    size_t size; /* sizeof(onncc_chip) */
    double megahertz;
    double picojoules_per_cycle;            /* whatever it is doing */
    bool host_has_floats, host_has_doubles; /* in hardware */
    /* Maps as ZigZag and MATCH do, for comparison: tiles that divide the layer, one layer at a
     * time. Arrays are given no pools, and no maps that are transposed or mirrored. */
    bool plain_mapping;
    double host_cycles_per_instruction; /* 0 stands for 1 */
    /* If set, the main memory holds the program too: this much for the chip's runtime and stack,
     * and an estimate for the layers. */
    size_t system_bytes;
} onncc_chip;

void onncc_platform_set_chip(onncc_platform *platform, const onncc_chip *chip);

#endif
