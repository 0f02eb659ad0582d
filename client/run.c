/* run and verify. */
#include <err.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/commands.h"
#include "client/folders.h"
#include "client/service.h"
#include "rpc/message.h"
#include "rpc/request.h"
#include "rpc/show.h"

/* The bundle is built and run in this client's environment, never in the daemon's. */
json_t *execute_bundle(const arguments *given, json_t *params, const char *bundle,
                       const char *scratch)
{
    params = json_copy(params);
    json_object_update(params, given->execution);
    request_set_text(params, "bundle", bundle);
    request_set_text(params, "scratch", scratch);
    if (given->no_cache)
        json_object_del(params, "cache");
    if (given->command->perform != verify)
        json_object_del(params, "model");
    json_object_del(params, "dump_after");
    json_t *result = service_call(PRIVATE_SUPERVISOR, "execute", params);
    json_decref(params);
    return result;
}

static json_t *compile_and_execute(const arguments *given, const char *scratch)
{
    if (!rpc_field(given->params, "output"))
        json_object_set_new(given->params, "output", rpc_text("%s/compiled", scratch));
    json_t *compiled = call_on_model(given, "compile");
    if (exit_status(compiled) != EXIT_DONE)
        return compiled;
    json_t *result =
        execute_bundle(given, given->params, rpc_field(given->params, "output"), scratch);
    /* Verifying reads the model again, and would repeat its warnings. */
    json_t *diagnostics = json_object_get(compiled, "diagnostics");
    size_t index = 0;
    json_t *later = NULL;
    json_array_foreach (json_object_get(result, "diagnostics"), index, later)
        if (!rpc_field_is(later, "level", "warning"))
            json_array_append(diagnostics, later);
    json_object_set(result, "diagnostics", diagnostics);
    json_object_set(result, "passes", json_object_get(compiled, "passes"));
    json_decref(compiled);
    return result;
}

/* A bundle's own target may be named, as scripts that also run models do; the worker checks it. */
static void refuse_compiling_options(const arguments *given)
{
    const char *option = option_outside(given, RUNNING | TESTING | CALLING | EVERYWHERE);
    if (option)
        errx(EXIT_MISUSED, "%s is compiled already; leave out %s, or give the model",
             printable(given->operands[0]), option);
}

/* Any folder but an NNEF model's. */
static bool is_bundle_folder(const char *path)
{
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    bool is_model = faccessat(folder, "graph.nnef", F_OK, 0) == 0 ||
                    faccessat(folder, "main.sknd", F_OK, 0) == 0;
    close(folder);
    return !is_model;
}

static json_t *run_in_scratch(const arguments *given, bool is_bundle)
{
    struct stat status;
    if (is_bundle)
        refuse_compiling_options(given);
    else if (!rpc_field(given->params, "target") && stat(given->operands[0], &status) != 0)
        err(EXIT_MISUSED, "cannot run %s", printable(given->operands[0]));
    else
        require_target(given);
    char *scratch = scratch_make();
    json_t *result = is_bundle ? execute_bundle(given, given->params, given->operands[0], scratch)
                               : compile_and_execute(given, scratch);
    scratch_remove(scratch);
    return result;
}

json_t *run(const arguments *given)
{
    return run_in_scratch(given, is_bundle_folder(given->operands[0]));
}

json_t *verify(const arguments *given)
{
    return run_in_scratch(given, false);
}
