/* Files are written to a staging folder inside the destination, and then renamed into place.
 * Signals are held back throughout, so a cancelled job leaves the old bundle or the new one. */
#include "emit/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/job.h"
#include "support/text.h"

enum { HASH_DIGITS = 64, MAX_MANIFEST_BYTES = 1 << 24, MAX_WAIT_MS = 30000, WAIT_STEP_MS = 10 };

typedef struct {
    onncc_job *job;
    const char *folder, *manifest;
    table owned; /* a name in the old manifest -> its hash */
} destination;

bool write_new_file(const char *path, const onncc_bytes *parts, size_t count)
{
    FILE *file = fopen(path, "wbxe");
    if (!file)
        return false;
    bool written = true;
    for (size_t i = 0; written && i < count; i++)
        written = fwrite(parts[i].data, 1, parts[i].size, file) == parts[i].size;
    int cause = errno;
    bool closed = fclose(file) == 0;
    errno = written ? errno : cause;
    return written && closed;
}

bool make_folders(onncc_job *job, const char *path)
{
    if (mkdir(path, 0777) == 0 || errno == EEXIST)
        return true;
    const char *parent = path_folder(job, path);
    return errno == ENOENT && !text_equal(parent, path) && make_folders(job, parent) &&
           (mkdir(path, 0777) == 0 || errno == EEXIST);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static const char *inside(const destination *to, const char *name)
{
    return onncc_format(to->job, "%s/%s", to->folder, name);
}

static void read_manifest(destination *to)
{
    FILE *file = fopen(inside(to, to->manifest), "re");
    char line[HASH_DIGITS + 4096];
    while (file && ftell(file) < MAX_MANIFEST_BYTES && fgets(line, sizeof line, file)) {
        size_t length = strcspn(line, "\r\n");
        if (length <= HASH_DIGITS + 2)
            continue;
        const char *name = text_copy(to->job, line + HASH_DIGITS + 2, length - HASH_DIGITS - 2);
        if (file_name_is_plain(name))
            table_put(to->job, &to->owned, name, text_copy(to->job, line, HASH_DIGITS));
    }
    if (file)
        fclose(file);
}

/* The hash of a plain file, or an empty one for anything else. */
static sha256 hash_on_disk(const char *path)
{
    sha256 hash = {""};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    if (descriptor >= 0 && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode))
        sha256_of_descriptor(descriptor, &hash);
    if (descriptor >= 0)
        close(descriptor);
    return hash;
}

/* Whether every folder on the way to `name` is a real one or is missing. */
static bool has_clear_path(const destination *to, const char *name)
{
    if (!strchr(name, '/'))
        return true;
    const char *parent = path_folder(to->job, name);
    struct stat status;
    return has_clear_path(to, parent) &&
           (lstat(inside(to, parent), &status) != 0 || S_ISDIR(status.st_mode));
}

static bool may_replace(const destination *to, const char *name, const sha256 *fresh)
{
    const char *path = inside(to, name);
    if (!has_clear_path(to, name))
        return FAIL(to->job, USAGE_OVERWRITE, NULL, "%s is in the way: it is not a folder",
                    path_folder(to->job, path));
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    sha256 found = hash_on_disk(path);
    const char *recorded = table_get(&to->owned, name);
    return text_equal(found.hex, recorded) || text_equal(found.hex, fresh->hex) ||
           FAIL(to->job, USAGE_OVERWRITE, NULL, "%s would be overwritten, and %s", path,
                recorded ? "it has been changed since onncc wrote it" : "onncc did not write it");
}

/* Adds the new manifest as the last file. */
static bool check_and_list(destination *to)
{
    const job_files *files = &to->job->files;
    text manifest = {.job = to->job};
    for (size_t i = 0; i < files->outputs.count; i++) {
        const output_file *file = files->outputs.items[i];
        sha256 hash = sha256_of(file->parts.items, file->parts.count);
        if (!may_replace(to, file->name, &hash))
            return false;
        text_add(&manifest, "%s  %s\n", hash.hex, file->name);
    }
    onncc_file_append(to->job, to->manifest, text_bytes(&manifest));
    return true;
}

static void remove_leftovers(const destination *to)
{
    for (size_t i = 0; i < to->owned.capacity; i++) {
        const table_entry *old = &to->owned.entries[i];
        if (!old->key || table_get(&to->job->files.outputs_by_name, old->key) ||
            !has_clear_path(to, old->key) ||
            !text_equal(hash_on_disk(inside(to, old->key)).hex, old->value))
            continue;
        unlink(inside(to, old->key));
        if (strchr(old->key, '/'))
            rmdir(path_folder(to->job, inside(to, old->key)));
    }
}

static bool stage_and_rename(const destination *to, const char *staging)
{
    onncc_job *job = to->job;
    const job_files *files = &job->files;
    for (size_t i = 0; i < files->outputs.count; i++) {
        const output_file *file = files->outputs.items[i];
        if (!write_new_file(onncc_format(job, "%s/%zu", staging, i), file->parts.items,
                            file->parts.count))
            return false;
    }
    for (size_t i = 0; i < files->outputs.count; i++) {
        const char *folder = path_folder(job, inside(to, files->outputs.items[i]->name));
        if (!make_folders(job, folder) || access(folder, W_OK) != 0)
            return false;
    }
    for (size_t i = 0; i < files->outputs.count; i++)
        if (rename(onncc_format(job, "%s/%zu", staging, i),
                   inside(to, files->outputs.items[i]->name)) != 0)
            return false;
    return true;
}

static bool cannot_write(const destination *to)
{
    return FAIL(to->job, USAGE_OUTPUT, NULL, "cannot write to %s: %s", to->folder, strerror(errno));
}

static bool commit_locked(destination *to)
{
    read_manifest(to);
    if (!check_and_list(to))
        return false;
    char *staging = onncc_format(to->job, "%s/.onncc-staging-XXXXXX", to->folder);
    if (!mkdtemp(staging))
        return cannot_write(to);
    bool committed = stage_and_rename(to, staging) || cannot_write(to);
    remove_tree(staging);
    if (committed)
        remove_leftovers(to);
    return committed;
}

/* Jobs that share a destination take turns. Without locks, as on some NFS, they go ahead, and so
 * they do after a while if the holder is no job but a script that runs onncc under `flock DIR`. */
static void take_turn(const onncc_job *job, int folder)
{
    for (int waited_ms = 0; waited_ms < MAX_WAIT_MS; waited_ms += WAIT_STEP_MS) {
        if (flock(folder, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return;
        if (waited_ms == 0)
            job_progress(job, "wait for the output folder", 90);
        usleep(WAIT_STEP_MS * 1000);
    }
}

bool folder_commit(onncc_job *job, const char *folder, const char *manifest)
{
    destination to = {.job = job, .folder = folder, .manifest = manifest};
    bool existed = access(folder, F_OK) == 0;
    int lock = make_folders(job, folder) ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (lock < 0)
        return cannot_write(&to);
    take_turn(job, lock);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    bool committed = commit_locked(&to);
    if (!committed && !existed)
        rmdir(folder);
    close(lock);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return committed;
}
