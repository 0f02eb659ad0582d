/* One compilation: its memory, diagnostics, options and files.
 * It runs on one thread. onncc.h explains the words for who owns what. */
#ifndef ONNCC_JOB_H
#define ONNCC_JOB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ONNCC_PRINTF(text, first) __attribute__((format(printf, text, first)))

typedef struct onncc_job onncc_job;
typedef struct onncc_node onncc_node;

/* Zeroed memory for `count` items, which is the job's. Never NULL: a job that runs out of memory is
 * ended. */
void *onncc_alloc(onncc_job *job, size_t count, size_t size) __attribute__((returns_nonnull));
/* The text is the job's. */
char *onncc_format(onncc_job *job, const char *format, ...) ONNCC_PRINTF(2, 3);

/* A list that grows in the job's memory. Start one as {0}. A push may move the items, so pointers
 * to them last only until the next. */
#define ONNCC_VECTOR(type)                                    \
    struct {                                                  \
        type *items; /* NOLINT(bugprone-macro-parentheses) */ \
        size_t count, capacity;                               \
    }

#define ONNCC_PUSH(job, vector, ...)                                                       \
    do {                                                                                   \
        (vector)->items = onncc_vector_grow(job, (vector)->items, (vector)->count,         \
                                            &(vector)->capacity, sizeof *(vector)->items); \
        (vector)->items[(vector)->count] = (__VA_ARGS__);                                  \
        (vector)->count++;                                                                 \
    } while (0)

/* For ONNCC_PUSH: `items`, or a copy of them, with room for one more. It belongs to the job. */
void *onncc_vector_grow(onncc_job *job, void *items, size_t count, size_t *capacity,
                        size_t item_size) __attribute__((returns_nonnull));

/* A string that grows. Start one as {.job = job}; `chars` is NULL until something is added. */
typedef struct onncc_text {
    onncc_job *job;
    char *chars;
    size_t length, capacity;
} onncc_text;

/* `chars` is the job's, and may move. */
void onncc_text_add(onncc_text *text, const char *format, ...) ONNCC_PRINTF(2, 3);

/* The bundle's name: a C identifier, and the prefix of its files and symbols. It is the job's. */
const char *onncc_job_name(const onncc_job *job);

/* The target's own state, which is the job's: zeroed on the first call, and the same after it. */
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
 * when the current pass ends, so a pass can report every blocker. `kind` is kept, and the cause is
 * copied. */
void onncc_report(onncc_job *job, const onncc_diagnostic *kind, const onncc_node *node,
                  const char *cause, ...) ONNCC_PRINTF(4, 5);

/* The value of one of the target's -X options, already checked against its declaration. A text is
 * the job's, or NULL if it is unset. Reading a number or a switch that is not declared fails the
 * job. */
const char *onncc_option_text(const onncc_job *job, const char *name);
int64_t onncc_option_int(const onncc_job *job, const char *name);
bool onncc_option_bool(const onncc_job *job, const char *name);

/* Adds to a counter under `target_stats` in report.json. `name` is copied. */
void onncc_stat_add(onncc_job *job, const char *name, int64_t amount);

typedef struct onncc_bytes {
    const void *data;
    size_t size;
} onncc_bytes;

/* Reads a whole file and records its hash among the job's inputs. A plugin opens no file itself.
 * The content is the job's. Reports and returns false on failure. */
bool onncc_file_read(onncc_job *job, const char *path, onncc_bytes *content);

/* Appends to the file `name` of the bundle. `name` is copied, and `content` is kept.
 * Nothing reaches the disk unless the whole job succeeds. */
void onncc_file_append(onncc_job *job, const char *name, onncc_bytes content);

#endif
