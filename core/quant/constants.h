/* Ranges of numbers, and questions about the numbers in a constant. */
#ifndef CORE_QUANT_CONSTANTS_H
#define CORE_QUANT_CONSTANTS_H

#include "ir/shorthand.h"

enum { BYTE_VALUES = 256 };

typedef struct {
    double low, high;
} interval;

/* Shrinks to length 1 each axis along which a constant does not vary. */
value *compact(builder *b, value *constant);
/* NaN gives the whole line. */
interval constant_range(const value *constant);
bool is_whole(const value *constant);
bool is_power_of_two(double number);
/* Each element is whole, or a power of two. */
bool is_whole_or_binary(const value *constant);
/* The narrowest integer type for the range. */
onncc_dtype dtype_holding(interval range);
/* The bytes in the order of a table's entries. An element-wise operator folds them into its table.
 */
value *every_byte(builder *b, onncc_dtype dtype);

static inline interval dtype_range(onncc_dtype dtype)
{
    return (interval){(double)dtype_min(dtype), (double)dtype_max(dtype)};
}

static inline bool interval_within(interval inner, interval outer)
{
    return inner.low >= outer.low && inner.high <= outer.high;
}

static inline double magnitude(interval range)
{
    return -range.low > range.high ? -range.low : range.high;
}

static inline bool is_uniform(const value *constant)
{
    return onncc_type_elements(&constant->type) == 1;
}

#endif
