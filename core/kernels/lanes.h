/* The inner steps of packed.c, four bytes at a time: in plain C, and in the dual 16-bit
 * multiply-accumulate of Cortex-M4, M7 and M33. Both give the same sums.
 *
 * k_two_by_two multiplies two filters by two columns that lie one after the other, and gives the
 * sums by filter and then by column. k_two_by_one has only the first column. */
#ifndef K_LANES_H
#define K_LANES_H

#include "kernels.h"

#define K_INLINE static inline __attribute__((always_inline))

typedef struct {
    const uint8_t *pixel;
    const int8_t *weights;
} k_tap;

/* A byte's number, less the zero point, is (byte ^ flip) - zero. */
typedef struct {
    uint32_t flip;
    int32_t zero;
} k_byte_reader;

K_INLINE k_byte_reader k_byte_reader_for(k_dtype dtype, int32_t zero)
{
    return dtype == K_I8 ? (k_byte_reader){0x80808080U, zero + 128} : (k_byte_reader){0, zero};
}

K_INLINE int32_t k_read_byte(uint8_t byte, k_byte_reader reader)
{
    return (byte ^ (uint8_t)reader.flip) - reader.zero;
}

#if defined(__ARM_FEATURE_DSP) && defined(__ARMEL__)

#define K_ASM(instruction, ...)                            \
    __extension__({                                        \
        uint32_t result;                                   \
        __asm__(instruction : "=r"(result) : __VA_ARGS__); \
        result;                                            \
    })
#define K_EVEN(word) K_ASM("sxtb16 %0, %1", "r"(word))
#define K_ODD(word) K_ASM("sxtb16 %0, %1, ror #8", "r"(word))
#define K_EVEN_PLUS(word, pair) K_ASM("uxtab16 %0, %1, %2", "r"(pair), "r"(word))
#define K_ODD_PLUS(word, pair) K_ASM("uxtab16 %0, %1, %2, ror #8", "r"(pair), "r"(word))
#define K_ADD_TO(sum, instruction, a, b) \
    __asm__ volatile(instruction " %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b))

typedef uint32_t k_word __attribute__((may_alias));

K_INLINE uint32_t k_load_word(const void *from)
{
    uint32_t word;
    __builtin_memcpy(&word, from, sizeof word);
    return word;
}

/* Widening parts the even bytes of a word from the odd ones, so columns are in that order. */
K_INLINE ptrdiff_t k_lane_position(ptrdiff_t index)
{
    return index ^ ((index ^ index >> 1) & 1) * 3;
}

K_INLINE void k_widen(int16_t *to, const uint8_t *from, ptrdiff_t count, k_byte_reader reader)
{
    uint32_t less_zero = ((uint32_t)-reader.zero & 0xffff) * 0x10001;
    k_word *pairs = (k_word *)(void *)to;
    for (const uint8_t *end = from + count; from != end; from += K_LANES) {
        uint32_t word = k_load_word(from) ^ reader.flip;
        *pairs++ = K_EVEN_PLUS(word, less_zero);
        *pairs++ = K_ODD_PLUS(word, less_zero);
    }
}

#define K_LOAD_PAIR(first, second, from)                       \
    __asm__ volatile("ldrd %0, %1, [%2], #8"                   \
                     : "=&r"(first), "=&r"(second), "+r"(from) \
                     :                                         \
                     : "memor"                                 \
                       "y")

/* Not inlined, so that the loop has every register to itself. */
static __attribute__((noinline)) void k_two_by_two(int32_t *sums, const int8_t *first,
                                                   const int8_t *second, const int16_t *columns,
                                                   ptrdiff_t depth)
{
    const k_word *f = (const void *)first, *g = (const void *)second;
    const int16_t *other = columns + depth, *end = other;
    int32_t s0 = 0, s1 = 0, s2 = 0, s3 = 0;
    do {
        uint32_t word = *f++, f_even = K_EVEN(word), f_odd = K_ODD(word), g_even, even, odd;
        word = *g++, g_even = K_EVEN(word), word = K_ODD(word);
        K_LOAD_PAIR(even, odd, columns);
        K_ADD_TO(s0, "smlad", f_even, even);
        K_ADD_TO(s0, "smlad", f_odd, odd);
        K_ADD_TO(s2, "smlad", g_even, even);
        K_ADD_TO(s2, "smlad", word, odd);
        K_LOAD_PAIR(even, odd, other);
        K_ADD_TO(s1, "smlad", f_even, even);
        K_ADD_TO(s1, "smlad", f_odd, odd);
        K_ADD_TO(s3, "smlad", g_even, even);
        K_ADD_TO(s3, "smlad", word, odd);
    } while (columns != end);
    sums[0] = s0, sums[1] = s1, sums[2] = s2, sums[3] = s3;
}

static void k_two_by_one(int32_t *sums, const int8_t *first, const int8_t *second,
                         const int16_t *column, ptrdiff_t depth)
{
    const k_word *f = (const void *)first, *g = (const void *)second;
    int32_t s0 = 0, s2 = 0;
    for (const int16_t *end = column + depth; column != end;) {
        uint32_t even, odd, word = *f++, other = *g++;
        K_LOAD_PAIR(even, odd, column);
        K_ADD_TO(s0, "smlad", K_EVEN(word), even);
        K_ADD_TO(s0, "smlad", K_ODD(word), odd);
        K_ADD_TO(s2, "smlad", K_EVEN(other), even);
        K_ADD_TO(s2, "smlad", K_ODD(other), odd);
    }
    sums[0] = s0, sums[2] = s2;
}

K_INLINE void k_multiply_taps(int32_t *sums, const k_tap *tap, const k_tap *end, ptrdiff_t channel,
                              k_byte_reader reader)
{
    uint32_t less_zero = ((uint32_t)-reader.zero & 0xffff) * 0x10001;
    int32_t s0 = 0, s1 = 0, s2 = 0, s3 = 0;
    for (; tap != end; tap++) {
        uint32_t word = k_load_word(tap->pixel + channel) ^ reader.flip;
        uint32_t weights = k_load_word(tap->weights + channel);
        uint32_t x = K_EVEN_PLUS(word, less_zero), w = K_EVEN(weights);
        K_ADD_TO(s0, "smlabb", x, w);
        K_ADD_TO(s2, "smlatt", x, w);
        x = K_ODD_PLUS(word, less_zero), w = K_ODD(weights);
        K_ADD_TO(s1, "smlabb", x, w);
        K_ADD_TO(s3, "smlatt", x, w);
    }
    sums[0] = s0, sums[1] = s1, sums[2] = s2, sums[3] = s3;
}

#else

K_INLINE ptrdiff_t k_lane_position(ptrdiff_t index)
{
    return index;
}

K_INLINE void k_widen(int16_t *restrict to, const uint8_t *restrict from, ptrdiff_t count,
                      k_byte_reader reader)
{
    for (ptrdiff_t i = 0; i < count; i += K_LANES)
        for (int lane = 0; lane < K_LANES; lane++)
            to[i + lane] = (int16_t)k_read_byte(from[i + lane], reader);
}

/* Unsigned sums wrap, as the instructions' do. A loop over whole sixteens vectorises at -O2. */
K_INLINE void k_multiply_columns(int32_t *sums, const int8_t *first, const int8_t *second,
                                 const int16_t *columns, ptrdiff_t depth, const int both)
{
    uint32_t totals[4] = {0};
    ptrdiff_t i = 0;
#define K_ADD_PRODUCTS(end)                                                 \
    for (; i < (end); i++) {                                                \
        totals[0] += (uint32_t)(first[i] * columns[i]);                     \
        totals[2] += (uint32_t)(second[i] * columns[i]);                    \
        totals[1] += both ? (uint32_t)(first[i] * columns[depth + i]) : 0;  \
        totals[3] += both ? (uint32_t)(second[i] * columns[depth + i]) : 0; \
    }
    K_ADD_PRODUCTS(depth & ~(ptrdiff_t)15)
    K_ADD_PRODUCTS(depth)
    for (int k = 0; k < 4; k++)
        sums[k] = (int32_t)totals[k];
}

static void k_two_by_two(int32_t *sums, const int8_t *first, const int8_t *second,
                         const int16_t *columns, ptrdiff_t depth)
{
    k_multiply_columns(sums, first, second, columns, depth, 1);
}

static void k_two_by_one(int32_t *sums, const int8_t *first, const int8_t *second,
                         const int16_t *column, ptrdiff_t depth)
{
    k_multiply_columns(sums, first, second, column, depth, 0);
}

K_INLINE void k_multiply_taps(int32_t *sums, const k_tap *tap, const k_tap *end, ptrdiff_t channel,
                              k_byte_reader reader)
{
    uint32_t totals[K_LANES] = {0};
    for (; tap != end; tap++) {
#pragma GCC unroll 4
        for (int lane = 0; lane < K_LANES; lane++)
            totals[lane] += (uint32_t)(k_read_byte(tap->pixel[channel + lane], reader) *
                                       tap->weights[channel + lane]);
    }
    for (int lane = 0; lane < K_LANES; lane++)
        sums[lane] = (int32_t)totals[lane];
}

#endif

#endif
