/* Naming the code that a job runs, for the cache's keys. The texts are the job's. */
#ifndef CORE_DRIVER_CODE_H
#define CORE_DRIVER_CODE_H

#include "onncc/job.h"

/* This library's build id, or nothing if the linker gave it none. */
const char *code_of_onncc(onncc_job *job);
/* A word for each library that came with `plugin`, which is the latest thing to have been loaded.
 */
const char *code_linked_by(onncc_job *job, const char *plugin);

#endif
