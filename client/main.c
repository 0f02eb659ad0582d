/* onncc: each command is a few calls to a supervisor. It links none of the compiler. */
#include <err.h>
#include <errno.h>

#include "client/commands.h"
#include "client/service.h"
#include "rpc/show.h"

int main(int argc, char **argv)
{
    static arguments given; /* still reachable if a mistake ends the program early */
    given = parse_arguments(argc, argv);
    catch_interruptions();
    json_t *result = given.command->perform(&given);
    show_diagnostics(result);
    if (given.json) {
        json_dumpf(result, stdout, JSON_INDENT(1) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
        putchar('\n');
    } else {
        given.command->print(result);
    }
    int status = exit_status(result);
    json_decref(result);
    if (fflush(stdout) != 0 && errno != EPIPE)
        err(EXIT_FAILED, "cannot write the result");
    raise_interruption();
    return status;
}
