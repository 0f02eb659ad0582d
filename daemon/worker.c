#include "daemon/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/budget.h"
#include "daemon/cache/cache.h"
#include "daemon/kit/kit.h"
#include "daemon/kit/step.h"
#include "daemon/library.h"
#include "rpc/frame.h"
#include "rpc/message.h"

/* The highest descriptors are the last that a careless plugin would write to. */
enum { CHANNEL_FLOOR = 200 };

static void on_progress(void *context, const char *step, int percent)
{
    const worker *self = context;
    const json_t *token = json_object_get(self->params, "workDoneToken");
    if (token)
        frame_send(self->channel,
                   rpc_progress(token, json_pack("{ss ss si}", "kind", "report", "message", step,
                                                 "percentage", percent)));
}

void worker_enter(const worker *self, job_state state)
{
    frame_send(self->channel,
               rpc_notification("$/state", json_pack("{ss}", "state", job_state_name(state))));
}

void worker_remark(worker *self, const char *level, const char *id, json_t *message,
                   const char *remedy)
{
    json_array_append_new(self->remarks, rpc_diagnostic(level, id, message, remedy));
}

static bool is_method(const worker *self, const char *method)
{
    return strcmp(self->method, method) == 0;
}

static json_t *run_job(worker *self, const json_t *request)
{
    const json_t *mask = json_object_get(self->params, "umask");
    umask(mask ? (mode_t)json_integer_value(mask) : 022);
    if (is_method(self, "cache/stats") || is_method(self, "cache/clear"))
        return cache_manage(self, is_method(self, "cache/clear"));
    if (json_object_get(request, "plugin"))
        return step_perform(self, json_object_get(request, "plugin"));
    if (is_method(self, "plugin/new"))
        return plugin_new(self);
    if (is_method(self, "plugin/check"))
        return plugin_check(self);
    json_t *refusal = resolve_target(&self->host, self->params, self->remarks);
    if (refusal)
        return refusal;
    if (is_method(self, "execute"))
        return cache_execute(self);
    if (!is_method(self, "targets"))
        return cache_translate(self);
    json_t *listing = list_targets(&self->host, self->params);
    json_object_set(listing, "target", json_object_get(self->params, "target"));
    return listing;
}

/* What a plugin prints then goes to standard error, and cannot pass for an answer. */
int worker_hide_stream(int stream)
{
    int hidden = fcntl(stream, F_DUPFD_CLOEXEC, CHANNEL_FLOOR);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(stream == STDIN_FILENO ? nothing : STDERR_FILENO, stream);
    close(nothing);
    return hidden;
}

static json_t *answer_job(worker *self, const json_t *request)
{
    const json_t *id = json_object_get(request, "id");
    self->method = rpc_field(request, "method");
    self->params = json_object_get(request, "params");
    if (!self->method || !self->params)
        return rpc_error(id, RPC_INVALID_REQUEST, "expected a job");
    const char *folder = rpc_field(self->params, "cwd");
    if (chdir(folder ? folder : "/") != 0)
        return rpc_error(id, RPC_INVALID_PARAMS, "cannot enter the folder %s: %s",
                         folder ? folder : "/", strerror(errno));
    self->config = config_from_json(json_object_get(request, "config"));
    budget_impose(self->method, self->params);
    json_t *result = run_job(self, request);
    json_array_extend(json_object_get(result, "diagnostics"), self->remarks);
    return rpc_response(id, result);
}

int worker_main(void)
{
    budget_watch();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGXFSZ, SIG_IGN); /* so that it is a write error, with a message */
    prctl(PR_SET_NAME, "onncc-worker");
    worker self = {local_host(), worker_hide_stream(STDIN_FILENO), .remarks = json_array()};
    self.host.context = &self;
    self.host.progress = on_progress;
    dup2(STDERR_FILENO, STDOUT_FILENO);
    frame_reader reader = {.limit = 2 * MAX_REQUEST_BYTES};
    json_t *request = frame_receive(self.channel, &reader);
    frame_reader_free(&reader);
    bool sent = frame_send(self.channel, answer_job(&self, request));
    json_decref(request);
    json_decref(self.remarks);
    return !sent;
}
