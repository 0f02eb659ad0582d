#include "client/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rpc/message.h"
#include "rpc/show.h"

static bool can_draw(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void progress_show(const json_t *value)
{
    static const char bar[] = "####################";
    json_int_t percent = json_integer_value(json_object_get(value, "percentage"));
    if (can_draw() && rpc_field(value, "message") && percent >= 0 && percent <= 100)
        fprintf(stderr, "\r[%-20.*s] %3lld%% %.40s\033[K", (int)percent / 5, bar, percent,
                printable(rpc_field(value, "message")));
}

void progress_clear(void)
{
    if (can_draw())
        fputs("\r\033[K", stderr);
}
