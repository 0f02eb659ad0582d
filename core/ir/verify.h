/* The verifier, which runs after every pass that changes the IR. */
#ifndef CORE_IR_VERIFY_H
#define CORE_IR_VERIFY_H

#include "onncc/job.h"

/* Checks that each value is defined before its uses and that each typed node obeys its shape rule.
 * Reports the first fault as `kind`, with `context` in front of the cause. */
bool module_verify(onncc_job *job, const onncc_diagnostic *kind, const char *context);

#endif
