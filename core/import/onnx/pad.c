/* Padding and cropping. */
#include "import/onnx/rule.h"

int64_t padded_source(int mode, int64_t position, int64_t length)
{
    if (mode == PAD_EDGE || length == 1)
        return position < 0 ? 0 : position < length ? position : length - 1;
    int64_t period = mode == PAD_WRAP ? length : 2 * (length - (mode == PAD_REFLECT));
    position = (position % period + period) % period;
    return position < length ? position : period - position - (mode == PAD_MIRROR);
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

value *padded(lowering *l, value *x, int mode, onncc_type before, onncc_type after, value *fill)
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
    return padded(l, x, mode, before, after,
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
    return padded(l, x, PAD_CONSTANT, before, after, scalar_like(l->b, x, 0));
}

/* clang-format off */
const rule pad_rules[] = {
    {"Pad",           1, 4, 1, lower_pad,             .attributes = "s:mode I:pads f:value"},
    {"CenterCropPad", 2, 2, 1, lower_center_crop_pad, .attributes = "I:axes"},
    {0},
};
/* clang-format on */
