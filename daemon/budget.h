/* A job's limit on memory. A worker that runs out has none left to answer with, so it leaves with a
 * status of its own, and whoever watches it answers. */
#ifndef DAEMON_BUDGET_H
#define DAEMON_BUDGET_H

#include <jansson.h>
#include <stdbool.h>

/* Far from those that plugins, shells and sysexits.h use. */
enum { EXIT_EXHAUSTED = 112 };

/* From now on this process ends with EXIT_EXHAUSTED if it, or one that it forks, runs out. */
void budget_watch(void);
/* A job that runs bundles has only the limits that it asks for. One on memory would pass to the
 * bundle, and stop one built with a sanitizer from starting. */
bool budget_is_waived(const char *method);
/* Holds this process to the parameter "memory_mb", or to the default. */
void budget_impose(const char *method, const json_t *params);
/* The result of a job whose worker has ended with EXIT_EXHAUSTED. The caller owns it. */
json_t *budget_failure(const char *method, const json_t *params);

#endif
