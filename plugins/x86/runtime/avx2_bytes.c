/* Bytes with AVX2. Its one instruction for bytes saturates at 16 bits, so both sides are widened:
 * the input when it is staged, and the weights as they are loaded. Each filter then has two sums.
 */
#include <string.h>

#include "state.h"

#if X86_WIDEST >= X86_AVX2

#define TILE_VECTORS 1
#include "avx2.h"

#define STAGED_CELL 2

typedef struct {
    __m256i low, high; /* four filters each */
} sum, factor;
typedef __m256i term;

INLINE sum start_sum(const int32_t *biases)
{
    return (sum){_mm256_cvtepu32_epi64(_mm_loadu_si128((const void *)biases)),
                 _mm256_cvtepu32_epi64(_mm_loadu_si128((const void *)(biases + 4)))};
}

INLINE factor load_factor(const char *from)
{
    return (factor){_mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)from)),
                    _mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)(from + 16)))};
}

INLINE term load_term(const char *from)
{
    return _mm256_broadcastq_epi64(_mm_loadl_epi64((const void *)from));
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

INLINE sum accumulate(sum so_far, term left, factor right)
{
    return (sum){add_products(so_far.low, left, right.low),
                 add_products(so_far.high, left, right.high)};
}

INLINE bits total_of(sum x)
{
    return (bits)_mm256_permute4x64_epi64(_mm256_hadd_epi32(x.low, x.high), 0xd8);
}

KERNEL bits load_few_bytes(const char *from, ptrdiff_t count)
{
    int64_t bytes = 0;
    memcpy(&bytes, from, (size_t)count);
    return (bits)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(bytes));
}

INLINE bits load_bytes(const char *from, ptrdiff_t count)
{
    return __builtin_expect(count >= LANES, 1)
               ? (bits)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from))
               : load_few_bytes(from, count);
}

INLINE void store_bytes(void *to, bits x, ptrdiff_t count)
{
    __m256i picked = _mm256_shuffle_epi8((__m256i)x, _mm256_set1_epi32(0x0c080400));
    __m128i bytes =
        _mm_unpacklo_epi32(_mm256_castsi256_si128(picked), _mm256_extracti128_si256(picked, 1));
    if (__builtin_expect(count >= LANES, 1))
        _mm_storel_epi64(to, bytes);
    else
        for (uint64_t rest = (uint64_t)_mm_cvtsi128_si64(bytes), i = 0; i < (uint64_t)count;
             rest >>= 8)
            ((uint8_t *)to)[i++] = (uint8_t)rest;
}

INLINE void store_halves(void *to, bits x)
{
    _mm_storeu_si128(to, _mm_packs_epi32(_mm256_castsi256_si128((__m256i)x),
                                         _mm256_extracti128_si256((__m256i)x, 1)));
}

INLINE bits add_pairs(bits so_far, bits a, bits b)
{
    return (bits)add_products((__m256i)so_far, (__m256i)a, (__m256i)b);
}

INLINE bits upper_words(bits x, const int32_t *multipliers, const int32_t *even_offsets,
                        const int32_t *odd_offsets)
{
    __m256i even = _mm256_mul_epi32((__m256i)x, (__m256i)load(multipliers));
    __m256i odd =
        _mm256_mul_epi32(_mm256_srli_epi64((__m256i)x, 32), (__m256i)load(multipliers + 1));
    even = _mm256_add_epi64(even, (__m256i)load(even_offsets));
    odd = _mm256_add_epi64(odd, (__m256i)load(odd_offsets));
    return (bits)_mm256_blend_epi32(_mm256_srli_epi64(even, 32), odd, 0xaa);
}

INLINE bits larger_bits(bits a, bits b)
{
    return (bits)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

INLINE bits smaller_bits(bits a, bits b)
{
    return (bits)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

#include "bytes.h"

const x86_byte_kernels *x86_avx2_bytes(void)
{
    return &byte_kernels;
}

#endif
