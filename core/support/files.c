#include "support/files.h"

#include <dirent.h>
#include <errno.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/job.h"
#include "support/text.h"

static sha256 finish_hash(struct sha256_ctx *state)
{
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_digest(state, sizeof digest, digest);
    sha256 hash;
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(hash.hex + 2 * i, 3, "%02x", digest[i]);
    return hash;
}

sha256 sha256_of(const onncc_bytes *parts, size_t count)
{
    struct sha256_ctx state;
    sha256_init(&state);
    for (size_t i = 0; i < count; i++)
        sha256_update(&state, parts[i].size, parts[i].data);
    return finish_hash(&state);
}

void sha256_of_descriptor(int descriptor, sha256 *hash)
{
    struct sha256_ctx state;
    sha256_init(&state);
    uint8_t block[1 << 16];
    ssize_t got = 0;
    while ((got = read(descriptor, block, sizeof block)) > 0)
        sha256_update(&state, (size_t)got, block);
    if (got == 0)
        *hash = finish_hash(&state);
}

/* Returns a descriptor, or -1 after reporting. */
static int open_plain_file(onncc_job *job, const char *path, size_t *size)
{
    int descriptor = job->host->open_file(job->host->context, path);
    struct stat status;
    if (text_starts_with(path, "/dev/fd/") || text_equal(path, "/dev/stdin")) {
        onncc_report(job, with_remedy(job, FILE_UNREADABLE, "save it to a file first"), NULL,
                     "%s is a pipe of the caller's, which a job cannot read", path);
    } else if (descriptor < 0 || fstat(descriptor, &status) != 0) {
        onncc_report(job, FILE_UNREADABLE, NULL, "cannot read %s: %s", path, strerror(errno));
    } else if (!S_ISREG(status.st_mode)) {
        onncc_report(job, with_remedy(job, FILE_UNREADABLE, "give the path of a plain file"), NULL,
                     "%s is %s", path, S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device");
    } else {
        *size = (size_t)status.st_size;
        return descriptor;
    }
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}

static blob *read_and_record(onncc_job *job, int descriptor, file_read_record record)
{
    blob *content = blob_new(job, record.size);
    for (size_t done = 0; done < record.size;) {
        ssize_t got = pread(descriptor, (char *)content->data + done, record.size - done,
                            record.offset + (off_t)done);
        if (got <= 0 && !(got < 0 && errno == EINTR))
            return FAIL_NULL(job, FILE_UNREADABLE, NULL, "cannot read %s: %s", record.path,
                             got ? strerror(errno) : "it shrank while being read");
        done += got > 0 ? (size_t)got : 0;
    }
    record.hash = sha256_of(&(onncc_bytes){content->data, content->size}, 1);
    PUSH(job, &job->files.reads, record);
    return content;
}

static bool is_lfs_pointer(onncc_job *job, int descriptor, const char *path)
{
    char start[32] = {0};
    if (pread(descriptor, start, sizeof start - 1, 0) < 0 ||
        !text_starts_with(start, "version https://git-lfs"))
        return false;
    onncc_report(job, FILE_LFS_POINTER, NULL, "%s is a Git LFS pointer, not the file itself", path);
    return true;
}

/* A `size` of SIZE_MAX asks for the whole file. */
blob *file_read_range(onncc_job *job, const char *path, int64_t offset, size_t size)
{
    size_t available = 0;
    int descriptor = open_plain_file(job, path, &available);
    if (descriptor < 0)
        return NULL;
    file_read_record record = {.path = text_copy(job, path, strlen(path)), .offset = offset};
    record.size = size == SIZE_MAX ? available : size;
    blob *content = NULL;
    if (is_lfs_pointer(job, descriptor, path))
        content = NULL;
    else if (size == SIZE_MAX && available > MAX_FILE_BYTES)
        onncc_report(job, FILE_TOO_LARGE, NULL, "%s has %zu bytes, and the limit is 2 GiB", path,
                     available);
    else if ((uint64_t)offset > available || record.size > available - (size_t)offset)
        onncc_report(job, FILE_DAMAGED, NULL, "%s has %zu bytes, too few for %zu at offset %lld",
                     path, available, record.size, (long long)offset);
    else
        content = read_and_record(job, descriptor, record);
    close(descriptor);
    return content;
}

blob *file_read_whole(onncc_job *job, const char *path)
{
    return file_read_range(job, path, 0, SIZE_MAX);
}

bool onncc_file_read(onncc_job *job, const char *path, onncc_bytes *content)
{
    blob *whole = file_read_whole(job, path);
    *content = whole ? (onncc_bytes){whole->data, whole->size} : (onncc_bytes){0};
    return whole != NULL;
}

bool file_exists(onncc_job *job, const char *path)
{
    int descriptor = job->host->open_file(job->host->context, path);
    if (descriptor < 0)
        return errno == EACCES; /* so that reading it gives the true cause */
    close(descriptor);
    return true;
}

static DIR *open_folder(onncc_job *job, const char *path)
{
    int descriptor = job->host->open_file(job->host->context, path);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder && descriptor >= 0)
        close(descriptor);
    return folder;
}

bool file_is_folder(onncc_job *job, const char *path)
{
    DIR *folder = open_folder(job, path);
    return folder && closedir(folder) == 0;
}

static int by_version(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

file_names file_list_folder(onncc_job *job, const char *path)
{
    file_names names = {0};
    DIR *folder = open_folder(job, path);
    if (!folder)
        return names;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            PUSH(job, &names, onncc_format(job, "%s", entry->d_name));
    closedir(folder);
    if (names.count)
        qsort(names.items, names.count, sizeof *names.items, by_version);
    text listing = {.job = job};
    for (size_t i = 0; i < names.count; i++)
        text_add(&listing, "%s/", names.items[i]);
    onncc_bytes bytes = text_bytes(&listing);
    PUSH(job, &job->files.reads,
         (file_read_record){onncc_format(job, "%s/", path), 0, bytes.size, sha256_of(&bytes, 1)});
    return names;
}

static bool climbs(const char *location)
{
    return location[0] == '/' || text_equal(location, "..") || text_starts_with(location, "../") ||
           strstr(location, "/../") || text_ends_with(location, "/..");
}

static bool is_below(onncc_job *job, const char *path, const char *folder)
{
    return folder &&
           (text_equal(folder, "/") || text_starts_with(path, onncc_format(job, "%s/", folder)));
}

const char *file_beside(onncc_job *job, const char *owner, const char *location)
{
    const char *folder = path_folder(job, owner);
    const char *path = onncc_format(job, "%s/%s", folder, location);
    const char *real = path_resolve(job, path);
    /* Download caches link both the model and its data into one other folder. */
    const char *real_owner = path_resolve(job, owner);
    bool linked_out = real && !is_below(job, real, path_resolve(job, folder)) &&
                      !(real_owner && is_below(job, real, path_folder(job, real_owner)));
    if (!*location || climbs(location) || linked_out)
        return FAIL_NULL(job, FILE_EXTERNAL, NULL, "the data file \"%s\" is not inside %s",
                         location, folder);
    return path;
}

bool file_name_is_plain(const char *name)
{
    for (const char *part = name;; part += strcspn(part, "/") + 1) {
        size_t length = strcspn(part, "/");
        if (length == 0 || (length <= 2 && strspn(part, ".") == length))
            return false;
        if (!part[length])
            return !strchr(name, '\n');
    }
}

void onncc_file_append(onncc_job *job, const char *name, onncc_bytes content)
{
    if (!file_name_is_plain(name)) {
        onncc_report(job, PLUGIN_MISUSE, NULL, "\"%s\" is not a path inside the bundle", name);
        return;
    }
    output_file *file = table_get(&job->files.outputs_by_name, name);
    if (!file) {
        file = NEW(job, output_file);
        file->name = text_copy(job, name, strlen(name));
        table_put(job, &job->files.outputs_by_name, file->name, file);
        PUSH(job, &job->files.outputs, file);
    }
    if (content.size)
        PUSH(job, &file->parts, content);
}

json_t *file_reads_to_json(onncc_job *job)
{
    json_t *list = json_array();
    for (size_t i = 0; i < job->files.reads.count; i++) {
        const file_read_record *record = &job->files.reads.items[i];
        json_array_append_new(list,
                              json_pack("{so sI sI ss}", "path", text_json(job, record->path),
                                        "offset", (json_int_t)record->offset, "bytes",
                                        (json_int_t)record->size, "sha256", record->hash.hex));
    }
    return list;
}
