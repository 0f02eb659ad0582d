/* Bytes with AVX2. Its one instruction for bytes saturates at 16 bits, so both sides are widened:
 * the input when it is staged, and the weights as they are loaded. Each filter then has two sums.
 */
#include "levels.h"

#if X86_WIDEST >= X86_AVX2

#define TILE_VECTORS 1
#include "avx2_integers.h"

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

INLINE sum accumulate(sum so_far, term left, factor right)
{
    return (sum){add_products(so_far.low, left, right.low),
                 add_products(so_far.high, left, right.high)};
}

INLINE bits total_of(sum x)
{
    return (bits)_mm256_permute4x64_epi64(_mm256_hadd_epi32(x.low, x.high), 0xd8);
}

#include "bytes.h"

const x86_byte_kernels *x86_avx2_bytes(void)
{
    static const x86_byte_kernels kernels = BYTE_KERNELS(x86_avx2_small_bytes);
    return &kernels;
}

#if X86_WIDEST >= X86_AVX512
/* Without VNNI only the shortcut is wider, since every bundle waits for each set to compile. */
const x86_byte_kernels *x86_avx512_bytes(void)
{
    static const x86_byte_kernels kernels = BYTE_KERNELS(x86_avx512_small_bytes);
    return &kernels;
}
#endif

#endif
