/* A tensor as strides over the tensor that its elements come from, so that a layer can read it
 * there and the transposes and slices between the two are never run. A view is plain
 * data in the caller's hands, and nothing here keeps a pointer. */
#ifndef ONNCC_VIEW_H
#define ONNCC_VIEW_H

#include "onncc/ir.h"

typedef struct onncc_view {
    onncc_value *base;
    int64_t offset;
    int rank;
    int64_t dims[ONNCC_MAX_RANK], strides[ONNCC_MAX_RANK];
    double scale;   /* what the elements are multiplied by on the way */
    bool is_shared; /* something else reads a tensor on the way, or the base */
} onncc_view;

typedef struct onncc_tracer {
    bool takes_scales;
    /* If set, the trace stops at `original`, and finds this view there. */
    const onncc_value *original;
    const onncc_view *substitute;
} onncc_tracer;

/* Dense, with no base. */
onncc_view onncc_view_of_type(const onncc_type *type);
onncc_view onncc_view_dense(onncc_value *x);
onncc_view onncc_view_trace(onncc_value *x, onncc_tracer how);
/* A transpose, slice, broadcast or view, or a gather of one constant index. */
bool onncc_node_is_view(const onncc_node *node);
/* The operand that a product or quotient scales by an ordinary constant, or NULL. */
onncc_value *onncc_node_scaled_operand(const onncc_node *node, double *scale);

/* False, with the view unchanged, if strides cannot express the result. */
bool onncc_view_reshape(onncc_view *v, onncc_ints shape);
void onncc_view_broadcast(onncc_view *v, onncc_ints shape);

/* For views of one shape: drops those of the first `axes` that have length 1, and merges neighbours
 * that are one run in every view. Returns how many of them are left. */
int onncc_views_collapse(onncc_view *views, size_t count, int axes);

#endif
