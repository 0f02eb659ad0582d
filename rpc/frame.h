/* The Language Server Protocol's framing: "Content-Length: N", an empty line, and N bytes of JSON.
 */
#ifndef RPC_FRAME_H
#define RPC_FRAME_H

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

#define MAX_REQUEST_BYTES ((size_t)16 << 20)
#define MAX_RESPONSE_BYTES ((size_t)1 << 30)

/* Start one as {.limit = ...}. */
typedef struct {
    size_t limit; /* on a body */
    char *bytes;
    size_t start, end, capacity;
} frame_reader;

typedef enum {
    FRAME_INCOMPLETE,
    FRAME_READY,
    FRAME_BROKEN, /* nothing after this point of the stream can be trusted */
} frame_status;

/* False if memory runs out. */
bool frame_feed(frame_reader *reader, const char *bytes, size_t count);
/* With FRAME_READY, the caller owns `*message`, which is NULL if the body is not JSON. */
frame_status frame_next(frame_reader *reader, json_t **message);
void frame_reader_free(frame_reader *reader);

/* The caller frees the result. NULL if memory runs out. */
char *frame_encode(const json_t *message, size_t *size);

/* For blocking descriptors. frame_send takes over the message. */
bool frame_send(int descriptor, json_t *message);
/* NULL at the end of the stream or on an error; errno is EINTR if a signal came first. */
json_t *frame_receive(int descriptor, frame_reader *reader);

#endif
