/* Tensors that 256 even steps over their whole range would ruin. */
#ifndef CORE_QUANT_DELICATE_H
#define CORE_QUANT_DELICATE_H

#include "quant/constants.h"

/* A logarithm, a root or a reciprocal of something that may come near zero. */
bool is_steep(const onncc_node *node);
/* It is that, or it passes a function of one tensor on to one. */
bool leads_to_steep(const onncc_node *node);

/* Whether `x` is only scaled, moved and summed on its way to a softmax, as scores and masks are. */
bool ends_in_softmax(const value *x);
/* The softmax that alone reads `x`, reshaped or transposed perhaps, or NULL. */
const onncc_node *softmax_of(const value *x);
/* Whether the node brings in a constant that hides scores from a softmax, and is too low for bytes.
 */
bool applies_deep_mask(const onncc_node *node);
bool is_deep_mask(double number);
/* Raises the hidden numbers of the softmax's input to where they are only just hidden. */
void lift_masked(const onncc_node *softmax, float *scores);

#endif
