/* What the files of shape rules share. Like a rule, a check returns NULL or what is wrong. */
#ifndef CORE_IR_SHAPE_CHECKS_H
#define CORE_IR_SHAPE_CHECKS_H

#include "ir/ir.h"
#include "ir/shapes.h"

#define WRONG(node, ...) onncc_format(onncc_node_job(node), __VA_ARGS__)

/* The types of two inputs, followed by `how`. */
const char *mismatch(const onncc_node *node, size_t a, size_t b, const char *how);
/* Of the inputs from `first` on. */
const char *same_dtype(const onncc_node *node, size_t first);
/* That the attribute has `count` items, each from `min` to `max`. */
const char *check_list(const onncc_node *node, const char *name, int count, int64_t min,
                       int64_t max);
/* The number of inputs, that each has a type, and the attributes' names. */
const char *check_signature(const onncc_node *node);

static inline int axis_of(const onncc_node *node)
{
    return (int)onncc_node_int(node, "axis", 0);
}

static inline bool is_single(const onncc_type *type, onncc_dtype dtype)
{
    return type->dtype == dtype && onncc_type_elements(type) == 1;
}

#endif
