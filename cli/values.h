/* The takers of options: from text on the command line to a job's parameters. A malformed value
 * ends the program with a message. */
#ifndef CLI_VALUES_H
#define CLI_VALUES_H

#include "cli/options.h"

option_taker take_switch, take_text;
option_taker take_whole; /* from the row's `min` to its `max` */
option_taker take_real;  /* from 0 up */

/* These may be repeated. */
option_taker take_count, take_item;
option_taker take_named_text, take_named_size, take_named_shape;

/* `flag` is for the message. */
json_int_t whole_argument(const char *flag, const char *text, json_int_t min, json_int_t max);

/* The rows that onncc and onncc-opt have in common. */
/* clang-format off */
#define SHAPE_OPTIONS(groups) \
    {"--dim", "NAME=N", "the size of a symbolic dimension", take_named_size, "dims", groups}, \
    {"--shape", "INPUT=1x3x8", "the shape of an input", take_named_shape, "shapes", groups}, \
    {"--const", "INPUT=FILE", "make an input a constant, from .npy, .pb or .dat", \
     take_named_text, "constants", groups}
#define DUMP_OPTION(groups) \
    {"--dump-after", "PASS", "print the IR after this pass, or after `all`", \
     take_item, "dump_after", groups}
#define HELP_OPTIONS(groups) \
    {"--help", NULL, "print this help", take_switch, "help", groups, 'h'}, \
    {"--version", NULL, "print the version", take_switch, "version", groups}
/* clang-format on */

#endif
