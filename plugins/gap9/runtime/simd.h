/* Four bytes in a word: Xpulp's instructions, and their twins in plain C for any other compiler.
 * Define GAP9_XPULP to have the first with a compiler that supplies the builtins some other way. */
#ifndef GAP9_SIMD_H
#define GAP9_SIMD_H

#include <stdint.h>

typedef uint8_t gap9_bytes __attribute__((vector_size(4)));
typedef int8_t gap9_weights __attribute__((vector_size(4)));

/* The cores load words from any address. */
typedef uint32_t gap9_word __attribute__((aligned(1), may_alias));

#define GAP9_EVERY_BYTE 0x01010101U

static inline uint32_t gap9_word_at(const void *address)
{
    return *(const gap9_word *)address;
}

static inline int32_t gap9_lane(uint32_t bytes, int lane)
{
    return (int32_t)(bytes >> 8 * lane & 0xff);
}

#if defined(__pulp__) || defined(GAP9_XPULP)

static inline int32_t gap9_dot(uint32_t bytes, uint32_t weights, int32_t sum)
{
    return __builtin_pulp_sdotusp4((gap9_bytes)bytes, (gap9_weights)weights, sum);
}

static inline uint32_t gap9_larger(uint32_t left, uint32_t right)
{
    return (uint32_t)__builtin_pulp_maxu4((gap9_bytes)left, (gap9_bytes)right);
}

static inline int32_t gap9_add_product(int32_t sum, int32_t left, int32_t right)
{
    return __builtin_pulp_mac(left, right, sum);
}

static inline int32_t gap9_clamp(int32_t number, int32_t min, int32_t max)
{
    return __builtin_pulp_minsi(__builtin_pulp_maxsi(number, min), max);
}

#else

static inline int32_t gap9_add_product(int32_t sum, int32_t left, int32_t right)
{
    return (int32_t)((uint32_t)sum + (uint32_t)left * (uint32_t)right);
}

static inline int32_t gap9_clamp(int32_t number, int32_t min, int32_t max)
{
    return number < min ? min : number > max ? max : number;
}

static inline int32_t gap9_dot(uint32_t bytes, uint32_t weights, int32_t sum)
{
    uint32_t total = (uint32_t)sum;
    for (int shift = 0; shift < 32; shift += 8)
        total += (uint32_t)((uint8_t)(bytes >> shift) * (int8_t)(weights >> shift));
    return (int32_t)total;
}

static inline uint32_t gap9_larger(uint32_t left, uint32_t right)
{
    uint32_t larger = 0;
    for (uint32_t lane = 0xff; lane; lane <<= 8)
        larger |= ((left & lane) > (right & lane) ? left : right) & lane;
    return larger;
}

#endif

#endif
