#include "nvdla_scene.h"

#include <check.h>
#include <stdlib.h>

nvdla_scene scene;

void scene_start(const char *config, int precision)
{
    scene.config = dla_config_named(config);
    scene.precision = precision;
    scene.is_legacy = false;
    scene.graph_name = "task-0-dep_graph";
    scene.cpu_op = NULL;
    scene.network = (dla_network){.op_list = OPS,
                                  .surface_list = SURFACES,
                                  .dependency_graph = GRAPH,
                                  .lut_list = LUTS,
                                  .statistics_list = DLA_NONE,
                                  .roi_count = 1,
                                  .lut_count = 1,
                                  .address_count = MEMORIES};
    for (int engine = 0; engine < DLA_ENGINES; engine++)
        scene.last[engine] = scene.network.op_head[engine] = DLA_NONE;
    memset(scene.constants, 0, BUFFER_BYTES);
    memset(scene.input, 0, BUFFER_BYTES);
}

dla_cube scene_cube(int memory, int offset, int channels, int height, int width)
{
    uint32_t line = (uint32_t)(width * scene.config->atom);
    return (dla_cube){.address = (int16_t)memory,
                      .offset = (uint32_t)offset,
                      .width = (uint16_t)width,
                      .height = (uint16_t)height,
                      .channels = (uint16_t)channels,
                      .line_stride = line,
                      .surface_stride = line * (uint32_t)height};
}

dla_cube scene_fly(dla_cube cube)
{
    cube.place = DLA_ON_THE_FLY;
    cube.address = DLA_NONE;
    return cube;
}

void scene_link(int from, int to, int event)
{
    dla_link *link = &scene.graph[from].consumers[scene.graph[to].engine];
    scene.graph[to].dependency_count += link->op != to;
    *link = (dla_link){(int16_t)to, (uint8_t)event, 0};
}

int scene_op(dla_engine engine)
{
    int index = scene.network.op_count++;
    memset(&scene.ops[index], 0, sizeof scene.ops[index]);
    memset(&scene.surfaces[index], 0, sizeof scene.surfaces[index]);
    scene.graph[index] = (dla_dependencies){
        .index = (int16_t)index, .engine = (uint8_t)engine, .fused_parent.op = DLA_NONE};
    for (int e = 0; e < DLA_ENGINES; e++)
        scene.graph[index].consumers[e].op = DLA_NONE;
    if (scene.last[engine] == DLA_NONE)
        scene.network.op_head[engine] = (int16_t)index;
    else
        scene_link(scene.last[engine], index, DLA_PROGRAMMED);
    return scene.last[engine] = index;
}

static int fuse(int index, dla_cube source)
{
    if (source.place == DLA_ON_THE_FLY) {
        scene_link(index - 1, index, DLA_PROGRAMMED);
        scene.graph[index].fused_parent = (dla_link){(int16_t)(index - 1), DLA_ENABLED, 0};
        scene.graph[index - 1].dependency_count++;
    }
    return index;
}

int scene_copy(dla_cube source, dla_cube result)
{
    int index = scene_op(DLA_SDP);
    uint8_t precision = (uint8_t)scene.precision;
    scene.ops[index].sdp = (dla_sdp_op){precision, precision, DLA_NONE, {.scale = 1}, .batch = 1};
    scene.surfaces[index].sdp = (dla_sdp_surface){.source = source, .result = result};
    return fuse(index, source);
}

int scene_conv(dla_cube source, dla_cube result, int kernel)
{
    int index = scene_op(DLA_CONV), pixel = source.channels * dla_precision_bytes(scene.precision);
    dla_conv_op *conv = &scene.ops[index].conv;
    *conv = (dla_conv_op){.data_format = DLA_FEATURE, .out.scale = 1};
    conv->entries_per_slice = (uint16_t)dla_feature_entries(scene.config, source.width, pixel);
    conv->fetch_grain = conv->batch = conv->data_banks = conv->weight_banks = 1;
    conv->stride_x = conv->stride_y = conv->dilation_x = conv->dilation_y = 1;
    conv->input_width = source.width;
    conv->input_height = conv->release = source.height;
    conv->input_channels = conv->kernel_channels = source.channels;
    conv->kernel_width = conv->kernel_height = (uint16_t)kernel;
    conv->output_width = result.width;
    conv->output_height = result.height;
    conv->bytes_per_kernel = (uint32_t)(kernel * kernel * pixel);
    conv->pad_left = conv->pad_right = conv->pad_top = conv->pad_bottom =
        (uint8_t)((result.width - source.width + kernel - 1) / 2);
    conv->in_precision = conv->out_precision = (uint8_t)scene.precision;
    int64_t bytes =
        dla_round_up(result.channels * conv->bytes_per_kernel, scene.config->entry_bytes);
    scene.surfaces[index].conv =
        (dla_conv_surface){.weights = {.address = CONSTANTS, .size = (uint32_t)bytes},
                           .source = source,
                           .result = scene_fly(result)};
    scene_copy(scene_fly(result), result);
    return index;
}

int scene_pool(dla_cube source, dla_cube result, int mode)
{
    int index = scene_op(DLA_PDP);
    dla_pdp_op *pdp = &scene.ops[index].pdp;
    *pdp = (dla_pdp_op){.bands = 1, .mode = (uint8_t)mode, .precision = (uint8_t)scene.precision};
    pdp->stride_x = pdp->stride_y = (uint8_t)(source.width / result.width);
    pdp->width_less_one = pdp->height_less_one = pdp->stride_x - 1;
    scene.surfaces[index].plain = (dla_plain_surface){source, result};
    return fuse(index, source);
}

/* Drops each cube's offset. */
static void make_legacy(dla_surface *surface)
{
    enum { LEGACY_BYTES = sizeof(dla_cube) - 4 };
    dla_surface current = *surface;
    for (size_t i = 0; i < 5; i++) {
        const uint8_t *from = (const uint8_t *)&current + i * sizeof(dla_cube);
        memcpy((uint8_t *)surface + i * LEGACY_BYTES, from, 4);
        memcpy((uint8_t *)surface + i * LEGACY_BYTES + 4, from + 8, LEGACY_BYTES - 4);
    }
}

static dla_blob blob(const char *name, const void *data, size_t size)
{
    return (dla_blob){name, .version = {0, scene.is_legacy ? 11 : 12, 0}, size, data};
}

void scene_write(void)
{
    size_t count = scene.network.op_count;
    for (size_t i = 0; scene.is_legacy && i < count; i++)
        make_legacy(&scene.surfaces[i]);
    dla_cpu_network cpu = {OPS, SURFACES, 1, {0}};
    dla_blob blobs[] = {blob("network", &scene.network, sizeof scene.network),
                        blob("ops", scene.ops, count * sizeof(dla_op)),
                        blob("surfaces", scene.surfaces, count * sizeof(dla_surface)),
                        blob(scene.graph_name, scene.graph, count * sizeof(dla_dependencies)),
                        blob("luts", &scene.lut, sizeof scene.lut),
                        blob("constants", scene.constants, BUFFER_BYTES)};
    if (scene.cpu_op) {
        blobs[NETWORK] = blob("network", &cpu, sizeof cpu);
        blobs[OPS] = blob("ops", scene.cpu_op, sizeof *scene.cpu_op);
        blobs[SURFACES] = blob("buffers", &scene.cpu_buffers, sizeof scene.cpu_buffers);
    }
    const uint64_t zero = 0;
    dla_memory memories[MEMORIES];
    dla_address addresses[MEMORIES];
    uint16_t ids[MEMORIES];
    for (int i = 0; i < MEMORIES; i++) {
        memories[i] = (dla_memory){.flags = DLA_ALLOCATED, .size = BUFFER_BYTES};
        if (i <= CONSTANTS)
            memories[i] = (dla_memory){.flags = DLA_ALLOCATED | DLA_FILLED,
                                       .size = blobs[i].size,
                                       1,
                                       &blobs[i].name,
                                       &zero};
        addresses[i] = (dla_address){.memory = ids[i] = (uint16_t)i};
    }
    memories[INPUT].flags |= DLA_INPUT;
    memories[OUTPUT].flags |= DLA_OUTPUT;
    memories[OUTPUT].tensor = 1;
    const dla_tensor tensors[] = {{"x", INPUT, BUFFER_BYTES}, {"y", OUTPUT, BUFFER_BYTES}};
    dla_task task = {scene.cpu_op ? DLA_FOR_CPU : DLA_FOR_DEVICE, MEMORIES, ids};
    dla_loadable loadable = {.task_count = 1,
                             .tasks = &task,
                             .memory_count = MEMORIES,
                             .memories = memories,
                             .address_count = MEMORIES,
                             .addresses = addresses,
                             .blob_count = CONSTANTS + 1,
                             .blobs = blobs,
                             .tensor_count = 2,
                             .tensors = tensors,
                             .submit_count = 1,
                             .submits = &(dla_submit){1, ids}};
    free(scene.file);
    scene.file_bytes = dla_loadable_write(&loadable, NULL);
    scene.file = calloc(scene.file_bytes, 1);
    ck_assert_uint_eq(dla_loadable_write(&loadable, scene.file), scene.file_bytes);
}

bool scene_run_file(uint64_t seed)
{
    emu_machine *m = &scene.machine;
    emu_unload(m);
    if (!emu_load(m, scene.file, scene.file_bytes, scene.config, false))
        return false;
    if (m->input_count > 0 && m->inputs[0].tensor->size >= BUFFER_BYTES)
        memcpy(m->inputs[0].memory->bytes, scene.input, BUFFER_BYTES);
    return emu_execute(m, seed);
}

enum { ORDERS = 8 };

const int8_t *scene_must_pass(void)
{
    scene_write();
    for (uint64_t seed = 0; seed < ORDERS; seed++)
        ck_assert_msg(scene_run_file(seed), "%s", scene.machine.error.cause);
    return (const int8_t *)scene.machine.outputs[0].memory->bytes;
}

void scene_must_fail(emu_fault fault, const char *cause)
{
    const emu_error *error = &scene.machine.error;
    scene_write();
    for (uint64_t seed = 0; seed < ORDERS; seed++)
        ck_assert_msg(!scene_run_file(seed) && error->fault == fault && strstr(error->cause, cause),
                      "expected \"%s\", and got \"%s\"", cause, error->cause);
}
