/* A job whose files are in memory. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver/pipeline.h"
#include "fuzz.h"
#include "support/text.h"

#define SEPARATOR "\n=== "

typedef struct {
    onncc_job job;
    onncc_host host;
    table files; /* name -> onncc_bytes */
} sandbox;

static int open_file(void *context, const char *path)
{
    const sandbox *box = context;
    const onncc_bytes *content =
        table_get(&box->files, path + (text_starts_with(path, "./") ? 2 : 0));
    errno = ENOENT;
    if (!content)
        return text_starts_with(path, FUZZ_FOLDER) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    int file = memfd_create("fuzz", MFD_CLOEXEC);
    require(write(file, content->data, content->size) == (ssize_t)content->size,
            "a file can be kept in memory");
    return file;
}

static void out_of_memory(void *context)
{
    (void)context;
    require(false, "a small input needs little memory");
}

static void add_files(sandbox *box, const char *name, onncc_bytes input)
{
    const char *end = (const char *)input.data + input.size;
    for (const char *start = input.data; start;) {
        const char *stop = memmem(start, (size_t)(end - start), SEPARATOR, strlen(SEPARATOR));
        const char *line_end = stop ? memchr(stop + 1, '\n', (size_t)(end - stop - 1)) : NULL;
        onncc_bytes content = {start, (size_t)((line_end ? stop : end) - start)};
        table_put(&box->job, &box->files, name, memory_copy(&box->job, &content, sizeof content));
        if (line_end)
            name = text_copy(&box->job, stop + strlen(SEPARATOR),
                             (size_t)(line_end - stop) - strlen(SEPARATOR));
        start = line_end ? line_end + 1 : NULL;
    }
}

onncc_job *fuzz_job_start(const char *name, onncc_bytes input)
{
    sandbox *box = calloc(1, sizeof *box);
    require(box, "there is memory for a job");
    box->host = (onncc_host){.size = sizeof box->host,
                             .context = box,
                             .open_file = open_file,
                             .out_of_memory = out_of_memory};
    job_start(&box->job, &box->host);
    pipeline_start(&box->job);
    add_files(box, name, input);
    return &box->job;
}

const char *fuzz_job_finish(onncc_job *job, bool succeeded)
{
    static char outcome[64];
    const diagnostic *first = NULL;
    for (size_t i = 0; i < job->diagnostics.count; i++) {
        const diagnostic *said = &job->diagnostics.items[i];
        require(said->kind.level != ONNCC_FATAL, said->cause);
        first = first || said->kind.level != ONNCC_ERROR ? first : said;
    }
    require(succeeded == !first, first ? first->cause : "a refusal gives its cause");
    snprintf(outcome, sizeof outcome, "%s", first ? first->kind.id : ACCEPTED);
    json_t *result = json_object();
    diagnostics_to_json(job, result);
    require(json_array_size(json_object_get(result, "diagnostics")) >= job->diagnostics.count,
            "every diagnostic can be written as JSON");
    json_decref(result);
    void *box = job->host->context;
    job_finish(job);
    free(box);
    return outcome;
}
