#include "client/commands.h"

#include <stdint.h>
#include <string.h>

#include "client/service.h"

enum { ON_MODEL = COMPILING | CALLING };

/* clang-format off */
const command commands[] = {
    {"submit", "MODEL... --target T [-o DIR]", "compile into bundles of C",
     1, SIZE_MAX, ON_MODEL | WRITING | TESTING | MANY_TARGETS, submit, print_submitted},
    {"run", "MODEL --target T [--data DIR]", "compile, build and run; also: run BUNDLE",
     1, 1, ON_MODEL | WRITING | TESTING | RUNNING, run, print_run},
    {"verify", "MODEL --target T [--data DIR]", "run, and name the first wrong layer",
     1, 1, ON_MODEL | WRITING | TESTING | RUNNING | VERIFYING, verify, print_run},
    {"inspect", "MODEL [--target T]", "inputs, outputs, operators and blockers",
     1, 1, ON_MODEL | TESTING, inspect, print_model},
    {"compare", "MODEL [--targets A,B]", "fit, latency and fallback on every chip",
     1, 1, ON_MODEL | WRITING | MANY_TARGETS | COMPARING, compare, print_comparison},
    {"diff", "OLD NEW", "two bundles, layer by layer",
     2, 2, DIFFING | CALLING, diff, print_diff},
    {"targets", "[T]", "the targets and options; T's operators",
     0, 1, LISTING | CALLING, list_targets, print_targets},
    {"plugin new", "NAME [-o DIR]", "write a working backend to start from",
     1, 1, STARTING | CALLING, new_plugin, print_new_plugin},
    {"plugin check", "FILE.so", "run the conformance kit on a backend",
     1, 1, CHECKING | CALLING, check_plugin, print_checks},
    {"status", "", "what the daemon is doing",
     0, 0, 0, report_status, print_daemon},
    {"jobs", "", "the jobs that are running and waiting",
     0, 0, 0, list_jobs, print_jobs},
    {"cancel", "JOB|all", "stop a job that `jobs` lists",
     1, 1, 0, cancel_jobs, print_cancelled},
    {"cache stats", "", "the results that this machine keeps",
     0, 0, CALLING, report_cache, print_cache},
    {"cache clear", "", "remove them all",
     0, 0, CALLING, clear_cache, print_cache},
    {"daemon start", "", "start the daemon, as any job would",
     0, 0, 0, start_daemon, print_daemon},
    {"daemon stop", "", "stop it; it also leaves when idle",
     0, 0, 0, stop_daemon, print_daemon},
    {"daemon restart", "", "start it anew, to read its configuration",
     0, 0, 0, restart_daemon, print_daemon},
    {"daemon status", "", "the same as `status`",
     0, 0, 0, report_status, print_daemon},
    {"rpc", "", "an editor's JSON-RPC, on standard streams",
     0, 0, CALLING, bridge, NULL},
    {NULL},
};
/* clang-format on */

const char *second_word(const command *each, const char *first)
{
    size_t length = strlen(first);
    return strncmp(each->name, first, length) == 0 && each->name[length] == ' '
               ? each->name + length + 1
               : NULL;
}

const command *find_command(char *const *words, size_t *used)
{
    /* `onncc cache` only looks, so it needs no second word. */
    const char *next = !words[0] ? NULL : words[1] ? words[1] : "stats";
    for (const command *each = commands; next && each->name; each++) {
        const char *second = second_word(each, words[0]);
        *used = second && words[1] ? 2 : 1;
        if (second ? strcmp(second, next) == 0 : strcmp(each->name, words[0]) == 0)
            return each;
    }
    return NULL;
}

unsigned groups_of(const command *chosen)
{
    return chosen->options | EVERYWHERE;
}

json_t *call(const arguments *given, const char *method, json_t *params)
{
    return service_call(given->service, method, params);
}
