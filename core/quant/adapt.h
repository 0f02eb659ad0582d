/* Rewriting an integer layer into the arithmetic of some hardware. */
#ifndef CORE_QUANT_ADAPT_H
#define CORE_QUANT_ADAPT_H

#include "onncc/platform.h"
#include "quant/layer.h"

/* What the layer would become. Finding that out changes nothing. */
typedef struct {
    integer_layer source;
    const onncc_arithmetic *math;
    value *weights;      /* NULL for a layer that is only a requantise */
    k_rescale *rescales; /* one for each filter, or for each term */
    narrowing how;
    bool exact; /* it gives the same results as before */
} adaptation;

/* These return false if the hardware cannot come near the layer's scales. */
bool adapt_product(const integer_layer *layer, const onncc_arithmetic *math, adaptation *result);
/* For a requantise of bytes with one constant rescaling. */
bool adapt_rescale(onncc_node *requantise, const onncc_arithmetic *math, adaptation *result);

/* Without zero points, padding would read 0 and not the zero point, so it becomes a node of its
 * own. */
bool adaptation_pads(const onncc_node *product, const onncc_arithmetic *math);

/* Returns the new product, or the new requantise if there is none. NULL after reporting. */
onncc_node *apply_adaptation(const adaptation *a);

#endif
