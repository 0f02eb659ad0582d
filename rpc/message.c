#include "rpc/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

json_t *rpc_notification(const char *method, json_t *params)
{
    return json_pack("{ss ss so*}", "jsonrpc", "2.0", "method", method, "params", params);
}

json_t *rpc_request(json_int_t id, const char *method, json_t *params)
{
    json_t *request = rpc_notification(method, params);
    json_object_set_new(request, "id", json_integer(id));
    return request;
}

json_t *rpc_progress(const json_t *token, json_t *value)
{
    return rpc_notification("$/progress", json_pack("{sO so}", "token", token, "value", value));
}

json_t *rpc_response(const json_t *id, json_t *result)
{
    return json_pack("{ss sO? so?}", "jsonrpc", "2.0", "id", id, "result", result);
}

static json_t *text_from_list(const char *format, va_list arguments) RPC_PRINTF(1, 0);

static json_t *text_from_list(const char *format, va_list arguments)
{
    char *bytes = NULL;
    if (vasprintf(&bytes, format, arguments) < 0)
        return json_string("");
    json_t *string = json_string(bytes);
    for (char *c = bytes; !string && *c; c++)
        if ((unsigned char)*c >= 0x80)
            *c = '?';
    string = string ? string : json_string(bytes);
    free(bytes);
    return string;
}

json_t *rpc_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *string = text_from_list(format, arguments);
    va_end(arguments);
    return string;
}

json_t *rpc_error(const json_t *id, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *message = text_from_list(format, arguments);
    va_end(arguments);
    return json_pack("{ss sO? s{si so}}", "jsonrpc", "2.0", "id", id, "error", "code", code,
                     "message", message);
}

json_t *rpc_cancelled(const json_t *id)
{
    return rpc_error(id, RPC_CANCELLED, "the job was cancelled");
}

bool rpc_text_is(const json_t *string, const char *expected)
{
    return json_is_string(string) && strcmp(json_string_value(string), expected) == 0;
}

const char *rpc_field(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

bool rpc_field_is(const json_t *object, const char *key, const char *expected)
{
    return rpc_text_is(json_object_get(object, key), expected);
}

bool rpc_is_chatter(const json_t *diagnostic)
{
    return rpc_field_is(diagnostic, "level", "note") || rpc_field_is(diagnostic, "level", "debug");
}

json_t *rpc_diagnostic(const char *level, const char *id, json_t *message, const char *remedy)
{
    return json_pack("{ss ss so ss*}", "id", id, "level", level, "message", message, "remedy",
                     remedy);
}

json_t *rpc_failure(const char *id, json_t *message, const char *remedy)
{
    return json_pack("{ss s[o]}", "status", "failed", "diagnostics",
                     rpc_diagnostic("fatal", id, message, remedy));
}

json_t *rpc_misuse(const char *id, json_t *message, const char *remedy)
{
    return json_pack("{ss s[o]}", "status", "misused", "diagnostics",
                     rpc_diagnostic("error", id, message, remedy));
}
