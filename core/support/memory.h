/* A job's memory. Small things come from an arena that is freed whole when the job ends. Tensors
 * and files are blobs, counted so that a model's weights are not held once for every pass. */
#ifndef CORE_SUPPORT_MEMORY_H
#define CORE_SUPPORT_MEMORY_H

#include "onncc/job.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NEW(job, type) ((type *)onncc_alloc(job, 1, sizeof(type)))
#define NEW_ARRAY(job, type, count) ((type *)onncc_alloc(job, count, sizeof(type)))

#define VECTOR ONNCC_VECTOR
#define PUSH ONNCC_PUSH

typedef struct blob {
    struct blob *previous, *next;
    size_t references, size;
    void *data; /* zeroed, aligned to 64 bytes, never NULL, and followed by a zero byte */
} blob;

typedef struct {
    unsigned char *next;
    size_t left;
    blob *blobs; /* the arena's chunks among them */
} job_memory;

void *memory_copy(onncc_job *job, const void *data, size_t size) __attribute__((returns_nonnull));
char *text_copy(onncc_job *job, const char *text, size_t length);

/* Starts with one reference. */
blob *blob_new(onncc_job *job, size_t size) __attribute__((returns_nonnull));
void blob_release(onncc_job *job, blob *released);

_Noreturn void memory_exhausted(onncc_job *job);
void memory_free_all(onncc_job *job);

static inline size_t align_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

/* Copies a struct from a plugin, which starts with its size. Fields that it does not have are zero.
 * A size that was left out is reported. */
#define COPY_SIZED(job, type, given) ((type *)copy_sized(job, given, sizeof(type), #type))
void *copy_sized(onncc_job *job, const void *given, size_t size, const char *type);

static inline size_t common_divisor(size_t a, size_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

#endif
