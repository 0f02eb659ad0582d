/* X86_WIDEST limits the kernels that are built and chosen, to one of the five levels below.
 *
 * Kernels include this and not state.h. Their text is then the same at each level that has them,
 * and a compiler cache builds them once. */
#ifndef X86_LEVELS_H
#define X86_LEVELS_H

#include "kernel_sets.h"

#define X86_SCALAR 1
#define X86_PORTABLE 2
#define X86_AVX2 3
#define X86_AVX512 4
#define X86_VNNI 5

#if !defined(X86_WIDEST) && defined(__x86_64__)
#define X86_WIDEST X86_VNNI
#elif !defined(X86_WIDEST)
#define X86_WIDEST X86_PORTABLE
#endif

#endif
