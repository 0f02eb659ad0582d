#include "daemon/kit/exam.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

json_t *exam_keep(exam *e, json_t *value)
{
    json_array_append_new(e->kept, value);
    return value;
}

const char *exam_text(exam *e, const char *format, ...)
{
    char *chars = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&chars, format, arguments);
    va_end(arguments);
    if (length < 0)
        e->steps.owner->host.out_of_memory(e->steps.owner->host.context);
    json_t *text = exam_keep(e, rpc_text("%s", chars));
    free(chars);
    return json_string_value(text);
}

json_t *exam_params(exam *e, const json_t *trial, json_t *more)
{
    json_t *params = exam_keep(e, json_deep_copy(json_object_get(trial, "params")));
    json_object_update_new(params, more);
    return params;
}

json_t *exam_call(exam *e, const char *method, json_t *params)
{
    json_t *result = exam_keep(e, step_call(e->steps, method, params, NULL));
    e->has_hung |= rpc_field_is(error_of(result), "id", "service.timeout");
    return result;
}

const json_t *error_of(const json_t *result)
{
    size_t index = 0;
    const json_t *diagnostic = NULL;
    json_array_foreach (json_object_get(result, "diagnostics"), index, diagnostic)
        if (rpc_field_is(diagnostic, "level", "error") ||
            rpc_field_is(diagnostic, "level", "fatal"))
            return diagnostic;
    return NULL;
}

const char *exam_quote(exam *e, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./=+";
    if (*word && !word[strspn(word, plain)])
        return word;
    const char *quoted = "'";
    for (const char *quote; (quote = strchr(word, '\'')); word = quote + 1)
        quoted = exam_text(e, "%s%.*s'\\''", quoted, (int)(quote - word), word);
    return exam_text(e, "%s%s'", quoted, word);
}

const char *exam_command(exam *e, const json_t *trial, const char *command)
{
    json_t *params = json_object_get(trial, "params");
    const char *line =
        exam_text(e, "ONNCC_PLUGIN_PATH=%s onncc %s %s -t %s", exam_quote(e, e->steps.plugin),
                  command, exam_quote(e, rpc_field(params, "model")), e->target);
    for (const char *const *flag = (const char *[]){"pattern", "quantize", NULL}; *flag; flag++)
        if (rpc_field(params, *flag))
            line = exam_text(e, "%s --%s %s", line, *flag, exam_quote(e, rpc_field(params, *flag)));
    const char *name = NULL;
    const json_t *given = NULL;
    json_object_foreach (json_object_get(params, "budgets"), name, given)
        line = exam_text(e, "%s --budget %s=%lld", line, name, json_integer_value(given));
    json_object_foreach (json_object_get(params, "options"), name, given)
        line = exam_text(e, "%s -X %s=%s", line, name, exam_quote(e, json_string_value(given)));
    json_int_t seed = json_integer_value(json_object_get(params, "seed"));
    return seed && strcmp(command, "submit") != 0 ? exam_text(e, "%s --seed %lld", line, seed)
                                                  : line;
}

/* A plugin that crashes, hangs or misuses the SDK has failed; one that is only wrong is refused. */
static void add_diagnostic(exam *e, const char *check, verdict found)
{
    bool is_fatal = rpc_field_is(found.error, "level", "fatal");
    if (is_fatal || rpc_field_is(e->result, "status", "done"))
        json_object_set_new(e->result, "status", json_string(is_fatal ? "failed" : "refused"));
    /* The remedy for a misuse is to tell the plugin's authors, who are the ones that read this. */
    bool has_remedy = found.error && !rpc_field_is(found.error, "id", "plugin.misuse");
    const char *remedy = found.reproduction
                             ? exam_text(e, "to see it again: %s", found.reproduction)
                         : has_remedy ? rpc_field(found.error, "remedy")
                                      : "correct the plugin";
    json_t *message = e->target ? rpc_text("%s, %s: %s", e->target, check, found.detail)
                                : rpc_text("%s", found.detail);
    json_array_append_new(json_object_get(e->result, "diagnostics"),
                          is_fatal ? rpc_diagnostic("fatal", "plugin.check", message, remedy)
                                   : rpc_diagnostic("error", "plugin.check", message, remedy));
}

void exam_record(exam *e, const char *check, verdict found)
{
    static const char *const outcomes[] = {"passed", "failed", "unreached", "skipped",
                                           "not-applicable"};
    found.detail = found.error ? rpc_field(found.error, "message") : found.detail;
    json_array_append_new(json_object_get(e->result, "checks"),
                          json_pack("{ss* ss ss ss% ss*}", "target", e->target, "check", check,
                                    "outcome", outcomes[found.outcome], "detail", found.detail,
                                    strcspn(found.detail, "\n"), "reproduce", found.reproduction));
    if (found.outcome == FAILED || found.outcome == UNREACHED)
        add_diagnostic(e, check, found);
}
