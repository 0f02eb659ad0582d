/* The tables of compare, and of submit with more than one job. */
#include <string.h>

#include "client/commands.h"
#include "client/print.h"
#include "rpc/show.h"

/* Standard error has had the whole of it. */
static json_t *cause_in_brief(const json_t *job)
{
    enum { MOST_BYTES = 72 };
    const char *message = rpc_field(first_error(job), "message");
    message = message ? message : "";
    size_t clause = strcspn(message, ";\n");
    size_t length = clause < MOST_BYTES ? clause : MOST_BYTES;
    while (length < clause && length > 0 && message[length] != ' ')
        length--;
    return rpc_text("%.*s%s[%s]", (int)length, message, length < clause ? " ... " : " ",
                    field(first_error(job), "id"));
}

/* It always says what kind of figure it is. */
static json_t *latency_cell(const json_t *job)
{
    const json_t *ran = json_object_get(job, "run");
    const json_t *estimate = json_object_get(job, "estimate");
    if (json_object_get(ran, "simulated_ms"))
        return rpc_text("%.3f ms simulated", number(ran, "simulated_ms"));
    if (json_object_get(ran, "instructions"))
        return rpc_text("%.0f instructions", number(ran, "instructions"));
    if (json_object_get(ran, "latency_ms") && !number(estimate, "megahertz"))
        return rpc_text("%.3f ms measured ", number(json_object_get(ran, "latency_ms"), "median"));
    return number(estimate, "megahertz") ? rpc_text("%.3f ms estimated", number(estimate, "ms"))
                                         : json_string("-");
}

static json_t *energy_cell(const json_t *job)
{
    double energy = number(json_object_get(job, "estimate"), "microjoules");
    return energy ? rpc_text("%.1f uJ", energy) : json_string("-");
}

static json_t *host_cell(const json_t *job)
{
    json_t *counts = json_object_get(job, "layer_counts");
    const json_t *fallbacks = json_object_get(job, "fallbacks");
    double layers = 0;
    double cycles = 0;
    const char *module = NULL;
    const json_t *count = NULL;
    json_object_foreach (counts, module, count)
        layers += json_number_value(count);
    for (size_t i = 0; i < json_array_size(fallbacks); i++)
        cycles += number(json_array_get(fallbacks, i), "cycles");
    return cycles ? rpc_text("%.0f of %.0f, %.0f%% of cycles", number(counts, "host"), layers,
                             100 * cycles / number(json_object_get(job, "estimate"), "cycles"))
                  : rpc_text("%.0f of %.0f", number(counts, "host"), layers);
}

static json_t *levels_cell(const json_t *job)
{
    const json_t *levels = json_object_get(json_object_get(job, "memory"), "levels");
    json_t *cell = json_string("");
    for (size_t i = 0; i < json_array_size(levels); i++) {
        const json_t *level = json_array_get(levels, i);
        if (i == 0 || number(level, "used"))
            append_text(cell, "%s%s %s", i ? ", " : "", field(level, "name"),
                        in_bytes(number(level, "used")).chars);
        if (number(level, "used") && number(level, "capacity"))
            append_text(cell, " (%.0f%%)", 100 * number(level, "used") / number(level, "capacity"));
    }
    return cell;
}

static json_t *weights_cell(const json_t *job)
{
    return json_string(in_bytes(number(json_object_get(job, "memory"), "weight_bytes")).chars);
}

static void print_comparison_notes(const json_t *results)
{
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *job = json_array_get(results, i);
        if (exit_status(job) == EXIT_DONE && !json_object_get(job, "run") &&
            !number(json_object_get(job, "estimate"), "megahertz")) {
            puts("\nFor the latency of a target without a cost model, add --measure.");
            return;
        }
    }
}

void print_comparison(const json_t *outcome)
{
    const json_t *results = json_object_get(outcome, "results");
    json_t *rows = json_pack("[[sssssss]]", "target", "fits", "latency", "energy", "layers on host",
                             "weights", "memory");
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *job = json_array_get(results, i);
        json_array_append_new(
            rows,
            exit_status(job) == EXIT_DONE
                ? json_pack("[ssooooo]", rpc_field(job, "target"), "yes", latency_cell(job),
                            energy_cell(job), host_cell(job), weights_cell(job), levels_cell(job))
                : json_pack("[sso]", rpc_field(job, "target"),
                            exit_status(job) == EXIT_FAILED ? "?" : "no", cause_in_brief(job)));
    }
    print_table(rows, "llrrlrl");
    print_comparison_notes(results);
}

static size_t count_cached(const json_t *results)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *cache = json_object_get(json_array_get(results, i), "cache");
        count += cache && !rpc_field_is(cache, "outcome", "miss");
    }
    return count;
}

void print_submissions(const json_t *outcome)
{
    const json_t *results = json_object_get(outcome, "results");
    json_t *rows = json_pack("[[sssssss]]", "model", "target", "status", "latency",
                             "layers on host", "weights", "bundle");
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *job = json_array_get(results, i);
        json_t *row = json_pack("[sss]", rpc_field(job, "model"), rpc_field(job, "target"),
                                status_name(exit_status(job)));
        json_t *rest = exit_status(job) == EXIT_DONE
                           ? json_pack("[ooos]", latency_cell(job), host_cell(job),
                                       weights_cell(job), rpc_field(job, "bundle"))
                           : json_pack("[o]", cause_in_brief(job));
        json_array_extend(row, rest);
        json_decref(rest);
        json_array_append_new(rows, row);
    }
    print_table(rows, "lllrlrl");
    printf("\n%zu of %zu done", count_with_status(results, EXIT_DONE), json_array_size(results));
    for (int status = EXIT_REFUSED; status <= EXIT_FAILED; status++)
        if (count_with_status(results, status))
            printf(", %zu %s", count_with_status(results, status), status_name(status));
    if (count_cached(results))
        printf("; %zu from a cache", count_cached(results));
    printf("\n");
}
