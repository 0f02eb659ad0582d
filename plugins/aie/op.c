/* The node of a layer on the array. Its inputs are its packed weights, and one or two tensors. */
#include <inttypes.h>

#include "target.h"

enum { FOLLOWED_JOBS = 1 << 20 };

static const placed_layer *layer_of(const onncc_node *node)
{
    const network *n = network_of(onncc_node_job(node));
    int64_t number = onncc_node_int(node, "number", -1);
    return number >= 0 && (size_t)number < n->layer_count ? &n->layers[number] : NULL;
}

static aie_layer table_of(const onncc_node *node)
{
    const placed_layer *l = layer_of(node);
    aie_layer table = l->chosen.table;
    int32_t cores = cores_each(network_of(onncc_node_job(node)));
    table.kernel = l->kernel->number;
    table.first_core = l->kernel->program * cores;
    table.cores = aie_job_count(&table) < cores ? (int32_t)aie_job_count(&table) : cores;
    return table;
}

void replace_nodes(const layer *l, const body *chosen, size_t number)
{
    placed_layer *made = &network_of(onncc_node_job(l->nodes[0]))->layers[number];
    onncc_node *last = last_node(l);
    onncc_builder *b = onncc_builder_before(last);
    const onncc_type *type = result_type(last);
    bool transposes =
        !l->shape.must_have_channels_last && has_channels_last(&l->shape, &made->chosen.schedule);
    made->result = transposes ? channels_last_type(type) : *type;
    for (size_t i = 0; l->nodes[i] != last; i++)
        onncc_builder_absorb(b, l->nodes[i]);
    value *inputs[] = {pack_weights(b, l, chosen), l->inputs[0], l->inputs[1]};
    value *result = onncc_build(b, LAYER_OP, (onncc_values){l->inputs[1] ? 3 : 2, inputs},
                                ONNCC_ATTRS(ONNCC_INT_ATTR("number", (int64_t)number)));
    onncc_node_replace(last, transposes ? build_channels_first(b, result) : result);
    for (size_t i = COUNT_OF(l->nodes); result && i-- > 0;)
        if (l->nodes[i] && l->nodes[i] != last)
            onncc_node_drop(l->nodes[i]);
}

static const char *infer(const onncc_node *node, onncc_type *result)
{
    if (!layer_of(node))
        return "only the target makes it";
    *result = layer_of(node)->result;
    return NULL;
}

static int64_t macs(const onncc_node *node)
{
    return layer_of(node)->macs;
}

static size_t scratch_bytes(const onncc_node *node)
{
    aie_layer table = table_of(node);
    return (size_t)(aie_job_count(&table) > table.cores ? 2 : 1) * (size_t)table.cores *
           aie_stage_bytes(&table);
}

static double cycles(const onncc_node *node)
{
    aie_layer table = table_of(node);
    return estimate_cycles(&table, layer_of(node)->chosen.timing.cycles, FOLLOWED_JOBS);
}

/* A name in a schedule is printable ASCII. */
static const char *mapping(const onncc_node *node)
{
    onncc_job *job = onncc_node_job(node);
    const placed_layer *l = layer_of(node);
    const aie_timing *timing = &l->chosen.timing;
    aie_layer table = table_of(node);
    onncc_text out = {.job = job};
    onncc_text_add(&out, "{\"schedule\": \"");
    for (const char *c = l->name; *c; c++)
        onncc_text_add(&out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    onncc_text_add(
        &out,
        ": %s\", \"kernel\": \"kernel_%d\", \"program\": %d, \"cores\": %d, \"tiles\": %" PRId64
        ", \"kernel_cycles\": %" PRId64 ", \"period\": %d, \"spills\": %d, \"code_bytes\": %d}",
        print_schedule(job, &l->chosen.schedule), table.kernel, l->kernel->program, table.cores,
        aie_job_count(&table), timing->cycles * aie_job_count(&table), timing->period,
        timing->spills, timing->bytes);
    return out.chars;
}

/* Code */

static const char *const dim_names[] = {"AIE_PLANE", "AIE_ROW", "AIE_COLUMN", "AIE_FILTER"};

static const char *list_of(onncc_job *job, const int32_t *numbers)
{
    return onncc_format(job, "{%d, %d, %d, %d}", numbers[0], numbers[1], numbers[2], numbers[3]);
}

static void write_view(onncc_writer *w, onncc_job *job, const char *field, const aie_view *v)
{
    onncc_text axes = {.job = job};
    for (const aie_axis *a = v->axes; a < v->axes + AIE_TILE_AXES; a++)
        onncc_text_add(&axes, "%s{%s, %d, %d, %d}", axes.length ? ", " : "", dim_names[a->dim],
                       a->count, a->step, a->stride);
    onncc_write_line(w, "    .%s = {%s, {%td, %td, %td, %td}, %td, %td, %td,", field,
                     list_of(job, v->sizes), v->strides[0], v->strides[1], v->strides[2],
                     v->strides[3], v->group_stride, v->image_stride, v->offset);
    onncc_write_line(w, "        {%s},", axes.chars);
    onncc_write_line(w, "        %d, %d, %d, %d, %d},", v->tile_offset, v->tensor_bytes,
                     v->tile_bytes, v->is_unsigned, v->lowered_by);
}

static void emit(onncc_writer *w, const onncc_node *node)
{
    onncc_job *job = onncc_node_job(node);
    const aie_layer t = table_of(node);
    onncc_write_line(w, "static const aie_layer layer = {");
    onncc_write_line(
        w,
        "    .kernel = %d, .shift = %d, .first_core = %d, .cores = %d, .groups = %d, .images = %d,",
        t.kernel, t.shift, t.first_core, t.cores, t.groups, t.images);
    onncc_write_line(w, "    .sizes = %s, .tile = %s, .order = %s,", list_of(job, t.sizes),
                     list_of(job, t.tile), list_of(job, t.order));
    onncc_write_line(w, "    .strides = %s, .before = %s, .padding = %d, .padding_bytes = %d,",
                     list_of(job, t.strides), list_of(job, t.before), t.padding, t.padding_bytes);
    for (int i = 0; i < t.input_count; i++)
        write_view(w, job, onncc_format(job, "inputs[%d]", i), &t.inputs[i]);
    for (int i = 0; i < t.result_count; i++)
        write_view(w, job, onncc_format(job, "results[%d]", i), &t.results[i]);
    if (t.matrix.slot_count) {
        write_view(w, job, "matrix.view", &t.matrix.view);
        onncc_write_line(
            w, "    .matrix.slot_count = %d, .matrix.filters = %d, .matrix.step_bytes = %d,",
            t.matrix.slot_count, t.matrix.filters, t.matrix.step_bytes);
    }
    onncc_write_line(w, "    .input_count = %d, .result_count = %d, .weight_buffers = %d,",
                     t.input_count, t.result_count, t.weight_buffers);
    onncc_write_line(w, "    .input_bytes = %d, .weight_bytes = %d, .result_bytes = %d};",
                     t.input_bytes, t.weight_bytes, t.result_bytes);
    onncc_write_line(w, "const void *const inputs[] = {%s, %s};",
                     onncc_write_address(w, onncc_node_input(node, 1)),
                     onncc_node_input_count(node) > 2
                         ? onncc_write_address(w, onncc_node_input(node, 2))
                         : "NULL");
    onncc_write_line(w, "aie_run_layer(&layer, inputs, %s, %s, %s);",
                     onncc_write_address(w, onncc_node_input(node, 0)),
                     onncc_write_address(w, result_of(node)), onncc_write_scratch(w, node));
}

const onncc_op_def layer_op = {sizeof(onncc_op_def),
                               LAYER_OP,
                               2,
                               3,
                               infer,
                               .emit = emit,
                               .macs = macs,
                               .scratch_bytes = scratch_bytes,
                               .cycles = cycles,
                               .mapping = mapping};
