#include "rpc/frame.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { MAX_HEADER_BYTES = 1024, KEPT_BUFFER_BYTES = 1 << 18 };

bool frame_feed(frame_reader *reader, const char *bytes, size_t count)
{
    if (count == 0)
        return true;
    if (reader->start) {
        memmove(reader->bytes, reader->bytes + reader->start, reader->end - reader->start);
        reader->end -= reader->start;
        reader->start = 0;
    }
    if (reader->end + count > reader->capacity) {
        char *grown = realloc(reader->bytes, 2 * (reader->end + count));
        if (!grown)
            return false;
        reader->bytes = grown;
        reader->capacity = 2 * (reader->end + count);
    }
    memcpy(reader->bytes + reader->end, bytes, count);
    reader->end += count;
    return true;
}

/* `header` is whole lines, each ending in CR LF. */
static bool find_length(const char *header, size_t limit, size_t *length)
{
    static const char name[] = "Content-Length:";
    int found = 0;
    for (const char *line = header, *end; (end = strstr(line, "\r\n")); line = end + 2) {
        if (strncasecmp(line, name, strlen(name)) != 0)
            continue;
        const char *digits = line + strlen(name) + strspn(line + strlen(name), " \t");
        size_t count = strspn(digits, "0123456789");
        if (count == 0 || count > 12 || digits[count + strspn(digits + count, " \t")] != '\r')
            return false;
        *length = strtoull(digits, NULL, 10);
        found++;
    }
    return found == 1 && *length <= limit;
}

/* JSON without a header, or a header without carriage returns, would otherwise wait for ever. */
static bool is_no_header(const char *start, size_t size)
{
    return *start == '{' || *start == '[' || *start == '\0' || memmem(start, size, "\n\n", 2);
}

frame_status frame_next(frame_reader *reader, json_t **message)
{
    size_t available = reader->end - reader->start;
    if (available == 0)
        return FRAME_INCOMPLETE;
    const char *start = reader->bytes + reader->start;
    const char *gap =
        memmem(start, available < MAX_HEADER_BYTES ? available : MAX_HEADER_BYTES, "\r\n\r\n", 4);
    size_t header_bytes = gap ? (size_t)(gap - start) + 4 : available;
    if (is_no_header(start, header_bytes))
        return FRAME_BROKEN;
    if (!gap)
        return available >= MAX_HEADER_BYTES ? FRAME_BROKEN : FRAME_INCOMPLETE;
    char header[MAX_HEADER_BYTES] = "";
    size_t length = 0;
    memcpy(header, start, header_bytes - 2);
    if (strlen(header) != header_bytes - 2 || !find_length(header, reader->limit, &length))
        return FRAME_BROKEN;
    if (available - header_bytes < length)
        return FRAME_INCOMPLETE;
    *message = json_loadb(start + header_bytes, length, JSON_DECODE_ANY, NULL);
    reader->start += header_bytes + length;
    if (reader->start == reader->end && reader->capacity > KEPT_BUFFER_BYTES)
        frame_reader_free(reader);
    return FRAME_READY;
}

void frame_reader_free(frame_reader *reader)
{
    free(reader->bytes);
    *reader = (frame_reader){.limit = reader->limit};
}

char *frame_encode(const json_t *message, size_t *size)
{
    char *body = json_dumps(message, JSON_COMPACT);
    char *frame = NULL;
    int length = body ? asprintf(&frame, "Content-Length: %zu\r\n\r\n%s", strlen(body), body) : -1;
    free(body);
    *size = length < 0 ? 0 : (size_t)length;
    return length < 0 ? NULL : frame;
}

bool frame_send(int descriptor, json_t *message)
{
    size_t size = 0;
    char *frame = frame_encode(message, &size);
    json_decref(message);
    size_t sent = 0;
    while (frame && sent < size) {
        ssize_t written = write(descriptor, frame + sent, size - sent);
        if (written < 0 && errno != EINTR)
            break;
        sent += written > 0 ? (size_t)written : 0;
    }
    free(frame);
    return size && sent == size;
}

json_t *frame_receive(int descriptor, frame_reader *reader)
{
    for (;;) {
        json_t *message = NULL;
        errno = 0;
        if (frame_next(reader, &message) != FRAME_INCOMPLETE)
            return message;
        char block[1 << 16];
        ssize_t got = read(descriptor, block, sizeof block);
        if (got <= 0 || !frame_feed(reader, block, (size_t)got))
            return NULL;
    }
}
