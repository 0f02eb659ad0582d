/* The C code of a model's layers: one static function for each node that does work. */
#ifndef CORE_EMIT_LAYERS_H
#define CORE_EMIT_LAYERS_H

#include "memory/plan.h"
#include "support/text.h"

typedef struct {
    text types, functions, table;
    size_t count;       /* of the main graph's layers */
    table kernel_files; /* those of the portable kernels that are called */
} layer_code;

/* Whether the host can read the layer's result. */
bool is_observable(const onncc_node *node);

/* `runtime` is the prefix of a platform's functions. */
layer_code write_layers(onncc_job *job, const memory_plan *plan, const char *runtime);

#endif
