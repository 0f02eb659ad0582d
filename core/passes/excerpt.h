/* For a pass that needs the numbers in some tensors. An excerpt is a copy of the main graph that
 * returns those tensors, in primitives alone, so the interpreter can run it and the graph stays as
 * it is. */
#ifndef CORE_PASSES_EXCERPT_H
#define CORE_PASSES_EXCERPT_H

#include "ir/ir.h"

/* Makes the excerpt the module's graph. Returns the original, or NULL after reporting. */
onncc_graph *excerpt_start(onncc_job *job, onncc_values tensors);
/* Puts the original back. */
void excerpt_finish(onncc_job *job, onncc_graph *original);

#endif
