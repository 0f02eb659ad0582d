/* Vectors of LANES words. The file that includes this defines LANES and TARGET before it, and after
 * it the functions that are only declared here. */
#ifndef X86_VECTOR_H
#define X86_VECTOR_H

#include "levels.h"

#define KERNEL static __attribute__((noinline)) TARGET

/* Arrays of vectors stay in registers only if everything that touches them is inlined and unrolled.
 * The portable kernels are seldom run, and do without, since every bundle waits for them to
 * compile. */
#define SPECIALISES (LANES >= 8)
#if SPECIALISES
#define INLINE static inline __attribute__((always_inline)) TARGET
#define FOR_UNROLLED _Pragma("GCC unroll 32") for
#else
#define INLINE static inline
#define FOR_UNROLLED for
#endif
#define FOR_UNROLLED_BY_4 _Pragma("GCC unroll 4") for
/* Over the first `valid` of `rows`, which is a constant. */
#define FOR_VALID_ROWS(advance)                            \
    FOR_UNROLLED (int row = 0; row < rows; row++, advance) \
        if (row >= valid)                                  \
            break;                                         \
        else

#define VECTOR_BYTES (LANES * X86_WORD)
typedef float vec __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t bits __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t unsigned_bits __attribute__((vector_size(VECTOR_BYTES)));
typedef float unaligned_vec __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));

/* These take the first `count` lanes, or all if it is larger, and touch no other memory. A load
 * makes the other lanes zero. */
static TARGET vec load_some(const void *from, ptrdiff_t count);
static TARGET void store_some(void *to, vec x, ptrdiff_t count);

INLINE vec multiply_add(vec a, vec b, vec c);
INLINE vec square_root(vec x);
/* These two give `b` if either is NaN. */
INLINE vec maximum(vec a, vec b);
INLINE vec minimum(vec a, vec b);
/* NaN on either side gives NaN. */
INLINE vec larger(vec a, vec b);
INLINE vec choose_less(vec a, vec b, vec yes, vec no);

INLINE vec load(const void *from)
{
    return *(const unaligned_vec *)from;
}

INLINE void store(void *to, vec x)
{
    *(unaligned_vec *)to = x;
}

INLINE vec splat(float x)
{
    return x - (vec){0};
}

INLINE bits splat_bits(int32_t x)
{
    return x - (bits){0};
}

INLINE vec choose(bits mask, vec yes, vec no)
{
    return (vec)((mask & (bits)yes) | (~mask & (bits)no));
}

INLINE bits first_lanes(ptrdiff_t count)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (bits)load(numbers) < (int32_t)x86_min(count, LANES);
}

/* NaN stays NaN. */
INLINE vec clamp(vec x, vec min, vec max)
{
    return minimum(max, maximum(min, x));
}

#endif
