/* The calls of a body: their order, what they read, and where their weights lie. */
#include <stdlib.h>

#include "vectorise/vectorise.h"

weight_layout lay_out_weights(const layout *at, const grouping *g)
{
    const schedule *s = at->schedule;
    const finish *f = &at->layer->finish;
    int32_t unit = s->weight_buffers * AIE_REGISTER_BYTES;
    int32_t words = lane_count(s) * (int32_t)sizeof(int32_t);
    bool is_wide = scales_in_80_bits(at->layer, s);
    weight_layout w = {
        .biases = is_wide || has_lower_bound(at) || has_upper_bound(at) ? AIE_REGISTER_BYTES : 0};
    w.multipliers = w.biases + (f->has_biases ? words : 0);
    w.remainders = w.multipliers + (is_wide ? words : f->has_multipliers ? AIE_REGISTER_BYTES : 0);
    w.jam_step = w.remainders +
                 (is_wide             ? 2 * words
                  : f->has_remainders ? AIE_REGISTER_BYTES
                                      : 0) -
                 w.biases;
    w.first_body = round_up(w.biases + s->jam[AIE_FILTER] * w.jam_step, unit);
    w.step_bytes = w.body_bytes =
        round_up(s->jam[AIE_FILTER] * g->group_count * g->block_bytes, unit);
    for (int dim = 0; dim < AIE_DIMS; dim++)
        w.step_bytes *= at->sum_trips[dim];
    w.step_bytes += w.first_body;
    w.bytes = w.step_bytes * at->trips[AIE_FILTER];
    if (at->layer->matrix.is_computed)
        w.slots = (int64_t)at->layer->channels * s->jam[AIE_FILTER] * g->block_bytes /
                  (g->block.count * aie_element_bytes(s->weights));
    return w;
}

typedef struct {
    int32_t keys[3];
    call call;
} ranked;

static int by_keys(const void *left, const void *right)
{
    const int32_t *a = ((const ranked *)left)->keys;
    const int32_t *b = ((const ranked *)right)->keys;
    int i = a[0] != b[0] ? 0 : a[1] != b[1] ? 1 : 2;
    return (a[i] > b[i]) - (a[i] < b[i]);
}

static demand demand_of(const body *b, call c, bool for_first_sum)
{
    int32_t position[AIE_DIMS];
    sum_position(b->at->schedule, for_first_sum ? 0 : c.sum, position);
    return data_demand(b->at, b->grouping, &b->grouping->groups[c.group],
                       offset_of_result(b->at, position));
}

/* A call comes when its last row has arrived, and before those that read only that row, so that the
 * row before is freed soonest. */
static ranked rank(const body *b, call c)
{
    demand d = demand_of(b, c, b->at->schedule->follows_weights);
    int32_t last = d.base + d.columns[d.count - 1];
    return (ranked){{last / b->at->row_bytes, d.base + d.columns[0], c.sum * MAX_CALLS + c.group},
                    c};
}

const char *order_calls(const layout *at, const grouping *g, body *b)
{
    const schedule *s = at->schedule;
    ranked all[MAX_CALLS];
    b->at = at;
    b->grouping = g;
    b->weights = lay_out_weights(at, g);
    b->data_side = data_side(at);
    b->count = sum_count(s) * g->group_count;
    if (b->count > MAX_CALLS)
        return "its body does not fit the program memory";
    for (int i = 0; i < b->count; i++) {
        call c = {(int16_t)(i / g->group_count), (int16_t)(i % g->group_count)};
        all[i] = rank(b, c);
        b->blocks[c.sum][c.group] = NO_ADDRESS;
    }
    qsort(all, (size_t)b->count, sizeof *all, by_keys);
    int32_t next_block = 0;
    for (int i = 0; i < b->count; i++) {
        call c = b->calls[i] = all[i].call;
        int32_t *block = &b->blocks[c.sum / (sum_count(s) / s->jam[AIE_FILTER])][c.group];
        if (*block == NO_ADDRESS) {
            *block = next_block;
            next_block += g->block_bytes;
        }
        operand *data = &b->data[i];
        operand *weights = &b->coefficients[i];
        data->wanted = demand_of(b, c, false);
        weights->wanted = g->block;
        weights->wanted.base = b->weights.first_body + *block;
        if (!find_cover(&b->data_side, &data->wanted, false, &data->needed) ||
            !find_cover(&g->weights, &weights->wanted, true, &weights->needed))
            return "no register holds a call's data";
    }
    return NULL;
}
