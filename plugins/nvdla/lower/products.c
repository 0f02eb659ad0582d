/* The choices that a convolution leaves: the lanes of its source and its result, how many kernels
 * share the buffer, and whether the pool after it runs on the fly. Each goes by the tilings' cost.
 */
#include <math.h>

#include "lower.h"

static int32_t sdp_rate_of(const lowering *c, const layer *l)
{
    return l->stages[DLA_Y].fields.enable ? c->config->y_rate : c->config->sdp_rate;
}

bool suits_image(const lowering *c, const layer *l, int32_t channels)
{
    if (l->kind != CONVOLUTION || channels > 4 || l->groups > 1 || l->y.dilation > 1 ||
        l->x.dilation > 1 || l->x.before < 0 || l->y.input * l->x.input == 1)
        return false;
    workload w = {
        l->y, l->x, NULL, channels == 1 ? 1 : 4, l->result.channels, true, sdp_rate_of(c, l)};
    return isfinite(choose_tiling(c, &w).cost);
}

/* A window of one row has no use for the rows that its stride skips, so they are not fetched. */
static void skip_rows(const lowering *c, convolution *v)
{
    if (v->y.taps > 1 || v->y.stride == 1)
        return;
    cube *at = &v->source.at;
    *at = part_of(c, *at, (box){0, at->lanes, -v->y.before, v->y.output, 0, at->width});
    at->line_stride *= (size_t)v->y.stride;
    v->y = whole_axis(v->y.output);
}

/* A depthwise layer stays diagonal, and a residual sum needs no second copy. */
static lane_map natural_map(const lowering *c, const layer *l, const tensor *inputs, tensor source)
{
    int32_t channels = l->result.channels;
    if (l->phases > 1)
        return phase_map(c, channels, l->phases);
    if (l->groups == channels && source.map.channels == channels && channels > 1)
        return source.map;
    for (const stage *s = l->stages; s < l->stages + DLA_STAGES; s++)
        if (s->input &&
            inputs[s->input].map.lanes <= least(2 * dla_round_up(channels, c->lanes), DLA_MAX_SIDE))
            return inputs[s->input].map;
    return plain_map(c, channels);
}

/* Groups that a shuffle has scattered, or lanes with gaps, may be worth putting in order first. */
static void order_source(lowering *c, const layer *l, const tensor *inputs, convolution *v)
{
    lane_map plain = plain_map(c, v->source.map.channels);
    if (same_map(v->source.map, plain))
        return;
    convolution ordering = selection(c, v->source, plain);
    convolution ordered = *v;
    ordered.source.map = plain;
    ordered.map = natural_map(c, l, inputs, ordered.source);
    if (convolution_cost(c, v) < convolution_cost(c, &ordering) + convolution_cost(c, &ordered))
        return;
    ordered.source = conformed(c, v->source, plain);
    *v = ordered;
}

/* Where a whole group of kernels leaves no room for the input, each op takes fewer. Each still
 * writes an atom, so the result has gaps until it is put in order. */
static void shorten_groups(const lowering *c, convolution *v)
{
    int64_t bytes = (int64_t)v->source.map.lanes / v->groups * v->y.taps * v->x.taps *
                    dla_precision_bytes(c->precision);
    double lowest = convolution_cost(c, v);
    if (isfinite(lowest) && 2 * dla_weight_banks(c->config, bytes * c->lanes) <= c->config->banks)
        return;
    convolution tried = *v;
    for (int32_t kernels = c->lanes / 2; kernels >= 1; kernels /= 2) {
        int32_t *lane_of = NEW_ARRAY(c->job, int32_t, v->map.channels);
        for (int32_t k = 0; k < v->map.channels; k++)
            lane_of[k] = k / kernels * c->lanes + k % kernels;
        tried.map = map_with(v->map.channels, lane_of);
        double cost = convolution_cost(c, &tried);
        if (cost < lowest)
            lowest = cost, *v = tried;
    }
}

tensor lower_convolution(lowering *c, const layer *l, const void *weights, const tensor *inputs,
                         const layer **pool)
{
    convolution v = {inputs[0],
                     l->y,
                     l->x,
                     l->groups,
                     l->pad_value,
                     weights,
                     natural_map(c, l, inputs, inputs[0]),
                     NULL,
                     sdp_rate_of(c, l)};
    skip_rows(c, &v);
    order_source(c, l, inputs, &v);
    lane_map wanted = v.map;
    shorten_groups(c, &v);
    convolution pooling = v;
    pooling.pool = *pool;
    if (*pool && convolution_cost(c, &pooling) <
                     convolution_cost(c, &v) + pooling_cost(c, *pool, v.map.lanes))
        v = pooling;
    *pool = v.pool;
    extent e = v.pool ? v.pool->result : l->result;
    finish f = prepare_finish(c, l, inputs, v.map);
    tensor result = new_tensor(c, e.height, e.width, v.map);
    add_convolution(c, &v, &f, result.at);
    return conformed(c, result, wanted);
}

/* Packed surfaces lie one below another, like the rows of one tall atom. No window crosses from one
 * to the next, so a single depthwise convolution does all the channels. */
tensor lower_block_sum(lowering *c, const layer *l, tensor x)
{
    x = packed(c, x);
    extent e = l->result;
    tensor result = new_tensor(c, e.height, e.width, x.map);
    int32_t surfaces = (int32_t)dla_ceil(x.at.lanes, c->lanes);
    lane_map atom = plain_map(c, c->lanes);
    tensor tall = {packed_cube(c, x.at.buffer, surfaces * x.at.height, x.at.width, c->lanes), atom};
    tall.at.offset = x.at.offset;
    onncc_axis rows = {tall.at.height, surfaces * e.height, l->y.taps, x.at.height / e.height, 1};
    convolution v = {
        tall, rows, l->x, c->lanes, l->pad_value, .map = atom, .sdp_rate = sdp_rate_of(c, l)};
    add_convolution(c, &v, &(finish){l},
                    packed_cube(c, result.at.buffer, rows.output, e.width, c->lanes));
    return result;
}
