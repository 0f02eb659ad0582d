#include "daemon/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/cache/cache.h"
#include "daemon/descriptor.h"
#include "daemon/library.h"
#include "rpc/frame.h"
#include "rpc/message.h"

/* The highest descriptors are the last that a careless plugin would write to. */
enum { CHANNEL_FLOOR = 200 };

typedef enum {
    TEXT,
    NUMBER,
    SWITCH,
    WHOLE,
    TEXTS,
    SHAPE,
    TEXT_MAP,
    WHOLE_MAP,
    SHAPE_MAP,
    TOKEN
} param_type;

static const struct {
    const char *name;
    param_type type;
} known_params[] = {
    {"cwd", TEXT},         {"umask", WHOLE},       {"plugin_path", TEXTS}, {"workDoneToken", TOKEN},
    {"timeout_s", NUMBER}, {"memory_mb", WHOLE},   {"verbosity", WHOLE},   {"dump_after", TEXT},
    {"model", TEXT},       {"target", TEXT},       {"output", TEXT},       {"name", TEXT},
    {"options", TEXT_MAP}, {"dims", WHOLE_MAP},    {"shapes", SHAPE_MAP},  {"constants", TEXT_MAP},
    {"data", TEXT},        {"bundle", TEXT},       {"scratch", TEXT},      {"cache", TEXT},
    {"out", TEXT},         {"threads", WHOLE},     {"repeat", WHOLE},      {"seed", WHOLE},
    {"atol", NUMBER},      {"rtol", NUMBER},       {"reproducer", TEXT},   {"min_snr", NUMBER},
    {"optimize", TEXT},    {"budgets", WHOLE_MAP}, {"quantize", TEXT},     {"calibration", TEXT},
    {"ranges", TEXT},      {"integer_io", SWITCH}, {"input_range", TEXT},  {"ceilings", WHOLE_MAP},
    {"recompile", SWITCH},
};

static bool has_type(const json_t *given, param_type type)
{
    const char *key = NULL;
    size_t index = 0;
    const json_t *item = NULL;
    bool valid = true;
    if (type == TEXTS || type == SHAPE) {
        json_array_foreach (given, index, item)
            valid &= has_type(item, type == TEXTS ? TEXT : WHOLE);
        return valid && json_is_array(given);
    }
    if (type == TEXT_MAP || type == WHOLE_MAP || type == SHAPE_MAP) {
        json_object_foreach ((json_t *)given, key, item)
            valid &= has_type(item, type == SHAPE_MAP ? SHAPE : type == TEXT_MAP ? TEXT : WHOLE);
        return valid && json_is_object(given);
    }
    if (type == WHOLE || type == NUMBER)
        return (type == WHOLE ? json_is_integer(given) : json_is_number(given)) &&
               json_number_value(given) >= 0;
    if (type == SWITCH)
        return json_is_boolean(given);
    return json_is_string(given) || (type == TOKEN && json_is_integer(given));
}

/* NULL, or the error to answer with. */
static json_t *check_params(const json_t *id, json_t *params)
{
    const size_t count = sizeof known_params / sizeof *known_params;
    const char *name = NULL;
    const json_t *given = NULL;
    json_object_foreach (params, name, given) {
        size_t row = 0;
        while (row < count && strcmp(known_params[row].name, name) != 0)
            row++;
        if (row == count || !has_type(given, known_params[row].type))
            return rpc_error(id, RPC_INVALID_PARAMS, "the parameter \"%.100s\" %s", name,
                             row == count ? "is unknown" : "has the wrong type, or is negative");
    }
    const char *folder = rpc_field(params, "cwd");
    for (const char *const *key =
             (const char *[]){"model", "output", "data", "calibration", "cache", NULL};
         !folder && *key; key++)
        if (rpc_field(params, *key) && rpc_field(params, *key)[0] != '/')
            return rpc_error(id, RPC_INVALID_PARAMS,
                             "\"%s\" is a relative path, so give \"cwd\" too", *key);
    if (folder && chdir(folder) != 0)
        return rpc_error(id, RPC_INVALID_PARAMS, "cannot enter the folder %s: %s", folder,
                         strerror(errno));
    return NULL;
}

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

void worker_out_of_memory(void *context)
{
    const worker *self = context;
    _exit(!descriptor_write(self->channel, self->out_of_memory, self->out_of_memory_size));
}

/* By default, three quarters of the machine. The limit is soft, so what a job starts may lift it.
 */
json_t *worker_limit_memory(const json_t *params)
{
    rlim_t megabytes = (rlim_t)json_integer_value(json_object_get(params, "memory_mb"));
    if (megabytes == 0 || megabytes >> 40)
        megabytes = ((rlim_t)sysconf(_SC_PHYS_PAGES) * (rlim_t)sysconf(_SC_PAGESIZE) >> 22) * 3;
    json_t *failure = rpc_failure(
        "service.memory",
        rpc_text("the job needs more than %llu MB of memory", (unsigned long long)megabytes),
        "raise --memory-limit, or shrink the model");
#ifndef __SANITIZE_ADDRESS__ /* which reserves terabytes */
    struct rlimit limit;
    if (getrlimit(RLIMIT_DATA, &limit) == 0 && megabytes << 20 < limit.rlim_cur) {
        limit.rlim_cur = megabytes << 20;
        setrlimit(RLIMIT_DATA, &limit);
    }
#endif
    return failure;
}

static bool is_method(const worker *self, const char *method)
{
    return strcmp(self->method, method) == 0;
}

/* A limit would pass to the bundle, and stop one built with a sanitizer from starting. */
static void limit_memory(worker *self, const json_t *id)
{
    bool is_asked = json_object_get(self->params, "memory_mb") != NULL;
    if (is_method(self, "execute") && !is_asked)
        return;
    if (!is_asked && self->config.limits.memory_mb)
        json_object_set_new(self->params, "memory_mb", json_integer(self->config.limits.memory_mb));
    json_t *answer = rpc_response(id, worker_limit_memory(self->params));
    self->out_of_memory = frame_encode(answer, &self->out_of_memory_size);
    json_decref(answer);
}

static json_t *run_job(worker *self)
{
    const json_t *mask = json_object_get(self->params, "umask");
    umask(mask ? (mode_t)json_integer_value(mask) : 022);
    if (is_method(self, "cache/stats") || is_method(self, "cache/clear"))
        return cache_manage(self, is_method(self, "cache/clear"));
    json_t *refusal = resolve_target(&self->host, self->params);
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
    json_t *refusal = check_params(id, self->params);
    if (refusal)
        return refusal;
    self->config = config_from_json(json_object_get(request, "config"));
    limit_memory(self, id);
    json_t *result = run_job(self);
    json_array_extend(json_object_get(result, "diagnostics"), self->remarks);
    return rpc_response(id, result);
}

int work(void)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGXFSZ, SIG_IGN); /* so that it is a write error, with a message */
    prctl(PR_SET_NAME, "onncc-worker");
    worker self = {local_host(worker_out_of_memory), worker_hide_stream(STDIN_FILENO),
                   .remarks = json_array()};
    self.host.context = &self;
    self.host.progress = on_progress;
    dup2(STDERR_FILENO, STDOUT_FILENO);
    frame_reader reader = {.limit = 2 * MAX_REQUEST_BYTES};
    json_t *request = frame_receive(self.channel, &reader);
    frame_reader_free(&reader);
    bool sent = frame_send(self.channel, answer_job(&self, request));
    json_decref(request);
    json_decref(self.remarks);
    free(self.out_of_memory);
    return !sent;
}
