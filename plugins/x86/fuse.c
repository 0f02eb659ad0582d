/* Fusing element-wise operators into the window layer before them, or the one after them. */
#include <math.h>
#include <string.h>

#include "chain.h"
#include "window.h"

static float row_item(const value *row, ptrdiff_t index)
{
    return ((const float *)onncc_value_data(row))[elements_of(row) > 1 ? index : 0];
}

static bool is_finite_row(const value *row)
{
    for (int64_t i = 0; i < elements_of(row); i++)
        if (!isfinite(row_item(row, i)))
            return false;
    return true;
}

/* After a layer */

static void add_to_biases(onncc_builder *b, layer *l, const value *amounts)
{
    float *biases = renew_tables(b, l, 1);
    for (ptrdiff_t i = 0; biases && i < all_filters(l->stages); i++)
        biases[i] += row_item(amounts, i);
}

static void scale_filters(onncc_builder *b, layer *l, const value *factors)
{
    const x86_window *s = l->stages;
    const float *old = onncc_value_data(l->operands[WEIGHTS]);
    float *biases = renew_tables(b, l, 1);
    float *weights = NULL;
    l->operands[WEIGHTS] = build_vector(b, ONNCC_F32, weight_words(s, X86_WORD), &weights);
    for (ptrdiff_t i = 0; biases && weights && i < all_filters(s); i++) {
        const float factor = row_item(factors, i);
        const ptrdiff_t first = weight_index(s, X86_WORD, i, 0);
        const ptrdiff_t pitch = weight_index(s, X86_WORD, i, 1) - first;
        biases[i] *= factor;
        for (ptrdiff_t step = 0, steps = x86_steps(s, X86_WORD); step < steps; step++)
            weights[first + step * pitch] = old[first + step * pitch] * factor;
    }
}

/* The runtime adds the bias, then the residual, and then applies the activation. */
static bool absorb_floats(onncc_builder *b, layer *l, const onncc_node *node, size_t side)
{
    x86_window *s = l->stages;
    x86_formula f;
    if (s->finish.activation.function != X86_TAKE || !is_claimable(node))
        return false;
    if (read_unary(node, &f)) {
        s->finish.activation = f;
        return true;
    }
    const bool adds = onncc_node_is(node, "add");
    if (!(adds || onncc_node_is(node, "mul")) || l->operands[RESIDUAL])
        return false;
    value *other = onncc_node_input(node, 1 - side);
    if (s->method <= X86_DEPTHWISE && is_constant_row(other, &l->result) &&
        (elements_of(other) == 1 || elements_of(other) == all_filters(s)) &&
        (adds || is_finite_row(other))) {
        (adds ? add_to_biases : scale_filters)(b, l, other);
        return true;
    }
    l->operands[RESIDUAL] = other;
    s->residual_pitch = all_filters(s);
    return adds && elements_of(other) == onncc_type_elements(&l->result);
}

static bool absorb(onncc_builder *b, layer *l, const onncc_node *node, size_t side)
{
    if (input_cell(l) == X86_WORD)
        return absorb_floats(b, l, node, side);
    if (!onncc_node_is(node, "requantise"))
        return false;
    return l->result.dtype == ONNCC_I32 ? side == 0 && absorb_rescaling(b, l, node)
                                        : absorb_addition(l, node, side);
}

/* Integer layers take their rescaling in any case, as they would be slow without. */
onncc_outcome fuse_after(onncc_job *job, onncc_node *node)
{
    const bool rescales =
        onncc_node_is(node, "requantise") && input_type(node, 0)->dtype == ONNCC_I32;
    if (!(rescales || onncc_option_bool(job, "fuse")) || !result_of(node))
        return ONNCC_UNCHANGED;
    for (size_t side = x86_min((ptrdiff_t)onncc_node_input_count(node), RQ_Y_MULTIPLIER + 1);
         side-- > 0;) {
        const value *x = onncc_node_input(node, side);
        onncc_node *reshape = sole_producer(x, "reshape");
        onncc_node *producer =
            sole_producer(reshape ? onncc_node_input(reshape, 0) : x, "x86.window");
        layer l;
        if (elements_of(x) != elements_of(result_of(node)) || !read_layer(producer, &l) ||
            l.stage_count > 1 || l.operands[WHOLE] ||
            l.stages->output_pitch != all_filters(l.stages))
            continue;
        onncc_builder *b = onncc_builder_before(node);
        onncc_type own = l.result;
        l.result = *onncc_value_type(x);
        if (!absorb(b, &l, node, side))
            continue;
        onncc_builder_absorb(b, producer);
        own.dtype = result_type(node)->dtype;
        l.result = own;
        onncc_node_replace(node,
                           onncc_build_reshape(b, build_layer(b, &l), shape_of(result_type(node))));
        onncc_node_drop(reshape);
        onncc_node_drop(producer);
        return ONNCC_CHANGED;
    }
    return ONNCC_UNCHANGED;
}

value *take_row_means(value *x, ptrdiff_t images, ptrdiff_t pixels, ptrdiff_t channels)
{
    onncc_node *producer = onncc_value_producer(x);
    layer l;
    if (!read_layer(producer, &l) || !can_average_rows(&l))
        return NULL;
    x86_window *s = last_stage(&l);
    if (s->averages_rows || s->batch != images || s->y.output * s->x.output != pixels ||
        s->filters != channels || s->output_pitch != channels ||
        pixels * channels * X86_WORD < LARGE_IMAGE_BYTES)
        return NULL;
    const onncc_type image = l.result;
    s->averages_rows = 1;
    l.result = (onncc_type){ONNCC_F32, 2, {images * (pixels + s->y.output), channels}};
    onncc_builder *b = onncc_builder_before(producer);
    value *both = build_layer(b, &l);
    onncc_node_replace(
        producer,
        onncc_build_reshape(b, build_stretch(b, both, 0, 0, images * pixels), shape_of(&image)));
    return both;
}

/* Before a layer */

/* If an `op` alone makes `*x` from a tensor of its size and a smaller one, moves `*x` back to the
 * first and returns the second. */
static value *peel(onncc_builder *b, value **x, const char *op)
{
    const onncc_node *node = sole_producer(*x, op);
    for (size_t side = 0; node && side < 2; side++) {
        if (onncc_type_equal(input_type(node, side), result_type(node)) &&
            elements_of(onncc_node_input(node, 1 - side)) < elements_of(*x)) {
            onncc_builder_absorb(b, node);
            *x = onncc_node_input(node, side);
            return onncc_node_input(node, 1 - side);
        }
    }
    return NULL;
}

/* Whether `scales` has one number for each channel, in each image or for all. */
static bool scales_channels(const value *scales, const onncc_type *image, const x86_window *s)
{
    const onncc_type *type = onncc_value_type(scales);
    return last_dim(type) == all_channels(s) &&
           (elements_of(scales) == last_dim(type) ||
            (type->rank == image->rank && type->dims[0] == s->batch &&
             elements_of(scales) == s->batch * last_dim(type)));
}

/* BatchNormalization and Relu as DenseNet has them, or the scaling of squeeze-and-excite. */
onncc_outcome fuse_before(onncc_job *job, onncc_node *node)
{
    layer l;
    x86_window *s = l.stages;
    if (!onncc_option_bool(job, "fuse") || !read_layer(node, &l) || s->method != X86_DIRECT ||
        input_cell(&l) != X86_WORD || s->prologue.is_scaled || s->input_pitch != all_channels(s) ||
        l.image_offset)
        return ONNCC_UNCHANGED;
    onncc_builder *b = onncc_builder_before(node);
    value **x = &l.operands[IMAGE];
    const onncc_type *type = onncc_value_type(*x);
    x86_formula f = {X86_CLAMP, -INFINITY, INFINITY};
    const onncc_node *clamp = sole_producer(*x, "clamp");
    if (clamp && !read_unary(clamp, &f))
        return ONNCC_UNCHANGED;
    if (clamp) {
        onncc_builder_absorb(b, clamp);
        *x = onncc_node_input(clamp, 0);
    }
    value *shifts = peel(b, x, "add");
    value *scales = peel(b, x, "mul");
    if (!scales || last_dim(type) != all_channels(s) || !scales_channels(scales, type, s) ||
        (shifts && !is_constant_row(shifts, type)) || best_method(&l) != X86_DIRECT)
        return ONNCC_UNCHANGED;
    float *amounts = NULL;
    l.operands[SCALES] = scales;
    l.operands[SHIFTS] = build_vector(b, ONNCC_F32, all_channels(s), &amounts);
    for (ptrdiff_t i = 0; amounts && i < all_channels(s); i++)
        amounts[i] = shifts ? row_item(shifts, i) : -0.0F;
    s->prologue = (x86_prologue){1, elements_of(scales) > all_channels(s), f.first, f.second};
    return replace(node, build_layer(b, &l));
}
