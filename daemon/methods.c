/* The methods. The supervisor answers some at once, and the others become jobs. */
#include <string.h>
#include <unistd.h>

#include "daemon/params.h"
#include "daemon/supervisor.h"
#include "rpc/message.h"

/* Returns a whole response. */
typedef json_t *responder(supervisor *daemon, const return_address *address, const json_t *params);

static responder initialize, status, list_jobs, cancel_job, cancel_request, acknowledge;

static const struct {
    const char *name;
    responder *respond; /* NULL for a job */
    /* It builds and runs code, so only a private supervisor, in its client's environment, serves
     * it. It is no part of the protocol. */
    bool is_private;
} methods[] = {
    {"initialize", initialize},
    {"compile", NULL},
    {"inspect", NULL},
    {"targets", NULL},
    {"execute", NULL, .is_private = true},
    {"plugin/new", NULL, .is_private = true},
    {"plugin/check", NULL, .is_private = true},
    {"cache/stats", NULL},
    {"cache/clear", NULL},
    {"status", status},
    {"jobs", list_jobs},
    {"cancel", cancel_job},
    {"shutdown", acknowledge}, /* the connection stops the daemon once it has answered */
    {"$/cancelRequest", cancel_request},
};

enum { METHOD_COUNT = sizeof methods / sizeof *methods };

static json_t *describe_limits(const supervisor *daemon)
{
    const config *given = &daemon->settings.config;
    return json_pack("{sI si si si si sf}", "frame_bytes", (json_int_t)MAX_REQUEST_BYTES, "batch",
                     MAX_BATCH, "connections", (int)given->limits.connections, "queue",
                     (int)given->limits.queue, "queue_per_client",
                     (int)given->limits.queue_per_client, "timeout_s", given->limits.timeout_s);
}

static json_t *initialize(supervisor *daemon, const return_address *address, const json_t *params)
{
    const json_t *wanted = json_object_get(params, "protocol");
    if (wanted && json_integer_value(wanted) != RPC_PROTOCOL)
        return rpc_error(address->id, RPC_INVALID_PARAMS, "onnccd %s speaks only protocol %d",
                         PACKAGE_VERSION, RPC_PROTOCOL);
    const config *given = &daemon->settings.config;
    json_t *names = json_array();
    for (size_t i = 0; i < METHOD_COUNT; i++)
        if (!methods[i].is_private)
            json_array_append_new(names, json_string(methods[i].name));
    bool caches = given->cache.size_mb > 0;
    json_t *capabilities =
        json_pack("{so so sb sb sb}", "methods", names, "parameters", params_names(), "cache",
                  caches, "shared_cache", caches && given->shared_cache.url, "launcher",
                  given->launcher.command != NULL);
    return rpc_response(address->id,
                        json_pack("{s{ss ss} si so so}", "serverInfo", "name", "onnccd", "version",
                                  PACKAGE_VERSION, "protocol", RPC_PROTOCOL, "capabilities",
                                  capabilities, "limits", describe_limits(daemon)));
}

static json_t *path_or_null(const char *path)
{
    return path ? rpc_text("%s", path) : json_null();
}

static json_t *status(supervisor *daemon, const return_address *address, const json_t *params)
{
    (void)params;
    const supervisor_settings *settings = &daemon->settings;
    json_t *jobs =
        json_pack("{sI sI sI sI}", "waiting", (json_int_t)daemon->waiting_count, "running",
                  (json_int_t)(daemon->running_count - daemon->parked_count), "parked",
                  (json_int_t)daemon->parked_count, "finished", (json_int_t)daemon->finished_count);
    return rpc_response(
        address->id,
        json_pack("{ss si si so so sI si si sI so so so}", "version", PACKAGE_VERSION, "protocol",
                  RPC_PROTOCOL, "pid", (int)getpid(), "socket", path_or_null(settings->socket_path),
                  "config", path_or_null(settings->config_path), "uptime_s",
                  (json_int_t)(uv_now(&daemon->loop) - daemon->started_ms) / 1000, "idle_s",
                  (int)settings->config.idle_s, "workers", (int)settings->config.jobs,
                  "connections", (json_int_t)daemon->connection_count, "jobs", jobs, "counters",
                  json_deep_copy(daemon->counters), "limits", describe_limits(daemon)));
}

static json_t *list_jobs(supervisor *daemon, const return_address *address, const json_t *params)
{
    (void)params;
    return rpc_response(address->id, json_pack("{so}", "jobs", queue_list(daemon)));
}

static json_t *cancel_job(supervisor *daemon, const return_address *address, const json_t *params)
{
    json_int_t number = json_integer_value(json_object_get(params, "job"));
    bool all = json_is_true(json_object_get(params, "all"));
    if (all ? json_object_get(params, "job") != NULL : number <= 0)
        return rpc_error(address->id, RPC_INVALID_PARAMS,
                         "give either a \"job\" that `jobs` lists, or \"all\": true");
    size_t count = queue_cancel(daemon, (job_filter){.number = (uint64_t)number});
    return rpc_response(address->id, json_pack("{sI}", "cancelled", (json_int_t)count));
}

static json_t *cancel_request(supervisor *daemon, const return_address *address,
                              const json_t *params)
{
    const json_t *id = json_object_get(params, "id");
    if (id)
        queue_cancel(daemon, (job_filter){.client = address->to, .request_id = id});
    return acknowledge(daemon, address, params);
}

static json_t *acknowledge(supervisor *daemon, const return_address *address, const json_t *params)
{
    (void)daemon, (void)params;
    return rpc_response(address->id, json_null());
}

static json_t *enqueue(supervisor *daemon, const return_address *address, const char *method,
                       json_t *params)
{
    const config *given = &daemon->settings.config;
    json_t *mistake = params_check(method, params);
    if (mistake) {
        json_t *error =
            rpc_error(address->id, RPC_INVALID_PARAMS, "%s", json_string_value(mistake));
        json_decref(mistake);
        return error;
    }
    bool is_full = daemon->waiting_count >= given->limits.queue;
    if (is_full ||
        connection_account(address->to)->waiting_count >= given->limits.queue_per_client) {
        record_count(daemon, "busy", 1);
        return rpc_error(address->id, RPC_BUSY, "%u jobs%s are waiting already; try again later",
                         is_full ? given->limits.queue : given->limits.queue_per_client,
                         is_full ? "" : " of this client");
    }
    queue_add(daemon, *address, method, params ? json_incref(params) : json_object());
    return NULL;
}

json_t *methods_respond(supervisor *daemon, const return_address *address, const char *method,
                        json_t *params)
{
    for (size_t i = 0; i < METHOD_COUNT; i++)
        if (strcmp(methods[i].name, method) == 0 &&
            !(methods[i].is_private && daemon->settings.socket_path))
            return methods[i].respond ? methods[i].respond(daemon, address, params)
                                      : enqueue(daemon, address, methods[i].name, params);
    return rpc_error(address->id, RPC_NO_SUCH_METHOD, "there is no method \"%.100s\"", method);
}
