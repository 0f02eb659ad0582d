/* What narrow.h needs, but for add_pairs, for both sets of AVX-512 byte kernels. */
#ifndef X86_AVX512_INTEGERS_H
#define X86_AVX512_INTEGERS_H

#include "avx512.h"

INLINE bits load_bytes(const char *from, ptrdiff_t count)
{
    return (bits)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(mask_of(count), from));
}

INLINE void store_narrowed(void *to, const x86_narrowing *n, const bits *x, ptrdiff_t count)
{
    const __m512i min = _mm512_set1_epi16((int16_t)n->min);
    const bits order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    __m512i bytes = _mm512_packus_epi16(
        _mm512_subs_epi16(_mm512_packs_epi32((__m512i)x[0], (__m512i)x[1]), min),
        _mm512_subs_epi16(_mm512_packs_epi32((__m512i)x[2], (__m512i)x[3]), min));
    bytes = _mm512_add_epi8(_mm512_min_epu8(bytes, _mm512_set1_epi8((char)(n->max - n->min))),
                            _mm512_set1_epi8((char)(n->min + n->zero)));
    bytes = _mm512_permutexvar_epi32((__m512i)order, bytes);
    if (count == VECTOR_BYTES)
        store(to, (vec)bytes);
    else
        _mm512_mask_storeu_epi8(to, _bzhi_u64(UINT64_MAX, (unsigned)count), bytes);
}

/* The words of each pair of lanes: the low one of `a`, and the high one of `b`. */
INLINE __m512i pair_up(__m512i a, __m512i b)
{
    return _mm512_mask_blend_epi32(0xaaaa, a, b);
}

INLINE bits upper_words(bits x, bits multipliers, bits lows, bits highs)
{
    __m512i even = _mm512_add_epi64(_mm512_mul_epi32((__m512i)x, (__m512i)multipliers),
                                    pair_up((__m512i)lows, _mm512_slli_epi64((__m512i)highs, 32)));
    __m512i odd = _mm512_add_epi64(_mm512_mul_epi32((__m512i)_mm512_movehdup_ps((__m512)x),
                                                    _mm512_srli_epi64((__m512i)multipliers, 32)),
                                   pair_up(_mm512_srli_epi64((__m512i)lows, 32), (__m512i)highs));
    return (bits)_mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_DDBB);
}

INLINE bits larger_bits(bits a, bits b)
{
    return (bits)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

#endif
