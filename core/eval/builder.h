/* The core's side of the builder (onncc/build.h). It lives here because it folds constants. */
#ifndef CORE_EVAL_BUILDER_H
#define CORE_EVAL_BUILDER_H

#include "ir/shorthand.h"

/* The operator and attributes of `node`, on other inputs. The node must have one result. */
value *rebuild(builder *b, const onncc_node *node, onncc_values inputs);

/* An if or a loop, whose attributes hold finished subgraphs. NULL after reporting. */
onncc_node *build_control(builder *b, const char *name, onncc_values inputs,
                          const attribute *attributes, size_t attribute_count);

#endif
