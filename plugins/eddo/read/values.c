/* Mistakes, and the values of YAML nodes. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "reader.h"

const onncc_diagnostic bad_syntax = {"eddo.syntax", ONNCC_ERROR,
                                     "correct the YAML there, and save it as UTF-8"};
const onncc_diagnostic not_supported = {
    "eddo.unsupported", ONNCC_ERROR,
    "remove it; for templates and macros, give the parsed-processed-input.yaml that Timeloop's "
    "front end writes"};
const onncc_diagnostic bad_design = {"eddo.design", ONNCC_ERROR,
                                     "correct the file; docs/eddo.md lists what it may hold"};
const onncc_diagnostic no_size = {"eddo.no-size", ONNCC_WARNING,
                                  "give it a `depth`, `entries` or `sizeKB`"};

void refuse(reader *r, const onncc_diagnostic *kind, const yaml *at, const char *cause, ...)
{
    if (r->mistake)
        return;
    r->mistake = kind;
    int length = at ? snprintf(r->cause, sizeof r->cause, "%.200s:%d: ", at->file, at->line) : 0;
    va_list arguments;
    va_start(arguments, cause);
    vsnprintf(r->cause + length, sizeof r->cause - (size_t)length, cause, arguments);
    va_end(arguments);
}

char *copy_text(reader *r, const char *text, size_t length)
{
    return memcpy(r->allocate(r->context, length + 1), text, length);
}

bool is_among(const char *word, const char *words)
{
    size_t length = strlen(word);
    for (const char *at = words; *at; at += strspn(at, " ")) {
        size_t own = strcspn(at, " ");
        if (own == length && strncmp(at, word, length) == 0)
            return true;
        at += own;
    }
    return false;
}

static const char falsehoods[] = "false False FALSE no No NO off Off OFF 0";

static bool is_null(const yaml *node)
{
    return node->kind == SCALAR && (!*node->text || is_among(node->text, "null Null NULL None ~"));
}

bool is_nothing(const yaml *node)
{
    return !node || (node->kind == SCALAR ? is_null(node) || is_among(node->text, falsehoods)
                                          : !node->first);
}

const yaml *member(const yaml *map, const char *keys)
{
    EACH_ENTRY (e, map)
        if (e->key && is_among(e->key, keys) && !is_null(e->value))
            return e->value;
    return NULL;
}

const yaml *required(reader *r, const yaml *map, const char *key)
{
    const yaml *found = member(map, key);
    if (map && !found)
        refuse(r, &bad_design, map, "`%s` is missing", key);
    return found;
}

static const yaml *of_kind(reader *r, const yaml *node, unsigned kind, const char *what)
{
    static const char *const kinds[] = {"a single value", "a list", "a map of keys"};
    if (!node || node->kind == kind)
        return node;
    refuse(r, &bad_design, node, "`%s` must be %s, not %s", what, kinds[kind], kinds[node->kind]);
    return NULL;
}

const yaml *as_list(reader *r, const yaml *node, const char *what)
{
    return of_kind(r, node, LIST, what);
}

const yaml *as_map(reader *r, const yaml *node, const char *what)
{
    return of_kind(r, node, MAP, what);
}

const char *as_text(reader *r, const yaml *node, const char *what)
{
    node = of_kind(r, node, SCALAR, what);
    return node ? node->text : "";
}

bool as_truth(reader *r, const yaml *node, bool fallback)
{
    if (!node)
        return fallback;
    bool is_true = is_among(node->text, "true True TRUE yes Yes YES on On ON 1");
    if (!is_true && !is_among(node->text, falsehoods))
        refuse(r, &not_supported, node, "`%.60s` is neither true nor false", node->text);
    return is_true;
}

static void refuse_where(reader *r, const yaml *map, const char *keys, bool is_listed)
{
    EACH_ENTRY (e, map)
        if (e->key && is_among(e->key, keys) == is_listed && !is_nothing(e->value))
            refuse(r, &not_supported, e->at, "`%.60s` is not supported", e->key);
}

void refuse_keys(reader *r, const yaml *map, const char *keys)
{
    refuse_where(r, map, keys, true);
}

void allow_only(reader *r, const yaml *map, const char *keys)
{
    refuse_where(r, map, keys, false);
}
