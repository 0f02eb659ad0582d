/* What submit and inspect show of one model. */
#include "client/commands.h"
#include "client/print.h"
#include "rpc/show.h"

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
    printf("%-10s %s\n", "weights", in_bytes(number(memory, "weight_bytes")).chars);
    printf("%-10s %s\n", "arena", in_bytes(number(memory, "arena_bytes")).chars);
    size_t index = 0;
    const json_t *level = NULL;
    const char *label = "fit";
    json_array_foreach (json_object_get(memory, "levels"), index, level) {
        if (!number(level, "capacity"))
            continue;
        printf("%-10s %s: %s of %s (%.0f%%)\n", label, field(level, "name"),
               in_bytes(number(level, "used")).chars, in_bytes(number(level, "capacity")).chars,
               100 * number(level, "used") / number(level, "capacity"));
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
        printf("%-10s %s\n", "MACs", in_words(number(result, "macs")).chars);
    if (json_object_get(result, "memory"))
        print_memory(json_object_get(result, "memory"));
    print_estimate(result);
    if (rpc_field(result, "bundle"))
        printf("%-10s %s, for %s; build it with make\n", "bundle", field(result, "bundle"),
               field(result, "target"));
}

void print_submitted(const json_t *result)
{
    (json_object_get(result, "results") ? print_submissions : print_model)(result);
}
