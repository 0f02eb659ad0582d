/* The bodies of the composite operators, for when no target claims them. */
#ifndef CORE_IR_COMPOSITES_H
#define CORE_IR_COMPOSITES_H

#include "onncc/build.h"

typedef onncc_value *composite_body(onncc_builder *b, const onncc_node *node);

composite_body expand_transpose, expand_slice, expand_broadcast;
composite_body expand_clamp, expand_leaky_relu, expand_sigmoid, expand_hard_sigmoid;
composite_body expand_softplus, expand_gelu, expand_gelu_tanh, expand_quantise, expand_dequantise;
composite_body expand_reduce_mean, expand_softmax, expand_log_softmax, expand_standardise;
composite_body expand_prelu, expand_lrn;

#endif
