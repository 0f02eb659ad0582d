/* A bundle as a host keeps and carries it: the contents of its files back to back, from the start
 * of the descriptor `archive`, and a list `files[] {name, bytes, sha256}`. The method `install`
 * turns that into a folder again. */
#ifndef CORE_DRIVER_ARCHIVE_H
#define CORE_DRIVER_ARCHIVE_H

#include <jansson.h>

#include "onncc/job.h"

/* Writes the job's first `count` files. Sets `files` in the result, or else `archive_error`. */
void archive_write(onncc_job *job, size_t count, json_t *result);

#endif
