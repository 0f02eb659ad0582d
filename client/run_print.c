/* What run and verify show. */
#include "client/commands.h"
#include "client/print.h"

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
