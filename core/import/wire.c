/* protobuf-c recurses without limit, cuts strings at a NUL, and gives no reason when it fails. So a
 * walk over the wire format goes first, guided by the same descriptors. */
#include "import/wire.h"

#include <string.h>

#include "ir/ir.h"

/* A subgraph is three messages deep: graph, node, attribute. */
enum { MAX_DEPTH = 3 * MAX_NESTING + 8 };
enum { MAX_MESSAGES = 4 * MAX_NODES };

static const char *const TRUNCATED = "it ends in the middle of a field";

typedef struct {
    const uint8_t *at;
    size_t messages;
    bool past_limit;
} walker;

static bool read_varint(walker *w, const uint8_t *end, uint64_t *number)
{
    *number = 0;
    for (int shift = 0; shift < 70 && w->at < end; shift += 7) {
        *number |= (uint64_t)(*w->at & 0x7f) << shift;
        if (!(*w->at++ & 0x80))
            return true;
    }
    return false;
}

static const char *walk_message(walker *w, const uint8_t *end,
                                const ProtobufCMessageDescriptor *type, int depth);

static const char *walk_field(walker *w, const uint8_t *end, const ProtobufCFieldDescriptor *field,
                              uint64_t wire_type, int depth)
{
    uint64_t length = wire_type == PROTOBUF_C_WIRE_TYPE_64BIT ? 8 : 4;
    bool delimited = wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    if (wire_type == PROTOBUF_C_WIRE_TYPE_VARINT)
        return read_varint(w, end, &length) ? NULL : TRUNCATED;
    if (!delimited && wire_type != PROTOBUF_C_WIRE_TYPE_64BIT &&
        wire_type != PROTOBUF_C_WIRE_TYPE_32BIT)
        return "a field has no valid type";
    if ((delimited && !read_varint(w, end, &length)) || length > (uint64_t)(end - w->at))
        return TRUNCATED;
    if (field && delimited && field->type == PROTOBUF_C_TYPE_MESSAGE)
        return walk_message(w, w->at + length, field->descriptor, depth + 1);
    if (field && delimited && field->type == PROTOBUF_C_TYPE_STRING && memchr(w->at, 0, length))
        return "a name contains a NUL byte";
    w->at += length;
    return NULL;
}

static const char *walk_message(walker *w, const uint8_t *end,
                                const ProtobufCMessageDescriptor *type, int depth)
{
    w->past_limit = depth > MAX_DEPTH || ++w->messages > MAX_MESSAGES;
    if (w->past_limit)
        return depth > MAX_DEPTH ? "its subgraphs nest more than 32 deep"
                                 : "it has more than 16 million parts";
    while (w->at < end) {
        uint64_t tag = 0;
        if (!read_varint(w, end, &tag))
            return TRUNCATED;
        if (tag >> 3 == 0 || tag >> 32)
            return "a field has no valid number";
        const char *wrong =
            walk_field(w, end, protobuf_c_message_descriptor_get_field(type, (unsigned)(tag >> 3)),
                       tag & 7, depth);
        if (wrong)
            return wrong;
    }
    return NULL;
}

void *wire_unpack(onncc_job *job, const ProtobufCMessageDescriptor *type, const blob *file,
                  const char *path)
{
    const uint8_t *start = file->data;
    walker w = {.at = start};
    const char *wrong = walk_message(&w, start + file->size, type, 0);
    if (wrong && w.past_limit)
        return FAIL_NULL(job, MODEL_LIMIT, NULL, "%s is refused: %s", path, wrong);
    if (wrong)
        return FAIL_NULL(job, FILE_DAMAGED, NULL, "%s is truncated or damaged: at byte %td, %s",
                         path, w.at - start, wrong);
    void *message = protobuf_c_message_unpack(type, NULL, file->size, start);
    if (!message)
        onncc_report(job, FILE_DAMAGED, NULL,
                     "%s is damaged: its fields are not those of an ONNX %s", path,
                     type->short_name);
    return message;
}
