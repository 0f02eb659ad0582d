/* Bytes with VNNI, whose one instruction adds four products to each lane without saturating. */
#include "levels.h"

#if X86_WIDEST >= X86_VNNI

#define MORE_FEATURES ",avx512vnni"
#include "avx512_integers.h"

#define STAGED_CELL 1

typedef __m512i sum, factor, term;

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
    return _mm512_broadcastd_epi32(_mm_loadu_si32(from));
}

/* In assembly, since GCC 12 copies the sum before and after the intrinsic. */
INLINE sum accumulate(sum so_far, term left, factor right)
{
    __asm__("vpdpbusd %2, %1, %0" : "+v"(so_far) : "v"(left), "v"(right));
    return so_far;
}

INLINE bits total_of(sum x)
{
    return (bits)x;
}

INLINE bits add_pairs(bits so_far, bits a, bits b)
{
    __asm__("vpdpwssd %2, %1, %0" : "+v"(so_far) : "v"(a), "v"(b));
    return so_far;
}

#include "bytes.h"

const x86_byte_kernels *x86_vnni_bytes(void)
{
    static const x86_byte_kernels kernels = BYTE_KERNELS(NULL);
    return &kernels;
}

#endif
