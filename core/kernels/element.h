/* Elements of any type. Kernels widen them to double or to 64 bits, compute, and narrow again, so
 * that each function exists twice and not once for each type. */
#ifndef K_ELEMENT_H
#define K_ELEMENT_H

#include "integer.h"

#define K_BLOCK 64

/* The member in use is the one that the tensor's kind names. */
typedef union {
    double real;
    int64_t integer;
    uint64_t natural;
} k_number;

RUNTIME_API int k_dtype_bits(k_dtype dtype);
RUNTIME_API k_kind k_dtype_kind(k_dtype dtype);

RUNTIME_API void k_load(const k_tensor *tensor, k_run run, k_number *numbers);
/* Reals round to the nearest even; integers wrap. */
RUNTIME_API void k_store(const k_tensor *tensor, k_run run, const k_number *numbers);
/* Reals truncate, and saturate at 64 bits; NaN becomes zero. */
RUNTIME_API k_number k_convert(k_number number, k_kind from, k_dtype to);
RUNTIME_API double k_get_real(const k_tensor *tensor, int64_t offset);
RUNTIME_API void k_set_real(const k_tensor *tensor, int64_t offset, double real);

/* left = function(left, right), for all but K_SELECT and K_CAST. Comparisons give `natural`. */
RUNTIME_API void k_apply(k_function function, k_kind kind, int64_t count, k_number *left,
                         const k_number *right);

static inline k_number k_get(const k_tensor *tensor, int64_t offset)
{
    k_number number;
    k_load(tensor, (k_run){offset, 1, 1}, &number);
    return number;
}

static inline void k_set(const k_tensor *tensor, int64_t offset, k_number number)
{
    k_store(tensor, (k_run){offset, 1, 1}, &number);
}

#endif
