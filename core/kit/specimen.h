/* The models that the conformance kit compiles, as IR text. Their parts stand side by side, each
 * with inputs and an output of its own, so that one bundle tries many.
 *
 * For a pattern, the parts are a layer of each style. With none wanted, they are layers of every
 * kind, and a small network. */
#ifndef CORE_KIT_SPECIMEN_H
#define CORE_KIT_SPECIMEN_H

#include "kit/shapes.h"

size_t specimen_part_count(const shape_source *source);
/* A part is the same whichever others stand beside it. */
const char *specimen_text(onncc_job *job, shape_source source, bool in_bytes, size_t first,
                          size_t count);

#endif
