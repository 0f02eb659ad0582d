#include "quant/constants.h"

#include <math.h>

static bool varies_along(const value *constant, int axis)
{
    int64_t inner = type_product(&constant->type, axis + 1, constant->type.rank);
    int64_t length = constant->type.dims[axis];
    for (int64_t i = 0; i < onncc_type_elements(&constant->type); i++)
        if (constant_real(constant, i) != constant_real(constant, i - i / inner % length * inner))
            return true;
    return false;
}

value *compact(builder *b, value *constant)
{
    for (int axis = 0; constant && axis < constant->type.rank; axis++)
        if (constant->type.dims[axis] > 1 && !varies_along(constant, axis))
            constant = slice_axis(b, constant, axis, 0, 1, 1);
    return constant && is_uniform(constant) ? onncc_build_reshape(b, constant, (onncc_ints){0})
                                            : constant;
}

interval constant_range(const value *constant)
{
    interval range = {INFINITY, -INFINITY};
    for (int64_t i = 0, count = onncc_type_elements(&constant->type); i < count; i++) {
        double number = constant_real(constant, i);
        if (isnan(number))
            return (interval){-INFINITY, INFINITY};
        range.low = number < range.low ? number : range.low;
        range.high = number > range.high ? number : range.high;
    }
    return range;
}

bool is_whole(const value *constant)
{
    if (!dtype_is_real(constant->type.dtype))
        return true;
    for (int64_t i = 0, count = onncc_type_elements(&constant->type); i < count; i++)
        if (constant_real(constant, i) != floor(constant_real(constant, i)))
            return false;
    return true;
}

bool is_power_of_two(double number)
{
    return fabs(frexp(number, &(int){0})) == 0.5;
}

bool is_whole_or_binary(const value *constant)
{
    if (!dtype_is_real(constant->type.dtype))
        return true;
    for (int64_t i = 0, count = onncc_type_elements(&constant->type); i < count; i++) {
        double number = constant_real(constant, i);
        if (number != floor(number) && !is_power_of_two(number))
            return false;
    }
    return true;
}

onncc_dtype dtype_holding(interval range)
{
    static const onncc_dtype candidates[] = {ONNCC_U8, ONNCC_I8, ONNCC_I16, ONNCC_U16, ONNCC_I32};
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (interval_within(range, dtype_range(candidates[i])))
            return candidates[i];
    return ONNCC_I64;
}

value *every_byte(builder *b, onncc_dtype dtype)
{
    return cast(b, iota(b, BYTE_VALUES, 0), dtype);
}
