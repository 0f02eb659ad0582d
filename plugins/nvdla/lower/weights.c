/* Weights in the order in which the MAC array reads them. The last group of kernels, and the last
 * block of channels, are short and not padded. */
#include "lower.h"

typedef struct {
    int32_t kernels, kernel; /* of the group */
    int32_t rows, columns, lanes;
    int32_t block, merged; /* powers of two */
} order;

/* Within a group: block of lanes, row, column, kernel, lane. An image's merged rows come between
 * the last two. */
static int64_t position_of(const order *o, int32_t lane, int32_t row, int32_t column)
{
    int64_t before = lane & -o->block;
    int64_t lanes = least(o->block, o->lanes - before);
    int32_t top = row & -o->merged;
    int64_t rows = least(o->merged, o->rows - top);
    return before * o->rows * o->columns * o->kernels +
           (((int64_t)top * o->columns + column) * o->kernels + o->kernel * rows + row - top) *
               lanes +
           lane - before;
}

/* Activations mostly share a sign, so the sum of a kernel's rounding errors would be added to every
 * result alike, and no pooling would average it out. A weight goes to the farther of its two halves
 * where that does more for the sum than it costs; the fewer weights are left, the sooner. */
static uint16_t round_weight(float weight, int64_t left, float *sum)
{
    uint16_t near = dla_half_from_float(weight);
    float error = dla_half_to_float(near) - weight;
    uint16_t far = (uint16_t)(near + ((error < 0) != (weight < 0) ? 1 : -1));
    float other = dla_half_to_float(far) - weight;
    bool helps = error != 0 && (other * other - error * error) * (float)left <
                                   4 * (error - other) * (2 * *sum + error + other);
    *sum += helps ? other : error;
    return helps ? far : near;
}

static void pack_kernel(const lowering *c, const convolution *v, const order *o, int32_t channel,
                        int32_t first_lane, void *group)
{
    int32_t depth = v->source.map.channels / v->groups;
    const int32_t *lane_of =
        v->source.map.lane_of + (int64_t)(channel / (v->map.channels / v->groups)) * depth;
    int32_t folded = v->source.is_image ? v->source.at.lanes : 0;
    int64_t from = (int64_t)channel * depth * v->y.taps * v->x.taps;
    int64_t end = from + (int64_t)depth * v->y.taps * v->x.taps;
    float errors = 0;
    for (int32_t i = 0; i < depth; i++) {
        for (int32_t row = 0; row < v->y.taps; row++) {
            for (int32_t column = 0; column < v->x.taps; column++, from++) {
                int64_t to = position_of(o, lane_of[i] - first_lane + column * folded, row,
                                         folded ? 0 : column);
                if (c->precision == DLA_INT8)
                    ((int8_t *)group)[to] =
                        (int8_t)(v->weights ? ((const int8_t *)v->weights)[from] : 1);
                else
                    ((uint16_t *)group)[to] = round_weight(
                        v->weights ? ((const float *)v->weights)[from] : 1, end - from, &errors);
            }
        }
    }
}

buffer *pack_weights(lowering *c, const convolution *v, const workload *w, const int32_t *channels,
                     int32_t first_lane)
{
    int64_t kernel_bytes =
        (int64_t)w->lanes * w->y.taps * w->x.taps * dla_precision_bytes(c->precision);
    size_t bytes = (size_t)dla_round_up(w->kernels * kernel_bytes, c->config->entry_bytes);
    char *data = stage_constant(c, bytes);
    order o = {.rows = w->y.taps,
               .columns = w->is_image ? 1 : w->x.taps,
               .lanes = w->is_image ? w->lanes * w->x.taps : w->lanes,
               .block = c->config->atomic_c,
               .merged = merged_rows(c, w)};
    for (int32_t k = 0; k < w->kernels; k++) {
        o.kernel = k % c->lanes;
        o.kernels = (int32_t)least(c->lanes, w->kernels - (k - o.kernel));
        if (channels[k] >= 0)
            pack_kernel(c, v, &o, channels[k], first_lane, data + (k - o.kernel) * kernel_bytes);
    }
    return keep_constant(c, bytes);
}
