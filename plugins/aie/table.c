/* A layer as the host's runtime has it, and the time that it takes there. */
#include <math.h>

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

/* The host may walk the axes in any order. */
static aie_view cheapest_walk(aie_view given)
{
    aie_view best = given;
    for (int axis = 0; axis + 1 < AIE_TILE_AXES; axis++) {
        aie_view other = with_innermost(given, axis);
        best = aie_copy_cycles(&other, 1) < aie_copy_cycles(&best, 1) ? other : best;
    }
    return best;
}

static int32_t smaller(int32_t a, int32_t b)
{
    return a < b ? a : b;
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
                  .is_unsigned =
                      l->input_types[input] == ONNCC_U8 || l->input_types[input] == ONNCC_U16,
                  .lowered_by = l->input_types[input] == ONNCC_U16 ? -INT16_MIN : 0};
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
    return table;
}

/* The estimate */

enum { FOLLOWED_ROUNDS = 4 };

/* The shares of a core's later jobs that need a new input, and new weights. */
typedef struct {
    double inputs, weights;
} renewals;

static renewals renewals_of(const aie_layer *l)
{
    double filter_tiles = aie_tiles_along(l, AIE_FILTER);
    double inner_tiles = 1;
    for (int position = AIE_DIMS - 1; l->order[position] != AIE_FILTER; position--)
        inner_tiles *= aie_tiles_along(l, l->order[position]);
    return (renewals){inner_tiles == 1 && !l->strides[AIE_FILTER] ? 1 / filter_tiles : 1,
                      filter_tiles > 1 ? 1 / inner_tiles
                                       : (l->groups - 1) / (double)aie_job_count(l)};
}

/* As runtime/aie_jobs.c goes, with every job the average one. */
static double follow_rounds(const aie_layer *l, double kernel_cycles, int cores, int64_t rounds)
{
    double done[AIE_STREAMS] = {0};
    double host = 0;
    double gathering = (double)aie_gather_cycles(l);
    double scattering = (double)aie_copy_cycles(l->results, l->result_count);
    for (int64_t round = 0; round <= rounds; round++) {
        renewals share = round ? renewals_of(l) : (renewals){1, 1};
        double bytes = sizeof(aie_command) + share.inputs * l->input_bytes +
                       share.weights * l->weight_bytes + l->result_bytes;
        for (int core = 0; core < cores; core++) {
            host += round < rounds ? share.inputs * gathering : 0;
            host = round ? fmax(host + AIE_DRIVER_CYCLES, done[core] + AIE_STREAM_LATENCY) : host;
            done[core] = host + AIE_DRIVER_CYCLES + AIE_STREAM_LATENCY + AIE_JOB_CYCLES +
                         kernel_cycles + bytes / AIE_STREAM_BYTES;
            host += (round < rounds ? (2 + share.weights) * AIE_DRIVER_CYCLES : 0) +
                    (round ? scattering : 0);
        }
    }
    return host;
}

double estimate_cycles(const aie_layer *l, int64_t kernel_cycles)
{
    int64_t jobs = aie_job_count(l);
    int64_t rounds = (jobs + l->cores - 1) / l->cores;
    int cores = (int)((jobs + rounds - 1) / rounds);
    int64_t followed = rounds < FOLLOWED_ROUNDS ? rounds : FOLLOWED_ROUNDS;
    double total = follow_rounds(l, (double)kernel_cycles, cores, followed);
    if (rounds > followed)
        total += (double)(rounds - followed) *
                 (total - follow_rounds(l, (double)kernel_cycles, cores, followed - 1));
    /* The last core may have fewer jobs, which saves time only as far as the host is the limit. */
    double host_each = renewals_of(l).inputs * (double)aie_gather_cycles(l) +
                       3 * AIE_DRIVER_CYCLES + (double)aie_copy_cycles(l->results, l->result_count);
    double host_share = fmin(host_each * (double)(rounds * cores) / total, 1);
    return total - host_share * host_each * (double)(rounds * cores - jobs);
}
