/* Vectors for any processor, in the compiler's own notation. With one lane, the kernels become
 * their own scalar twins. */
#ifndef X86_PORTABLE_H
#define X86_PORTABLE_H

#include <math.h>
#include <string.h>

#include "levels.h"

#if X86_WIDEST == X86_SCALAR
#define LANES 1
#else
#define LANES 4
#endif
#define TILE_ROWS 2
#define TILE_VECTORS 2
#define HAS_MASKS 0
#define HAS_SCALING 0
#define TARGET

#include "vector.h"

KERNEL vec load_some(const void *from, ptrdiff_t count)
{
    vec x = {0};
    if (count >= LANES)
        return load(from);
    memcpy(&x, from, (size_t)count * X86_WORD);
    return x;
}

KERNEL void store_some(void *to, vec x, ptrdiff_t count)
{
    if (count >= LANES)
        store(to, x);
    else
        memcpy(to, &x, (size_t)count * X86_WORD);
}

INLINE vec multiply_add(vec a, vec b, vec c)
{
    return a * b + c;
}

INLINE vec square_root(vec x)
{
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = sqrtf(x[lane]);
    return x;
}

INLINE vec choose_less(vec a, vec b, vec yes, vec no)
{
    return choose(a < b, yes, no);
}

INLINE vec maximum(vec a, vec b)
{
    return choose_less(b, a, a, b);
}

INLINE vec minimum(vec a, vec b)
{
    return choose_less(a, b, a, b);
}

INLINE vec larger(vec a, vec b)
{
    return choose((a > b) | (a != a), a, b); /* NOLINT(misc-redundant-expression) */
}

#endif
