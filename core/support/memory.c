#include "support/memory.h"

#include <stdlib.h>
#include <string.h>

#include "support/job.h"

enum { CHUNK_BYTES = 1 << 18, BLOB_ALIGNMENT = 64 };

void memory_exhausted(onncc_job *job)
{
    job->host->out_of_memory(job->host->context);
    __builtin_unreachable();
}

blob *blob_new(onncc_job *job, size_t size)
{
    blob *made = size < SIZE_MAX / 2 ? calloc(1, sizeof(blob) + BLOB_ALIGNMENT + size + 1) : NULL;
    if (!made)
        memory_exhausted(job);
    unsigned char *start = (unsigned char *)(made + 1);
    made->data = start + (align_up((uintptr_t)start, BLOB_ALIGNMENT) - (uintptr_t)start);
    made->size = size;
    made->references = 1;
    made->next = job->memory.blobs;
    if (made->next)
        made->next->previous = made;
    job->memory.blobs = made;
    return made;
}

void blob_release(onncc_job *job, blob *released)
{
    if (!released || --released->references > 0)
        return;
    *(released->previous ? &released->previous->next : &job->memory.blobs) = released->next;
    if (released->next)
        released->next->previous = released->previous;
    free(released);
}

void memory_free_all(onncc_job *job)
{
    for (blob *each = job->memory.blobs, *next; each; each = next) {
        next = each->next;
        free(each);
    }
    job->memory = (job_memory){0};
}

void *onncc_alloc(onncc_job *job, size_t count, size_t size)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes))
        memory_exhausted(job);
    if (bytes > CHUNK_BYTES / 8)
        return blob_new(job, bytes)->data;
    bytes = align_up(bytes ? bytes : 1, _Alignof(max_align_t));
    job_memory *memory = &job->memory;
    if (bytes > memory->left) {
        memory->next = blob_new(job, CHUNK_BYTES)->data;
        memory->left = CHUNK_BYTES;
    }
    void *start = memory->next;
    memory->next += bytes;
    memory->left -= bytes;
    return start;
}

void *memory_copy(onncc_job *job, const void *data, size_t size)
{
    void *copy = onncc_alloc(job, size, 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *text_copy(onncc_job *job, const char *text, size_t length)
{
    char *copy = onncc_alloc(job, length + 1, 1);
    return length ? memcpy(copy, text, length) : copy;
}

void *onncc_vector_grow(onncc_job *job, void *items, size_t count, size_t *capacity,
                        size_t item_size)
{
    if (items && count < *capacity)
        return items;
    *capacity = count ? 2 * count : 4;
    void *grown = onncc_alloc(job, *capacity, item_size);
    return items ? memcpy(grown, items, count * item_size) : grown;
}

void *copy_sized(onncc_job *job, const void *given, size_t size, const char *type)
{
    size_t given_size = *(const size_t *)given;
    if (given_size <= sizeof given_size)
        onncc_report(job, PLUGIN_MISUSE, NULL, "an %s lacks .size = sizeof(%s)", type, type);
    return memcpy(onncc_alloc(job, 1, size), given, given_size < size ? given_size : size);
}
