/* Changes, repeats or drops one field of a protobuf message, and corrects the lengths around it. It
 * needs no schema: bytes that parse as a message are taken for one. */
#include <string.h>

#include "fuzz.h"

enum { VARINT = 0, FIXED_64 = 1, DELIMITED = 2, FIXED_32 = 5 };
enum { MAX_FIELDS = 2048, MAX_VARINT_BYTES = 10, MAX_DEPTH = 24, MAX_LIKES = 16, NO_PARENT = -1 };

typedef struct {
    size_t start, head, body, end; /* of the tag, of the length, and of what they describe */
    uint64_t tag;
    int parent;
} field;

typedef struct {
    uint8_t *data;
    size_t size, room;
    field fields[MAX_FIELDS];
    int count;
} message;

static bool read_varint(const message *m, size_t *at, size_t end, uint64_t *number)
{
    *number = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        *number |= (uint64_t)(m->data[*at] & 0x7f) << shift;
        if (!(m->data[(*at)++] & 0x80))
            return true;
    }
    return false;
}

static onncc_bytes write_varint(uint64_t number, uint8_t bytes[MAX_VARINT_BYTES])
{
    size_t count = 0;
    for (; number > 0x7f; number >>= 7)
        bytes[count++] = (uint8_t)(number | 0x80);
    bytes[count++] = (uint8_t)number;
    return (onncc_bytes){bytes, count};
}

static bool read_field(const message *m, size_t at, size_t end, field *f)
{
    f->start = at;
    if (!read_varint(m, &at, end, &f->tag) || f->tag < 8)
        return false;
    f->head = f->body = at;
    uint64_t type = f->tag & 7;
    uint64_t length = type == FIXED_64 ? 8 : 4;
    if (type == VARINT || type == DELIMITED ? !read_varint(m, &at, end, &length)
                                            : type != FIXED_64 && type != FIXED_32)
        return false;
    f->body = type == VARINT ? f->body : at;
    length = type == VARINT ? 0 : length;
    f->end = at + length;
    return length <= end - at;
}

/* Lists nothing unless all of the bytes are fields. */
static void list_fields(message *m, size_t at, size_t end, int parent, int depth)
{
    int first = m->count;
    while (at < end && m->count < MAX_FIELDS && depth < MAX_DEPTH) {
        field *f = &m->fields[m->count++];
        if (!read_field(m, at, end, f)) {
            m->count = first;
            return;
        }
        f->parent = parent;
        at = f->end;
        if ((f->tag & 7) == DELIMITED)
            list_fields(m, f->body, f->end, m->count - 1, depth + 1);
    }
}

/* Replaces bytes that lie within the body of the field `within`. */
static size_t edit(message *m, int within, size_t start, size_t end, onncc_bytes with)
{
    size_t size = replace_bytes(m->data, m->size, m->room, start, end - start, with);
    for (; within != NO_PARENT; within = m->fields[within].parent) {
        const field *f = &m->fields[within];
        uint8_t bytes[MAX_VARINT_BYTES];
        size = replace_bytes(m->data, size, m->room, f->head, f->body - f->head,
                             write_varint(f->end - f->body + size - m->size, bytes));
    }
    return size;
}

static onncc_bytes bytes_of(const message *m, size_t start, size_t end)
{
    return (onncc_bytes){m->data + start, end - start};
}

static void list_anew(message *m, size_t size)
{
    m->size = size;
    m->count = 0;
    list_fields(m, 0, size, NO_PARENT, 0);
}

/* Perhaps its likes too, so that shapes and types still agree. Later ones go first, and keep the
 * earlier ones in their places. */
static size_t change_varint(message *m, int index, uint64_t number, bool with_likes)
{
    uint8_t old[MAX_VARINT_BYTES];
    uint8_t new[MAX_VARINT_BYTES];
    const field chosen = m->fields[index];
    size_t length = chosen.end - chosen.body;
    memcpy(old, m->data + chosen.body, length);
    for (int i = m->count - 1, left = MAX_LIKES; i >= 0 && i < m->count && left; i--) {
        const field *f = &m->fields[i];
        if (i != index && !(with_likes && f->tag == chosen.tag && f->end - f->body == length &&
                            memcmp(m->data + f->body, old, length) == 0))
            continue;
        list_anew(m, edit(m, f->parent, f->body, f->end, write_varint(number, new)));
        left--;
    }
    return m->size;
}

static size_t change_value(message *m, int index, uint64_t *seed)
{
    const field *f = &m->fields[index];
    int64_t number = awkward_number(seed);
    float real = (float)number;
    size_t length = f->end - f->body;
    if ((f->tag & 7) == VARINT)
        return change_varint(m, index, (uint64_t)number, random_below(seed, 2));
    /* Raw data is mostly of i64 or f32. */
    size_t width = length % sizeof number ? sizeof real : sizeof number;
    if (length && length % width == 0 && random_below(seed, 4)) {
        memcpy(m->data + f->body + width * random_below(seed, length / width),
               width == sizeof real ? (void *)&real : &number, width);
        return m->size;
    }
    const field *other = f;
    for (int i = 0; i < m->count && (other == f || other->tag != f->tag); i++)
        other = &m->fields[random_below(seed, (size_t)m->count)];
    return other->tag == f->tag
               ? edit(m, f->parent, f->start, f->end, bytes_of(m, other->start, other->end))
               : m->size;
}

size_t mutate_protobuf(uint8_t *data, size_t size, size_t room, uint64_t *seed)
{
    static message m;
    m.data = data;
    m.room = room;
    list_anew(&m, size);
    if (!m.count)
        return size;
    int index = (int)random_below(seed, (size_t)m.count);
    for (int i = 0; i < 2 && (m.fields[index].tag & 7) != VARINT; i++)
        index = (int)random_below(seed, (size_t)m.count);
    const field *f = &m.fields[index];
    uint8_t tag = (uint8_t)(random_below(seed, 15) + 1) << 3 | (f->tag & 7);
    switch (random_below(seed, 10)) {
    case 0:
        return edit(&m, f->parent, f->start, f->end, bytes_of(&m, 0, 0));
    case 1:
        return edit(&m, f->parent, f->start, f->start, bytes_of(&m, f->start, f->end));
    case 2:
        return edit(&m, f->parent, f->start, f->head, (onncc_bytes){&tag, 1});
    default:
        return change_value(&m, index, seed);
    }
}
