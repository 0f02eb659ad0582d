#include "rpc/exhaustion.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "rpc/show.h"

static void (*own_end)(void);

void exhaustion_leave_by(void (*leave)(void))
{
    own_end = leave;
}

void exhaustion_leave(void *unused)
{
    (void)unused;
    if (own_end)
        own_end();
    static char message[] = ": fatal: out of memory [service.memory]\n"
                            "  remedy: free some memory, or raise the limit that ulimit sets\n";
    struct iovec parts[] = {{program_invocation_short_name, strlen(program_invocation_short_name)},
                            {message, sizeof message - 1}};
    (void)!writev(STDERR_FILENO, parts, 2);
    _exit(EXIT_FAILED);
}

/* ASan stands in front of malloc itself, and does not return NULL either. */
#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define HAS_ASAN
#endif
#endif
#if !defined __SANITIZE_ADDRESS__ && !defined HAS_ASAN

/* The C library's allocator, or one that the user has preloaded. */
static struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
} next;

static void find_allocator(void)
{
    if (next.realloc)
        return;
    next.malloc = dlsym(RTLD_NEXT, "malloc");
    next.calloc = dlsym(RTLD_NEXT, "calloc");
    next.realloc = dlsym(RTLD_NEXT, "realloc");
}

static void *checked(void *memory, bool may_be_null)
{
    if (!memory && !may_be_null)
        exhaustion_leave(NULL);
    return memory;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

void *malloc(size_t size)
{
    find_allocator();
    return checked(next.malloc(size), false);
}

void *calloc(size_t count, size_t size)
{
    find_allocator();
    return checked(next.calloc(count, size), false);
}

void *realloc(void *old, size_t size)
{
    find_allocator();
    return checked(next.realloc(old, size), old && size == 0);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#endif
