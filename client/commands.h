/* The commands. Each is a row of the table in commands.c, and two functions in the file of its
 * group: one asks for a result, and one shows it to people. */
#ifndef CLIENT_COMMANDS_H
#define CLIENT_COMMANDS_H

#include <stdio.h>

#include "client/arguments.h"

/* Always returns a result, with its `status`. Wrong usage may end the program instead. */
typedef json_t *performer(const arguments *given);
/* To standard output, unless --json was given. The result may be of any status. */
typedef void printer(const json_t *result);

typedef struct command {
    const char *name, *synopsis, *purpose;
    size_t min_operands, max_operands;
    unsigned options; /* the groups that it takes */
    performer *perform;
    printer *print; /* NULL if the command needs standard output for itself */
} command;

/* NULL if there is none. */
const command *find_command(const char *name);
void list_commands(FILE *stream);

/* service_call to the daemon, or with --no-daemon to a private supervisor. */
json_t *call(const arguments *given, const char *method, json_t *params);

/* compile.c */
performer submit, inspect;
printer print_submitted, print_model;
/* Calls a method on the first operand. The parameters become those for the one target. */
json_t *call_on_model(const arguments *given, const char *method);
void require_target(const arguments *given);

/* matrix.c */
performer submit_many, compare;
printer print_submissions, print_comparison;

/* diff.c */
performer diff;
printer print_diff;

/* bridge.c */
performer bridge;

/* run.c */
performer run, verify;
printer print_run;
json_t *execute_bundle(const arguments *given, json_t *params, const char *bundle,
                       const char *scratch);

/* targets.c */
performer list_targets;
printer print_targets;

/* daemon.c */
performer report_status, control_daemon;
printer print_daemon;

/* jobs.c */
performer list_jobs, cancel_jobs;
printer print_jobs, print_cancelled;

/* cache.c */
performer manage_cache;
printer print_cache;

#endif
