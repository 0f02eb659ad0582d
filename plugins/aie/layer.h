/* A layer, as one loop nest: for each plane, row, column and filter of the result, a sum over the
 * taps of three axes and over channels. A matrix product is a row of pixels with one tap. */
#ifndef AIE_PLUGIN_LAYER_H
#define AIE_PLUGIN_LAYER_H

#include <onncc/terse.h>

#include "aie_layer.h"

enum { AIE_CHANNEL = AIE_FILTER };

/* A wide remainder is loaded in two words, of which the lower has so many bits. */
enum { LOW_BITS = 30 };

/* What becomes of a sum. It starts from a bias. An integer result is then
 * clamp(round((sum * multiplier + remainder) / 2^shift)). */
typedef struct {
    bool has_biases, has_multipliers, has_remainders;
    bool has_wide_scales; /* otherwise multipliers and remainders fit 16 bits */
    bool rescales;        /* otherwise an integer result is the low bits of the sum */
    onncc_rounding rounding;
    double min, max;
} finish;

/* In elements. */
typedef struct {
    int64_t offset, image, dims[AIE_DIMS];
} strides;

/* All that its kernel depends on. Shapes are compared as bytes, so each starts zeroed. */
typedef struct {
    int32_t images, groups;
    int32_t filters, channels; /* of a group */
    bool is_depthwise;         /* each filter has one channel, its own */
    onncc_axis axes[AIE_FILTER];
    /* The terms of a sum are the taps of its plane axis. */
    int input_count;
    onncc_dtype input_types[AIE_MAX_VIEWS], result_type;
    strides inputs[AIE_MAX_VIEWS];
    int32_t lowered_by; /* each input, as the host gathers it */
    /* The second input of a product of two that are computed. Its channels are its columns. */
    struct {
        bool is_computed;
        onncc_dtype type;
        strides strides;
        int32_t lowered_by;
    } matrix;
    aie_element data, weights; /* the narrowest that hold them */
    bool needs_80_bits;
    bool must_have_channels_last, may_have_channels_last; /* the result */
    finish finish;
} layer_shape;

typedef struct {
    layer_shape shape;
    onncc_node *nodes[3]; /* that it replaces, in order; NULL after the last */
    value *inputs[AIE_MAX_VIEWS];
    int32_t padding, shift;
    /* Without a constant, each plane has one weight. */
    const value *weights;
    int64_t weight_zero, filter_stride, weight_strides[AIE_DIMS];
    double plane_weights[AIE_MAX_VIEWS];
    /* For each filter */
    double *biases;
    int64_t *multipliers, *remainders;
} layer;

static inline int32_t result_length(const layer_shape *l, int dim)
{
    return dim == AIE_FILTER ? l->filters : l->axes[dim].output;
}

static inline int32_t sum_length(const layer_shape *l, int dim)
{
    return dim == AIE_CHANNEL ? l->channels : l->axes[dim].taps;
}

static inline int32_t divide_up(int32_t number, int32_t by)
{
    return (number + by - 1) / by;
}

static inline int32_t round_up(int32_t number, int32_t to)
{
    return divide_up(number, to) * to;
}

/* read.c */

/* Whether a layer could begin with the node. */
bool may_begin_layer(const onncc_node *node);
/* NULL, or why it does not. */
const char *read_layer(onncc_node *node, layer *l);
onncc_node *last_node(const layer *l);
/* Filters are numbered across the groups. */
double weight_of(const layer *l, int64_t filter, const int32_t *point);

/* rescale.c: sets the finish and its numbers, and the types, from the nodes after the first. */
const char *read_finish(layer *l);

#endif
