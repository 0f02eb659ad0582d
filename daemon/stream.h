/* Reading and writing the loop's streams, which lead to clients and to workers. */
#ifndef DAEMON_STREAM_H
#define DAEMON_STREAM_H

#include <jansson.h>
#include <uv.h>

/* For uv_read_start. The buffer is good until the next read. */
void stream_lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer);
/* Takes over `message`. Returns the bytes that it queued, or 0 if the peer is gone. `on_sent` may
 * be NULL. */
size_t stream_send(uv_stream_t *stream, json_t *message, void (*on_sent)(uv_stream_t *));

#endif
