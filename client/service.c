#include "client/service.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/interruption.h"
#include "client/progress.h"
#include "rpc/frame.h"
#include "rpc/message.h"
#include "rpc/show.h"

enum { LOST_ATTEMPTS = 3, REQUEST_ID = 1 };

json_t *service_cancelled(void)
{
    return rpc_failure("service.cancelled", json_string("the job was cancelled"),
                       "submit it again");
}

json_t *service_lost(void)
{
    return rpc_failure("service.lost", json_string("the daemon went away before it answered"),
                       "try again, or add --no-daemon");
}

static json_int_t error_code(const json_t *response)
{
    return json_integer_value(json_object_get(json_object_get(response, "error"), "code"));
}

bool service_is_busy(const json_t *response)
{
    return error_code(response) == RPC_BUSY;
}

json_t *service_result(const json_t *response)
{
    const json_t *error = json_object_get(response, "error");
    if (!error)
        return json_incref(json_object_get(response, "result"));
    if (error_code(response) == RPC_CANCELLED)
        return service_cancelled();
    return rpc_failure("service.refused", json_incref(json_object_get(error, "message")),
                       service_is_busy(response) ? "see `onncc jobs`, or raise the daemon's limits"
                                                 : "run `onncc daemon restart`, and try again");
}

/* The response, or NULL if the connection ends first. `*heard` says whether anything came at all.
 * A daemon that turns us away may have closed its end before we write, and its reason is still
 * there to be read. */
static json_t *exchange(int descriptor, const char *method, json_t *params, bool *heard)
{
    frame_reader reader = {.limit = MAX_RESPONSE_BYTES};
    json_t *response = NULL;
    bool cancelled = false;
    json_object_set_new(params, "workDoneToken", json_integer(REQUEST_ID));
    if (!frame_send(descriptor, rpc_request(REQUEST_ID, method, json_incref(params))))
        shutdown(descriptor, SHUT_WR);
    for (bool open = true; open && !response;) {
        if (interruption_has_come() && !cancelled)
            cancelled =
                frame_send(descriptor, rpc_notification("$/cancelRequest",
                                                        json_pack("{si}", "id", REQUEST_ID)));
        json_t *message = frame_receive(descriptor, &reader);
        open = message || errno == EINTR;
        *heard |= message != NULL;
        if (rpc_field_is(message, "method", "$/progress"))
            progress_show(json_object_get(json_object_get(message, "params"), "value"));
        else if (json_object_get(message, "id"))
            response = json_incref(message);
        json_decref(message);
    }
    progress_clear();
    frame_reader_free(&reader);
    return response;
}

/* Returns the result. If that is the supervisor's own answer, the channel is left open; otherwise
 * its descriptor is -1. */
static json_t *connect_and_call(channel *opened, service_kind kind, const char *method,
                                json_t *params)
{
    for (int losses = 0, refusals = 0;;) {
        channel trial = {-1};
        *opened = trial;
        json_t *failure = channel_open(&trial, kind);
        if (failure)
            return failure;
        bool heard = false;
        json_t *response = exchange(trial.descriptor, method, params, &heard);
        bool waits =
            service_is_busy(response) && ++refusals < MOST_BUSY_PAUSES && !interruption_has_come();
        json_t *result = response && !waits ? service_result(response) : NULL;
        json_decref(response);
        if (result) {
            *opened = trial;
            return result;
        }
        if (channel_close(&trial) == EXIT_MISUSED)
            return channel_misconfigured();
        /* A daemon that leaves just as we connect has not seen the request, so it is safe to
         * repeat. */
        if (waits)
            usleep(BUSY_PAUSE_MS * 1000);
        else if (heard || ++losses == LOST_ATTEMPTS)
            return service_lost();
    }
}

json_t *service_call(service_kind kind, const char *method, json_t *params)
{
    channel open;
    json_t *result = connect_and_call(&open, kind, method, params);
    if (open.descriptor < 0)
        return result;
    /* An idle daemon closes the connection once it has given up its socket. */
    if (strcmp(method, "shutdown") == 0)
        poll(&(struct pollfd){open.descriptor, POLLIN, 0}, 1, 1000);
    channel_close(&open);
    return result;
}

json_t *service_open(channel *opened, service_kind kind)
{
    json_t *params = json_pack("{si}", "protocol", RPC_PROTOCOL);
    json_t *result = connect_and_call(opened, kind, "initialize", params);
    json_decref(params);
    if (!rpc_field(result, "status")) {
        json_decref(result);
        return NULL;
    }
    if (opened->descriptor >= 0)
        channel_close(opened);
    return result;
}
