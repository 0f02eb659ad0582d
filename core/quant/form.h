/* Forms: what a tensor is in terms of integers.
 *
 * Every quantised dialect scales, shifts and clamps integers, and differs only in the operators
 * that it spells this with. So none is matched as a pattern. Each operator is applied to the form
 * of its input instead, and integer code is built when a form is rounded or multiplied out. */
#ifndef CORE_QUANT_FORM_H
#define CORE_QUANT_FORM_H

#include "quant/dialect.h"
#include "quant/rescale.h"

/* How far the model's own floats are from a form. LAST_BIT is one division, correctly rounded,
 * which cannot carry a number across a whole or a half. */
typedef enum { NO_ERROR, LAST_BIT, ANY_ERROR } float_error;

/* source.c sets these for each node's form. */
typedef struct {
    dialect dialect;
    float_error error;
    double denominator; /* the form times this is whole; 0 if that is not known of any number */
} source_traits;

/* clamp(sum, bounds). The integers of the terms broadcast to the tensor's shape. */
typedef struct form {
    scaled_sum sum;
    interval bounds;
    /* It comes from an integer product, so its tensor must be computed from it. Otherwise the
     * model's own operators stay, unless a product or a quantisation reads the form. */
    bool binding;
    bool exact; /* no multiplier has been rounded on the way */
    source_traits source;
    /* Set if the integers are these divided, until the form changes. */
    const struct form *dividend;
    double divisor;
} form;

/* Every function that returns a form passes NULL through, and returns NULL if there is none. */

const form *form_of_integers(builder *b, value *integers, interval range);
/* The same, for integers that are computed from `source`, and bind if it does. */
form *form_derived(builder *b, const form *source, value *integers, interval range);
/* A copy to change. */
form *form_copy(builder *b, const form *f);
/* Of other integers, with the same scale, offset and bounds. */
const form *form_with_integers(builder *b, const form *f, value *integers);

/* `amounts` is a finite constant. */
const form *form_scaled(builder *b, const form *f, const char *mul_or_div, value *amounts);
const form *form_moved(builder *b, const form *f, value *amounts);
const form *form_sum(builder *b, const form *left, const form *right);
const form *form_clamped(builder *b, const form *f, interval bounds);
/* Builds a requantise. With `how.to` untyped it takes the narrowest type, and does not clamp. */
const form *form_rounded(builder *b, const form *f, narrowing how);
/* The same number as one term with no bounds, if that loses nothing. */
const form *form_settled(builder *b, const form *f);

bool form_is_bounded(const form *f);
bool form_is_whole(const form *f);
/* The integers themselves. */
bool form_is_plain(const form *f);
interval form_range(builder *b, const form *f);
/* For a settled form: the integer that stands for zero, if there is one for the whole tensor. */
bool form_zero(builder *b, const form *f, int64_t *zero);

/* The tensor that the form describes, or NULL. */
value *form_realised(builder *b, const form *f, onncc_dtype dtype);

/* divide.c. The first truncates, exactly. The second makes one requantise of that and a clamp. */
const form *form_divided(builder *b, const form *f, value *divisors);
const form *form_of_clamped_quotient(builder *b, const form *quotient, interval bounds);
/* Rounds as the model's Floor, Round or Cast does, exactly or not at all. */
const form *form_made_whole(builder *b, const form *f, int64_t rounding);

/* product.c: conv, conv_transpose and matmul. An operand with no form may be a whole constant. */
const form *form_of_product(builder *b, const onncc_node *node, const form *const *operands);

/* layout.c. Each takes the form, or NULL, of every input of the node. */

/* For operators that move the elements of their first input, or pick the largest. */
const form *form_rearranged(builder *b, const onncc_node *node, const form *const *in);
const form *form_padded(builder *b, const onncc_node *node, const form *const *in);
const form *form_joined(builder *b, const onncc_node *node, const form *const *parts);
/* For avg_pool, and reductions to a sum, a mean or the largest. */
const form *form_pooled(builder *b, const onncc_node *node, const form *const *in);
const form *form_of_softmax(builder *b, const onncc_node *node, const form *const *in);

#endif
