/* Operators that only move elements. Most cost nothing, since lower/ follows them as views. */
#include <math.h>

#include "take.h"

static const char *refuses_ends(const offer *o, const value *x)
{
    const char *wrong = refuses_tensor(o, onncc_value_type(x));
    return wrong               ? wrong
           : o->type->rank > 4 ? "the DLA has two spatial axes"
                               : refuses_tensor(o, o->type);
}

/* The axis of the cube that an axis of the offer's result is. */
static int cube_axis(const offer *o, int64_t axis)
{
    return o->type->rank == 1 ? 1 : axis == 2 && o->type->rank == 3 ? 3 : (int)axis;
}

static int32_t *side_of(extent *e, int axis)
{
    int32_t *sides[] = {&e->batch, &e->channels, &e->height, &e->width};
    return sides[axis];
}

value *cropped(const offer *o, value *x, onncc_axis y, onncc_axis columns)
{
    layer l = layer_like(CROP, x);
    if (y.output == l.result.height && columns.output == l.result.width)
        return x;
    l.y = y, l.x = columns;
    l.result.height = y.output, l.result.width = columns.output;
    return add_layer(o, &l, ONNCC_VALUES(x));
}

value *picked(const offer *o, value *x, const int32_t *channels, int32_t count)
{
    layer l = layer_like(PICK, x);
    l.picks = channels;
    l.result.channels = count;
    return add_layer(o, &l, ONNCC_VALUES(x));
}

value *interleaved(const offer *o, layer_kind kind, value *x, int32_t rows, int32_t columns)
{
    layer l = layer_like(kind, x);
    l.y.stride = rows, l.x.stride = columns;
    l.result.height *= rows, l.result.width *= columns;
    l.result.channels /= kind == INTERLEAVE ? rows * columns : 1;
    return add_layer(o, &l, ONNCC_VALUES(x));
}

value *joined(const offer *o, onncc_values parts, int axis)
{
    layer l = layer_like(JOIN, parts.items[0]);
    l.axis = axis;
    for (size_t i = 1; i < parts.count; i++) {
        extent part = extent_of(parts.items[i]);
        *side_of(&l.result, axis) += *side_of(&part, axis);
    }
    return add_layer(o, &l, parts);
}

value *padded(const offer *o, value *x, int axis, int32_t before, int32_t after, double fill)
{
    value *parts[3];
    size_t count = 0;
    for (int i = 0; i < 3; i++) {
        extent strip = extent_of(x);
        *side_of(&strip, axis) = i ? after : before;
        if (i == 1)
            parts[count++] = x;
        else if (*side_of(&strip, axis) > 0)
            parts[count++] = spread_to(
                o->b, number(o->b, dtype_of(x), fill + storage_offset(dtype_of(x))), strip);
    }
    return count == 1 ? x : joined(o, (onncc_values){count, parts}, axis);
}

const char *take_cast(offer *o)
{
    value *x = input_of(o, 0);
    const char *wrong = is_byte(dtype_of(x)) ? "the DLA cannot make halves of bytes"
                                             : refuses_tensor(o, onncc_value_type(x));
    if (wrong)
        return wrong;
    draft d;
    return conclude(o, reopen(o, x, 1, &d) ? add_draft(o, &d) : as_cube(o, x));
}

const char *take_slice(offer *o)
{
    const char *wrong = refuses_ends(o, input_of(o, 0));
    if (wrong)
        return wrong;
    extent in = extent_of(input_of(o, 0));
    onncc_axis axes[4];
    for (int i = 0; i < 4; i++)
        axes[i] = whole_axis(*side_of(&in, i));
    for (int i = 0; i < o->type->rank; i++) {
        onncc_axis *axis = &axes[cube_axis(o, i)];
        axis->output = (int32_t)o->type->dims[i];
        axis->stride = axis->output == 1 ? 1 : (int32_t)list_item(o->node, "steps", i);
        axis->before = -(int32_t)list_item(o->node, "starts", i);
    }
    if (axes[0].output != in.batch || axes[0].stride != 1)
        return "it slices the batch";
    if (axes[2].stride < 1 || axes[3].stride < 1 || axes[3].stride > DLA_MAX_POOL)
        return "it steps backwards, or by more than 8 columns";
    value *x = as_cube(o, input_of(o, 0));
    int32_t *channels = NEW_ARRAY(o->job, int32_t, axes[1].output);
    for (int32_t c = 0; c < axes[1].output; c++)
        channels[c] = c * axes[1].stride - axes[1].before;
    if (axes[1].output != in.channels || axes[1].stride != 1)
        x = picked(o, x, channels, axes[1].output);
    return conclude(o, cropped(o, x, axes[2], axes[3]));
}

/* Of channels, or as a Resize to the nearest pixel does by a whole factor. */
const char *take_gather(offer *o)
{
    value *x = input_of(o, 0);
    const value *indices = input_of(o, 1);
    int axis = cube_axis(o, onncc_node_int(o->node, "axis", 0));
    const char *wrong = !onncc_value_data(indices) || onncc_value_type(indices)->rank != 1 || !axis
                            ? "the DLA gathers only by one list of constants, within an image"
                            : refuses_ends(o, x);
    if (wrong)
        return wrong;
    extent in = extent_of(x);
    int32_t length = *side_of(&in, axis);
    int32_t count = (int32_t)onncc_value_type(indices)->dims[0];
    int32_t *places = NEW_ARRAY(o->job, int32_t, count);
    bool repeats = count % length == 0;
    for (int32_t i = 0; i < count; i++) {
        double index = onncc_value_element(indices, i);
        if (index < -length || index >= length)
            return "an index is out of range";
        places[i] = ((int32_t)index + length) % length;
        repeats = repeats && places[i] == i / (count / length);
    }
    if (axis == 1)
        return conclude(o, picked(o, as_cube(o, x), places, count));
    if (!repeats || count / length > DLA_MAX_RUBIK_STRIDE)
        return "the DLA resizes only by whole factors up to 32";
    return conclude(o, interleaved(o, REPEAT, as_cube(o, x), axis == 2 ? count / length : 1,
                                   axis == 3 ? count / length : 1));
}

/* Where each element of the axes from `first` to `end` comes from, when they are put in `order`. */
static const int32_t *permutation(const offer *o, const int64_t *order, int first, int end,
                                  int32_t count)
{
    const int64_t *dims = onncc_value_type(input_of(o, 0))->dims;
    int32_t *places = NEW_ARRAY(o->job, int32_t, count);
    for (int32_t i = 0; i < count; i++) {
        int64_t index[ONNCC_MAX_RANK] = {0};
        for (int64_t axis = end - 1, rest = i; axis >= first; rest /= dims[order[axis--]])
            index[order[axis]] = rest % dims[order[axis]];
        for (int axis = first; axis < end; axis++)
            places[i] = (int32_t)(places[i] * dims[axis] + index[axis]);
    }
    return places;
}

/* DepthToSpace leaves the axes as [batch, channels, rows, block's rows, columns, block's columns].
 */
static const char *take_depth_to_space(offer *o, extent in)
{
    const int64_t *order = onncc_node_ints(o->node, "order").items;
    const int64_t *dims = o->type->dims;
    onncc_type result = {
        o->type->dtype, 4, {dims[0], dims[1], dims[2] * dims[3], dims[4] * dims[5]}};
    const char *wrong = most(dims[3], dims[5]) > DLA_MAX_RUBIK_STRIDE
                            ? "its blocks are larger than 32"
                            : refuses_tensor(o, &result);
    if (wrong)
        return wrong;
    const int64_t by_block[] = {0, order[1], order[3], order[5]};
    value *x = picked(o, as_extent(o, input_of(o, 0), in),
                      permutation(o, by_block, 1, 4, in.channels), in.channels);
    return conclude(o, interleaved(o, INTERLEAVE, x, (int32_t)dims[3], (int32_t)dims[5]));
}

/* A channel shuffle permutes axes that together are the channels of the tensor before it. */
const char *take_transpose(offer *o)
{
    const onncc_type *source = onncc_value_type(underlying(input_of(o, 0)));
    const char *wrong = refuses_tensor(o, source);
    if (wrong)
        return wrong;
    extent in = extent_of_type(source);
    const int64_t *order = onncc_node_ints(o->node, "order").items;
    const int64_t *dims = o->type->dims;
    int rank = o->type->rank;
    if (rank == 6 && order[0] == 0 && order[2] == 4 && order[4] == 5 && dims[0] == in.batch &&
        dims[2] == in.height && dims[4] == in.width)
        return take_depth_to_space(o, in);
    int first = 0;
    int end = rank;
    int64_t outer = 1;
    int64_t inner = 1;
    for (; first < end && order[first] == first && outer < in.batch; first++)
        outer *= dims[first];
    for (; first < end && order[end - 1] == end - 1 && inner < area_of(in); end--)
        inner *= dims[end - 1];
    if (outer != in.batch || inner != area_of(in))
        return "the DLA transposes only among channels";
    return conclude(o, picked(o, as_extent(o, input_of(o, 0), in),
                              permutation(o, order, first, end, in.channels), in.channels));
}

static bool is_beyond_halves(const value *x)
{
    for (int64_t i = 0; onncc_value_data(x) && i < elements_of(x); i++)
        if (!(fabs(onncc_value_element(x, i)) <= DLA_HALF_MAX))
            return true;
    return false;
}

const char *take_concat(offer *o)
{
    int axis = cube_axis(o, onncc_node_int(o->node, "axis", 0));
    const char *wrong = axis ? refuses_ends(o, input_of(o, 0)) : "it joins batches";
    size_t count = onncc_node_input_count(o->node);
    int64_t lanes = 0;
    for (size_t i = 0; i < count && !wrong; i++) {
        lanes += dla_round_up(extent_of(input_of(o, i)).channels,
                              atom_lanes(o->config, precision_of(o->type->dtype)));
        wrong = is_beyond_halves(input_of(o, i)) ? "a part is beyond the range of f16" : NULL;
    }
    if (wrong || (axis == 1 && lanes > DLA_MAX_SIDE))
        return wrong ? wrong : "in whole atoms, its parts have more than 8,192 channels";
    value **parts = NEW_ARRAY(o->job, value *, count);
    for (size_t i = 0; i < count; i++)
        parts[i] = as_cube(o, input_of(o, i));
    return conclude(o, joined(o, (onncc_values){count, parts}, axis));
}

const char *take_pad(offer *o)
{
    const value *fill = input_of(o, 1);
    const char *wrong = refuses_ends(o, input_of(o, 0));
    if (wrong || !onncc_value_data(fill) || is_beyond_halves(fill))
        return wrong ? wrong : "its filling is not a constant that the DLA can hold";
    if (extent_of(input_of(o, 0)).batch != extent_of_type(o->type).batch ||
        extent_of_type(o->type).channels > DLA_MAX_SIDE - 96)
        return "it pads the batch, or to too many channels";
    value *x = as_cube(o, input_of(o, 0));
    for (int i = 0; i < o->type->rank; i++)
        x = padded(o, x, cube_axis(o, i), (int32_t)list_item(o->node, "before", i),
                   (int32_t)list_item(o->node, "after", i),
                   onncc_value_element(fill, 0) - storage_offset(o->type->dtype));
    return conclude(o, x);
}
