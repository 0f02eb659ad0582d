/* diff: two bundles' reports, figure by figure and layer by layer.
 *
 * Layers are matched by the source node that they are named after. One node may become a change of
 * layout and a convolution in one bundle, and 32 bands in the other, so all of its layers count as
 * one, and the changes of the layers add up to that of the total. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "client/commands.h"
#include "client/print.h"
#include "rpc/message.h"
#include "rpc/show.h"

enum { NEWEST_SCHEMA = 1, HASH_DIGITS = 64, FILES_NAMED = 8 };

static FILE *open_in(const char *folder, const char *name)
{
    char *path = NULL;
    FILE *file = asprintf(&path, "%s/%s", folder, name) < 0 ? NULL : fopen(path, "re");
    free(path);
    return file;
}

static json_t *misuse(json_t *cause, const char *remedy)
{
    return json_pack("{ss s[o]}", "status", "misused", "diagnostics",
                     rpc_diagnostic("error", "usage.bundle", cause, remedy));
}

static bool is_report(json_t *report)
{
    const char *text = NULL;
    json_t *layers = NULL;
    json_int_t whole = 0;
    bool valid =
        json_unpack(report, "{sI ss s{sI sI} so}", "schema", &whole, "target", &text, "memory",
                    "weight_bytes", &whole, "arena_bytes", &whole, "layers", &layers) == 0 &&
        json_is_array(layers);
    for (size_t i = 0; valid && i < json_array_size(layers); i++)
        valid = json_unpack(json_array_get(layers, i), "{ss ss ss}", "name", &text, "op", &text,
                            "module", &text) == 0;
    return valid;
}

static json_t *parse_past_byte_order_mark(FILE *file, json_error_t *error)
{
    int first = getc(file);
    if (first != 0xef || getc(file) != 0xbb || getc(file) != 0xbf)
        ungetc(first, file);
    return json_loadf(file, 0, error);
}

/* `path` is a bundle or its report. Returns NULL, or the result to give up with. */
static json_t *read_report(const char *path, json_t **report)
{
    static const char remedy[] = "give a folder that `onncc submit` wrote, or its report.json";
    struct stat status;
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    const char *within = is_folder ? "/report.json" : "";
    FILE *file = is_folder ? open_in(path, "report.json") : fopen(path, "re");
    if (!file)
        return misuse(rpc_text("cannot read %s%s: %s", path, within, strerror(errno)), remedy);
    json_error_t error;
    *report = parse_past_byte_order_mark(file, &error);
    fclose(file);
    if (!*report)
        return misuse(
            rpc_text("%s%s is not JSON, at line %d: %s", path, within, error.line, error.text),
            remedy);
    if (number(*report, "schema") > NEWEST_SCHEMA)
        return misuse(rpc_text("%s%s was written by a newer onncc", path, within), "upgrade onncc");
    return is_report(*report)
               ? NULL
               : misuse(rpc_text("%s%s is damaged, or is not a bundle's report", path, within),
                        remedy);
}

/* Name -> hash, from a bundle's manifest. NULL without one. */
static json_t *read_hashes(const char *folder)
{
    FILE *file = open_in(folder, ".onncc-files");
    if (!file)
        return NULL;
    json_t *hashes = json_object();
    for (char line[8192]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\r\n")] = 0;
        if (strlen(line) > HASH_DIGITS + 2)
            json_object_set_new(hashes, line + HASH_DIGITS + 2, json_stringn(line, HASH_DIGITS));
    }
    fclose(file);
    return hashes;
}

/* {name, old, new} for each key whose values differ, in the new order and then the old. */
static json_t *pair_up(json_t *old, json_t *new, bool even_if_equal)
{
    json_t *pairs = json_array();
    json_t *keys = json_copy(new);
    json_object_update_missing(keys, old);
    const char *key = NULL;
    const json_t *unused = NULL;
    json_object_foreach (keys, key, unused)
        if (even_if_equal || !json_equal(json_object_get(old, key), json_object_get(new, key)))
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
    json_t *old = read_hashes(old_folder);
    json_t *new = read_hashes(new_folder);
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

static bool has_both(const json_t *pair)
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
        if (has_both(total) &&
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
    json_t *result = read_report(given->operands[0], &old);
    result = result ? result : read_report(given->operands[1], &new);
    result = result ? result : compare_reports(given, old, new);
    json_decref(old);
    json_decref(new);
    return result;
}

/* The tables */

/* A name, the old and the new figure, and the change. */
static json_t *figures_row(const json_t *pair, const json_t *old, const json_t *new)
{
    json_t *row = json_pack("[s]", rpc_field(pair, "name"));
    for (int side = 0; side < 2; side++) {
        const json_t *figure = side ? new : old;
        json_array_append_new(row, json_is_number(figure)
                                       ? rpc_text("%.0f", json_number_value(figure))
                                       : json_string("-"));
    }
    double before = json_number_value(old);
    double change = json_number_value(new) - before;
    bool comparable = json_is_number(old) && json_is_number(new) && change != 0;
    json_array_append_new(row, !comparable ? json_string("")
                               : before    ? rpc_text("%+.1f%%", 100 * change / before)
                                           : rpc_text("%+.0f", change));
    return row;
}

static void append_list(json_t *cell, const char *before, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        append_text(cell, "%s%s", i ? "+" : before,
                    printable(json_string_value(json_array_get(list, i))));
}

static bool differ_in(const json_t *old, const json_t *new, const char *key)
{
    return !json_equal(json_object_get(old, key), json_object_get(new, key));
}

static const char *gap_after(const json_t *cell)
{
    return json_string_length(cell) ? "; " : "";
}

static json_t *what_changed(const json_t *old, const json_t *new)
{
    json_t *cell = json_string("");
    if (json_is_null(old) || json_is_null(new)) {
        const json_t *only = json_is_null(old) ? new : old;
        append_list(cell, only == new ? "added: " : "removed: ", json_object_get(only, "ops"));
        append_list(cell, " on ", json_object_get(only, "modules"));
        return cell;
    }
    for (const char *const *key = (const char *[]){"modules", "ops", NULL}; *key; key++) {
        if (differ_in(old, new, *key)) {
            append_list(cell, gap_after(cell), json_object_get(old, *key));
            append_list(cell, " -> ", json_object_get(new, *key));
        }
    }
    if (differ_in(old, new, "count"))
        append_text(cell, "%s%.0f -> %.0f layers", gap_after(cell), number(old, "count"),
                    number(new, "count"));
    if (differ_in(old, new, "macs") && json_is_integer(json_object_get(new, "cycles")))
        append_text(cell, "%s%.0f -> %.0f MACs", gap_after(cell), number(old, "macs"),
                    number(new, "macs"));
    if (rpc_field(new, "host_reason") && differ_in(old, new, "host_reason"))
        append_text(cell, "%son the host: %s", gap_after(cell), field(new, "host_reason"));
    if (!json_string_length(cell) && differ_in(old, new, "mappings"))
        append_text(cell, "other tiles or memories");
    if (differ_in(old, new, "nodes"))
        append_text(cell, "%sother source nodes", gap_after(cell));
    return cell;
}

static void print_layers(const json_t *layers, bool in_cycles)
{
    const char *key = in_cycles ? "cycles" : "macs";
    json_t *rows = json_pack("[[ss+s+ss]]", "layer", "old ", in_cycles ? "cycles" : "MACs", "new ",
                             in_cycles ? "cycles" : "MACs", "change", "");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *pair = json_array_get(layers, i);
        const json_t *old = json_object_get(pair, "old");
        const json_t *new = json_object_get(pair, "new");
        json_t *row = figures_row(pair, json_object_get(old, key), json_object_get(new, key));
        json_array_append_new(row, what_changed(old, new));
        json_array_append_new(rows, row);
    }
    fputs(json_array_size(layers) ? "\n" : "", stdout);
    print_table(rows, "lrrrl");
}

static void print_ports(const json_t *ports)
{
    for (size_t i = 0; i < json_array_size(ports); i++) {
        printf("\n%s has changed\n", field(json_array_get(ports, i), "name"));
        for (const char *const *side = (const char *[]){"old", "new", NULL}; *side; side++) {
            const json_t *tensor = json_object_get(json_array_get(ports, i), *side);
            if (!json_is_null(tensor))
                print_tensor(*side, tensor);
            if (json_object_get(tensor, "scale"))
                printf("%-10s scale %.9g, zero point %.0f\n", "", number(tensor, "scale"),
                       number(tensor, "zero_point"));
        }
    }
}

static void print_files(const json_t *files)
{
    size_t count = json_array_size(files);
    for (size_t i = 0; i < count && i < FILES_NAMED; i++)
        printf("%s%s", i ? ", " : "\nfiles that differ: ",
               printable(json_string_value(json_array_get(files, i))));
    if (count > FILES_NAMED)
        printf(" and %zu more", count - FILES_NAMED);
    fputs(count ? "\n" : "", stdout);
}

void print_diff(const json_t *result)
{
    const json_t *totals = json_object_get(result, "totals");
    if (!totals)
        return;
    if (json_is_false(json_object_get(result, "differs"))) {
        printf("the %s are the same\n",
               json_is_null(json_object_get(result, "files")) ? "reports" : "bundles");
        return;
    }
    json_t *rows = json_pack("[[ssss][ssss]]", "", "old", "new", "change", "target",
                             rpc_field(json_object_get(result, "old"), "target"),
                             rpc_field(json_object_get(result, "new"), "target"), "");
    bool in_cycles = false;
    for (size_t i = 0; i < json_array_size(totals); i++) {
        const json_t *total = json_array_get(totals, i);
        in_cycles |= rpc_field_is(total, "name", "cycles") && has_both(total);
        json_array_append_new(
            rows, figures_row(total, json_object_get(total, "old"), json_object_get(total, "new")));
    }
    print_table(rows, "lrrr");
    print_layers(json_object_get(result, "layers"), in_cycles);
    print_ports(json_object_get(result, "ports"));
    print_files(json_object_get(result, "files"));
}
