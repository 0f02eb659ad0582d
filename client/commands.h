/* The commands. Each is a row of the table in commands.c, and two functions: one asks for a
 * result, and one shows it to people. */
#ifndef CLIENT_COMMANDS_H
#define CLIENT_COMMANDS_H

#include <stdio.h>

#include "client/arguments.h"

/* Always returns a result, with its `status`. Wrong usage may end the program instead. */
typedef json_t *performer(const arguments *given);
/* To standard output, unless --json was given. The result may be of any status. */
typedef void printer(const json_t *result);

typedef struct command {
    const char *name; /* one word, or two */
    const char *synopsis, *purpose;
    size_t min_operands, max_operands;
    unsigned options; /* the groups that it takes */
    performer *perform;
    printer *print; /* NULL if the command needs standard output for itself */
} command;

/* It ends with a row that has no name. */
extern const command commands[];

/* The command that the first of the words name, or NULL. `*used` says how many those are. */
const command *find_command(char *const *words, size_t *used);
/* The second word of its name if the first is `first`, or else NULL. */
const char *second_word(const command *each, const char *first);
/* All the groups of options that it takes. */
unsigned groups_of(const command *chosen);

/* service_call to the daemon, or with --no-daemon to a private supervisor. */
json_t *call(const arguments *given, const char *method, json_t *params);

/* compile.c and compile_print.c */
performer submit, inspect;
printer print_submitted, print_model;
/* Calls a method on the first operand. The parameters become those for the one target. */
json_t *call_on_model(const arguments *given, const char *method);
void require_target(const arguments *given);

/* matrix.c and matrix_print.c */
performer submit_many, compare;
printer print_submissions, print_comparison;

/* diff.c and diff_print.c */
performer diff;
printer print_diff;
/* Whether a pair of `old` and `new` lacks neither. */
bool has_both_sides(const json_t *pair);

/* bridge.c */
performer bridge;

/* run.c and run_print.c */
performer run, verify;
printer print_run;
json_t *execute_bundle(const arguments *given, json_t *params, const char *bundle,
                       const char *scratch);

/* targets.c */
performer list_targets;
printer print_targets;

/* plugin.c */
performer new_plugin, check_plugin;
printer print_new_plugin, print_checks;

/* daemon.c */
performer report_status, start_daemon, stop_daemon, restart_daemon;
printer print_daemon;

/* jobs.c */
performer list_jobs, cancel_jobs;
printer print_jobs, print_cancelled;

/* cache.c */
performer report_cache, clear_cache;
printer print_cache;

#endif
