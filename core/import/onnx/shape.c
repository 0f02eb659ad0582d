/* Operators that reshape, cut, join and pad tensors. */
#include "import/onnx/rule.h"

/* A run-time length survives a reshape that keeps what is before its axis and what is after. */
static value *reshaped(lowering *l, onncc_ints shape, int inferred_axis)
{
    value *result = onncc_build_reshape(l->b, l->in[0], shape);
    const onncc_type *from = &l->in[0]->type;
    int axis = l->operands[0].length_axis;
    if (result && l->operands[0].length && inferred_axis >= 0 &&
        dim(result, inferred_axis) == from->dims[axis] &&
        type_product(&result->type, 0, inferred_axis) == type_product(from, 0, axis))
        carry_length(l, 0, inferred_axis);
    return result;
}

static value *lower_reshape(lowering *l)
{
    const onncc_type *from = &l->in[0]->type;
    onncc_ints shape;
    if (!known_ints(l, l->in[1], "the shape", &shape))
        return NULL;
    int64_t *dims = memory_copy(l->job, shape.items, shape.count * sizeof(int64_t));
    int open = -1;
    int64_t others = 1;
    for (size_t i = 0; i < shape.count && i < ONNCC_MAX_RANK; i++) {
        if (dims[i] == 0 && !attr_int(l, "allowzero", 0) && (int)i < from->rank)
            dims[i] = from->dims[i];
        if (dims[i] == -1 && open < 0)
            open = (int)i;
        else if (dims[i] < 0 || __builtin_mul_overflow(others, dims[i], &others))
            return REFUSE(l, "%s is not a shape", ints_text(l->job, shape));
    }
    if (open >= 0 && (others == 0 || onncc_type_elements(from) % others))
        return REFUSE(l, "%s cannot be reshaped to %s", type_text(l->job, from),
                      ints_text(l->job, shape));
    if (open >= 0)
        dims[open] = onncc_type_elements(from) / others;
    return reshaped(l, (onncc_ints){shape.count, dims}, open);
}

static value *lower_flatten(lowering *l)
{
    const onncc_type *from = &l->in[0]->type;
    int64_t given = attr_int(l, "axis", 1);
    int axis = given == from->rank ? from->rank : axis_in(l, given, from->rank);
    if (axis < 0)
        return NULL;
    return reshaped(l,
                    ONNCC_INTS(type_product(from, 0, axis), type_product(from, axis, from->rank)),
                    l->operands[0].length_axis >= axis);
}

static value *lower_squeeze(lowering *l)
{
    value *x = l->in[0];
    onncc_ints axes;
    int64_t mask = list_argument(l, 1, "axes", &axes) ? mask_of(l, axes, rank_of(x)) : -1;
    if (mask < 0)
        return NULL;
    for (int axis = 0; axes.count == 0 && axis < rank_of(x); axis++)
        mask |= (int64_t)(dim(x, axis) == 1) << axis;
    if (masked_elements(&x->type, mask) != 1)
        return REFUSE(l, "the axes %s of %s are not of size 1", ints_text(l->job, axes),
                      type_text(l->job, &x->type));
    if (axes.count)
        carry_length_dropping(l, 0, mask);
    return drop_axes(l->b, x, mask);
}

static value *lower_unsqueeze(lowering *l)
{
    value *x = l->in[0];
    onncc_ints axes;
    if (!list_argument(l, 1, "axes", &axes))
        return NULL;
    if ((size_t)rank_of(x) + axes.count > ONNCC_MAX_RANK)
        return FAIL_NULL(l->job, MODEL_LIMIT, l->node, "the result has more than %d dimensions",
                         ONNCC_MAX_RANK);
    onncc_type result = {.rank = rank_of(x) + (int)axes.count};
    int64_t mask = mask_of(l, axes, result.rank);
    if (mask < 0 || (size_t)__builtin_popcountll((uint64_t)mask) != axes.count)
        return mask < 0 ? NULL : REFUSE(l, "the axes %s repeat", ints_text(l->job, axes));
    for (int axis = 0, from = 0; axis < result.rank; axis++) {
        if (!(mask >> axis & 1) && from == l->operands[0].length_axis)
            carry_length(l, 0, axis);
        result.dims[axis] = mask >> axis & 1 ? 1 : dim(x, from++);
    }
    return reshape_like(l->b, x, &result);
}

static value *lower_transpose(lowering *l)
{
    int rank = rank_of(l->in[0]);
    onncc_type reversed = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        reversed.dims[axis] = rank - 1 - axis;
    onncc_ints order = has_attr(l, "perm") ? attr_ints(l, "perm") : type_shape(&reversed);
    for (size_t axis = 0; axis < order.count; axis++)
        if (order.items[axis] == l->operands[0].length_axis)
            carry_length(l, 0, (int)axis);
    return onncc_build_transpose(l->b, l->in[0], order);
}

static value *lower_expand(lowering *l)
{
    onncc_ints shape;
    if (!known_ints(l, l->in[1], "the shape", &shape))
        return NULL;
    if (shape.count > ONNCC_MAX_RANK)
        return broadcast(l->b, l->in[0], shape); /* which reports the limit */
    onncc_type result = type_of(ONNCC_UNTYPED, shape);
    type_broadcast(&result, &l->in[0]->type);
    return broadcast(l->b, l->in[0], type_shape(&result));
}

static value *lower_tile(lowering *l)
{
    value *x = l->in[0];
    onncc_ints repeats;
    if (!known_ints(l, l->in[1], "the repeats", &repeats))
        return NULL;
    if (repeats.count != (size_t)rank_of(x))
        return REFUSE(l, "there are %zu repeats for %d axes", repeats.count, rank_of(x));
    for (int axis = 0; x && axis < rank_of(x); axis++) {
        onncc_type tiled = x->type;
        int64_t outer = type_product(&tiled, 0, axis);
        int64_t inner = type_product(&tiled, axis, tiled.rank);
        x = broadcast(l->b, RESHAPE(l->b, x, outer, 1, inner),
                      ONNCC_INTS(outer, repeats.items[axis], inner));
        tiled.dims[axis] *= x ? repeats.items[axis] : 0;
        x = reshape_like(l->b, x, &tiled);
    }
    return x;
}

static int64_t clamp_position(int64_t position, int64_t length, int64_t min, int64_t max)
{
    position += position < 0 ? length : 0;
    return position < min ? min : position > max ? max : position;
}

static value *slice_one_axis(builder *b, value *x, int axis, int64_t start, int64_t end,
                             int64_t step)
{
    int64_t length = dim(x, axis);
    start = clamp_position(start, length, 0, step > 0 ? length : length - 1);
    end = clamp_position(end, length, step > 0 ? 0 : -1, step > 0 ? length : length - 1);
    bool empty = length == 0 || (step > 0 ? end <= start : end >= start);
    int64_t count = empty ? 0 : (end - start + (step > 0 ? -1 : 1)) / step + 1;
    return slice_axis(b, x, axis, start, count, step);
}

static value *lower_slice(lowering *l)
{
    value *x = l->in[0];
    onncc_ints starts, ends, axes, steps; /* NOLINT(readability-isolate-declaration) */
    if (!list_argument(l, 1, "starts", &starts) || !list_argument(l, 2, "ends", &ends) ||
        !list_argument(l, 3, "axes", &axes) || !list_argument(l, 4, "steps", &steps))
        return NULL;
    if (ends.count != starts.count || (axes.count && axes.count != starts.count) ||
        (steps.count && steps.count != starts.count))
        return REFUSE(l, "starts, ends, axes and steps differ in length");
    int64_t cut = 0;
    for (size_t i = 0; x && i < starts.count; i++) {
        int axis = axis_in(l, axes.count ? axes.items[i] : (int64_t)i, rank_of(x));
        int64_t step = steps.count ? steps.items[i] : 1;
        if (axis < 0 || step == 0)
            return axis < 0 ? NULL : REFUSE(l, "a step is zero");
        operand *source = &l->operands[0];
        if (starts.items[i] != 0 || ends.items[i] < 0 || step != 1)
            cut |= (int64_t)1 << axis;
        else if (source->length && source->length_axis == axis && ends.items[i] < dim(x, axis))
            source->length = binary(l->b, "min", source->length, scalar_int(l->b, ends.items[i]));
        x = slice_one_axis(l->b, x, axis, starts.items[i], ends.items[i], step);
    }
    carry_length_unless(l, 0, cut);
    return x;
}

static value *lower_split(lowering *l)
{
    value *x = l->in[0];
    int axis = axis_in(l, attr_int(l, "axis", 0), rank_of(x));
    onncc_ints sizes;
    if (axis < 0 || !list_argument(l, 1, "split", &sizes))
        return NULL;
    size_t parts = l->node->output_count;
    int64_t left = dim(x, axis);
    if (!sizes.count && l->opset < 18 && left % (int64_t)parts)
        return REFUSE(l, "%lld elements do not split into %zu equal parts", (long long)left, parts);
    int64_t even = (left + (int64_t)parts - 1) / (int64_t)parts;
    for (size_t i = 0; i < parts && (!sizes.count || sizes.count == parts); i++) {
        int64_t size = sizes.count ? sizes.items[i] : even < left ? even : left;
        if (!in_range(l, "a part's size", size, 0, left))
            return NULL;
        l->results[i].tensor = slice_axis(l->b, x, axis, dim(x, axis) - left, size, 1);
        left -= size;
    }
    carry_length_unless(l, 0, (int64_t)1 << axis);
    return left || !l->results[0].tensor
               ? REFUSE(l, "%s do not split %lld elements into %zu parts", ints_text(l->job, sizes),
                        (long long)dim(x, axis), parts)
               : NULL;
}

static value *lower_concat(lowering *l)
{
    value_list parts = {0};
    int rank = 0;
    for (size_t i = 0; i < l->input_count; i++)
        rank = rank_of(l->in[i]) > rank ? rank_of(l->in[i]) : rank;
    int axis = has_attr(l, "axis") ? axis_in(l, attr_int(l, "axis", 0), rank) : -1;
    if (axis < 0)
        return has_attr(l, "axis") ? NULL : REFUSE(l, "it has no axis");
    for (size_t i = 0; i < l->input_count; i++) {
        carry_length_unless(l, i, (int64_t)1 << axis);
        /* Exporters join an empty vector to tensors of any rank. */
        if (rank_of(l->in[i]) == rank || onncc_type_elements(&l->in[i]->type))
            PUSH(l->job, &parts, l->in[i]);
    }
    return concat(l->b, (onncc_values){parts.count, parts.items}, axis);
}

enum { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP };

static int64_t padded_source(int mode, int64_t position, int64_t length)
{
    if (mode == PAD_EDGE || length == 1)
        return position < 0 ? 0 : position < length ? position : length - 1;
    int64_t period = mode == PAD_WRAP ? length : 2 * (length - 1);
    position = (position % period + period) % period;
    return position < length ? position : period - position;
}

static value *pad_from_itself(lowering *l, value *x, int mode, int axis, int64_t before,
                              int64_t after)
{
    int64_t length = dim(x, axis);
    if (length == 0)
        return REFUSE(l, "an empty axis has nothing to pad with");
    int64_t *sources = NULL;
    onncc_type type = {ONNCC_I64, 1, {before + length + after}};
    value *indices = onncc_build_constant(l->b, &type, (void **)&sources);
    for (int64_t i = 0; indices && i < type.dims[0]; i++)
        sources[i] = padded_source(mode, i - before, length);
    return gather(l->b, x, indices, axis);
}

/* Negative amounts crop. */
static value *pad(lowering *l, value *x, int mode, onncc_type before, onncc_type after, value *fill)
{
    for (int axis = 0; x && axis < before.rank; axis++) {
        int64_t *ends[] = {&before.dims[axis], &after.dims[axis]};
        int64_t cuts[2];
        for (int end = 0; end < 2; end++) {
            if (!in_range(l, "a pad", *ends[end], -dim(x, axis), MAX_TENSOR_ELEMENTS))
                return NULL;
            cuts[end] = *ends[end] < 0 ? -*ends[end] : 0;
            *ends[end] += cuts[end];
        }
        x = slice_axis(l->b, x, axis, cuts[0], dim(x, axis) - cuts[0] - cuts[1], 1);
        if (x && mode != PAD_CONSTANT && (*ends[0] || *ends[1]))
            x = pad_from_itself(l, x, mode, axis, *ends[0], *ends[1]);
    }
    return mode == PAD_CONSTANT ? pad_with(l->b, x, fill, type_shape(&before), type_shape(&after))
                                : x;
}

static value *lower_pad(lowering *l)
{
    value *x = l->in[0];
    int mode = attr_choice(l, "mode", "constant reflect edge wrap");
    onncc_ints pads;
    onncc_ints axes;
    if (mode < 0 || !list_argument(l, 1, "pads", &pads) || !list_argument(l, 3, "axes", &axes))
        return NULL;
    size_t count = l->in[3] ? axes.count : (size_t)rank_of(x);
    if (pads.count != 2 * count)
        return REFUSE(l, "there are %zu pads for %zu axes", pads.count, count);
    onncc_type before = {.rank = rank_of(x)};
    onncc_type after = before;
    for (size_t i = 0; i < count; i++) {
        int axis = axis_in(l, l->in[3] ? axes.items[i] : (int64_t)i, rank_of(x));
        if (axis < 0)
            return NULL;
        before.dims[axis] = pads.items[i];
        after.dims[axis] = pads.items[count + i];
    }
    bool given = l->in[2] && onncc_type_elements(&l->in[2]->type);
    return pad(l, x, mode, before, after,
               given ? l->in[2] : scalar_like(l->b, x, attr_real(l, "value", 0)));
}

static value *lower_center_crop_pad(lowering *l)
{
    value *x = l->in[0];
    onncc_ints axes = attr_ints(l, "axes");
    onncc_ints sizes;
    if (!known_ints(l, l->in[1], "the shape", &sizes))
        return NULL;
    if (sizes.count != (axes.count ? axes.count : (size_t)rank_of(x)))
        return REFUSE(l, "the shape does not have one size for each axis");
    onncc_type before = {.rank = rank_of(x)};
    onncc_type after = before;
    for (size_t i = 0; i < sizes.count; i++) {
        int axis = axis_in(l, axes.count ? axes.items[i] : (int64_t)i, rank_of(x));
        if (axis < 0 || !in_range(l, "a size", sizes.items[i], 0, MAX_TENSOR_ELEMENTS))
            return NULL;
        before.dims[axis] = (sizes.items[i] - dim(x, axis)) / 2;
        after.dims[axis] = sizes.items[i] - dim(x, axis) - before.dims[axis];
    }
    return pad(l, x, PAD_CONSTANT, before, after, scalar_like(l->b, x, 0));
}

static value *lower_blocks(lowering *l)
{
    builder *b = l->b;
    value *x = l->in[0];
    int64_t size = attr_int(l, "blocksize", 0);
    int mode = attr_choice(l, "mode", "DCR CRD");
    if (mode < 0 || !has_rank(l, x, 4, 4) || !in_range(l, "blocksize", size, 1, 1 << 12))
        return NULL;
    int64_t n = dim(x, 0), c = dim(x, 1), h = dim(x, 2), w = dim(x, 3); /* NOLINT */
    if (is_operator(l, "SpaceToDepth")) {
        x = TRANSPOSE(b, RESHAPE(b, x, n, c, h / size, size, w / size, size), 0, 3, 5, 1, 2, 4);
        return RESHAPE(b, x, n, c * size * size, h / size, w / size);
    }
    c /= size * size;
    x = mode ? TRANSPOSE(b, RESHAPE(b, x, n, c, size, size, h, w), 0, 1, 4, 2, 5, 3)
             : TRANSPOSE(b, RESHAPE(b, x, n, size, size, c, h, w), 0, 3, 4, 1, 5, 2);
    return RESHAPE(b, x, n, c, h * size, w * size);
}

/* clang-format off */
const rule shape_rules[] = {
    {"Reshape",       2, 2,        1,        lower_reshape,   .attributes = "i:allowzero"},
    {"Flatten",       1, 1,        1,        lower_flatten,   .attributes = "i:axis"},
    {"Squeeze",       1, 2,        1,        lower_squeeze,   .attributes = "I:axes"},
    {"Unsqueeze",     1, 2,        1,        lower_unsqueeze, .attributes = "I:axes"},
    {"Transpose",     1, 1,        1,        lower_transpose, .attributes = "I:perm"},
    {"Expand",        2, 2,        1,        lower_expand,    .attributes = ""},
    {"Tile",          2, 2,        1,        lower_tile,      .attributes = ""},
    {"Slice",         1, 5,        1,        lower_slice,     .attributes = "I:starts I:ends I:axes"},
    {"Split",         1, 2,        VARIADIC, lower_split,     .attributes = "i:axis I:split i:num_outputs"},
    {"Concat",        1, VARIADIC, 1,        lower_concat,    .attributes = "i:axis"},
    {"Pad",           1, 4,        1,        lower_pad,       .attributes = "s:mode I:pads f:value"},
    {"CenterCropPad", 2, 2,        1,        lower_center_crop_pad, .attributes = "I:axes"},
    {"DepthToSpace",  1, 1,        1,        lower_blocks,    .attributes = "i:blocksize s:mode"},
    {"SpaceToDepth",  1, 1,        1,        lower_blocks,    .attributes = "i:blocksize"},
    {0},
};
/* clang-format on */
