/* The loop nests of matrix products and convolutions. Each is built around one typed step, which
 * its caller supplies: add a multiple of one row to another. */
#ifndef K_PRODUCT_H
#define K_PRODUCT_H

#include "kernels.h"

/* to[i * to_stride] += factors[factor] * rows[from + i * from_stride] */
typedef struct {
    const k_tensor *factors, *rows;
    int64_t factor_zero, row_zero; /* subtracted first, from integers */
    void *to;
    int64_t factor, from, count, to_stride, from_stride;
} k_row_step;

typedef void k_add_row(const k_row_step *step);

RUNTIME_API void k_multiply(const k_call *call, k_add_row *add_row);
RUNTIME_API void k_fill_with_bias(const k_call *call);
RUNTIME_API void k_convolve(const k_call *call, k_add_row *add_row);

/* For defining a k_add_row. Rows go by fours, which vectorise at -O2. */
#define K_ADD_ROW(sum, element, multiple, term)                                    \
    do {                                                                           \
        typedef sum sum_type;                                                      \
        sum_type *restrict to = step->to;                                          \
        const element *restrict from = step->rows->data;                           \
        const sum_type factor = (multiple);                                        \
        const int64_t count = step->count;                                         \
        int64_t i = 0;                                                             \
        from += step->from;                                                        \
        if (step->to_stride == 1 && step->from_stride == 1)                        \
            for (; i + 4 <= count; i += 4)                                         \
                for (int j = 0; j < 4; j++)                                        \
                    to[i + j] += factor * term(from[i + j]);                       \
        for (; i < count; i++)                                                     \
            to[i * step->to_stride] += factor * term(from[i * step->from_stride]); \
    } while (0)

#endif
