/* A worker answers one request on its standard input, and exits. */
#ifndef DAEMON_WORKER_H
#define DAEMON_WORKER_H

#include <jansson.h>

#include "daemon/config.h"
#include "daemon/state.h"
#include "onncc/host.h"

typedef struct {
    onncc_host host; /* whose context is this worker */
    int channel;
    config config;
    const char *method;
    json_t *params;
    json_t *remarks; /* the service's own diagnostics, which follow the job's */
    /* Encoded ahead of time, because there is no memory to do it when it is needed. */
    char *out_of_memory;
    size_t out_of_memory_size;
} worker;

/* Returns the exit status. */
int work(void);

void worker_enter(const worker *self, job_state state);
/* Takes over `message`. */
void worker_remark(worker *self, const char *level, const char *id, json_t *message,
                   const char *remedy);

/* These serve a worker on another machine too. */

/* Returns a descriptor for what was `stream`. */
int worker_hide_stream(int stream);
/* Sets the limit, and returns the result of a job that goes past it. */
json_t *worker_limit_memory(const json_t *params);
/* For onncc_host. */
void worker_out_of_memory(void *context);

#endif
