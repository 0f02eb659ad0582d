/* Reads the FlatBuffer, trusting nothing in it. A read outside the file sets the error and gives
 * zero, so that only the loops need to look for failure. */
#include "emu_parts.h"

enum { MAX_ENTRIES = 1 << 16, MAX_NAME = 4096 };

typedef struct {
    emu_machine *m;
    const uint8_t *file;
    uint64_t size;
    uint64_t elements; /* of lists so far. Tables may share one, and so outgrow the file. */
} reader;

typedef struct {
    uint64_t start;
    size_t count;
} vector;

static bool is_fine(const reader *r)
{
    return r->m->error.fault == EMU_FINE;
}

static bool holds(reader *r, uint64_t start, uint64_t bytes)
{
    return EMU_NEED(start <= r->size && bytes <= r->size - start, r->m, EMU_DAMAGED,
                    "it refers beyond its %" PRIu64 " bytes, so it is cut short or is no loadable",
                    r->size);
}

static uint64_t number(reader *r, uint64_t at, size_t bytes)
{
    uint64_t value = 0;
    if (holds(r, at, bytes))
        for (size_t i = 0; i < bytes; i++)
            value |= (uint64_t)r->file[at + i] << 8 * i;
    return value;
}

static uint64_t follow(reader *r, uint64_t at)
{
    return at + number(r, at, 4);
}

/* Zero for a field that was left out. */
static uint64_t find(reader *r, uint64_t table, uint64_t slot)
{
    uint64_t vtable = table - (uint64_t)(int64_t)(int32_t)number(r, table, 4);
    uint64_t entry = 4 + 2 * slot;
    uint64_t offset = entry + 2 <= number(r, vtable, 2) ? number(r, vtable + entry, 2) : 0;
    return offset ? table + offset : 0;
}

static uint64_t scalar(reader *r, uint64_t table, uint64_t slot, size_t bytes)
{
    uint64_t at = find(r, table, slot);
    return at ? number(r, at, bytes) : 0;
}

static vector vector_at(reader *r, uint64_t reference, size_t element_bytes)
{
    uint64_t at = follow(r, reference), count = number(r, at, 4);
    return holds(r, at + 4, count * element_bytes) ? (vector){at + 4, count} : (vector){0, 0};
}

static vector list(reader *r, uint64_t table, uint64_t slot, size_t element_bytes)
{
    uint64_t at = find(r, table, slot);
    vector v = at ? vector_at(r, at, element_bytes) : (vector){0, 0};
    r->elements += element_bytes > 1 ? v.count : 0;
    return EMU_NEED(r->elements <= r->size, r->m, EMU_DAMAGED, "its lists overlap")
               ? v
               : (vector){0, 0};
}

static const char *string_at(reader *r, uint64_t reference)
{
    if (!reference)
        return "";
    vector v = vector_at(r, reference, 1);
    bool ends = is_fine(r) && v.count <= MAX_NAME && number(r, v.start + v.count, 1) == 0;
    return EMU_NEED(ends, r->m, EMU_DAMAGED, "a name has no end") ? (const char *)r->file + v.start
                                                                  : "";
}

static void check_id(reader *r, const char *kind, uint64_t id, size_t count)
{
    if (id >= count)
        emu_report(r->m, EMU_DAMAGED, "it refers to %s %" PRIu64 ", and has only %zu", kind, id,
                   count);
}

static const uint16_t *ids(reader *r, vector v, const char *kind, size_t limit)
{
    uint16_t *copy = emu_keep(r->m, v.count, sizeof *copy);
    for (size_t i = 0; copy && i < v.count; i++) {
        copy[i] = (uint16_t)number(r, v.start + 2 * i, 2);
        check_id(r, kind, copy[i], limit);
    }
    return copy;
}

static void read_task(reader *r, uint64_t table, void *entry)
{
    vector addresses = list(r, table, 3, 2);
    *(dla_task *)entry = (dla_task){(uint32_t)scalar(r, table, 1, 4), addresses.count,
                                    ids(r, addresses, "address", r->m->loadable.address_count)};
}

static void read_memory(reader *r, uint64_t table, void *entry)
{
    vector contents = list(r, table, 5, 4), offsets = list(r, table, 6, 8);
    const char **names = emu_keep(r->m, contents.count, sizeof *names);
    uint64_t *starts = emu_keep(r->m, contents.count, sizeof *starts);
    if (offsets.count < contents.count)
        emu_report(r->m, EMU_DAMAGED, "a memory has more blobs than offsets");
    for (size_t i = 0; names && starts && is_fine(r) && i < contents.count; i++) {
        names[i] = string_at(r, contents.start + 4 * i);
        starts[i] = number(r, offsets.start + 8 * i, 8);
    }
    *(dla_memory *)entry = (dla_memory){.domain = (uint8_t)scalar(r, table, 1, 1),
                                        .flags = (uint16_t)scalar(r, table, 2, 2),
                                        .size = scalar(r, table, 3, 8),
                                        .alignment = (uint32_t)scalar(r, table, 4, 4),
                                        .content_count = contents.count,
                                        .contents = names,
                                        .offsets = starts,
                                        .bind_id = (uint16_t)scalar(r, table, 7, 2),
                                        .tensor = (uint16_t)scalar(r, table, 8, 2)};
}

static void read_address(reader *r, uint64_t table, void *entry)
{
    dla_address *address = entry;
    *address = (dla_address){(uint16_t)scalar(r, table, 1, 2), scalar(r, table, 2, 8),
                             scalar(r, table, 3, 8)};
    check_id(r, "memory", address->memory, r->m->loadable.memory_count);
}

static void read_blob(reader *r, uint64_t table, void *entry)
{
    uint64_t size = scalar(r, table, 1, 8), version = scalar(r, table, 4, 3);
    vector data = list(r, table, 5, 1);
    if (size > data.count)
        emu_report(r->m, EMU_DAMAGED, "a blob of %" PRIu64 " bytes holds only %zu", size,
                   data.count);
    *(dla_blob *)entry =
        (dla_blob){.name = string_at(r, find(r, table, 0)),
                   .interface = (uint32_t)scalar(r, table, 2, 4),
                   .role = (uint32_t)scalar(r, table, 3, 4),
                   .version = {(uint8_t)version, (uint8_t)(version >> 8), (uint8_t)(version >> 16)},
                   .size = (size_t)size,
                   .data = r->file + data.start};
}

static void read_tensor(reader *r, uint64_t table, void *entry)
{
    *(dla_tensor *)entry = (dla_tensor){.name = string_at(r, find(r, table, 0)),
                                        .memory = (uint16_t)scalar(r, table, 2, 2),
                                        .size = scalar(r, table, 3, 8),
                                        .offset = scalar(r, table, 4, 8),
                                        .format = (uint8_t)scalar(r, table, 5, 1),
                                        .type = (uint8_t)scalar(r, table, 6, 1),
                                        .category = (uint8_t)scalar(r, table, 7, 1),
                                        .pixel_format = (uint8_t)scalar(r, table, 8, 1),
                                        .batch = (int32_t)scalar(r, table, 10, 4),
                                        .channels = (int32_t)scalar(r, table, 11, 4),
                                        .height = (int32_t)scalar(r, table, 12, 4),
                                        .width = (int32_t)scalar(r, table, 13, 4),
                                        .element_stride = (uint32_t)scalar(r, table, 14, 4),
                                        .line_stride = (uint32_t)scalar(r, table, 15, 4),
                                        .surface_stride = (uint32_t)scalar(r, table, 16, 4)};
}

static void read_submit(reader *r, uint64_t table, void *entry)
{
    vector tasks = list(r, table, 1, 2);
    *(dla_submit *)entry =
        (dla_submit){tasks.count, ids(r, tasks, "task", r->m->loadable.task_count)};
}

typedef struct {
    const char *name;
    uint64_t slot;
    size_t entry_bytes;
    void (*read)(reader *r, uint64_t table, void *entry);
    bool starts_with_id;
} list_kind;

static const void *read_list(reader *r, uint64_t root, list_kind kind, size_t *count)
{
    if (!find(r, root, kind.slot))
        emu_report(r->m, EMU_DAMAGED, "it has no %s list, so it may be no loadable", kind.name);
    vector tables = list(r, root, kind.slot, 4);
    if (tables.count > MAX_ENTRIES)
        emu_report(r->m, EMU_DAMAGED, "its %s list has %zu entries", kind.name, tables.count);
    *count = is_fine(r) ? tables.count : 0;
    uint8_t *entries = emu_keep(r->m, *count, kind.entry_bytes);
    for (size_t i = 0; entries && is_fine(r) && i < *count; i++) {
        uint64_t table = follow(r, tables.start + 4 * i);
        kind.read(r, table, entries + i * kind.entry_bytes);
        if (kind.starts_with_id && scalar(r, table, 0, 2) != i)
            emu_report(r->m, EMU_DAMAGED, "%s %zu has another id", kind.name, i);
    }
    return entries;
}

#define READ_LIST(kind, slot, starts_with_id)                                                      \
    read_list(&r, root, (list_kind){#kind, slot, sizeof(dla_##kind), read_##kind, starts_with_id}, \
              &all->kind##_count)

bool emu_read_file(emu_machine *m, const uint8_t *file, size_t bytes)
{
    if (bytes == 0)
        return EMU_FAIL(m, EMU_DAMAGED, "the file is empty");
    reader r = {m, file, bytes, 0};
    dla_loadable *all = &m->loadable;
    uint64_t root = follow(&r, 0);
    all->memories = READ_LIST(memory, 2, true);
    all->addresses = READ_LIST(address, 3, true);
    all->tasks = READ_LIST(task, 1, true);
    all->submits = READ_LIST(submit, 8, false);
    all->blobs = READ_LIST(blob, 5, false);
    all->tensors = READ_LIST(tensor, 6, false);
    /* Events and relocations have no effect, but a file that ends within them is cut short. */
    list(&r, root, 4, 4);
    list(&r, root, 7, 4);
    return is_fine(&r);
}
