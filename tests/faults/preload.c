/* Preloaded into onncc and onnccd, it fails the allocation or the write that the plan names. It
 * counts from the start of main until the process begins to leave. */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "plan.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses) */
#define REAL(name)                                         \
    ({                                                     \
        static __typeof__(name) *found;                    \
        found ? found : (found = dlsym(RTLD_NEXT, #name)); \
    })

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

static fault_plan *plan;
static role own_role = NOBODY;
static bool is_copy;

static bool is_watched(void)
{
    return own_role != NOBODY && plan->is_armed && plan->victim == own_role;
}

static _Noreturn void end_now(int status)
{
    for (;;)
        syscall(SYS_exit_group, status);
}

static bool is_chosen(const char *call)
{
    long number = __atomic_add_fetch(&plan->count, 1, __ATOMIC_RELAXED);
    if (number == plan->first)
        strncpy(plan->call, call, sizeof plan->call - 1);
    return plan->first && (number == plan->first || (number > plan->first && plan->persists));
}

/* Allocations */

/* A copy of the process meets the failure, and the process itself goes on. The copy is stopped
 * before it can change anything, and it has no exit signal, so the process never hears of it. */
static bool fails_in_a_copy(long number)
{
    int before = errno;
    long copy = syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    is_copy = copy == 0;
    int status = -1;
    while (copy > 0 && waitpid((pid_t)copy, &status, __WCLONE) < 0 && errno == EINTR)
        continue;
    if (!is_copy && number < MAX_POINTS)
        plan->trials[number] =
            (trial){(int)plan->writes, WIFEXITED(status) ? WEXITSTATUS(status) : GOES_ON};
    errno = before;
    return is_copy;
}

static bool allocation_fails(const char *call)
{
    if (is_copy)
        end_now(GOES_ON);
    bool fails = is_watched() && plan->counted == ALLOCATIONS &&
                 (is_chosen(call) || (plan->tries_each && fails_in_a_copy(plan->count)));
    errno = fails ? ENOMEM : errno;
    return fails;
}

void *malloc(size_t size)
{
    return allocation_fails(__func__) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return allocation_fails(__func__) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
    return size && allocation_fails(__func__) ? NULL : __libc_realloc(old, size);
}

void *mmap(void *at, size_t size, int access, int flags, int file, off_t offset)
{
    return allocation_fails(__func__) ? MAP_FAILED
                                      : REAL(mmap)(at, size, access, flags, file, offset);
}

/* Writes */

static bool write_fails(const char *call)
{
    if (is_copy)
        end_now(GOES_ON);
    if (!is_watched())
        return false;
    plan->writes++;
    bool fails = plan->counted == WRITES && is_chosen(call);
    errno = fails ? plan->cause : errno;
    return fails;
}

static bool is_of_kind(int descriptor, mode_t kind)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && (status.st_mode & S_IFMT) == kind;
}

/* A disk that fills up first takes a part. A socket has no disk, so it only ever takes parts, and
 * what little goes into pipes and events goes whole. */
static ssize_t allowed_bytes(const char *call, int descriptor, size_t size)
{
    bool is_socket = is_of_kind(descriptor, S_IFSOCK);
    if (!(is_copy || is_socket || is_of_kind(descriptor, S_IFREG)) || !write_fails(call))
        return (ssize_t)size;
    bool takes_part = is_socket || (plan->cause == ENOSPC && plan->count == plan->first);
    return takes_part ? (ssize_t)(size + 1) / 2 : -1;
}

ssize_t write(int descriptor, const void *bytes, size_t size)
{
    ssize_t allowed = allowed_bytes(__func__, descriptor, size);
    return allowed < 0 ? -1 : REAL(write)(descriptor, bytes, (size_t)allowed);
}

ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset)
{
    ssize_t allowed = allowed_bytes(__func__, descriptor, size);
    return allowed < 0 ? -1 : REAL(pwrite)(descriptor, bytes, (size_t)allowed, offset);
}

ssize_t writev(int descriptor, const struct iovec *parts, int count)
{
    if (descriptor == STDERR_FILENO)
        return is_copy ? 0 : REAL(writev)(descriptor, parts, count);
    const struct iovec *first = parts + (count > 1 && parts->iov_len == 0);
    ssize_t allowed = allowed_bytes(__func__, descriptor, first->iov_len);
    return allowed < 0                        ? -1
           : (size_t)allowed < first->iov_len ? REAL(write)(descriptor, first->iov_base, allowed)
                                              : REAL(writev)(descriptor, parts, count);
}

/* As on NFS, a close that fails has lost some of what was written. */
int close(int descriptor)
{
    int before = errno;
    bool is_written = is_watched() && is_of_kind(descriptor, S_IFREG) &&
                      (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY;
    errno = before;
    bool fails = is_written && write_fails(__func__);
    struct stat status;
    if (fails && fstat(descriptor, &status) == 0)
        (void)!REAL(ftruncate)(descriptor, status.st_size / 2);
    return REAL(close)(descriptor) != 0 || fails ? -1 : 0;
}

static int open_with(int base, const char *path, int flags, va_list rest)
{
    bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? va_arg(rest, mode_t) : 0;
    return creates && write_fails("open") ? -1 : REAL(openat)(base, path, flags, mode);
}

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int descriptor = open_with(AT_FDCWD, path, flags, rest);
    va_end(rest);
    return descriptor;
}

int openat(int base, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int descriptor = open_with(base, path, flags, rest);
    va_end(rest);
    return descriptor;
}

/* Taking the place of a name needs no room, so that goes on working on a disk that stays full. */
int renameat(int from_base, const char *from, int to_base, const char *to)
{
    bool needs_room = faccessat(to_base, to, F_OK, AT_SYMLINK_NOFOLLOW) != 0;
    bool fails = write_fails("rename") && (needs_room || plan->cause != ENOSPC || !plan->persists);
    return fails ? -1 : REAL(renameat)(from_base, from, to_base, to);
}

int rename(const char *from, const char *to)
{
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

#define FAILING(type, name, failure, parameters, arguments)         \
    type name parameters                                            \
    {                                                               \
        return write_fails(#name) ? failure : REAL(name) arguments; \
    }

FAILING(int, mkdir, -1, (const char *path, mode_t mode), (path, mode))
FAILING(int, mkdirat, -1, (int base, const char *path, mode_t mode), (base, path, mode))
FAILING(char *, mkdtemp, NULL, (char *pattern), (pattern))
FAILING(int, memfd_create, -1, (const char *name, unsigned flags), (name, flags))
FAILING(int, ftruncate, -1, (int descriptor, off_t size), (descriptor, size))
FAILING(int, fsync, -1, (int descriptor), (descriptor))
FAILING(int, fdatasync, -1, (int descriptor), (descriptor))
FAILING(int, linkat, -1, (int from_base, const char *from, int to_base, const char *to, int flags),
        (from_base, from, to_base, to, flags))

/* The life of a process */

/* Trying each allocation in a copy is slow, and must not make a plugin seem to hang. */
int poll(struct pollfd *files, nfds_t count, int timeout_ms)
{
    bool is_slowed = own_role == WORKER && is_watched() && plan->tries_each;
    return REAL(poll)(files, count, is_slowed && timeout_ms > 0 ? -1 : timeout_ms);
}

int kill(pid_t process, int number)
{
    return is_copy ? 0 : REAL(kill)(process, number);
}

void _exit(int status)
{
    end_now(status);
}

void exit(int status)
{
    if (is_copy)
        end_now(status);
    own_role = NOBODY;
    REAL(exit)(status);
    __builtin_unreachable();
}

static char variables[2][4096];

/* The daemon has dropped its environment by the time that it starts a worker. */
int execv(const char *path, char *const arguments[])
{
    own_role = NOBODY;
    putenv(variables[0]);
    putenv(variables[1]);
    return REAL(execv)(path, arguments);
}

typedef int main_function(int, char **, char **);
static main_function *real_main;

static role role_of(const char *mode)
{
    return strcmp(program_invocation_short_name, "onncc") == 0    ? CLIENT
           : strcmp(program_invocation_short_name, "onnccd") != 0 ? NOBODY
           : strcmp(mode, "--worker") == 0                        ? WORKER
           : strcmp(mode, "--remote-worker") == 0                 ? NODE
                                                                  : SUPERVISOR;
}

static int watched_main(int argc, char **argv, char **environment)
{
    snprintf(variables[0], sizeof *variables, "LD_PRELOAD=%s", getenv("LD_PRELOAD"));
    snprintf(variables[1], sizeof *variables, "FAULT_PLAN=%s", getenv("FAULT_PLAN"));
    plan = open_plan();
    own_role = plan ? role_of(argc > 1 ? argv[1] : "") : NOBODY;
    exit(real_main(argc, argv, environment));
}

int __libc_start_main(main_function *main, int argc, char **argv, void *init, void *fini,
                      void *loader_fini, void *stack_end)
{
    real_main = main;
    return REAL(__libc_start_main)(watched_main, argc, argv, init, fini, loader_fini, stack_end);
}
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
