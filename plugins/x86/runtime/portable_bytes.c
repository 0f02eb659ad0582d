/* Bytes on any processor, lane by lane. */
#include "portable.h"

#define STAGED_CELL 1
#define EACH_LANE for (int lane = 0; lane < LANES; lane++)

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
    EACH_LANE
    x[lane] = lane < count ? (uint8_t)from[lane] : 0;
    return x;
}

KERNEL void store_bytes(void *to, bits x, ptrdiff_t count)
{
    for (int lane = 0; lane < LANES && lane < count; lane++)
        ((uint8_t *)to)[lane] = (uint8_t)x[lane];
}

INLINE void store_halves(void *to, bits x)
{
    EACH_LANE((uint16_t *)to)
    [lane] = (uint16_t)x[lane];
}

INLINE bits add_pairs(bits so_far, bits a, bits b)
{
    bits lows = ((bits)((sum)a << 16) >> 16) * ((bits)((sum)b << 16) >> 16);
    return (bits)((sum)so_far + (sum)lows + (sum)((a >> 16) * (b >> 16)));
}

KERNEL bits upper_words(bits x, const int32_t *multipliers, const int32_t *even_offsets,
                        const int32_t *odd_offsets)
{
    EACH_LANE
    {
        uint64_t offset = 0;
        memcpy(&offset, (lane % 2 ? odd_offsets - 1 : even_offsets) + lane, sizeof offset);
        x[lane] = (int32_t)(((uint64_t)((int64_t)x[lane] * multipliers[lane]) + offset) >> 32);
    }
    return x;
}

INLINE bits larger_bits(bits a, bits b)
{
    return (bits)choose(a > b, (vec)a, (vec)b);
}

INLINE bits smaller_bits(bits a, bits b)
{
    return (bits)choose(a < b, (vec)a, (vec)b);
}

#include "bytes.h"

const x86_byte_kernels *x86_portable_bytes(void)
{
    return &byte_kernels;
}
