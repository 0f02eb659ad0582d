/* Vectors for AVX-512. Only the files that include this use those instructions, and they need no
 * compiler flag. A tile of 6 rows by 4 vectors takes 24 of the 32 registers. */
#ifndef X86_AVX512_H
#define X86_AVX512_H

#include <immintrin.h>

#define LANES 16
#define TILE_ROWS 6
#define TILE_VECTORS 4
#define HAS_MASKS 1
#define HAS_SCALING 1
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,fma,bmi2" MORE_FEATURES)))

#include "vector.h"

INLINE __mmask16 mask_of(ptrdiff_t count)
{
    return (__mmask16)((1U << x86_min(count, LANES)) - 1);
}

INLINE vec load_some(const void *from, ptrdiff_t count)
{
    return _mm512_maskz_loadu_ps(mask_of(count), from);
}

INLINE void store_some(void *to, vec x, ptrdiff_t count)
{
    _mm512_mask_storeu_ps(to, mask_of(count), x);
}

INLINE vec multiply_add(vec a, vec b, vec c)
{
    return _mm512_fmadd_ps(a, b, c);
}

INLINE vec square_root(vec x)
{
    return _mm512_sqrt_ps(x);
}

INLINE vec maximum(vec a, vec b)
{
    return _mm512_max_ps(a, b);
}

INLINE vec minimum(vec a, vec b)
{
    return _mm512_min_ps(a, b);
}

INLINE vec larger(vec a, vec b)
{
    return _mm512_mask_max_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b);
}

INLINE vec choose_less(vec a, vec b, vec yes, vec no)
{
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), no, yes);
}

/* What is left of x past the nearest whole number; 0 for the infinities. */
INLINE vec fraction_of(vec x)
{
    return _mm512_reduce_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

/* x * 2^whole, or 0 where that would be subnormal and so slow to compute with. */
INLINE vec scaled_by(vec x, vec whole)
{
    return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(whole, splat(-125), _CMP_NLT_UQ), x, whole);
}

#endif
