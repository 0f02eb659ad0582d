#include "support/text.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/memory.h"

static void reserve(text *out, size_t extra)
{
    size_t needed = out->length + extra + 1;
    if (out->chars && needed <= out->capacity)
        return;
    out->capacity = needed > 2 * out->capacity ? needed : 2 * out->capacity;
    char *grown = onncc_alloc(out->job, out->capacity, 1);
    out->chars = out->chars ? memcpy(grown, out->chars, out->length) : grown;
}

void text_add_bytes(text *out, const char *bytes, size_t length)
{
    reserve(out, length);
    memcpy(out->chars + out->length, bytes, length);
    out->length += length;
}

void text_add_list(text *out, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char small[256];
    int written = vsnprintf(small, sizeof small, format, arguments);
    size_t length = written < 0 ? 0 : (size_t)written;
    if (length < sizeof small) {
        text_add_bytes(out, small, length);
    } else {
        reserve(out, length);
        vsnprintf(out->chars + out->length, length + 1, format, again);
        out->length += length;
    }
    va_end(again);
}

void text_add(text *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_add_list(out, format, arguments);
    va_end(arguments);
}

char *onncc_format(onncc_job *job, const char *format, ...)
{
    text out = {.job = job};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&out, format, arguments);
    va_end(arguments);
    return out.chars;
}

const char *text_string(const text *built)
{
    return built->chars ? built->chars : "";
}

onncc_bytes text_bytes(const text *built)
{
    return (onncc_bytes){text_string(built), built->length};
}

bool text_equal(const char *left, const char *right)
{
    return left && right && strcmp(left, right) == 0;
}

bool text_starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string);
    return length >= strlen(suffix) && text_equal(string + length - strlen(suffix), suffix);
}

int text_word_position(const char *words, const char *word)
{
    for (int position = 0; words && *words; position++) {
        size_t length = strcspn(words, " ");
        if (length == strlen(word) && strncmp(words, word, length) == 0)
            return position;
        words += length + (words[length] == ' ');
    }
    return -1;
}

bool text_has_word(const char *words, const char *word)
{
    return text_word_position(words, word) >= 0;
}

const char *text_word_at(onncc_job *job, const char *words, int position)
{
    const char *word = NULL;
    for (; position >= 0; position--)
        word = text_next_word(job, &words);
    return word;
}

const char *text_next_word(onncc_job *job, const char **words)
{
    const char *start = *words ? *words + strspn(*words, " ") : "";
    size_t length = strcspn(start, " ");
    *words = start + length;
    return length ? text_copy(job, start, length) : NULL;
}

bool text_to_int(const char *string, int64_t *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtoll(string, &end, 10);
    return errno == 0 && end != string && *end == '\0';
}

const char *text_quote(onncc_job *job, const char *string)
{
    text out = {.job = job};
    text_add_bytes(&out, "\"", 1);
    for (; *string; string++) {
        unsigned char byte = (unsigned char)*string;
        /* '*' could end a comment, and '?' could start a trigraph. */
        if (byte < ' ' || byte > '~' || strchr("\"\\*?", byte))
            text_add(&out, "\\%03o", byte);
        else
            text_add_bytes(&out, string, 1);
    }
    text_add_bytes(&out, "\"", 1);
    return out.chars;
}

const char *text_for_shell(onncc_job *job, const char *string)
{
    if (*string && !string[strspn(string, ALPHANUMERICS "_-+=.,:/")])
        return string;
    text out = {.job = job};
    text_add(&out, "'");
    for (; *string; string++)
        text_add(&out, *string == '\'' ? "'\\%c'" : "%c", *string);
    text_add(&out, "'");
    return out.chars;
}

char *text_identifier(onncc_job *job, const char *string)
{
    char *copy = text_copy(job, string, strlen(string));
    for (char *c = copy; *c; c++)
        if (!strchr(ALPHANUMERICS, *c))
            *c = '_';
    return copy;
}

const char *text_real(onncc_job *job, double number, bool single)
{
    if (isnan(number))
        return "nan";
    char digits[32];
    for (int precision = 6; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, number);
        double back = strtod(digits, NULL);
        if (single ? (float)back == (float)number : back == number)
            break;
    }
    return onncc_format(job, "%s%s", digits, strpbrk(digits, ".ei") ? "" : ".0");
}

json_t *text_json(onncc_job *job, const char *string)
{
    json_t *valid = json_string(string);
    if (valid)
        return valid;
    text out = {.job = job};
    for (; *string; string++)
        text_add(&out, (unsigned char)*string < 0x80 ? "%c" : "\\x%02x", (unsigned char)*string);
    return json_string(text_string(&out));
}

json_t *text_parse_json(onncc_bytes content, json_error_t *error)
{
    size_t mark = content.size >= 3 && memcmp(content.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return json_loadb((const char *)content.data + mark, content.size - mark,
                      JSON_REJECT_DUPLICATES, error);
}

const char *path_folder(onncc_job *job, const char *path)
{
    const char *slash = strrchr(path, '/');
    return !slash ? "." : slash == path ? "/" : text_copy(job, path, (size_t)(slash - path));
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_resolve(onncc_job *job, const char *path)
{
    char *real = realpath(path, NULL);
    const char *copy = real ? text_copy(job, real, strlen(real)) : NULL;
    free(real);
    return copy;
}

const char *text_integer(onncc_job *job, int64_t number)
{
    return number == INT64_MIN ? "INT64_MIN" : onncc_format(job, "%lld", (long long)number);
}
