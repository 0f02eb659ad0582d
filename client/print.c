#include "client/print.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "rpc/show.h"

const char *field(const json_t *object, const char *key)
{
    return printable(rpc_field(object, key));
}

double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

void add_distinct(json_t *list, json_t *item)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), item))
            return;
    json_array_append(list, item);
}

const json_t *first_error(const json_t *result)
{
    size_t index = 0;
    const json_t *diagnostic = NULL;
    json_array_foreach (json_object_get(result, "diagnostics"), index, diagnostic)
        if (rpc_field_is(diagnostic, "level", "error") ||
            rpc_field_is(diagnostic, "level", "fatal"))
            return diagnostic;
    return NULL;
}

size_t count_with_status(const json_t *results, int status)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(results); i++)
        count += exit_status(json_array_get(results, i)) == status;
    return count;
}

static amount_text scaled(double amount, double step, const char *const units[4])
{
    amount_text text;
    int unit = 0;
    for (; amount >= step && unit < 3; unit++)
        amount /= step;
    snprintf(text.chars, sizeof text.chars, unit ? "%.1f%s" : "%.0f%s", amount, units[unit]);
    return text;
}

amount_text in_bytes(double amount)
{
    return scaled(amount, 1024, (const char *[]){" bytes", " KiB", " MiB", " GiB"});
}

amount_text in_words(double count)
{
    return scaled(count, 1000, (const char *[]){"", " thousand", " million", " billion"});
}

void append_text(json_t *string, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *more = json_vsprintf(format, arguments);
    va_end(arguments);
    json_t *both =
        rpc_text("%s%s", json_string_value(string), more ? json_string_value(more) : "?");
    json_string_set(string, json_string_value(both));
    json_decref(both);
    json_decref(more);
}

/* A wider text pushes the rest of its own row aside, and not the whole table. */
enum { MAX_COLUMNS = 8, WIDEST_COLUMN = 72 };

static const char *cell_at(const json_t *row, size_t column)
{
    return printable(json_string_value(json_array_get(row, column)));
}

static int characters_in(const char *utf8)
{
    int count = 0;
    for (; *utf8; utf8++)
        count += (*utf8 & 0xc0) != 0x80;
    return count;
}

static void print_row(const json_t *row, const int *widths, const char *alignment)
{
    int due = 0; /* spaces, which are left out at the end of the line */
    for (size_t column = 0; column < json_array_size(row); column++) {
        const char *cell = cell_at(row, column);
        int spare = widths[column] > characters_in(cell) ? widths[column] - characters_in(cell) : 0;
        due += alignment[column] == 'r' ? spare : 0;
        if (*cell) {
            printf("%*s%s", due, "", cell);
            due = 0;
        }
        due += 2 + (alignment[column] == 'r' ? 0 : spare);
    }
    putchar('\n');
}

void print_table(json_t *rows, const char *alignment)
{
    int widths[MAX_COLUMNS] = {0};
    size_t index = 0;
    const json_t *row = NULL;
    json_array_foreach (rows, index, row) {
        size_t runs_on = json_array_size(row) < strlen(alignment);
        for (size_t column = 0; column + runs_on < json_array_size(row); column++) {
            int width = characters_in(cell_at(row, column));
            widths[column] =
                width > widths[column] && width <= WIDEST_COLUMN ? width : widths[column];
        }
    }
    for (size_t i = 0; json_array_size(rows) > 1 && i < json_array_size(rows); i++)
        print_row(json_array_get(rows, i), widths, alignment);
    json_decref(rows);
}

void print_value(const json_t *item)
{
    if (json_is_number(item))
        printf(json_is_integer(item) ? "%.0f" : "%.6g", json_number_value(item));
    else
        fputs(json_is_string(item) ? printable(json_string_value(item)) : "?", stdout);
}

void print_list(const json_t *list, const char *separator)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        fputs(i ? separator : "", stdout);
        print_value(json_array_get(list, i));
    }
}

void print_tensor(const char *label, const json_t *tensor)
{
    printf("%-10s %s", label, field(tensor, "name"));
    if (rpc_field(tensor, "type")) {
        printf(": %s[%s", field(tensor, "type"),
               json_is_null(json_object_get(tensor, "shape")) ? "..." : "");
        print_list(json_object_get(tensor, "shape"), ",");
        printf("]");
    }
    printf("\n");
}
