/* One client: its frames, its batches, and keeping pace with it. While a client has much left to
 * read, its requests are not read and its jobs are not started. If it stops reading, it is dropped.
 */
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/stream.h"
#include "daemon/supervisor.h"
#include "rpc/message.h"
#include "rpc/socket.h"

enum { CONGESTED_BYTES = 1 << 20, WATCH_MS = 200, LINGER_MS = 2000 };

struct connection {
    supervisor *daemon;
    uv_pipe_t pipe;
    uv_shutdown_t shutdown;
    uv_timer_t timer; /* runs while it has something to read, or has stopped sending */
    frame_reader reader;
    account account;
    uint64_t queued_bytes, taken_bytes, last_taken_ms;
    size_t unanswered;
    int open_handles;
    enum { READING, ANSWERING, FLUSHING, CLOSED } state;
    LIST_ENTRY(connection) link;
};

typedef struct batch {
    json_t *responses;
    size_t unanswered;
} batch;

account *connection_account(connection *client)
{
    return &client->account;
}

static void free_if_unused(connection *client)
{
    if (client->open_handles || client->unanswered)
        return;
    frame_reader_free(&client->reader);
    free(client);
}

static void on_closed(uv_handle_t *handle)
{
    connection *client = handle->data;
    client->open_handles--;
    free_if_unused(client);
}

static void close_now(connection *client)
{
    if (client->state == CLOSED)
        return;
    client->state = CLOSED;
    LIST_REMOVE(client, link);
    client->daemon->connection_count--;
    uv_close((uv_handle_t *)&client->pipe, on_closed);
    uv_close((uv_handle_t *)&client->timer, on_closed);
    queue_cancel(client->daemon, (job_filter){.client = client});
    supervisor_note_activity(client->daemon);
}

static void on_flushed(uv_shutdown_t *request, int status)
{
    (void)status;
    close_now(request->handle->data);
}

static bool has_hung_up(const connection *client)
{
    struct pollfd peer = {.fd = -1};
    uv_fileno((const uv_handle_t *)&client->pipe, &peer.fd);
    return poll(&peer, 1, 0) > 0;
}

static size_t unread_bytes(const connection *client)
{
    return uv_stream_get_write_queue_size((const uv_stream_t *)&client->pipe);
}

static void note_trouble(connection *client, const char *event, const char *reason)
{
    log_event(&client->daemon->settings.log, event,
              json_pack("{si ss}", "client_pid", (int)client->account.pid, "reason", reason));
}

static bool has_stalled(connection *client)
{
    const supervisor *daemon = client->daemon;
    uint64_t now = uv_now(&daemon->loop);
    uint64_t taken = client->queued_bytes - unread_bytes(client);
    if (taken > client->taken_bytes || unread_bytes(client) == 0)
        client->last_taken_ms = now;
    client->taken_bytes = taken;
    double patience_ms =
        daemon->stopping ? LINGER_MS : daemon->settings.config.limits.stall_s * 1000;
    return (double)(now - client->last_taken_ms) > patience_ms;
}

static void on_timer(uv_timer_t *timer)
{
    connection *client = timer->data;
    if (has_hung_up(client)) {
        close_now(client);
    } else if (has_stalled(client)) {
        record_count(client->daemon, "dropped", 1);
        note_trouble(client, "client.dropped", "it does not read");
        close_now(client);
    } else if (client->state == READING && unread_bytes(client) == 0) {
        uv_timer_stop(timer);
    }
}

static void watch(connection *client)
{
    if (uv_is_active((uv_handle_t *)&client->timer))
        return;
    client->last_taken_ms = uv_now(&client->daemon->loop);
    uv_timer_start(&client->timer, on_timer, 0, WATCH_MS);
}

static void on_broken(uv_timer_t *timer)
{
    close_now(timer->data);
}

static void close_when_flushed(connection *client)
{
    if (client->state >= FLUSHING)
        return;
    client->state = FLUSHING;
    uv_read_stop((uv_stream_t *)&client->pipe);
    watch(client);
    if (uv_shutdown(&client->shutdown, (uv_stream_t *)&client->pipe, on_flushed) != 0)
        uv_timer_start(&client->timer, on_broken, 0, 0);
}

void connection_close_all(supervisor *daemon)
{
    connection *client = NULL;
    LIST_FOREACH (client, &daemon->connections, link)
        close_when_flushed(client);
}

static void serve_frames(connection *client);
static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer);

static void on_sent(uv_stream_t *stream)
{
    connection *client = stream->data;
    if (client->state >= FLUSHING || !client->account.is_congested ||
        unread_bytes(client) > CONGESTED_BYTES / 2)
        return;
    client->account.is_congested = false;
    if (client->state == READING)
        uv_read_start(stream, stream_lend_buffer, on_read);
    serve_frames(client);
    queue_advance(client->daemon);
}

void connection_notify(connection *client, json_t *message)
{
    if (client->state >= FLUSHING) {
        json_decref(message);
        return;
    }
    size_t size = stream_send((uv_stream_t *)&client->pipe, message, on_sent);
    client->queued_bytes += size;
    if (size == 0)
        close_when_flushed(client);
    if (unread_bytes(client) > 0)
        watch(client);
    if (unread_bytes(client) > CONGESTED_BYTES) {
        client->account.is_congested = true;
        uv_read_stop((uv_stream_t *)&client->pipe);
    }
}

static void leave_batch(connection *client, batch *group)
{
    if (--group->unanswered > 0)
        return;
    if (json_array_size(group->responses))
        connection_notify(client, json_incref(group->responses));
    json_decref(group->responses);
    free(group);
}

void connection_answer(return_address *address, json_t *message)
{
    connection *client = address->to;
    if (!address->id)
        json_decref(message);
    else if (address->batch)
        json_array_append_new(address->batch->responses, message);
    else
        connection_notify(client, message);
    json_decref(address->id);
    if (address->batch)
        leave_batch(client, address->batch);
    if (--client->unanswered == 0 && client->state == ANSWERING)
        close_when_flushed(client);
    free_if_unused(client);
}

static bool is_valid_id(const json_t *id)
{
    return json_is_string(id) || json_is_number(id) || json_is_null(id);
}

static void handle_request(connection *client, const json_t *request, batch *group)
{
    json_t *id = json_object_get(request, "id");
    json_t *params = json_object_get(request, "params");
    bool valid = rpc_field_is(request, "jsonrpc", "2.0") && rpc_field(request, "method") &&
                 (!id || is_valid_id(id)) &&
                 (!params || json_is_object(params) || json_is_array(params));
    return_address address = {client, group,
                              valid || is_valid_id(id) ? json_incref(id) : json_null()};
    client->unanswered++;
    if (group)
        group->unanswered++;
    json_t *response =
        valid ? methods_respond(client->daemon, &address, rpc_field(request, "method"), params)
              : rpc_error(address.id, RPC_INVALID_REQUEST, "this is not a JSON-RPC 2.0 request");
    if (response)
        connection_answer(&address, response);
}

static bool asks_to_stop(const json_t *request)
{
    return rpc_field_is(request, "jsonrpc", "2.0") && rpc_field_is(request, "method", "shutdown");
}

static void handle_message(connection *client, const json_t *message)
{
    size_t count = json_array_size(message);
    bool stop = asks_to_stop(message);
    if (!message) {
        connection_notify(client, rpc_error(NULL, RPC_PARSE_ERROR, "the body is not JSON"));
    } else if (count > MAX_BATCH) {
        connection_notify(client, rpc_error(NULL, RPC_INVALID_REQUEST,
                                            "a batch holds at most %d requests", MAX_BATCH));
    } else if (count == 0) {
        handle_request(client, message, NULL);
    } else {
        batch *group = malloc(sizeof *group);
        *group = (batch){json_array(), 1}; /* this function's own count keeps it alive */
        /* NOLINTBEGIN(clang-analyzer-unix.Malloc) */
        for (size_t i = 0; i < count; i++) {
            handle_request(client, json_array_get(message, i), group);
            stop |= asks_to_stop(json_array_get(message, i));
        }
        leave_batch(client, group);
        /* NOLINTEND(clang-analyzer-unix.Malloc) */
    }
    if (stop)
        supervisor_stop(client->daemon);
}

/* A client may close its sending half and still wait for its answers. */
static void stop_reading(connection *client)
{
    client->state = ANSWERING;
    uv_read_stop((uv_stream_t *)&client->pipe);
    if (client->unanswered)
        watch(client);
    else
        close_when_flushed(client);
}

static void serve_frames(connection *client)
{
    frame_status status = FRAME_READY;
    while (status == FRAME_READY && client->state == READING && !client->account.is_congested) {
        json_t *message = NULL;
        status = frame_next(&client->reader, &message);
        if (status == FRAME_READY)
            handle_message(client, message);
        json_decref(message);
    }
    if (status != FRAME_BROKEN)
        return;
    record_count(client->daemon, "dropped", 1);
    note_trouble(client, "client.dropped", "it sent a bad header");
    connection_notify(client, rpc_error(NULL, RPC_PARSE_ERROR,
                                        "a message needs a Content-Length header of at most %zu",
                                        MAX_REQUEST_BYTES));
    close_when_flushed(client);
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
    connection *client = stream->data;
    if (count < 0 || !frame_feed(&client->reader, buffer->base, (size_t)count))
        stop_reading(client);
    else
        serve_frames(client);
}

static void turn_away(connection *client, int code, const char *reason)
{
    record_count(client->daemon, "turned_away", 1);
    note_trouble(client, "client.turned-away", reason);
    connection_notify(client, rpc_error(NULL, code, "%s", reason));
    close_when_flushed(client);
}

void connection_open(supervisor *daemon, int descriptor)
{
    connection *client = malloc(sizeof *client);
    *client =
        (connection){.daemon = daemon, .reader = {.limit = MAX_REQUEST_BYTES}, .open_handles = 2};
    uv_pipe_init(&daemon->loop, &client->pipe, 0);
    uv_timer_init(&daemon->loop, &client->timer);
    client->pipe.data = client->timer.data = client;
    LIST_INSERT_HEAD(&daemon->connections, client, link);
    daemon->connection_count++;
    uv_stream_t *stream = (uv_stream_t *)&client->pipe;
    bool opened = descriptor >= 0 ? uv_pipe_open(&client->pipe, descriptor) == 0
                                  : uv_accept((uv_stream_t *)&daemon->listener, stream) == 0 &&
                                        uv_fileno((uv_handle_t *)stream, &descriptor) == 0;
    if (!opened || uv_read_start(stream, stream_lend_buffer, on_read) != 0)
        close_now(client);
    else if (!socket_peer_is_us(descriptor, &client->account.pid))
        turn_away(client, RPC_FORBIDDEN, "this daemon serves only its own user");
    else if (daemon->connection_count > daemon->settings.config.limits.connections)
        turn_away(client, RPC_BUSY, "too many clients are connected; try again later");
}
