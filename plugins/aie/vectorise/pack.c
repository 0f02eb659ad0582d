/* A tile's weights and constants, as its kernel loads them. */
#include <string.h>

#include "vectorise/vectorise.h"

typedef struct {
    const layer *layer;
    const body *body;
    char *to;
    int32_t group, first_filter; /* of one step of the filter loop, */
    int64_t base;                /* and where that lies */
} packer;

/* With two buffers, loads alternate between them. */
static void put(const packer *p, int64_t offset, aie_element element, double number)
{
    int64_t buffers = p->body->at->schedule->weight_buffers;
    int64_t load = (p->base + offset) / AIE_REGISTER_BYTES;
    char *to = p->to + load % buffers * (p->body->weights.bytes / buffers) +
               load / buffers * AIE_REGISTER_BYTES + offset % AIE_REGISTER_BYTES;
    float real = (float)number;
    uint32_t bits = 0;
    if (element == AIE_FLOAT)
        memcpy(&bits, &real, sizeof bits);
    else
        bits = (uint32_t)(int64_t)number;
    for (int byte = 0; byte < aie_element_bytes(element); byte++)
        to[byte] = (char)(bits >> 8 * byte);
}

/* Across the groups, or -1 for a lane past the last. */
static int64_t filter_of(const packer *p, int jam, int lane)
{
    const schedule *s = p->body->at->schedule;
    int32_t position[AIE_DIMS];
    lane_position(s, lane, position);
    int32_t filter = p->first_filter + jam * lanes_along(s, AIE_FILTER) + position[AIE_FILTER];
    return filter < p->layer->shape.filters ? (int64_t)p->group * p->layer->shape.filters + filter
                                            : -1;
}

static void pack_constants(const packer *p, int jam, int lane, int64_t filter)
{
    const weight_layout *w = &p->body->weights;
    const schedule *s = p->body->at->schedule;
    const finish *f = &p->layer->shape.finish;
    aie_element narrow = s->data == AIE_INT32 ? AIE_INT32 : AIE_INT16;
    int32_t offset = jam * w->jam_step + lane * aie_element_bytes(narrow);
    if (f->has_biases)
        put(p, w->biases + jam * w->jam_step + lane * (int32_t)sizeof(int32_t),
            s->data == AIE_FLOAT ? AIE_FLOAT : AIE_INT32, p->layer->biases[filter]);
    if (f->has_multipliers)
        put(p, w->multipliers + offset, narrow, p->layer->multipliers[filter]);
    if (f->has_remainders)
        put(p, w->remainders + offset, narrow, p->layer->remainders[filter]);
}

/* Points past the end of an axis keep weights of zero. */
static void pack_body(const packer *p, int64_t trip, int jam, int lane, int64_t filter)
{
    const body *b = p->body;
    const grouping *g = b->grouping;
    int64_t first = b->weights.first_body + trip * b->weights.body_bytes + g->weights.lanes[lane];
    int32_t origin[AIE_DIMS];
    for (int dim = AIE_DIMS - 1; dim >= 0; trip /= b->at->sum_trips[dim--])
        origin[dim] = (int32_t)(trip % b->at->sum_trips[dim]) * b->at->schedule->unroll[dim];
    for (int number = 0; number < g->group_count; number++) {
        for (int column = 0; column < g->groups[number].count; column++) {
            int32_t at[AIE_DIMS];
            bool is_inside = true;
            for (int dim = 0; dim < AIE_DIMS; dim++) {
                at[dim] = origin[dim] + g->points[g->groups[number].points[column]].at[dim];
                is_inside &= at[dim] < sum_length(&p->layer->shape, dim);
            }
            if (is_inside)
                put(p, first + b->blocks[jam][number] + g->block.columns[column],
                    g->weights.element, weight_of(p->layer, filter, at));
        }
    }
}

static bool repeats_a_lane(const side *weights, int lane)
{
    for (int earlier = 0; earlier < lane; earlier++)
        if (weights->lanes[earlier] == weights->lanes[lane])
            return true;
    return false;
}

void pack_weights(const layer *l, const body *b, int32_t group_number, int32_t first_filter,
                  char *to)
{
    const layout *at = b->at;
    const schedule *s = at->schedule;
    int64_t trips = (b->weights.step_bytes - b->weights.first_body) / b->weights.body_bytes;
    for (int32_t step = 0; step < at->trips[AIE_FILTER]; step++) {
        packer p = {l,
                    b,
                    to,
                    group_number,
                    first_filter + step * span_of(s, AIE_FILTER),
                    step * b->weights.step_bytes};
        if (has_lower_bound(at))
            put(&p, b->weights.bounds, at->stored, l->shape.finish.min);
        if (has_upper_bound(at))
            put(&p, b->weights.bounds + UPPER_BOUND * aie_element_bytes(at->stored), at->stored,
                l->shape.finish.max);
        for (int i = 0; i < s->jam[AIE_FILTER] * lane_count(s); i++) {
            int jam = i / lane_count(s);
            int lane = i % lane_count(s);
            int64_t filter = filter_of(&p, jam, lane);
            if (filter >= 0)
                pack_constants(&p, jam, lane, filter);
            for (int64_t trip = 0;
                 filter >= 0 && trip < trips && !repeats_a_lane(&b->grouping->weights, lane);
                 trip++)
                pack_body(&p, trip, jam, lane, filter);
        }
    }
}
