/* Building strings, and making users' text safe for the places where it goes. */
#ifndef CORE_SUPPORT_TEXT_H
#define CORE_SUPPORT_TEXT_H

#include <jansson.h>
#include <stdarg.h>

#include "onncc/job.h"

#define ALPHANUMERICS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

typedef onncc_text text;
#define text_add onncc_text_add

void text_add_list(text *out, const char *format, va_list arguments) ONNCC_PRINTF(2, 0);
void text_add_bytes(text *out, const char *bytes, size_t length);
const char *text_string(const text *built);
onncc_bytes text_bytes(const text *built);

bool text_equal(const char *left, const char *right);
bool text_starts_with(const char *string, const char *prefix);
bool text_ends_with(const char *string, const char *suffix);
/* Whether `word` is one of the space-separated `words`, which may be NULL. */
bool text_has_word(const char *words, const char *word);
/* Its position among them, or -1. */
int text_word_position(const char *words, const char *word);
/* The word at that position, or NULL. */
const char *text_word_at(onncc_job *job, const char *words, int position);
/* Returns the next space-separated word of `*words` and steps past it, or NULL at the end. */
const char *text_next_word(onncc_job *job, const char **words);
/* Takes a whole decimal number and nothing else. */
bool text_to_int(const char *string, int64_t *number);

/* In double quotes and plain ASCII: a C string literal that is also safe inside a C comment. */
const char *text_quote(onncc_job *job, const char *string);
/* As one word of a shell command, quoted only if it has to be. */
const char *text_for_shell(onncc_job *job, const char *string);
/* With every byte that cannot stand in a C identifier replaced by an underscore. */
char *text_identifier(onncc_job *job, const char *string);
/* The shortest digits that read back as the same float, or as the same double. */
const char *text_real(onncc_job *job, double number, bool single);
/* A JSON string. Bytes that are not UTF-8 become \xNN. */
json_t *text_json(onncc_job *job, const char *string);

/* Takes a byte-order mark, and refuses a repeated key. NULL, with `error` set, on a mistake. */
json_t *text_parse_json(onncc_bytes content, json_error_t *error);

/* "a/b.onnx" has the folder "a" and the base "b.onnx". */
const char *path_folder(onncc_job *job, const char *path);
const char *path_base(const char *path);
/* Absolute and without links, or NULL if there is no such file. */
const char *path_resolve(onncc_job *job, const char *path);

/* As a C literal. */
const char *text_integer(onncc_job *job, int64_t number);

#endif
