/* The compiler's side of the GAP9 target: a description of the chip, and the packing of weights. */
#ifndef GAP9_TARGET_H
#define GAP9_TARGET_H

#include <onncc/terse.h>

#include "runtime/chip.h"

/* Estimates, scaled so that ResNet-8 takes about its published 28 microjoules at 0.65 V. */
#define IDLE_PICOJOULES 30 /* in each cycle */
#define CLUSTER_PICOJOULES 70
#define NE16_PICOJOULES 90
#define DMA_PICOJOULES 2 /* for each byte */
#define L3_PICOJOULES 100

/* cluster.c */

void describe_cluster(onncc_platform *platform, bool as_match);
/* The cycles of the two services that the cluster does for NE16. */
double gather_cycles(const onncc_layer *layer, onncc_tile tile);
double finish_cycles(onncc_tile tile);

/* ne16.c */

void describe_ne16(onncc_platform *platform, int weight_bits, bool has_cluster, bool as_match);

/* Made at build time from runtime/ and sim/, and from sdk/. */
extern const onncc_source runtime_sources[], sdk_sources[];

static inline bool keeps_whole_range(const onncc_layer *layer)
{
    return is_byte(layer->result_type) && layer->max - layer->min == 255;
}

#endif
