/* --pattern: trying one pattern on layers that a cheaper one would take. */
#ifndef CORE_MAPPING_FAVOUR_H
#define CORE_MAPPING_FAVOUR_H

#include "mapping/platform.h"

/* MODULE/PATTERN */
const char *offer_name(onncc_job *job, offer by);
/* If the request names a pattern, withdraws the others of its kind. Reports an unknown one. */
void favour_pattern(onncc_job *job);

#endif
