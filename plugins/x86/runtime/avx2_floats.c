#include "levels.h"

#if X86_WIDEST >= X86_AVX2

#include "avx2.h"

#include "floats.h"

const x86_float_kernels *x86_avx2_floats(void)
{
    return &float_kernels;
}

#endif
