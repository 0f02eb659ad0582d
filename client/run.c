/* run and verify. */
#include <err.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/commands.h"
#include "client/folders.h"
#include "client/print.h"
#include "client/service.h"
#include "rpc/message.h"
#include "rpc/request.h"
#include "rpc/show.h"

/* The bundle is built and run in this client's environment, never in the daemon's. */
json_t *execute_bundle(const arguments *given, json_t *params, const char *bundle,
                       const char *scratch)
{
    params = json_copy(params);
    json_object_update(params, given->execution);
    request_set_text(params, "bundle", bundle);
    request_set_text(params, "scratch", scratch);
    if (given->no_cache)
        json_object_del(params, "cache");
    if (given->command->perform != verify)
        json_object_del(params, "model");
    json_object_del(params, "dump_after");
    json_t *result = service_call(PRIVATE_SUPERVISOR, "execute", params);
    json_decref(params);
    return result;
}

static json_t *compile_and_execute(const arguments *given, const char *scratch)
{
    if (!rpc_field(given->params, "output"))
        json_object_set_new(given->params, "output", rpc_text("%s/compiled", scratch));
    json_t *compiled = call_on_model(given, "compile");
    if (exit_status(compiled) != EXIT_DONE)
        return compiled;
    json_t *result =
        execute_bundle(given, given->params, rpc_field(given->params, "output"), scratch);
    /* Verifying reads the model again, and would repeat its warnings. */
    json_t *diagnostics = json_object_get(compiled, "diagnostics");
    size_t index = 0;
    json_t *later = NULL;
    json_array_foreach (json_object_get(result, "diagnostics"), index, later)
        if (!rpc_field_is(later, "level", "warning"))
            json_array_append(diagnostics, later);
    json_object_set(result, "diagnostics", diagnostics);
    json_object_set(result, "passes", json_object_get(compiled, "passes"));
    json_decref(compiled);
    return result;
}

/* A bundle's own target may be named, as scripts that also run models do; the worker checks it. */
static void refuse_compiling_options(const arguments *given)
{
    static const char *const keys[] = {"options",     "dims",        "shapes",     "constants",
                                       "output",      "name",        "dump_after", "quantize",
                                       "calibration", "ranges",      "integer_io", "optimize",
                                       "budgets",     "input_range", "ceilings"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (json_object_get(given->params, keys[i]))
            errx(EXIT_MISUSED, "%s is compiled already; give the model to change how it compiles",
                 printable(given->operands[0]));
}

/* Any folder but an NNEF model's. */
static bool is_bundle_folder(const char *path)
{
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    bool is_model = faccessat(folder, "graph.nnef", F_OK, 0) == 0 ||
                    faccessat(folder, "main.sknd", F_OK, 0) == 0;
    close(folder);
    return !is_model;
}

static json_t *run_in_scratch(const arguments *given, bool is_bundle)
{
    struct stat status;
    if (is_bundle)
        refuse_compiling_options(given);
    else if (!rpc_field(given->params, "target") && stat(given->operands[0], &status) != 0)
        err(EXIT_MISUSED, "cannot run %s", printable(given->operands[0]));
    else
        require_target(given);
    char *scratch = scratch_make();
    json_t *result = is_bundle ? execute_bundle(given, given->params, given->operands[0], scratch)
                               : compile_and_execute(given, scratch);
    scratch_remove(scratch);
    return result;
}

json_t *run(const arguments *given)
{
    return run_in_scratch(given, is_bundle_folder(given->operands[0]));
}

json_t *verify(const arguments *given)
{
    return run_in_scratch(given, false);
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

void print_run(const json_t *result)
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
