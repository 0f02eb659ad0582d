/* Files are written to a staging folder inside the destination, and then renamed into place. The
 * files that they replace are kept there until the last has arrived, so a failure can be undone.
 *
 * Signals are held back throughout, and the renaming is left to a process of its own. So a job that
 * is cancelled, or even killed, leaves the old bundle or the new one. Running out of memory ends a
 * job on the spot, so nothing is allocated while there is anything to clear away. */
#include "emit/folder.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/disk.h"
#include "support/job.h"
#include "support/text.h"

#define STAGING ".onncc-staging-"

enum { HASH_DIGITS = 64, MAX_MANIFEST_BYTES = 1 << 24, MAX_WAIT_MS = 30000, WAIT_STEP_MS = 10 };

/* In place of an errno: the renaming failed, and so did undoing it. */
enum { TORN = 255 };

typedef struct {
    output_file *file;
    bool is_stale;     /* the folder does not have it already */
    bool has_old_file; /* of that name */
    bool has_changed;  /* the name no longer leads to what it did */
} delivery;

typedef struct {
    onncc_job *job;
    const char *path, *manifest;
    char *staging_path;
    int folder, staging;
    table owned;          /* a name in the old manifest -> its hash */
    delivery *deliveries; /* the new manifest is the last */
    size_t count;
} destination;

/* What may be replaced */

static void read_manifest(destination *to)
{
    int descriptor = openat(to->folder, to->manifest, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "r");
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
static sha256 hash_on_disk(const destination *to, const char *name)
{
    int descriptor = openat(to->folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0)
        return (sha256){""};
    sha256 hash = sha256_of_file(descriptor, 0, WHOLE_FILE);
    close(descriptor);
    return hash;
}

static bool may_replace(const destination *to, delivery *item)
{
    const char *name = item->file->name;
    size_t obstacle = disk_find_obstacle(to->folder, name);
    if (obstacle)
        return FAIL(to->job, USAGE_OVERWRITE, NULL, "%s/%.*s is in the way: it is not a folder",
                    to->path, (int)obstacle, name);
    struct stat status;
    sha256 found = hash_on_disk(to, name);
    const char *recorded = table_get(&to->owned, name);
    item->is_stale = !text_equal(found.hex, output_hash(item->file)->hex);
    item->has_old_file = fstatat(to->folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    return !item->is_stale || !item->has_old_file || text_equal(found.hex, recorded) ||
           (text_equal(name, to->manifest) && !S_ISDIR(status.st_mode)) ||
           FAIL(to->job, USAGE_OVERWRITE, NULL, "%s/%s would be overwritten, and %s", to->path,
                name,
                recorded ? "it has been changed since onncc wrote it" : "onncc did not write it");
}

/* Replacing it */

typedef struct {
    char text[32];
} staged_name;

static staged_name staged(const char *age, size_t number)
{
    staged_name name;
    snprintf(name.text, sizeof name.text, "%s-%zu", age, number);
    return name;
}

static bool stage(const destination *to)
{
    for (size_t i = 0; i < to->count; i++) {
        const output_file *file = to->deliveries[i].file;
        if (to->deliveries[i].is_stale &&
            !disk_create(to->staging, staged("new", i).text, file->parts.items, file->parts.count))
            return false;
    }
    return true;
}

static void remove_staging(const destination *to)
{
    for (size_t i = 0; i < to->count; i++) {
        if (!to->deliveries[i].is_stale)
            continue;
        unlinkat(to->staging, staged("new", i).text, 0);
        unlinkat(to->staging, staged("old", i).text, 0);
    }
    rmdir(to->staging_path);
}

/* With a second link, putting the old file back needs no room. Not every file system has links. */
static bool move_file_in(const destination *to, size_t number)
{
    delivery *item = &to->deliveries[number];
    const char *name = item->file->name;
    staged_name old = staged("old", number);
    if (item->has_old_file && linkat(to->folder, name, to->staging, old.text, 0) != 0) {
        if (renameat(to->folder, name, to->staging, old.text) != 0)
            return false;
        item->has_changed = true;
    }
    if (!disk_make_parents(to->folder, name) ||
        renameat(to->staging, staged("new", number).text, to->folder, name) != 0)
        return false;
    item->has_changed = true;
    return true;
}

static bool undo_moves(const destination *to)
{
    bool undone = true;
    for (size_t i = 0; i < to->count; i++) {
        const delivery *item = &to->deliveries[i];
        const char *name = item->file->name;
        if (item->has_changed && item->has_old_file)
            undone &= renameat(to->staging, staged("old", i).text, to->folder, name) == 0;
        else if (item->has_changed)
            undone &= unlinkat(to->folder, name, 0) == 0;
        if (!item->has_old_file)
            disk_remove_parents(to->folder, name);
    }
    return undone;
}

static void remove_leftovers(const destination *to)
{
    for (size_t i = 0; i < to->owned.capacity; i++) {
        const table_entry *old = &to->owned.entries[i];
        if (!old->key || table_get(&to->job->files.outputs_by_name, old->key) ||
            disk_find_obstacle(to->folder, old->key) ||
            !text_equal(hash_on_disk(to, old->key).hex, old->value))
            continue;
        unlinkat(to->folder, old->key, 0);
        disk_remove_parents(to->folder, old->key);
    }
}

/* Returns 0, an errno or TORN, as do those that call it. */
static int move_in(const destination *to)
{
    int cause = 0;
    for (size_t i = 0; i < to->count && !cause; i++)
        cause = !to->deliveries[i].is_stale || move_file_in(to, i) ? 0 : errno;
    if (!cause)
        remove_leftovers(to);
    else if (!undo_moves(to))
        cause = TORN;
    remove_staging(to);
    return cause;
}

/* The child leaves our process group, which is what a supervisor kills. */
static int move_in_whatever_happens(const destination *to)
{
    pid_t child = fork();
    if (child == 0) {
        setpgid(0, 0);
        _exit(move_in(to));
    }
    if (child < 0)
        return move_in(to);
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : TORN;
}

static int replace_stale_files(destination *to)
{
    if (!mkdtemp(to->staging_path))
        return errno;
    to->staging = open(to->staging_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool is_staged = to->staging >= 0 && stage(to);
    int cause = is_staged ? move_in_whatever_happens(to) : errno;
    if (!is_staged || cause == TORN)
        remove_staging(to);
    if (to->staging >= 0)
        close(to->staging);
    return cause;
}

static int deliver(destination *to)
{
    bool has_stale = false;
    for (size_t i = 0; i < to->count; i++)
        has_stale |= to->deliveries[i].is_stale;
    int cause = has_stale ? replace_stale_files(to) : 0;
    /* A rule for make needs the others to be newer than the model too. */
    for (size_t i = 0; i < to->count && !cause; i++)
        if (!to->deliveries[i].is_stale)
            utimensat(to->folder, to->deliveries[i].file->name, NULL, 0);
    return cause;
}

/* Sharing the folder */

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

static void remove_staging_of_killed_jobs(const destination *to)
{
    DIR *folder = opendir(to->path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (text_starts_with(entry->d_name, STAGING))
            nftw(onncc_format(to->job, "%s/%s", to->path, entry->d_name), remove_entry, 16,
                 FTW_DEPTH | FTW_PHYS);
    closedir(folder);
}

/* Jobs that share a destination take turns. Without locks, as on some NFS, they go ahead, and so
 * they do after a while if the holder is no job but a script that runs onncc under `flock DIR`.
 * Returns whether the turn is surely ours. */
static bool take_turn(const destination *to)
{
    for (int waited_ms = 0; waited_ms < MAX_WAIT_MS; waited_ms += WAIT_STEP_MS) {
        if (flock(to->folder, LOCK_EX | LOCK_NB) == 0)
            return true;
        if (errno != EWOULDBLOCK)
            break;
        if (waited_ms == 0)
            job_progress(to->job, "wait for the output folder", 90);
        usleep(WAIT_STEP_MS * 1000);
    }
    return false;
}

/* The whole */

/* Adds the new manifest to the job's files. */
static destination plan(onncc_job *job, const char *path, const char *manifest)
{
    const job_files *files = &job->files;
    text listing = {.job = job};
    for (size_t i = 0; i < files->outputs.count; i++)
        text_add(&listing, "%s  %s\n", output_hash(files->outputs.items[i])->hex,
                 files->outputs.items[i]->name);
    onncc_file_append(job, manifest, text_bytes(&listing));
    destination to = {job,
                      path,
                      manifest,
                      onncc_format(job, "%s/" STAGING "XXXXXX", path),
                      .deliveries = NEW_ARRAY(job, delivery, files->outputs.count),
                      .count = files->outputs.count};
    for (size_t i = 0; i < to.count; i++)
        to.deliveries[i].file = files->outputs.items[i];
    return to;
}

/* A disk that is full or broken is no mistake of the user's. */
static bool cannot_write(const destination *to, int cause)
{
    if (cause == TORN)
        return FAIL(to->job, with_remedy(to->job, FILE_UNWRITABLE, "check the disk, and try again"),
                    NULL, "cannot write to %s, which is left with both old and new files",
                    to->path);
    bool is_disks = cause == ENOSPC || cause == EDQUOT || cause == EIO;
    return FAIL(to->job, is_disks ? FILE_UNWRITABLE : USAGE_OUTPUT, NULL, "cannot write to %s: %s",
                to->path, strerror(cause));
}

static bool commit_in_turn(destination *to, bool is_new)
{
    read_manifest(to);
    for (size_t i = 0; i < to->count; i++)
        if (!may_replace(to, &to->deliveries[i]))
            return false;
    int cause = deliver(to);
    if (cause && is_new)
        rmdir(to->path);
    return !cause || cannot_write(to, cause);
}

bool folder_commit(onncc_job *job, const char *folder, const char *manifest)
{
    destination to = plan(job, folder, manifest);
    bool is_new = access(folder, F_OK) != 0;
    to.folder = disk_make_parents(AT_FDCWD, to.staging_path)
                    ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                    : -1;
    if (to.folder < 0)
        return cannot_write(&to, errno);
    if (take_turn(&to) && !is_new)
        remove_staging_of_killed_jobs(&to);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    bool committed = commit_in_turn(&to, is_new);
    close(to.folder);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return committed;
}
