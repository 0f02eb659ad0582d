/* The supervisor: one event loop that accepts requests and watches workers. It never opens a model
 * or loads a plugin, so nothing that a job does can bring it down. */
#ifndef DAEMON_SUPERVISOR_H
#define DAEMON_SUPERVISOR_H

#include <jansson.h>
#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

#include "rpc/frame.h"

typedef struct connection connection;
typedef struct job job;

typedef struct {
    const char *socket_path; /* NULL for a private supervisor, which serves its standard input */
    int listener, lock;
    unsigned idle_seconds; /* 0 for never */
    unsigned max_workers;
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
    size_t waiting_count, running_count, finished_count;
} supervisor;

/* supervisor.c */

/* Returns the exit status. */
int supervise(supervisor_settings settings);
/* Takes no more connections, lets the accepted jobs finish, and then leaves the loop. */
void supervisor_stop(supervisor *daemon);
/* Call it when a job or a connection has ended. */
void supervisor_note_activity(supervisor *daemon);
json_t *supervisor_status(supervisor *daemon);

/* Memory for the supervisor's own small records. Without it there is no way to go on. */
void *must_allocate(size_t size) __attribute__((returns_nonnull));
void lend_read_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer);
/* Takes over `message`. False if the peer is gone or has stopped reading. */
bool send_message(uv_stream_t *stream, json_t *message);

/* connection.c */

/* Where the answer to one request goes. */
typedef struct {
    connection *to;
    struct batch *batch; /* NULL for a request that came alone */
    json_t *id;          /* NULL for a notification */
} return_address;

/* Serves the next connection on the listener, or the descriptor if that is not negative. */
void connection_open(supervisor *daemon, int descriptor);
void connections_close_all(supervisor *daemon);
/* Both take over `message`. Each address is answered exactly once. */
void connection_notify(connection *client, json_t *message);
void connection_answer(return_address *address, json_t *message);

/* queue.c */

void queue_add(supervisor *daemon, return_address address, const char *method, json_t *params);
/* Cancels the request `id` of `client`. A NULL id means all of its requests, and a NULL client all.
 */
void queue_cancel(supervisor *daemon, const connection *client, const json_t *id);

#endif
