/* DIANA's sizes and cycles, which the compiler and the simulator share. docs/diana.md has sources.
 */
#ifndef DIANA_CHIP_H
#define DIANA_CHIP_H

#include <stdint.h>

enum {
    DIANA_L1_BYTES = 256 * 1024,
    DIANA_L2_BYTES = 512 * 1024,
    DIANA_WEIGHT_BYTES = 64 * 1024,
    DIANA_COPY_BYTES = 32, /* a copy's length is rounded up to this */
    DIANA_LANES = 16, /* filters by columns of the digital core, and the bytes of a row of L1 */
    DIANA_CONV_BIAS_BYTES = 4 * DIANA_LANES,
    DIANA_DENSE_BIAS_BYTES = 16 * DIANA_LANES,
};

enum {
    DIANA_ANALOG_ROWS = 1152,
    DIANA_ANALOG_COLUMNS = 512,
    DIANA_ANALOG_CHANNELS = 64, /* in a group of a pixel */
    DIANA_ANALOG_ROW_MULTIPLE = 288,
    DIANA_ANALOG_COLUMN_MULTIPLE = 128,
    DIANA_ANALOG_INPUT_BITS = 7,
    DIANA_ANALOG_RESULT_BITS = 6,
};

/* What a core's next job is. */
enum { DIANA_COMPUTE, DIANA_COPY_OUT, DIANA_COPY_IN };

/* The first two words of configuration. */
enum { DIANA_DIGITAL_SETTING_0 = 0x800, DIANA_DIGITAL_SETTING_1 = 0xf };
enum { DIANA_ANALOG_SETTING_0 = 0x03000000, DIANA_ANALOG_SETTING_1 = 0x0303001f };

/* In the first half-word of an analog instruction. */
enum {
    DIANA_SKIP_QUANTISE = 1 << 1,
    DIANA_SKIP_ACTIVATION = 1 << 2,
    DIANA_SKIP_BATCH_NORM = 1 << 4,
    DIANA_SKIP_ALL = 0x3f,
};

/* One column's batch-norm data. */
typedef struct {
    int32_t offset;
    int16_t multiplier;
    uint16_t shift;
} diana_norm;

/* A pattern's variant: a dense job gives only sixteen outputs; all groups have the same weights. */
enum { DIANA_NARROW_JOBS = 1, DIANA_SHARED_GROUP, DIANA_VARIANTS };

/* The host's buffer for clearing columns. */
enum { DIANA_BOUNCE_BYTES = 4096 + DIANA_COPY_BYTES, DIANA_STATE_BYTES = DIANA_BOUNCE_BYTES + 32 };

static inline int32_t diana_divide_up(int32_t number, int32_t by)
{
    return (number + by - 1) / by;
}

static inline int32_t diana_round_up(int32_t number, int32_t multiple)
{
    return diana_divide_up(number, multiple) * multiple;
}

static inline int32_t diana_min(int32_t left, int32_t right)
{
    return left < right ? left : right;
}

/* Weights, for each sixteen filters */

static inline int32_t diana_conv_group_bytes(int32_t channels, int32_t taps)
{
    return channels * taps * DIANA_LANES + DIANA_CONV_BIAS_BYTES;
}

static inline int32_t diana_dense_group_bytes(int32_t channels)
{
    return diana_round_up(channels, DIANA_LANES) * DIANA_LANES + DIANA_DENSE_BIAS_BYTES;
}

static inline int32_t diana_analog_matrix_bytes(int32_t rows, int32_t columns)
{
    return diana_round_up(rows, DIANA_ANALOG_ROW_MULTIPLE) *
           diana_round_up(columns, DIANA_ANALOG_COLUMN_MULTIPLE) / 4;
}

/* Whether a weight is stored negated, by its place in the analog matrix as that is stored. */
static inline int diana_analog_negates(int32_t row, int32_t column)
{
    int32_t block = row / 64;
    return column % 2 ? block <= 8 : block < 6 || block > 11;
}

static inline int diana_analog_fits(int32_t channels, int32_t filters, int32_t fy, int32_t fx,
                                    int32_t unrolling)
{
    return unrolling * filters <= DIANA_ANALOG_COLUMNS &&
           (int64_t)channels * fy * (fx + unrolling - 1) <= DIANA_ANALOG_ROWS;
}

/* How many columns of the result it computes at once. */
static inline int32_t diana_analog_unrolling(int32_t channels, int32_t filters, int32_t fy,
                                             int32_t fx, int32_t columns)
{
    int32_t unrolling = 4;
    while (unrolling > 1 &&
           (columns % unrolling || !diana_analog_fits(channels, filters, fy, fx, unrolling)))
        unrolling /= 2;
    return unrolling;
}

/* So many rows pass through the host's buffer at once. Wide ones are not worth moving whole. */
static inline int32_t diana_cleared_rows(int32_t pitch)
{
    return pitch > 1024 ? 1 : (DIANA_BOUNCE_BYTES - DIANA_COPY_BYTES) / pitch + 1;
}

/* Cycles */

enum { DIANA_JOB_CYCLES = 500, DIANA_COPY_CYCLES = 70, DIANA_PASS_CYCLES = 23 };
/* The host's own: the tile loop, and clearing a column of one row. */
enum { DIANA_LAYER_CYCLES = 260, DIANA_TILE_CYCLES = 120, DIANA_MOVE_CYCLES = 550 };
enum { DIANA_CLEAR_CYCLES = 3 };

static inline int32_t diana_copy_cycles(int32_t bytes)
{
    return DIANA_COPY_CYCLES + diana_round_up(bytes, DIANA_COPY_BYTES) / DIANA_LANES;
}

/* Sixteen filters by sixteen columns of one row, with the rows of taps that miss the padding. */
static inline int32_t diana_pass_cycles(int32_t channels, int32_t rows, int32_t fx)
{
    return channels * rows * (fx + 2) + DIANA_PASS_CYCLES;
}

static inline int32_t diana_dense_cycles(int32_t channels)
{
    return diana_divide_up(channels, DIANA_LANES) + DIANA_PASS_CYCLES;
}

/* Two reads and a write of L1. */
static inline int32_t diana_add_cycles(int32_t bytes)
{
    return 3 * (bytes / DIANA_LANES);
}

static inline int32_t diana_analog_cycles(int32_t channels, int32_t taps, int32_t operations)
{
    return 8 * channels * taps + diana_divide_up(channels, 128) * operations * 182 / 10;
}

#endif
