/* Convolutions and pools. */
#include <math.h>

#include "import/onnx/rule.h"

enum { NOTSET, SAME_UPPER, SAME_LOWER, VALID };

#define MAX_STEP ((int64_t)1 << 24)
#define LIST(w, field) ((onncc_ints){(w)->axes, (w)->field})
#define SLIDE_ATTRS(w)                                    \
    ONNCC_INTS_ATTR("strides", LIST(w, strides)),         \
        ONNCC_INTS_ATTR("dilations", LIST(w, dilations)), \
        ONNCC_INTS_ATTR("before", LIST(w, before)), ONNCC_INTS_ATTR("after", LIST(w, after))

/* An absent list is all `least`. */
static bool read_list(lowering *l, const char *name, onncc_ints given, size_t count, int64_t least,
                      int64_t *items)
{
    if (given.count && given.count != count)
        return REFUSE_FALSE(l, "%s has %zu items and needs %zu", name, given.count, count);
    for (size_t i = 0; i < count; i++) {
        items[i] = given.count ? given.items[i] : least;
        if (!in_range(l, name, items[i], least, MAX_STEP))
            return false;
    }
    return true;
}

static int64_t extent(const window *w, size_t axis)
{
    return (w->size[axis] - 1) * w->dilations[axis] + 1;
}

static void split_padding(window *w, size_t axis, int64_t total, bool more_after)
{
    int64_t half = total >= 0 ? total / 2 : (total - 1) / 2;
    w->before[axis] = more_after ? half : total - half;
    w->after[axis] = total - w->before[axis];
}

static int auto_pad(lowering *l)
{
    return attr_choice(l, "auto_pad", "NOTSET SAME_UPPER SAME_LOWER VALID");
}

bool read_window(lowering *l, const onncc_type *input, onncc_ints size, window *w)
{
    if (input->rank < 3 || input->rank > 2 + K_MAX_SPATIAL)
        return UNSUPPORTED_FALSE(l, "%s does not have one to three spatial axes",
                                 type_text(l->job, input));
    *w = (window){.axes = (size_t)input->rank - 2};
    int64_t pads[2 * K_MAX_SPATIAL];
    int mode = auto_pad(l);
    onncc_ints declared = attr_ints(l, "kernel_shape");
    if (declared.count && !text_equal(ints_text(l->job, declared), ints_text(l->job, size)))
        return REFUSE_FALSE(l, "kernel_shape is %s, but the filters are %s",
                            ints_text(l->job, declared), ints_text(l->job, size));
    if (size.count == 0)
        return REFUSE_FALSE(l, "it has no kernel shape");
    if (mode < 0 || !read_list(l, "the kernel shape", size, w->axes, 1, w->size) ||
        !read_list(l, "strides", attr_ints(l, "strides"), w->axes, 1, w->strides) ||
        !read_list(l, "dilations", attr_ints(l, "dilations"), w->axes, 1, w->dilations) ||
        !read_list(l, "pads", attr_ints(l, "pads"), 2 * w->axes, 0, pads))
        return false;
    for (size_t i = 0; i < w->axes && mode != VALID; i++) {
        int64_t length = input->dims[2 + i];
        int64_t outputs = (length + w->strides[i] - 1) / w->strides[i];
        int64_t needed = (outputs - 1) * w->strides[i] + extent(w, i) - length;
        w->before[i] = pads[i];
        w->after[i] = pads[w->axes + i];
        if (mode != NOTSET)
            split_padding(w, i, needed > 0 ? needed : 0, mode == SAME_UPPER);
    }
    return true;
}

static onncc_ints spatial_dims(const value *x)
{
    return (onncc_ints){rank_of(x) > 2 ? (size_t)rank_of(x) - 2 : 0, x->type.dims + 2};
}

static value *apply_filters(lowering *l, const char *primitive, const window *w, value *x,
                            value *filters, value *bias, int64_t channels)
{
    builder *b = l->b;
    x = as_linear(b, x);
    bias = bias ? as_linear(b, bias) : filled(b, &(onncc_type){x->type.dtype, 1, {channels}}, 0);
    return onncc_build(
        b, primitive, ONNCC_VALUES(x, as_linear(b, filters), bias),
        ONNCC_ATTRS(ONNCC_INT_ATTR("groups", attr_int(l, "group", 1)), SLIDE_ATTRS(w)));
}

value *convolve(lowering *l, value *x, value *filters, value *bias)
{
    window w;
    if (!x || !filters || !read_window(l, &x->type, spatial_dims(filters), &w))
        return NULL;
    return apply_filters(l, "conv", &w, x, filters, bias, dim(filters, 0));
}

static value *lower_conv(lowering *l)
{
    return cast_like(l->b, convolve(l, l->in[0], l->in[1], l->in[2]), l->in[0]);
}

static value *lower_conv_transpose(lowering *l)
{
    value *x = l->in[0];
    window w;
    int64_t extra[K_MAX_SPATIAL];
    int64_t wanted[K_MAX_SPATIAL];
    int64_t groups = attr_int(l, "group", 1);
    onncc_ints shape = attr_ints(l, "output_shape");
    if (shape.count == (size_t)rank_of(x) && shape.count > 2)
        shape = (onncc_ints){shape.count - 2, shape.items + 2};
    if (!read_window(l, &x->type, spatial_dims(l->in[1]), &w) ||
        !in_range(l, "group", groups, 1, MAX_STEP) ||
        !read_list(l, "output_padding", attr_ints(l, "output_padding"), w.axes, 0, extra) ||
        !read_list(l, "output_shape", shape, w.axes, 0, wanted))
        return NULL;
    int mode = auto_pad(l);
    for (size_t i = 0; i < w.axes; i++) {
        int64_t length = dim(x, 2 + (int)i);
        int64_t surplus = (length - 1) * w.strides[i] + extent(&w, i) + extra[i] -
                          (shape.count ? wanted[i] : length * w.strides[i]);
        if (shape.count || mode == SAME_UPPER || mode == SAME_LOWER)
            split_padding(&w, i, surplus > 0 ? surplus : 0, mode == SAME_UPPER);
        w.after[i] += (shape.count && surplus < 0 ? surplus : 0) - extra[i];
    }
    int64_t channels = dim(l->in[1], 1) * groups;
    return cast_like(l->b, apply_filters(l, "conv_transpose", &w, x, l->in[1], l->in[2], channels),
                     x);
}

static int64_t output_length(const window *w, size_t axis, int64_t length)
{
    int64_t room = length + w->before[axis] + w->after[axis] - extent(w, axis);
    return room < 0 || w->strides[axis] < 1 ? 0 : room / w->strides[axis] + 1;
}

/* ceil_mode adds a partial window, unless it would start in the end padding. Without it, ONNX's
 * shape inference still gives one to an input that is less than a stride too short. */
static window with_ceiling(const lowering *l, window w)
{
    for (size_t i = 0; i < w.axes; i++) {
        int64_t length = dim(l->in[0], 2 + (int)i);
        if (!attr_int(l, "ceil_mode", 0) && output_length(&w, i, length) > 0)
            continue;
        window longer = w;
        longer.after[i] += w.strides[i] - 1;
        int64_t outputs = output_length(&longer, i, length);
        outputs -= (outputs - 1) * w.strides[i] >= length + w.before[i];
        int64_t after = (outputs - 1) * w.strides[i] + extent(&w, i) - length - w.before[i];
        w.after[i] = outputs < 1 ? w.after[i] : after > 0 ? after : 0;
    }
    return w;
}

/* For each output position and tap, the flat spatial position that it reads, or the number of
 * spatial positions if it reads padding. */
static value *window_table(builder *b, const window *w, const int64_t *lengths, bool column_major)
{
    onncc_type type = {ONNCC_I64, 2, {1, 1}};
    int64_t counts[K_MAX_SPATIAL] = {1, 1, 1};
    onncc_type space = type_of(ONNCC_I64, (onncc_ints){w->axes, lengths});
    for (size_t i = 0; i < w->axes; i++)
        if (w->size[i] < 1 || (counts[i] = output_length(w, i, lengths[i])) == 0 ||
            __builtin_mul_overflow(type.dims[0], counts[i], &type.dims[0]) ||
            __builtin_mul_overflow(type.dims[1], w->size[i], &type.dims[1]))
            return FAIL_NULL(b->job, MODEL_INVALID, &(onncc_node){.origins = b->origins},
                             "the window does not fit the image");
    int64_t *items = NULL;
    value *constant = onncc_build_constant(b, &type, (void **)&items);
    for (int64_t entry = 0; constant && entry < onncc_type_elements(&type); entry++) {
        int64_t output = entry / type.dims[1];
        int64_t tap = entry % type.dims[1];
        bool inside = true;
        for (int i = (int)w->axes - 1; i >= 0; i--) {
            int64_t outputs = counts[i];
            int64_t at = output % outputs * w->strides[i] + tap % w->size[i] * w->dilations[i] -
                         w->before[i];
            inside &= at >= 0 && at < lengths[i];
            items[entry] += inside * at *
                            (column_major ? type_product(&space, 0, i)
                                          : type_product(&space, i + 1, space.rank));
            output /= outputs;
            tap /= w->size[i];
        }
        items[entry] = inside ? items[entry] : onncc_type_elements(&space);
    }
    return constant;
}

static value *max_pool_indices(lowering *l, const window *w, const value *pooled)
{
    builder *b = l->b;
    value *x = l->in[0];
    int64_t planes = dim(x, 0) * dim(x, 1);
    int64_t area = type_product(&x->type, 2, rank_of(x));
    value *real =
        cast(b, RESHAPE(b, x, planes, area), x->type.dtype == ONNCC_F64 ? ONNCC_F64 : ONNCC_F32);
    value *lookup = window_table(b, w, x->type.dims + 2, false);
    if (!lookup || !pooled)
        return NULL;
    value *taps =
        along(b, "arg_max", gather(b, pad_axis(b, real, 1, 0, 1, -INFINITY), lookup, 1), 2);
    value *entries =
        add(b, taps, mul(b, iota(b, dim(lookup, 0), 1), scalar_int(b, dim(lookup, 1))));
    if (attr_int(l, "storage_order", 0))
        lookup = window_table(b, w, x->type.dims + 2, true);
    value *within = gather(b, flatten(b, lookup), entries, 0);
    return reshape_like(b, add(b, within, mul(b, iota(b, planes, 2), scalar_int(b, area))),
                        &pooled->type);
}

static value *lower_max_pool(lowering *l)
{
    window w;
    if (!read_window(l, &l->in[0]->type, attr_ints(l, "kernel_shape"), &w))
        return NULL;
    w = with_ceiling(l, w);
    value *pooled =
        onncc_build(l->b, "max_pool", ONNCC_VALUES(l->in[0]),
                    ONNCC_ATTRS(ONNCC_INTS_ATTR("window", LIST(&w, size)), SLIDE_ATTRS(&w)));
    if (wants_output(l, 1))
        l->results[1].tensor = max_pool_indices(l, &w, pooled);
    return pooled;
}

/* The padding of `counted` counts towards the divisor. */
static value *average_pool(builder *b, value *x, const window *w, const window *counted)
{
    return onncc_build(b, "avg_pool", ONNCC_VALUES(x),
                       ONNCC_ATTRS(ONNCC_INTS_ATTR("window", LIST(w, size)), SLIDE_ATTRS(w),
                                   ONNCC_INTS_ATTR("counted_before", LIST(counted, before)),
                                   ONNCC_INTS_ATTR("counted_after", LIST(counted, after))));
}

static value *lower_average_pool(lowering *l)
{
    window given;
    if (!read_window(l, &l->in[0]->type, attr_ints(l, "kernel_shape"), &given))
        return NULL;
    window w = with_ceiling(l, given);
    window none = {.axes = w.axes};
    return average_pool(l->b, l->in[0], &w, attr_int(l, "count_include_pad", 0) ? &given : &none);
}

static value *lower_lp_pool(lowering *l)
{
    builder *b = l->b;
    double p = (double)attr_int(l, "p", 2);
    value *x = with_number(b, "pow", unary(b, "abs", widen(b, l->in[0])), p);
    window w;
    if (is_operator(l, "GlobalLpPool") && has_rank(l, x, 2, ONNCC_MAX_RANK)) {
        x = over(b, "reduce_add", x, axis_mask(2, rank_of(x)));
    } else if (x && read_window(l, &x->type, attr_ints(l, "kernel_shape"), &w)) {
        w = with_ceiling(l, w);
        x = average_pool(b, x, &w, &w);
        for (size_t i = 0; i < w.axes; i++)
            x = with_number(b, "mul", x, (double)w.size[i]);
    } else {
        return NULL;
    }
    return cast_like(b, with_number(b, "pow", x, 1 / p), l->in[0]);
}

static value *lower_global_pool(lowering *l)
{
    value *x = l->in[0];
    return has_rank(l, x, 2, ONNCC_MAX_RANK)
               ? over(l->b, l->row->detail, x, axis_mask(2, rank_of(x)))
               : NULL;
}

static value *lower_max_unpool(lowering *l)
{
    builder *b = l->b;
    value *x = l->in[0];
    window w;
    onncc_ints shape;
    if (!read_window(l, &x->type, attr_ints(l, "kernel_shape"), &w) ||
        !list_argument(l, 2, "output_shape", &shape))
        return NULL;
    onncc_type type = x->type;
    for (size_t i = 0; i < w.axes; i++)
        type.dims[2 + i] =
            (type.dims[2 + i] - 1) * w.strides[i] + w.size[i] - w.before[i] - w.after[i];
    if (l->in[2] &&
        !in_range(l, "the length of output_shape", (int64_t)shape.count, type.rank, type.rank))
        return NULL;
    type = l->in[2] ? type_of(type.dtype, shape) : type;
    value *spread = scatter(b, "scatter", flatten(b, filled(b, &type, 0)), l->in[1], x);
    return reshape_like(b, spread, &type);
}

static value *lower_col2im(lowering *l)
{
    builder *b = l->b;
    value *x = l->in[0];
    onncc_ints image;
    onncc_ints block;
    if (!has_rank(l, x, 3, 3) || !known_ints(l, l->in[1], "the image shape", &image) ||
        !known_ints(l, l->in[2], "the block shape", &block))
        return NULL;
    onncc_type type = {x->type.dtype, 2, {dim(x, 0), 1}};
    for (size_t i = 0; i < image.count && type.rank < ONNCC_MAX_RANK; i++)
        type.dims[type.rank++] = image.items[i];
    window w;
    if (!type_is_valid(&type))
        return REFUSE(l, "%s is not an image shape", ints_text(l->job, image));
    value *lookup =
        read_window(l, &type, block, &w) ? window_table(b, &w, image.items, false) : NULL;
    if (!lookup)
        return NULL;
    type.dims[1] = dim(x, 1) / dim(lookup, 1);
    int64_t planes = type.dims[0] * type.dims[1];
    int64_t area = type_product(&type, 2, type.rank);
    value *columns = TRANSPOSE(b, RESHAPE(b, x, planes, dim(lookup, 1), dim(lookup, 0)), 2, 1, 0);
    value *zeros = filled(b, &(onncc_type){type.dtype, 2, {area + 1, planes}}, 0);
    value *sums = slice_axis(b, scatter(b, "scatter_add", zeros, lookup, columns), 0, 0, area, 1);
    return reshape_like(b, TRANSPOSE(b, sums, 1, 0), &type);
}

/* clang-format off */
const rule window_rules[] = {
    {"Conv",              2, 3, 1, lower_conv,           .attributes = WINDOW_ATTRIBUTES " i:group"},
    {"ConvTranspose",     2, 3, 1, lower_conv_transpose, .attributes = WINDOW_ATTRIBUTES " i:group I:output_padding I:output_shape"},
    {"MaxPool",           1, 1, 2, lower_max_pool,       .attributes = WINDOW_ATTRIBUTES " i:ceil_mode i:storage_order"},
    {"AveragePool",       1, 1, 1, lower_average_pool,   .attributes = WINDOW_ATTRIBUTES " i:ceil_mode i:count_include_pad"},
    {"LpPool",            1, 1, 1, lower_lp_pool,        .attributes = WINDOW_ATTRIBUTES " i:ceil_mode i:p"},
    {"GlobalLpPool",      1, 1, 1, lower_lp_pool,        .attributes = "i:p"},
    {"GlobalAveragePool", 1, 1, 1, lower_global_pool,    "", .detail = "reduce_mean"},
    {"GlobalMaxPool",     1, 1, 1, lower_global_pool,    "", .detail = "reduce_max"},
    {"MaxUnpool",         2, 3, 1, lower_max_unpool,     .attributes = "I:kernel_shape I:pads I:strides"},
    {"Col2Im",            3, 3, 1, lower_col2im,         .attributes = "I:dilations I:pads I:strides"},
    {0},
};
/* clang-format on */
