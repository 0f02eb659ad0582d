/* A layer as a loop nest, and its one or two stages as problems for the mapper: from main memory to
 * the near one, and around that from far memory to the main one. */
#include "mapping/work.h"
#include "memory/timeline.h"

enum { SMALLER_TRIES = 4 };

static k_access along_loop(int32_t dim, int32_t size)
{
    return (k_access){dim, size, 1, 1, 1, 0};
}

static k_access through_window(int32_t dim, onncc_axis axis)
{
    return (k_access){dim, axis.input, 1, axis.stride, onncc_axis_extent(axis), axis.before};
}

static k_window_axis window_axis(onncc_axis a)
{
    return (k_window_axis){a.input, a.output, a.taps, a.stride, a.dilation, a.before};
}

/* Rows that no window reads are moved too, so that whole planes are one transfer. */
static void lay_out_for_array(const onncc_layer *l, const onncc_array *array, k_nest *nest)
{
    for (int i = 0; i < K_OPERANDS; i++) {
        k_access *axes = nest->operands[i].axes;
        if (i == K_WEIGHTS || !nest->operands[i].bytes)
            continue;
        k_access rows = axes[0];
        int32_t to_the_end = rows.size + rows.before - (l->y.output - 1) * rows.stride;
        rows.extent = rows.extent > to_the_end ? rows.extent : to_the_end;
        k_access columns = along_loop(K_WHOLE, axes[1].size);
        k_access channels = axes[2];
        axes[0] = array->planar ? channels : rows;
        axes[1] = array->planar ? rows : columns;
        axes[2] = array->planar ? columns : channels;
        axes[2].size = (int32_t)align_up((size_t)axes[2].size, (size_t)array->multiple);
    }
    if (!array->planar)
        nest->sizes[K_FILTER] = nest->operands[K_RESULT].axes[2].size;
    nest->filters = l->filters;
    nest->cleared_columns = l->cleared_columns;
}

k_nest nest_of(const work *w)
{
    const onncc_layer *l = &w->layer;
    const k_operand absent = {.bytes = 0};
    const k_access single = along_loop(K_WHOLE, 1);
    k_operand input = {{through_window(K_Y, l->y), through_window(K_X, l->x),
                        along_loop(l->kind == ONNCC_CONVOLUTION ? K_WHOLE : K_FILTER, l->channels)},
                       1};
    if (l->kind == ONNCC_TRANSPOSE)
        input = (k_operand){{input.axes[2], single, input.axes[0]}, 1};
    k_operand weights = {{single, single, along_loop(K_FILTER, l->filters)},
                         kind_has_weights(l->kind)};
    k_operand result = {{along_loop(K_Y, l->y.output), along_loop(K_X, l->x.output),
                         along_loop(K_FILTER, l->filters)},
                        (int32_t)dtype_bytes(l->result_type)};
    const onncc_array *array = w->taken.pattern->array;
    onncc_rescale r = l->rescales && (!weights.bytes || array) ? *l->rescales : (onncc_rescale){0};
    r.offset = weights.bytes ? 0 : r.offset;
    k_nest nest = {l->batch,
                   {l->y.output, l->x.output, l->filters},
                   {input, l->input_count == 2 ? input : absent,
                    w->weights.bytes ? w->weights : weights, result},
                   window_axis(l->y),
                   window_axis(l->x),
                   l->channels,
                   l->variant,
                   l->weight_bits,
                   (uint8_t)l->padding,
                   {flip_of(l->input_types[0]), flip_of(l->input_types[1])},
                   dtype_min(l->result_type) < 0,
                   {r.offset, r.multiplier, r.shift},
                   l->second_multiplier,
                   .narrowing = {l->rounding, l->zero, l->min, l->max}};
    if (array)
        lay_out_for_array(l, array, &nest);
    return nest;
}

static onncc_tile tile_of(const int32_t *tile)
{
    return (onncc_tile){tile[K_Y], tile[K_X], tile[K_FILTER]};
}

/* The near stage */

static onncc_cost kernel_cost(const problem *p, const int32_t *tile)
{
    const work *w = p->context;
    return w->taken.pattern->cost(&w->layer, tile_of(tile));
}

size_t result_overrun(const work *w, int32_t rows)
{
    const onncc_layer *l = &w->layer;
    return w->taken.pattern->overrun
               ? w->taken.pattern->overrun(l, (onncc_tile){rows, l->x.output, l->filters})
               : 0;
}

/* The reserve follows the result's buffer. */
static size_t kernel_reserve(const problem *p, const int32_t *tile)
{
    const work *w = p->context;
    size_t own =
        w->taken.pattern->reserve ? w->taken.pattern->reserve(&w->layer, tile_of(tile)) : 0;
    return max_size(own, p->residences[K_RESULT] == MOVED ? result_overrun(w, tile[K_Y]) : 0);
}

static size_t kernel_block(const problem *p, int32_t filters)
{
    const work *w = p->context;
    return w->taken.pattern->block_bytes(&w->layer, filters);
}

static problem near_problem(const onncc_platform *platform, const work *w, size_t capacity)
{
    static const unsigned roles[K_OPERANDS] = {ONNCC_INPUTS, ONNCC_INPUTS, ONNCC_WEIGHTS,
                                               ONNCC_RESULT};
    const onncc_pattern *pattern = w->taken.pattern;
    k_nest nest = nest_of(w);
    bool is_run = w->layer.kind == ONNCC_RESCALE || w->layer.kind == ONNCC_LOOKUP;
    problem p = {.capacity = capacity,
                 .unrolling = {pattern->unrolling.rows, pattern->unrolling.columns,
                               pattern->unrolling.filters},
                 .multiples = {1, 1, is_run ? w->layer.filters : 1},
                 .divisors_only = platform->chip.plain_mapping,
                 .may_overlap = w->taken.module->double_buffered,
                 .is_waited_for = w->taken.module->wait != NULL,
                 .launch_cycles = w->taken.module->launch_cycles,
                 .store = platform->memories[ONNCC_NEAR].store,
                 .by = platform_scorer(platform),
                 .context = w,
                 .step = kernel_cost,
                 .reserve = kernel_reserve,
                 .block_bytes = kind_has_weights(w->layer.kind) ? kernel_block : NULL};
    if (pattern->array) {
        p.multiples[K_X] = nest.sizes[K_X];
        p.multiples[K_FILTER] = pattern->unrolling.filters;
        p.whole_planes = pattern->array->planar;
    }
    for (int dim = 0; dim < K_DIMS; dim++) {
        p.sizes[dim] = nest.sizes[dim];
        p.unrolling[dim] = p.unrolling[dim] > 0 ? p.unrolling[dim] : 1;
    }
    for (int i = 0; i < K_OPERANDS; i++) {
        p.operands[i] = nest.operands[i];
        p.residences[i] = w->places[i] == ONNCC_NEAR || !(w->taken.module->holds & roles[i])
                              ? IN_PLACE
                          : i == K_WEIGHTS && w->preloaded ? PRELOADED
                                                           : MOVED;
    }
    return p;
}

/* The far stage, whose step is the near stage on a part of the layer */

typedef struct {
    problem near;
    mapping chosen;
} inner_stage;

static onncc_cost inner_cost(const problem *p, const int32_t *tile)
{
    const inner_stage *inner = p->context;
    problem part = inner->near;
    mapping m = inner->chosen;
    for (int dim = 0; dim < K_DIMS; dim++) {
        part.sizes[dim] = tile[dim];
        m.tile[dim] = m.tile[dim] < tile[dim] ? m.tile[dim] : tile[dim];
    }
    mapping_evaluate(&part, &m);
    m.cost.cycles += part.store->restart_cycles;
    return m.cost;
}

bool has_far_operand(const work *w)
{
    bool found = false;
    for (int i = 0; i < K_OPERANDS; i++)
        found |= w->places[i] == ONNCC_FAR;
    return found;
}

static bool map_far_stage(const onncc_platform *platform, work *w, const problem *near,
                          size_t capacity)
{
    inner_stage inner = {*near, w->near};
    problem p = *near;
    p.capacity = capacity;
    p.operands[K_WEIGHTS] = w->weights;
    p.divisors_only = false;
    p.may_overlap = true;
    p.is_waited_for = false;
    p.store = platform->memories[ONNCC_FAR].store;
    p.context = &inner;
    p.step = inner_cost;
    p.reserve = NULL;
    p.block_bytes = NULL;
    for (int dim = 0; dim < K_DIMS; dim++)
        p.multiples[dim] = w->near.tile[dim];
    for (int i = 0; i < K_OPERANDS; i++)
        p.residences[i] = w->places[i] == ONNCC_FAR ? MOVED : IN_PLACE;
    return mapping_search(platform->job, &p, &w->far);
}

static bool map_stages(const onncc_platform *platform, work *w, size_t near_bytes,
                       size_t main_bytes)
{
    problem p = near_problem(platform, w, near_bytes);
    if (!mapping_search(platform->job, &p, &w->near))
        return false;
    w->weights = packed_weights(&p, w->near.tile);
    if (has_far_operand(w) && !map_far_stage(platform, w, &p, main_bytes))
        return false;
    w->cost =
        cost_plus((onncc_cost){0}, has_far_operand(w) ? w->far.cost : w->near.cost, w->layer.batch);
    return true;
}

/* A far tile is made of whole near ones. So those must be smaller than its room, and where far
 * tensors are cut, smaller ones than the best may let it take a better shape. */
bool map_work(const onncc_platform *platform, work *w, size_t near_bytes, size_t main_bytes)
{
    if (has_far_operand(w) && near_bytes > main_bytes)
        near_bytes = main_bytes;
    if (!map_stages(platform, w, near_bytes, main_bytes))
        return false;
    bool cuts_tensors = w->places[K_INPUT] == ONNCC_FAR || w->places[K_RESULT] == ONNCC_FAR;
    scorer by = platform_scorer(platform);
    work smaller = *w;
    for (int i = 0; cuts_tensors && i < SMALLER_TRIES; i++) {
        if (!map_stages(platform, &smaller, smaller.near.bytes / 3 * 2, main_bytes))
            break;
        if (score_of(by, smaller.cost) < score_of(by, w->cost))
            *w = smaller;
    }
    return true;
}

size_t least_near_bytes(const onncc_platform *platform, const work *w)
{
    problem p = near_problem(platform, w, SIZE_MAX);
    int32_t filters =
        p.multiples[K_FILTER] < p.sizes[K_FILTER] ? p.multiples[K_FILTER] : p.sizes[K_FILTER];
    mapping m = {
        {1, p.multiples[K_X], filters}, {K_Y, K_X, K_FILTER}, {K_DIMS, K_DIMS, K_DIMS, K_DIMS}};
    mapping_evaluate(&p, &m);
    return m.bytes;
}
