#include "daemon/stream.h"

#include <stdlib.h>

#include "rpc/frame.h"

/* Every read is used up before the next, so one buffer serves all streams. */
void stream_lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)handle, (void)suggested;
    static char shared[1 << 16];
    *buffer = uv_buf_init(shared, sizeof shared);
}

typedef struct {
    uv_write_t request;
    char *frame;
    void (*on_sent)(uv_stream_t *);
} outgoing;

static void on_written(uv_write_t *request, int status)
{
    (void)status;
    outgoing *sent = request->data;
    if (sent->on_sent)
        sent->on_sent(request->handle);
    free(sent->frame);
    free(sent);
}

size_t stream_send(uv_stream_t *stream, json_t *message, void (*on_sent)(uv_stream_t *))
{
    size_t size = 0;
    outgoing *sending = malloc(sizeof *sending);
    *sending = (outgoing){{.data = sending}, frame_encode(message, &size), on_sent};
    json_decref(message);
    uv_buf_t buffer = uv_buf_init(sending->frame, (unsigned)size);
    if (sending->frame && uv_write(&sending->request, stream, &buffer, 1, on_written) == 0)
        return size;
    free(sending->frame);
    free(sending);
    return 0;
}
