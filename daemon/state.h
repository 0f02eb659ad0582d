/* What a job is doing. A worker tells its supervisor of each change, with the notification
 * `$/state`. Past JOB_RUNNING a job is parked: it waits for something else, and uses no core. */
#ifndef DAEMON_STATE_H
#define DAEMON_STATE_H

typedef enum {
    JOB_WAITING,
    JOB_RUNNING,
    JOB_DUPLICATE,    /* an identical job is running */
    JOB_TRANSFERRING, /* to or from the shared cache */
    JOB_LAUNCHING,    /* the launcher has not found it a place yet */
    JOB_REMOTE,
    JOB_STATE_COUNT
} job_state;

static inline const char *job_state_name(job_state state)
{
    static const char *const names[] = {"waiting",      "running",   "duplicate",
                                        "transferring", "launching", "remote"};
    return names[state];
}

#endif
