#include "client/help.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "client/commands.h"
#include "rpc/show.h"

static const char model_help[] = "MODEL is an ONNX file, an NNEF folder or archive, or IR text.";

static bool is_family(const char *word)
{
    for (const command *each = commands; each->name; each++)
        if (second_word(each, word))
            return true;
    return false;
}

/* Those whose first word is `family`, or all if that is NULL. */
static void list_commands(FILE *stream, const char *family)
{
    fprintf(stream, "usage: onncc COMMAND [OPTION...]\n\nCommands:\n");
    for (const command *each = commands; each->name; each++)
        if (!family || second_word(each, family))
            fprintf(stream, "  %s %-*s  %s\n", each->name, 35 - (int)strlen(each->name),
                    each->synopsis, each->purpose);
    fprintf(stream, "\n`onncc COMMAND --help` gives the options of one command.\n");
}

static void describe_command(const command *chosen)
{
    printf("usage: onncc %s %s%s[OPTION...]\n  %s\n", chosen->name, chosen->synopsis,
           *chosen->synopsis ? " " : "", chosen->purpose);
    if (chosen->options & COMPILING)
        printf("\n%s\n", model_help);
    options_print(stdout, client_options, groups_of(chosen));
}

static void describe_all(void)
{
    list_commands(stdout, NULL);
    puts(model_help);
    options_print(stdout, client_options, ~0U);
    puts("\nExit status: 0 done, 1 refused or different, 2 wrong usage, 3 the service or a\n"
         "plugin failed.");
}

void exit_with_help(char *const *words)
{
    size_t used = 0;
    const command *chosen = find_command(words, &used);
    if (!words[0])
        describe_all();
    else if (chosen && (used == 2 || !is_family(words[0])))
        describe_command(chosen);
    else if (is_family(words[0]))
        list_commands(stdout, words[0]);
    else
        refuse_command(words);
    exit_having_printed();
}

void exit_with_version(void)
{
    puts("onncc " PACKAGE_VERSION);
    exit_having_printed();
}

void refuse_command(char *const *words)
{
    if (!words[0] || is_family(words[0])) {
        if (words[0] && words[1])
            warnx("there is no command \"%s %s\"", words[0], printable(words[1]));
        list_commands(stderr, words[0]);
        exit(EXIT_MISUSED);
    }
    for (const command *each = commands; each->name; each++) {
        char first[32];
        snprintf(first, sizeof first, "%.*s", (int)strcspn(each->name, " "), each->name);
        if (is_near_miss(words[0], strlen(words[0]), first))
            errx(EXIT_MISUSED, "there is no command \"%s\"; did you mean %s?", printable(words[0]),
                 first);
    }
    errx(EXIT_MISUSED, "there is no command \"%s\"; see `onncc --help`", printable(words[0]));
}
