/* Where a bundle's API calls its target's runtime: to open and close it, load it, wait for it and
 * read its clock. */
#ifndef CORE_EMIT_HOOKS_H
#define CORE_EMIT_HOOKS_H

#include "memory/plan.h"
#include "onncc/emit.h"

/* Sets the keys for those places in the templates. `runtime` may be NULL. */
void describe_hooks(onncc_job *job, const memory_plan *plan, const onncc_runtime *runtime,
                    table *keys);

#endif
