/* Operators that reshape, cut and join tensors. */
#include "import/onnx/rule.h"

/* A run-time length survives a reshape that keeps what is before its axis, if `open_axis` takes up
 * whatever size is left. */
static value *reshaped(lowering *l, onncc_ints shape, int open_axis)
{
    builder *b = l->b;
    value *result = onncc_build_reshape(b, l->in[0], shape);
    const operand *x = &l->operands[0];
    const onncc_type *from = &x->tensor->type;
    if (!result || !x->length || open_axis < 0 || onncc_type_elements(from) == 0 ||
        type_product(&result->type, 0, open_axis) != type_product(from, 0, x->length_axis))
        return result;
    int64_t old_row = type_product(from, x->length_axis + 1, from->rank);
    int64_t new_row = type_product(&result->type, open_axis + 1, rank_of(result));
    set_length(l,
               old_row == new_row
                   ? x->length
                   : divide(b, mul(b, x->length, scalar_int(b, old_row)), scalar_int(b, new_row)),
               open_axis);
    return result;
}

static value *lower_reshape(lowering *l)
{
    const onncc_type *from = &l->in[0]->type;
    const operand *x = &l->operands[0];
    size_list sizes = {0};
    if (!(x->length ? known_sizes(l, l->in[1], "the shape", &sizes)
                    : known_ints(l, l->in[1], "the shape", &sizes.bounds)))
        return NULL;
    onncc_ints shape = sizes.bounds;
    int varying = sizes.length ? sizes.position : -1;
    int64_t *dims = memory_copy(l->job, shape.items, shape.count * sizeof(int64_t));
    int open = -1;
    int64_t others = 1;
    for (size_t i = 0; i < shape.count && i < ONNCC_MAX_RANK; i++) {
        if (dims[i] == 0 && !attr_int(l, "allowzero", 0) && (int)i < from->rank) {
            dims[i] = from->dims[i];
            varying = x->length && x->length_axis == (int)i && !sizes.length ? (int)i : varying;
        }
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
    /* Beside a -1, another size that varies would leave both unknown, unless it is the input's own.
     */
    bool ambiguous =
        open >= 0 && sizes.length && value_storage(sizes.length) != value_storage(x->length);
    return reshaped(l, (onncc_ints){shape.count, dims},
                    ambiguous      ? -1
                    : varying >= 0 ? varying
                                   : open);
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

/* Two run-time lengths that broadcast are equal, or one of them is 1. */
static value *expand_length(lowering *l, value *wanted, int axis)
{
    builder *b = l->b;
    const operand *x = &l->operands[0];
    if (value_storage(wanted) == value_storage(x->length)) {
        set_length(l, x->length, axis);
        return x->tensor;
    }
    set_length(l, choose(b, with_number(b, "equal", wanted, 1), x->length, wanted), axis);
    value *sources = choose(b, with_number(b, "equal", x->length, 1), scalar_int(b, 0),
                            iota(b, dim(x->tensor, x->length_axis), 0));
    return gather(b, x->tensor, sources, x->length_axis);
}

static value *lower_expand(lowering *l)
{
    value *x = l->in[0];
    size_list sizes;
    if (!known_sizes(l, l->in[1], "the shape", &sizes))
        return NULL;
    if (sizes.bounds.count > ONNCC_MAX_RANK)
        return broadcast(l->b, x, sizes.bounds); /* which reports the limit */
    onncc_type result = type_of(ONNCC_UNTYPED, sizes.bounds);
    type_broadcast(&result, &x->type);
    int shift = result.rank - (int)sizes.bounds.count;
    int grown = result.rank - rank_of(x);
    int axis = shift + sizes.position;
    int bounded = l->operands[0].length ? grown + l->operands[0].length_axis : -1;
    if (sizes.length && bounded == axis)
        x = expand_length(l, sizes.length, axis);
    else if (sizes.length && bounded < 0 && (axis < grown || dim(x, axis - grown) == 1))
        set_length(l, sizes.length, axis);
    else if (sizes.length)
        return UNSUPPORTED(l,
                           "a size that depends on data meets a fixed one, or a second such size");
    else if (bounded >= 0 && (bounded < shift || sizes.bounds.items[bounded - shift] == 1))
        carry_length(l, 0, bounded);
    return broadcast(l->b, x, type_shape(&result));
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
        if (x && __builtin_mul_overflow(tiled.dims[axis], repeats.items[axis], &tiled.dims[axis]))
            tiled.dims[axis] = INT64_MAX; /* an empty tensor has no other limit */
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
    /* onnxruntime reads the largest integer as "to the end" in either direction. */
    if (step < 0 && (end == INT64_MAX || end == INT32_MAX))
        end = -length - 1;
    start = clamp_position(start, length, 0, step > 0 ? length : length - 1);
    end = clamp_position(end, length, step > 0 ? 0 : -1, step > 0 ? length : length - 1);
    bool empty = length == 0 || (step > 0 ? end <= start : end >= start);
    int64_t count = empty ? 0 : (end - start + (step > 0 ? -1 : 1)) / step + 1;
    return slice_axis(b, x, axis, start, count, step);
}

/* The first `count` entries of an axis, where either that count or the axis's length is a run-time
 * one. */
static bool keep_first(lowering *l, int axis, value *count)
{
    const operand *x = &l->operands[0];
    if (l->carried.length || (x->length && x->length_axis != axis))
        return UNSUPPORTED_FALSE(l, "two axes would have sizes that depend on data");
    set_length(
        l,
        binary(l->b, "min", x->length ? x->length : scalar_int(l->b, dim(x->tensor, axis)), count),
        axis);
    return true;
}

static value *lower_slice(lowering *l)
{
    value *x = l->in[0];
    const operand *source = &l->operands[0];
    size_list limits = {.bounds = attr_ints(l, "ends")};
    onncc_ints starts, axes, steps; /* NOLINT(readability-isolate-declaration) */
    if (!list_argument(l, 1, "starts", &starts) ||
        (l->in[2] && !known_sizes(l, l->in[2], "\"ends\"", &limits)) ||
        !list_argument(l, 3, "axes", &axes) || !list_argument(l, 4, "steps", &steps))
        return NULL;
    onncc_ints ends = limits.bounds;
    if (ends.count != starts.count || (axes.count && axes.count != starts.count) ||
        (steps.count && steps.count != starts.count))
        return REFUSE(l, "starts, ends, axes and steps differ in length");
    int64_t cut = 0;
    for (size_t i = 0; x && i < starts.count; i++) {
        int axis = axis_in(l, axes.count ? axes.items[i] : (int64_t)i, rank_of(x));
        int64_t step = steps.count ? steps.items[i] : 1;
        if (axis < 0 || step == 0)
            return axis < 0 ? NULL : REFUSE(l, "a step is zero");
        bool is_prefix = starts.items[i] == 0 && ends.items[i] >= 0 && step == 1;
        bool end_varies = limits.length && limits.position == (int)i;
        bool shortens =
            source->length && source->length_axis == axis && ends.items[i] < dim(x, axis);
        if (end_varies && !is_prefix)
            return UNSUPPORTED(l,
                               "a slice whose end depends on data must start at 0 and step by 1");
        if (is_prefix && (end_varies || shortens) &&
            !keep_first(l, axis, end_varies ? limits.length : scalar_int(l->b, ends.items[i])))
            return NULL;
        cut |= (int64_t)!is_prefix << axis;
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
    {"DepthToSpace",  1, 1,        1,        lower_blocks,    .attributes = "i:blocksize s:mode"},
    {"SpaceToDepth",  1, 1,        1,        lower_blocks,    .attributes = "i:blocksize"},
    {0},
};
/* clang-format on */
