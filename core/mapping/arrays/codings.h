/* Choosing how an array stores a tensor that the model has as other bytes. */
#ifndef CORE_MAPPING_ARRAYS_CODINGS_H
#define CORE_MAPPING_ARRAYS_CODINGS_H

#include "onncc/platform.h"
#include "quant/sites.h"

typedef struct {
    coding code;
    interval range; /* of the new bytes */
} storage;

/* The model's own clamp and zero point, where its maker has them. */
interval stored_range(const value *x);
double stored_zero(const value *x);
/* Whether it is within that clamp even if its maker does not apply it. */
bool is_bounded(const value *x);
bool is_faint(const value *x);
/* Whether the model rounds it to so few steps that a finer rounding would be another function. */
bool is_coarse(const value *x);
/* Whether an array can give `x` with this number as 0, and still clamp it as the model does. */
bool can_align(const value *x, double zero);

interval signed_range(int bits);

/* In the first two, `aligned` makes the pivot 0. */

/* For an array's result, whose clamp then stands for the old one, unless it is coarse. */
storage storage_of_result(const value *x, double pivot, bool aligned, const onncc_arithmetic *math);
/* For an input that the host converts. It loses nothing if there is room. */
storage storage_of_input(const value *x, double pivot, bool aligned, const onncc_arithmetic *math);
/* For a term of a sum. One end of its range is at an end of the bytes'. */
storage storage_of_term(const value *x, double gain, const onncc_arithmetic *math);
/* Raises the channels that the samples show to be quiet. */
void spread_channels(onncc_job *job, const channel_survey *seen, storage *s);

bool is_as_it_was(const value *x, const storage *s);
/* The new bytes for `x`; and from those, a tensor like `x`. */
value *encode(builder *b, value *x, const storage *s);
value *decode(builder *b, value *bytes, const storage *s, const value *x);

#endif
