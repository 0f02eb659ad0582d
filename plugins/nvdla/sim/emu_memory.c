/* The loadable's memories. Only the part that ops touch gets bytes, and it starts poisoned unless
 * the loadable or the caller fills it. */
#include "emu_parts.h"

enum { POISON = 0x7f }; /* two are a NaN, and one is the largest int8 */

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const dla_blob *const *)a)->name, (*(const dla_blob *const *)b)->name);
}

const dla_blob *emu_blob(const emu_machine *m, const char *name)
{
    const dla_blob *wanted = &(dla_blob){.name = name};
    const dla_blob **found =
        bsearch(&wanted, m->blobs_by_name, m->loadable.blob_count, sizeof wanted, by_name);
    return found ? *found : NULL;
}

static size_t content_count(const emu_memory *memory)
{
    return memory->entry->flags & DLA_FILLED ? memory->entry->content_count : 0;
}

static bool check_contents(emu_machine *m, emu_memory *memory, uint64_t *filled)
{
    for (size_t i = 0; i < content_count(memory); i++) {
        const dla_blob *blob = emu_blob(m, memory->entry->contents[i]);
        uint64_t start = memory->entry->offsets[i];
        if (!blob || start > memory->size || blob->size > memory->size - start)
            return EMU_FAIL(m, EMU_DAMAGED, "blob %zu of memory %td %s", i, memory - m->memories,
                            blob ? "does not fit in it" : "is missing");
        memory->is_reloaded |= strstr(blob->name, "dep_graph") != NULL;
        *filled += blob->size;
    }
    return EMU_NEED(*filled <= EMU_MAX_BYTES, m, EMU_TOO_LARGE, "its constants exceed 2 GiB");
}

/* A loadable does not name its hardware, but a packed feature tensor shows the atom. */
static bool check_atom(emu_machine *m, const dla_tensor *tensor)
{
    int64_t atom = 0;
    if (tensor->pixel_format == DLA_FEATURE_X8)
        atom = 8;
    else if (tensor->pixel_format == DLA_FEATURE && tensor->width > 0 &&
             tensor->line_stride % tensor->width == 0)
        atom = tensor->line_stride / tensor->width;
    return EMU_NEED((atom != 8 && atom != 32) || atom == m->config->atom, m, EMU_WRONG_CONFIG,
                    "its tensors have atoms of %" PRId64 " bytes, and %s has atoms of %" PRId32,
                    atom, m->config->name, m->config->atom);
}

static bool bind(emu_machine *m, int flag, emu_port **ports, size_t *count)
{
    const dla_loadable *all = &m->loadable;
    for (size_t i = 0; i < all->memory_count; i++)
        *count += (all->memories[i].flags & flag) != 0;
    if (!(*ports = emu_keep(m, *count, sizeof **ports)))
        return false;
    for (size_t i = 0; i < all->memory_count; i++) {
        const dla_memory *entry = &all->memories[i];
        if (!(entry->flags & flag))
            continue;
        if (entry->bind_id >= *count || (*ports)[entry->bind_id].memory)
            return EMU_FAIL(m, EMU_DAMAGED, "the bind ids of its %s have a gap or a repeat",
                            flag == DLA_INPUT ? "inputs" : "outputs");
        if (entry->tensor >= all->tensor_count)
            return EMU_FAIL(m, EMU_DAMAGED, "memory %zu has no tensor descriptor", i);
        const dla_tensor *tensor = &all->tensors[entry->tensor];
        if (tensor->size == 0 || tensor->size > entry->size)
            return EMU_FAIL(m, EMU_DAMAGED,
                            "memory %zu has %" PRIu64 " bytes, and its tensor %" PRIu64, i,
                            entry->size, tensor->size);
        m->memories[i].size = m->memories[i].used = tensor->size;
        (*ports)[entry->bind_id] = (emu_port){tensor, &m->memories[i]};
        if (!check_atom(m, tensor))
            return false;
    }
    return true;
}

bool emu_list_memories(emu_machine *m)
{
    const dla_loadable *all = &m->loadable;
    m->memories = emu_keep(m, all->memory_count, sizeof *m->memories);
    m->blobs_by_name = emu_keep(m, all->blob_count, sizeof *m->blobs_by_name);
    if (!m->memories || !m->blobs_by_name)
        return false;
    for (size_t i = 0; i < all->blob_count; i++)
        m->blobs_by_name[i] = &all->blobs[i];
    qsort(m->blobs_by_name, all->blob_count, sizeof *m->blobs_by_name, by_name);
    uint64_t filled = 0;
    for (size_t i = 0; i < all->memory_count; i++) {
        m->memories[i] = (emu_memory){.entry = &all->memories[i], .size = all->memories[i].size};
        if (all->memories[i].size > UINT32_MAX)
            return EMU_FAIL(m, EMU_DAMAGED, "memory %zu claims %" PRIu64 " bytes", i,
                            all->memories[i].size);
        if (!check_contents(m, &m->memories[i], &filled))
            return false;
    }
    return bind(m, DLA_INPUT, &m->inputs, &m->input_count) &&
           bind(m, DLA_OUTPUT, &m->outputs, &m->output_count);
}

void emu_copy_contents(const emu_machine *m, const emu_memory *memory, uint64_t start,
                       uint64_t size, uint8_t *to)
{
    for (size_t i = 0; i < content_count(memory); i++) {
        const dla_blob *blob = emu_blob(m, memory->entry->contents[i]);
        uint64_t at = memory->entry->offsets[i];
        uint64_t from = at > start ? at : start;
        uint64_t end = at + blob->size < start + size ? at + blob->size : start + size;
        if (from < end)
            memcpy(to + (from - start), blob->data + (from - at), end - from);
    }
}

bool emu_locate(emu_machine *m, emu_access *access, int32_t position)
{
    const dla_task *task = m->at_task->entry;
    if (position < 0 || (size_t)position >= task->address_count)
        return EMU_FAIL(m, EMU_OUT_OF_BOUNDS, "its %s is at address %" PRId32 " of a list of %zu",
                        access->name, position, task->address_count);
    const dla_address *address = &m->loadable.addresses[task->addresses[position]];
    emu_memory *memory = access->memory = &m->memories[address->memory];
    if (!(memory->entry->flags & (DLA_ALLOCATED | DLA_INPUT | DLA_OUTPUT)))
        return EMU_FAIL(m, EMU_OUT_OF_BOUNDS, "its %s is in memory %d, which is not allocated",
                        access->name, address->memory);
    access->start += address->offset < UINT32_MAX ? address->offset : UINT32_MAX;
    uint64_t end = emu_access_end(access);
    if (end > memory->size)
        return EMU_FAIL(m, EMU_OUT_OF_BOUNDS,
                        "its %s would end at byte %" PRIu64 " of memory %d, which has %" PRIu64,
                        access->name, end, address->memory, memory->size);
    if (end > memory->used)
        memory->used = end;
    if (access->writes && end > memory->written)
        memory->written = end;
    return true;
}

static bool fill(emu_machine *m, emu_memory *memory)
{
    int flags = memory->entry->flags;
    if (!(flags & (DLA_FILLED | DLA_INPUT | DLA_OUTPUT)))
        m->scratch_bytes += memory->size;
    if (m->is_dry)
        return true;
    size_t size = (size_t)dla_round_up((int64_t)memory->used, EMU_WIDEST_ATOM);
    if (!(memory->bytes = emu_keep(m, size, 1)))
        return false;
    if (!(flags & (DLA_FILLED | DLA_INPUT)))
        memset(memory->bytes, POISON, size);
    emu_copy_contents(m, memory, 0, size, memory->bytes);
    return true;
}

/* The CPU leaves spare lanes alone, and NVIDIA's own loadables count on fresh memory's zeros. */
static bool prepare_write(emu_machine *m, const emu_task *task, const emu_op *op,
                          const emu_access *access)
{
    if (access->start < access->memory->described) {
        m->at_task = task;
        m->at_op = op;
        return EMU_FAIL(m, EMU_OUT_OF_BOUNDS, "its %s overwrites the descriptors in memory %td",
                        access->name, access->memory - m->memories);
    }
    if (op->engine != EMU_CPU || m->is_dry || access->memory->entry->flags & DLA_FILLED)
        return true;
    size_t bytes = (size_t)dla_round_up((int64_t)access->row_bytes, m->config->atom);
    for (uint32_t s = 0; s < access->surfaces; s++)
        for (uint32_t y = 0; y < access->rows; y++) {
            uint8_t *row = emu_row(access, s, y);
            size_t room = (size_t)(access->memory->bytes + access->memory->used - row);
            memset(row, 0, bytes < room ? bytes : room);
        }
    return true;
}

bool emu_fill_memories(emu_machine *m)
{
    uint64_t total = 0;
    for (size_t i = 0; i < m->loadable.memory_count; i++)
        total += m->memories[i].used;
    if (total > EMU_MAX_BYTES)
        return EMU_FAIL(m, EMU_TOO_LARGE, "it needs %" PRIu64 " bytes, and the limit is 2 GiB",
                        total);
    for (size_t i = 0; i < m->loadable.memory_count; i++)
        if (m->memories[i].used > 0 && !fill(m, &m->memories[i]))
            return false;
    for (const emu_task *task = m->tasks; task < m->tasks + m->task_count; task++)
        for (int32_t i = 0; i < task->op_count; i++) {
            const emu_op *op = &task->ops[i];
            for (const emu_access *a = op->accesses; a < op->accesses + op->access_count; a++)
                if (a->memory && a->writes && !prepare_write(m, task, op, a))
                    return false;
        }
    return true;
}
