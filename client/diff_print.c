/* The tables of diff. */
#include "client/commands.h"
#include "client/print.h"
#include "client/report.h"
#include "rpc/show.h"

enum { FILES_NAMED = 8 };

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
    return !report_parts_agree(json_object_get(old, key), json_object_get(new, key));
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
        in_cycles |= rpc_field_is(total, "name", "cycles") && has_both_sides(total);
        json_array_append_new(
            rows, figures_row(total, json_object_get(total, "old"), json_object_get(total, "new")));
    }
    print_table(rows, "lrrr");
    print_layers(json_object_get(result, "layers"), in_cycles);
    print_ports(json_object_get(result, "ports"));
    print_files(json_object_get(result, "files"));
}
