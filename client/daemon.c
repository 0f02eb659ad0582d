/* status and daemon. */
#include <err.h>
#include <string.h>

#include "client/commands.h"
#include "client/print.h"
#include "client/service.h"
#include "rpc/message.h"
#include "rpc/show.h"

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

json_t *control_daemon(const arguments *given)
{
    const char *action = given->operands[0] ? given->operands[0] : "start";
    bool starts = strcmp(action, "start") == 0 || strcmp(action, "restart") == 0;
    bool stops = strcmp(action, "stop") == 0 || strcmp(action, "restart") == 0;
    if (!starts && !stops && strcmp(action, "status") != 0)
        errx(EXIT_MISUSED, "daemon takes start, stop or restart, not \"%s\"", printable(action));
    json_t *mistake = starts && stops ? service_check_configuration() : NULL;
    if (mistake)
        return mistake;
    if (stops)
        json_decref(service_call(RUNNING_DAEMON, "shutdown", given->params));
    return daemon_status(starts ? SHARED_DAEMON : RUNNING_DAEMON, given->params);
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
    printf("jobs: %.0f running on %.0f workers, %.0f waiting, %.0f finished\n",
           number(jobs, "running"), number(result, "workers"), number(jobs, "waiting"),
           number(jobs, "finished"));
}
