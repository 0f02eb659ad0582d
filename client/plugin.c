/* plugin new and plugin check. Both run in this client's environment, never in the daemon's. */
#include <stdlib.h>
#include <string.h>

#include "client/commands.h"
#include "client/folders.h"
#include "client/print.h"
#include "client/service.h"
#include "rpc/request.h"
#include "rpc/show.h"

json_t *new_plugin(const arguments *given)
{
    request_set_text(given->params, "name", given->operands[0]);
    return service_call(PRIVATE_SUPERVISOR, "plugin/new", given->params);
}

static void print_for_shell(const char *path)
{
    static const char special[] = " !\"#$&'()*;<>?[\\]^`{|}~";
    fputs(*path == '-' ? "./" : "", stdout);
    for (const char *c = path; *c; c++)
        printf(strchr(special, *c) ? "\\%c" : "%c", *c);
}

void print_new_plugin(const json_t *result)
{
    const char *name = rpc_field(result, "name");
    if (!name)
        return;
    printf("Wrote the backend %s; its README.md says what is where. Next:\n\n", name);
    if (!rpc_field_is(result, "folder", ".")) {
        printf("  cd ");
        print_for_shell(field(result, "folder"));
        printf("\n");
    }
    printf("  make\n"
           "  onncc plugin check %s.so\n"
           "  export ONNCC_PLUGIN_PATH=\"$PWD\"\n"
           "  onncc verify MODEL --target %s\n",
           name, name);
}

static bool has_reproduction(const json_t *result)
{
    size_t index = 0;
    const json_t *check = NULL;
    json_array_foreach (json_object_get(result, "checks"), index, check)
        if (rpc_field(check, "reproduce"))
            return true;
    return false;
}

json_t *check_plugin(const arguments *given)
{
    request_set_text(given->params, "file", given->operands[0]);
    json_object_update(given->params, given->execution);
    if (given->no_cache)
        json_object_del(given->params, "cache");
    char *scratch = scratch_make();
    request_set_text(given->params, "scratch", scratch);
    json_t *result = service_call(PRIVATE_SUPERVISOR, "plugin/check", given->params);
    if (has_reproduction(result)) {
        request_set_text(result, "kept", scratch);
        free(scratch);
    } else {
        scratch_remove(scratch);
    }
    return result;
}

void print_checks(const json_t *result)
{
    json_t *rows = json_pack("[[ssss]]", "target", "check", "outcome", "");
    size_t index = 0;
    const json_t *check = NULL;
    json_array_foreach (json_object_get(result, "checks"), index, check)
        json_array_append_new(rows,
                              json_pack("[ssss]", field(check, "target"), field(check, "check"),
                                        field(check, "outcome"), field(check, "detail")));
    print_table(rows, "llll");
    if (rpc_field(result, "kept"))
        printf("\nThe models and bundles are kept in %s\n", field(result, "kept"));
}
