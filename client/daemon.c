/* status and daemon. */
#include "client/commands.h"
#include "client/print.h"
#include "client/service.h"
#include "rpc/message.h"

static json_t *daemon_status(service_kind kind, json_t *params)
{
    json_t *result = service_call(kind, "status", params);
    if (rpc_field(result, "status"))
        return result;
    json_t *described = json_pack("{ss sb}", "status", "done", "running", json_is_object(result));
    json_object_update(described, result);
    json_decref(result);
    return described;
}

json_t *report_status(const arguments *given)
{
    return daemon_status(RUNNING_DAEMON, given->params);
}

json_t *start_daemon(const arguments *given)
{
    return daemon_status(SHARED_DAEMON, given->params);
}

json_t *stop_daemon(const arguments *given)
{
    json_decref(service_call(RUNNING_DAEMON, "shutdown", given->params));
    return report_status(given);
}

/* A daemon that works is not given up for one that would not start. */
json_t *restart_daemon(const arguments *given)
{
    json_t *mistake = channel_check_configuration();
    if (mistake)
        return mistake;
    json_decref(stop_daemon(given));
    return start_daemon(given);
}

void print_daemon(const json_t *result)
{
    const json_t *jobs = json_object_get(result, "jobs");
    if (json_is_false(json_object_get(result, "running")))
        puts("the daemon is not running");
    if (!jobs)
        return;
    printf("onnccd %s, pid %.0f, up %.0f s, on %s\n", field(result, "version"),
           number(result, "pid"), number(result, "uptime_s"), field(result, "socket"));
    printf("jobs: %.0f running on %.0f workers, %.0f parked, %.0f waiting, %.0f finished\n",
           number(jobs, "running"), number(result, "workers"), number(jobs, "parked"),
           number(jobs, "waiting"), number(jobs, "finished"));
}
