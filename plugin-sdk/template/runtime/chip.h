/* The data sheet of my-chip, which the compiler, the driver and the simulator all read.
 *
 * A host processor reaches the RAM. An engine reaches only its scratchpad, and a DMA copies between
 * the two while the engine works. */
#ifndef MY_CHIP_CHIP_H
#define MY_CHIP_CHIP_H

#include <stddef.h>
#include <stdint.h>

enum {
    MY_CHIP_RAM_BYTES = 64 * 1024 * 1024,
    MY_CHIP_SCRATCHPAD_BYTES = 32 * 1024,
    MY_CHIP_STATE_BYTES = 64, /* of each model's context, for the driver */

    /* The DMA serves its channels in the order in which they were started. */
    MY_CHIP_DMA_CHANNELS = 16,
    MY_CHIP_DMA_START_CYCLES = 20, /* of the host */
    MY_CHIP_DMA_LATENCY = 30,
    MY_CHIP_BUS_BYTES = 8, /* in a cycle, from one row */

    /* In a cycle, each lane multiplies a word of one pixel's channels by its own filter. */
    MY_CHIP_LANES = 16,
    MY_CHIP_WORD_BYTES = 4,
    MY_CHIP_RESCALE_CYCLES = 2,
    MY_CHIP_JOB_CYCLES = 100,
};

/* A transfer: planes of rows, which lie apart in the RAM and together in the scratchpad. */
typedef struct {
    uint8_t *ram;
    size_t scratchpad; /* an offset, as is every address there */
    size_t row_bytes, rows, planes;
    ptrdiff_t row_stride, plane_stride;
    int is_load;
} my_chip_transfer;

/* A result is clamp(((sum * multiplier + offset) >> shift) + zero). */
typedef struct {
    int64_t offset;
    int32_t multiplier, shift;
    int8_t weights[]; /* [y][x][channel] */
} my_chip_filter;

/* From one filter to the next. */
static inline size_t my_chip_filter_bytes(size_t weights)
{
    return sizeof(my_chip_filter) + (weights + 7) / 8 * 8;
}

/* The windows along rows or columns. The first starts at `origin`, which may be outside the input.
 */
typedef struct {
    int32_t inputs, results, taps, stride, origin;
    int32_t result_step; /* in bytes */
} my_chip_axis;

/* A job for the engine: one convolution, of a dense input of [y][x][channel]. */
typedef struct {
    size_t input, filters, result; /* in the scratchpad */
    my_chip_axis y, x;
    int32_t channels, filter_count;
    uint8_t flip;    /* makes each input unsigned, by exclusive or */
    uint8_t padding; /* stands for those outside */
    int32_t zero, min, max;
} my_chip_job;

#endif
