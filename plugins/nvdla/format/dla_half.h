/* IEEE half precision, as bits. */
#ifndef NVDLA_DLA_HALF_H
#define NVDLA_DLA_HALF_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { DLA_HALF_MAX = 65504, DLA_HALF_INFINITY = 0x7c00, DLA_HALF_NAN = 0x7e00 };

static inline uint32_t dla_float_bits(float real)
{
    uint32_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

static inline float dla_float_of_bits(uint32_t bits)
{
    float real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

static inline bool dla_half_is_nan(uint16_t half)
{
    return (half & 0x7fff) > DLA_HALF_INFINITY;
}

static inline float dla_half_to_float(uint16_t half)
{
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, size = half & 0x7fff;
    if (size >= DLA_HALF_INFINITY)
        return dla_float_of_bits(sign | 0x7f800000 | size << 13);
    if (size < 0x400)
        return dla_float_of_bits(sign | dla_float_bits((float)size / (1 << 24)));
    return dla_float_of_bits(sign | ((size << 13) + (112u << 23)));
}

/* Without a branch, so that compilers vectorise the loops around it. */
static inline int32_t dla_choose(int condition, int32_t yes, int32_t no)
{
    return no ^ ((yes ^ no) & -condition);
}

/* Rounds to nearest, ties to even. A size beyond `limit`, which is a half's bits, stops there. */
static inline int32_t dla_half_within(float real, int32_t limit)
{
    uint32_t bits = dla_float_bits(real);
    int32_t size = (int32_t)(bits & INT32_MAX);
    /* Next to 0.5, a float's last place is a subnormal half's. */
    int32_t small =
        (int32_t)(dla_float_bits(dla_float_of_bits((uint32_t)size) + 0.5f) - 0x3f000000);
    int32_t normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    int32_t half = dla_choose(size < 0x38800000, small, dla_choose(normal > limit, limit, normal));
    return dla_choose(size > 0x7f800000, DLA_HALF_NAN, half) | (int32_t)(bits >> 16 & 0x8000);
}

/* What is too large becomes infinity. */
static inline uint16_t dla_half_from_float(float real)
{
    return (uint16_t)dla_half_within(real, DLA_HALF_INFINITY);
}

#endif
