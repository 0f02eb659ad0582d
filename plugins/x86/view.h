/* A tensor as strides over the tensor that its elements come from, so that a layer can read it
 * there and the transposes and slices between the two are never run. */
#ifndef X86_VIEW_H
#define X86_VIEW_H

#include "target.h"

typedef struct {
    value *base;
    int64_t offset;
    int rank;
    int64_t dims[ONNCC_MAX_RANK], strides[ONNCC_MAX_RANK];
    double scale;   /* what the elements are multiplied by on the way */
    bool is_shared; /* something else reads a tensor on the way, or the base */
} view;

typedef struct {
    bool takes_scales;
    /* If set, the trace stops at `original`, and finds this view there. */
    const value *original;
    const view *substitute;
} tracer;

/* Dense, with no base. */
view view_of_type(const onncc_type *type);
view dense_view(value *x);
view trace_view(value *x, tracer how);
bool is_view_op(const onncc_node *node);
/* The operand that a product or quotient scales by an ordinary constant, or NULL. */
value *scaled_operand(const onncc_node *node, double *scale);

/* False, with the view unchanged, if strides cannot express the result. */
bool reshape_view(view *v, onncc_ints shape);
void broadcast_view(view *v, onncc_ints shape);
void transpose_view(view *v, onncc_ints order);

/* For views of one shape: drops those of the first `axes` that have length 1, and merges neighbours
 * that are one run in every view. Returns how many of them are left. */
int collapse_views(view *views, size_t count, int axes);

/* Builds an x86.copy. `whole` may be NULL, and then the rest of the result is undefined. */
value *build_copy(onncc_builder *b, onncc_job *job, view from, view to, value *whole,
                  const onncc_type *result);

#endif
