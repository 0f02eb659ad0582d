#include "client/calls.h"

#include <poll.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "client/interruption.h"
#include "client/progress.h"
#include "rpc/frame.h"
#include "rpc/message.h"

/* The window is enough to fill a cluster. When the daemon's queue is full it narrows to the jobs
 * in flight, and each answer widens it again. If it closes, a pause opens it. */
enum { WIDEST_WINDOW = 256 };

typedef struct {
    enum { UNSENT, QUEUED, STARTED, ANSWERED } state;
    double since;
    json_t *result;
} call;

/* A call's index is its request's id and its progress token. */
typedef struct {
    int descriptor;
    const char *method;
    const json_t *requests;
    call *calls;
    size_t count, answered, in_flight, window, pauses;
    size_t next; /* no call before this one is unsent */
    frame_reader reader;
} exchange;

double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool may_send(const exchange *x)
{
    return x->in_flight < x->window && x->answered + x->in_flight < x->count;
}

static bool send_next(exchange *x)
{
    while (x->calls[x->next].state != UNSENT)
        x->next++;
    json_int_t id = (json_int_t)x->next;
    json_t *params = json_copy(json_array_get(x->requests, x->next));
    json_object_set_new(params, "workDoneToken", json_integer(id));
    x->calls[x->next] = (call){QUEUED, clock_seconds()};
    x->in_flight++;
    return frame_send(x->descriptor, rpc_request(id, x->method, params));
}

/* NULL unless it is in flight. */
static call *find_call(const exchange *x, const json_t *id)
{
    size_t index = (size_t)json_integer_value(id);
    call *found = json_is_integer(id) && index < x->count ? &x->calls[index] : NULL;
    return found && (found->state == QUEUED || found->state == STARTED) ? found : NULL;
}

static void show_count(const exchange *x)
{
    json_t *value =
        json_pack("{so sI}", "message", rpc_text("%zu of %zu jobs", x->answered, x->count),
                  "percentage", (json_int_t)(100 * x->answered / x->count));
    progress_show(value);
    json_decref(value);
}

static void take_response(exchange *x, call *asked, const json_t *response)
{
    x->in_flight--;
    if (service_is_busy(response) && x->pauses < MOST_BUSY_PAUSES) {
        asked->state = UNSENT;
        x->window = x->in_flight;
        x->next = 0;
        return;
    }
    asked->state = ANSWERED;
    asked->result = service_result(response);
    json_object_set_new(asked->result, "seconds", json_real(clock_seconds() - asked->since));
    x->answered++;
    x->window += x->window < WIDEST_WINDOW;
    x->pauses = json_object_get(response, "error") ? x->pauses : 0;
    show_count(x);
}

/* A job's first report shows that it has left the queue. */
static void take_message(exchange *x, const json_t *message)
{
    const json_t *params = json_object_get(message, "params");
    call *reporting = find_call(x, json_object_get(params, "token"));
    call *asked = find_call(x, json_object_get(message, "id"));
    if (asked)
        take_response(x, asked, message);
    else if (reporting && reporting->state == QUEUED &&
             rpc_field_is(json_object_get(params, "value"), "kind", "report"))
        *reporting = (call){STARTED, clock_seconds()};
}

static bool receive_some(exchange *x)
{
    char block[1 << 16];
    ssize_t got = read(x->descriptor, block, sizeof block);
    if (got <= 0 || !frame_feed(&x->reader, block, (size_t)got))
        return false;
    json_t *message = NULL;
    frame_status status = FRAME_READY;
    while ((status = frame_next(&x->reader, &message)) == FRAME_READY) {
        take_message(x, message);
        json_decref(message);
    }
    return status == FRAME_INCOMPLETE;
}

/* Returns NULL, or the result of every call that is left. Signals arrive only while it waits, so
 * none goes unnoticed. Reading comes first, since the daemon pauses a client that does not read. */
static json_t *converse(exchange *x, const sigset_t *while_waiting)
{
    static const struct timespec pause = {0, BUSY_PAUSE_MS * 1000000L};
    while (x->answered < x->count) {
        struct pollfd ready = {x->descriptor, may_send(x) ? POLLIN | POLLOUT : POLLIN, 0};
        if (ppoll(&ready, 1, x->window ? NULL : &pause, while_waiting) < 0)
            return service_cancelled();
        if (!ready.revents) {
            x->pauses++;
            x->window = 1;
        } else if (!(ready.revents == POLLOUT ? send_next(x) : receive_some(x))) {
            return service_lost();
        }
    }
    return NULL;
}

json_t *call_each(const channel *open, const char *method, const json_t *requests)
{
    size_t count = json_array_size(requests);
    exchange x = {open->descriptor,
                  method,
                  requests,
                  calloc(count + 1, sizeof(call)),
                  count,
                  .window = WIDEST_WINDOW,
                  .reader = {.limit = MAX_RESPONSE_BYTES}};
    sigset_t before = interruption_hold();
    json_t *fate = converse(&x, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
    progress_clear();
    json_t *results = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(results,
                              x.calls[i].result ? x.calls[i].result : json_deep_copy(fate));
    json_decref(fate);
    frame_reader_free(&x.reader);
    free(x.calls);
    return results;
}
