/* onncc: each command is a few calls to a supervisor. It links none of the compiler. */
#include <err.h>
#include <errno.h>
#include <string.h>

#include "client/calls.h"
#include "client/commands.h"
#include "client/complete.h"
#include "client/interruption.h"
#include "client/junit.h"
#include "rpc/show.h"

static void print_result(const arguments *given, const json_t *result)
{
    if (!given->json) {
        given->command->print(result);
        return;
    }
    json_dumpf(result, stdout, JSON_INDENT(1) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    putchar('\n');
}

int main(int argc, char **argv)
{
    static arguments given; /* still reachable if a mistake ends the program early */
    if (argc > 2 && strcmp(argv[1], "--complete") == 0)
        return complete(argv + 2, (size_t)argc - 2);
    given = parse_arguments(argc, argv);
    FILE *junit = junit_open(&given);
    interruption_catch();
    double started = clock_seconds();
    json_t *result = given.command->perform(&given);
    show_diagnostics(result);
    if (given.command->print)
        print_result(&given, result);
    int status = exit_status(result);
    if (junit && !junit_write(junit, &given, result, clock_seconds() - started))
        status = EXIT_FAILED;
    json_decref(result);
    if (fflush(stdout) != 0 && errno != EPIPE)
        err(EXIT_FAILED, "cannot write the result");
    interruption_raise();
    return status;
}
