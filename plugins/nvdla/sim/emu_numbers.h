/* The roundings of NVDLA's data paths. */
#ifndef NVDLA_EMU_NUMBERS_H
#define NVDLA_EMU_NUMBERS_H

#include <math.h>

#include "dla_descriptors.h"
#include "dla_half.h"

typedef union {
    int32_t whole;
    float real; /* for fp16 data */
} emu_number;

static inline int32_t emu_saturate(int64_t x, int bits)
{
    int64_t most = ((int64_t)1 << (bits - 1)) - 1;
    x = x > most ? most : x;
    return (int32_t)(x < -most - 1 ? -most - 1 : x);
}

/* Rounds to nearest, with ties away from zero. */
static inline int64_t emu_shift_right(int64_t x, int bits)
{
    uint64_t size = x < 0 ? 0 - (uint64_t)x : (uint64_t)x;
    int64_t rounded = (int64_t)((size + ((uint64_t)1 << bits >> 1)) >> bits);
    return x < 0 ? -rounded : rounded;
}

static inline int32_t emu_shift_left(int32_t x, int bits)
{
    return emu_saturate(x * ((int64_t)1 << (bits < 31 ? bits : 31)), 32);
}

static inline int32_t emu_convert(dla_convertor by, int64_t x, int bits)
{
    return emu_saturate(emu_shift_right((x - by.offset) * by.scale, by.truncate), bits);
}

/* The hardware's own float has 11 significant bits, like a half, and a wider exponent. */
static inline float emu_fp17(float x)
{
    uint32_t bits = dla_float_bits(x);
    return isfinite(x) ? dla_float_of_bits((bits + 0xfff + (bits >> 13 & 1)) & ~0x1fffu) : x;
}

/* These two pass a NaN on. */
static inline float emu_larger(float a, float b)
{
    return a > b || isnan(a) ? a : b;
}

static inline float emu_smaller(float a, float b)
{
    return a < b || isnan(a) ? a : b;
}

static inline uint16_t emu_u16(const uint8_t *at)
{
    return (uint16_t)(at[0] | at[1] << 8);
}

static inline void emu_put_u16(uint8_t *at, uint16_t value)
{
    at[0] = (uint8_t)value;
    at[1] = (uint8_t)(value >> 8);
}

static inline emu_number emu_decode(const uint8_t *at, int precision)
{
    if (precision == DLA_FP16)
        return (emu_number){.real = dla_half_to_float(emu_u16(at))};
    return (emu_number){.whole = precision == DLA_INT8 ? (int8_t)*at : (int16_t)emu_u16(at)};
}

/* An engine never writes an infinity. */
static inline uint16_t emu_finite_half(float x)
{
    uint16_t half = dla_half_from_float(x);
    return (uint16_t)(half - ((half & 0x7fff) == DLA_HALF_INFINITY));
}

#endif
