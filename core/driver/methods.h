/* The jobs that a host can ask for. docs/rpc.md gives their parameters and results. Each adds to
 * `result`; the status comes from the diagnostics. */
#ifndef CORE_DRIVER_METHODS_H
#define CORE_DRIVER_METHODS_H

#include <jansson.h>

#include "onncc/job.h"

typedef void method(onncc_job *job, json_t *result);

/* compile.c */
method method_compile, method_inspect, method_transform, method_describe;
/* execute.c */
method method_execute;

/* For a host's cache and its workers elsewhere. With the parameter `archive`, compile and inspect
 * add `dependencies` and `files` to their result, and compile needs no `output`. */

/* identity.c
 *   version   gives `build`, which stands for the library's contents
 *   identify  takes a job's parameters, and gives its `key`, its `roots` and what is `known` so far
 *   recall    takes those two and `candidates`, which are dependencies. It gives the number of the
 *             first that still holds as `match`, with `reads`, or else what has `changed`
 *   answer    takes one of support/facts.h's questions, and gives its `answer` */
method method_version, method_identify, method_recall, method_answer;
/* archive.c. Takes `archive`, `files` and `output`. If they are `damaged`, it writes nothing. */
method method_install;

/* For the authors of backends.
 *   starter.c  writes the backend `name` into the new folder `output`
 *   survey.c   survey gives the target's `claims`, each with a count of `parts`. specimen writes
 *              `output`/model.ir, with `count` parts of the `claim` of that number, from `first` on
 *   guard.c    runs a `bundle` again, whose objects and inputs execute has left in `scratch`. It
 *              gives the `command` that failed, or the `obstacle` to running it */
method method_starter, method_survey, method_specimen, method_guard;

/* A parameter of the request that must be a string. NULL after reporting. */
const char *job_required(onncc_job *job, const char *key);

#endif
