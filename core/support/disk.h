/* Writing to the disk. Nothing here allocates, so a job that runs out of memory is never half-way
 * through it. A relative path starts at the descriptor `base`, which may be AT_FDCWD. */
#ifndef CORE_SUPPORT_DISK_H
#define CORE_SUPPORT_DISK_H

#include <fcntl.h>

#include "onncc/job.h"

/* These return false with errno set. */
bool disk_write(int descriptor, const onncc_bytes *parts, size_t count);
/* There must be no such file yet. */
bool disk_create(int base, const char *path, const onncc_bytes *parts, size_t count);
/* Those that lead to `path`; with a final slash, that is `path` itself too. */
bool disk_make_parents(int base, const char *path);

/* Of the folders that lead to `path`, those that are empty. */
void disk_remove_parents(int base, const char *path);
/* The length of the first part of `path` that exists and is no real folder, or 0 if none is. */
size_t disk_find_obstacle(int base, const char *path);

#endif
