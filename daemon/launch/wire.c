#include "daemon/launch/wire.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/descriptor.h"
#include "daemon/library.h"
#include "rpc/message.h"

enum { WIRE_PROTOCOL = 1, MAX_STRAY_LINES = 1000 };

bool wire_send(int stream, json_t *message, int payload)
{
    uint64_t size = payload < 0 ? 0 : descriptor_size(payload);
    if (payload >= 0)
        json_object_set_new(message, "payload_bytes", json_integer((json_int_t)size));
    char *text = json_dumps(message, JSON_COMPACT);
    json_decref(message);
    size_t length = text ? strlen(text) : 0;
    if (text)
        text[length] = '\n';
    bool sent = text && descriptor_write(stream, text, length + 1) &&
                (payload < 0 ||
                 (descriptor_copy(payload, stream, size) && descriptor_write(stream, "\n", 1)));
    free(text);
    return sent;
}

/* The other end sees only a stream that closes, and quotes what was printed. */
static bool cannot_keep(void)
{
    warn("cannot keep a file that was sent");
    return false;
}

static bool receive_payload(FILE *stream, int payload, uint64_t size)
{
    if (ftruncate(payload, 0) != 0 || lseek(payload, 0, SEEK_SET) != 0)
        return cannot_keep();
    char block[1 << 16];
    for (size_t count = 0; size > 0; size -= count) {
        count = size < sizeof block ? (size_t)size : sizeof block;
        if (fread(block, 1, count, stream) != count)
            return false;
        if (!descriptor_write(payload, block, count))
            return cannot_keep();
    }
    return getc(stream) == '\n';
}

json_t *wire_receive(FILE *stream, int payload)
{
    json_t *message = NULL;
    char *line = NULL;
    size_t capacity = 0;
    for (int strays = 0; !rpc_field_is(message, "jsonrpc", "2.0"); strays++) {
        json_decref(message);
        if (strays > MAX_STRAY_LINES || getline(&line, &capacity, stream) < 0 || ferror(stream)) {
            free(line);
            return NULL;
        }
        message = json_loads(line, 0, NULL);
    }
    free(line);
    const json_t *size = json_object_get(message, "payload_bytes");
    if (!size || receive_payload(stream, payload, (uint64_t)json_integer_value(size)))
        return message;
    json_decref(message);
    return NULL;
}

json_t *wire_version(const onncc_host *host)
{
    json_t *nothing = json_object();
    json_t *library = library_call(host, "version", nothing);
    json_t *version = json_pack("{ss si sO}", "version", PACKAGE_VERSION, "protocol", WIRE_PROTOCOL,
                                "build", json_object_get(library, "build"));
    json_decref(library);
    json_decref(nothing);
    return version;
}
