/* A stream of frames, which must read the same however it is cut into pieces. */
#include <stdlib.h>

#include "fuzz.h"
#include "rpc/frame.h"
#include "rpc/message.h"

static void send_and_receive(json_t *message)
{
    size_t size = 0;
    char *frame = frame_encode(message, &size);
    frame_reader reader = {.limit = MAX_RESPONSE_BYTES};
    json_t *copy = NULL;
    require(frame && frame_feed(&reader, frame, size) &&
                frame_next(&reader, &copy) == FRAME_READY && json_equal(copy, message),
            "an answer arrives as it was sent");
    json_decref(copy);
    json_decref(message);
    frame_reader_free(&reader);
    free(frame);
}

/* Returns the messages, with null for one that is not JSON, and last false if the stream broke. */
static json_t *read_stream(onncc_bytes input, size_t piece)
{
    frame_reader reader = {.limit = MAX_REQUEST_BYTES};
    frame_status status = FRAME_INCOMPLETE;
    json_t *messages = json_array();
    for (size_t at = 0; at < input.size && status != FRAME_BROKEN; at += piece) {
        require(frame_feed(&reader, (const char *)input.data + at,
                           piece < input.size - at ? piece : input.size - at),
                "there is memory for a frame");
        for (json_t *message = NULL; (status = frame_next(&reader, &message)) == FRAME_READY;)
            json_array_append_new(messages, message ? message : json_null());
    }
    if (status == FRAME_BROKEN)
        json_array_append_new(messages, json_false());
    frame_reader_free(&reader);
    return messages;
}

static const char *run(onncc_bytes input)
{
    json_t *whole = read_stream(input, input.size);
    json_t *pieces = read_stream(input, 1 + input.size % 13);
    require(json_equal(whole, pieces), "it does not matter how a stream is cut");
    for (size_t i = 0; i < json_array_size(whole); i++) {
        const json_t *id = json_object_get(json_array_get(whole, i), "id");
        send_and_receive(rpc_error(json_is_string(id) || json_is_number(id) ? id : NULL,
                                   RPC_INVALID_REQUEST, "%.*s", (int)input.size,
                                   (const char *)input.data));
    }
    bool broke = json_is_false(json_array_get(whole, json_array_size(whole) - 1));
    json_decref(whole);
    json_decref(pieces);
    return broke ? "broken" : ACCEPTED;
}

const fuzz_target rpc_target = {"rpc", run, NULL};
