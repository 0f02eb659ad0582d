/* Building a bundle with its own Makefile, in a scratch folder of links to its files.
 *
 * Objects built from runtime/ and from the harness do not depend on the model, so they are kept in
 * a cache under a hash of the source, the headers beside it and the toolchain. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/disk.h"
#include "support/text.h"
#include "verify/subject.h"

typedef struct {
    const char *built, *cached;
} reusable_object;

typedef VECTOR(reusable_object) object_list;

static const char *read_text(onncc_job *job, const char *path)
{
    onncc_bytes content;
    return onncc_file_read(job, path, &content) ? content.data : "";
}

static const char *without_last_newline(onncc_job *job, const char *lines)
{
    return text_copy(job, lines, strlen(lines) - text_ends_with(lines, "\n"));
}

/* Without the variables by which an outer make would steer ours. */
static char **clean_environment(onncc_job *job)
{
    VECTOR(char *) kept = {0};
    for (char **variable = environ; *variable; variable++)
        if (!text_starts_with(*variable, "MAKE") && !text_starts_with(*variable, "MFLAGS="))
            PUSH(job, &kept, *variable);
    PUSH(job, &kept, NULL);
    return kept.items;
}

int subject_command(const subject *s, const char *const *arguments, const char **output,
                    const char **errors)
{
    onncc_job *job = s->job;
    const char *logs[] = {onncc_format(job, "%s/stdout", s->scratch),
                          onncc_format(job, "%s/stderr", s->scratch)};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 2; i++)
        posix_spawn_file_actions_addopen(&actions, 1 + i, logs[i], O_WRONLY | O_CREAT | O_TRUNC,
                                         0600);
    pid_t child = 0;
    int refusal = posix_spawnp(&child, arguments[0], &actions, NULL, (char *const *)arguments,
                               clean_environment(job));
    posix_spawn_file_actions_destroy(&actions);
    int status = -1;
    errno = refusal;
    while (!refusal && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    *output = refusal ? "" : read_text(job, logs[0]);
    *errors = refusal ? "" : without_last_newline(job, read_text(job, logs[1]));
    return status;
}

static bool link_files(const subject *s, const char *work)
{
    onncc_job *job = s->job;
    const char *folder = path_resolve(job, s->folder);
    file_names names = file_list_folder(job, s->folder);
    bool linked = folder && disk_make_parents(AT_FDCWD, onncc_format(job, "%s/", work));
    for (size_t i = 0; linked && i < names.count; i++)
        linked = text_equal(names.items[i], "build") ||
                 symlink(onncc_format(job, "%s/%s", folder, names.items[i]),
                         onncc_format(job, "%s/%s", work, names.items[i])) == 0;
    return linked ||
           FAIL(job, with_remedy(job, BUNDLE_BUILD, "set TMPDIR to a folder that you can write to"),
                NULL, "cannot prepare %s: %s", work, strerror(errno));
}

/* Returns what make printed, or NULL after reporting. */
static const char *make(const subject *s, const char *work, const char *goal)
{
    const char *jobs = onncc_format(s->job, "-j%ld", sysconf(_SC_NPROCESSORS_ONLN));
    const char *output = NULL;
    const char *errors = NULL;
    int status = subject_command(
        s, (const char *[]){"make", "-s", jobs, "-C", work, "BUILD=build", goal, NULL}, &output,
        &errors);
    if (status < 0)
        return FAIL_NULL(s->job, BUNDLE_BUILD, NULL, "cannot run make: %s", strerror(errno));
    static const char flash_is_full[] = "region `flash' overflowed by ";
    const char *overflow = status ? strstr(errors, flash_is_full) : NULL;
    if (overflow)
        return FAIL_NULL(
            s->job, MEMORY_BOARD, NULL,
            "the weights and code need %llu bytes more flash than the emulated board has",
            strtoull(overflow + strlen(flash_is_full), NULL, 10));
    return status ? FAIL_NULL(s->job, BUNDLE_BUILD, NULL, "the bundle does not build:\n%.4000s",
                              errors)
                  : output;
}

static void find_reusable(const subject *s, const char *work, const char *part,
                          const char *toolchain, object_list *objects)
{
    onncc_job *job = s->job;
    const char *folder = onncc_format(job, "%s/%s", work, part);
    file_names names = file_list_folder(job, folder);
    text shared = {.job = job};
    text_add(&shared, "%s", toolchain);
    for (size_t i = 0; i < names.count; i++)
        if (text_ends_with(names.items[i], ".h"))
            text_add(&shared, "%s\n%s", names.items[i],
                     read_text(job, onncc_format(job, "%s/%s", folder, names.items[i])));
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!text_ends_with(name, ".c") || text_equal(name, "describe.c"))
            continue;
        const char *source = read_text(job, onncc_format(job, "%s/%s", folder, name));
        sha256 key = sha256_of((onncc_bytes[]){text_bytes(&shared), {source, strlen(source)}}, 2);
        PUSH(job, objects,
             (reusable_object){
                 onncc_format(job, "%s/build/%s/%.*so", work, part, (int)strlen(name) - 1, name),
                 onncc_format(job, "%s/objects/%s", s->cache, key.hex)});
    }
}

/* Another job may remove it at any time to make room, and goes by the time of its last use. */
static onncc_bytes read_entry(onncc_job *job, const char *path)
{
    onncc_bytes entry = {0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return entry;
    futimens(descriptor, NULL);
    onncc_file_read(job, onncc_format(job, "/proc/self/fd/%d", descriptor), &entry);
    close(descriptor);
    return entry;
}

/* A cache entry is the object followed by its hash. One that is damaged is a miss. */
static bool restore(onncc_job *job, const reusable_object *object)
{
    onncc_bytes entry = read_entry(job, object->cached);
    if (entry.size < sizeof(sha256))
        return false;
    entry.size -= sizeof(sha256);
    sha256 hash = sha256_of(&entry, 1);
    bool restored = memcmp(hash.hex, (const char *)entry.data + entry.size, sizeof hash) == 0 &&
                    disk_make_parents(AT_FDCWD, object->built) &&
                    disk_create(AT_FDCWD, object->built, &entry, 1);
    if (!restored)
        unlink(object->built);
    return restored;
}

/* A cache that cannot be written only costs time. */
static void keep(onncc_job *job, const reusable_object *object)
{
    onncc_bytes content;
    if (access(object->built, R_OK) != 0 || !onncc_file_read(job, object->built, &content))
        return;
    sha256 hash = sha256_of(&content, 1);
    const char *partial = onncc_format(job, "%s.%ld", object->cached, (long)getpid());
    if (!disk_make_parents(AT_FDCWD, partial) ||
        !disk_create(AT_FDCWD, partial, (onncc_bytes[]){content, {hash.hex, sizeof hash}}, 2) ||
        rename(partial, object->cached) != 0)
        unlink(partial);
}

bool subject_build(subject *s)
{
    onncc_job *job = s->job;
    const char *work = onncc_format(job, "%s/bundle", s->scratch);
    job_progress(job, "build", 10);
    const char *toolchain = link_files(s, work) ? make(s, work, "toolchain") : NULL;
    if (!toolchain)
        return false;
    object_list objects = {0};
    object_list missing = {0};
    if (s->cache) {
        find_reusable(s, work, "runtime", toolchain, &objects);
        find_reusable(s, work, "main", toolchain, &objects);
    }
    for (size_t i = 0; i < objects.count; i++)
        if (!restore(job, &objects.items[i]))
            PUSH(job, &missing, objects.items[i]);
    if (!make(s, work, "build/harness"))
        return false;
    for (size_t i = 0; i < missing.count; i++)
        keep(job, &missing.items[i]);
    onncc_report(job, INFO_SUMMARY, NULL, "reused %zu of %zu runtime objects",
                 objects.count - missing.count, objects.count);
    job_progress(job, "run", 70);
    return true;
}
