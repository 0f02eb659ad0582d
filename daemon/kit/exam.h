/* The examination of one target.
 *
 * The library writes a model for each of the target's claims: a pattern, or a precision. A trial
 * compiles one such model, runs it and compares it with the interpreter. Each claim is a check, and
 * every trial is also evidence for the checks of determinism, memory and the estimate.
 *
 * Every text and every JSON value that these functions return belongs to the exam. */
#ifndef DAEMON_KIT_EXAM_H
#define DAEMON_KIT_EXAM_H

#include "daemon/kit/step.h"
#include "rpc/message.h"

typedef struct {
    step_settings steps;
    json_t *result; /* of the whole kit, with its `checks` and `diagnostics` */
    json_t *kept;   /* what is freed at the end */
    const char *target, *folder;
    json_t *params;       /* that all its jobs have */
    const json_t *survey; /* the result of the library's method */
    json_t *trials;       /* those that compiled, and count */
    size_t trial_count;   /* with the others */
    bool has_hung;
    const char *absent_device; /* why no bundle can run here, or NULL */
} exam;

/* A trial is a JSON object with
 *
 *   claim     its name
 *   params    of its compilation
 *   folder    in which it has model.ir, `bundle`, `run` and `again`
 *   report    the bundle's, if it compiled
 *   run       the result of verifying it, if it ran to its end */

/* exam.c */

json_t *exam_keep(exam *e, json_t *value);
const char *exam_text(exam *e, const char *format, ...) RPC_PRINTF(2, 3);
/* The trial's parameters with `more`, which it takes over. */
json_t *exam_params(exam *e, const json_t *trial, json_t *more);
/* step_call, in this environment. */
json_t *exam_call(exam *e, const char *method, json_t *params);
/* NULL if it is done, and otherwise its first error. */
const json_t *error_of(const json_t *result);

typedef enum { PASSED, FAILED, UNREACHED, SKIPPED, NOT_APPLICABLE } outcome;

typedef struct {
    outcome outcome;
    const char *detail;
    const char *reproduction; /* a shell command; may be NULL */
    const json_t *error;      /* a diagnostic that stands for the detail; may be NULL */
} verdict;

/* Each further job would take as long again. */
#define AFTER_A_HANG ((verdict){SKIPPED, "an earlier job was stopped"})

/* Adds a line to the result, and for a failure a diagnostic. */
void exam_record(exam *e, const char *check, verdict found);
const char *exam_quote(exam *e, const char *word);
/* The command line that does to the trial's model what the kit did. */
const char *exam_command(exam *e, const json_t *trial, const char *command);

/* claims.c */

/* Runs the claim's trials, and adds them to the exam's. */
verdict check_claim(exam *e, size_t number);
/* Whether a layer of a report is neither the host's nor a hand-over. */
bool is_accelerated(const json_t *layer);

/* evidence.c: the checks that look at every trial */

verdict check_determinism(exam *e);
verdict check_memory(exam *e);
verdict check_estimate(exam *e);

#endif
