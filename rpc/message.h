/* JSON-RPC 2.0 messages, and the results of jobs. Each function takes over the `params`, `result`
 * or `value` that it is given, and borrows the rest. */
#ifndef RPC_MESSAGE_H
#define RPC_MESSAGE_H

#include <jansson.h>
#include <stdbool.h>

#define RPC_PRINTF(text, first) __attribute__((format(printf, text, first)))

/* Goes up when a client and a daemon would no longer understand each other. */
#define RPC_PROTOCOL 1

enum {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_SUCH_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_BUSY = -32000,
    RPC_FORBIDDEN = -32001,
    RPC_CANCELLED = -32800,
};

json_t *rpc_request(json_int_t id, const char *method, json_t *params);
json_t *rpc_notification(const char *method, json_t *params);
json_t *rpc_progress(const json_t *token, json_t *value);
/* A NULL id is JSON's null. */
json_t *rpc_response(const json_t *id, json_t *result);
json_t *rpc_error(const json_t *id, int code, const char *format, ...) RPC_PRINTF(3, 4);
json_t *rpc_cancelled(const json_t *id);

/* A JSON string from any bytes: those that are not UTF-8 become question marks. */
json_t *rpc_text(const char *format, ...) RPC_PRINTF(1, 2);
bool rpc_text_is(const json_t *string, const char *expected);
const char *rpc_field(const json_t *object, const char *key);
bool rpc_field_is(const json_t *object, const char *key, const char *expected);

/* Whether the diagnostic is a note or less. */
bool rpc_is_chatter(const json_t *diagnostic);

/* These take over `message`. */
json_t *rpc_diagnostic(const char *level, const char *id, json_t *message, const char *remedy);
/* The result of a job that the service or a plugin broke. */
json_t *rpc_failure(const char *id, json_t *message, const char *remedy);
/* The result of wrong usage. */
json_t *rpc_misuse(const char *id, json_t *message, const char *remedy);

#endif
