#include "support/files.h"

#include <errno.h>
#include <nettle/sha2.h>
#include <stdio.h>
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

sha256 sha256_of_file(int descriptor, int64_t offset, size_t size)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) || offset > status.st_size)
        return (sha256){""};
    struct sha256_ctx state;
    sha256_init(&state);
    uint8_t block[1 << 16];
    for (size_t left = size == WHOLE_FILE ? (size_t)status.st_size : size; left > 0;) {
        ssize_t got = pread(descriptor, block, left < sizeof block ? left : sizeof block, offset);
        if (got <= 0)
            return (sha256){""};
        sha256_update(&state, (size_t)got, block);
        offset += got;
        left -= (size_t)got;
    }
    return finish_hash(&state);
}

const sha256 *output_hash(output_file *file)
{
    if (!*file->hash.hex)
        file->hash = sha256_of(file->parts.items, file->parts.count);
    return &file->hash;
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

static blob *read_and_record(onncc_job *job, int descriptor, fact record)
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
    sha256 hash = sha256_of(&(onncc_bytes){content->data, content->size}, 1);
    record.answer = hash.hex;
    fact_record(job, record);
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

blob *file_read_range(onncc_job *job, const char *path, int64_t offset, size_t size)
{
    size_t available = 0;
    int descriptor = open_plain_file(job, path, &available);
    if (descriptor < 0)
        return NULL;
    fact record = {size == WHOLE_FILE ? ASK_WHOLE : ASK_RANGE, path, .offset = offset};
    record.size = size == WHOLE_FILE ? available : size;
    blob *content = NULL;
    if (is_lfs_pointer(job, descriptor, path))
        content = NULL;
    else if (size == WHOLE_FILE && available > MAX_FILE_BYTES)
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
    return file_read_range(job, path, 0, WHOLE_FILE);
}

bool onncc_file_read(onncc_job *job, const char *path, onncc_bytes *content)
{
    blob *whole = file_read_whole(job, path);
    *content = whole ? (onncc_bytes){whole->data, whole->size} : (onncc_bytes){0};
    return whole != NULL;
}

/* One that may not be read exists, so that reading it gives the true cause. */
bool file_exists(onncc_job *job, const char *path)
{
    return !text_equal(fact_learn(job, (fact){ASK_KIND, path}), "absent");
}

bool file_is_folder(onncc_job *job, const char *path)
{
    return text_equal(fact_learn(job, (fact){ASK_KIND, path}), "folder");
}

file_names file_list_folder(onncc_job *job, const char *path)
{
    file_names names = {0};
    const char *name = fact_learn(job, (fact){ASK_NAMES, path});
    for (const char *slash; (slash = strchr(name, '/')); name = slash + 1)
        PUSH(job, &names, text_copy(job, name, (size_t)(slash - name)));
    return names;
}

static bool climbs(const char *location)
{
    return location[0] == '/' || text_equal(location, "..") || text_starts_with(location, "../") ||
           strstr(location, "/../") || text_ends_with(location, "/..");
}

const char *file_beside(onncc_job *job, const char *owner, const char *location)
{
    const char *folder = path_folder(job, owner);
    if (!*location || climbs(location) ||
        !text_equal(fact_learn(job, (fact){ASK_INSIDE, owner, location}), "yes"))
        return FAIL_NULL(job, FILE_EXTERNAL, NULL, "the data file \"%s\" is not inside %s",
                         location, folder);
    return onncc_format(job, "%s/%s", folder, location);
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
    *file->hash.hex = 0;
    if (content.size)
        PUSH(job, &file->parts, content);
}
