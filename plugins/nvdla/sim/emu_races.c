/* Finds races. Each atom that some op writes remembers its last writer and each stream's last
 * reader. Streams end in order, so an access is safe if its clock has passed those few. The time
 * taken is in proportion to the traffic, and views of one buffer are told apart exactly. */
#include "emu_parts.h"

/* Ops by their index plus one. */
struct emu_trace {
    uint16_t writer, readers[EMU_STREAMS];
};

typedef struct {
    emu_machine *m;
    const emu_op *op;
    const emu_access *access;
    const emu_clock *clock;
    int stream;
    bool leaves_trace;
} visit;

static struct emu_trace *traces_of_row(const emu_machine *m, const emu_access *access,
                                       uint64_t surface, uint64_t row, size_t *count)
{
    uint64_t start = access->start + surface * access->surface_stride + row * access->row_stride;
    uint64_t end = start + access->row_bytes, atom = (uint64_t)m->config->atom;
    end = end < access->memory->written ? end : access->memory->written;
    *count = start < end ? (size_t)((end - start + atom - 1) / atom) : 0;
    return access->memory->trace + (*count ? start / atom : 0);
}

static bool has_ended(const visit *v, uint16_t traced, int stream)
{
    return v->m->at_task->ops[traced - 1].turn <= v->clock->ended[stream];
}

static bool report(const visit *v, const struct emu_trace *trace, uint16_t traced, const char *verb)
{
    emu_machine *m = v->m;
    const emu_op *other = &m->at_task->ops[traced - 1];
    const emu_memory *memory = v->access->memory;
    m->at_op = v->op;
    return EMU_FAIL(m, EMU_RACE,
                    "it %s its %s at byte %td of memory %td, which op %" PRId32 " (%s) %s, and %s",
                    v->access->writes ? "writes" : "reads", v->access->name,
                    (trace - memory->trace) * m->config->atom, memory - m->memories, other->index,
                    emu_engine_name(other->engine), verb,
                    other == v->op ? "the two overlap" : "no link orders the two");
}

static bool check_atom(const visit *v, const struct emu_trace *trace)
{
    if (trace->writer && !has_ended(v, trace->writer, v->m->at_task->ops[trace->writer - 1].engine))
        return report(v, trace, trace->writer, "writes");
    for (int stream = 0; v->access->writes && stream < EMU_STREAMS; stream++)
        if (trace->readers[stream] && !has_ended(v, trace->readers[stream], stream))
            return report(v, trace, trace->readers[stream], "reads");
    return true;
}

static bool visit_access(const visit *v)
{
    const emu_access *access = v->access;
    emu_memory *memory = access->memory;
    size_t atoms = (size_t)dla_ceil((int64_t)memory->written, v->m->config->atom);
    if (!memory->trace && !(memory->trace = emu_keep(v->m, atoms, sizeof *memory->trace)))
        return false;
    uint16_t self = (uint16_t)(v->op->index + 1);
    struct emu_trace passed = {0};
    for (uint32_t s = 0; s < access->surfaces; s++)
        for (uint32_t y = 0; y < access->rows; y++) {
            size_t count;
            struct emu_trace *traces = traces_of_row(v->m, access, s, y, &count);
            for (struct emu_trace *trace = traces; trace < traces + count; trace++) {
                if (memcmp(trace, &passed, sizeof passed) != 0 && !check_atom(v, trace))
                    return false;
                passed = *trace;
                if (access->writes)
                    *trace = (struct emu_trace){.writer = self};
                else if (v->leaves_trace)
                    trace->readers[v->stream] = self;
            }
        }
    return true;
}

/* SDP reads an element before it writes that element, so it may work in place. */
static bool is_in_place(const emu_op *op, const emu_access *read)
{
    return op->engine == DLA_SDP && emu_same_bytes(read, &op->accesses[EMU_RESULT]);
}

static bool is_reused(const emu_op *op, int32_t slot)
{
    return op->engine == DLA_CONV &&
           (slot == EMU_WEIGHTS ? op->op.conv.weight_reuse : op->op.conv.data_reuse);
}

static bool visit_chain(emu_machine *m, const emu_op *first, bool writes, const emu_clock *clock)
{
    for (const emu_op *op = first; op; op = op->feeds)
        for (int32_t i = 0; i < op->access_count; i++) {
            const emu_access *access = &op->accesses[i];
            if (!access->memory || !access->memory->written || access->writes != writes)
                continue;
            if (is_reused(op, i))
                continue;
            int stream =
                op->engine == DLA_CONV && i == EMU_WEIGHTS ? EMU_WEIGHT_STREAM : op->engine;
            if (!visit_access(&(visit){m, op, access, clock, stream, !is_in_place(op, access)}))
                return false;
        }
    return true;
}

bool emu_trace_chain(emu_machine *m, const emu_op *first, const emu_clock *reading,
                     const emu_clock *writing)
{
    return visit_chain(m, first, false, reading) && visit_chain(m, first, true, writing);
}

static void forget(const emu_machine *m, const emu_access *access)
{
    for (uint32_t s = 0; s < access->surfaces; s++)
        for (uint32_t y = 0; y < access->rows; y++) {
            size_t count;
            struct emu_trace *traces = traces_of_row(m, access, s, y, &count);
            memset(traces, 0, count * sizeof *traces);
        }
}

void emu_forget_traces(const emu_machine *m, const emu_task *task)
{
    for (const emu_op *op = task->ops; op < task->ops + task->op_count; op++)
        for (int32_t i = 0; i < op->access_count; i++)
            if (op->accesses[i].memory && op->accesses[i].memory->trace)
                forget(m, &op->accesses[i]);
}
