/* Convolutions and matrix products, of floats or of narrow integers, and the packing of their
 * weights. */
#include <string.h>

#include "target.h"

/* The axes of the weights' view. */
enum { GROUP, TAP, TERM, FILTER, WEIGHT_AXES };
/* The planner aligns a constant of this size to it, which suits any vector. */
enum { ALIGNED_BYTES = 64 };

/* Padding is filled with the zero point, so the type must hold that. */
static bool is_integer_factor(onncc_dtype dtype, int64_t zero)
{
    const int64_t least = dtype == ONNCC_I8 ? INT8_MIN : 0;
    return is_byte(dtype) ? zero >= least && zero <= least + UINT8_MAX
                          : dtype == ONNCC_I16 && zero == 0;
}

static bool has_usable_types(const onncc_node *node)
{
    for (size_t i = 0; i < 2; i++) {
        const value *x = onncc_node_input(node, i);
        const int64_t zero = onncc_node_int(node, i ? "weight_zero" : "zero", 0);
        if (!suits_device(x) ||
            !(result_type(node)->dtype == ONNCC_I32 ? is_integer_factor(dtype_of(x), zero)
                                                    : dtype_of(x) == ONNCC_F32))
            return false;
    }
    return suits_device(result_of(node));
}

static onncc_view first_axes(onncc_view v, int count)
{
    v.rank = count;
    return v;
}

static void define_weight_value(kernel *k, const onncc_node *node)
{
    const element *e = element_of(input_type(node, 1)->dtype);
    onncc_text_add(&k->definitions,
                   "#define WEIGHT %s\n#define WEIGHT_VALUE(v) (FROM_%s(v) - (%lld))\n", e->stored,
                   e->name, (long long)onncc_node_int(node, "weight_zero", 0));
}

/* Panel after panel, each with its taps and terms in order. The last one overlaps its neighbour. */
static value *pack_weights(onncc_builder *b, const kernel *k, const onncc_view *v)
{
    const int64_t panels = (k->columns + k->panel - 1) / k->panel;
    const int64_t lines = v->dims[TAP] * v->dims[TERM];
    const int64_t count = v->dims[GROUP] * panels * lines * k->panel;
    const size_t cell = (size_t)cell_of(dtype_of(v->base));
    const char *from = onncc_value_data(v->base);
    char *to = NULL;
    value *packed =
        build_vector(b, dtype_of(v->base), count < ALIGNED_BYTES ? ALIGNED_BYTES : count, &to);
    for (int64_t panel = 0; packed && panel < v->dims[GROUP] * panels; panel++) {
        const int64_t first =
            panel % panels + 1 < panels ? panel % panels * k->panel : k->columns - k->panel;
        for (int64_t line = 0; line < lines; line++) {
            int64_t at = v->offset + panel / panels * v->strides[GROUP] +
                         line / v->dims[TERM] * v->strides[TAP] +
                         line % v->dims[TERM] * v->strides[TERM] + first * v->strides[FILTER];
            for (int64_t i = 0; i < k->panel; i++, at += v->strides[FILTER], to += cell)
                memcpy(to, from + (size_t)at * cell, cell);
        }
    }
    return packed;
}

/* The note on a constant lists the ways in which it has been packed. */
typedef struct packing {
    onncc_view view;
    value *packed;
    const struct packing *next;
} packing;

static bool same_weights(const onncc_view *a, const onncc_view *b)
{
    return a->offset == b->offset && memcmp(a->dims, b->dims, sizeof a->dims) == 0 &&
           memcmp(a->strides, b->strides, sizeof a->strides) == 0;
}

static void add_packed_weights(onncc_builder *b, kernel *k, const onncc_view *v)
{
    const packing *found = onncc_value_note(k->job, v->base);
    while (found && !same_weights(&found->view, v))
        found = found->next;
    if (!found) {
        packing *made = onncc_alloc(k->job, 1, sizeof *made);
        *made = (packing){*v, pack_weights(b, k, v), onncc_value_note(k->job, v->base)};
        onncc_value_set_note(k->job, v->base, made);
        found = made;
    }
    add_operand(k, found->packed);
    onncc_text_add(&k->definitions, "#define IS_PACKED 1\n#define WEIGHT_STRIDE PANEL\n");
}

/* `planes` finds each plane's matrix, whose rows are dense and `stride` apart. */
static void add_computed_weights(kernel *k, onncc_view planes, int64_t stride)
{
    add_operand(k, planes.base);
    define_number(k, "IS_PACKED", 0);
    define_number(k, "WEIGHT_STRIDE", stride);
    define(k, "WEIGHTS_AT(plane)", offset_text(k->job, planes, "plane"));
}

static void define_product(kernel *k, const onncc_node *node, int64_t taps)
{
    define_number(k, "TAPS", taps);
    define(k, "COMBINE(a, b)", "((a) + (b))");
    define_weight_value(k, node);
    k->macs = onncc_node_macs(node);
}

/* Convolutions */

static onncc_view view_filters(const onncc_node *node, const window *w)
{
    const int64_t groups = onncc_node_int(node, "groups", 1);
    const int64_t taps = all_taps(w);
    const int64_t terms = input_type(node, 0)->dims[1] / groups;
    const int64_t filters = result_type(node)->dims[1] / groups;
    return (onncc_view){onncc_node_input(node, 1),
                        0,
                        WEIGHT_AXES,
                        {groups, taps, terms, filters},
                        {filters * terms * taps, 1, w->is_transposed ? filters * taps : taps,
                         w->is_transposed ? taps : terms * taps}};
}

static value *build_depthwise(onncc_builder *b, const onncc_node *node, const window *w, value *x)
{
    const onncc_type result = channels_last_type(result_type(node));
    const onncc_view filters = view_filters(node, w);
    kernel k = start_window(onncc_node_job(node), w, &result, last_dim(&result));
    add_input(&k, x, onncc_node_int(node, "zero", 0));
    add_operand(&k, build_view(b, &(onncc_view){filters.base,
                                                0,
                                                2,
                                                {filters.dims[TAP], filters.dims[GROUP]},
                                                {filters.strides[TAP], filters.strides[GROUP]}}));
    add_operand(&k, onncc_node_input(node, 2));
    define_weight_value(&k, node);
    define(&k, "START(column)", "LOAD(x2 + (column))");
    define(&k, "WEIGHT_OF(at)", "WEIGHT_VALUE(LOAD(x1 + (at)))");
    define(&k, "TAKE(sum, term, weight)", "sum + term * weight");
    k.macs = onncc_node_macs(node);
    return build_kernel(b, &k);
}

static bool slides(const window *w)
{
    for (const window_axis *a = w->axes; a < w->axes + SPATIAL_AXES; a++)
        if (a->taps != 1 || a->stride != 1 || a->before || a->input != a->output)
            return true;
    return false;
}

/* A row of zero points, which adds nothing. */
static value *build_padding(onncc_builder *b, const onncc_node *node, int64_t count)
{
    void *data = NULL;
    value *padding = build_vector(b, input_type(node, 0)->dtype, count, &data);
    if (padding && is_byte(dtype_of(padding)))
        memset(data, (int)onncc_node_int(node, "zero", 0), (size_t)count);
    return padding;
}

static value *build_direct(onncc_builder *b, const onncc_node *node, const window *w, value *x)
{
    const onncc_type result = channels_last_type(result_type(node));
    const onncc_view filters = view_filters(node, w);
    kernel k = start_kernel(onncc_node_job(node), OPENCL_PRODUCT, &result, filters.dims[FILTER]);
    k.planes = filters.dims[GROUP];
    k.rows /= k.planes;
    k.depth = filters.dims[TERM];
    k.interleaves = true;
    add_input(&k, x, onncc_node_int(node, "zero", 0));
    if (onncc_value_data(filters.base)) {
        add_packed_weights(b, &k, &filters);
    } else {
        value *turned = build_view(b, &filters);
        if (!turned)
            return NULL;
        add_computed_weights(&k, first_axes(onncc_view_dense(turned), 1), k.columns);
    }
    add_operand(&k, onncc_node_input(node, 2));
    define_product(&k, node, filters.dims[TAP]);
    define(&k, "BIAS(column)", "LOAD(x2 + (column))");
    define_number(&k, "DEPTH_STRIDE", 1);
    define_number(&k, "SLIDES", slides(w));
    if (slides(w)) {
        add_operand(&k, build_padding(b, node, k.depth));
        define_window(&k, w);
    } else {
        define(&k, "ROW_AT(row)", "((row) * DEPTH)");
    }
    return build_kernel(b, &k);
}

onncc_outcome claim_convolutions(onncc_job *job, onncc_node *node)
{
    (void)job;
    if (!(onncc_node_is(node, "conv") || onncc_node_is(node, "conv_transpose")))
        return ONNCC_UNCHANGED;
    const window w = window_of(node);
    if (!has_usable_types(node) || !window_fits(&w))
        return ONNCC_UNCHANGED;
    const int64_t groups = onncc_node_int(node, "groups", 1);
    const bool is_depthwise =
        groups == input_type(node, 0)->dims[1] && groups == result_type(node)->dims[1];
    onncc_builder *b = onncc_builder_before(node);
    value *x = build_channels_last(b, onncc_node_input(node, 0));
    value *y = x ? (is_depthwise ? build_depthwise : build_direct)(b, node, &w, x) : NULL;
    return replace(node, build_channels_first(b, y));
}

/* Matrix products */

/* With the batch axes of the result. */
static onncc_view view_matrices(onncc_view v, const onncc_type *result)
{
    onncc_type shape = *result;
    shape.dims[shape.rank - 2] = v.dims[v.rank - 2];
    shape.dims[shape.rank - 1] = v.dims[v.rank - 1];
    onncc_view_broadcast(&v, shape_of(&shape));
    return v;
}

onncc_outcome claim_matrix_products(onncc_job *job, onncc_node *node)
{
    if (!onncc_node_is(node, "matmul") || !has_usable_types(node))
        return ONNCC_UNCHANGED;
    const onncc_type *result = result_type(node);
    const int last = result->rank - 1;
    value *weights = onncc_node_input(node, 1);
    kernel k = start_kernel(job, OPENCL_PRODUCT, result, last_dim(result));
    k.depth = last_dim(input_type(node, 0));
    const bool is_shared = elements_of(weights) == k.depth * k.columns;
    k.planes = is_shared ? 1 : elements_between(result, 0, last - 1);
    k.rows /= k.planes;
    const onncc_view left = view_matrices(trace_operand(onncc_node_input(node, 0)), result);
    onncc_view right = view_matrices(trace_operand(weights), result);
    onncc_builder *b = onncc_builder_before(node);
    add_input(&k, left.base, onncc_node_int(node, "zero", 0));
    if (is_shared && onncc_value_data(right.base)) {
        add_packed_weights(b, &k,
                           &(onncc_view){right.base,
                                         right.offset,
                                         WEIGHT_AXES,
                                         {1, 1, k.depth, k.columns},
                                         {0, 0, right.strides[last - 1], right.strides[last]}});
    } else {
        if (k.columns > 1 && right.strides[last] != 1)
            right = view_matrices(onncc_view_dense(weights), result);
        add_computed_weights(&k, first_axes(right, last - 1), right.strides[last - 1]);
    }
    define_product(&k, node, 1);
    onncc_text_add(&k.definitions, "#define BIAS(column) (sums)0\n#define SLIDES 0\n");
    define(&k, "ROW_AT(row)", offset_text(job, first_axes(left, last), "row"));
    define_number(&k, "DEPTH_STRIDE", left.strides[last]);
    return replace(node, build_kernel(b, &k));
}
