/* The file service. Every read is hashed, so a job knows exactly what it depended on. Writes are
 * collected in memory until the job has succeeded; emit/folder.h puts them on disk. */
#ifndef CORE_SUPPORT_FILES_H
#define CORE_SUPPORT_FILES_H

#include <jansson.h>

#include "support/memory.h"
#include "support/table.h"

/* Protobuf's own limit. */
#define MAX_FILE_BYTES ((size_t)INT32_MAX)

typedef struct {
    char hex[65];
} sha256;

typedef struct {
    const char *path;
    int64_t offset;
    size_t size;
    sha256 hash;
} file_read_record;

typedef struct {
    const char *name; /* relative to the bundle */
    VECTOR(onncc_bytes) parts;
} output_file;

typedef struct {
    VECTOR(file_read_record) reads;
    VECTOR(output_file *) outputs;
    table outputs_by_name;
} job_files;

sha256 sha256_of(const onncc_bytes *parts, size_t count);
/* Leaves `hash` alone if reading fails. */
void sha256_of_descriptor(int descriptor, sha256 *hash);

/* These report and return NULL on failure. */
blob *file_read_whole(onncc_job *job, const char *path);
blob *file_read_range(onncc_job *job, const char *path, int64_t offset, size_t size);
/* The path of `location`, which the file `owner` names relative to its own folder. Refuses one that
 * leaves that folder, by ".." or by link. */
const char *file_beside(onncc_job *job, const char *owner, const char *location);

typedef VECTOR(const char *) file_names;

/* In the order of their bytes, with numbers by value, and without hidden files. The listing counts
 * among the job's reads. Empty if the folder cannot be read. */
file_names file_list_folder(onncc_job *job, const char *path);
bool file_is_folder(onncc_job *job, const char *path);
bool file_exists(onncc_job *job, const char *path);
/* Relative, with no empty, "." or ".." part. */
bool file_name_is_plain(const char *name);
json_t *file_reads_to_json(onncc_job *job);

#endif
