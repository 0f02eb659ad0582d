/* The command line. */
#ifndef CLIENT_ARGUMENTS_H
#define CLIENT_ARGUMENTS_H

#include <jansson.h>
#include <stdbool.h>

/* The groups of options. */
enum {
    COMPILING = 1 << 0,
    WRITING = 1 << 1,
    RUNNING = 1 << 2,
    VERIFYING = 1 << 3,
    LISTING = 1 << 4,
    MANY_TARGETS = 1 << 5,
    TESTING = 1 << 6,
    COMPARING = 1 << 7,
    DIFFING = 1 << 8,
};

typedef struct {
    const struct command *command;
    char *const *operands; /* they end in NULL */
    size_t operand_count;
    json_t *params;    /* for compiling */
    json_t *execution; /* what running adds to them */
    json_t *own;       /* the options that never leave the client */
    json_t *targets;   /* every name given; `params` has the last --target */
    bool json, no_daemon, no_cache;
} arguments;

/* Exits after --help, --version or a mistake. */
arguments parse_arguments(int argc, char **argv);

#endif
