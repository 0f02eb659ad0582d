/* onncc's options. A command takes those that share a group with it. */
#ifndef CLIENT_OPTIONS_H
#define CLIENT_OPTIONS_H

#include "cli/options.h"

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
    STARTING = 1 << 9,
    CHECKING = 1 << 10,
    CALLING = 1 << 11,    /* it can do without the daemon */
    EVERYWHERE = 1 << 12, /* every command */
};

extern const option_row client_options[];

#endif
