/* libyaml's events as a tree that knows its lines. An alias shares the node of its anchor, and
 * counts as a copy of it towards the limits. */
#include <string.h>
#include <yaml.h>

#include "reader.h"

enum { MAX_NODES = 250000, MAX_DEPTH = 64, MAX_KEYS = 1000, MAX_ANCHORS = 1000 };

typedef struct {
    reader *r;
    const char *file;
    onncc_bytes content;
    yaml_parser_t parser;
    yaml_event_t event;
    size_t weight; /* of the file so far */
    const entry *anchors;
    int anchor_count;
} parse;

static yaml line_at(const parse *p, size_t offset)
{
    yaml at = {.file = p->file, .line = 1};
    for (size_t i = 0; i < offset && i < p->content.size; i++)
        at.line += ((const char *)p->content.data)[i] == '\n';
    return at;
}

/* Jinja would otherwise show as some puzzling mistake in the YAML. */
static void refuse_templates(parse *p)
{
    const char *text = p->content.data;
    bool in_comment = false;
    for (size_t i = 0; i + 1 < p->content.size && !p->r->mistake; i++) {
        in_comment = text[i] != '\n' && text[i] != '\r' && (in_comment || text[i] == '#');
        if (!in_comment && text[i] == '{' && (text[i + 1] == '{' || text[i + 1] == '%')) {
            yaml at = line_at(p, i);
            refuse(p->r, &not_supported, &at, "a Jinja template (`%.2s`) is not supported",
                   text + i);
        }
    }
}

static bool advance(parse *p)
{
    yaml_event_delete(&p->event);
    if (p->r->mistake)
        return false;
    if (yaml_parser_parse(&p->parser, &p->event))
        return true;
    yaml at = {.file = p->file, .line = (int)p->parser.problem_mark.line + 1};
    if (p->parser.error == YAML_READER_ERROR)
        at = line_at(p, p->parser.problem_offset);
    refuse(p->r, &bad_syntax, &at, "%s%s%s", p->parser.problem ? p->parser.problem : "no memory",
           p->parser.context ? " " : "", p->parser.context ? p->parser.context : "");
    return false;
}

static const char *copy(parse *p, const yaml_char_t *text)
{
    return text ? copy_text(p->r, (const char *)text, strlen((const char *)text)) : "";
}

static entry *new_entry(parse *p, entry made)
{
    return memcpy(p->r->allocate(p->r->context, sizeof made), &made, sizeof made);
}

static const entry *find_entry(const entry *first, const char *key)
{
    while (first && strcmp(first->key, key) != 0)
        first = first->next;
    return first;
}

/* Collections */

typedef struct {
    yaml *node;
    const entry **end;
    int count;
} collection;

static void append(parse *p, collection *c, entry added)
{
    entry *last = new_entry(p, (entry){added.key, added.value, added.at});
    *c->end = last;
    c->end = &last->next;
    if (added.key && ++c->count > MAX_KEYS)
        refuse(p->r, &not_supported, c->node, "a map has more than %d keys", MAX_KEYS);
}

static void add_member(parse *p, collection *c, const yaml *key, const yaml *value)
{
    const char *given = as_text(p->r, key, "a key");
    char *name = copy_text(p->r, given, strnlen(given, 256));
    for (char *hyphen = name; (hyphen = strchr(hyphen, '-'));)
        *hyphen = '_';
    if (strcmp(name, "<<<") == 0)
        refuse(p->r, &not_supported, key, "the deep merge `<<<` is not supported");
    if (find_entry(c->node->first, name))
        refuse(p->r, &bad_syntax, key, "the key `%.60s` is given twice", name);
    append(p, c, (entry){name, value, key});
}

static void merge_map(parse *p, collection *c, const yaml *from)
{
    from = as_map(p->r, from, "<<");
    EACH_ENTRY (e, from)
        if (!p->r->mistake && !find_entry(c->node->first, e->key))
            append(p, c, *e);
}

/* A map's own keys win over those that it merges. */
static void merge_maps(parse *p, collection *c, const entry *merges)
{
    for (const entry *merge = merges; merge; merge = merge->next) {
        if (merge->value->kind != LIST)
            merge_map(p, c, merge->value);
        else
            EACH_ENTRY (e, merge->value)
                merge_map(p, c, e->value);
    }
}

static const yaml *parse_node(parse *p, int depth);

static void parse_entries(parse *p, yaml *node, int depth)
{
    collection c = {node, &node->first};
    const entry *merges = NULL;
    while (advance(p) && p->event.type != YAML_SEQUENCE_END_EVENT &&
           p->event.type != YAML_MAPPING_END_EVENT) {
        const yaml *first = parse_node(p, depth + 1);
        const yaml *value = node->kind == MAP && advance(p) ? parse_node(p, depth + 1) : first;
        node->height = value->height < node->height ? node->height : value->height + 1;
        if (node->kind == LIST)
            append(p, &c, (entry){NULL, value, value});
        else if (strcmp(first->text, "<<") == 0)
            merges = new_entry(p, (entry){.value = value, .next = merges});
        else
            add_member(p, &c, first, value);
    }
    merge_maps(p, &c, merges);
}

/* Nodes */

static bool is_within_limits(parse *p, const yaml *at, int depth, size_t weight)
{
    p->weight += weight;
    if (depth > MAX_DEPTH)
        refuse(p->r, &not_supported, at, "it nests more than %d deep", MAX_DEPTH);
    if (p->weight > MAX_NODES)
        refuse(p->r, &not_supported, at, "with its aliases expanded, it has more than %d nodes",
               MAX_NODES);
    return !p->r->mistake;
}

static const yaml *parse_alias(parse *p, const yaml *at, int depth)
{
    const char *name = (const char *)p->event.data.alias.anchor;
    const entry *anchor = find_entry(p->anchors, name);
    if (!anchor)
        refuse(p->r, &bad_syntax, at, "the alias *%.60s has no finished anchor before it", name);
    return anchor && is_within_limits(p, at, depth + anchor->value->height, anchor->value->weight)
               ? anchor->value
               : at;
}

static const yaml *parse_node(parse *p, int depth)
{
    const yaml_event_t *event = &p->event;
    yaml *node = p->r->allocate(p->r->context, sizeof *node);
    *node = (yaml){SCALAR, "", "", .file = p->file, (int)event->start_mark.line + 1};
    size_t weight_before = p->weight;
    if (event->type == YAML_ALIAS_EVENT)
        return parse_alias(p, node, depth);
    if (!is_within_limits(p, node, depth, 1))
        return node;
    /* These two fields are the same in the events of all three kinds. */
    const char *anchor = copy(p, event->data.scalar.anchor);
    node->tag = copy(p, event->data.scalar.tag);
    if (event->type == YAML_SCALAR_EVENT) {
        node->text = copy(p, event->data.scalar.value);
    } else {
        node->kind = event->type == YAML_MAPPING_START_EVENT ? MAP : LIST;
        parse_entries(p, node, depth);
    }
    node->weight = p->weight - weight_before;
    if (*anchor && ++p->anchor_count > MAX_ANCHORS)
        refuse(p->r, &not_supported, node, "it has more than %d anchors", MAX_ANCHORS);
    if (*anchor)
        p->anchors = new_entry(p, (entry){anchor, node, .next = p->anchors});
    return node;
}

void parse_yaml(reader *r, const char *name, onncc_bytes content,
                void (*take)(reader *r, const yaml *document))
{
    parse p = {r, name, content};
    if (content.size > MAX_FILE_BYTES || !yaml_parser_initialize(&p.parser)) {
        refuse(r, &not_supported, NULL, "%s has more than %d MiB", name, MAX_FILE_BYTES >> 20);
        return;
    }
    refuse_templates(&p);
    yaml_parser_set_input_string(&p.parser, content.data, content.size);
    while (advance(&p) && p.event.type != YAML_STREAM_END_EVENT)
        if (p.event.type == YAML_DOCUMENT_START_EVENT && advance(&p))
            take(r, parse_node(&p, 0));
    yaml_event_delete(&p.event);
    yaml_parser_delete(&p.parser);
}
