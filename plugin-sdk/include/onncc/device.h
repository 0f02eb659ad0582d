/* A module that runs whole regions of a graph, from programs of its own and in memory of its own.
 *
 * The device rewrites each node that it can take into its layers, whose bodies state its
 * arithmetic. The core groups those into as few regions as the host's nodes allow, gives back the
 * ones that are not worth a hand-over, and has the device compile the rest.
 * A program is the job's, and whatever the device sets in it is kept. */
#ifndef ONNCC_DEVICE_H
#define ONNCC_DEVICE_H

#include "onncc/platform.h"

/* A tensor that enters or leaves a region. */
typedef struct onncc_port {
    onncc_value *tensor;
    /* Where the host has f32 and the region bytes, the hand-over converts: a byte stands for
     * (byte - zero) * scale, and floats are rounded as `quantise` does. Otherwise scale is 0. */
    double scale;
    int64_t zero;
    const char *name; /* in the source model; may be NULL */
    /* Among the model's own inputs or outputs, or SIZE_MAX. Ports are in this order. */
    size_t position;
    /* The device names a C function (const void *from, void *to) that does the hand-over. */
    const char *function;
} onncc_port;

typedef struct onncc_step {
    onncc_node *layer;
    /* The device sets these, for the report. */
    const char *kind, *reason;
    double cycles;
} onncc_step;

typedef struct onncc_program {
    size_t number; /* programs run in this order */
    size_t step_count, input_count, output_count;
    onncc_step *steps;
    onncc_port *inputs, *outputs;
    /* The device sets these. The code goes among the bundle's weights. */
    onncc_bytes code;
    size_t memory_bytes; /* of its own memory, for activations */
} onncc_program;

/* With the prefix "chip", the target's runtime has
 *
 *     int chip_load(chip_state *, size_t program, const void *code, size_t bytes);
 *     void *chip_input(chip_state *, size_t program, size_t index);
 *     int chip_submit(chip_state *, size_t program);
 *     const void *chip_output(chip_state *, size_t program, size_t index);
 *     void chip_host_work(uint64_t cycles);   uint64_t chip_cycles(void);
 *
 * and its state has room for one more pointer for each program. */
typedef struct onncc_device {
    size_t size;         /* sizeof(onncc_device) */
    const char *name;    /* of the module, and of its memory */
    const char *op;      /* of its layers: one of the target's, with a body and no emitter */
    unsigned precisions; /* in place of the target's */
    /* It can add a tensor to a convolution's sums, so calibration does not round those first. */
    bool adds_to_sums;
    /* If set, a node that is left to the host is an error, with this remedy. */
    const char *without_fallback;
    /* Replaces the node, and perhaps its neighbours. Returns NULL, or why it does not. Nodes come
     * in order, and those that give floats or truths only if the job computes in f16. */
    const char *(*take)(onncc_node *node);
    bool (*only_moves)(const onncc_node *layer);
    /* False after reporting. It may set notes on values, and finds stale ones there. */
    bool (*compile)(onncc_job *job, onncc_program *program);
} onncc_device;

/* A platform has one device, or else modules and stores. The struct is copied; its strings, and the
 * reasons that `take` gives, are kept. */
void onncc_platform_set_device(onncc_platform *platform, const onncc_device *device);

/* For a device that plans its own memory. Both ends of a life are included. */
typedef struct onncc_buffer {
    size_t first, last, bytes;
    size_t offset; /* the result, which keeps any alignment that the sizes share */
} onncc_buffer;

/* The library's own packer. It sets the offsets in the caller's array, and returns the bytes that
 * the buffers take together. */
size_t onncc_buffers_pack(onncc_job *job, onncc_buffer *buffers, size_t count);

#endif
