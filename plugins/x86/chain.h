/* Element-wise operators. */
#ifndef X86_CHAIN_H
#define X86_CHAIN_H

#include "target.h"

/* A chain of one step. `operand` is NULL for a unary one. */
value *build_step(onncc_builder *b, value *x, x86_formula f, value *operand);
/* Whether the node applies one of the unary functions to its only input. */
bool read_unary(const onncc_node *node, x86_formula *f);

#endif
