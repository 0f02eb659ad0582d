/* The file service. Every read is hashed and recorded as a fact, so a job knows exactly what it
 * depended on. Writes are collected in memory until the job has succeeded; emit/folder.h puts them
 * on disk. */
#ifndef CORE_SUPPORT_FILES_H
#define CORE_SUPPORT_FILES_H

#include "support/facts.h"
#include "support/memory.h"
#include "support/table.h"

/* Protobuf's own limit. */
#define MAX_FILE_BYTES ((size_t)INT32_MAX)
/* As a size. */
#define WHOLE_FILE SIZE_MAX

typedef struct {
    char hex[65];
} sha256;

typedef struct {
    const char *name; /* relative to the bundle */
    VECTOR(onncc_bytes) parts;
    sha256 hash; /* empty until output_hash is called */
} output_file;

typedef struct {
    VECTOR(fact) facts;
    size_t importers_facts; /* how many of them were learned in reading the model */
    table answers;          /* question -> its latest answer */
    bool asks_once;
    VECTOR(output_file *) outputs;
    table outputs_by_name;
} job_files;

sha256 sha256_of(const onncc_bytes *parts, size_t count);
/* Empty unless it is a plain file that has those bytes. */
sha256 sha256_of_file(int descriptor, int64_t offset, size_t size);
const sha256 *output_hash(output_file *file);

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

#endif
