/* submit and inspect. */
#include <err.h>

#include "client/commands.h"
#include "client/folders.h"
#include "client/print.h"
#include "client/scope.h"
#include "rpc/message.h"
#include "rpc/request.h"
#include "rpc/show.h"

void require_target(const arguments *given)
{
    if (!json_array_size(given->targets))
        errx(EXIT_MISUSED, "add --target; `onncc targets` lists the choices");
}

/* Returns NULL, or the result to give up with. */
static json_t *drop_other_targets_options(const arguments *given)
{
    json_t *names = json_pack("[O]", json_object_get(given->params, "target"));
    json_t *listing = choose_targets(given, names);
    json_decref(names);
    if (exit_status(listing) != EXIT_DONE)
        return listing;
    json_t *own =
        params_for(given->params, json_array_get(json_object_get(listing, "targets"), 0), NULL);
    json_object_clear(given->params);
    json_object_update_new(given->params, own);
    json_decref(listing);
    return NULL;
}

json_t *call_on_model(const arguments *given, const char *method)
{
    bool is_scoped = rpc_field(given->params, "target") && has_scoped_options(given->params);
    if (!rpc_field(given->params, "target") && json_object_get(given->params, "ceilings"))
        require_target(given);
    json_t *refusal = is_scoped ? drop_other_targets_options(given) : NULL;
    request_set_text(given->params, "model", given->operands[0]);
    return refusal ? refusal : call(given, method, given->params);
}

json_t *submit(const arguments *given)
{
    require_target(given);
    if (given->operand_count > 1 || json_array_size(given->targets) > 1 ||
        json_object_get(given->own, "targets"))
        return submit_many(given);
    json_t *stems = model_stems(given->operands, 1);
    if (!rpc_field(given->params, "output"))
        json_object_set_new(given->params, "output",
                            rpc_text("%s-%s", json_string_value(json_array_get(stems, 0)),
                                     rpc_field(given->params, "target")));
    json_decref(stems);
    return call_on_model(given, "compile");
}

json_t *inspect(const arguments *given)
{
    return call_on_model(given, "inspect");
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
