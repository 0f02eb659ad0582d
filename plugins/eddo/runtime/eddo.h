/* The EDDO runtime: what a bundle's layers call. */
#ifndef EDDO_EDDO_H
#define EDDO_EDDO_H

#include "machine.h"

typedef struct {
    char unused;
} eddo_state;

/* An axis of a tensor in the outermost level, and where the layer's own tensor lies along it. */
typedef struct {
    int32_t length;
    int32_t first, count; /* the rest is padding */
    int32_t stride;       /* in the layer's own tensor */
} eddo_axis;

/* The axes of inputs and of sums. */
enum { EDDO_BATCH, EDDO_GROUP, EDDO_CHANNEL, EDDO_ROW, EDDO_COLUMN, EDDO_AXES };

/* The host pads the input, the accelerator makes the sums, and the host rescales those. */
typedef struct {
    const eddo_plan *plan;
    eddo_axis input[EDDO_AXES], result[EDDO_AXES];
    uint8_t flip, padding; /* inputs become unsigned bytes */
    int result_bytes;
    int64_t rounding, zero, min, max;
    uint64_t host_cycles;
} eddo_layer;

/* layer.c */

RUNTIME_API int eddo_open(eddo_state *state);
RUNTIME_API int eddo_use_threads(eddo_state *state, int threads);
RUNTIME_API void eddo_close(eddo_state *state);
/* There is a rescaling for each filter, with its bias. `scratch` holds the sums and the padded
 * input. */
RUNTIME_API int eddo_run_layer(const eddo_layer *layer, const void *input, const void *weights,
                               const void *rescales, void *scratch, void *result);

#endif
