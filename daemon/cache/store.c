#include "daemon/cache/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/descriptor.h"

enum { BLOCK_BYTES = 4096, LEDGER_LOCK = 0, CLAIM_DIGITS = 15 };

#define LEDGER_MARK UINT64_C(0x327265676465636f)
/* From the store's folder. `run` puts what it has built there, and store_settle counts it. */
#define OBJECTS "../objects/"

typedef struct {
    uint64_t mark;
    /* It grows before an entry is written, and falls only when the folder has been counted. So a
     * process that is killed makes it too high, not too low. */
    uint64_t bytes;
    uint64_t object_bytes; /* as last counted */
    uint64_t outcomes[OUTCOME_COUNT];
} totals;

typedef struct {
    char path[sizeof OBJECTS + NAME_MAX];
    bool is_object;
    uint64_t bytes;
    struct timespec used;
} listed_file;

typedef struct {
    listed_file *files;
    size_t count, capacity;
    uint64_t bytes, object_bytes;
} listing;

/* `path` ends in a slash. Returns 0, or the errno of the first folder that could not be made. */
static int make_folders(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        int cause = mkdir(path, 0777) == 0 || errno == EEXIST ? 0 : errno;
        *slash = '/';
        if (cause)
            return cause;
    }
    return 0;
}

store store_open(const char *cache_folder, unsigned limit_mb)
{
    store local = {-1, -1, (uint64_t)limit_mb << 20, ENAMETOOLONG};
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/results/", cache_folder) < (int)sizeof path)
        local.refusal = access(path, F_OK) == 0 ? 0 : make_folders(path);
    if (local.refusal)
        return local;
    local.folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (local.folder >= 0)
        local.ledger = openat(local.folder, "ledger", O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    local.refusal = local.ledger < 0 ? errno : 0;
    return local;
}

void store_close(store *local)
{
    descriptor_close(local->folder);
    descriptor_close(local->ledger);
}

/* Locks are bytes of the ledger, so none is ever left behind. False only if another has it: where
 * locks do not work, work is repeated but stays right. */
static bool lock_byte(const store *local, off_t byte, short type, bool waits)
{
    struct flock range = {.l_type = type, .l_start = byte, .l_len = 1};
    return fcntl(local->ledger, waits ? F_SETLKW : F_SETLK, &range) == 0 ||
           (errno != EAGAIN && errno != EACCES);
}

static off_t claim_byte(const entry_name *name)
{
    char digits[CLAIM_DIGITS + 1] = "";
    memcpy(digits, name->text, CLAIM_DIGITS);
    return LEDGER_LOCK + 1 + strtoll(digits, NULL, 16);
}

bool store_claim(const store *local, const entry_name *name, bool waits)
{
    return lock_byte(local, claim_byte(name), F_WRLCK, waits);
}

void store_let_go(const store *local, const entry_name *name)
{
    lock_byte(local, claim_byte(name), F_UNLCK, false);
}

static uint64_t in_blocks(uint64_t bytes)
{
    return (bytes + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static uint64_t *total_for(listing *all, bool is_object)
{
    return is_object ? &all->object_bytes : &all->bytes;
}

static void add_file(listing *all, bool is_object, const char *name, const struct stat *status)
{
    if (all->count == all->capacity) {
        all->capacity = 2 * all->capacity + 64;
        all->files = reallocarray(all->files, all->capacity, sizeof *all->files);
    }
    listed_file *file = &all->files[all->count++];
    *file = (listed_file){"", is_object, in_blocks((uint64_t)status->st_size), status->st_mtim};
    snprintf(file->path, sizeof file->path, "%s%s", is_object ? OBJECTS : "", name);
    *total_for(all, is_object) += file->bytes;
}

/* Only what onncc has named, so that nothing else is ever removed. */
static void add_folder(listing *all, const store *local, bool of_objects)
{
    int folder =
        openat(local->folder, of_objects ? OBJECTS : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *stream = folder < 0 ? NULL : fdopendir(folder);
    if (!stream) {
        descriptor_close(folder);
        return;
    }
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(stream));)
        if (digest_is_prefix_of(entry->d_name) &&
            fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            add_file(all, of_objects, entry->d_name, &status);
    closedir(stream);
}

static listing list_files(const store *local)
{
    listing all = {0};
    add_folder(&all, local, false);
    add_folder(&all, local, true);
    return all;
}

static int by_last_use(const void *left, const void *right)
{
    const struct timespec *a = &((const listed_file *)left)->used;
    const struct timespec *b = &((const listed_file *)right)->used;
    return a->tv_sec != b->tv_sec ? (a->tv_sec > b->tv_sec) - (a->tv_sec < b->tv_sec)
                                  : (a->tv_nsec > b->tv_nsec) - (a->tv_nsec < b->tv_nsec);
}

/* Tells `sum` what is left. */
static void shrink(const store *local, totals *sum, uint64_t goal)
{
    listing all = list_files(local);
    if (all.count)
        qsort(all.files, all.count, sizeof *all.files, by_last_use);
    for (size_t i = 0; i < all.count && (all.bytes + all.object_bytes > goal || goal == 0); i++)
        if (unlinkat(local->folder, all.files[i].path, 0) == 0 || errno == ENOENT)
            *total_for(&all, all.files[i].is_object) -= all.files[i].bytes;
    free(all.files);
    sum->bytes = all.bytes;
    sum->object_bytes = all.object_bytes;
}

static totals take_ledger(const store *local)
{
    totals found;
    lock_byte(local, LEDGER_LOCK, F_WRLCK, true);
    if (descriptor_read(local->ledger, &found, sizeof found, 0) && found.mark == LEDGER_MARK)
        return found;
    found = (totals){LEDGER_MARK};
    shrink(local, &found, UINT64_MAX);
    return found;
}

static bool return_ledger(const store *local, const totals *updated)
{
    bool written = pwrite(local->ledger, updated, sizeof *updated, 0) == sizeof *updated;
    int cause = errno;
    lock_byte(local, LEDGER_LOCK, F_UNLCK, false);
    errno = cause;
    return written;
}

void store_count(const store *local, outcome counted)
{
    if (local->refusal)
        return;
    totals all = take_ledger(local);
    all.outcomes[counted]++;
    return_ledger(local, &all);
}

/* It frees a tenth more than it must, so that the folder is not counted for every entry. */
static void make_room(const store *local, totals *all, uint64_t bytes)
{
    uint64_t room = local->limit - bytes;
    if (all->bytes + all->object_bytes > room)
        shrink(local, all, room - room / 10);
}

static bool reserve(const store *local, uint64_t bytes)
{
    totals all = take_ledger(local);
    make_room(local, &all, bytes);
    all.bytes += bytes;
    return return_ledger(local, &all);
}

void store_settle(const store *local)
{
    if (local->refusal)
        return;
    totals all = take_ledger(local);
    listing objects = {0};
    add_folder(&objects, local, true);
    free(objects.files);
    all.object_bytes = objects.object_bytes;
    make_room(local, &all, 0);
    return_ledger(local, &all);
}

int store_get(const store *local, const entry_name *name)
{
    int descriptor = openat(local->folder, name->text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor >= 0)
        futimens(descriptor, NULL);
    return descriptor;
}

int store_draft(const store *local)
{
    int draft = openat(local->folder, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0666);
    return draft >= 0 ? draft : descriptor_new();
}

static bool link_or_copy(const store *local, int descriptor, const char *name)
{
    char source[32];
    snprintf(source, sizeof source, "/proc/self/fd/%d", descriptor);
    if (linkat(AT_FDCWD, source, local->folder, name, AT_SYMLINK_FOLLOW) == 0)
        return true;
    int copy = openat(local->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    bool copied = copy >= 0 && descriptor_copy(descriptor, copy, descriptor_size(descriptor));
    if (copied)
        return close(copy) == 0;
    descriptor_close(copy);
    return false;
}

bool store_put(const store *local, const entry_name *name, int descriptor)
{
    uint64_t bytes = in_blocks(descriptor_size(descriptor));
    errno = local->refusal ? local->refusal : EFBIG;
    if (local->refusal || bytes > local->limit || !reserve(local, bytes))
        return false;
    uint64_t unique = 0;
    char partial[sizeof name->text + 32];
    if (getrandom(&unique, sizeof unique, 0) != sizeof unique)
        return false;
    snprintf(partial, sizeof partial, "%.*s.%" PRIx64, DIGEST_DIGITS, name->text, unique);
    if (link_or_copy(local, descriptor, partial) &&
        renameat(local->folder, partial, local->folder, name->text) == 0)
        return true;
    int cause = errno;
    unlinkat(local->folder, partial, 0);
    errno = cause;
    return false;
}

void store_remove(const store *local, const entry_name *name)
{
    unlinkat(local->folder, name->text, 0);
}

json_t *store_stats(const store *local)
{
    totals all = take_ledger(local);
    return_ledger(local, &all);
    listing found = list_files(local);
    json_int_t results = 0;
    for (size_t i = 0; i < found.count; i++)
        results += strcmp(found.files[i].path + DIGEST_DIGITS, RESULT_SUFFIX) == 0;
    free(found.files);
    uint64_t bytes = found.bytes + found.object_bytes;
    return json_pack("{sI sI sI sI sI sI}", "entries", results, "bytes", (json_int_t)bytes,
                     "limit_bytes", (json_int_t)local->limit, "hits", (json_int_t)all.outcomes[HIT],
                     "shared_hits", (json_int_t)all.outcomes[SHARED_HIT], "misses",
                     (json_int_t)all.outcomes[MISS]);
}

bool store_clear(const store *local)
{
    take_ledger(local);
    totals fresh = {LEDGER_MARK};
    shrink(local, &fresh, 0);
    int cause = errno;
    return_ledger(local, &fresh);
    errno = cause;
    return fresh.bytes + fresh.object_bytes == 0;
}
