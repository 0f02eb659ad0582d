/* cache. */
#include <err.h>
#include <string.h>

#include "client/commands.h"
#include "client/print.h"
#include "client/service.h"
#include "rpc/show.h"

/* In a private supervisor, it does not wait behind a farm's jobs. */
json_t *manage_cache(const arguments *given)
{
    const char *action = given->operands[0] ? given->operands[0] : "stats";
    bool clears = strcmp(action, "clear") == 0;
    if (!clears && strcmp(action, "stats") != 0)
        errx(EXIT_MISUSED, "cache takes stats or clear, not \"%s\"", printable(action));
    return service_call(PRIVATE_SUPERVISOR, clears ? "cache/clear" : "cache/stats", given->params);
}

void print_cache(const json_t *result)
{
    if (exit_status(result) != EXIT_DONE)
        return;
    printf("%s: %.0f results, %.1f of %.0f MB\n", field(result, "folder"),
           number(result, "entries"), number(result, "bytes") / 0x1p20,
           number(result, "limit_bytes") / 0x1p20);
    printf("%.0f hits, %.0f from the shared cache, %.0f misses\n", number(result, "hits"),
           number(result, "shared_hits"), number(result, "misses"));
}
