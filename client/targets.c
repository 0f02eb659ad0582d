/* targets. */
#include "client/commands.h"
#include "client/print.h"
#include "rpc/message.h"
#include "rpc/request.h"
#include "rpc/show.h"

json_t *list_targets(const arguments *given)
{
    if (given->operand_count)
        request_set_text(given->params, "target", given->operands[0]);
    return call(given, "targets", given->params);
}

static void print_names(const char *heading, const json_t *names)
{
    int column = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        if (i == 0)
            printf("\n%s\n", heading);
        else if (column > 72)
            column = printf("\n");
        column += printf("  %s", printable(json_string_value(json_array_get(names, i))));
    }
    fputs(column ? "\n" : "", stdout);
}

void print_targets(const json_t *result)
{
    const char *wanted = rpc_field(result, "target");
    size_t index = 0;
    const json_t *target = NULL;
    json_array_foreach (json_object_get(result, "targets"), index, target) {
        if (wanted && !rpc_field_is(target, "name", wanted))
            continue;
        printf("%-10s %-22s %s\n", field(target, "name"), field(target, "long_name"),
               field(target, "summary"));
        size_t position = 0;
        const json_t *option = NULL;
        json_array_foreach (json_object_get(target, "options"), position, option) {
            printf("  -X %s=%s: %s", field(option, "name"), field(option, "values"),
                   field(option, "help"));
            printf(rpc_field(option, "default") ? " (default: %s)\n" : "%s\n",
                   field(option, "default"));
        }
        if (wanted) {
            print_names("ONNX operators:", json_object_get(result, "operators"));
            print_names("The target's own operators:", json_object_get(target, "own_operators"));
        }
    }
}
