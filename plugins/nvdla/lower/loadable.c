/* Gives every buffer its address, and writes the ops out as the tasks of a loadable.
 *
 * Memories and addresses are numbered alike: one for each port, the scratch, the constants, and
 * then five for the lists of each task. A task sees its own lists first, and then those others. */
#include "dla_loadable.h"
#include "lower.h"

enum { LISTS = 5, MEMORY_ALIGNMENT = 4096 };

static const onncc_diagnostic too_large = {"nvdla.too-large", ONNCC_ERROR,
                                           "use a smaller input or batch, or divide the model"};

typedef struct {
    lowering *c;
    ONNCC_VECTOR(dla_task) tasks;
    ONNCC_VECTOR(dla_memory) memories;
    ONNCC_VECTOR(dla_blob) blobs;
    ONNCC_VECTOR(const dla_lut *) tables; /* of the task that is being written */
} assembly;

static dla_memory *add_memory(assembly *a, uint16_t flags, size_t bytes)
{
    ONNCC_PUSH(
        a->c->job, &a->memories,
        (dla_memory){DLA_IN_DRAM, flags | DLA_ALLOCATED, .alignment = MEMORY_ALIGNMENT, bytes});
    return &a->memories.items[a->memories.count - 1];
}

/* Memories */

/* A buffer lives from the first chain that touches it to the last. */
static size_t plan_scratch(const lowering *c)
{
    ONNCC_VECTOR(buffer *) used = {0};
    size_t time = 0;
    for (size_t i = 0; i < c->ops.count; time += !c->ops.items[i++]->feeds_next) {
        for (size_t k = 0; k < c->ops.items[i]->access_count; k++) {
            buffer *b = root_of(c->ops.items[i]->accesses[k].buffer, &(size_t){0});
            if (b->space == SCRATCH && !b->life.bytes) {
                b->life = (onncc_buffer){time, .bytes = b->bytes};
                ONNCC_PUSH(c->job, &used, b);
            }
            b->life.last = time;
        }
    }
    onncc_buffer *lives = NEW_ARRAY(c->job, onncc_buffer, used.count);
    for (size_t i = 0; i < used.count; i++)
        lives[i] = used.items[i]->life;
    size_t bytes = onncc_buffers_pack(c->job, lives, used.count);
    for (size_t i = 0; i < used.count; i++)
        used.items[i]->offset = lives[i].offset;
    return bytes;
}

static size_t add_constants(assembly *a)
{
    const lowering *c = a->c;
    const char **names = NEW_ARRAY(c->job, const char *, c->constants.count);
    uint64_t *offsets = NEW_ARRAY(c->job, uint64_t, c->constants.count);
    size_t bytes = 0;
    for (size_t i = 0; i < c->constants.count; i++) {
        buffer *b = c->constants.items[i].buffer;
        offsets[i] = b->offset = bytes;
        bytes += (size_t)dla_round_up((int64_t)b->bytes, DLA_WEIGHT_ALIGNMENT);
        names[i] = onncc_format(c->job, "tb-%zu", i);
        ONNCC_PUSH(c->job, &a->blobs, (dla_blob){names[i], .size = b->bytes, b->data});
    }
    dla_memory *memory = add_memory(a, bytes ? DLA_FILLED : 0, bytes ? bytes : MEMORY_ALIGNMENT);
    memory->content_count = c->constants.count, memory->contents = names, memory->offsets = offsets;
    return bytes;
}

static dla_tensor add_port(assembly *a, size_t index)
{
    const lowering *c = a->c;
    const onncc_port *port = port_at(c, index);
    const tensor *t = &c->ports[index];
    bool is_input = index < c->program->input_count;
    size_t number = is_input ? index : index - c->program->input_count;
    dla_memory *memory = add_memory(a, is_input ? DLA_INPUT : DLA_OUTPUT, t->at.buffer->bytes);
    memory->bind_id = (uint16_t)number, memory->tensor = (uint16_t)index;
    int precision = precision_of(dtype_of(port->tensor));
    /* The runtime copies a name into 80 bytes. */
    const char *name = port->name
                           ? onncc_format(c->job, "%.79s", port->name)
                           : onncc_format(c->job, "%s%zu", is_input ? "input" : "output", number);
    return (dla_tensor){name,
                        (uint16_t)index,
                        memory->size,
                        .format = t->is_image ? DLA_TENSOR_NHWC : DLA_TENSOR_ATOMS,
                        .type = precision == DLA_INT8 ? DLA_TENSOR_INT8 : DLA_TENSOR_FP16,
                        .category = t->is_image ? DLA_TENSOR_IMAGE : DLA_TENSOR_FEATURE,
                        .pixel_format = t->is_image ? image_format(precision, t->at.lanes)
                                        : c->config->atom == 8 ? DLA_FEATURE_X8
                                                               : DLA_FEATURE,
                        extent_of(port->tensor).batch,
                        t->at.lanes,
                        t->at.height,
                        t->at.width,
                        (uint32_t)dla_precision_bytes(precision),
                        (uint32_t)t->at.line_stride,
                        (uint32_t)t->at.surface_stride};
}

static void resolve_addresses(const lowering *c, hardware_op *op)
{
    for (const access *use = op->accesses; use < op->accesses + op->access_count; use++) {
        size_t offset = use->offset;
        const buffer *b = root_of(use->buffer, &offset);
        use->field->address =
            (int16_t)(LISTS +
                      (b->space == PORT ? b->port : port_count(c) + (b->space == CONSTANT)));
        use->field->offset = (uint32_t)(b->offset + offset);
    }
}

/* Tasks */

/* The runtime restores a list before each run only if it is named dep_graph. */
static void *add_list(assembly *a, uint32_t interface, uint32_t role, size_t bytes)
{
    static const char *const names[] = {NULL,      "addr0",     "dep_graph",
                                        "op_list", "surf_list", "lut_list"};
    static const uint64_t at_start = 0;
    onncc_job *job = a->c->job;
    bool for_cpu = interface == DLA_FOR_CPU;
    const char **name = NEW_ARRAY(job, const char *, 1);
    *name = onncc_format(job, "task-%zu-%s", a->tasks.count,
                         for_cpu && role == DLA_SURFACE_LIST ? "op_buf_list" : names[role]);
    void *data = onncc_alloc(job, bytes, 1);
    ONNCC_PUSH(
        job, &a->blobs,
        (dla_blob){*name, interface, role, {0, for_cpu ? 0 : 12, for_cpu ? 1 : 3}, bytes, data});
    dla_memory *memory = add_memory(a, DLA_FILLED, bytes);
    memory->content_count = 1, memory->contents = name, memory->offsets = &at_start;
    return data;
}

/* A task with fewer lists repeats its last. */
static void add_task(assembly *a, uint32_t interface, size_t first_list)
{
    size_t count = LISTS + port_count(a->c) + 2;
    uint16_t *addresses = NEW_ARRAY(a->c->job, uint16_t, count);
    for (size_t i = 0; i < count; i++)
        addresses[i] = (uint16_t)(i < LISTS ? (size_t)least((int64_t)(first_list + i),
                                                            (int64_t)a->memories.count - 1)
                                            : i - LISTS);
    ONNCC_PUSH(a->c->job, &a->tasks, (dla_task){interface, count, addresses});
}

static int16_t table_number(assembly *a, const dla_lut *table)
{
    size_t i = 0;
    while (i < a->tables.count &&
           memcmp((const char *)a->tables.items[i], (const char *)table, sizeof *table) != 0)
        i++;
    if (i == a->tables.count)
        ONNCC_PUSH(a->c->job, &a->tables, table);
    return (int16_t)i;
}

static void add_device_task(assembly *a, hardware_op **ops, size_t count)
{
    size_t first_list = a->memories.count;
    dla_network *network = add_list(a, DLA_FOR_DEVICE, DLA_NETWORK, sizeof *network);
    dla_dependencies *graph =
        add_list(a, DLA_FOR_DEVICE, DLA_DEPENDENCY_GRAPH, count * sizeof *graph);
    dla_op *op_list = add_list(a, DLA_FOR_DEVICE, DLA_OP_LIST, count * sizeof *op_list);
    dla_surface *surfaces = add_list(a, DLA_FOR_DEVICE, DLA_SURFACE_LIST, count * sizeof *surfaces);
    int16_t heads[DLA_ENGINES];
    reuse_convolution_buffer(a->c, ops, count);
    link_ops(a->c, ops, count, heads);
    a->tables.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (ops[i]->lut && ops[i]->engine == DLA_SDP)
            ops[i]->op.sdp.lut = table_number(a, ops[i]->lut);
        else if (ops[i]->lut)
            ops[i]->op.cdp.lut = table_number(a, ops[i]->lut);
        graph[i] = ops[i]->links, op_list[i] = ops[i]->op, surfaces[i] = ops[i]->surface;
    }
    dla_lut *tables = add_list(a, DLA_FOR_DEVICE, DLA_LUT_LIST,
                               (size_t)most((int64_t)a->tables.count, 1) * sizeof *tables);
    for (size_t i = 0; i < a->tables.count; i++)
        tables[i] = *a->tables.items[i];
    add_task(a, DLA_FOR_DEVICE, first_list);
    *network =
        (dla_network){.dependency_graph = 1,
                      .op_list = 2,
                      .surface_list = 3,
                      .lut_list = 4,
                      .roi_array = DLA_NONE,
                      .roi_surface = DLA_NONE,
                      .statistics_list = DLA_NONE,
                      .roi_count = 1,
                      .op_count = (uint16_t)count,
                      .lut_count = (uint16_t)a->tables.count,
                      .address_count = (uint16_t)a->tasks.items[a->tasks.count - 1].address_count,
                      .input_layer = DLA_NONE};
    memcpy(network->op_head, heads, sizeof heads);
}

static dla_cpu_buffer cpu_buffer(const lowering *c, const hardware_op *op, dla_cube at)
{
    uint16_t format = op->precision == DLA_FP16 ? DLA_CPU_FP16
                      : c->config->atom == 8    ? DLA_CPU_INT8_X8
                                                : DLA_CPU_INT8;
    return (dla_cpu_buffer){at.address, at.offset,   at.size,        format,           at.width,
                            at.height,  at.channels, at.line_stride, at.surface_stride};
}

static void add_cpu_task(assembly *a, hardware_op **ops, size_t count)
{
    size_t first_list = a->memories.count;
    dla_cpu_network *network = add_list(a, DLA_FOR_CPU, DLA_NETWORK, sizeof *network);
    dla_cpu_op *op_list = add_list(a, DLA_FOR_CPU, DLA_OP_LIST, count * sizeof *op_list);
    dla_cpu_buffers *buffers = add_list(a, DLA_FOR_CPU, DLA_SURFACE_LIST, count * sizeof *buffers);
    *network = (dla_cpu_network){1, 2, (uint16_t)count};
    for (size_t i = 0; i < count; i++) {
        op_list[i] = ops[i]->cpu;
        buffers[i] = (dla_cpu_buffers){cpu_buffer(a->c, ops[i], ops[i]->surface.plain.source),
                                       cpu_buffer(a->c, ops[i], ops[i]->surface.plain.result)};
    }
    add_task(a, DLA_FOR_CPU, first_list);
}

static void add_tasks(assembly *a)
{
    hardware_op **ops = a->c->ops.items;
    for (size_t first = 0, end = 0; first < a->c->ops.count; first = end) {
        bool for_cpu = ops[first]->engine == CPU;
        for (; end < a->c->ops.count && (ops[end]->engine == CPU) == for_cpu &&
               (end - first < DLA_MAX_OPS - 2 || ops[end - 1]->feeds_next);
             end++)
            resolve_addresses(a->c, ops[end]);
        (for_cpu ? add_cpu_task : add_device_task)(a, ops + first, end - first);
    }
}

static onncc_bytes write_file(const assembly *a, const dla_tensor *tensors)
{
    onncc_job *job = a->c->job;
    dla_address *addresses = NEW_ARRAY(job, dla_address, a->memories.count);
    for (size_t i = 0; i < a->memories.count; i++)
        addresses[i] = (dla_address){(uint16_t)i, .size = a->memories.items[i].size};
    uint16_t *numbers = NEW_ARRAY(job, uint16_t, a->tasks.count);
    dla_submit *submits = NEW_ARRAY(job, dla_submit, a->tasks.count);
    for (size_t i = 0; i < a->tasks.count; i++)
        numbers[i] = (uint16_t)i, submits[i] = (dla_submit){1, &numbers[i]};
    dla_loadable loadable = {a->tasks.count, a->memories.count, a->memories.count,
                             a->blobs.count, port_count(a->c),  a->tasks.count,
                             a->tasks.items, a->memories.items, addresses,
                             a->blobs.items, tensors,           submits};
    size_t bytes = dla_loadable_write(&loadable, NULL);
    uint8_t *file = onncc_alloc(job, bytes, 1);
    dla_loadable_write(&loadable, file);
    return (onncc_bytes){file, bytes};
}

bool assemble(lowering *c)
{
    assembly a = {c};
    dla_tensor *tensors = NEW_ARRAY(c->job, dla_tensor, port_count(c));
    for (size_t i = 0; i < port_count(c); i++)
        tensors[i] = add_port(&a, i);
    size_t scratch = c->program->memory_bytes = plan_scratch(c);
    add_memory(&a, 0, scratch ? scratch : MEMORY_ALIGNMENT);
    size_t constants = add_constants(&a);
    add_tasks(&a);
    if (scratch > INT32_MAX || constants + c->ops.count * sizeof(hardware_op) > INT32_MAX ||
        a.memories.count > UINT16_MAX || LISTS + port_count(c) + 2 > DLA_MAX_ADDRESSES) {
        onncc_report(c->job, &too_large, c->program->steps->layer,
                     "a loadable would have %zu bytes of constants, %zu of scratch, %zu tasks and "
                     "%zu inputs and outputs, "
                     "and the limits are 2 GiB, 2 GiB, 13,000 and 6,000",
                     constants, scratch, a.tasks.count, port_count(c));
        return false;
    }
    c->program->code = write_file(&a, tensors);
    return true;
}
