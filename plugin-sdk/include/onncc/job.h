/* One compilation: its memory, diagnostics, options and files.
 *
 * Every pointer that the SDK returns belongs to the job and lives until the job ends, unless its
 * function says otherwise. A plugin frees nothing. A job runs on one thread. */
#ifndef ONNCC_JOB_H
#define ONNCC_JOB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ONNCC_PRINTF(text, first) __attribute__((format(printf, text, first)))

typedef struct onncc_job onncc_job;
typedef struct onncc_node onncc_node;

/* Zeroed memory for `count` items. Never NULL: a job that runs out of memory is ended. */
void *onncc_alloc(onncc_job *job, size_t count, size_t size) __attribute__((returns_nonnull));
char *onncc_format(onncc_job *job, const char *format, ...) ONNCC_PRINTF(2, 3);

/* A string that grows. Start one as {.job = job}; `chars` is NULL until something is added. */
typedef struct onncc_text {
    onncc_job *job;
    char *chars;
    size_t length, capacity;
} onncc_text;

void onncc_text_add(onncc_text *text, const char *format, ...) ONNCC_PRINTF(2, 3);

/* The bundle's name, which is a C identifier and the prefix of its files and symbols. */
const char *onncc_job_name(const onncc_job *job);

/* The target's own state for this job: zeroed on the first call, and the same memory after it. */
void *onncc_job_state(onncc_job *job, size_t size);

typedef enum onncc_level {
    ONNCC_FATAL,   /* the compiler or a plugin is at fault */
    ONNCC_ERROR,   /* the model or the request is refused */
    ONNCC_WARNING, /* always shown */
    ONNCC_NOTE,    /* shown at -v */
    ONNCC_DEBUG,   /* shown at -vv */
} onncc_level;

/* One row of a diagnostics table. Scripts match on `id`, so it never changes. */
typedef struct onncc_diagnostic {
    const char *id;
    onncc_level level;
    const char *remedy; /* may be NULL below ONNCC_ERROR */
} onncc_diagnostic;

/* Records a diagnostic about `node` (or NULL), with the cause as its text. An error fails the job
 * when the current pass ends, so a pass can report every blocker. */
void onncc_report(onncc_job *job, const onncc_diagnostic *kind, const onncc_node *node,
                  const char *cause, ...) ONNCC_PRINTF(4, 5);

/* The value of one of the target's -X options, already checked against its declaration. */
const char *onncc_option_text(const onncc_job *job, const char *name);
int64_t onncc_option_int(const onncc_job *job, const char *name);
bool onncc_option_bool(const onncc_job *job, const char *name);

/* Adds to a counter under `target_stats` in report.json. */
void onncc_stat_add(onncc_job *job, const char *name, int64_t amount);

typedef struct onncc_bytes {
    const void *data;
    size_t size;
} onncc_bytes;

/* Reads a whole file and records its hash among the job's inputs. A plugin opens no file itself.
 * Reports and returns false on failure. */
bool onncc_file_read(onncc_job *job, const char *path, onncc_bytes *content);

/* Appends to the file `name` of the bundle. `content` is not copied and must outlive the job's
 * last pass. Nothing reaches the disk unless the whole job succeeds. */
void onncc_file_append(onncc_job *job, const char *name, onncc_bytes content);

#endif
