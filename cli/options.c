#include "cli/options.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "cli/exact.h"
#include "rpc/show.h"

enum { FIRST_ROW_FLAG = UCHAR_MAX + 1, HELP_COLUMN = 24, LINE_WIDTH = 80 };

static bool is_long(const char *word)
{
    return word[0] == '-' && word[1] == '-';
}

static int letter_of(const option_row *row)
{
    return is_long(row->name) ? row->letter : row->name[1];
}

const option_row *options_find(const option_row *table, const char *word)
{
    size_t length = strcspn(word, "=");
    for (const option_row *row = table; row->name && word[0] == '-' && word[1]; row++)
        if (row->take &&
            (is_long(word) ? strlen(row->name) == length && strncmp(row->name, word, length) == 0
                           : letter_of(row) == word[1]))
            return row;
    return NULL;
}

/* An abbreviation, or a word that differs in a run of at most two letters. */
bool is_near_miss(const char *typed, size_t length, const char *name)
{
    size_t size = strlen(name);
    size_t alike = 0;
    while (alike < length && alike < size && typed[alike] == name[alike])
        alike++;
    if (alike == length)
        return length > 2;
    for (size_t back = 1;
         alike < length && alike < size && typed[length - back] == name[size - back]; back++)
        alike++;
    return alike > 2 + strspn(name, "-") && length - alike <= 2 && size - alike <= 2;
}

static _Noreturn void refuse_unknown(const option_row *table, const char *word)
{
    const option_row *named = options_find(table, word);
    if (named)
        errx(EXIT_MISUSED, "%s takes no value", named->name);
    const option_row *meant = NULL;
    int near_misses = 0;
    for (const option_row *row = table; row->name; row++) {
        if (row->take && is_near_miss(word, strcspn(word, "="), row->name)) {
            meant = row;
            near_misses++;
        }
    }
    if (near_misses == 1)
        errx(EXIT_MISUSED, "there is no option %s; did you mean %s?", printable(word), meant->name);
    errx(EXIT_MISUSED, "there is no option %s; see `%s --help`", printable(word),
         program_invocation_short_name);
}

static int next_flag(const option_row *table, int argc, char **argv)
{
    struct option names[MAX_OPTIONS + 1] = {{0}};
    char letters[2 * MAX_OPTIONS + 2] = ":";
    struct option *name = names;
    char *letter = letters + 1;
    for (const option_row *row = table; row->name; row++) {
        if (row->take && is_long(row->name))
            *name++ = (struct option){row->name + 2, row->value != NULL, NULL,
                                      FIRST_ROW_FLAG + (int)(row - table)};
        if (row->take && letter_of(row))
            letter += sprintf(letter, "%c%s", letter_of(row), row->value ? ":" : "");
    }
    return getopt_exact(argc, argv, letters, names);
}

option_use options_next(const option_row *table, int argc, char **argv)
{
    int flag = next_flag(table, argc, argv);
    if (flag == -1)
        return (option_use){NULL};
    bool is_mistake = flag == '?' || flag == ':';
    int meant = is_mistake ? optopt : flag;
    const char letter[] = {'-', (char)meant, '\0'};
    const char *word = meant && meant < FIRST_ROW_FLAG ? letter : argv[optind - 1];
    const option_row *row = !is_mistake && flag >= FIRST_ROW_FLAG ? table + flag - FIRST_ROW_FLAG
                                                                  : options_find(table, word);
    if (flag == '?' || !row)
        refuse_unknown(table, word);
    if (row->value && (flag == ':' || !*optarg))
        errx(EXIT_MISUSED, "%s needs a value: %s %s", row->name, row->name, row->value);
    return (option_use){row, row->value ? optarg : NULL};
}

/* Goes on from `column`, and breaks lines between words. */
static void print_wrapped(FILE *stream, int column, const char *text)
{
    bool starts_line = true;
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column + (starts_line ? 2 : 1 + length) > (starts_line ? HELP_COLUMN : LINE_WIDTH)) {
            fputc('\n', stream);
            column = 0;
        }
        column += fprintf(stream, "%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "",
                          length, text);
        starts_line = false;
        text += length + (text[length] == ' ');
    }
    fputc('\n', stream);
}

void options_print(FILE *stream, const option_row *table, unsigned groups)
{
    const char *heading = NULL;
    for (const option_row *row = table; row->name; row++) {
        heading = row->take ? heading : row->name;
        if (!(row->groups & groups))
            continue;
        if (heading)
            fprintf(stream, "\n%s:\n", heading);
        heading = NULL;
        int column = fprintf(stream, row->letter ? "  -%c, " : "  ", row->letter);
        column += fprintf(stream, "%s%s%s", row->name, row->value ? " " : "",
                          row->value ? row->value : "");
        print_wrapped(stream, column, row->help);
    }
}

void exit_having_printed(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILED, "cannot write to standard output");
    exit(EXIT_DONE);
}
