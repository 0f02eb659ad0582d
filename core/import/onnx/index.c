/* Gathers and scatters. Each becomes index arithmetic and one gather or scatter of rows. */
#include <math.h>

#include "import/onnx/rule.h"

static value *safe_indices(lowering *l)
{
    return filled_past_length(l, 1, scalar_like(l->b, l->in[1], 0));
}

static value *lower_gather(lowering *l)
{
    int axis = axis_in(l, attr_int(l, "axis", 0), rank_of(l->in[0]));
    if (axis < 0)
        return NULL;
    value *indices = l->in[1];
    int bounded = l->operands[0].length_axis;
    if (bounded != axis)
        carry_length(l, 0, bounded + (bounded > axis ? rank_of(indices) - 1 : 0));
    carry_length(l, 1, axis + l->operands[1].length_axis);
    int64_t length = dim(l->in[0], axis);
    if (l->operands[0].length && bounded == axis)
        return gather(l->b, l->in[0], within_length(l, safe_indices(l), axis), axis);
    if (!indices->constant || rank_of(indices) > 1 || onncc_type_elements(&indices->type) != 1 ||
        !dtype_is_integer(indices->type.dtype))
        return gather(l->b, l->in[0], safe_indices(l), axis);
    int64_t index = constant_int(indices, 0);
    if (!in_range(l, "the index", index, -length, length - 1))
        return NULL;
    value *part = slice_axis(l->b, l->in[0], axis, index < 0 ? index + length : index, 1, 1);
    return rank_of(indices) ? part : drop_axes(l->b, part, (int64_t)1 << axis);
}

/* The axis, or -1 unless the indices fit inside the data on every other one. */
static int elements_axis(lowering *l)
{
    value *data = l->in[0];
    int axis = axis_in(l, attr_int(l, "axis", 0), rank_of(data));
    if (axis < 0 || !has_rank(l, l->in[1], rank_of(data), rank_of(data)))
        return -1;
    for (int i = 0; i < rank_of(data); i++)
        if (i != axis &&
            !in_range(l, "a dimension of the indices", dim(l->in[1], i), 0, dim(data, i)))
            return -1;
    return axis;
}

static value *lower_gather_elements(lowering *l)
{
    int axis = elements_axis(l);
    carry_length_unless(l, 1, 0);
    return axis < 0 ? NULL : gather_elements(l->b, l->in[0], safe_indices(l), axis);
}

static const char *scatter_primitive(lowering *l)
{
    static const char *const names[] = {"scatter", "scatter_add", "scatter_mul", "scatter_min",
                                        "scatter_max"};
    int reduction = attr_choice(l, "reduction", "none add mul min max");
    return reduction < 0 ? NULL : names[reduction];
}

static value *lower_scatter_elements(lowering *l)
{
    builder *b = l->b;
    const onncc_type *type = &l->in[0]->type;
    int axis = elements_axis(l);
    const char *primitive = scatter_primitive(l);
    if (axis < 0 || !primitive)
        return NULL;
    value *positions = element_positions(b, type, l->in[1], axis);
    return reshape_like(b, scatter(b, primitive, flatten(b, l->in[0]), positions, l->in[2]), type);
}

/* The data with its first `axes` axes merged into one. */
static value *as_rows(builder *b, value *data, int axes)
{
    int64_t dims[ONNCC_MAX_RANK + 1] = {type_product(&data->type, 0, axes)};
    for (int axis = axes; axis < rank_of(data); axis++)
        dims[1 + axis - axes] = dim(data, axis);
    return onncc_build_reshape(b, data, (onncc_ints){(size_t)(1 + rank_of(data) - axes), dims});
}

/* The row of as_rows that each tuple of indices names. Sets how many axes the rows merge. */
static value *tuple_rows(lowering *l, int64_t batch_axes, int *axes)
{
    builder *b = l->b;
    value *data = l->in[0];
    value *indices = safe_indices(l);
    int last = rank_of(l->in[1]) - 1;
    if (!has_rank(l, indices, 1, ONNCC_MAX_RANK) ||
        !in_range(l, "batch_dims", batch_axes, 0, last) ||
        !in_range(l, "the length of an index tuple", dim(indices, last), 0,
                  rank_of(data) - batch_axes))
        return NULL;
    *axes = (int)(batch_axes + dim(indices, last));
    onncc_type shape = {ONNCC_I64, last + 1, {0}};
    for (int axis = 0; axis <= last; axis++)
        shape.dims[axis] = axis < last ? dim(indices, axis) : 1;
    value *rows = filled(b, &shape, 0);
    for (int axis = 0; axis < *axes; axis++) {
        value *all = iota(b, dim(data, axis), axis < batch_axes ? last - axis : 0);
        value *index = all;
        if (axis >= batch_axes)
            index = gather(
                b, all,
                within_length(l, slice_axis(b, indices, last, axis - batch_axes, 1, 1), axis), 0);
        rows =
            add(b, rows, mul(b, index, scalar_int(b, type_product(&data->type, axis + 1, *axes))));
    }
    return drop_axes(b, rows, (int64_t)1 << last);
}

static value *lower_gather_nd(lowering *l)
{
    int axes = 0;
    value *rows = tuple_rows(l, attr_int(l, "batch_dims", 0), &axes);
    if (rows)
        carry_length_unless(l, 1, (int64_t)1 << rank_of(rows));
    return gather(l->b, as_rows(l->b, l->in[0], axes), rows, 0);
}

static value *lower_scatter_nd(lowering *l)
{
    int axes = 0;
    value *rows = tuple_rows(l, 0, &axes);
    const char *primitive = scatter_primitive(l);
    if (!primitive)
        return NULL;
    builder *b = l->b;
    value *data = as_rows(b, l->in[0], axes);
    operand *tuples = &l->operands[1];
    operand *updates = &l->operands[2];
    l->operands[0].length_used = false; /* the result would have to keep it */
    if (!rows || !data || !tuples->length || tuples->length_axis >= rank_of(rows))
        return reshape_like(b, scatter(b, primitive, data, rows, l->in[2]), &l->in[0]->type);
    /* The updates past the run-time length go to a spare row. */
    int64_t count = dim(data, 0);
    int axis = tuples->length_axis;
    tuples->length_used = true;
    updates->length_used = updates->length_axis == axis;
    value *present =
        binary(b, "less", iota(b, dim(rows, axis), rank_of(rows) - axis - 1), tuples->length);
    value *result = scatter(b, primitive, pad_axis(b, data, 0, 0, 1, 0),
                            choose(b, present, rows, scalar_int(b, count)), l->in[2]);
    return reshape_like(b, slice_axis(b, result, 0, 0, count, 1), &l->in[0]->type);
}

static value *lower_tensor_scatter(lowering *l)
{
    builder *b = l->b;
    value *cache = l->in[0];
    value *update = l->in[1];
    int rank = rank_of(cache);
    int axis = axis_in(l, attr_int(l, "axis", -2), rank);
    int circular = attr_choice(l, "mode", "linear circular");
    if (axis < 0 || circular < 0 || !has_rank(l, update, rank, rank))
        return NULL;
    value *slots = iota(b, dim(update, axis), rank - axis - 1);
    if (l->in[2])
        slots = add(b, slots, on_axis(b, l->in[2], 0, rank));
    if (circular)
        slots = binary(b, "mod", slots, scalar_int(b, dim(cache, axis)));
    slots = broadcast(b, slots, type_shape(&update->type));
    value *positions = element_positions(b, &cache->type, slots, axis);
    return reshape_like(b, scatter(b, "scatter", flatten(b, cache), positions, update),
                        &cache->type);
}

static value *lower_reverse_sequence(lowering *l)
{
    builder *b = l->b;
    value *x = l->in[0];
    int rank = rank_of(x);
    int time = axis_in(l, attr_int(l, "time_axis", 0), rank);
    int batch = axis_in(l, attr_int(l, "batch_axis", 1), rank);
    if (time < 0 || batch < 0)
        return NULL;
    value *steps = iota(b, dim(x, time), rank - time - 1);
    value *lengths = on_axis(b, l->in[1], batch, rank);
    value *mirrored = sub(b, with_number(b, "sub", lengths, 1), steps);
    value *sources = choose(b, binary(b, "less", steps, lengths), mirrored, steps);
    return gather_elements(b, x, broadcast(b, sources, type_shape(&x->type)), time);
}

static value *lower_top_k(lowering *l)
{
    builder *b = l->b;
    value *x = l->in[0];
    operand *source = &l->operands[0];
    int axis = axis_in(l, attr_int(l, "axis", -1), rank_of(x));
    size_list k = {.bounds = ONNCC_INTS(attr_int(l, "k", -1))};
    if (axis < 0 || (l->in[1] && !known_sizes(l, l->in[1], "k", &k)) ||
        !in_range(l, "the length of k", (int64_t)k.bounds.count, 1, 1))
        return NULL;
    int64_t count = k.length && k.bounds.items[0] > dim(x, axis) ? dim(x, axis) : k.bounds.items[0];
    bool largest = attr_int(l, "largest", 1) != 0;
    if (!in_range(l, "k", count, 0, dim(x, axis)))
        return NULL;
    if (source->length && source->length_axis == axis) {
        bool nan_is_last = !largest && dtype_is_real(x->type.dtype);
        x = filled_past_length(
            l, 0,
            nan_is_last ? scalar_like(b, x, NAN)
                        : identity_of(b, largest ? "reduce_max" : "reduce_min", x->type.dtype));
        source->length_used = true;
    }
    if (source->length && !source->length_used && !k.length)
        carry_length(l, 0, source->length_axis);
    else if (!source->length || source->length_used)
        set_length(l, k.length, axis);
    l->results[1].tensor = slice_axis(b, sort_order(b, x, axis, largest), axis, 0, count, 1);
    return gather_elements(b, x, l->results[1].tensor, axis);
}

static value *lower_feature_extractor(lowering *l)
{
    value *x = rank_of(l->in[0]) == 1 ? insert_axis(l->b, l->in[0], 0) : l->in[0];
    return x ? gather(l->b, x, flatten(l->b, l->in[1]), rank_of(x) - 1) : NULL;
}

/* clang-format off */
const rule index_rules[] = {
    {"Gather",          2, 2, 1, lower_gather,           .attributes = "i:axis"},
    {"GatherElements",  2, 2, 1, lower_gather_elements,  .attributes = "i:axis"},
    {"GatherND",        2, 2, 1, lower_gather_nd,        .attributes = "i:batch_dims"},
    {"Scatter",         3, 3, 1, lower_scatter_elements, .attributes = "i:axis"},
    {"ScatterElements", 3, 3, 1, lower_scatter_elements, .attributes = "i:axis s:reduction"},
    {"ScatterND",       3, 3, 1, lower_scatter_nd,       .attributes = "s:reduction"},
    {"TensorScatter",   2, 3, 1, lower_tensor_scatter,   .attributes = "i:axis s:mode"},
    {"ReverseSequence", 2, 2, 1, lower_reverse_sequence, .attributes = "i:batch_axis i:time_axis"},
    {"TopK",            1, 2, 2, lower_top_k,            .attributes = "i:axis i:k i:largest i:sorted"},
    {"ai.onnx.ml.ArrayFeatureExtractor", 2, 2, 1, lower_feature_extractor, .attributes = ""},
    {0},
};
/* clang-format on */
