/* Cross-layer equalisation. One scale serves all the channels of an activation, so a quiet channel
 * gets few steps. Between two convolutions, with at most a Relu in the way, a channel can be
 * divided by any positive factor in the first and multiplied by it in the second. */
#include <math.h>

#include "quant/layer.h"
#include "quant/sites.h"

/* The samples may have missed what a quiet channel does, so it is raised no more than this. */
#define MAX_GAIN 16

static bool has_own_weights(const onncc_node *node)
{
    return onncc_node_is(node, "conv") && is_float_product(node) && node->inputs[1].value->constant;
}

static onncc_node *producing_conv(const value *x)
{
    onncc_node *node = x->producer;
    if (onncc_node_is(node, "clamp") && onncc_node_real(node, "min", -INFINITY) == 0 &&
        onncc_node_real(node, "max", INFINITY) == INFINITY && node->inputs[0].value->use_count == 1)
        node = node->inputs[0].value->producer;
    return node && has_own_weights(node) ? node : NULL;
}

bool is_equalisable(const value *x)
{
    for (const use *edge = x->first_use; edge; edge = edge->next)
        if (edge->user->graph != x->graph || !has_own_weights(edge->user))
            return false;
    return producing_conv(x) != NULL;
}

/* For each input channel, its weights' mean square as a share of their filters' largest. */
static void add_weight_shares(const onncc_node *conv, double *shares)
{
    const float *weights = onncc_value_data(conv->inputs[1].value);
    const onncc_type *type = input_type(conv, 1);
    weight_map map = weight_map_of(conv);
    int64_t size = type_product(type, 1, type->rank);
    for (int64_t first = 0; first < onncc_type_elements(type); first += size) {
        double largest = 0;
        for (int64_t i = first; i < first + size; i++)
            largest = fmax(largest, fabsf(weights[i]));
        for (int64_t i = first; largest > 0 && isfinite(largest) && i < first + size; i++)
            shares[channel_at(map, i)] += weights[i] / largest * (weights[i] / largest);
    }
}

static void normalise(double *numbers, size_t count)
{
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, numbers[i]);
    for (size_t i = 0; i < count; i++)
        numbers[i] = largest > 0 ? fmax(numbers[i] / largest, 1.0 / MAX_GAIN) : 1;
}

/* A depthwise layer scales each channel by itself, so it takes any factors for nothing. Any other
 * pays for them in the rounding of its weights, and the two errors balance at the square root. */
real_list balancing_factors(onncc_job *job, const value *x, const double *peaks)
{
    size_t channels = (size_t)x->type.dims[1];
    double *factors = memory_copy(job, peaks, channels * sizeof *peaks);
    double *weights = NEW_ARRAY(job, double, channels);
    bool mixed = false;
    for (const use *edge = x->first_use; edge; edge = edge->next) {
        if (input_type(edge->user, 1)->dims[1] > 1) {
            add_weight_shares(edge->user, weights);
            mixed = true;
        }
    }
    for (size_t i = 0; i < channels; i++)
        weights[i] = sqrt(weights[i]);
    normalise(factors, channels);
    normalise(weights, channels);
    for (size_t i = 0; i < channels; i++)
        factors[i] = rounded_to_f32(mixed ? sqrt(factors[i] / weights[i]) : factors[i]);
    return (real_list){channels, factors};
}

void equalise(const value *x, real_list factors)
{
    onncc_node *first = producing_conv(x);
    builder *b = onncc_builder_before(first);
    for (size_t i = 1; i < first->input_count; i++) {
        value *old = first->inputs[i].value;
        node_set_input(first, i,
                       divide(b, old, on_axis(b, real_vector(b, factors), 0, old->type.rank)));
    }
    if (first != x->producer)
        first->outputs[0]->name = NULL; /* it no longer holds the source's tensor */
    for (const use *edge = x->first_use; edge; edge = edge->next) {
        const value *old = edge->user->inputs[1].value;
        value *scaled = constant_zeros(b->job, &old->type);
        const float *from = old->constant->data;
        float *to = scaled->constant->data;
        int64_t size = type_product(&old->type, 1, old->type.rank);
        int64_t taps = type_product(&old->type, 2, old->type.rank);
        for (int64_t i = 0, count = onncc_type_elements(&old->type); i < count;) {
            const double *factor = &factors.items[channel_at(weight_map_of(edge->user), i)];
            for (int64_t filter_end = i + size; i < filter_end; factor++)
                for (int64_t end = i + taps; i < end; i++)
                    to[i] = (float)(from[i] * *factor);
        }
        node_set_input(edge->user, 1, scaled);
    }
}
