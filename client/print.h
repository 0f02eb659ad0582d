/* The pieces from which results are shown to people, on standard output. */
#ifndef CLIENT_PRINT_H
#define CLIENT_PRINT_H

#include <jansson.h>

/* A member's text, made printable(); empty if there is none. */
const char *field(const json_t *object, const char *key);
/* 0 if there is none. */
double number(const json_t *object, const char *key);

void print_value(const json_t *item);
void print_list(const json_t *list, const char *separator);
void print_tensor(const char *label, const json_t *tensor);

#endif
