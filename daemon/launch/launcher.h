/* Running a job on another machine. The launcher finds the place, and this worker serves the job's
 * files. A job that is lost with its node is launched again. */
#ifndef DAEMON_LAUNCH_LAUNCHER_H
#define DAEMON_LAUNCH_LAUNCHER_H

#include "daemon/worker.h"

/* Returns the job's result, with `launch`. The bundle is in `archive`, and not yet in its folder.
 */
json_t *launcher_run(worker *self, int archive);

#endif
