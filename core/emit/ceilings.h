/* The budgets that shape nothing, and are only held against the finished report. */
#ifndef CORE_EMIT_CEILINGS_H
#define CORE_EMIT_CEILINGS_H

#include <jansson.h>

#include "onncc/job.h"
#include "support/text.h"

/* False after reporting each of the request's `ceilings` that is exceeded or cannot be checked. */
bool check_ceilings(onncc_job *job, const json_t *report);
/* Adds each name that --budget knows them by, after a comma. */
void list_ceilings(text *names);

#endif
