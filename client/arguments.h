/* The command line. */
#ifndef CLIENT_ARGUMENTS_H
#define CLIENT_ARGUMENTS_H

#include <jansson.h>
#include <stdbool.h>

typedef enum { SUBMIT, RUN, VERIFY, INSPECT, TARGETS, STATUS, DAEMON } command;

typedef struct {
    command command;
    const char *operand; /* the model, bundle, target or action; may be NULL */
    json_t *params;      /* for compiling */
    json_t *execution;   /* what running adds to them */
    bool json, no_daemon, no_cache;
} arguments;

/* Exits after --help, --version or a mistake. */
arguments parse_arguments(int argc, char **argv);

#endif
