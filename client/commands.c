#include "client/commands.h"

#include <stdint.h>
#include <string.h>

#include "client/service.h"

/* clang-format off */
static const command commands[] = {
    {"submit", "MODEL... --target T [-o DIR]", "compile into bundles of C",
     1, SIZE_MAX, COMPILING | WRITING | TESTING | MANY_TARGETS, submit, print_submitted},
    {"run", "MODEL --target T [--data DIR]", "compile, build and run here; also: run BUNDLE",
     1, 1, COMPILING | WRITING | TESTING | RUNNING, run, print_run},
    {"verify", "MODEL --target T [--data DIR]", "run and compare; name the first wrong layer",
     1, 1, COMPILING | WRITING | TESTING | RUNNING | VERIFYING, verify, print_run},
    {"inspect", "MODEL [--target T]", "inputs, outputs, operators and every blocker",
     1, 1, COMPILING | TESTING, inspect, print_model},
    {"compare", "MODEL [--targets A,B]", "fit, latency and fallback on every chip",
     1, 1, COMPILING | WRITING | MANY_TARGETS | COMPARING, compare, print_comparison},
    {"diff", "OLD NEW", "two bundles, layer by layer",
     2, 2, DIFFING, diff, print_diff},
    {"targets", "[T]", "the targets and their options; T's operators",
     0, 1, LISTING, list_targets, print_targets},
    {"status", "", "what the daemon is doing",
     0, 0, 0, report_status, print_daemon},
    {"jobs", "", "the jobs that are running and waiting",
     0, 0, 0, list_jobs, print_jobs},
    {"cancel", "JOB|all", "stop a job that `jobs` lists",
     1, 1, 0, cancel_jobs, print_cancelled},
    {"cache", "stats|clear", "the results that are kept on this machine",
     0, 1, 0, manage_cache, print_cache},
    {"daemon", "start|stop|restart", "it also starts and leaves by itself",
     0, 1, 0, control_daemon, print_daemon},
    {"rpc", "", "JSON-RPC on standard input and output, for editors",
     0, 0, 0, bridge, NULL},
};
/* clang-format on */

enum { COMMAND_COUNT = sizeof commands / sizeof *commands };

const command *find_command(const char *name)
{
    for (const command *each = commands; each < commands + COMMAND_COUNT; each++)
        if (strcmp(each->name, name) == 0)
            return each;
    return NULL;
}

void list_commands(FILE *stream)
{
    for (const command *each = commands; each < commands + COMMAND_COUNT; each++)
        fprintf(stream, "  %s %-*s  %s\n", each->name, 35 - (int)strlen(each->name), each->synopsis,
                each->purpose);
}

json_t *call(const arguments *given, const char *method, json_t *params)
{
    return service_call(given->no_daemon ? PRIVATE_SUPERVISOR : SHARED_DAEMON, method, params);
}
