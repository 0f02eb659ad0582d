/* What the compiler, the runtime and the simulator must agree on: the chip's sizes, the layouts of
 * packed weights, and the cycles of each step. docs/gap9.md gives the sources of the figures. */
#ifndef GAP9_CHIP_H
#define GAP9_CHIP_H

#include <stddef.h>
#include <stdint.h>

enum {
    GAP9_CORES = 8,
    GAP9_L1_BYTES = 128 * 1024,
    GAP9_L2_BYTES = 1536 * 1024,
    GAP9_L3_BYTES = 8 * 1000 * 1000,
    GAP9_CONTROLLER_STACK = 2048,
    GAP9_WORKER_STACK = 1024,
    GAP9_CONTEXT_BYTES = 1536, /* of L1, for the running layer's description */
    GAP9_STATE_BYTES = 4096,
};

/* NE16 fetches the pixels that padding then replaces, so some L1 is left on each side of ours. */
#ifndef GAP9_L1_MARGIN
#define GAP9_L1_MARGIN 2048
#endif

/* A pattern's variant. */
enum {
    GAP9_GATHERED = 1 << 0, /* NE16: the cluster lays each window out as one pixel first */
    GAP9_EXACT = 1 << 1,    /* the cluster rescales in 64 bits; NE16 only sums */
    GAP9_DEPTHWISE = 1 << 2,
    GAP9_FLIP = 1 << 3,   /* a rescaling that only turns i8 to u8, or back */
    GAP9_FOLDED = 1 << 4, /* NE16: the channels of a lone pixel are read as 3x3 pixels */
};

static inline int32_t gap9_divide_up(int32_t number, int32_t by)
{
    return (number + by - 1) / by;
}

static inline int32_t gap9_round_up(int32_t number, int32_t to)
{
    return gap9_divide_up(number, to) * to;
}

static inline int32_t gap9_min(int32_t left, int32_t right)
{
    return left < right ? left : right;
}

/* NE16 */

enum { NE16_SIDE = 3, NE16_CHANNELS = 16, NE16_FILTERS = 32, NE16_SCALE_BYTES = 2 };
typedef enum { NE16_3X3, NE16_DEPTHWISE, NE16_1X1 } ne16_mode;

static inline ne16_mode ne16_mode_of(int32_t variant, int32_t rows_of_taps)
{
    if (variant & GAP9_DEPTHWISE)
        return NE16_DEPTHWISE;
    return variant & GAP9_FOLDED || (rows_of_taps == 3 && !(variant & GAP9_GATHERED)) ? NE16_3X3
                                                                                      : NE16_1X1;
}

/* Of a block's bit planes. Its biases, scales and shifts follow, or its 64-bit rescalings. */
static inline int32_t ne16_weight_bytes(ne16_mode mode, int32_t channels, int32_t filters,
                                        int32_t bits)
{
    int32_t groups = mode == NE16_DEPTHWISE ? gap9_divide_up(filters, NE16_CHANNELS)
                                            : filters * gap9_divide_up(channels, NE16_CHANNELS);
    return gap9_round_up(groups * bits * (mode == NE16_1X1 ? 1 : 9) * 2, 8);
}

/* NE16 takes in weights twice as fast in 3x3 mode. Folded pixels lie a ninth of the channels apart,
 * and overlap so that the last one ends with them. */
static inline int32_t ne16_folded_channels(int32_t channels)
{
    return channels / 9 + channels % 9;
}

/* A 1x1 job does not mind which pixels are neighbours, so a run of them can fill its steps. */
static inline int ne16_prefers_run(int32_t rows, int32_t columns)
{
    int32_t pixels = rows * columns;
    return gap9_divide_up(pixels / NE16_SIDE, NE16_SIDE) + (pixels % NE16_SIDE > 0) <
           gap9_divide_up(rows, NE16_SIDE) * gap9_divide_up(columns, NE16_SIDE);
}

typedef struct {
    ne16_mode mode;
    int32_t channel_steps, bits;
    int32_t scale_bytes; /* 0 if it does not rescale */
    int32_t adds_bias, shifts_by_channel;
} ne16_shape;

/* For one step of 3x3 pixels and these filters. */
static inline int32_t ne16_step_cycles(const ne16_shape *s, int32_t filters)
{
    int32_t sums = s->mode == NE16_1X1   ? s->channel_steps * (19 + 6 + 6 + filters + 2)
                   : s->mode == NE16_3X3 ? s->channel_steps * (31 + 6 + 6 + filters * s->bits + 2)
                                         : 31 + 6 + filters + 6 + filters * s->bits + 2;
    if (!s->scale_bytes) /* it stores a word for each sum, eight at a time */
        return sums + 4 + 9 * gap9_divide_up(filters, 8);
    return sums + 9 + gap9_divide_up(filters * s->scale_bytes, 4) +
           (s->adds_bias ? 8 + gap9_divide_up(filters, 8) : 0) + (s->shifts_by_channel ? 8 : 0) +
           13;
}

/* Cycles of control */

enum {
    GAP9_SEND_CYCLES = 2200, /* the fabric controller describes a layer, and queues it */
    GAP9_WAKE_CYCLES = 250,  /* it learns that a task has ended */
    GAP9_TASK_CYCLES = 250,  /* the cluster takes a task, and reports its end */
    GAP9_PASS_CYCLES = 300,  /* starting and ending a layer's loop */
    GAP9_TILE_CYCLES = 300,  /* the loop's own work, for each tile */
    GAP9_PLACE_CYCLES = 400, /* finding an operand's part */
    GAP9_MOVE_CYCLES = 330,  /* working out a transfer's commands, and waiting for them */
    GAP9_FORK_CYCLES = 100,
    GAP9_CORE_CYCLES = 800, /* a kernel's own set-up */
    GAP9_NE16_CYCLES = 700, /* working out a tile's jobs */
    GAP9_JOB_CYCLES = 220,  /* writing one */
    GAP9_DMA_ISSUE_CYCLES = 20,
    GAP9_DMA_LATENCY = 80,
    GAP9_L3_LATENCY = 400,
};

static inline double gap9_dma_cycles(double row_bytes, double rows)
{
    int64_t words = ((int64_t)row_bytes + 7) / 8;
    return rows * (double)(words + (rows > 1));
}

/* HyperBus moves a byte in a cycle, and each row is a burst of its own. */
static inline double gap9_l3_cycles(double row_bytes, double rows)
{
    return rows * (row_bytes + 32);
}

/* Cycles of one cluster core */

enum {
    GAP9_RESCALE_CYCLES = 43, /* one result, in 64 bits */
    GAP9_ADD_CYCLES = 15,     /* one result, in 32 bits */
    GAP9_PIXEL_CYCLES = 140,  /* finding a pixel's window */
    GAP9_PAIR_CYCLES = 260,   /* finding a convolution's next pixels and filters */
    GAP9_WINDOW_CYCLES = 20,  /* stepping to the next window */
    GAP9_EDGE_CYCLES = 80,    /* more for each run of a window with padding or dilation */
    GAP9_LOOKUP_CYCLES = 8,
    /* Four channels of one tap */
    GAP9_PRODUCT_TAP_CYCLES = 27,
    GAP9_SUM_TAP_CYCLES = 20,
    GAP9_MAX_TAP_CYCLES = 13,
};

static inline int32_t gap9_copy_cycles(int32_t bytes)
{
    return 12 + 6 * gap9_divide_up(bytes, 4);
}

/* One or two pixels by four filters. */
static inline int32_t gap9_dot_cycles(int32_t depth, int32_t pixels)
{
    return 120 + (7 + 5 * pixels) * gap9_divide_up(depth, 4);
}

/* Four channels of one pixel. */
static inline int32_t gap9_taps_cycles(int32_t taps, int32_t each)
{
    return 60 + taps * each;
}

static inline int32_t gap9_transpose_cycles(int32_t length)
{
    return 30 + 9 * length / 2;
}

/* With few pixels, the cores share out the filters too. */
static inline int32_t gap9_filter_shares(int32_t pixel_items)
{
    return pixel_items >= GAP9_CORES ? 1 : GAP9_CORES;
}

#endif
