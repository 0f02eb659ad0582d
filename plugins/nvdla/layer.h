/* The DLA's layers, each of which is one `nvdla.layer` node of the IR.
 *
 * take/ makes them from the core's operators, in the hardware's own numbers; body.c says what those
 * compute; and lower/ turns them into hardware layers. Their tensors have four axes. The hardware
 * has only signed bytes and halves, so u8 is stored less 128, and f32 is stored as f16. */
#ifndef NVDLA_LAYER_H
#define NVDLA_LAYER_H

#include <onncc/terse.h>

#include "dla_config.h"
#include "dla_descriptors.h"
#include "dla_half.h"

#define LAYER_OP "nvdla.layer"
#define NEW_ARRAY(job, type, count) ((type *)onncc_alloc(job, (size_t)(count), sizeof(type)))

typedef onncc_builder builder;

typedef struct {
    int32_t batch, channels, height, width;
} extent;

typedef enum {
    /* These three end in SDP. */
    CONVOLUTION, /* its weights are input 1 */
    BLOCK_SUM,   /* over windows whose rows divide the plane evenly */
    POINTWISE,
    POOL,
    CHANNEL_TABLE, /* CDP */
    SOFTMAX,       /* on the CPU */
    /* The rest only move elements. */
    VIEW, /* the same channels, with another type or other rows */
    CROP,
    PICK, /* of channels */
    JOIN,
    STACK,      /* the items of a batch, one below another */
    UNSTACK,    /* each row becomes an item */
    INTERLEAVE, /* channel (c * y.stride + j) * x.stride + i becomes pixel (j, i) of a block of c */
    REPEAT,     /* each pixel, to fill such a block */
} layer_kind;

/* A stage of SDP. An operand that is not for the whole layer is a tensor, or else constants. */
typedef struct {
    dla_sdp_stage fields;
    size_t input;             /* the tensor's position among the node's inputs, or 0 */
    const int16_t *alu, *mul; /* by channel, or by channel, row and column */
} stage;

typedef struct {
    double factor, bias, power;
} lrn_terms;

typedef struct {
    layer_kind kind;
    onncc_dtype dtype;
    extent result;
    int64_t macs;
    /* An axis may have less input than the tensor, and a negative `before` skips some. */
    onncc_axis y, x;
    int32_t pad_value;

    int32_t groups;
    int32_t phases; /* if an INTERLEAVE follows, the pixels of its block */

    stage stages[DLA_STAGES];
    dla_convertor out;
    const dla_lut *lut;
    const float *function; /* what an f16 table approximates, for each of the 65,536 halves */

    int pool_mode;
    dla_cdp_op cdp;
    lrn_terms lrn; /* what an f16 CDP table approximates */
    dla_cpu_op cpu;
    const int32_t *picks;
    int axis;
} layer;

extern const onncc_op_def layer_op;

/* NULL for any other node, and for NULL. */
const layer *layer_of(const onncc_node *node);
value *build_layer(builder *b, onncc_job *job, const layer *made, onncc_values inputs);
/* body.c */
value *expand_layer(builder *b, const onncc_node *node);

static inline const dla_config *config_of(const onncc_job *job)
{
    return dla_config_named(onncc_option_text(job, "config"));
}

static inline int precision_of(onncc_dtype dtype)
{
    return is_byte(dtype) ? DLA_INT8 : DLA_FP16;
}

/* How much less than its number a stored element is. */
static inline int32_t storage_offset(onncc_dtype dtype)
{
    return dtype == ONNCC_U8 ? 128 : 0;
}

/* The channels of one atom. */
static inline int32_t atom_lanes(const dla_config *config, int precision)
{
    return config->atom / dla_precision_bytes(precision);
}

static inline int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t most(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* Any tensor, with ones or products of its axes where it has not four. */
extent extent_of_type(const onncc_type *type);

static inline extent extent_of(const value *x)
{
    return extent_of_type(onncc_value_type(x));
}

static inline int64_t area_of(extent e)
{
    return (int64_t)e.height * e.width;
}

static inline bool same_extent(extent a, extent b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

/* Windows */

/* Some inputs, and the padding around them. */
typedef struct {
    int32_t first, count, before, after;
} stretch;

/* What these outputs read. */
static inline stretch reach_of(onncc_axis axis, int32_t first, int32_t count)
{
    int32_t start = first * axis.stride - axis.before;
    int32_t end = start + (count - 1) * axis.stride + onncc_axis_extent(axis);
    int32_t from = (int32_t)most(start, 0);
    int32_t to = (int32_t)least(end, axis.input);
    return (stretch){from, to - from, from - start, end - to};
}

static inline stretch whole_reach(onncc_axis axis)
{
    return reach_of(axis, 0, axis.output);
}

#endif
