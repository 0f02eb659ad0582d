/* The compiler's side of the x86 target. Each operator mirrors one of the runtime's layers, and the
 * passes put them in place of the core's. plugin.c has their order. */
#ifndef X86_TARGET_H
#define X86_TARGET_H

#include <onncc/onncc.h>

#define X86_IN_COMPILER
#include "runtime/layout.h"

typedef onncc_value value;
typedef onncc_outcome node_pass(onncc_job *job, onncc_node *node);
typedef onncc_outcome graph_pass(onncc_job *job, onncc_graph *graph);

extern const onncc_op_def window_op, product_op, chain_op, rows_op, resample_op, copy_op, narrow_op;

graph_pass join_siblings;                    /* rewrite.c */
node_pass rewrite_layers;                    /* rewrite.c */
node_pass name_activations;                  /* activation.c */
node_pass claim_windows, claim_dense_layers; /* select.c */
node_pass claim_attention, claim_products;   /* product.c */
node_pass fuse_after, fuse_before;           /* fuse.c */
node_pass use_winograd;                      /* winograd.c */
node_pass form_pipelines;                    /* pieces.c */
graph_pass place_parts;                      /* place.c */
node_pass claim_chains;                      /* chain.c */
node_pass claim_rows, fuse_squeeze;          /* rows.c */
node_pass claim_resampling;                  /* resample.c */
node_pass claim_narrowing;                   /* rescale.c */
graph_pass claim_copies;                     /* copy.c */

/* fuse.c: if `x` has these sizes and is the result of a depthwise layer, has that layer average its
 * rows too. Returns its new result, in which the means follow the pixels, or NULL. */
value *take_row_means(value *x, ptrdiff_t images, ptrdiff_t pixels, ptrdiff_t channels);

/* Made at build time from runtime/. */
extern const onncc_source runtime_sources[];

/* What each kind of layer needs of it. */
#define FLOAT_FILES "avx512_floats.c avx2_floats.c portable_floats.c"
#define BYTE_FILES \
    "vnni_bytes.c avx512_small_bytes.c avx2_bytes.c avx2_small_bytes.c portable_bytes.c"

/* A tensor of this size is not worth a trip through the third-level cache. */
#define LARGE_IMAGE_BYTES (256 << 10)

#define MISFIT "its attributes do not fit its operands"
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Types */

static inline const onncc_type *input_type(const onncc_node *node, size_t index)
{
    return onncc_value_type(onncc_node_input(node, index));
}

static inline value *result_of(const onncc_node *node)
{
    return onncc_node_output(node, 0);
}

static inline const onncc_type *result_type(const onncc_node *node)
{
    return onncc_value_type(result_of(node));
}

static inline onncc_ints shape_of(const onncc_type *type)
{
    return (onncc_ints){(size_t)type->rank, type->dims};
}

static inline int64_t product(const onncc_type *type, int first_axis, int end_axis)
{
    int64_t total = 1;
    for (int axis = first_axis; axis < end_axis; axis++)
        total *= type->dims[axis];
    return total;
}

static inline int64_t last_dim(const onncc_type *type)
{
    return type->rank ? type->dims[type->rank - 1] : 1;
}

/* 0 for an operand that is absent. */
static inline int64_t elements_of(const value *x)
{
    return x ? onncc_type_elements(onncc_value_type(x)) : 0;
}

static inline onncc_dtype dtype_of(const value *x)
{
    return onncc_value_type(x)->dtype;
}

static inline bool is_byte(onncc_dtype dtype)
{
    return dtype == ONNCC_U8 || dtype == ONNCC_I8;
}

static inline int cell_of(onncc_dtype dtype)
{
    return (int)onncc_type_bytes(&(onncc_type){.dtype = dtype});
}

/* Nodes */

/* The float kernels take f32 tensors that are not empty. */
static inline bool has_plain_inputs(const onncc_node *node)
{
    for (size_t i = 0; i < onncc_node_input_count(node); i++)
        if (input_type(node, i)->dtype != ONNCC_F32 || elements_of(onncc_node_input(node, i)) == 0)
            return false;
    return onncc_node_input_count(node) > 0;
}

static inline bool is_claimable(const onncc_node *node)
{
    return has_plain_inputs(node) && result_type(node)->dtype == ONNCC_F32 &&
           elements_of(result_of(node)) > 0;
}

static inline onncc_node *producer_of(const onncc_node *node, size_t input)
{
    return onncc_value_producer(onncc_node_input(node, input));
}

/* The node that makes `x`, if it is this operator and only one node reads `x`. */
static inline onncc_node *sole_producer(const value *x, const char *op)
{
    onncc_node *producer = onncc_value_producer(x);
    return onncc_node_is(producer, op) && onncc_value_only_user(x) ? producer : NULL;
}

/* Whether `x` is one constant float. */
static inline bool read_scalar(const value *x, double *number)
{
    const float *data =
        dtype_of(x) == ONNCC_F32 && elements_of(x) == 1 ? onncc_value_data(x) : NULL;
    if (data)
        *number = *data;
    return data != NULL;
}

/* Whether `x` is a constant with one number, or one for each place along the last axis of `type`.
 */
static inline bool is_constant_row(const value *x, const onncc_type *type)
{
    const onncc_type *own = onncc_value_type(x);
    return onncc_value_data(x) && own->rank <= type->rank &&
           (elements_of(x) == 1 ||
            (elements_of(x) == last_dim(own) && last_dim(own) == last_dim(type)));
}

static inline int64_t list_item(const onncc_node *node, const char *name, int index)
{
    onncc_ints list = onncc_node_ints(node, name);
    return (size_t)index < list.count ? list.items[index] : 0;
}

/* The graph's nodes that pass the test, for a pass that goes backwards. */
static inline onncc_node **list_nodes(onncc_job *job, const onncc_graph *graph,
                                      bool (*test)(const onncc_node *node), size_t *count)
{
    size_t room = 0;
    ONNCC_EACH_NODE (node, graph)
        room += test(node);
    onncc_node **nodes = onncc_alloc(job, room, sizeof(onncc_node *));
    *count = 0;
    ONNCC_EACH_NODE (node, graph)
        if (test(node))
            nodes[(*count)++] = node;
    return nodes;
}

/* Building */

static inline value *build_cast_to_f32(onncc_builder *b, value *x)
{
    return onncc_build(b, "cast", ONNCC_VALUES(x), ONNCC_ATTRS(ONNCC_TEXT_ATTR("to", "f32")));
}

static inline value *build_binary(onncc_builder *b, const char *op, value *left, value *right)
{
    return onncc_build(b, op, ONNCC_VALUES(left, right), ONNCC_NO_ATTRS);
}

static inline value *build_broadcast(onncc_builder *b, value *x, onncc_ints shape)
{
    return onncc_build(b, "broadcast", ONNCC_VALUES(x),
                       ONNCC_ATTRS(ONNCC_INTS_ATTR("shape", shape)));
}

/* `count` places of one axis, from `start` on. */
static inline value *build_stretch(onncc_builder *b, value *x, int axis, int64_t start,
                                   int64_t count)
{
    if (!x)
        return NULL;
    onncc_type type = *onncc_value_type(x);
    int64_t starts[ONNCC_MAX_RANK] = {0};
    static const int64_t steps[ONNCC_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    type.dims[axis] = count;
    starts[axis] = start;
    return onncc_build(
        b, "slice", ONNCC_VALUES(x),
        ONNCC_ATTRS(ONNCC_INTS_ATTR("shape", shape_of(&type)),
                    ONNCC_INTS_ATTR("starts", ((onncc_ints){(size_t)type.rank, starts})),
                    ONNCC_INTS_ATTR("steps", ((onncc_ints){(size_t)type.rank, steps}))));
}

/* A zeroed constant vector. `*data` stays NULL if it is too large. */
static inline value *build_vector(onncc_builder *b, onncc_dtype dtype, int64_t count, void *data)
{
    void *unused = NULL;
    return onncc_build_constant(b, &(onncc_type){dtype, 1, {count}}, data ? data : &unused);
}

/* The outcome of a pass that tries to replace `node`. */
static inline onncc_outcome replace(onncc_node *node, value *replacement)
{
    onncc_node_replace(node, replacement);
    return replacement ? ONNCC_CHANGED : ONNCC_UNCHANGED;
}

#endif
