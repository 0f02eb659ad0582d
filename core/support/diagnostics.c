#include "support/diagnostics.h"

#include <string.h>

#include "support/job.h"
#include "support/text.h"

#define DIAGNOSTIC_DEFINITION(constant, id, level, meaning, remedy) \
    const onncc_diagnostic constant[1] = {{id, ONNCC_##level, remedy}};
DIAGNOSTICS(DIAGNOSTIC_DEFINITION)

/* Of each level. A model with more faults than this has one fault many times. */
enum { MAX_LISTED = 1000 };
enum { EXCERPT_REACH = 48 };

const onncc_diagnostic *with_remedy(onncc_job *job, const onncc_diagnostic *kind,
                                    const char *remedy)
{
    onncc_diagnostic *copy = memory_copy(job, kind, sizeof *kind);
    copy->remedy = remedy;
    return copy;
}

static ONNCC_PRINTF(4, 0) void record(onncc_job *job, const onncc_diagnostic *kind,
                                      const placed_origin *from, const char *cause,
                                      va_list arguments)
{
    onncc_level level = kind->level > ONNCC_DEBUG ? ONNCC_DEBUG : kind->level;
    if ((int)level > ONNCC_WARNING + job->verbosity)
        return;
    if (++job->reported[level] > MAX_LISTED && level <= ONNCC_WARNING)
        return;
    text message = {.job = job};
    text_add_list(&message, cause, arguments);
    /* The rules that both front ends share would send the reader to ONNX's checker. */
    kind = from->place.file && kind == MODEL_INVALID ? NNEF_INVALID : kind;
    PUSH(job, &job->diagnostics,
         (diagnostic){{kind->id, level, kind->remedy},
                      text_string(&message),
                      from->origin.name,
                      from->origin.op,
                      from->origin.opset,
                      from->place});
}

void onncc_report(onncc_job *job, const onncc_diagnostic *kind, const onncc_node *node,
                  const char *cause, ...)
{
    const onncc_origin *origin = node ? onncc_node_origin(node, 0) : NULL;
    va_list arguments;
    va_start(arguments, cause);
    record(job, kind, origin ? (const placed_origin *)origin : &(placed_origin){0}, cause,
           arguments);
    va_end(arguments);
}

void report_at(onncc_job *job, const onncc_diagnostic *kind, source_place place, const char *cause,
               ...)
{
    va_list arguments;
    va_start(arguments, cause);
    record(job, kind, &(placed_origin){.place = place}, cause, arguments);
    va_end(arguments);
}

checkpoint checkpoint_take(const onncc_job *job)
{
    checkpoint mark = {.diagnostics = job->diagnostics.count};
    memcpy(mark.reported, job->reported, sizeof mark.reported);
    return mark;
}

bool checkpoint_has_since(const onncc_job *job, const checkpoint *mark,
                          const onncc_diagnostic *kind)
{
    for (size_t i = mark->diagnostics; i < job->diagnostics.count; i++)
        if (job->diagnostics.items[i].kind.id == kind->id)
            return true;
    return false;
}

void checkpoint_forget_errors(onncc_job *job, const checkpoint *mark)
{
    size_t kept = mark->diagnostics;
    for (size_t i = kept; i < job->diagnostics.count; i++)
        if (job->diagnostics.items[i].kind.level > ONNCC_ERROR)
            job->diagnostics.items[kept++] = job->diagnostics.items[i];
    job->diagnostics.count = kept;
    job->reported[ONNCC_ERROR] = mark->reported[ONNCC_ERROR];
    job->reported[ONNCC_FATAL] = mark->reported[ONNCC_FATAL];
}

void checkpoint_forget_all(onncc_job *job, const checkpoint *mark)
{
    job->diagnostics.count = mark->diagnostics;
    memcpy(job->reported, mark->reported, sizeof mark->reported);
}

static bool continues_character(char c)
{
    return (c & 0xc0) == 0x80;
}

static json_int_t characters_between(const char *start, const char *end)
{
    json_int_t count = 0;
    for (; start < end; start++)
        count += !continues_character(*start);
    return count;
}

/* The excerpt is as much of the line as a terminal shows, and the caret counts its characters. */
static void add_place(onncc_job *job, json_t *object, source_place place)
{
    const char *at = place.file->chars + place.offset;
    const char *line = at;
    while (line > place.file->chars && line[-1] != '\n' && line[-1] != '\r')
        line--;
    const char *start = at - line > EXCERPT_REACH ? at - EXCERPT_REACH : line;
    const char *end = at;
    while (start < at && continues_character(*start))
        start++;
    while (!strchr("\r\n", *end) &&
           (end - start < 2 * EXCERPT_REACH ||
            (continues_character(*end) && end - start < 3 * EXCERPT_REACH)))
        end++;
    char *excerpt = text_copy(job, start, (size_t)(end - start));
    for (char *c = excerpt; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = ' ';
    json_object_update_new(
        object,
        json_pack("{so sI sI so sI}", "file", text_json(job, place.file->path), "line",
                  (json_int_t)place.line, "column", characters_between(line, at) + 1, "excerpt",
                  text_json(job, excerpt), "caret", characters_between(start, at)));
}

static json_t *diagnostic_to_json(onncc_job *job, const diagnostic *entry)
{
    static const char *const levels[] = {"fatal", "error", "warning", "note", "debug"};
    json_t *object = json_pack("{so ss so}", "id", text_json(job, entry->kind.id), "level",
                               levels[entry->kind.level], "message", text_json(job, entry->cause));
    if (entry->node) {
        json_object_set_new(object, "node", text_json(job, entry->node));
        json_object_set_new(object, "operator", text_json(job, entry->op));
    }
    if (entry->place.file)
        add_place(job, object, entry->place);
    if (entry->opset)
        json_object_set_new(object, "opset", json_integer(entry->opset));
    if (entry->kind.remedy)
        json_object_set_new(object, "remedy", text_json(job, entry->kind.remedy));
    return object;
}

static const char *status_of(const onncc_job *job)
{
    if (job->reported[ONNCC_FATAL])
        return "failed";
    for (size_t i = 0; i < job->diagnostics.count; i++)
        if (text_starts_with(job->diagnostics.items[i].kind.id, "usage."))
            return "misused";
    return job->reported[ONNCC_ERROR] ? "refused" : "done";
}

void diagnostics_to_json(onncc_job *job, json_t *result)
{
    json_t *list = json_array();
    for (size_t i = 0; i < job->diagnostics.count; i++)
        json_array_append_new(list, diagnostic_to_json(job, &job->diagnostics.items[i]));
    size_t omitted = 0;
    for (int level = ONNCC_FATAL; level <= ONNCC_WARNING; level++)
        omitted += job->reported[level] > MAX_LISTED ? job->reported[level] - MAX_LISTED : 0;
    json_object_set_new(result, "status", json_string(status_of(job)));
    json_object_set_new(result, "diagnostics", list);
    if (omitted)
        json_object_set_new(result, "diagnostics_omitted", json_integer((json_int_t)omitted));
}
