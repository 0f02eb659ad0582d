/* Small bytes with AVX2. */
#include "levels.h"

#if X86_WIDEST >= X86_AVX2

#include "avx2_integers.h"

#define SHORTCUT x86_avx2_small_bytes
#define SPARE_OPERAND "m"

INLINE unsigned positive_lanes(bits x)
{
    return (unsigned)_mm256_movemask_ps((vec)(x > 0));
}

#include "small_bytes.h"

#endif
