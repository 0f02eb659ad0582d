/* onncc-opt: runs named passes on a model in this process, and prints the IR. */
#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "cli/values.h"
#include "daemon/library.h"
#include "rpc/message.h"
#include "rpc/request.h"
#include "rpc/show.h"

enum { FOR_JOB = 1, FOR_PROGRAM = 2 };

/* clang-format off */
static const option_row options[] = {
    {"Options"},
    {"--list", NULL, "name the passes", take_switch, "list", FOR_PROGRAM},
    {"--target", "T", "add a target's passes and operators", take_text, "target", FOR_JOB, 't'},
    {"-X", "KEY=VALUE", "set one of its options", take_named_text, "options", FOR_JOB},
    SHAPE_OPTIONS(FOR_JOB),
    DUMP_OPTION(FOR_JOB),
    {"--origins", NULL, "show the source nodes of each node", take_switch, "origins", FOR_JOB},
    {"--brief", NULL, "leave out large constants", take_switch, "brief", FOR_JOB},
    {"--verbose", NULL, "say more; twice gives each pass's time",
     take_count, "verbosity", FOR_JOB, 'v'},
    HELP_OPTIONS(FOR_PROGRAM),
    {NULL},
};
/* clang-format on */

static _Noreturn void exit_with_help(void)
{
    puts("usage: onncc-opt MODEL [PASS...] [OPTION...]\n\n"
         "Reads ONNX, NNEF or IR text, runs the passes in order, and prints the IR.");
    options_print(stdout, options, FOR_JOB | FOR_PROGRAM);
    exit_having_printed();
}

static void add_pass(json_t *params, const char *name)
{
    const char *before = rpc_field(params, "passes");
    json_object_set_new(params, "passes", rpc_text("%s %s", before ? before : "", name));
}

/* Returns whether --list was given. */
static bool parse_arguments(int argc, char **argv, json_t *params)
{
    bool list = false;
    for (option_use use; (use = options_next(options, argc, argv)).row;) {
        if (use.row->groups == FOR_JOB) {
            use.row->take(params, use.row, use.text);
        } else if (strcmp(use.row->key, "list") == 0) {
            list = true;
        } else if (strcmp(use.row->key, "help") == 0) {
            exit_with_help();
        } else {
            puts("onncc-opt " PACKAGE_VERSION);
            exit_having_printed();
        }
    }
    if (!list && optind == argc)
        errx(EXIT_MISUSED, "no model is named; see `onncc-opt --help`");
    for (int i = optind; i < argc; i++)
        if (i == optind)
            request_set_text(params, "model", argv[i]);
        else
            add_pass(params, argv[i]);
    return list;
}

int main(int argc, char **argv)
{
    json_t *params = request_new();
    bool list = parse_arguments(argc, argv, params);
    onncc_host host = local_host();
    json_t *result = resolve_target(&host, params, NULL);
    result = result ? result : library_call(&host, "transform", params);
    show_diagnostics(result);
    size_t index = 0;
    const json_t *name = NULL;
    json_array_foreach (list ? json_object_get(result, "available") : NULL, index, name)
        puts(json_string_value(name));
    if (rpc_field(result, "ir"))
        fputs(rpc_field(result, "ir"), stdout);
    int status = exit_status(result);
    json_decref(result);
    json_decref(params);
    return status;
}
