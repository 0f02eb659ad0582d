#include "rpc/show.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "rpc/message.h"

const char *status_name(int status)
{
    static const char *const names[] = {"done", "refused", "misused", "failed"};
    return names[status];
}

int exit_status(const json_t *result)
{
    for (int status = EXIT_DONE; status < EXIT_FAILED; status++)
        if (rpc_field_is(result, "status", status_name(status)))
            return status;
    return EXIT_FAILED;
}

/* ASCII's control characters, or the two bytes of one of Unicode's. */
static bool is_control(const unsigned char *start, const unsigned char *at)
{
    return *at < ' ' || *at == 0x7f || (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) ||
           (at > start && at[-1] == 0xc2 && *at >= 0x80 && *at < 0xa0);
}

static const char *escape(const char *text, bool keep_lines)
{
    static char buffers[8][8192];
    static unsigned next;
    char *buffer = buffers[next++ % 8];
    const unsigned char *start = (const unsigned char *)(text ? text : "");
    const unsigned char *at = start;
    size_t length = 0;
    for (; *at && length < sizeof buffers[0] - 12; at++) {
        const char *format = keep_lines && *at == '\n' ? "%c    "
                             : is_control(start, at)   ? "\\x%02x"
                                                       : "%c";
        length += (size_t)snprintf(buffer + length, 6, format, *at);
    }
    snprintf(buffer + length, 4, "%s", *at ? "..." : "");
    return buffer;
}

const char *printable(const char *text)
{
    return escape(text, false);
}

static json_int_t number_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void show_diagnostic(const json_t *diagnostic)
{
    const char *level = rpc_field(diagnostic, "level");
    fprintf(stderr, "%s: %s: ", program_invocation_short_name, printable(level));
    if (rpc_field(diagnostic, "file"))
        fprintf(stderr, "%s:%lld:%lld: ", printable(rpc_field(diagnostic, "file")),
                number_in(diagnostic, "line"), number_in(diagnostic, "column"));
    if (rpc_field(diagnostic, "node")) {
        json_int_t opset = number_in(diagnostic, "opset");
        fprintf(stderr, "node \"%s\" (%s", printable(rpc_field(diagnostic, "node")),
                printable(rpc_field(diagnostic, "operator")));
        fprintf(stderr, opset ? ", opset %lld): " : "): ", opset);
    }
    /* Only these quote another program's lines. */
    bool quotes = rpc_field_is(diagnostic, "level", "fatal") ||
                  rpc_field_is(diagnostic, "id", "bundle.device") ||
                  rpc_field_is(diagnostic, "id", "launch.retried");
    fputs(escape(rpc_field(diagnostic, "message"), quotes), stderr);
    fprintf(stderr, rpc_is_chatter(diagnostic) ? "\n" : " [%s]\n",
            printable(rpc_field(diagnostic, "id")));
    if (rpc_field(diagnostic, "excerpt"))
        fprintf(stderr, "    %s\n    %*s^\n", printable(rpc_field(diagnostic, "excerpt")),
                (int)number_in(diagnostic, "caret"), "");
    if (rpc_field(diagnostic, "remedy"))
        fprintf(stderr, "  remedy: %s\n", printable(rpc_field(diagnostic, "remedy")));
}

void show_diagnostics(const json_t *result)
{
    size_t index = 0;
    const json_t *item = NULL;
    json_array_foreach (json_object_get(result, "passes"), index, item)
        if (rpc_field(item, "ir"))
            fprintf(stderr, "# after %s\n%s", printable(rpc_field(item, "name")),
                    rpc_field(item, "ir"));
    json_array_foreach (json_object_get(result, "diagnostics"), index, item)
        show_diagnostic(item);
    json_int_t omitted = number_in(result, "diagnostics_omitted");
    if (omitted)
        fprintf(stderr, "%s: and %lld more\n", program_invocation_short_name, omitted);
}
