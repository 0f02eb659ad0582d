/* How much work a node is. */
#ifndef CORE_IR_EFFORT_H
#define CORE_IR_EFFORT_H

#include "onncc/ir.h"

int64_t macs_matmul(const onncc_node *node);
int64_t macs_conv(const onncc_node *node);
int64_t macs_conv_transpose(const onncc_node *node);

/* About how often the innermost loop of a primitive's kernel can run, whatever the data. */
double node_steps(const onncc_node *node);

#endif
