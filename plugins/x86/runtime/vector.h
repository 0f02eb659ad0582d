/* Vectors of LANES floats. The file that includes this defines LANES, TILE_ROWS and TARGET before
 * it, and the four functions that are only declared here after it. */
#ifndef X86_VECTOR_H
#define X86_VECTOR_H

#include <stddef.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline)) TARGET
/* Arrays of vectors stay in registers only if the loops over them are unrolled. */
#define FOR_UNROLLED _Pragma("GCC unroll 16") for
#define FOR_UNROLLED_TWICE _Pragma("GCC unroll 2") for

typedef float vec __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t bits __attribute__((vector_size(LANES * sizeof(float))));
typedef float unaligned_vec
    __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));

INLINE vec multiply_add(vec a, vec b, vec c);
/* NaN stays NaN. */
INLINE vec clamp(vec x, vec min, vec max);
INLINE vec square_root(vec x);
/* The other lanes are zero, and their memory is not touched. */
INLINE vec load_some(const float *from, ptrdiff_t count);

INLINE vec splat(float x)
{
    return x - (vec){0};
}

INLINE vec choose(bits mask, vec yes, vec no)
{
    return (vec)((mask & (bits)yes) | (~mask & (bits)no));
}

INLINE bits first_lanes(ptrdiff_t count)
{
    bits lanes;
    FOR_UNROLLED (int lane = 0; lane < LANES; lane++)
        lanes[lane] = lane;
    return lanes < (int32_t)(count < LANES ? count : LANES);
}

/* These two take the first `count` lanes, or all if it is larger. */
INLINE vec load(const float *from, ptrdiff_t count)
{
    if (count >= LANES)
        return *(const unaligned_vec *)from;
    return load_some(from, count);
}

static __attribute__((noinline)) TARGET void store_some(float *to, vec x, ptrdiff_t count)
{
    for (ptrdiff_t lane = 0; lane < count; lane++)
        to[lane] = x[lane];
}

INLINE void store(float *to, vec x, ptrdiff_t count)
{
    if (count >= LANES)
        *(unaligned_vec *)to = x;
    else
        store_some(to, x, count);
}

/* NaN on either side gives NaN. */
INLINE vec larger(vec a, vec b)
{
    return choose((a > b) | (a != a), a, b); /* NOLINT(misc-redundant-expression) */
}

#endif
