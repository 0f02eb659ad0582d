/* cache. In a private supervisor, it does not wait behind a farm's jobs. */
#include "client/commands.h"
#include "client/print.h"
#include "client/service.h"
#include "rpc/show.h"

json_t *report_cache(const arguments *given)
{
    return service_call(PRIVATE_SUPERVISOR, "cache/stats", given->params);
}

json_t *clear_cache(const arguments *given)
{
    return service_call(PRIVATE_SUPERVISOR, "cache/clear", given->params);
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
