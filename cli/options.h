/* A program's options as one table, from which come their reading, its help and its completion.
 * A mistake ends the program with a message. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct option_row option_row;

/* Stores the option's `text`, which is NULL for a switch, in the object `into`. */
typedef void option_taker(json_t *into, const option_row *row, const char *text);

/* A row without a taker is a heading, and one without a name ends the table. */
struct option_row {
    const char *name;  /* "--target", or "-X" if there is only a letter */
    const char *value; /* "DIR", or choices as "int8|fp16"; NULL for a switch */
    const char *help;
    option_taker *take;
    const char *key; /* the member of `into` that it sets */
    unsigned groups; /* of commands that take it */
    char letter;     /* a short form of a long name */
    json_int_t min, max;
};

enum { MAX_OPTIONS = 64 };

typedef struct {
    const option_row *row;
    const char *text;
} option_use;

/* The next option; its `row` is NULL after the last, and the operands then start at `optind`. */
option_use options_next(const option_row *table, int argc, char **argv);
/* The row that a word such as --dim=n=1 or -t names in full, or NULL. */
const option_row *options_find(const option_row *table, const char *word);
/* The rows that are in any of the groups, under their headings. */
void options_print(FILE *stream, const option_row *table, unsigned groups);

/* After --help or --version. */
_Noreturn void exit_having_printed(void);

/* Whether someone who typed the first `length` bytes of `typed` may have meant `name`. */
bool is_near_miss(const char *typed, size_t length, const char *name);

#endif
