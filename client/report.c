#include "client/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "client/print.h"
#include "rpc/message.h"

enum { NEWEST_SCHEMA = 1, HASH_DIGITS = 64 };

static FILE *open_in(const char *folder, const char *name)
{
    char *path = NULL;
    FILE *file = asprintf(&path, "%s/%s", folder, name) < 0 ? NULL : fopen(path, "re");
    free(path);
    return file;
}

static json_t *misuse(json_t *cause, const char *remedy)
{
    return rpc_misuse("usage.bundle", cause, remedy);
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

json_t *report_read(const char *path, json_t **report)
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

json_t *report_read_hashes(const char *folder)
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

/* Every release knows these, so one that is missing says something too. A member that is added
 * later does not belong here. */
static bool lacks_a_known_member(const json_t *part, const json_t *other)
{
    static const char *const optional[] = {"scale", "source_type", "order", "length_of",
                                           "near",  "far",         NULL};
    for (const char *const *key = optional; *key; key++)
        if (json_object_get(other, *key) && !json_object_get(part, *key))
            return true;
    return false;
}

bool report_parts_agree(const json_t *old, const json_t *new)
{
    if (json_is_array(old) && json_is_array(new)) {
        bool agree = json_array_size(old) == json_array_size(new);
        for (size_t i = 0; agree && i < json_array_size(old); i++)
            agree = report_parts_agree(json_array_get(old, i), json_array_get(new, i));
        return agree;
    }
    if (!json_is_object(old) || !json_is_object(new))
        return old == new || json_equal(old, new);
    const char *key = NULL;
    const json_t *member = NULL;
    json_object_foreach ((json_t *)old, key, member)
        if (json_object_get(new, key) && !report_parts_agree(member, json_object_get(new, key)))
            return false;
    return !lacks_a_known_member(old, new) && !lacks_a_known_member(new, old);
}
