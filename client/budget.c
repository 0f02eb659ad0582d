#include "client/budget.h"

#include <ctype.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "rpc/message.h"
#include "rpc/request.h"
#include "rpc/show.h"

/* The budgets that are not a memory's size. */
static const struct {
    const char *name, *key;
    bool in_bytes;
} ceilings[] = {
    {"cycles", "cycles", false},  {"host-layers", "host_layers", false},
    {"weights", "weights", true}, {"memory", "memory", true},
    {NULL, NULL, true},
};

const char *budget_name(size_t index)
{
    return index == 0 ? "arena" : ceilings[index - 1].name;
}

/* K, M and G are powers of 1000; for bytes they are of 1024, and may be followed by B or iB.
 * Negative if that is not the text's form. */
static double parse_amount(const char *text, bool in_bytes)
{
    static const char prefixes[] = "KMG";
    char *unit = NULL;
    if (!isdigit((unsigned char)*text))
        return -1;
    double amount = strtod(text, &unit);
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    for (const char *each = prefixes; prefix && each <= prefix; each++)
        amount *= in_bytes ? 1024 : 1000;
    unit += prefix ? 1 + (in_bytes && unit[1] == 'i') : 0;
    bool is_whole = !*unit || (in_bytes && strcasecmp(unit, "B") == 0);
    /* 4.1M comes out a little under 4100000. */
    return is_whole && amount <= 0x1p50 ? amount + 1e-3 : -1;
}

void take_budget(json_t *into, const option_row *option, const char *text)
{
    int length = (int)strcspn(text, "=");
    int scope = memchr(text, ':', (size_t)length) ? (int)strcspn(text, ":") + 1 : 0;
    json_t *name = rpc_text("%.*s", length - scope, text + scope);
    size_t row = 0;
    while (ceilings[row].name && !rpc_text_is(name, ceilings[row].name) &&
           !rpc_text_is(name, ceilings[row].key))
        row++;
    double amount = text[length] ? parse_amount(text + length + 1, ceilings[row].in_bytes) : -1;
    const char *list = ceilings[row].key ? "ceilings" : option->key;
    json_t *key = rpc_text("%.*s%s", scope, text,
                           ceilings[row].key ? ceilings[row].key : json_string_value(name));
    json_object_set_new(request_section(into, list), json_string_value(key),
                        json_integer((json_int_t)amount));
    json_decref(key);
    json_decref(name);
    if (amount < 0)
        errx(EXIT_MISUSED,
             "--budget takes a name and an amount, such as arena=256K, cycles=2M or host-layers=0, "
             "not \"%s\"",
             printable(text));
}
