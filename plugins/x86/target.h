/* The compiler's side of the x86 target. Each file has the operators for one kind of layer, and the
 * passes that put them in place of the core's. */
#ifndef X86_TARGET_H
#define X86_TARGET_H

#include <onncc/onncc.h>

#define X86_IN_COMPILER
#include "runtime/x86.h"

typedef onncc_value value;

#define MISFIT "its attributes do not fit its operands"

/* window.c and select.c: convolutions, products and pools */
extern const onncc_op_def window_op;
onncc_outcome claim_windows(onncc_job *job, onncc_node *node);
onncc_outcome claim_products(onncc_job *job, onncc_node *node);
onncc_outcome fuse_into_windows(onncc_job *job, onncc_node *node);

/* winograd.c */
extern const onncc_op_def tiles_op;
onncc_outcome use_winograd(onncc_job *job, onncc_node *node);

/* chain.c: element-wise operators */
extern const onncc_op_def chain_op;
onncc_outcome claim_chains(onncc_job *job, onncc_node *node);

/* rows.c: normalisations, and layers that only move data */
extern const onncc_op_def rows_op, shuffle_op, join_op;
onncc_outcome claim_rows(onncc_job *job, onncc_node *node);
/* [batch..., rows, columns] in panels of columns, at run time. */
value *pack_at_run_time(onncc_builder *b, value *matrices);

/* Made at build time from runtime/. */
extern const onncc_source runtime_sources[];

static inline const onncc_type *input_type(const onncc_node *node, size_t index)
{
    return onncc_value_type(onncc_node_input(node, index));
}

static inline const onncc_type *result_type(const onncc_node *node)
{
    return onncc_value_type(onncc_node_output(node, 0));
}

static inline onncc_ints shape_of(const onncc_type *type)
{
    return (onncc_ints){(size_t)type->rank, type->dims};
}

static inline int64_t product(const onncc_type *type, int first_axis, int end_axis)
{
    int64_t total = 1;
    for (int axis = first_axis; axis < end_axis; axis++)
        total *= type->dims[axis];
    return total;
}

static inline int64_t padded_to_panels(int64_t columns)
{
    return (columns + X86_PANEL - 1) / X86_PANEL * X86_PANEL;
}

/* The runtime takes f32 tensors that are not empty. */
static inline bool has_plain_inputs(const onncc_node *node)
{
    for (size_t i = 0; i < onncc_node_input_count(node); i++)
        if (input_type(node, i)->dtype != ONNCC_F32 ||
            onncc_type_elements(input_type(node, i)) == 0)
            return false;
    return onncc_node_input_count(node) > 0;
}

static inline bool is_claimable(const onncc_node *node)
{
    return has_plain_inputs(node) && result_type(node)->dtype == ONNCC_F32 &&
           onncc_type_elements(result_type(node)) > 0;
}

static inline const char *input_address(onncc_writer *w, const onncc_node *node, size_t index)
{
    const value *input = onncc_node_input(node, index);
    return input ? onncc_write_address(w, input) : "NULL";
}

static inline const char *result_address(onncc_writer *w, const onncc_node *node)
{
    return onncc_write_address(w, onncc_node_output(node, 0));
}

/* The outcome of a pass that tries to replace `node`. */
static inline onncc_outcome replace(onncc_node *node, value *replacement)
{
    onncc_node_replace(node, replacement);
    return replacement ? ONNCC_CHANGED : ONNCC_UNCHANGED;
}

#endif
