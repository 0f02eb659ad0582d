/* From the core's operators to layers.
 *
 * Nodes are offered in order. A layer of bytes is read backwards from the node that rounds it. A
 * later step joins the layer before it, if nothing else reads that and SDP has a stage to spare. */
#ifndef NVDLA_TAKE_H
#define NVDLA_TAKE_H

#include "ir.h"

/* A node that is being replaced. */
typedef struct {
    onncc_job *job;
    const dla_config *config;
    onncc_node *node;
    builder *b;
    const onncc_type *type; /* of its result */
} offer;

/* Each returns NULL when it has replaced the node, and otherwise why not. */
typedef const char *taker(offer *o);

const char *take_node(onncc_node *node);

/* take.c: what the takers share */

/* Each item of a batch has hardware layers of its own. */
enum { MAX_BATCH = 256 };

static inline int32_t largest_divisor(int64_t whole, int32_t limit)
{
    while (whole % limit)
        limit--;
    return limit;
}

static inline value *input_of(const offer *o, size_t index)
{
    return onncc_node_input(o->node, index);
}

/* What `x` is reshaped from, or cast from without a change in what is stored. */
value *underlying(value *x);
/* Why the hardware cannot hold such a tensor, or NULL. */
const char *refuses_tensor(const offer *o, const onncc_type *type);
/* With four axes, for a layer to read. */
value *as_cube(const offer *o, value *x);
value *as_extent(const offer *o, value *x, extent e);
/* A layer of this kind whose result is like `x`, with no window and no stages. */
layer layer_like(layer_kind kind, const value *x);
value *add_layer(const offer *o, const layer *made, onncc_values inputs);
/* Puts `result` in the node's place, and drops what is then unused. */
const char *conclude(const offer *o, value *result);

/* A layer that can still grow, with its inputs. */
typedef struct {
    layer l;
    value *inputs[2 + DLA_STAGES];
    size_t input_count;
    const onncc_node *grown; /* the node that it takes over from, or NULL */
} draft;

/* The layer that makes `x`, if that ends in SDP and is read only by these `uses` of `x`. */
bool reopen(const offer *o, value *x, size_t uses, draft *d);
draft pointwise_draft(const offer *o, value *x);
/* Why `x` cannot be an operand for a result of the offer's type, or NULL. */
const char *refuses_operand(const offer *o, const value *x);
/* Makes it that of this stage. */
void set_tensor_operand(const offer *o, draft *d, stage *s, value *x);
value *add_draft(const offer *o, const draft *d);

/* Of a tensor that is broadcast to `whole`. */
extent extent_within(const value *x, const onncc_type *whole);
/* Its element for this place of the whole. */
double element_at(const value *constant, extent own, int32_t channel, int32_t y, int32_t x);

/* products.c */

/* A convolution, and what makes the source's tensor from its result. */
typedef struct {
    draft d;
    int32_t channels; /* of the source's result; each has `phases` kernels */
    /* Of a matrix product: where its rows lie, and the cube that each was flattened from. */
    enum { AS_A_BATCH, STACKED, TRANSPOSED } rows;
    extent plane;
    onncc_axis block_y, block_x, crop_y, crop_x;
} product;

const char *refuses_product(const offer *o, const onncc_node *node);
/* For a node that is not refused. */
product read_product(const offer *o, const onncc_node *node);
/* Whether the convolution's result is the source's as it stands. */
bool is_plain_product(const product *p);
value *finish_product(const offer *o, const product *p, value *convolved);
/* Sums each window of each channel. */
draft window_sum_draft(const offer *o, value *x, onncc_axis y, onncc_axis columns,
                       int32_t pad_value);
/* One spatial axis of a window node: 0 for rows, and 1 for columns. */
onncc_axis axis_of(const onncc_node *node, int which);
const char *refuses_window(onncc_axis y, onncc_axis x);

/* dense.c */

/* Sets the windows, and returns the extent that they slide over. It builds nothing. */
extent shape_dense(const onncc_node *node, product *p);
/* Turns the node's operands into the convolution's. */
void read_dense(const offer *o, const product *p, value **x, value **weights);
/* The result of a product whose rows are not a batch. */
value *rows_of(const offer *o, const product *p, value *convolved);

/* pools.c */

taker take_max_pool, take_float_average;
/* Of the sums of bytes that the offer's requantise rounds. */
const char *take_byte_average(offer *o, const onncc_node *sums);

/* moves.c */

taker take_cast, take_slice, take_gather, take_transpose, take_concat, take_pad;
value *cropped(const offer *o, value *x, onncc_axis y, onncc_axis columns);
value *picked(const offer *o, value *x, const int32_t *channels, int32_t count);
value *joined(const offer *o, onncc_values parts, int axis);
/* `fill` is a stored number. */
value *padded(const offer *o, value *x, int axis, int32_t before, int32_t after, double fill);
value *interleaved(const offer *o, layer_kind kind, value *x, int32_t rows, int32_t columns);

/* rescale.c: from real scales to SDP's integers */

/* A stored result is clamp(round(source * scale + offset + stored addend * addend_scale)). The
 * source is the stored input, or a convolution's sum with its pad value taken as zero. */
typedef struct {
    int32_t count; /* 1, the layer's channels, or the elements of one item */
    double *scales, *offsets;
    value *addend;
    double addend_scale;
    int32_t min, max;
    bool is_exact; /* the model defines it in integers, so no error is negligible */
} rescaling;

rescaling new_rescaling(const offer *o, int32_t count);
dla_convertor convertor_for(double scale, double offset);
/* Builds the layer with that as its stages. NULL if the scales are beyond SDP. */
value *add_rescaled(const offer *o, draft d, rescaling r);
/* `x` itself, unless the bounds are narrower than a byte. */
value *add_clamp(const offer *o, value *x, int32_t min, int32_t max);
#define BEYOND_SDP "its scales are beyond SDP's arithmetic"

/* bytes.c */

taker take_requantise;
/* The scale and the offset, up to the stored result, of the offer's requantise at one place. */
void read_requantise_at(const offer *o, int32_t channel, int32_t y, int32_t x, double *scale,
                        double *offset);
/* What its numbers vary along. */
extent requantise_extent(const offer *o);
/* With the requantise's bounds, and the numbers still to fill. */
rescaling bounds_of_requantise(const offer *o, int32_t count);

/* lookups.c and dequantised.c */

taker take_lookup, take_quantise;

/* halves.c and functions.c */

taker take_float_product, take_arithmetic, take_function;
/* Times a constant that broadcasts to `x`, which is a cube. */
value *add_scaling(const offer *o, draft d, value *factors);

/* channels.c */

taker take_float_lrn, take_float_softmax;
const char *take_byte_softmax(offer *o, const onncc_node *shares);
/* For a byte that stands for (stored - zero) * scale. */
typedef struct {
    double scale;
    int32_t zero;
} meaning;
const char *take_byte_lrn(offer *o, const onncc_node *lrn, value *x, meaning in, meaning out);

#endif
