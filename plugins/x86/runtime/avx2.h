/* Vectors for AVX2 with FMA. Only the files that include this use those instructions, and they need
 * no compiler flag. A tile of 6 rows by 2 vectors takes 12 of the 16 registers. */
#ifndef X86_AVX2_H
#define X86_AVX2_H

#include <immintrin.h>

#define LANES 8
#define TILE_ROWS 6
#ifndef TILE_VECTORS
#define TILE_VECTORS 2
#endif
#define HAS_MASKS 0
#define HAS_SCALING 0
#define TARGET __attribute__((target("avx2,fma")))

#include "vector.h"

INLINE vec load_some(const void *from, ptrdiff_t count)
{
    return __builtin_expect(count >= LANES, 1)
               ? load(from)
               : (vec)_mm256_maskload_ps(from, (__m256i)first_lanes(count));
}

INLINE void store_some(void *to, vec x, ptrdiff_t count)
{
    if (__builtin_expect(count >= LANES, 1))
        store(to, x);
    else
        _mm256_maskstore_ps(to, (__m256i)first_lanes(count), x);
}

INLINE vec multiply_add(vec a, vec b, vec c)
{
    return _mm256_fmadd_ps(a, b, c);
}

INLINE vec square_root(vec x)
{
    return _mm256_sqrt_ps(x);
}

INLINE vec maximum(vec a, vec b)
{
    return _mm256_max_ps(a, b);
}

INLINE vec minimum(vec a, vec b)
{
    return _mm256_min_ps(a, b);
}

/* All ones is a NaN. */
INLINE vec larger(vec a, vec b)
{
    return _mm256_or_ps(_mm256_max_ps(a, b), _mm256_cmp_ps(a, a, _CMP_UNORD_Q));
}

INLINE vec choose_less(vec a, vec b, vec yes, vec no)
{
    return _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

#endif
