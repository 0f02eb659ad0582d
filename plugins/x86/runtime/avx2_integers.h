/* What narrow.h needs, for both sets of AVX2 byte kernels. */
#ifndef X86_AVX2_INTEGERS_H
#define X86_AVX2_INTEGERS_H

#include "avx2.h"

INLINE bits load_bytes(const char *from, ptrdiff_t count)
{
    uint64_t bytes = 0;
    if (__builtin_expect(count >= LANES, 1))
        return (bits)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from));
    while (count-- > 0)
        bytes = bytes << 8 | (uint8_t)from[count];
    return (bits)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)bytes));
}

INLINE void store_narrowed(void *to, const x86_narrowing *n, const bits *x, ptrdiff_t count)
{
    const __m256i min = _mm256_set1_epi16((int16_t)n->min);
    __m256i bytes = _mm256_packus_epi16(
        _mm256_subs_epi16(_mm256_packs_epi32((__m256i)x[0], (__m256i)x[1]), min),
        _mm256_subs_epi16(_mm256_packs_epi32((__m256i)x[2], (__m256i)x[3]), min));
    bytes = _mm256_add_epi8(_mm256_min_epu8(bytes, _mm256_set1_epi8((char)(n->max - n->min))),
                            _mm256_set1_epi8((char)(n->min + n->zero)));
    const vec ordered =
        (vec)_mm256_permutevar8x32_epi32(bytes, (__m256i)(bits){0, 4, 1, 5, 2, 6, 3, 7});
    if (count == 2 * LANES) {
        _mm_storeu_ps(to, _mm256_castps256_ps128(ordered));
        return;
    }
    store_some(to, ordered, count / X86_WORD);
    for (ptrdiff_t i = count / X86_WORD * X86_WORD; i < count; i++)
        ((char *)to)[i] = ((const char *)&ordered)[i];
}

/* In assembly, since GCC 12 would do all the products first, and run out of registers. */
INLINE __m256i add_products(__m256i so_far, __m256i a, __m256i b)
{
    __m256i products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+x"(so_far), "=&x"(products)
            : "x"(a), "x"(b));
    return so_far;
}

INLINE bits add_pairs(bits so_far, bits a, bits b)
{
    return (bits)add_products((__m256i)so_far, (__m256i)a, (__m256i)b);
}

/* The words of each pair of lanes: the low one of `a`, and the high one of `b`. */
INLINE __m256i pair_up(__m256i a, __m256i b)
{
    return _mm256_blend_epi32(a, b, 0xaa);
}

INLINE bits upper_words(bits x, bits multipliers, bits lows, bits highs)
{
    __m256i even = _mm256_add_epi64(_mm256_mul_epi32((__m256i)x, (__m256i)multipliers),
                                    pair_up((__m256i)lows, _mm256_slli_epi64((__m256i)highs, 32)));
    __m256i odd = _mm256_add_epi64(_mm256_mul_epi32(_mm256_srli_epi64((__m256i)x, 32),
                                                    _mm256_srli_epi64((__m256i)multipliers, 32)),
                                   pair_up(_mm256_srli_epi64((__m256i)lows, 32), (__m256i)highs));
    return (bits)pair_up(_mm256_srli_epi64(even, 32), odd);
}

INLINE bits larger_bits(bits a, bits b)
{
    return (bits)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

#endif
