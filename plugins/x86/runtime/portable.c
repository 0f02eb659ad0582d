/* The kernel templates for any processor, in the compiler's own four-lane vectors. */
#include <math.h>

#include "state.h"

#define LANES 4
#define TILE_ROWS 2
#define TARGET

#include "vector.h"

INLINE vec multiply_add(vec a, vec b, vec c)
{
    return a * b + c;
}

INLINE vec clamp(vec x, vec min, vec max)
{
    x = choose(x < min, min, x);
    return choose(x > max, max, x);
}

INLINE vec square_root(vec x)
{
    return (vec){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
}

INLINE vec load_some(const float *from, ptrdiff_t count)
{
    vec x = {0};
    for (ptrdiff_t lane = 0; lane < count; lane++)
        x[lane] = from[lane];
    return x;
}

#include "kernel_set.h"

const x86_kernels *x86_portable_kernels(void)
{
    return &kernel_set;
}
