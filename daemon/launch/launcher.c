#include "daemon/launch/launcher.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/descriptor.h"
#include "daemon/launch/command.h"
#include "daemon/launch/wire.h"
#include "daemon/library.h"
#include "rpc/message.h"

enum { PULSES_PER_SILENCE = 4, RETRY_PAUSE_MS = 200, MAX_HOST_BYTES = 128 };

/* One start of the launcher. It has ended in one way: with a result, a death, or neither. */
typedef struct {
    worker *owner;
    command command;
    char host[MAX_HOST_BYTES]; /* empty until a worker has answered */
    json_t *result, *death;
} attempt;

static bool send_to(const attempt *trial, json_t *message, int payload)
{
    return wire_send(fileno(trial->command.stream), message, payload);
}

static bool serve_file(const attempt *trial, const json_t *id, const char *path)
{
    const onncc_host *host = &trial->owner->host;
    int descriptor = host->open_file(host->context, path ? path : "");
    struct stat status = {0};
    json_t *found = descriptor < 0 || fstat(descriptor, &status) != 0
                        ? json_pack("{si}", "errno", errno)
                        : json_pack("{ss}", "kind",
                                    S_ISREG(status.st_mode)   ? "file"
                                    : S_ISDIR(status.st_mode) ? "folder"
                                                              : "device");
    bool sent = send_to(trial, rpc_response(id, found), S_ISREG(status.st_mode) ? descriptor : -1);
    descriptor_close(descriptor);
    return sent;
}

/* False if the exchange is over. */
static bool handle(attempt *trial, const json_t *message)
{
    const onncc_host *host = &trial->owner->host;
    const json_t *id = json_object_get(message, "id");
    const json_t *params = json_object_get(message, "params");
    if (rpc_field_is(message, "method", "file/open"))
        return serve_file(trial, id, rpc_field(params, "path"));
    if (rpc_field_is(message, "method", "file/ask"))
        return json_is_object(params) &&
               send_to(trial, rpc_response(id, library_call(host, "answer", params)), -1);
    if (rpc_field_is(message, "method", "$/progress") && rpc_field(params, "message"))
        host->progress(host->context, rpc_field(params, "message"),
                       (int)json_integer_value(json_object_get(params, "percentage")));
    if (rpc_field_is(message, "method", "$/died") && rpc_field(params, "how"))
        trial->death = json_incref(json_object_get(params, "how"));
    if (rpc_field(json_object_get(message, "result"), "status"))
        trial->result = json_incref(json_object_get(message, "result"));
    return message && !trial->result && !trial->death;
}

static json_t *refuse_version(const attempt *trial, const json_t *ours, const json_t *theirs)
{
    const char *version = rpc_field(theirs, "version");
    const char *build = rpc_field(theirs, "build");
    return rpc_failure(
        "launch.version",
        rpc_text("%s has onncc %.20s, build %.12s, and this machine has %s, build %.12s",
                 trial->host, version ? version : "?", build ? build : "?",
                 rpc_field(ours, "version"), rpc_field(ours, "build")),
        "install the same build of onncc on both");
}

/* The name may become an argument of the next launch, so it is kept to what a host's name can be.
 */
static void take_host(attempt *trial, const char *name)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    size_t length = name && *name != '-' ? strspn(name, allowed) : 0;
    snprintf(trial->host, sizeof trial->host, "%.*s", length ? (int)length : INT8_MAX,
             length ? name : "unnamed");
}

static bool shake_hands(attempt *trial)
{
    json_t *hello = wire_receive(trial->command.stream, -1);
    json_t *theirs = json_object_get(hello, "params");
    bool has_greeted = rpc_field_is(hello, "method", "$/hello");
    if (has_greeted) {
        take_host(trial, rpc_field(theirs, "host"));
        json_object_del(theirs, "host");
        json_t *ours = wire_version(&trial->owner->host);
        trial->result = json_equal(ours, theirs) ? NULL : refuse_version(trial, ours, theirs);
        json_decref(ours);
    }
    json_decref(hello);
    return has_greeted && !trial->result;
}

/* The plugin goes along, so the other machine needs none, and cannot have another. */
static bool send_job(const attempt *trial)
{
    const worker *self = trial->owner;
    const char *path = rpc_field(self->params, "plugin");
    int plugin = path ? self->host.open_file(self->host.context, path) : -1;
    json_t *params = json_copy(self->params);
    json_object_del(params, "output");
    json_t *request = rpc_request(1, self->method, params);
    json_object_set_new(
        request, "pulse_ms",
        json_integer((json_int_t)(self->config.launcher.silence_s * 1000 / PULSES_PER_SILENCE)));
    bool sent = send_to(trial, request, plugin);
    descriptor_close(plugin);
    return sent;
}

static void converse(attempt *trial, int archive)
{
    worker *self = trial->owner;
    command_set_patience(&trial->command, self->config.launcher.wait_s);
    if (!shake_hands(trial))
        return;
    worker_enter(self, JOB_REMOTE);
    command_set_patience(&trial->command, self->config.launcher.silence_s);
    for (bool goes_on = send_job(trial); goes_on;) {
        json_t *message = wire_receive(trial->command.stream, archive);
        goes_on = handle(trial, message);
        json_decref(message);
    }
}

static json_t *refuse_program(const launcher_config *launcher)
{
    return rpc_failure("launch.failed",
                       rpc_text("cannot start %s: %s",
                                json_string_value(json_array_get(launcher->command, 0)),
                                strerror(errno)),
                       "give the program's whole path in launcher.command, or a PATH in "
                       "launcher.environment");
}

/* Another try would start again at the back of the queue. */
static json_t *stop_waiting(const char *printed)
{
    return rpc_failure("launch.failed",
                       rpc_text("no worker answered through the launcher%s", printed),
                       "check the cluster's queue and launcher.command, or raise launcher.wait_s");
}

/* Sets the attempt's result and returns NULL, or returns why another is needed. */
static json_t *try_once(attempt *trial, int archive, const char *lost_hosts)
{
    worker *self = trial->owner;
    worker_enter(self, JOB_LAUNCHING);
    self->host.progress(self, "launch", 0);
    if (!command_start(&trial->command, &self->config.launcher, lost_hosts)) {
        if (errno == EAGAIN || errno == ENOMEM || errno == ENFILE)
            return rpc_text("cannot start the launcher: %s", strerror(errno));
        trial->result = refuse_program(&self->config.launcher);
        return NULL;
    }
    converse(trial, archive);
    bool has_closed = feof(trial->command.stream);
    worker_enter(self, JOB_LAUNCHING);
    json_t *printed = command_end(&trial->command, trial->result || trial->death || has_closed);
    const char *tail = json_string_value(printed);
    if (trial->death)
        trial->result = rpc_failure("service.crash",
                                    rpc_text("the job's worker on %s %s%s", trial->host,
                                             json_string_value(trial->death), tail),
                                    "report it to the authors of the target's plugin, or of onncc");
    if (!*trial->host && !has_closed)
        trial->result = stop_waiting(tail);
    json_t *loss = trial->result ? NULL
                   : *trial->host
                       ? rpc_text("the worker on %s was lost%s", trial->host, tail)
                       : rpc_text("the launcher ended without starting a worker%s", tail);
    json_decref(trial->death);
    json_decref(printed);
    return loss;
}

static void add_host(json_t **hosts, const char *host)
{
    const char *before = json_string_value(*hosts);
    json_t *longer = rpc_text("%s%s%s", before, *before && *host ? "," : "", host);
    json_decref(*hosts);
    *hosts = longer;
}

json_t *launcher_run(worker *self, int archive)
{
    json_t *lost_hosts = json_string("");
    attempt trial = {self};
    unsigned retries = 0;
    for (json_t *loss; (loss = try_once(&trial, archive, json_string_value(lost_hosts)));
         retries++) {
        if (retries == self->config.launcher.retries) {
            trial.result = rpc_failure("launch.failed", loss,
                                       "check the cluster, and launcher in the configuration");
            break;
        }
        worker_remark(self, "warning", "launch.retried", loss, NULL);
        add_host(&lost_hosts, trial.host);
        trial = (attempt){self};
        usleep(RETRY_PAUSE_MS * 1000);
    }
    worker_enter(self, JOB_RUNNING);
    json_object_set_new(
        trial.result, "launch",
        json_pack("{ss* si}", "host", *trial.host ? trial.host : NULL, "retries", (int)retries));
    json_decref(lost_hosts);
    return trial.result;
}
