#include "portable.h"

#include "floats.h"

const x86_float_kernels *x86_portable_floats(void)
{
    return &float_kernels;
}
