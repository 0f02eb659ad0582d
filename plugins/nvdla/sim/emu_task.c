/* Reads a task's descriptors, brings legacy ones to the current layout, and finds each engine's
 * order of ops and the chains that run on the fly. */
#include "emu_parts.h"

enum { CURRENT_MINOR_VERSION = 12, LEGACY_CPU_OP_BYTES = 16 };

static emu_memory *memory_at(const emu_machine *m, int32_t position, uint64_t *offset)
{
    const dla_task *task = m->at_task->entry;
    if (position < 0 || (size_t)position >= task->address_count)
        return NULL;
    const dla_address *address = &m->loadable.addresses[task->addresses[position]];
    /* The firmware reads its lists from the start of their memory, whatever the address says. */
    *offset = task->interface == DLA_FOR_CPU ? address->offset : 0;
    return &m->memories[address->memory];
}

/* The caller frees the list. */
static void *read_list(emu_machine *m, const char *name, int32_t position, size_t count,
                       size_t stride)
{
    uint64_t start = 0;
    emu_memory *memory = memory_at(m, position, &start);
    if (!memory || !(memory->entry->flags & DLA_FILLED) || start > memory->size ||
        count * stride > memory->size - start) {
        emu_report(m, EMU_DAMAGED, "its %s is missing or cut short", name);
        return NULL;
    }
    if (start == 0 && count * stride > memory->described)
        memory->described = count * stride;
    uint8_t *list = emu_allocate(m, count, stride);
    if (list)
        emu_copy_contents(m, memory, start, count * stride, list);
    return list;
}

static bool read_into(emu_machine *m, const char *name, int32_t position, size_t bytes, void *to)
{
    void *list = read_list(m, name, position, 1, bytes);
    if (!list)
        return false;
    memcpy(to, list, bytes);
    free(list);
    return true;
}

typedef enum { UNMARKED, LEGACY, CURRENT } layout;

/* Only the version of a DLA task's network descriptor marks it. */
static layout layout_of(const emu_machine *m, const dla_task *task)
{
    if (task->interface != DLA_FOR_DEVICE || task->address_count == 0)
        return UNMARKED;
    const dla_memory *memory =
        &m->loadable.memories[m->loadable.addresses[task->addresses[0]].memory];
    const dla_blob *blob = memory->content_count ? emu_blob(m, memory->contents[0]) : NULL;
    if (!blob)
        return UNMARKED;
    return blob->version[0] == 0 && blob->version[1] == CURRENT_MINOR_VERSION ? CURRENT : LEGACY;
}

/* The current layout has four more bytes, an offset, after `kept` bytes of a legacy struct. */
static void insert_offset(void *bytes, size_t size, size_t kept)
{
    uint8_t *at = (uint8_t *)bytes + kept;
    memmove(at + 4, at, size - kept - 4);
    memset(at, 0, 4);
}

static bool new_ops(emu_machine *m, emu_task *task, int32_t count)
{
    m->op_count += (size_t)count;
    if (m->op_count > EMU_MAX_OPS)
        return EMU_FAIL(m, EMU_TOO_LARGE, "the tasks have more than %d ops", EMU_MAX_OPS);
    if (!(task->ops = emu_keep(m, (size_t)count, sizeof *task->ops)))
        return false;
    task->op_count = count;
    for (int32_t i = 0; i < count; i++)
        task->ops[i] = (emu_op){.index = i, .lut = DLA_NONE};
    return true;
}

static bool check_op(emu_machine *m, emu_op *op)
{
    static bool (*const checks[])(emu_machine *, emu_op *) = {
        emu_check_bdma, emu_check_conv,  emu_check_sdp, emu_check_pdp,
        emu_check_cdp,  emu_check_rubik, emu_check_cpu};
    m->at_op = op;
    op->access_count = op->engine == DLA_BDMA ? 2 * DLA_MAX_TRANSFERS : EMU_SLOTS;
    op->accesses = emu_keep(m, (size_t)op->access_count, sizeof *op->accesses);
    return op->accesses && checks[op->engine](m, op);
}

/* Tasks for the CPU */

static void read_cpu_op(emu_op *op, const uint8_t *bytes, bool is_legacy)
{
    op->engine = EMU_CPU;
    if (!is_legacy) {
        memcpy(&op->cpu, bytes, sizeof op->cpu);
        return;
    }
    op->cpu = (dla_cpu_op){.type = bytes[0], .input_scale = 1, .output_scale = 1};
    memcpy((uint8_t *)&op->cpu + offsetof(dla_cpu_op, power), bytes + 1, 3 * sizeof(float));
    dla_cpu_buffer *buffers[] = {&op->buffers.source, &op->buffers.result};
    for (int i = 0; i < 2; i++) {
        insert_offset(buffers[i], sizeof *buffers[i], offsetof(dla_cpu_buffer, offset));
        buffers[i]->format = buffers[i]->format == 2 ? DLA_CPU_FP16 : DLA_CPU_INT16;
    }
}

/* Nothing marks the layout of a CPU task, so the DLA's tasks tell it. Without any, the size of
 * the op list does. */
static bool has_legacy_cpu_ops(emu_machine *m, const dla_cpu_network *network)
{
    for (size_t i = 0; i < m->loadable.task_count; i++) {
        layout marked = layout_of(m, &m->loadable.tasks[i]);
        if (marked != UNMARKED)
            return marked == LEGACY;
    }
    uint64_t start;
    const emu_memory *ops = memory_at(m, network->op_list, &start);
    return ops && ops->size == (uint64_t)network->op_count * LEGACY_CPU_OP_BYTES;
}

static bool load_cpu_task(emu_machine *m, emu_task *task)
{
    dla_cpu_network network;
    if (!read_into(m, "network descriptor", 0, offsetof(dla_cpu_network, reserved), &network) ||
        !new_ops(m, task, network.op_count))
        return false;
    bool is_legacy = has_legacy_cpu_ops(m, &network);
    size_t stride = is_legacy ? LEGACY_CPU_OP_BYTES : sizeof(dla_cpu_op);
    uint8_t *ops = read_list(m, "op list", network.op_list, network.op_count, stride);
    dla_cpu_buffers *buffers =
        read_list(m, "buffer list", network.buffer_list, network.op_count, sizeof *buffers);
    bool ok = ops && buffers;
    for (int32_t i = 0; ok && i < task->op_count; i++) {
        task->ops[i].buffers = buffers[i];
        read_cpu_op(&task->ops[i], ops + (size_t)i * stride, is_legacy);
        ok = check_op(m, &task->ops[i]);
    }
    free(ops);
    free(buffers);
    return ok;
}

/* Tasks for the DLA */

static void widen_cubes(emu_op *op)
{
    size_t cubes = op->engine == DLA_CONV || op->engine == DLA_SDP ? 5 : 2;
    for (size_t i = 0; op->engine != DLA_BDMA && i < cubes; i++)
        insert_offset(&op->surface, sizeof op->surface,
                      i * sizeof(dla_cube) + offsetof(dla_cube, offset));
}

static bool read_ops(emu_machine *m, emu_task *task, const dla_network *network)
{
    size_t count = network->op_count;
    dla_dependencies *graph =
        read_list(m, "dependency graph", network->dependency_graph, count, sizeof *graph);
    dla_op *ops = read_list(m, "op list", network->op_list, count, sizeof *ops);
    dla_surface *surfaces =
        read_list(m, "surface list", network->surface_list, count, sizeof *surfaces);
    bool is_legacy = layout_of(m, task->entry) == LEGACY;
    bool ok = graph && ops && surfaces && new_ops(m, task, network->op_count);
    for (size_t i = 0; ok && i < count; i++) {
        emu_op *op = &task->ops[i];
        op->links = graph[i];
        op->op = ops[i];
        op->surface = surfaces[i];
        op->engine = graph[i].engine;
        ok = EMU_NEED(op->engine < DLA_ENGINES, m, EMU_BAD_FIELD,
                      "op %zu is for engine %" PRId32 ", which does not exist", i, op->engine);
        if (is_legacy)
            widen_cubes(op);
    }
    free(graph);
    free(ops);
    free(surfaces);
    return ok;
}

static bool read_luts(emu_machine *m, emu_task *task, const dla_network *network)
{
    if (network->lut_count == 0)
        return true;
    m->op_count += network->lut_count;
    task->lut_count = network->lut_count;
    dla_lut *luts = emu_keep(m, network->lut_count, sizeof *luts);
    task->luts = luts;
    return luts &&
           read_into(m, "table list", network->lut_list, network->lut_count * sizeof *luts, luts);
}

static bool check_link(emu_machine *m, const char *name, int32_t target, int32_t engine)
{
    const emu_task *task = m->at_task;
    if (target == DLA_NONE)
        return true;
    if (target < 0 || target >= task->op_count)
        return EMU_FAIL(m, EMU_BAD_FIELD, "its %s is op %" PRId32 ", of %" PRId32, name, target,
                        task->op_count);
    return EMU_NEED(task->ops[target].engine == engine, m, EMU_BAD_FIELD,
                    "its %s is op %" PRId32 ", and a %s op does not belong there", name, target,
                    emu_engine_name(task->ops[target].engine));
}

static bool check_links(emu_machine *m, const emu_op *op)
{
    for (int32_t engine = 0; engine < DLA_ENGINES; engine++)
        if (!check_link(m, "consumer", op->links.consumers[engine].op, engine))
            return false;
    return check_link(m, "fused parent", op->links.fused_parent.op, op->engine - 1);
}

static bool order_ops(emu_machine *m, emu_task *task, int32_t engine, int32_t head)
{
    m->at_op = NULL;
    if (!check_link(m, "first op for an engine", head, engine))
        return false;
    emu_op *before = NULL;
    for (int32_t i = head; i != DLA_NONE; i = before->links.consumers[engine].op) {
        emu_op *op = &task->ops[i];
        m->at_op = op;
        if (op->turn)
            return EMU_FAIL(m, EMU_HANG, "its engine's links lead back to it");
        if (engine == DLA_CONV && !emu_check_reuse(m, before, op))
            return false;
        op->turn = before ? before->turn + 1 : 1;
        *(before ? &before->next : &task->heads[engine]) = op;
        before = op;
    }
    return true;
}

/* The next of an engine's ops that takes its source, or gives its result, on the fly. */
static emu_op *next_on_the_fly(emu_op *op, int slot)
{
    while (op && op->accesses[slot].memory)
        op = op->next;
    return op;
}

/* The hardware knows no links: what one engine gives goes to the next op that takes. */
static bool join_chains(emu_machine *m, const emu_task *task, int32_t engine)
{
    emu_op *giver = next_on_the_fly(task->heads[engine], EMU_RESULT);
    emu_op *taker = next_on_the_fly(task->heads[engine + 1], EMU_SOURCE);
    while (giver && taker) {
        m->at_op = taker;
        int given = engine == DLA_CONV ? giver->op.conv.out_precision : giver->op.sdp.out_precision;
        int taken = engine == DLA_CONV ? taker->op.sdp.in_precision : taker->op.pdp.precision;
        if (given != taken || memcmp(&giver->result, &taker->source, sizeof giver->result) != 0)
            return EMU_FAIL(m, EMU_BAD_FIELD,
                            "op %" PRId32 " feeds it on the fly with another shape or precision",
                            giver->index);
        giver->feeds = taker;
        taker->fed_by = giver;
        giver = next_on_the_fly(giver->next, EMU_RESULT);
        taker = next_on_the_fly(taker->next, EMU_SOURCE);
    }
    m->at_op = giver ? giver : taker;
    return EMU_NEED(!m->at_op, m, EMU_HANG, "it waits on the fly for a %s op that never comes",
                    emu_engine_name(giver ? engine + 1 : engine));
}

static void price_chains(const emu_machine *m, emu_task *task)
{
    for (emu_op *first = task->ops; first < task->ops + task->op_count; first++) {
        if (first->fed_by)
            continue;
        dla_cost chain = {0};
        for (emu_op *op = first; op; op = op->feeds) {
            op->cost = dla_op_cost(m->config, (dla_engine)op->engine, &op->op, &op->surface);
            chain = dla_chain_add(chain, op->cost);
        }
        first->cycles = dla_chain_cycles(m->config, chain);
    }
}

static bool load_device_task(emu_machine *m, emu_task *task)
{
    dla_network network;
    if (!read_into(m, "network descriptor", 0, sizeof network, &network))
        return false;
    if (network.op_count == 0)
        return true;
    if (!emu_within(m, "the count of addresses", (int64_t)task->entry->address_count, 1,
                    DLA_MAX_ADDRESSES) ||
        !emu_within(m, "the count of ops", network.op_count, 1, DLA_MAX_OPS) ||
        !emu_without(m, network.dynamic_roi || network.roi_count > 1, "regions of interest") ||
        !emu_equal(m, "the count of regions", network.roi_count, 1) ||
        !emu_without(m, network.statistics_list != DLA_NONE, "a list of statistics") ||
        !read_luts(m, task, &network) || !read_ops(m, task, &network))
        return false;
    uint64_t start;
    task->graph = memory_at(m, network.dependency_graph, &start);
    for (int32_t i = 0; i < task->op_count; i++)
        if (!check_op(m, &task->ops[i]) || !check_links(m, &task->ops[i]))
            return false;
    for (int32_t engine = 0; engine < DLA_ENGINES; engine++)
        if (!order_ops(m, task, engine, network.op_head[engine]))
            return false;
    for (int32_t i = 0; i < task->op_count; i++) {
        m->at_op = &task->ops[i];
        if (!m->at_op->turn)
            return EMU_FAIL(m, EMU_HANG, "no link from its engine's first op leads to it");
    }
    if (!join_chains(m, task, DLA_CONV) || !join_chains(m, task, DLA_SDP))
        return false;
    price_chains(m, task);
    return true;
}

bool emu_load_task(emu_machine *m, emu_task *task)
{
    m->at_task = task;
    m->at_op = NULL;
    uint32_t interface = task->entry->interface;
    if (interface != DLA_FOR_DEVICE && interface != DLA_FOR_CPU)
        return EMU_FAIL(m, EMU_DAMAGED, "it is for neither the DLA nor the CPU");
    task->is_for_cpu = interface == DLA_FOR_CPU;
    return task->is_for_cpu ? load_cpu_task(m, task) : load_device_task(m, task);
}
