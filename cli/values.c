#include "cli/values.h"

#include <err.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "rpc/request.h"
#include "rpc/show.h"

#define MAX_DIM ((json_int_t)1 << 34)

json_int_t whole_argument(const char *flag, const char *text, json_int_t min, json_int_t max)
{
    char *end = NULL;
    errno = 0;
    json_int_t number = strtoll(text, &end, 10);
    if (errno || end == text || *end || number < min || number > max)
        errx(EXIT_MISUSED, "%s takes a whole number from %lld to %lld, not \"%s\"", flag, min, max,
             printable(text));
    return number;
}

void take_switch(json_t *into, const option_row *row, const char *text)
{
    (void)text;
    json_object_set_new(into, row->key, json_true());
}

void take_text(json_t *into, const option_row *row, const char *text)
{
    request_set_text(into, row->key, text);
}

void take_whole(json_t *into, const option_row *row, const char *text)
{
    json_object_set_new(into, row->key,
                        json_integer(whole_argument(row->name, text, row->min, row->max)));
}

void take_real(json_t *into, const option_row *row, const char *text)
{
    char *end = NULL;
    double number = strtod(text, &end);
    if (end == text || *end || !isfinite(number) || number < 0)
        errx(EXIT_MISUSED, "%s takes a number from 0 up, not \"%s\"", row->name, printable(text));
    json_object_set_new(into, row->key, json_real(number));
}

void take_count(json_t *into, const option_row *row, const char *text)
{
    (void)text;
    json_object_set_new(into, row->key,
                        json_integer(json_integer_value(json_object_get(into, row->key)) + 1));
}

void take_item(json_t *into, const option_row *row, const char *text)
{
    if (!json_object_get(into, row->key))
        json_object_set_new(into, row->key, json_array());
    json_array_append_new(json_object_get(into, row->key), request_text(text, strlen(text)));
}

/* A model's names may hold '=', and so may a file's: a number follows the last, a path the first.
 */
static const char *find_equals(const option_row *row, const char *text, bool before_number)
{
    const char *equals = before_number ? strrchr(text, '=') : strchr(text, '=');
    if (!equals || equals == text)
        errx(EXIT_MISUSED, "\"%s\" does not have the form %s %s", printable(text), row->name,
             row->value);
    return equals;
}

/* Takes over `value`. */
static void set_named(json_t *into, const option_row *row, const char *text, const char *equals,
                      json_t *value)
{
    json_t *name = request_text(text, (size_t)(equals - text));
    json_object_set_new(request_section(into, row->key), json_string_value(name), value);
    json_decref(name);
}

void take_named_text(json_t *into, const option_row *row, const char *text)
{
    const char *equals = find_equals(row, text, false);
    set_named(into, row, text, equals, request_text(equals + 1, strlen(equals + 1)));
}

void take_named_size(json_t *into, const option_row *row, const char *text)
{
    const char *equals = find_equals(row, text, true);
    set_named(into, row, text, equals,
              json_integer(whole_argument(row->name, equals + 1, 0, MAX_DIM)));
}

static json_t *parse_shape(const char *text)
{
    json_t *shape = json_array();
    while (*text) {
        char digits[24] = "";
        size_t length = strcspn(text, "x,");
        strncat(digits, text, length < sizeof digits ? length : sizeof digits - 1);
        json_array_append_new(
            shape, json_integer(whole_argument("each size in --shape", digits, 0, MAX_DIM)));
        text += length + (text[length] && text[length + 1]);
    }
    return shape;
}

void take_named_shape(json_t *into, const option_row *row, const char *text)
{
    const char *equals = find_equals(row, text, true);
    set_named(into, row, text, equals, parse_shape(equals + 1));
}
