#include "client/complete.h"

#include <string.h>

#include "client/budget.h"
#include "client/commands.h"
#include "client/service.h"
#include "rpc/message.h"
#include "rpc/request.h"

enum { WORDS_OFFERED, FILE_WANTED };

/* The line so far. Only what follows `start` in the typed word is still open. */
typedef struct {
    const char *typed, *start;
    char *operands[3]; /* the first two, then NULL */
    size_t operand_count;
    json_t *targets;
    const option_row *awaiting; /* the option whose value is being typed */
} line;

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void offer_part(const line *l, const char *word, size_t length, const char *ending)
{
    if (strlen(l->start) <= length && starts_with(word, l->start))
        printf("%.*s%.*s%s\n", (int)(l->start - l->typed), l->typed, (int)length, word, ending);
}

static void offer(const line *l, const char *word, const char *ending)
{
    offer_part(l, word ? word : "", word ? strlen(word) : 0, ending);
}

/* "a|b|c" */
static void offer_choices(const line *l, const char *choices)
{
    for (const char *at = choices; at && *at; at += *at == '|') {
        size_t length = strcspn(at, "|");
        offer_part(l, at, length, "");
        at += length;
    }
}

/* A private supervisor leaves no daemon behind. */
static json_t *ask_for_targets(void)
{
    json_t *params = request_new();
    json_t *listing = service_call(PRIVATE_SUPERVISOR, "targets", params);
    json_t *targets = json_incref(json_object_get(listing, "targets"));
    json_decref(listing);
    json_decref(params);
    return targets;
}

static void offer_targets(line *l)
{
    const char *comma = strrchr(l->start, ',');
    l->start = comma ? comma + 1 : l->start;
    json_t *targets = ask_for_targets();
    for (size_t i = 0; i < json_array_size(targets); i++)
        offer(l, rpc_field(json_array_get(targets, i), "name"), "");
    json_decref(targets);
}

/* Past "T:", which then is the only target. */
static void pass_scope(line *l)
{
    size_t length = strcspn(l->start, ":=");
    if (l->start[length] != ':')
        return;
    json_array_clear(l->targets);
    json_array_append_new(l->targets, rpc_text("%.*s", (int)length, l->start));
    l->start += length + 1;
}

static bool is_chosen(const line *l, const json_t *target)
{
    bool is_named = json_array_size(l->targets) == 0;
    for (size_t i = 0; i < json_array_size(l->targets); i++) {
        const char *name = json_string_value(json_array_get(l->targets, i));
        const char *long_name = rpc_field(target, "long_name");
        is_named |=
            rpc_field_is(target, "name", name) || (long_name && starts_with(long_name, name));
    }
    return is_named;
}

/* Its key, or after the key its values. */
static int offer_target_option(line l, const json_t *option)
{
    const char *key = rpc_field(option, "name");
    if (!key || !starts_with(l.start, key) || l.start[strlen(key)] != '=') {
        offer(&l, key, "=");
        return WORDS_OFFERED;
    }
    l.start += strlen(key) + 1;
    if (rpc_field_is(option, "type", "bool") || rpc_field_is(option, "type", "choice"))
        offer_choices(&l, rpc_field(option, "values"));
    return rpc_field_is(option, "type", "file") ? FILE_WANTED : WORDS_OFFERED;
}

static int offer_target_options(line *l)
{
    pass_scope(l);
    int wanted = WORDS_OFFERED;
    json_t *targets = ask_for_targets();
    for (size_t t = 0; t < json_array_size(targets); t++) {
        const json_t *target = json_array_get(targets, t);
        const json_t *options = is_chosen(l, target) ? json_object_get(target, "options") : NULL;
        for (size_t i = 0; i < json_array_size(options); i++)
            wanted |= offer_target_option(*l, json_array_get(options, i));
    }
    json_decref(targets);
    return wanted;
}

static bool names_targets(const option_row *row)
{
    return starts_with(row->key, "target");
}

static int offer_values(line *l, const option_row *row)
{
    if (strcmp(row->key, "options") == 0)
        return offer_target_options(l);
    if (names_targets(row)) {
        offer_targets(l);
    } else if (row->take == take_budget) {
        pass_scope(l);
        for (size_t i = 0; budget_name(i); i++)
            offer(l, budget_name(i), "=");
    } else if (strchr(row->value, '|')) {
        offer_choices(l, row->value);
    }
    bool is_file = strcmp(row->value, "DIR") == 0 || strcmp(row->value, "PATH") == 0 ||
                   strcmp(row->value, "FILE") == 0 ||
                   (strstr(row->value, "=FILE") && strchr(l->start, '='));
    return is_file ? FILE_WANTED : WORDS_OFFERED;
}

static int offer_options(line *l, const command *chosen)
{
    const option_row *named = options_find(client_options, l->typed);
    if (named && named->value && l->typed[1] == '-' && strchr(l->typed, '=')) {
        l->start = strchr(l->typed, '=') + 1;
        return offer_values(l, named);
    }
    for (const option_row *row = client_options; row->name; row++)
        if (row->groups & (chosen ? groups_of(chosen) : EVERYWHERE))
            offer(l, row->name, "");
    return WORDS_OFFERED;
}

/* The shells drop what is offered twice. */
static void offer_commands(const line *l)
{
    for (const command *each = commands; each->name; each++) {
        const char *word = l->operands[0] ? second_word(each, l->operands[0]) : each->name;
        if (word)
            offer_part(l, word, strcspn(word, " "), "");
    }
}

static int offer_operands(line *l, const command *chosen, size_t given)
{
    if (given >= chosen->max_operands || chosen->perform == new_plugin)
        return WORDS_OFFERED;
    if (chosen->perform == list_targets)
        offer_targets(l);
    else if (chosen->perform == cancel_jobs)
        offer(l, "all", "");
    else
        return FILE_WANTED;
    return WORDS_OFFERED;
}

/* The value that a word such as -tx86 or --target=x86 carries, or NULL. */
static const char *attached_value(const char *word)
{
    const char *equals = strchr(word, '=');
    return word[1] != '-' ? (word[2] ? word + 2 : NULL) : equals ? equals + 1 : NULL;
}

static void read_word(line *l, char *word)
{
    const option_row *row = l->awaiting ? l->awaiting : options_find(client_options, word);
    const char *value = l->awaiting ? word : row ? attached_value(word) : NULL;
    l->awaiting = row && row->value && !value ? row : NULL;
    if (value && names_targets(row))
        add_targets(l->targets, value);
    if (row || word[0] == '-' || (!l->operand_count && strcmp(word, "help") == 0))
        return;
    if (l->operand_count < 2)
        l->operands[l->operand_count] = word;
    l->operand_count++;
}

int complete(char **words, size_t count)
{
    line l = {words[count - 1], words[count - 1], .targets = json_array()};
    for (size_t i = 0; i + 1 < count; i++)
        read_word(&l, words[i]);
    size_t used = 0;
    const command *chosen = find_command(l.operands, &used);
    int wanted = WORDS_OFFERED;
    if (l.awaiting)
        wanted = offer_values(&l, l.awaiting);
    else if (l.typed[0] == '-')
        wanted = offer_options(&l, chosen);
    else if (chosen && (used == 2 || !strchr(chosen->name, ' ')))
        wanted = offer_operands(&l, chosen, l.operand_count - used);
    else if (l.operand_count < 2)
        offer_commands(&l);
    json_decref(l.targets);
    return wanted;
}
