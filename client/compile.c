/* submit and inspect. */
#include <err.h>
#include <string.h>

#include "client/commands.h"
#include "client/print.h"
#include "rpc/message.h"
#include "rpc/request.h"
#include "rpc/show.h"

void name_model(const arguments *given)
{
    if (!rpc_field(given->params, "target"))
        errx(EXIT_MISUSED, "add --target; `onncc targets` lists the choices");
    request_set_text(given->params, "model", given->operands[0]);
}

json_t *submit(const arguments *given)
{
    name_model(given);
    const char *end = given->operands[0] + strlen(given->operands[0]);
    while (end > given->operands[0] && end[-1] == '/')
        end--;
    const char *slash = memrchr(given->operands[0], '/', (size_t)(end - given->operands[0]));
    const char *base = slash ? slash + 1 : given->operands[0];
    if (strspn(base, ".") >= (size_t)(end - base)) { /* a folder such as "." */
        base = "model";
        end = strchr(base, 0);
    }
    const char *dot = memrchr(base, '.', (size_t)(end - base));
    int stem = (int)((dot && dot != base ? dot : end) - base);
    if (!rpc_field(given->params, "output"))
        json_object_set_new(given->params, "output",
                            rpc_text("%.*s-%s", stem, base, rpc_field(given->params, "target")));
    return call(given, "compile", given->params);
}

json_t *inspect(const arguments *given)
{
    request_set_text(given->params, "model", given->operands[0]);
    return call(given, "inspect", given->params);
}

static const char *const count_units[] = {"", " thousand", " million", " billion"};
static const char *const byte_units[] = {" bytes", " KiB", " MiB", " GiB"};

static void print_scaled(double amount, const char *const *units)
{
    double step = units == byte_units ? 1024 : 1000;
    int unit = 0;
    for (; amount >= step && unit < 3; unit++)
        amount /= step;
    printf(unit ? "%.1f%s" : "%.0f%s", amount, units[unit]);
}

static void print_amount(const char *label, double amount, const char *const *units)
{
    printf("%-10s ", label);
    print_scaled(amount, units);
    printf("\n");
}

static void print_counts(const char *label, const json_t *counts)
{
    const char *name = NULL;
    const json_t *count = NULL;
    int column = 0;
    json_object_foreach ((json_t *)counts, name, count) {
        if (column == 0 || column > 64)
            column = printf("%s%-10s", column ? ",\n" : "", column ? "" : label);
        else
            column += printf(",");
        column += printf(" %s %lld", printable(name), json_integer_value(count));
    }
    fputs(column ? "\n" : "", stdout);
}

static void print_memory(const json_t *memory)
{
    print_amount("weights", number(memory, "weight_bytes"), byte_units);
    print_amount("arena", number(memory, "arena_bytes"), byte_units);
    size_t index = 0;
    const json_t *level = NULL;
    const char *label = "fit";
    json_array_foreach (json_object_get(memory, "levels"), index, level) {
        if (!number(level, "capacity"))
            continue;
        printf("%-10s %s: ", label, field(level, "name"));
        print_scaled(number(level, "used"), byte_units);
        printf(" of ");
        print_scaled(number(level, "capacity"), byte_units);
        printf(" (%.0f%%)\n", 100 * number(level, "used") / number(level, "capacity"));
        label = "";
    }
}

static void print_estimate(const json_t *result)
{
    const json_t *estimate = json_object_get(result, "estimate");
    if (!number(estimate, "megahertz"))
        return;
    printf("%-10s %.0f cycles, %.3f ms at %.0f MHz\n", "estimate", number(estimate, "cycles"),
           number(estimate, "ms"), number(estimate, "megahertz"));
    size_t index = 0;
    const json_t *fallback = NULL;
    json_array_foreach (json_object_get(result, "fallbacks"), index, fallback) {
        printf("%-10s %s \"%s\"", index ? "" : "on host", field(fallback, "op"),
               field(fallback, "first"));
        if (number(fallback, "count") > 1)
            printf(" and %.0f more", number(fallback, "count") - 1);
        printf(", %.0f cycles: %s\n", number(fallback, "cycles"), field(fallback, "reason"));
    }
}

void print_model(const json_t *result)
{
    size_t index = 0;
    const json_t *tensor = NULL;
    json_array_foreach (json_object_get(result, "inputs"), index, tensor)
        print_tensor("input", tensor);
    json_array_foreach (json_object_get(result, "outputs"), index, tensor)
        print_tensor("output", tensor);
    print_counts("operators", json_object_get(result, "operators"));
    print_counts("layers", json_object_get(result, "layer_counts"));
    if (json_object_get(result, "macs"))
        print_amount("MACs", number(result, "macs"), count_units);
    if (json_object_get(result, "memory"))
        print_memory(json_object_get(result, "memory"));
    print_estimate(result);
    if (rpc_field(result, "bundle"))
        printf("%-10s %s, for %s; build it with make\n", "bundle", field(result, "bundle"),
               field(result, "target"));
}
