/* Writes a loadable as a FlatBuffer, front to back: references may only point forward, so each
 * table is written with holes, which are filled in as its children follow it. */
#include <string.h>

#include "dla_loadable.h"

enum { MAX_FIELDS = 17, REFERENCE = 4, VERSION_BYTES = 3, BLOB_ALIGNMENT = 64 };

typedef struct {
    uint8_t *file; /* NULL while measuring */
    size_t end;
} writer;

typedef struct {
    size_t bytes;
    uint64_t value;
} field;

/* Where a table and its fields went. */
typedef struct {
    size_t start, fields[MAX_FIELDS];
} table;

static void put(writer *w, size_t at, uint64_t value, size_t bytes)
{
    for (size_t i = 0; w->file && i < bytes; i++)
        w->file[at + i] = (uint8_t)(value >> 8 * i);
}

static size_t reserve(writer *w, size_t bytes, size_t alignment)
{
    size_t at = (w->end + alignment - 1) / alignment * alignment;
    w->end = at + bytes;
    return at;
}

static void refer(writer *w, size_t hole, size_t target)
{
    put(w, hole, target - hole, REFERENCE);
}

static table write_table(writer *w, size_t hole, const field *fields, size_t count)
{
    size_t vtable_bytes = 4 + 2 * count, vtable = reserve(w, vtable_bytes, 2);
    table t = {.start = reserve(w, 4, 4)};
    refer(w, hole, t.start);
    put(w, t.start, t.start - vtable, 4);
    for (size_t i = 0; i < count; i++) {
        size_t bytes = fields[i].bytes;
        t.fields[i] = reserve(w, bytes, bytes == VERSION_BYTES ? 1 : bytes);
        put(w, t.fields[i], fields[i].value, bytes);
        put(w, vtable + 4 + 2 * i, t.fields[i] - t.start, 2);
    }
    put(w, vtable, vtable_bytes, 2);
    put(w, vtable + 2, w->end - t.start, 2);
    return t;
}

#define TABLE(w, hole, ...)                            \
    write_table(w, hole, (const field[]){__VA_ARGS__}, \
                sizeof((const field[]){__VA_ARGS__}) / sizeof(field))

/* Returns where the elements go. Their count stands just before them. */
static size_t start_vector(writer *w, size_t hole, size_t count, size_t element_bytes,
                           size_t alignment)
{
    w->end += 4;
    size_t at = reserve(w, count * element_bytes, alignment);
    put(w, at - 4, count, 4);
    refer(w, hole, at - 4);
    return at;
}

static size_t start_references(writer *w, size_t hole, size_t count)
{
    return start_vector(w, hole, count, REFERENCE, 4);
}

static void write_bytes(writer *w, size_t hole, const void *data, size_t count, size_t alignment)
{
    size_t at = start_vector(w, hole, count, 1, alignment);
    if (w->file && count > 0)
        memcpy(w->file + at, data, count);
}

static void write_string(writer *w, size_t hole, const char *text)
{
    write_bytes(w, hole, text, text ? strlen(text) : 0, 4);
    w->end++;
}

static void write_ids(writer *w, size_t hole, const uint16_t *ids, size_t count)
{
    size_t at = start_vector(w, hole, count, 2, 4);
    for (size_t i = 0; i < count; i++)
        put(w, at + 2 * i, ids[i], 2);
}

static field version(uint64_t major, uint64_t minor, uint64_t patch)
{
    return (field){VERSION_BYTES, major | minor << 8 | patch << 16};
}

static void write_task(writer *w, size_t hole, const dla_loadable *loadable, size_t id)
{
    const dla_task *task = &loadable->tasks[id];
    const uint16_t any_instance = UINT16_MAX;
    table t = TABLE(w, hole, {2, id}, {4, task->interface}, {2, any_instance}, {REFERENCE, 0},
                    {REFERENCE, 0}, {REFERENCE, 0});
    write_ids(w, t.fields[3], task->addresses, task->address_count);
    write_ids(w, t.fields[4], NULL, 0);
    write_ids(w, t.fields[5], NULL, 0);
}

static void write_memory(writer *w, size_t hole, const dla_loadable *loadable, size_t id)
{
    const dla_memory *memory = &loadable->memories[id];
    table t = TABLE(w, hole, {2, id}, {1, memory->domain}, {2, memory->flags}, {8, memory->size},
                    {4, memory->alignment}, {REFERENCE, 0}, {REFERENCE, 0}, {2, memory->bind_id},
                    {2, memory->tensor});
    size_t names = start_references(w, t.fields[5], memory->content_count);
    size_t offsets = start_vector(w, t.fields[6], memory->content_count, 8, 8);
    for (size_t i = 0; i < memory->content_count; i++) {
        write_string(w, names + REFERENCE * i, memory->contents[i]);
        put(w, offsets + 8 * i, memory->offsets[i], 8);
    }
}

static void write_address(writer *w, size_t hole, const dla_loadable *loadable, size_t id)
{
    const dla_address *address = &loadable->addresses[id];
    TABLE(w, hole, {2, id}, {2, address->memory}, {8, address->offset}, {8, address->size});
}

static void write_blob(writer *w, size_t hole, const dla_loadable *loadable, size_t id)
{
    const dla_blob *blob = &loadable->blobs[id];
    table t = TABLE(w, hole, {REFERENCE, 0}, {8, blob->size}, {4, blob->interface}, {4, blob->role},
                    version(blob->version[0], blob->version[1], blob->version[2]), {REFERENCE, 0});
    write_string(w, t.fields[0], blob->name);
    write_bytes(w, t.fields[5], blob->data, blob->size, BLOB_ALIGNMENT);
}

static void write_tensor(writer *w, size_t hole, const dla_loadable *loadable, size_t id)
{
    const dla_tensor *tensor = &loadable->tensors[id];
    table t =
        TABLE(w, hole, {REFERENCE, 0}, {2, id}, {2, tensor->memory}, {8, tensor->size},
              {8, tensor->offset}, {1, tensor->format}, {1, tensor->type}, {1, tensor->category},
              {1, tensor->pixel_format}, {1, 0}, {4, (uint32_t)tensor->batch},
              {4, (uint32_t)tensor->channels}, {4, (uint32_t)tensor->height},
              {4, (uint32_t)tensor->width}, {4, tensor->element_stride}, {4, tensor->line_stride},
              {4, tensor->surface_stride});
    write_string(w, t.fields[0], tensor->name);
}

static void write_submit(writer *w, size_t hole, const dla_loadable *loadable, size_t id)
{
    const dla_submit *submit = &loadable->submits[id];
    table t = TABLE(w, hole, {2, id}, {REFERENCE, 0});
    write_ids(w, t.fields[1], submit->tasks, submit->task_count);
}

static void write_list(writer *w, size_t hole, const dla_loadable *loadable, size_t count,
                       void (*write_entry)(writer *, size_t, const dla_loadable *, size_t))
{
    size_t entries = start_references(w, hole, count);
    for (size_t id = 0; id < count; id++)
        write_entry(w, entries + REFERENCE * id, loadable, id);
}

size_t dla_loadable_write(const dla_loadable *loadable, uint8_t *file)
{
    writer w = {.file = file, .end = REFERENCE};
    const field list = {REFERENCE, 0};
    table root = TABLE(&w, 0, version(0, 7, 0), list, list, list, list, list, list, list, list);
    write_list(&w, root.fields[1], loadable, loadable->task_count, write_task);
    write_list(&w, root.fields[2], loadable, loadable->memory_count, write_memory);
    write_list(&w, root.fields[3], loadable, loadable->address_count, write_address);
    /* NVIDIA's runtime reads the lists of events and relocations without a test for absence. */
    start_references(&w, root.fields[4], 0);
    start_references(&w, root.fields[7], 0);
    write_list(&w, root.fields[6], loadable, loadable->tensor_count, write_tensor);
    write_list(&w, root.fields[8], loadable, loadable->submit_count, write_submit);
    write_list(&w, root.fields[5], loadable, loadable->blob_count, write_blob);
    return w.end;
}
