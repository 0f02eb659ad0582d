#include "driver/archive.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "driver/methods.h"
#include "emit/folder.h"
#include "support/disk.h"
#include "support/job.h"
#include "support/text.h"

static int archive_descriptor(const onncc_job *job)
{
    return (int)job_number(job, "archive", -1);
}

void archive_write(onncc_job *job, size_t count, json_t *result)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        output_file *file = job->files.outputs.items[i];
        size_t size = 0;
        for (size_t part = 0; part < file->parts.count; part++)
            size += file->parts.items[part].size;
        if (!disk_write(archive_descriptor(job), file->parts.items, file->parts.count)) {
            json_object_set_new(result, "archive_error", text_json(job, strerror(errno)));
            json_decref(list);
            return;
        }
        json_array_append_new(list,
                              json_pack("{so sI ss}", "name", text_json(job, file->name), "bytes",
                                        (json_int_t)size, "sha256", output_hash(file)->hex));
    }
    json_object_set_new(result, "files", list);
}

static bool is_inside_a_file(onncc_job *job, const char *name)
{
    while (strchr(name, '/')) {
        name = path_folder(job, name);
        if (table_get(&job->files.outputs_by_name, name))
            return true;
    }
    return false;
}

/* The list may come from another machine, so nothing in it is taken on trust. */
static bool take_files(onncc_job *job, const json_t *list, onncc_bytes left)
{
    size_t index = 0;
    json_t *entry = NULL;
    json_array_foreach (list, index, entry) {
        const char *name = NULL;
        const char *hash = NULL;
        json_int_t size = 0;
        if (json_unpack(entry, "{ss sI ss}", "name", &name, "bytes", &size, "sha256", &hash) != 0 ||
            (uint64_t)size > left.size || !file_name_is_plain(name) ||
            text_starts_with(name, ".onncc-") || table_get(&job->files.outputs_by_name, name))
            return false;
        onncc_file_append(job, name, (onncc_bytes){left.data, (size_t)size});
        if (!text_equal(output_hash(job->files.outputs.items[index])->hex, hash))
            return false;
        left = (onncc_bytes){(const char *)left.data + size, left.size - (size_t)size};
    }
    for (size_t i = 0; i < job->files.outputs.count; i++)
        if (is_inside_a_file(job, job->files.outputs.items[i]->name))
            return false;
    return job->files.outputs.count > 0;
}

void method_install(onncc_job *job, json_t *result)
{
    const char *output = job_required(job, "output");
    struct stat status;
    size_t size = fstat(archive_descriptor(job), &status) == 0 ? (size_t)status.st_size : 0;
    void *bytes =
        mmap(NULL, size, PROT_READ, MAP_SHARED | MAP_POPULATE, archive_descriptor(job), 0);
    if (bytes == MAP_FAILED && errno == ENOMEM)
        memory_exhausted(job);
    job_progress(job, "write", 90);
    if (bytes == MAP_FAILED ||
        !take_files(job, json_object_get(job->request, "files"), (onncc_bytes){bytes, size}))
        json_object_set_new(result, "damaged", json_true());
    else if (output)
        folder_commit(job, output, BUNDLE_MANIFEST);
    if (bytes != MAP_FAILED)
        munmap(bytes, size);
}
