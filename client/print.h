/* Reading results, and the pieces from which they are shown to people on standard output. */
#ifndef CLIENT_PRINT_H
#define CLIENT_PRINT_H

#include "rpc/message.h"

/* A member's text, made printable(); empty if there is none. */
const char *field(const json_t *object, const char *key);
/* 0 if there is none. */
double number(const json_t *object, const char *key);

/* Appends the item, unless the list has its equal. */
void add_distinct(json_t *list, json_t *item);
/* A result's first diagnostic that is an error or worse, or NULL. */
const json_t *first_error(const json_t *result);
/* `status` is an exit status. */
size_t count_with_status(const json_t *results, int status);

typedef struct {
    char chars[32];
} amount_text;

amount_text in_bytes(double amount);
amount_text in_words(double count);

/* Lengthens a JSON string. */
void append_text(json_t *string, const char *format, ...) RPC_PRINTF(2, 3);

/* Takes over `rows`, which are lists of texts under a list of headings. Nothing is printed if there
 * are only those. `alignment` has an `l` or an `r` for each column. The last text of a short row
 * runs on over the columns that it leaves empty, if it is too wide for its own. */
void print_table(json_t *rows, const char *alignment);

void print_value(const json_t *item);
void print_list(const json_t *list, const char *separator);
void print_tensor(const char *label, const json_t *tensor);

#endif
