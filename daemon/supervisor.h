/* The supervisor: one event loop that accepts requests and watches workers. It never opens a model
 * or loads a plugin, so nothing that a job does can bring it down. */
#ifndef DAEMON_SUPERVISOR_H
#define DAEMON_SUPERVISOR_H

#include <jansson.h>
#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

#include "daemon/config.h"
#include "daemon/log.h"
#include "rpc/frame.h"

enum { MAX_BATCH = 1024 };

typedef struct connection connection;
typedef struct job job;

typedef struct {
    const char *socket_path; /* NULL for a private supervisor, which serves its standard input */
    int listener, lock;
    config config;
    char *config_path;    /* may be NULL */
    json_t *cache_folder; /* for requests that name none; may be NULL */
    event_log log;
} supervisor_settings;

typedef struct {
    supervisor_settings settings;
    uv_loop_t loop;
    uv_pipe_t listener;
    uv_timer_t tick;
    uv_signal_t signals[3];
    ino_t socket_inode;
    uint64_t started_ms, last_active_ms;
    bool stopping;
    LIST_HEAD(, connection) connections;
    TAILQ_HEAD(job_list, job) waiting, running;
    size_t connection_count, waiting_count, running_count, parked_count, finished_count;
    uint64_t accepted_count, current_turn;
    json_t *counters; /* name -> how often it has happened */
} supervisor;

/* supervisor.c */

/* Returns the exit status. */
int supervisor_main(supervisor_settings settings);
/* Takes no more connections, lets the accepted jobs finish, and then leaves the loop. */
void supervisor_stop(supervisor *daemon);
/* Call it when a job or a connection has ended. */
void supervisor_note_activity(supervisor *daemon);

/* record.c */

/* A new object, with each counter at zero. */
json_t *record_new_counters(void);
/* Adds to one of them. Any other name is ignored. */
void record_count(supervisor *daemon, const char *counter, json_int_t amount);

/* connection.c */

/* Where the answer to one request goes. */
typedef struct {
    connection *to;
    struct batch *batch; /* NULL for a request that came alone */
    json_t *id;          /* NULL for a notification */
} return_address;

/* What the queue knows of a client. */
typedef struct {
    pid_t pid;
    size_t waiting_count;
    uint64_t last_turn;
    bool is_congested; /* it has much left to read, so it is given nothing new */
} account;

/* Serves the next connection on the listener, or the descriptor if that is not negative. */
void connection_open(supervisor *daemon, int descriptor);
/* Each closes once it has sent what it has queued. */
void connection_close_all(supervisor *daemon);
/* It lasts until the client is gone and all its requests are answered. */
account *connection_account(connection *client);
/* Both take over `message`. Each address is answered exactly once. */
void connection_notify(connection *client, json_t *message);
void connection_answer(return_address *address, json_t *message);

/* methods.c */

/* Returns a new response, or NULL if the request has become a job, which then owns the address.
 * It borrows `params`, which may be NULL. */
json_t *methods_respond(supervisor *daemon, const return_address *address, const char *method,
                        json_t *params);

/* queue.c */

/* Which jobs are meant. A member that is zero leaves none out. */
typedef struct {
    const connection *client;
    const json_t *request_id;
    uint64_t number;
} job_filter;

/* Takes over `address` and `params`. `method` must outlast the job. */
void queue_add(supervisor *daemon, return_address address, const char *method, json_t *params);
/* Starts as many jobs as there is room for. */
void queue_advance(supervisor *daemon);
/* Returns how many it cancelled. */
size_t queue_cancel(supervisor *daemon, job_filter filter);
/* A new array, of the running jobs and then the waiting ones. */
json_t *queue_list(supervisor *daemon);

#endif
