/* diff: two bundles' reports, figure by figure and layer by layer.
 *
 * Layers are matched by the source node that they are named after. One node may become a change of
 * layout and a convolution in one bundle, and 32 bands in the other, so all of its layers count as
 * one, and the changes of the layers add up to that of the total. */
#include <string.h>

#include "client/commands.h"
#include "client/print.h"
#include "client/report.h"
#include "rpc/message.h"

/* {name, old, new} for each key whose values differ, in the new order and then the old. */
static json_t *pair_up(json_t *old, json_t *new, bool even_if_equal)
{
    json_t *pairs = json_array();
    json_t *keys = json_copy(new);
    json_object_update_missing(keys, old);
    const char *key = NULL;
    const json_t *unused = NULL;
    json_object_foreach (keys, key, unused)
        if (even_if_equal ||
            !report_parts_agree(json_object_get(old, key), json_object_get(new, key)))
            json_array_append_new(pairs, json_pack("{ss sO? sO?}", "name", key, "old",
                                                   json_object_get(old, key), "new",
                                                   json_object_get(new, key)));
    json_decref(keys);
    json_decref(old);
    json_decref(new);
    return pairs;
}

static json_t *changed_files(const char *old_folder, const char *new_folder)
{
    json_t *old = report_read_hashes(old_folder);
    json_t *new = report_read_hashes(new_folder);
    json_t *names = old && new ? json_array() : json_null();
    json_t *pairs = pair_up(old, new, false);
    for (size_t i = 0; i < json_array_size(pairs); i++)
        json_array_append(names, json_object_get(json_array_get(pairs, i), "name"));
    json_decref(pairs);
    return names;
}

static void add_to(json_t *sums, const char *key, const json_t *amount)
{
    json_int_t sum = 0;
    if (json_is_integer(amount) &&
        !__builtin_add_overflow(json_integer_value(json_object_get(sums, key)),
                                json_integer_value(amount), &sum))
        json_object_set_new(sums, key, json_integer(sum));
}

/* The figures of which less is better. One that the target does not have is left out. */
static json_t *totals_of(const json_t *report)
{
    const json_t *memory = json_object_get(report, "memory");
    const json_t *layers = json_object_get(report, "layers");
    json_t *totals = json_object();
    add_to(totals, "cycles", json_object_get(json_object_get(report, "estimate"), "cycles"));
    add_to(totals, "macs", json_object_get(report, "macs"));
    add_to(totals, "weight_bytes", json_object_get(memory, "weight_bytes"));
    add_to(totals, "arena_bytes", json_object_get(memory, "arena_bytes"));
    size_t index = 0;
    const json_t *item = NULL;
    json_array_foreach (json_object_get(memory, "levels"), index, item) {
        json_t *key = rpc_text("%s_bytes", field(item, "name"));
        if (!json_object_get(totals, json_string_value(key)))
            add_to(totals, json_string_value(key), json_object_get(item, "used"));
        json_decref(key);
    }
    json_int_t on_host = 0;
    json_array_foreach (layers, index, item)
        on_host += rpc_field_is(item, "module", "host");
    json_object_set_new(totals, "host_layers", json_integer(on_host));
    return totals;
}

static void merge_layer(json_t *merged, const json_t *layer)
{
    const json_t *nodes = json_object_get(layer, "nodes");
    json_object_set_new(merged, "count",
                        json_integer(json_integer_value(json_object_get(merged, "count")) + 1));
    add_distinct(json_object_get(merged, "ops"), json_object_get(layer, "op"));
    add_distinct(json_object_get(merged, "modules"), json_object_get(layer, "module"));
    for (size_t i = 0; i < json_array_size(nodes); i++)
        add_distinct(json_object_get(merged, "nodes"), json_array_get(nodes, i));
    json_array_append(json_object_get(merged, "mappings"), json_object_get(layer, "mapping"));
    add_to(merged, "macs", json_object_get(layer, "macs"));
    add_to(merged, "cycles", json_object_get(layer, "cycles"));
    if (rpc_field_is(layer, "module", "host"))
        json_object_set(merged, "host_reason", json_object_get(layer, "reason"));
}

static json_t *layers_by_name(const json_t *report)
{
    json_t *by_name = json_object();
    size_t index = 0;
    const json_t *layer = NULL;
    json_array_foreach (json_object_get(report, "layers"), index, layer) {
        const char *name = rpc_field(layer, "name");
        if (!json_object_get(by_name, name))
            json_object_set_new(by_name, name,
                                json_pack("{si s[] s[] s[] s[] si sn}", "count", 0, "ops",
                                          "modules", "nodes", "mappings", "macs", 0, "cycles"));
        merge_layer(json_object_get(by_name, name), layer);
    }
    return by_name;
}

/* "input 0" -> its description, and so on. */
static json_t *ports_of(const json_t *report)
{
    json_t *ports = json_object();
    for (const char *const *list = (const char *[]){"inputs", "outputs", NULL}; *list; list++) {
        for (size_t i = 0; i < json_array_size(json_object_get(report, *list)); i++) {
            char key[32];
            snprintf(key, sizeof key, "%.*s %zu", (int)strlen(*list) - 1, *list, i);
            json_object_set(ports, key, json_array_get(json_object_get(report, *list), i));
        }
    }
    return ports;
}

static bool has_changed(const json_t *pair)
{
    return !json_equal(json_object_get(pair, "old"), json_object_get(pair, "new"));
}

bool has_both_sides(const json_t *pair)
{
    return !json_is_null(json_object_get(pair, "old")) &&
           !json_is_null(json_object_get(pair, "new"));
}

static bool differs(const json_t *result)
{
    const json_t *totals = json_object_get(result, "totals");
    bool any = !json_equal(json_object_get(json_object_get(result, "old"), "target"),
                           json_object_get(json_object_get(result, "new"), "target"));
    for (size_t i = 0; i < json_array_size(totals); i++)
        any |= has_changed(json_array_get(totals, i));
    for (const char *const *list = (const char *[]){"layers", "ports", "files", NULL}; *list;
         list++)
        any |= json_array_size(json_object_get(result, *list)) > 0;
    return any;
}

static void report_growth(const json_t *totals, double percent, json_t *diagnostics)
{
    for (size_t i = 0; i < json_array_size(totals); i++) {
        const json_t *total = json_array_get(totals, i);
        if (has_both_sides(total) &&
            100 * (number(total, "new") - number(total, "old")) > percent * number(total, "old"))
            json_array_append_new(
                diagnostics,
                rpc_diagnostic("error", "diff.grew",
                               rpc_text("%s grew from %.0f to %.0f, which is more than %g%%",
                                        rpc_field(total, "name"), number(total, "old"),
                                        number(total, "new"), percent),
                               "see which layers changed; if that is meant, keep the new bundle to "
                               "compare with"));
    }
}

static json_t *compare_reports(const arguments *given, const json_t *old, const json_t *new)
{
    char *const *paths = given->operands;
    json_t *diagnostics = json_array();
    json_t *result = json_pack("{s{so ss} s{so ss} so so so so so}", "old", "path",
                               rpc_text("%s", paths[0]), "target", rpc_field(old, "target"), "new",
                               "path", rpc_text("%s", paths[1]), "target", rpc_field(new, "target"),
                               "totals", pair_up(totals_of(old), totals_of(new), true), "ports",
                               pair_up(ports_of(old), ports_of(new), false), "layers",
                               pair_up(layers_by_name(old), layers_by_name(new), false), "files",
                               changed_files(paths[0], paths[1]), "diagnostics", diagnostics);
    const json_t *tolerance = json_object_get(given->own, "tolerance");
    if (tolerance)
        report_growth(json_object_get(result, "totals"), json_number_value(tolerance), diagnostics);
    bool passes = tolerance ? json_array_size(diagnostics) == 0 : !differs(result);
    json_object_set_new(result, "differs", json_boolean(differs(result)));
    json_object_set_new(result, "status", json_string(passes ? "done" : "refused"));
    return result;
}

json_t *diff(const arguments *given)
{
    json_t *old = NULL;
    json_t *new = NULL;
    json_t *result = report_read(given->operands[0], &old);
    result = result ? result : report_read(given->operands[1], &new);
    result = result ? result : compare_reports(given, old, new);
    json_decref(old);
    json_decref(new);
    return result;
}
