/* Rewriting an integer layer into the arithmetic of some hardware. */
#ifndef CORE_QUANT_ADAPT_H
#define CORE_QUANT_ADAPT_H

#include "onncc/platform.h"
#include "quant/layer.h"

/* For a product whose input and result are stored anew. */
typedef struct {
    value *input; /* in place of the product's own */
    coding from, to;
    interval range;      /* of the new result */
    const double *means; /* of the old input's channels; may be NULL */
} recoding;

/* What the layer would become. Finding that out changes nothing. */
typedef struct {
    integer_layer source;
    const onncc_arithmetic *math;
    value *weights;      /* NULL for a layer that is only a requantise */
    k_rescale *rescales; /* one for each filter, or for each term */
    narrowing how;
    bool exact;              /* it gives the same results as before */
    const recoding *recoded; /* may be NULL */
    double weight_noise;     /* what rounding them again added, as a share of their power */
} adaptation;

/* Rounding down is rounding to the nearest of a number that is half a step lower. */
static inline double rounding_lag(int64_t rounding)
{
    return rounding == K_DOWN ? 0.5 : 0;
}

/* These return false if the hardware cannot come near the layer's scales. */
bool adapt_product(const integer_layer *layer, const onncc_arithmetic *math, adaptation *result);
bool adapt_recoded(const integer_layer *layer, const onncc_arithmetic *math,
                   const recoding *recoded, adaptation *result);
/* For a requantise of bytes with one constant rescaling. */
bool adapt_rescale(onncc_node *requantise, const onncc_arithmetic *math, adaptation *result);

/* Without zero points, padding would read 0 and not the zero point, so it becomes a node of its
 * own. */
bool adaptation_pads(const onncc_node *product, const onncc_arithmetic *math);

/* Builds the new layer before the old one's end, and returns its result. */
value *build_adaptation(const adaptation *a);
/* Puts that in the old one's place. Returns the new product, or the new requantise if there is
 * none. NULL after reporting. */
onncc_node *apply_adaptation(const adaptation *a);

#endif
