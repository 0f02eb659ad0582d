/* A layer's weights and constants, as its kernel loads them: one block for each tile of filters.
 * A matrix that is computed gets zeros there, and a list of slots for the host to fill. */
#include <string.h>

#include "vectorise/vectorise.h"

typedef struct {
    const layer *layer;
    const body *body;
    char *block;
    int32_t group, first_filter; /* of one step of the filter loop, */
    int64_t base;                /* and where that lies */
    aie_slot *next_slot;         /* if slots are being listed */
} packer;

/* With two buffers, loads alternate between them. */
static int64_t place_of(const packer *p, int64_t offset)
{
    int64_t buffers = p->body->at->schedule->weight_buffers;
    int64_t load = (p->base + offset) / AIE_REGISTER_BYTES;
    return load % buffers * (p->body->weights.bytes / buffers) +
           load / buffers * AIE_REGISTER_BYTES + offset % AIE_REGISTER_BYTES;
}

static void put(const packer *p, int64_t offset, aie_element element, double number)
{
    char *to = p->block + place_of(p, offset);
    uint32_t bits = 0;
    if (element == AIE_FLOAT)
        memcpy(&bits, &(float){(float)number}, sizeof bits);
    else
        bits = (uint32_t)(int64_t)number;
    for (int byte = 0; byte < aie_element_bytes(element); byte++)
        to[byte] = (char)(bits >> 8 * byte);
}

static void pack_constants(const packer *p, int jam, int lane, int64_t filter)
{
    const weight_layout *w = &p->body->weights;
    const schedule *s = p->body->at->schedule;
    const finish *f = &p->layer->shape.finish;
    int32_t words = jam * w->jam_step + lane * (int32_t)sizeof(int32_t);
    int32_t halves = jam * w->jam_step + lane * (int32_t)sizeof(int16_t);
    int64_t remainder = p->layer->remainders[filter];
    if (f->has_biases)
        put(p, w->biases + words, s->data == AIE_FLOAT ? AIE_FLOAT : AIE_INT32,
            p->layer->biases[filter]);
    if (scales_in_80_bits(&p->layer->shape, s)) {
        put(p, w->multipliers + words, AIE_INT32, (double)p->layer->multipliers[filter]);
        put(p, w->remainders + words, AIE_INT32, (double)(remainder & ((1 << LOW_BITS) - 1)));
        put(p, w->remainders + words + lane_count(s) * (int32_t)sizeof(int32_t), AIE_INT32,
            (double)(remainder >> LOW_BITS));
        return;
    }
    if (f->has_multipliers)
        put(p, w->multipliers + halves, AIE_INT16, (double)p->layer->multipliers[filter]);
    if (f->has_remainders)
        put(p, w->remainders + halves, AIE_INT16, (double)remainder);
}

/* Points past the end of an axis keep weights of zero. */
static void pack_body(packer *p, int64_t trip, int jam, int lane, int64_t filter)
{
    const body *b = p->body;
    const grouping *g = b->grouping;
    int64_t first = b->weights.first_body + trip * b->weights.body_bytes + g->weights.lanes[lane];
    int32_t origin[AIE_DIMS];
    for (int dim = AIE_DIMS - 1; dim >= 0; trip /= b->at->sum_trips[dim--])
        origin[dim] = (int32_t)(trip % b->at->sum_trips[dim]) * b->at->schedule->unroll[dim];
    for (int number = 0; number < g->group_count; number++) {
        for (int column = 0; column < g->groups[number].count; column++) {
            int64_t offset = first + b->blocks[jam][number] + g->block.columns[column];
            int32_t at[AIE_DIMS];
            bool is_inside = true;
            for (int dim = 0; dim < AIE_DIMS; dim++) {
                at[dim] = origin[dim] + g->points[g->groups[number].points[column]].at[dim];
                is_inside &= at[dim] < sum_length(&p->layer->shape, dim);
            }
            if (is_inside && p->next_slot)
                *p->next_slot++ = (aie_slot){(int32_t)place_of(p, offset),
                                             (uint16_t)at[AIE_CHANNEL], (uint16_t)filter};
            else if (is_inside)
                put(p, offset, g->weights.element, weight_of(p->layer, filter, at));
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

static void pack_lane(packer *p, int jam, int lane)
{
    const layer_shape *l = &p->layer->shape;
    const body *b = p->body;
    int32_t position[AIE_DIMS];
    lane_position(b->at->schedule, lane, position);
    int32_t own =
        p->first_filter + jam * lanes_along(b->at->schedule, AIE_FILTER) + position[AIE_FILTER];
    int64_t filter = (int64_t)p->group * l->filters + own;
    int64_t trips = (b->weights.step_bytes - b->weights.first_body) / b->weights.body_bytes;
    bool has_weights = p->next_slot || (own < l->filters && !l->matrix.is_computed);
    if (own < l->filters)
        pack_constants(p, jam, lane, filter);
    for (int64_t trip = 0;
         has_weights && trip < trips && !repeats_a_lane(&b->grouping->weights, lane); trip++)
        pack_body(p, trip, jam, lane, filter);
}

static void pack_step(packer *p)
{
    const layout *at = p->body->at;
    const finish *f = &p->layer->shape.finish;
    if (has_lower_bound(at))
        put(p, 0, at->stored, f->min);
    if (has_upper_bound(at))
        put(p, UPPER_BOUND * aie_element_bytes(at->stored), at->stored, f->max);
    if (scales_in_80_bits(at->layer, at->schedule))
        put(p, ONE * (int32_t)sizeof(int32_t), AIE_INT32, 1);
    for (int jam = 0; jam < at->schedule->jam[AIE_FILTER]; jam++)
        for (int lane = 0; lane < lane_count(at->schedule); lane++)
            pack_lane(p, jam, lane);
}

value *pack_weights(onncc_builder *builder, const layer *l, const body *b)
{
    const schedule *s = b->at->schedule;
    int32_t tiles = divide_up(l->shape.filters, s->tile[AIE_FILTER]);
    int64_t bytes = (int64_t)l->shape.groups * tiles * b->weights.bytes;
    char *to = NULL;
    value *packed =
        build_vector(builder, ONNCC_U8, bytes + b->weights.slots * (int64_t)sizeof(aie_slot), &to);
    for (int64_t block = 0; to && block < (int64_t)l->shape.groups * tiles; block++) {
        for (int32_t step = 0; step < b->at->trips[AIE_FILTER]; step++) {
            bool lists_slots = b->weights.slots && block == 0 && step == 0;
            pack_step(&(packer){l, b, to + block * b->weights.bytes, (int32_t)(block / tiles),
                                (int32_t)(block % tiles) * s->tile[AIE_FILTER] +
                                    step * span_of(s, AIE_FILTER),
                                step * b->weights.step_bytes,
                                lists_slots ? (aie_slot *)(void *)(to + bytes) : NULL});
        }
    }
    return packed;
}
