#include "client/arguments.h"

#include <err.h>
#include <getopt.h>
#include <string.h>

#include "client/commands.h"
#include "client/help.h"
#include "client/print.h"
#include "rpc/message.h"
#include "rpc/request.h"
#include "rpc/show.h"

void add_targets(json_t *names, const char *list)
{
    for (const char *at = list;; at++) {
        at += strspn(at, " ");
        json_t *name = rpc_text("%.*s", (int)strcspn(at, ","), at);
        add_distinct(names, name);
        json_decref(name);
        at += strcspn(at, ",");
        if (!*at)
            return;
    }
}

static json_t *home_of(const arguments *given, const option_row *row)
{
    if (row->groups & (COMPILING | WRITING) || strcmp(row->key, "verbosity") == 0)
        return given->params;
    return row->groups & (RUNNING | VERIFYING) ? given->execution : given->own;
}

static void take_options(arguments *given, int argc, char **argv)
{
    for (option_use use; (use = options_next(client_options, argc, argv)).row;) {
        use.row->take(home_of(given, use.row), use.row, use.text);
        given->uses[use.row - client_options] = true;
        if (strcmp(use.row->key, "target") == 0 || strcmp(use.row->key, "targets") == 0)
            add_targets(given->targets, use.text);
        given->no_cache |= strcmp(use.row->key, "recompile") == 0;
    }
    given->json = json_object_get(given->own, "json");
    given->service = json_object_get(given->own, "no_daemon") ? PRIVATE_SUPERVISOR : SHARED_DAEMON;
}

const char *option_outside(const arguments *given, unsigned groups)
{
    for (const option_row *row = client_options; row->name; row++)
        if (given->uses[row - client_options] && !(row->groups & groups))
            return row->name;
    return NULL;
}

static void check_against_command(const arguments *given)
{
    const command *chosen = given->command;
    const char *stray = option_outside(given, groups_of(chosen));
    if (stray)
        errx(EXIT_MISUSED, "%s does not take %s; see `onncc %s --help`", chosen->name, stray,
             chosen->name);
    if (given->operand_count > chosen->max_operands)
        errx(EXIT_MISUSED, "%s does not take \"%s\"; see `onncc %s --help`", chosen->name,
             printable(given->operands[chosen->max_operands]), chosen->name);
    if (given->operand_count < chosen->min_operands)
        errx(EXIT_MISUSED, "%s needs %s: onncc %s %s", chosen->name,
             chosen->options & COMPILING ? "a model" : "more arguments", chosen->name,
             chosen->synopsis);
    if (json_array_size(given->targets) > 1 && !(chosen->options & MANY_TARGETS))
        errx(EXIT_MISUSED, "%s takes one target; submit and compare take several", chosen->name);
}

arguments parse_arguments(int argc, char **argv)
{
    arguments given = {.params = request_new(),
                       .execution = json_object(),
                       .own = json_object(),
                       .targets = json_array()};
    take_options(&given, argc, argv);
    char *const *words = argv + optind;
    if (json_object_get(given.own, "version"))
        exit_with_version();
    if (words[0] && strcmp(words[0], "help") == 0)
        exit_with_help(words + 1);
    if (json_object_get(given.own, "help"))
        exit_with_help(words);
    size_t used = 0;
    given.command = find_command(words, &used);
    if (!given.command)
        refuse_command(words);
    given.operands = words + used;
    given.operand_count = (size_t)(argc - optind) - used;
    check_against_command(&given);
    return given;
}
