/* A recipe is a node outside any graph: an operator and attributes, for `rebuild` to put on inputs.
 */
#ifndef CORE_PASSES_RECIPE_H
#define CORE_PASSES_RECIPE_H

#include "eval/builder.h"

/* That of `node`, without the attributes whose space-separated names are `left_out`. */
onncc_node recipe_without(const onncc_node *node, const char *left_out);
void recipe_add_int(onncc_job *job, onncc_node *recipe, const char *name, int64_t number);

#endif
