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
} worker;

/* Returns the exit status. */
int worker_main(void);

/* Tells the supervisor. */
void worker_enter(const worker *self, job_state state);
/* Adds a diagnostic to the result. Takes over `message`; `remedy` may be NULL. */
void worker_remark(worker *self, const char *level, const char *id, json_t *message,
                   const char *remedy);

/* Moves a standard stream out of plugins' reach, and returns its new descriptor. */
int worker_hide_stream(int stream);

#endif
