/* NE16's registers, as offsets, and the words of a job in their order. */
#ifndef GAP9_REGISTERS_H
#define GAP9_REGISTERS_H

enum {
    NE16_TRIGGER = 0x00,
    NE16_ACQUIRE = 0x04,
    NE16_STATUS = 0x0c,
    NE16_SOFT_CLEAR = 0x14,
    NE16_JOB = 0x20
};

/* A pair has its first number in the upper half of the word. */
enum {
    NE16_WEIGHTS,
    NE16_INPUT,
    NE16_OUTPUT,
    NE16_SCALES,
    NE16_SHIFTS,
    NE16_BIASES,
    NE16_INPUT_PIXEL,
    NE16_INPUT_ROW,
    NE16_INPUT_UNUSED,
    NE16_OUTPUT_GROUP,
    NE16_OUTPUT_PIXEL,
    NE16_OUTPUT_ROW,
    NE16_WEIGHT_PLANE,
    NE16_WEIGHT_FILTER,
    NE16_WEIGHT_UNUSED,
    NE16_LAST_CHANNELS, /* filters and channels of the last step */
    NE16_LAST_OUTPUT,   /* its rows and columns */
    NE16_LAST_INPUT,
    NE16_CHANNEL_STEPS, /* of filters and of channels */
    NE16_PIXEL_STEPS,   /* of rows and of columns */
    NE16_PADDING,       /* top, right, bottom and left in four bits each, and then the value */
    NE16_WEIGHT_OFFSET,
    NE16_FILTER_MASK,
    NE16_CONFIGURATION,
    NE16_JOB_WORDS
};

/* The low three bits of the configuration are the weights' bits less one. */
enum {
    NE16_REQUANTISE = 1 << 4,
    NE16_MODE_SHIFT = 5,
    NE16_STRIDE_TWO = 1 << 8,
    NE16_SCALE_SHIFT = 12, /* of the scales' width: 8, 16 or 32 bits */
    NE16_USE_OFFSET = 1 << 15,
    NE16_LAYER_SHIFT = 16,
    NE16_WIDE_OUTPUT = 2 << 21,
    NE16_SIGNED_OUTPUT = 1 << 23,
    NE16_CHANNEL_SHIFTS = 1 << 24,
    NE16_ADD_BIAS = 1 << 25,
};

enum { NE16_QUEUE = 2, NE16_NO_JOB = 256 };
/* In the cluster's control unit: NE16's clock, its priority in L1, and how long it may stall a
 * core. */
enum { NE16_ENABLE = 1 << 11 | 1 << 8 | 8 };

#endif
