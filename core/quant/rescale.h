/* Between real scales and the multipliers and shifts of `requantise`. */
#ifndef CORE_QUANT_RESCALE_H
#define CORE_QUANT_RESCALE_H

#include "quant/constants.h"

/* Past this, f64 no longer holds every integer. */
#define MAX_WHOLE 0x1p53

enum { MAX_TERMS = 2 };
/* The inputs of requantise. */
enum { RQ_X, RQ_MULTIPLIER, RQ_OFFSET, RQ_SHIFT, RQ_Y, RQ_Y_MULTIPLIER };

typedef struct {
    value *integers;
    interval range; /* of the integers */
    value *scale;   /* an f64 constant that broadcasts, as is the offset of a sum */
} term;

typedef struct {
    int count;
    term terms[MAX_TERMS];
    value *offset;
} scaled_sum;

/* What becomes of a sum: it is rounded, moved by `zero` and clamped. */
typedef struct {
    onncc_dtype to;
    k_requantise_params params;
} narrowing;

/* That of a layer whose sums are its result. */
#define SUMS_AS_THEY_ARE ((narrowing){ONNCC_I32, {K_DOWN, 0, INT32_MIN, INT32_MAX}})

/* One set of the numbers in a sum. */
typedef struct {
    double scales[MAX_TERMS], offset;
} coefficients;

/* A sum's constants, broadcast to one shape. */
typedef struct {
    onncc_type type;
    int64_t count;
    coefficients *items;
} coefficient_table;

coefficient_table tabulate(builder *b, const scaled_sum *sum);
interval sum_range(builder *b, const scaled_sum *sum);

/* requantise with 31-bit multipliers. `*exact` is cleared if a number had to be rounded to fit.
 * NULL, without a report, if the scales are too large for it. */
value *build_rescale(builder *b, const scaled_sum *sum, narrowing how, bool *exact);
/* The most by which its sums can be off before they are rounded. */
double rescale_error(builder *b, const scaled_sum *sum);
/* Zeros of the usual type for that input of requantise, in this shape. */
value *rescale_constant(builder *b, size_t input, const onncc_type *shape);
/* From operands that are integers already. */
value *build_requantise(builder *b, onncc_values inputs, narrowing how);

narrowing narrowing_of(const onncc_node *requantise);
/* The next three are for a requantise whose numbers are single constants. Its terms are 0 and 1. */
int rescale_shift(const onncc_node *requantise);
/* What one step of a term adds to the result, and what the offset does, in the result's steps. */
double term_scale(const onncc_node *requantise, int side);
double rescale_offset(const onncc_node *requantise);
/* Whether the node only turns i8 to u8 by adding 128, or back. */
bool is_flip(const onncc_node *node);

#endif
