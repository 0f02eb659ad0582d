/* Bytes on any processor, lane by lane. */
#include "portable.h"

#define STAGED_CELL 1

typedef unsigned_bits sum, factor;
typedef const uint8_t *term;

INLINE sum start_sum(const int32_t *biases)
{
    return (sum)load(biases);
}

INLINE factor load_factor(const char *from)
{
    return (factor)load(from);
}

INLINE term load_term(const char *from)
{
    return (term)from;
}

INLINE sum accumulate(sum so_far, term left, factor right)
{
    FOR_UNROLLED (int i = 0; i < X86_WORD; i++)
        so_far += (sum)((bits)(right << (24 - 8 * i)) >> 24) * left[i];
    return so_far;
}

INLINE bits total_of(sum x)
{
    return (bits)x;
}

INLINE bits load_bytes(const char *from, ptrdiff_t count)
{
    bits x = {0};
    for (int lane = 0; lane < LANES && lane < count; lane++)
        x[lane] = (uint8_t)from[lane];
    return x;
}

KERNEL void store_narrowed(void *to, const x86_narrowing *n, const bits *x, ptrdiff_t count)
{
    for (ptrdiff_t i = 0; i < count; i++)
        ((uint8_t *)to)[i] =
            (uint8_t)(x86_min(x86_max(x[i / LANES][i % LANES], n->min), n->max) + n->zero);
}

INLINE bits add_pairs(bits so_far, bits a, bits b)
{
    bits lows = ((bits)((sum)a << 16) >> 16) * ((bits)((sum)b << 16) >> 16);
    return (bits)((sum)so_far + (sum)lows + (sum)((a >> 16) * (b >> 16)));
}

KERNEL bits upper_words(bits x, bits multipliers, bits lows, bits highs)
{
    for (int lane = 0; lane < LANES; lane++) {
        uint64_t offset = (uint64_t)highs[lane] << 32 | (uint32_t)lows[lane];
        x[lane] = (int32_t)(((uint64_t)((int64_t)x[lane] * multipliers[lane]) + offset) >> 32);
    }
    return x;
}

INLINE bits larger_bits(bits a, bits b)
{
    return (bits)choose(a > b, (vec)a, (vec)b);
}

#include "bytes.h"

const x86_byte_kernels *x86_portable_bytes(void)
{
    static const x86_byte_kernels kernels = BYTE_KERNELS(NULL);
    return &kernels;
}
