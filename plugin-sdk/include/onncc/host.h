/* Running jobs: for the onnccd and onncc-opt of the same build, not for plugins. This header is not
 * installed, and is no part of the frozen ABI.
 *
 * The library never prints, exits or aborts. It reaches its surroundings through these calls. */
#ifndef ONNCC_HOST_H
#define ONNCC_HOST_H

#include <stddef.h>

typedef struct onncc_host {
    size_t size; /* sizeof(onncc_host) */
    void *context;
    /* The reading half of the file service: a descriptor for `path`, or -1 with errno set. */
    int (*open_file)(void *context, const char *path);
    /* May be NULL. */
    void (*progress)(void *context, const char *step, int percent);
    /* Must not return. A job is a process, so the host answers the request and exits. */
    void (*out_of_memory)(void *context);
    /* NULL, unless the job's files are on another machine. Then it gives the `answer` that the
     * method "answer" has there for the parameters `question`. The library frees it. */
    char *(*ask)(void *context, const char *question);
} onncc_host;

/* Runs one job. `params` and the result are JSON (docs/rpc.md); the caller frees the result.
 * Returns NULL if there is no such method. */
char *onncc_host_call(const onncc_host *host, const char *method, const char *params);

/* The folder beside the library that holds the installed plugins. The caller frees it. */
char *onncc_host_plugin_folder(void);

#endif
