/* From graph IR to compute IR. */
#ifndef CORE_IMPORT_LEGALISE_H
#define CORE_IMPORT_LEGALISE_H

#include "support/text.h"

/* Binds the inputs, then replaces the module's graph. Reports every blocker. */
bool legalise(onncc_job *job);

/* The names of the ONNX operators that have a rule, in order. */
json_t *legalisable_operators(void);

#endif
