/* What every program shows of a job's result: its diagnostics and its exit status. */
#ifndef RPC_SHOW_H
#define RPC_SHOW_H

#include <jansson.h>

enum { EXIT_DONE, EXIT_REFUSED, EXIT_MISUSED, EXIT_FAILED };

int exit_status(const json_t *result);
/* The `status` of a result that has this exit status. */
const char *status_name(int status);

/* To standard error, with any IR dumps. */
void show_diagnostics(const json_t *result);

/* Text that cannot steer a terminal: control characters become \xNN, and a long text is cut. The
 * result stays valid for the next seven calls. NULL reads as empty. */
const char *printable(const char *text);

#endif
