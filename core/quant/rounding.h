/* Where floats enter an integer model. */
#ifndef CORE_QUANT_ROUNDING_H
#define CORE_QUANT_ROUNDING_H

#include "quant/rescale.h"

/* What `round_to` does: clamp(round(x / scale) + zero). */
typedef struct {
    value *x;
    double scale;
    narrowing how;
} float_entry;

/* From a quantise with one scale, or from the cast that ends a round and a clamp. */
bool read_rounding(const onncc_node *node, float_entry *found);
value *build_rounding(builder *b, float_entry r);

#endif
