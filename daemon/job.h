/* A job, between the queue that orders it and the code that watches its worker. */
#ifndef DAEMON_JOB_H
#define DAEMON_JOB_H

#include "daemon/state.h"
#include "daemon/supervisor.h"

struct job {
    supervisor *daemon;
    return_address address;
    const char *method;
    json_t *params;
    uint64_t number, turn, accepted_ms, started_ms;
    job_state state;
    enum { UNDISTURBED, CANCELLED, TIMED_OUT } fate;
    struct worker_process *worker; /* NULL while it waits */
    TAILQ_ENTRY(job) link;
};

/* queue.c */

/* Takes over `value`. */
void job_tell_progress(const job *task, json_t *value);
void job_set_state(job *task, job_state state);
/* Answers the request with `response`, which it takes over, and frees the job. */
void job_finish(job *task, json_t *response);

/* record.c */

/* A new object with the job's number, method, model, target and client. */
json_t *record_describe(const job *task);
/* Counts and logs a job that ends with `response`, which it borrows. */
void record_end(const job *task, const json_t *response);

/* process.c */

/* However the worker ends, and even if it never starts, job_finish is called once. */
void process_start(job *task);
/* Asks the worker to stop, and kills it if it does not. */
void process_terminate(job *task);
pid_t process_id(const job *task);

#endif
