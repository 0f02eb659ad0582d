/* Layers that run on a chip's modules, a tile at a time.
 *
 * A layer is a nest of three loops over its result, and each operand is an affine function of them.
 * A stage cuts the nest into tiles, and moves each operand's part between two memories. Its step is
 * a module's kernel, or else another stage, one memory nearer. All coordinates are the whole
 * layer's. */
#ifndef K_TILES_H
#define K_TILES_H

#include "arrange.h"

enum { K_Y, K_X, K_FILTER, K_DIMS, K_WHOLE = K_DIMS };
enum { K_INPUT, K_SECOND, K_WEIGHTS, K_RESULT, K_OPERANDS };

/* Index `i` of the loop `dim` reads `extent` elements from i / granule * stride - before on. */
typedef struct {
    int32_t dim, size, granule, stride, extent, before;
} k_access;

typedef struct {
    k_access axes[3];
    int32_t bytes; /* of an element; 0 if the layer has no such operand */
} k_operand;

typedef struct {
    int32_t input, output, taps, stride, dilation, before;
} k_window_axis;

/* onncc/platform.h says what the numbers mean. */
typedef struct {
    int32_t batch, sizes[K_DIMS];
    k_operand operands[K_OPERANDS];
    k_window_axis y, x;
    int32_t channels, variant, weight_bits;
    uint8_t padding, flips[2]; /* an input's flip is 128 if it is signed */
    uint8_t result_is_signed;
    k_rescale rescale; /* of a layer without weights; on an array, the first filter's scale too */
    int32_t second_multiplier;
    signed filters : 24, cleared_columns : 8; /* for an array, whose loop may count spare filters */
    k_requantise_params narrowing;
} k_nest;

typedef struct {
    int32_t first[3], count[3];
} k_box;

/* The part of an operand that lies in some memory. */
typedef struct {
    k_box box;
    uint8_t *data;
    ptrdiff_t strides[3]; /* in bytes */
} k_block;

typedef struct {
    const k_nest *nest;
    k_box box;
    k_block blocks[K_OPERANDS];
    void *reserve;
    void *state;
} k_tile;

/* Planes of rows, which lie apart in the further memory and together in the nearer one. */
typedef struct {
    uint8_t *further, *nearer;
    size_t row_bytes, rows, planes;
    ptrdiff_t row_stride, plane_stride;
    int is_inward;
} k_transfer;

/* A channel has one transfer at a time. */
enum { K_PREFETCH_CHANNEL = 2 * K_OPERANDS, K_CHANNELS };

/* One stage's run over a box. */
typedef struct {
    k_tile tile; /* the whole box at first, and then each of its tiles */
    const struct k_stage *stage;
    uint8_t *buffers, *inner_buffers;
    k_transfer prefetch; /* of the next layer's weights, unless its rows have no bytes */
} k_pass;

typedef void k_tile_step(const k_tile *tile);
typedef void k_transfer_start(void *state, const k_transfer *transfer, int channel);
typedef void k_transfer_wait(void *state, int channel);
/* It may run a copy of the pass, with copies of its nest and its stage, and another state. If the
 * stage has a k_drain, it may only queue that copy. Queued passes run in order. */
typedef void k_enter(void (*run)(k_pass *), k_pass *pass);
/* Waits for every queued pass. */
typedef void k_drain(void *state);

typedef struct {
    uint8_t follows; /* bit `dim` is set if a buffer holds only the tile's part of that loop */
    uint8_t buffers; /* 0 if the operand stays where it is */
    uint32_t offset, bytes;
} k_buffering;

typedef struct k_stage {
    int32_t tile[K_DIMS];
    uint8_t order[K_DIMS]; /* from the outermost loop */
    uint8_t overlaps;      /* it loads the next tile while it computes this one */
    uint8_t loads_first;   /* and starts that before a module that is waited for */
    k_buffering operands[K_OPERANDS];
    uint32_t reserve_offset;
    int32_t prefetch_step;
    k_transfer_start *start;
    k_transfer_wait *wait;
    k_enter *enter;
    k_drain *drain;
    const struct k_stage *inner;
    k_tile_step *setup, *compute, *finish;
} k_stage;

typedef struct {
    const k_nest *nest;
    const k_stage *stage;
    void *operands[K_OPERANDS];
    void *buffers[2];                  /* for each stage, from the outermost */
    void *prefetch_from, *prefetch_to; /* the next layer's weights */
    size_t prefetch_bytes;
    void *state;
} k_tiled_layer;

RUNTIME_API void k_run_tiles(const k_tiled_layer *layer);

/* What a platform's runtime is told of the model. The weights file holds the main memory's weights,
 * and then those that belong at the start of the far memory. With the prefix "chip", it has
 *
 *     int chip_load(chip_state *, const k_memory_needs *, char **levels);  sets the far level
 *     int chip_begin(chip_state *, char **levels);  before each run; sets the near level
 *     void chip_end(chip_state *);
 *     void chip_host_work(uint64_t cycles);  tells a simulator what a host layer takes
 *     uint64_t chip_cycles(void);            the clock */
typedef struct {
    size_t near_level, near_bytes;
    size_t far_level, far_bytes;
    size_t main_bytes;
    const char *weights_file;
    const void *weights;
    size_t main_weight_bytes, far_weight_bytes;
    uint32_t megahertz;
} k_memory_needs;

static inline uint8_t *k_block_at(const k_block *block, int32_t y, int32_t x, int32_t channel)
{
    const int32_t *first = block->box.first;
    return block->data + (y - first[0]) * block->strides[0] + (x - first[1]) * block->strides[1] +
           (channel - first[2]) * block->strides[2];
}

/* The packed block that holds the tile's filters. */
static inline uint8_t *k_tile_weights(const k_tile *tile)
{
    int32_t granule = tile->nest->operands[K_WEIGHTS].axes[2].granule;
    return k_block_at(&tile->blocks[K_WEIGHTS], 0, 0, tile->box.first[K_FILTER] / granule);
}

#endif
