/* To ASan a job's arena is one block, and a blob has slack. The linker's --wrap sends the calls for
 * both through here, which forbids the bytes after each piece. */
#include <sanitizer/asan_interface.h>

#include "support/memory.h"

enum { GAP = _Alignof(max_align_t), BLOB_SLACK = 64 };

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(onncc_alloc) __real_onncc_alloc, __wrap_onncc_alloc;
__typeof__(memory_copy) __real_memory_copy, __wrap_memory_copy;
__typeof__(text_copy) __real_text_copy, __wrap_text_copy;
__typeof__(onncc_vector_grow) __real_onncc_vector_grow, __wrap_onncc_vector_grow;
__typeof__(blob_new) __real_blob_new, __wrap_blob_new;

static void *fenced(onncc_job *job, void *start, size_t size)
{
    void *gap = __real_onncc_alloc(job, 1, GAP);
    ASAN_POISON_MEMORY_REGION((char *)start + size, align_up(size ? size : 1, GAP) - size);
    ASAN_POISON_MEMORY_REGION(gap, GAP);
    return start;
}

void *__wrap_onncc_alloc(onncc_job *job, size_t count, size_t size)
{
    return fenced(job, __real_onncc_alloc(job, count, size), count * size);
}

void *__wrap_memory_copy(onncc_job *job, const void *data, size_t size)
{
    return fenced(job, __real_memory_copy(job, data, size), size);
}

char *__wrap_text_copy(onncc_job *job, const char *text, size_t length)
{
    return fenced(job, __real_text_copy(job, text, length), length + 1);
}

void *__wrap_onncc_vector_grow(onncc_job *job, void *items, size_t count, size_t *capacity,
                               size_t size)
{
    void *grown = __real_onncc_vector_grow(job, items, count, capacity, size);
    return grown == items ? items : fenced(job, grown, *capacity * size);
}

blob *__wrap_blob_new(onncc_job *job, size_t size)
{
    blob *made = __real_blob_new(job, size);
    size_t before = (size_t)((char *)made->data - (char *)(made + 1));
    ASAN_POISON_MEMORY_REGION(made + 1, before);
    ASAN_POISON_MEMORY_REGION((char *)made->data + size + 1, BLOB_SLACK - before);
    return made;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
