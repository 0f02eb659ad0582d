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
};

typedef struct {
    const struct command *command;
    char *const *operands; /* they end in NULL */
    size_t operand_count;
    json_t *params;    /* for compiling */
    json_t *execution; /* what running adds to them */
    bool json, no_daemon, no_cache;
} arguments;

/* Exits after --help, --version or a mistake. */
arguments parse_arguments(int argc, char **argv);

#endif
