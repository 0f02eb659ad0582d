/* Putting a job's files on disk: all of them or none, and never over a user's own. */
#ifndef CORE_EMIT_FOLDER_H
#define CORE_EMIT_FOLDER_H

#include "onncc/job.h"

/* These list the files that onncc wrote in a folder, in the format of sha256sum. There is one for
 * each kind of job, so that a run's results and a bundle can share a folder. */
#define BUNDLE_MANIFEST ".onncc-files"
#define RESULTS_MANIFEST ".onncc-results"

/* Replaces the files that `manifest` lists there and nobody has changed since. False after
 * reporting, and then the folder is as it was, unless the report says otherwise. */
bool folder_commit(onncc_job *job, const char *folder, const char *manifest);

#endif
