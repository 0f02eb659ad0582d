/* Integer elements, and the one definition of rescaling. Nothing here uses floating point, so a
 * bundle whose kernels include only this links none. */
#ifndef K_INTEGER_H
#define K_INTEGER_H

#include "kernels.h"

static inline size_t k_dtype_bytes(k_dtype dtype)
{
#define K_DTYPE_SIZE(id, number, name, bytes, bits, kind) [K_##id] = (bytes),
    static const unsigned char sizes[K_DTYPE_LIMIT] = {K_DTYPES(K_DTYPE_SIZE)};
    return sizes[dtype];
}

static inline int64_t k_integer_at(const void *data, k_dtype dtype, int64_t offset)
{
    /* clang-format off */
    switch (dtype) {
    case K_I2: case K_I4: case K_I8: return ((const int8_t *)data)[offset];
    case K_I16: return ((const int16_t *)data)[offset];
    case K_U16: return ((const uint16_t *)data)[offset];
    case K_I32: return ((const int32_t *)data)[offset];
    case K_U32: return ((const uint32_t *)data)[offset];
    case K_I64: case K_U64: return ((const int64_t *)data)[offset];
    default: return ((const uint8_t *)data)[offset];
    }
    /* clang-format on */
}

static inline int64_t k_get_integer(const k_tensor *tensor, int64_t offset)
{
    return k_integer_at(tensor->data, tensor->type->dtype, offset);
}

/* Keeps the low bytes. */
static inline void k_set_integer(const k_tensor *tensor, int64_t offset, int64_t number)
{
    size_t bytes = k_dtype_bytes(tensor->type->dtype);
    if (bytes == 1)
        ((uint8_t *)tensor->data)[offset] = (uint8_t)number;
    else if (bytes == 2)
        ((uint16_t *)tensor->data)[offset] = (uint16_t)number;
    else if (bytes == 4)
        ((uint32_t *)tensor->data)[offset] = (uint32_t)number;
    else
        ((int64_t *)tensor->data)[offset] = number;
}

/* number / 2^shift. GCC and LLVM shift signed numbers arithmetically. */
static inline int64_t k_round_shift(int64_t number, int shift, int64_t rounding)
{
    int64_t below = number >> shift;
    uint64_t rest = (uint64_t)number & (((uint64_t)1 << shift) - 1);
    uint64_t half = (uint64_t)1 << shift >> 1;
    if (rest == 0 || rounding == K_DOWN)
        return below;
    if (rounding == K_TOWARD_ZERO)
        return below + (number < 0);
    if (rest != half)
        return below + (rest > half);
    return below + (rounding == K_HALF_EVEN ? below & 1 : rounding == K_HALF_UP || number > 0);
}

/* What requantise makes of a scaled sum. */
static inline int64_t k_finish(uint64_t sum, int64_t shift, const k_requantise_params *params)
{
    int64_t rounded = k_round_shift((int64_t)sum, (int)(shift & 63), params->rounding);
    int64_t moved = (int64_t)((uint64_t)rounded + (uint64_t)params->zero);
    return moved < params->min ? params->min : moved > params->max ? params->max : moved;
}

#endif
