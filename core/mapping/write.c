/* The tile-loop writer: a layer's nest and stages as tables for k_run_tiles. */
#include <inttypes.h>

#include "mapping/work.h"
#include "onncc/emit.h"
#include "support/text.h"

static const char *const dim_names[] = {"K_Y", "K_X", "K_FILTER", "K_WHOLE"};
static const char *const operand_names[] = {"K_INPUT", "K_SECOND", "K_WEIGHTS", "K_RESULT"};

static const char *window_text(onncc_job *job, k_window_axis a)
{
    return onncc_format(job, "{%d, %d, %d, %d, %d, %d}", a.input, a.output, a.taps, a.stride,
                        a.dilation, a.before);
}

static void write_nest(onncc_writer *w, onncc_job *job, const k_nest *n)
{
    onncc_write_line(w, "static const k_nest nest = {");
    onncc_write_line(w, "    .batch = %d, .sizes = {%d, %d, %d},", n->batch, n->sizes[0],
                     n->sizes[1], n->sizes[2]);
    for (int i = 0; i < K_OPERANDS; i++) {
        text axes = {.job = job};
        for (const k_access *a = n->operands[i].axes;
             n->operands[i].bytes && a < n->operands[i].axes + 3; a++)
            text_add(&axes, "%s{%s, %d, %d, %d, %d, %d}", axes.length ? ", " : "",
                     dim_names[a->dim], a->size, a->granule, a->stride, a->extent, a->before);
        if (axes.length)
            onncc_write_line(w, "    .operands[%s] = {{%s}, %d},", operand_names[i], axes.chars,
                             n->operands[i].bytes);
    }
    onncc_write_line(w, "    .y = %s, .x = %s,", window_text(job, n->y), window_text(job, n->x));
    onncc_write_line(
        w,
        "    .channels = %d, .variant = %d, .weight_bits = %d, .padding = %d, .flips = {%d, %d},",
        n->channels, n->variant, n->weight_bits, n->padding, n->flips[0], n->flips[1]);
    onncc_write_line(
        w, "    .result_is_signed = %d, .rescale = {%s, %d, %d}, .second_multiplier = %d,",
        n->result_is_signed, text_integer(job, n->rescale.offset), n->rescale.multiplier,
        n->rescale.shift, n->second_multiplier);
    if (n->filters)
        onncc_write_line(w, "    .filters = %d, .cleared_columns = %d,", n->filters,
                         n->cleared_columns);
    onncc_write_line(w, "    .narrowing = {%" PRId64 ", %" PRId64 ", %s, %" PRId64 "}};",
                     n->narrowing.rounding, n->narrowing.zero, text_integer(job, n->narrowing.min),
                     n->narrowing.max);
}

static void write_calls(onncc_writer *w, const char *const (*calls)[2], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (calls[i][1])
            onncc_write_line(w, "    .%s = %s,", calls[i][0], calls[i][1]);
}

static void write_stage(onncc_writer *w, const onncc_node *node, onncc_distance distance)
{
    const work *layer = node->assignment;
    const onncc_store *store = onncc_node_job(node)->platform->memories[distance].store;
    bool is_near = distance == ONNCC_NEAR;
    const mapping *m = is_near ? &layer->near : &layer->far;
    onncc_write_line(w, "static const k_stage %s = {", is_near ? "near" : "far");
    onncc_write_line(w, "    .tile = {%d, %d, %d}, .order = {%s, %s, %s}, .overlaps = %d,",
                     m->tile[0], m->tile[1], m->tile[2], dim_names[m->order[0]],
                     dim_names[m->order[1]], dim_names[m->order[2]], m->overlaps);
    uint32_t offset = 0;
    for (const k_buffering *b = m->buffers; b < m->buffers + K_OPERANDS;
         offset += b->buffers * b->bytes, b++)
        if (b->buffers)
            onncc_write_line(w, "    .operands[%s] = {%d, %d, %u, %u},",
                             operand_names[b - m->buffers], b->follows, b->buffers, offset,
                             b->bytes);
    /* A prefetch waits until the layer's own last load has started. */
    onncc_write_line(w, "    .loads_first = %d, .reserve_offset = %u, .prefetch_step = %d,",
                     m->loads_first, offset, m->streams ? m->steps - 1 - m->overlaps : 0);
    const char *const moves[][2] = {{"start", store->start},
                                    {"wait", store->wait},
                                    {"enter", store->enter},
                                    {"drain", store->drain},
                                    {"inner", is_near ? NULL : "&near"}};
    const char *const steps[][2] = {{"setup", layer->taken.module->setup},
                                    {"compute", layer->taken.pattern->compute},
                                    {"finish", layer->taken.module->wait}};
    write_calls(w, moves, COUNT_OF(moves));
    write_calls(w, steps, is_near ? COUNT_OF(steps) : 0);
    onncc_write_line(w, "};");
}

void write_tiled(onncc_writer *w, const onncc_node *node)
{
    const work *layer = node->assignment;
    const char *at[ROLE_COUNT];
    for (size_t role = 0; role < ROLE_COUNT; role++)
        at[role] = layer->roles[role] == SIZE_MAX
                       ? "NULL"
                       : onncc_write_address(w, node->inputs[layer->roles[role]].value);
    bool is_far = has_far_operand(layer);
    k_nest nest = nest_of(layer);
    write_nest(w, onncc_node_job(node), &nest);
    write_stage(w, node, ONNCC_NEAR);
    if (is_far)
        write_stage(w, node, ONNCC_FAR);
    onncc_write_line(w, "k_run_tiles(&(k_tiled_layer){");
    onncc_write_line(w, "    &nest, &%s,", is_far ? "far" : "near");
    onncc_write_line(w, "    {%s, %s, %s, %s},", at[K_INPUT], at[K_SECOND], at[K_WEIGHTS],
                     onncc_write_address(w, node->outputs[0]));
    onncc_write_line(w, "    {%s, %s},", at[is_far ? MAIN_BUFFERS : NEAR_BUFFERS],
                     is_far ? at[NEAR_BUFFERS] : "NULL");
    onncc_write_line(w, "    %s, %s, %zu, %s});", at[PREFETCH_FROM], at[PREFETCH_TO],
                     layer->prefetch_bytes, onncc_write_state(w));
}

static json_t *describe_stage(const mapping *m)
{
    static const char *const loops[] = {"rows", "columns", "filters"};
    return json_pack("{s[iii] s[sss] si sb sI}", "tile", m->tile[0], m->tile[1], m->tile[2],
                     "order", loops[m->order[0]], loops[m->order[1]], loops[m->order[2]], "tiles",
                     m->steps, "double_buffered", m->overlaps, "buffer_bytes",
                     (json_int_t)m->bytes);
}

json_t *describe_mapping(const onncc_node *node)
{
    static const char *const operands[] = {"input", "second_input", "weights", "result"};
    const work *layer = node->assignment;
    const platform_memory *memories = onncc_node_job(node)->platform->memories;
    k_nest nest = nest_of(layer);
    json_t *places = json_object();
    for (int i = 0; i < K_OPERANDS; i++)
        if (nest.operands[i].bytes)
            json_object_set_new(places, operands[i],
                                json_string(memories[layer->places[i]].store->name));
    return json_pack("{ss so sb so so*}", "pattern", layer->taken.pattern->name, "operands", places,
                     "weights_prefetched", layer->preloaded, "near", describe_stage(&layer->near),
                     "far", has_far_operand(layer) ? describe_stage(&layer->far) : NULL);
}
