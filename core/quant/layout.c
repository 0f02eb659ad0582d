/* Forms through the operators that move elements, or combine neighbouring ones. */
#include <math.h>

#include "passes/recipe.h"
#include "quant/form.h"
#include "support/text.h"

/* A scale that varies is moved as a whole tensor, up to this size. */
enum { MAX_MOVED_SCALES = 1 << 20 };

static value *applied_to(builder *b, const onncc_node *node, value *x)
{
    value *inputs[] = {x, onncc_node_input(node, 1)};
    return rebuild(b, node, (onncc_values){node->input_count, inputs});
}

static bool varies_over(const value *constant, int rank, int64_t mask)
{
    for (int axis = 0; axis < constant->type.rank; axis++)
        if (constant->type.dims[axis] > 1 && mask >> (axis + rank - constant->type.rank) & 1)
            return true;
    return false;
}

/* Whether the form is one term that is alike along the axes in `mask`, and keeps their order. */
static bool is_even_over(const form *f, int64_t mask)
{
    if (!f || f->sum.count > 1)
        return false;
    const term *only = &f->sum.terms[0];
    int rank = only->integers->type.rank;
    return !varies_over(only->scale, rank, mask) && !varies_over(f->sum.offset, rank, mask) &&
           constant_range(only->scale).low >= 0;
}

static value *moved_constant(builder *b, const onncc_node *node, value *constant)
{
    const onncc_type *type = input_type(node, 0);
    if (is_uniform(constant))
        return constant;
    if (onncc_node_is(node, "transpose")) {
        while (constant->type.rank < type->rank)
            constant = insert_axis(b, constant, 0);
        return applied_to(b, node, constant);
    }
    if (onncc_type_elements(type) > MAX_MOVED_SCALES)
        return NULL;
    value *moved = applied_to(b, node, broadcast(b, constant, type_shape(type)));
    return moved && moved->constant ? compact(b, moved) : NULL;
}

const form *form_rearranged(builder *b, const onncc_node *node, const form *const *in)
{
    const form *f = in[0] && in[0]->sum.count > 1 ? form_settled(b, in[0]) : in[0];
    bool picks = onncc_node_is(node, "max_pool");
    if (!f || (picks && !is_even_over(f, axis_mask(2, input_type(node, 0)->rank))))
        return NULL;
    form *result = form_copy(b, f);
    term *only = &result->sum.terms[0];
    only->integers = applied_to(b, node, only->integers);
    if (!picks) {
        only->scale = moved_constant(b, node, only->scale);
        result->sum.offset = moved_constant(b, node, f->sum.offset);
    }
    return only->integers && only->scale && result->sum.offset ? result : NULL;
}

const form *form_padded(builder *b, const onncc_node *node, const form *const *in)
{
    value *fill = node->inputs[1].value;
    const form *f = form_settled(b, in[0]);
    int64_t stored = 0;
    if (!fill->constant || !is_even_over(f, -1))
        return NULL;
    const form *from_fill = form_moved(b, f, unary(b, "neg", cast(b, fill, ONNCC_F64)));
    value *x = f->sum.terms[0].integers;
    if (!from_fill || !form_zero(b, from_fill, &stored) || stored < dtype_min(x->type.dtype) ||
        stored > dtype_max(x->type.dtype))
        return NULL;
    form *result = form_copy(b, f);
    term *only = &result->sum.terms[0];
    only->integers = rebuild(b, node, ONNCC_VALUES(x, scalar_like(b, x, (double)stored)));
    only->range =
        (interval){fmin(only->range.low, (double)stored), fmax(only->range.high, (double)stored)};
    return only->integers ? result : NULL;
}

/* Parts with scales of their own are joined after a quantisation, which hoist.c moves into them. */
const form *form_joined(builder *b, const onncc_node *node, const form *const *parts)
{
    interval range = {INFINITY, -INFINITY};
    form traits = {.exact = true};
    for (size_t i = 0; i < node->input_count; i++) {
        if (!parts[i] || !form_is_whole(parts[i]))
            return NULL;
        interval own = form_range(b, parts[i]);
        range = (interval){fmin(range.low, own.low), fmax(range.high, own.high)};
        traits.binding |= parts[i]->binding;
        traits.exact &= parts[i]->exact;
    }
    value **integers = NEW_ARRAY(b->job, value *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        integers[i] = form_realised(b, parts[i], dtype_holding(range));
    value *joined = rebuild(b, node, (onncc_values){node->input_count, integers});
    return form_derived(b, &traits, joined, range);
}

/* Pools */

/* `x` as [outer, length, inner] around a run of axes. NULL if the mask has gaps. */
static value *around_mask(builder *b, value *x, int64_t mask)
{
    int first = mask ? __builtin_ctzll((uint64_t)mask) : 0;
    int end = first + __builtin_popcountll((uint64_t)mask);
    return mask == axis_mask(first, end)
               ? RESHAPE(b, x, type_product(&x->type, 0, first), type_product(&x->type, first, end),
                         type_product(&x->type, end, x->type.rank))
               : NULL;
}

/* A reduction as a pool whose one window is the whole of the masked axes. */
static value *pool_over(builder *b, const char *name, value *x, const onncc_node *reduction)
{
    static const int64_t ones[] = {1, 1, 1};
    static const int64_t zeros[] = {0, 0, 0};
    int64_t mask = onncc_node_int(reduction, "mask", 0);
    int64_t plane = axis_mask(2, x->type.rank > 2 ? x->type.rank : 2);
    /* A device or an array wants its channels where they are, even for a part of the plane. */
    bool spatial = plane && x->type.rank <= 2 + K_MAX_SPATIAL &&
                   (b->job->gives_only_bytes ? !(mask & ~plane) : mask == plane);
    x = spatial ? x : insert_axis(b, around_mask(b, x, mask), 1);
    if (!x || masked_elements(input_type(reduction, 0), mask) > 1 << 24)
        return NULL;
    size_t axes = (size_t)x->type.rank - 2;
    int64_t sides[K_MAX_SPATIAL];
    for (size_t i = 0; i < axes; i++)
        sides[i] = (spatial ? mask >> (2 + i) & 1 : i == 0) ? x->type.dims[2 + i] : 1;
    onncc_ints window = {axes, sides};
    value *pooled =
        onncc_build(b, name, ONNCC_VALUES(x),
                    ONNCC_ATTRS(ONNCC_INTS_ATTR("window", window),
                                ONNCC_INTS_ATTR("strides", ((onncc_ints){axes, ones})),
                                ONNCC_INTS_ATTR("dilations", ((onncc_ints){axes, ones})),
                                ONNCC_INTS_ATTR("before", ((onncc_ints){axes, zeros})),
                                ONNCC_INTS_ATTR("after", ((onncc_ints){axes, zeros}))));
    return reshape_like(b, pooled, output_type(reduction));
}

static value *window_sums(builder *b, const onncc_node *avg_pool, value *x)
{
    onncc_node recipe = recipe_without(avg_pool, "counted_before counted_after");
    recipe.op = op_find(b->job, "sum_pool");
    return rebuild(b, &recipe, ONNCC_VALUES(x));
}

/* Each result is `share` times the mean of its `taps` elements. */
static const form *summed(builder *b, const form *f, value *sums, value *taps, value *share)
{
    if (!sums || !taps || !share || !taps->constant || !share->constant)
        return NULL;
    form *result = form_copy(b, f);
    term *only = &result->sum.terms[0];
    double most = constant_range(taps).high;
    only->integers = sums;
    only->range = (interval){fmin(only->range.low, 0) * most, fmax(only->range.high, 0) * most};
    only->scale = divide(b, mul(b, only->scale, compact(b, share)),
                         with_number(b, "max", compact(b, taps), 1));
    result->sum.offset = compact(b, mul(b, f->sum.offset, compact(b, share)));
    return interval_within(only->range, dtype_range(ONNCC_I32)) ? result : NULL;
}

const form *form_pooled(builder *b, const onncc_node *node, const form *const *in)
{
    bool slides = onncc_node_is(node, "avg_pool");
    onncc_type type = *input_type(node, 0);
    int64_t mask = slides ? axis_mask(2, type.rank) : onncc_node_int(node, "mask", 0);
    const form *f = form_settled(b, in[0]);
    if (!is_even_over(f, mask))
        return NULL;
    value *x = f->sum.terms[0].integers;
    if (onncc_node_is(node, "reduce_max"))
        return form_with_integers(b, f, pool_over(b, "max_pool", x, node));
    if (!slides) {
        value *taps = scalar(b, ONNCC_F64, (double)masked_elements(&type, mask));
        return summed(b, f, pool_over(b, "sum_pool", x, node), taps,
                      onncc_node_is(node, "reduce_add") ? taps : scalar(b, ONNCC_F64, 1));
    }
    /* Pooling ones shows what the padding does at each position. */
    type.dtype = ONNCC_U8;
    type.dims[0] = type.dims[1] = 1;
    value *ones = filled(b, &type, 1);
    return summed(b, f, window_sums(b, node, x), cast(b, window_sums(b, node, ones), ONNCC_F64),
                  applied_to(b, node, cast(b, ones, ONNCC_F64)));
}

const form *form_of_softmax(builder *b, const onncc_node *node, const form *const *in)
{
    const form *f = form_settled(b, in[0]);
    if (!is_even_over(f, -1) || !dtype_is_byte(f->sum.terms[0].integers->type.dtype))
        return NULL;
    value *lines = around_mask(b, f->sum.terms[0].integers, onncc_node_int(node, "mask", 0));
    value *powers = constant_zeros(b->job, &(onncc_type){ONNCC_I32, 1, {BYTE_VALUES}});
    double step = constant_real(f->sum.terms[0].scale, 0);
    for (int64_t below = 0; below < BYTE_VALUES; below++)
        constant_set_real(powers, below, round(ldexp(exp(-step * (double)below), K_SOFTMAX_BITS)));
    value *shares = onncc_build(b, "integer_softmax", ONNCC_VALUES(lines, powers),
                                ONNCC_ATTRS(ONNCC_INT_ATTR("axis", 1)));
    double one = ldexp(1, K_SOFTMAX_BITS);
    const form *result =
        form_of_integers(b, reshape_like(b, shares, output_type(node)), (interval){0, one});
    return form_scaled(b, result, "div", scalar(b, ONNCC_F64, one));
}
