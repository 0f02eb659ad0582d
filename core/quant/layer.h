/* The kinds of node that layers are made of, and the parts of an integer layer. */
#ifndef CORE_QUANT_LAYER_H
#define CORE_QUANT_LAYER_H

#include "quant/rescale.h"

/* These four are false for NULL. */

/* The products that modules take. */
bool is_conv_or_matmul(const onncc_node *node);
/* Either of those, or a conv_transpose. */
bool is_product(const onncc_node *node);
/* One of f32 that could become an integer layer. */
bool is_float_product(const onncc_node *node);
/* Its result holds only numbers that its first input does, and zeros. */
bool only_moves(const onncc_node *node);

/* The axis of a product's operand that is not summed over, so that its scale may vary along it. -1
 * if there is none. */
int kept_axis(const onncc_node *product, size_t side);
/* Whether a constant that broadcasts to `whole` is alike along every axis but this one, or -1. */
bool varies_only_along(const onncc_type *constant, const onncc_type *whole, int axis);

/* Where the constant weights of a conv, or of a matmul with one matrix, belong. */
typedef struct {
    int64_t filters, filter_step, channels, channel_step, group_filters;
} weight_map;

weight_map weight_map_of(const onncc_node *product);

static inline int64_t filter_at(weight_map map, int64_t index)
{
    return index / map.filter_step % map.filters;
}

static inline int64_t channel_at(weight_map map, int64_t index)
{
    return filter_at(map, index) / map.group_filters * map.channels +
           index / map.channel_step % map.channels;
}

/* For each tap of a convolution, the share of the results in which it misses the padding. */
value *tap_shares(builder *b, const onncc_node *conv);
/* Whether each filter's weights are -1, 0 and 1 times one number. */
bool has_ternary_weights(const onncc_node *product);

/* A conv or a matmul, not empty, with one set of constant i8 weights and sums in i32; and the
 * requantise of those sums, if that alone reads them and has one constant rescaling for each
 * filter.
 */
typedef struct {
    onncc_node *product;
    onncc_node *last; /* the requantise, or else the product */
    int64_t filters;
    narrowing how;
} integer_layer;

bool read_integer_layer(onncc_node *product, integer_layer *layer);
/* The same for weights of another type. */
bool read_layer_with_weights(onncc_node *product, onncc_dtype weight_type, integer_layer *layer);
/* With the convolution's bias in the offset. */
k_rescale integer_layer_rescale(const integer_layer *layer, int64_t filter);

#endif
