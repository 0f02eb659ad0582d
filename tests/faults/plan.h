/* What the sweep and the preloaded library share, in the file that $FAULT_PLAN names. The count is
 * there too, so that a process and those that it forks go through one sequence. */
#ifndef TESTS_FAULTS_PLAN_H
#define TESTS_FAULTS_PLAN_H

#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_POINTS = 1 << 20 };

typedef enum { CLIENT, SUPERVISOR, WORKER, NODE, ROLE_COUNT, NOBODY = ROLE_COUNT } role;
typedef enum { ALLOCATIONS, WRITES } family;

/* Beside exit statuses, for an allocation that has been tried in a copy of the process. */
enum { GOES_ON = 255 };

typedef struct {
    int writes_before;
    int ending; /* the copy's exit status, or GOES_ON if it did anything but leave */
} trial;

typedef struct {
    bool is_armed;
    role victim;
    family counted;
    long first;      /* the number of the call that fails, from 1; with 0, none does */
    bool persists;   /* every later one fails too */
    int cause;       /* the errno of a write */
    bool tries_each; /* fills `trials` */
    long count, writes;
    char call[16]; /* the name of the first that failed */
    trial trials[MAX_POINTS];
} fault_plan;

/* The calls are raw, since the library stands in front of the usual ones. NULL on failure. */
static inline fault_plan *open_plan(void)
{
    const char *path = getenv("FAULT_PLAN");
    long file = path ? syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CREAT, 0600) : -1;

    long address = syscall(SYS_ftruncate, file, sizeof(fault_plan)) == 0
                       ? syscall(SYS_mmap, NULL, sizeof(fault_plan), PROT_READ | PROT_WRITE,
                                 MAP_SHARED, file, 0L)
                       : -1;
    syscall(SYS_close, file);
    return address == -1 ? NULL : (fault_plan *)address; /* NOLINT(performance-no-int-to-ptr) */
}

#endif
