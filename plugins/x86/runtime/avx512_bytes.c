/* Bytes with VNNI, whose one instruction adds four products to each lane without saturating. */
#include "state.h"

#if X86_WIDEST >= X86_AVX512

#define MORE_FEATURES ",avx512vnni"
#include "avx512.h"

#define STAGED_CELL 1

typedef __m512i sum, factor, term;

INLINE sum start_sum(const int32_t *biases)
{
    return (sum)load(biases);
}

INLINE factor load_factor(const char *from)
{
    return (factor)load(from);
}

INLINE term load_term(const char *from)
{
    return _mm512_broadcastd_epi32(_mm_loadu_si32(from));
}

/* In assembly, since GCC 12 copies the sum before and after the intrinsic. */
INLINE sum accumulate(sum so_far, term left, factor right)
{
    __asm__("vpdpbusd %2, %1, %0" : "+v"(so_far) : "v"(left), "v"(right));
    return so_far;
}

INLINE bits total_of(sum x)
{
    return (bits)x;
}

INLINE bits load_bytes(const char *from, ptrdiff_t count)
{
    return (bits)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(mask_of(count), from));
}

INLINE void store_bytes(void *to, bits x, ptrdiff_t count)
{
    _mm_mask_storeu_epi8(to, mask_of(count), _mm512_cvtepi32_epi8((__m512i)x));
}

INLINE void store_halves(void *to, bits x)
{
    _mm256_storeu_si256(to, _mm512_cvtepi32_epi16((__m512i)x));
}

INLINE bits add_pairs(bits so_far, bits a, bits b)
{
    __asm__("vpdpwssd %2, %1, %0" : "+v"(so_far) : "v"(a), "v"(b));
    return so_far;
}

INLINE bits upper_words(bits x, const int32_t *multipliers, const int32_t *even_offsets,
                        const int32_t *odd_offsets)
{
    __m512i even = _mm512_mul_epi32((__m512i)x, (__m512i)load(multipliers));
    __m512i odd =
        _mm512_mul_epi32(_mm512_srli_epi64((__m512i)x, 32), (__m512i)load(multipliers + 1));
    even = _mm512_add_epi64(even, (__m512i)load(even_offsets));
    odd = _mm512_add_epi64(odd, (__m512i)load(odd_offsets));
    return (bits)_mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_DDBB);
}

INLINE bits larger_bits(bits a, bits b)
{
    return (bits)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

INLINE bits smaller_bits(bits a, bits b)
{
    return (bits)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

#include "bytes.h"

const x86_byte_kernels *x86_avx512_bytes(void)
{
    return &byte_kernels;
}

#endif
