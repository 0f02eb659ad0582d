/* Small bytes with AVX-512, on a processor that has no VNNI. */
#include "levels.h"

#if X86_WIDEST >= X86_AVX512

#define MORE_FEATURES ""
#include "avx512_integers.h"

#define SHORTCUT x86_avx512_small_bytes
#define SPARE_OPERAND "v"

INLINE unsigned positive_lanes(bits x)
{
    return _mm512_cmpgt_epi32_mask((__m512i)x, _mm512_setzero_si512());
}

INLINE bits add_pairs(bits so_far, bits a, bits b)
{
    return (bits)_mm512_add_epi32((__m512i)so_far, _mm512_madd_epi16((__m512i)a, (__m512i)b));
}

#include "small_bytes.h"

#endif
