#include "client/summary.h"

#include <stdio.h>

#include "rpc/message.h"
#include "rpc/show.h"

static const char *field(const json_t *object, const char *key)
{
    return printable(rpc_field(object, key));
}

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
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

static void print_value(const json_t *item)
{
    if (json_is_number(item))
        printf(json_is_integer(item) ? "%.0f" : "%.6g", json_number_value(item));
    else
        fputs(json_is_string(item) ? printable(json_string_value(item)) : "?", stdout);
}

static void print_list(const json_t *list, const char *separator)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        fputs(i ? separator : "", stdout);
        print_value(json_array_get(list, i));
    }
}

static void print_tensor(const char *label, const json_t *tensor)
{
    printf("%-10s %s", label, field(tensor, "name"));
    if (rpc_field(tensor, "type")) {
        printf(": %s[%s", field(tensor, "type"),
               json_is_null(json_object_get(tensor, "shape")) ? "..." : "");
        print_list(json_object_get(tensor, "shape"), ",");
        printf("]");
    }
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

static void print_model(const json_t *result)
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

/* Null means that there is no noise. */
static void print_decibels(const json_t *object, const char *key, int width)
{
    if (json_is_null(json_object_get(object, key)))
        printf("%*s", width + 3 * (width > 0), "exact");
    else
        printf("%*.1f dB", width, number(object, key));
}

static void print_fidelity(const json_t *result)
{
    size_t index = 0;
    const json_t *layer = NULL;
    json_array_foreach (json_object_get(result, "layer_snr"), index, layer) {
        fputs(index ? "" : "SNR          so far     alone  layer\n", stdout);
        print_decibels(layer, "snr_db", 16);
        print_decibels(layer, "own_snr_db", 7);
        printf("  %s\n", field(layer, "name"));
    }
    json_array_foreach (json_object_get(result, "worst_layers"), index, layer)
        printf("%-10s %s, %.1f dB\n", index ? "" : "worst", field(layer, "name"),
               number(layer, "added_snr_db"));
    const json_t *accuracy = json_object_get(result, "accuracy");
    if (accuracy)
        printf("%-10s %.2f%% of %.0f samples; the source model has %.2f%%\n", "top-1",
               100 * number(accuracy, "top1"), number(accuracy, "samples"),
               100 * number(accuracy, "source_top1"));
}

static void print_output(const json_t *output)
{
    const json_t *comparison = json_object_get(output, "comparison");
    const json_t *largest = json_object_get(output, "largest");
    print_tensor("output", output);
    if (comparison) {
        printf("%-10s %s", "",
               json_is_true(json_object_get(comparison, "matches")) ? "matches" : "DIFFERS");
        if (json_object_get(comparison, "top1")) {
            printf(": max error ");
            print_value(json_object_get(comparison, "max_error"));
            printf(" of %.6g, cosine %.6f, top-1 agreement %.0f%%", number(comparison, "largest"),
                   number(comparison, "cosine"), 100 * number(comparison, "top1"));
            printf(", SNR ");
            print_decibels(comparison, "snr_db", 0);
        }
        printf("\n");
    } else if (largest) {
        printf("%-10s starts ", "");
        print_list(json_object_get(output, "first"), ", ");
        printf("; the largest is ");
        print_value(json_object_get(largest, "value"));
        printf(", at %.0f\n", number(largest, "index"));
    }
}

static void print_run(const json_t *result)
{
    const char *counted = json_object_get(result, "instructions") ? "instructions"
                          : json_object_get(result, "cycles")     ? "cycles"
                                                                  : NULL;
    size_t index = 0;
    const json_t *item = NULL;
    json_array_foreach (json_object_get(result, "layers"), index, item)
        printf(counted ? "layer %-4zu %12.0f  %-16s %s\n" : "layer %-4zu %9.3f ms  %-16s %s\n",
               index, number(item, counted ? counted : "ms"), field(item, "op"),
               field(item, "name"));
    print_fidelity(result);
    json_array_foreach (json_object_get(result, "outputs"), index, item)
        print_output(item);
    const json_t *latency = json_object_get(result, "latency_ms");
    if (rpc_field(result, "oracle"))
        printf("%-10s the %s\n", "against", field(result, "oracle"));
    else if (json_object_get(result, "simulated_ms"))
        printf("%-10s %.0f cycles, %.3f ms\n", "simulated", number(result, "cycles"),
               number(result, "simulated_ms"));
    else if (counted)
        printf("%-10s %.0f instructions, %.0f bytes of stack\n", "emulated",
               number(result, "instructions"), number(result, "stack_bytes"));
    else if (latency)
        printf("%-10s %.3f ms at best, %.3f ms median\n", "latency", number(latency, "min"),
               number(latency, "median"));
    if (rpc_field(result, "reproducer"))
        printf("%-10s %s\n", "reproducer", field(result, "reproducer"));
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

static void print_targets(const json_t *result)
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

static void print_daemon(const json_t *result)
{
    const json_t *jobs = json_object_get(result, "jobs");
    if (json_is_false(json_object_get(result, "running")))
        puts("the daemon is not running");
    if (!jobs)
        return;
    printf("onnccd %s, pid %.0f, up %.0f s, on %s\n", field(result, "version"),
           number(result, "pid"), number(result, "uptime_s"), field(result, "socket"));
    printf("jobs: %.0f running on %.0f workers, %.0f waiting, %.0f finished\n",
           number(jobs, "running"), number(result, "workers"), number(jobs, "waiting"),
           number(jobs, "finished"));
}

void print_summary(command shown, const json_t *result)
{
    static void (*const printers[])(const json_t *) = {
        [SUBMIT] = print_model,  [RUN] = print_run,         [VERIFY] = print_run,
        [INSPECT] = print_model, [TARGETS] = print_targets, [STATUS] = print_daemon,
        [DAEMON] = print_daemon,
    };
    printers[shown](result);
}
