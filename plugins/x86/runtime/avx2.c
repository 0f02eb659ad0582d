/* The kernel templates for AVX2 with FMA. Only this file uses those instructions, and it needs no
 * compiler flag for them. A tile of 6 pixels by 16 channels takes 12 of the 16 registers. */
#include "state.h"

#ifdef X86_HAS_AVX2

#include <immintrin.h>

#define LANES 8
#define TILE_ROWS 6
#define TARGET __attribute__((target("avx2,fma")))

#include "vector.h"

INLINE vec multiply_add(vec a, vec b, vec c)
{
    return _mm256_fmadd_ps(a, b, c);
}

INLINE vec clamp(vec x, vec min, vec max)
{
    return _mm256_min_ps(max, _mm256_max_ps(min, x));
}

INLINE vec square_root(vec x)
{
    return _mm256_sqrt_ps(x);
}

INLINE vec load_some(const float *from, ptrdiff_t count)
{
    return _mm256_maskload_ps(from, (__m256i)first_lanes(count));
}

#include "kernel_set.h"

const x86_kernels *x86_avx2_kernels(void)
{
    return &kernel_set;
}

#endif
