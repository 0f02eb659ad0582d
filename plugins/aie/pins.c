/* The file of -X schedule. Each line is a layer's name, a colon and a schedule. */
#include <string.h>

#include "target.h"

enum { MAX_FILE_BYTES = 1 << 20 };

const onncc_diagnostic bad_schedule = {
    "aie.schedule", ONNCC_ERROR,
    "start from the lines that `jq -r '.layers[].mapping.schedule // empty' report.json` prints"};

static char *trimmed(char *text)
{
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length > 0 && strchr(" \t", text[length - 1]))
        text[--length] = '\0';
    return text;
}

const char *schedule_name(onncc_job *job, const placed_layer *first, const placed_layer *own)
{
    int number = 1;
    for (; first < own; first++)
        number += strcmp(first->source, own->source) == 0;
    char *name = trimmed(number > 1 ? onncc_format(job, "%s (%d)", own->source, number)
                                    : onncc_format(job, "%s", own->source));
    for (char *c = name; *c; c++)
        if (*c < ' ' || *c > '~' || (c == name && *c == '#'))
            *c = '?';
    return name;
}

static const char *read_line(onncc_job *job, char *line, int number, pin **first)
{
    char *colon = strrchr(line, ':');
    if (!colon)
        return "it has no colon after a layer's name";
    *colon = '\0';
    pin *made = onncc_alloc(job, 1, sizeof *made);
    *made = (pin){trimmed(line), number, .next = *first};
    for (const pin *other = *first; other; other = other->next)
        if (strcmp(other->layer, made->layer) == 0)
            return onncc_format(job, "line %d names the same layer", other->line);
    *first = made;
    return parse_schedule(job, colon + 1, &made->schedule);
}

bool read_pins(onncc_job *job, pin **first)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    const char *path = onncc_option_text(job, "schedule");
    onncc_bytes file = {"", 0};
    if (path && !onncc_file_read(job, path, &file))
        return false;
    if (file.size > MAX_FILE_BYTES || memchr(file.data, '\0', file.size)) {
        onncc_report(job, &bad_schedule, NULL, "%s is not UTF-8 text of at most 1 MiB", path);
        return false;
    }
    char *rest = onncc_format(job, "%.*s", (int)file.size, (const char *)file.data);
    rest += strncmp(rest, byte_order_mark, strlen(byte_order_mark)) ? 0 : strlen(byte_order_mark);
    for (int number = 1; *rest; number++) {
        char *line = rest;
        char *end = rest + strcspn(rest, "\r\n");
        rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        line = trimmed(line);
        const char *wrong = *line && *line != '#' ? read_line(job, line, number, first) : NULL;
        if (wrong) {
            onncc_report(job, &bad_schedule, NULL, "%s, line %d: %s", path, number, wrong);
            return false;
        }
    }
    return true;
}
