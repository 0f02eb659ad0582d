/* The shape rules of the op table. Each returns NULL, or what is wrong with the node. A rule checks
 * everything that the operator's kernel relies on. */
#ifndef CORE_IR_SHAPES_H
#define CORE_IR_SHAPES_H

#include "onncc/ir.h"

typedef const char *shape_rule(const onncc_node *node, onncc_type *result);

shape_rule shape_same, shape_real, shape_integer, shape_compare, shape_select, shape_cast;
shape_rule shape_bitcast, shape_reduce, shape_over_mask, shape_arg_reduce, shape_sort;
/* In moving_shapes.c. */
shape_rule shape_reshape, shape_view, shape_transpose, shape_slice, shape_broadcast, shape_pad;
shape_rule shape_along_axis, shape_concat, shape_insert, shape_gather, shape_scatter,
    shape_resample;
/* In window_shapes.c. */
shape_rule shape_matmul, shape_conv, shape_conv_transpose, shape_pool, shape_sum_pool;
shape_rule shape_channel_squares, shape_suppress, shape_roi;
/* In quantised_shapes.c. */
shape_rule shape_quantise, shape_dequantise, shape_requantise, shape_round_to, shape_lookup,
    shape_integer_softmax;
shape_rule shape_packed_conv;
int64_t macs_packed_conv(const onncc_node *node);
size_t scratch_packed_conv(const onncc_node *node);

/* Checks arity and attributes' names, then applies the node's shape rule. */
const char *node_infer(const onncc_node *node, onncc_type *result);

/* Checks an if or a loop against its subgraphs, and gives the type of each output. */
const char *control_infer(const onncc_node *node, onncc_type *results);

#endif
