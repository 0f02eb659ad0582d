/* Reading the command line. */
#ifndef CLIENT_ARGUMENTS_H
#define CLIENT_ARGUMENTS_H

#include "client/channel.h"
#include "client/options.h"

typedef struct {
    const struct command *command;
    char *const *operands; /* they end in NULL */
    size_t operand_count;
    json_t *params;       /* for compiling */
    json_t *execution;    /* what running adds to them */
    json_t *own;          /* the options that never leave the client */
    json_t *targets;      /* every name given; `params` has the last --target */
    service_kind service; /* the daemon, or with --no-daemon a private supervisor */
    bool json, no_cache;
    bool uses[MAX_OPTIONS]; /* by row of client_options */
} arguments;

/* What it holds lasts as long as the program. Exits after --help, --version or a mistake. */
arguments parse_arguments(int argc, char **argv);

/* The name of an option that was given and is in none of the groups, or NULL. */
const char *option_outside(const arguments *given, unsigned groups);

/* Adds the names in a list such as "x86,c" that are not there yet. */
void add_targets(json_t *names, const char *list);

#endif
