/* Running one primitive's portable kernel inside the compiler. */
#ifndef CORE_EVAL_CALL_H
#define CORE_EVAL_CALL_H

#include "ir/ir.h"

typedef void *data_source(const onncc_value *input, void *context);

/* Returns the kernel's status. */
int kernel_run(const onncc_node *node, data_source *source, void *context, void *output);

#endif
