/* Files are written to a staging folder inside the destination, and then renamed into place.
 * Signals are held back throughout, and the renaming is left to a process of its own. So a job that
 * is cancelled, or even killed, leaves the old bundle or the new one. */
#include "emit/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/job.h"
#include "support/text.h"

#define STAGING ".onncc-staging-"

enum { HASH_DIGITS = 64, MAX_MANIFEST_BYTES = 1 << 24, MAX_WAIT_MS = 30000, WAIT_STEP_MS = 10 };

typedef struct {
    onncc_job *job;
    const char *folder, *manifest;
    table owned;                                /* a name in the old manifest -> its hash */
    VECTOR(const output_file *) stale, current; /* by whether the folder has them already */
} destination;

bool write_parts(int descriptor, const onncc_bytes *parts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t done = 0; done < parts[i].size;) {
            ssize_t written =
                write(descriptor, (const char *)parts[i].data + done, parts[i].size - done);
            if (written < 0 && errno != EINTR)
                return false;
            done += written > 0 ? (size_t)written : 0;
        }
    }
    return true;
}

bool write_new_file(const char *path, const onncc_bytes *parts, size_t count)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return false;
    bool written = write_parts(descriptor, parts, count);
    int cause = errno;
    bool closed = close(descriptor) == 0;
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
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0)
        return (sha256){""};
    sha256 hash = sha256_of_file(descriptor, 0, WHOLE_FILE);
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

/* Returns the hash of what is there now. */
static sha256 sort_by_need(destination *to, output_file *file)
{
    sha256 found = hash_on_disk(inside(to, file->name));
    if (text_equal(found.hex, output_hash(file)->hex))
        PUSH(to->job, &to->current, file);
    else
        PUSH(to->job, &to->stale, file);
    return found;
}

static bool may_replace(destination *to, output_file *file)
{
    const char *path = inside(to, file->name);
    if (!has_clear_path(to, file->name))
        return FAIL(to->job, USAGE_OVERWRITE, NULL, "%s is in the way: it is not a folder",
                    path_folder(to->job, path));
    sha256 found = sort_by_need(to, file);
    const char *recorded = table_get(&to->owned, file->name);
    struct stat status;
    return text_equal(found.hex, recorded) || text_equal(found.hex, output_hash(file)->hex) ||
           lstat(path, &status) != 0 ||
           FAIL(to->job, USAGE_OVERWRITE, NULL, "%s would be overwritten, and %s", path,
                recorded ? "it has been changed since onncc wrote it" : "onncc did not write it");
}

/* Adds the new manifest as the last file. */
static bool check_and_list(destination *to)
{
    const job_files *files = &to->job->files;
    text manifest = {.job = to->job};
    for (size_t i = 0; i < files->outputs.count; i++) {
        output_file *file = files->outputs.items[i];
        if (!may_replace(to, file))
            return false;
        text_add(&manifest, "%s  %s\n", output_hash(file)->hex, file->name);
    }
    onncc_file_append(to->job, to->manifest, text_bytes(&manifest));
    sort_by_need(to, table_get(&files->outputs_by_name, to->manifest));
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

static const char *staged(const destination *to, const char *staging, size_t number)
{
    return onncc_format(to->job, "%s/%zu", staging, number);
}

static bool stage(const destination *to, const char *staging)
{
    for (size_t i = 0; i < to->stale.count; i++) {
        const output_file *file = to->stale.items[i];
        if (!write_new_file(staged(to, staging, i), file->parts.items, file->parts.count))
            return false;
    }
    return true;
}

/* Returns 0 or an errno. */
static int move_in(const destination *to, const char *staging)
{
    const char *ready = NULL;
    for (size_t i = 0; i < to->stale.count; i++) {
        const char *folder = path_folder(to->job, inside(to, to->stale.items[i]->name));
        if (!text_equal(folder, ready) &&
            (!make_folders(to->job, folder) || access(folder, W_OK) != 0))
            return errno;
        ready = folder;
    }
    for (size_t i = 0; i < to->stale.count; i++)
        if (rename(staged(to, staging, i), inside(to, to->stale.items[i]->name)) != 0)
            return errno;
    remove_leftovers(to);
    rmdir(staging);
    return 0;
}

/* The child leaves our process group, which is what a supervisor kills. */
static bool move_in_whatever_happens(const destination *to, const char *staging)
{
    pid_t child = fork();
    if (child == 0) {
        setpgid(0, 0);
        _exit(move_in(to, staging));
    }
    int status = 0;
    if (child < 0)
        errno = move_in(to, staging);
    else if (waitpid(child, &status, 0) == child)
        errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
    return errno == 0;
}

static bool cannot_write(const destination *to)
{
    return FAIL(to->job, USAGE_OUTPUT, NULL, "cannot write to %s: %s", to->folder, strerror(errno));
}

static bool replace_stale_files(const destination *to)
{
    char *staging = onncc_format(to->job, "%s/" STAGING "XXXXXX", to->folder);
    if (!mkdtemp(staging))
        return cannot_write(to);
    bool replaced =
        (stage(to, staging) && move_in_whatever_happens(to, staging)) || cannot_write(to);
    remove_tree(staging);
    return replaced;
}

static bool commit_locked(destination *to)
{
    read_manifest(to);
    if (!check_and_list(to) || (to->stale.count && !replace_stale_files(to)))
        return false;
    /* A rule for make needs them to be newer than the model. */
    for (size_t i = 0; i < to->current.count; i++)
        utimensat(AT_FDCWD, inside(to, to->current.items[i]->name), NULL, 0);
    return true;
}

static void remove_staging_of_killed_jobs(const destination *to)
{
    DIR *folder = opendir(to->folder);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (text_starts_with(entry->d_name, STAGING))
            remove_tree(inside(to, entry->d_name));
    closedir(folder);
}

/* Jobs that share a destination take turns. Without locks, as on some NFS, they go ahead, and so
 * they do after a while if the holder is no job but a script that runs onncc under `flock DIR`.
 * Returns whether the turn is surely ours. */
static bool take_turn(const onncc_job *job, int folder)
{
    for (int waited_ms = 0; waited_ms < MAX_WAIT_MS; waited_ms += WAIT_STEP_MS) {
        if (flock(folder, LOCK_EX | LOCK_NB) == 0)
            return true;
        if (errno != EWOULDBLOCK)
            break;
        if (waited_ms == 0)
            job_progress(job, "wait for the output folder", 90);
        usleep(WAIT_STEP_MS * 1000);
    }
    return false;
}

bool folder_commit(onncc_job *job, const char *folder, const char *manifest)
{
    destination to = {.job = job, .folder = folder, .manifest = manifest};
    bool existed = access(folder, F_OK) == 0;
    int lock = make_folders(job, folder) ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (lock < 0)
        return cannot_write(&to);
    if (take_turn(job, lock))
        remove_staging_of_killed_jobs(&to);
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
