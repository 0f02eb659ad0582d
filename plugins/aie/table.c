/* A layer as the host's runtime has it. */
#include "target.h"

bool has_channels_last(const layer_shape *l, const schedule *s)
{
    return l->must_have_channels_last ||
           (l->may_have_channels_last && s->lanes[0].dim == AIE_FILTER);
}

static aie_view with_innermost(aie_view v, int axis)
{
    aie_axis moved = v.axes[axis];
    for (; axis + 1 < AIE_TILE_AXES; axis++)
        v.axes[axis] = v.axes[axis + 1];
    v.axes[axis] = moved;
    return v;
}

/* The host may walk the axes in any order, and only the last two matter to its cost. */
static aie_view cheapest_walk(aie_view given)
{
    aie_view best = given;
    int64_t least = aie_copy_cycles(&best, 1);
    for (int outer = 0; outer < AIE_TILE_AXES; outer++) {
        for (int inner = 0; inner + 1 < AIE_TILE_AXES; inner++) {
            aie_view other = with_innermost(with_innermost(given, outer), inner);
            int64_t cycles = aie_copy_cycles(&other, 1);
            best = cycles < least ? other : best;
            least = cycles < least ? cycles : least;
        }
    }
    return best;
}

static int32_t smaller(int32_t a, int32_t b)
{
    return a < b ? a : b;
}

static bool is_unsigned(onncc_dtype dtype)
{
    return dtype == ONNCC_U8 || dtype == ONNCC_U16;
}

static aie_view input_view(const layout *at, int input)
{
    const layer_shape *l = at->layer;
    const schedule *s = at->schedule;
    const strides *given = &l->inputs[input];
    int32_t bytes = cell_of(l->input_types[input]);
    int32_t channels = l->is_depthwise ? l->filters : l->channels;
    aie_view v = {.group_stride = channels * given->dims[AIE_CHANNEL] * bytes,
                  .image_stride = given->image * bytes,
                  .offset = given->offset * bytes,
                  .tile_offset = input * at->input_steps[AIE_PLANE],
                  .tensor_bytes = bytes,
                  .tile_bytes = aie_element_bytes(s->data),
                  .is_unsigned = is_unsigned(l->input_types[input]),
                  .lowered_by = l->lowered_by};
    for (int position = 0; position < AIE_DIMS; position++) {
        int dim = s->layout[position];
        v.sizes[dim] = dim == AIE_CHANNEL ? channels : l->axes[dim].input;
        v.strides[dim] = given->dims[dim] * bytes;
        v.axes[position] =
            (aie_axis){dim, at->extents[dim], at->sampling[dim], at->input_steps[dim]};
        if (dim == AIE_CHANNEL)
            v.axes[position] =
                (aie_axis){dim, divide_up(smaller(at->extents[dim], channels), s->block), s->block,
                           at->input_steps[dim]};
        if (dim == AIE_PLANE && l->input_count > 1)
            v.axes[position].count = 1;
    }
    v.axes[AIE_DIMS] = (aie_axis){AIE_CHANNEL, smaller(s->block, channels), 1, v.tile_bytes};
    return cheapest_walk(v);
}

static aie_view result_view(const layout *at, int half)
{
    const layer_shape *l = at->layer;
    const schedule *s = at->schedule;
    int32_t stored = aie_element_bytes(at->stored);
    ptrdiff_t bytes = cell_of(l->result_type);
    ptrdiff_t filters = (ptrdiff_t)l->groups * l->filters;
    bool is_last = has_channels_last(l, s);
    aie_view v = {.offset = half * (ptrdiff_t)sizeof(int32_t),
                  .tile_offset = half * at->vector_bytes,
                  .tensor_bytes = smaller((int32_t)bytes, sizeof(int32_t)),
                  .tile_bytes = stored};
    ptrdiff_t stride = is_last ? bytes * filters : bytes;
    for (int dim = AIE_COLUMN; dim >= 0; stride *= result_length(l, dim--))
        v.strides[dim] = stride;
    v.strides[AIE_FILTER] = is_last ? bytes : stride;
    v.group_stride = l->filters * v.strides[AIE_FILTER];
    v.image_stride = is_last ? stride : stride * filters;
    for (int dim = 0; dim < AIE_DIMS; dim++) {
        v.sizes[dim] = result_length(l, dim);
        if (dim != AIE_PLANE)
            v.axes[dim - 1] = (aie_axis){dim, s->tile[dim] / lanes_along(s, dim),
                                         lanes_along(s, dim), at->result_steps[dim]};
    }
    v.axes[LOOP_COUNT] =
        (aie_axis){s->lanes[1].dim, s->lanes[1].count, 1, s->lanes[0].count * stored};
    v.axes[LOOP_COUNT + 1] = (aie_axis){s->lanes[0].dim, s->lanes[0].count, 1, stored};
    return cheapest_walk(v);
}

static aie_matrix computed_matrix(const layout *at, const weight_layout *weights)
{
    const strides *given = &at->layer->matrix.strides;
    int32_t bytes = cell_of(at->layer->matrix.type);
    aie_view v = {.strides = {[AIE_COLUMN] = given->dims[AIE_COLUMN] * bytes,
                              given->dims[AIE_FILTER] * bytes},
                  .image_stride = given->image * bytes,
                  .offset = given->offset * bytes,
                  .tensor_bytes = bytes,
                  .tile_bytes = aie_element_bytes(at->schedule->weights),
                  .is_unsigned = is_unsigned(at->layer->matrix.type),
                  .lowered_by = at->layer->matrix.lowered_by};
    return (aie_matrix){v, (int32_t)weights->slots, span_of(at->schedule, AIE_FILTER),
                        (int32_t)weights->step_bytes / at->schedule->weight_buffers};
}

aie_layer describe_tiles(const layout *at, const weight_layout *weights)
{
    const layer_shape *l = at->layer;
    const schedule *s = at->schedule;
    aie_layer table = {.groups = l->groups,
                       .images = l->images,
                       .order = {AIE_PLANE, s->walk[0], s->walk[1], s->walk[2]},
                       .input_count = l->input_count,
                       .result_count = l->result_type == ONNCC_I64 ? 2 : 1,
                       .input_bytes = (int32_t)at->input_bytes,
                       .weight_bytes = (int32_t)weights->bytes,
                       .weight_buffers = s->weight_buffers,
                       .result_bytes = (int32_t)at->result_bytes};
    for (int dim = 0; dim < AIE_DIMS; dim++) {
        table.sizes[dim] = result_length(l, dim);
        table.tile[dim] = s->tile[dim];
        table.strides[dim] = dim == AIE_FILTER ? l->is_depthwise : l->axes[dim].stride;
        table.before[dim] = dim == AIE_FILTER ? 0 : l->axes[dim].before;
    }
    for (int i = 0; i < table.input_count; i++)
        table.inputs[i] = input_view(at, i);
    for (int i = 0; i < table.result_count; i++)
        table.results[i] = result_view(at, i);
    if (l->matrix.is_computed)
        table.matrix = computed_matrix(at, weights);
    return table;
}
