#include "levels.h"

#if X86_WIDEST >= X86_AVX512

#define MORE_FEATURES ""
#include "avx512.h"

#include "floats.h"

const x86_float_kernels *x86_avx512_floats(void)
{
    return &float_kernels;
}

#endif
