/* Telling a quantised network from other arithmetic on integers, by where its numbers go. */
#ifndef CORE_QUANT_DIALECT_H
#define CORE_QUANT_DIALECT_H

#include "quant/constants.h"

/* Each lets the integer code differ more from the model's own operators than the one before. */
typedef enum {
    UNQUANTISED, /* not at all */
    HELD,        /* integers held in floats: where those round, or an i32 wraps, it stays exact */
    LINEAR,      /* scales and zero points: within a step at each quantisation */
} dialect;

/* LINEAR if every path from `x` soon ends in a quantisation. HELD if each is whole factors and
 * addends, and then a division, a rounding and a clamp to the range of a byte. */
dialect dialect_after(const value *x);

/* Whether only products with weights that are whole bytes read `x`, moved or not, and their results
 * are in the dialect `wanted`. UNQUANTISED asks nothing of them. */
bool feeds_whole_layers(const value *x, dialect wanted);

#endif
