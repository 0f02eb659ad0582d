/* The inner steps of packed.c, four bytes at a time: in plain C, and in the dual 16-bit
 * multiply-accumulate of Cortex-M4, M7 and M33. Both give the same sums. */
#ifndef K_LANES_H
#define K_LANES_H

#include "kernels.h"

#define K_INLINE static inline __attribute__((always_inline))

typedef struct {
    int32_t of[K_LANES];
} k_sums;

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

/* Not inlined, so that the loop has every register to itself. */
static __attribute__((noinline, unused)) k_sums
k_two_by_two(const k_word *f, const k_word *g, const k_word *left, const k_word *right)
{
    int32_t s0 = 0, s1 = 0, s2 = 0, s3 = 0;
    for (const k_word *end = right; left != end; left += 2, right += 2) {
        uint32_t word = *f++, other = *g++;
        uint32_t pair = K_EVEN(word), l = left[0], r = right[0];
        K_ADD_TO(s0, "smlad", pair, l);
        K_ADD_TO(s2, "smlad", pair, r);
        pair = K_EVEN(other);
        K_ADD_TO(s1, "smlad", pair, l);
        K_ADD_TO(s3, "smlad", pair, r);
        word = K_ODD(word), other = K_ODD(other), l = left[1], r = right[1];
        K_ADD_TO(s0, "smlad", word, l);
        K_ADD_TO(s2, "smlad", word, r);
        K_ADD_TO(s1, "smlad", other, l);
        K_ADD_TO(s3, "smlad", other, r);
    }
    return (k_sums){{s0, s1, s2, s3}};
}

K_INLINE k_sums k_multiply_columns(const int8_t *first, const int8_t *second,
                                   const int16_t *columns, ptrdiff_t depth, const int pixels)
{
    const k_word *f = (const void *)first, *g = (const void *)second;
    const k_word *pairs = (const void *)columns, *end = pairs + depth / 2;
    if (pixels == 2)
        return k_two_by_two(f, g, pairs, end);
    k_sums sums = {{0}};
    for (; pairs != end; pairs += 2, f++, g++) {
        K_ADD_TO(sums.of[0], "smlad", K_EVEN(*f), pairs[0]);
        K_ADD_TO(sums.of[0], "smlad", K_ODD(*f), pairs[1]);
        K_ADD_TO(sums.of[1], "smlad", K_EVEN(*g), pairs[0]);
        K_ADD_TO(sums.of[1], "smlad", K_ODD(*g), pairs[1]);
    }
    return sums;
}

K_INLINE k_sums k_multiply_taps(const k_tap *tap, const k_tap *end, ptrdiff_t channel,
                                k_byte_reader reader)
{
    uint32_t less_zero = ((uint32_t)-reader.zero & 0xffff) * 0x10001;
    k_sums sums = {{0}};
    for (; tap != end; tap++) {
        uint32_t word = k_load_word(tap->pixel + channel) ^ reader.flip;
        uint32_t weights = k_load_word(tap->weights + channel);
        uint32_t x = K_EVEN_PLUS(word, less_zero), w = K_EVEN(weights);
        K_ADD_TO(sums.of[0], "smlabb", x, w);
        K_ADD_TO(sums.of[2], "smlatt", x, w);
        x = K_ODD_PLUS(word, less_zero), w = K_ODD(weights);
        K_ADD_TO(sums.of[1], "smlabb", x, w);
        K_ADD_TO(sums.of[3], "smlatt", x, w);
    }
    return sums;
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

/* Unsigned sums wrap, as the instructions' do. */
K_INLINE void k_add_products(uint32_t *sums, const int8_t *first, const int8_t *second,
                             const int16_t *columns, ptrdiff_t depth, ptrdiff_t count,
                             const int pixels)
{
    for (ptrdiff_t i = 0; i < count; i++) {
        sums[0] += (uint32_t)(first[i] * columns[i]);
        sums[1] += (uint32_t)(second[i] * columns[i]);
        if (pixels == 2) {
            sums[2] += (uint32_t)(first[i] * columns[depth + i]);
            sums[3] += (uint32_t)(second[i] * columns[depth + i]);
        }
    }
}

/* A loop over whole sixteens vectorises at -O2. */
K_INLINE k_sums k_multiply_columns(const int8_t *first, const int8_t *second,
                                   const int16_t *columns, ptrdiff_t depth, const int pixels)
{
    uint32_t sums[K_LANES] = {0};
    ptrdiff_t whole = depth & ~(ptrdiff_t)15;
    k_add_products(sums, first, second, columns, depth, whole, pixels);
    k_add_products(sums, first + whole, second + whole, columns + whole, depth, depth - whole,
                   pixels);
    return (k_sums){{(int32_t)sums[0], (int32_t)sums[1], (int32_t)sums[2], (int32_t)sums[3]}};
}

K_INLINE k_sums k_multiply_taps(const k_tap *tap, const k_tap *end, ptrdiff_t channel,
                                k_byte_reader reader)
{
    uint32_t sums[K_LANES] = {0};
    for (; tap != end; tap++) {
#pragma GCC unroll 4
        for (int lane = 0; lane < K_LANES; lane++)
            sums[lane] += (uint32_t)(k_read_byte(tap->pixel[channel + lane], reader) *
                                     tap->weights[channel + lane]);
    }
    return (k_sums){{(int32_t)sums[0], (int32_t)sums[1], (int32_t)sums[2], (int32_t)sums[3]}};
}

#endif

#endif
