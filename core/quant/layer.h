/* The parts of an integer layer. */
#ifndef CORE_QUANT_LAYER_H
#define CORE_QUANT_LAYER_H

#include "ir/ir.h"

/* The axis of a product's operand that is not summed over, so that its scale may vary along it. -1
 * if there is none. */
int kept_axis(const onncc_node *product, size_t side);
/* Whether a constant that broadcasts to `whole` is alike along every axis but this one, or -1. */
bool varies_only_along(const onncc_type *constant, const onncc_type *whole, int axis);

/* A conv or a matmul, not empty, with one set of constant i8 weights and sums in i32. */
bool is_integer_product(const onncc_node *node);
/* The product of that kind whose sums `node` alone requantises, or NULL. */
onncc_node *integer_layer_product(const onncc_node *node);

#endif
