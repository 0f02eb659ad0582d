/* Operators whose result's size depends on data. Each marks what it keeps, and packs the positions
 * of the marks to the front of a vector that has room for as many as there can be. */
#include <math.h>

#include "import/onnx/rule.h"

typedef struct {
    value *positions; /* zero past the count */
    value *count;
} selection;

/* Each marked position goes to its rank among the marks; the others go to a spare slot. */
static selection select_marked(builder *b, value *marks, int64_t bound)
{
    if (!marks)
        return (selection){0};
    value *ones = cast(b, marks, ONNCC_I64);
    value *ranks = with_number(b, "sub", along(b, "accumulate_add", ones, 0), 1);
    value *slots = choose(b, marks, ranks, scalar_int(b, bound));
    value *room = filled(b, &(onncc_type){ONNCC_I64, 1, {bound + 1}}, 0);
    value *packed = scatter(b, "scatter", room, slots, iota(b, dim(marks, 0), 0));
    return (selection){slice_axis(b, packed, 0, 0, bound, 1),
                       as_scalar(b, over(b, "reduce_add", ones, 1))};
}

/* A count that is known now needs no bound. */
static operand bounded(builder *b, value *x, int axis, value *count)
{
    if (count && count->constant)
        return (operand){.tensor = slice_axis(b, x, axis, 0, constant_int(count, 0), 1)};
    return (operand){.tensor = count ? x : NULL, .length = count, .length_axis = axis};
}

/* One row of coordinates for each axis of `type`. */
static value *unravel(builder *b, value *positions, const onncc_type *type)
{
    onncc_type strides = *type;
    for (int axis = 0; axis < type->rank; axis++)
        strides.dims[axis] = type_product(type, axis + 1, type->rank);
    value *quotients = divide(b, positions, insert_axis(b, int_vector(b, type_shape(&strides)), 1));
    return binary(b, "mod", quotients, insert_axis(b, int_vector(b, type_shape(type)), 1));
}

static value *lower_non_zero(lowering *l)
{
    builder *b = l->b;
    value *x = rank_of(l->in[0]) ? l->in[0] : flatten(b, l->in[0]);
    selection kept =
        select_marked(b, flatten(b, cast(b, x, ONNCC_BOOL)), onncc_type_elements(&x->type));
    l->results[0] = bounded(b, unravel(b, kept.positions, &x->type), 1, kept.count);
    return NULL;
}

static value *lower_compress(lowering *l)
{
    builder *b = l->b;
    value *x = has_attr(l, "axis") ? l->in[0] : flatten(b, l->in[0]);
    int axis = axis_in(l, attr_int(l, "axis", 0), rank_of(x));
    if (axis < 0 || !has_rank(l, l->in[1], 1, 1))
        return NULL;
    int64_t bound = dim(l->in[1], 0) < dim(x, axis) ? dim(l->in[1], 0) : dim(x, axis);
    selection kept = select_marked(b, slice_axis(b, l->in[1], 0, 0, bound, 1), bound);
    l->results[0] = bounded(b, gather(b, x, kept.positions, axis), axis, kept.count);
    return NULL;
}

/* Stable sorts from the last column to the first give dictionary order. */
static value *dictionary_order(builder *b, value *rows)
{
    value *order = iota(b, dim(rows, 0), 0);
    for (int64_t column = dim(rows, 1) - 1; column >= 0; column--) {
        value *keys = gather(b, flatten(b, slice_axis(b, rows, 1, column, 1, 1)), order, 0);
        order = gather(b, order, sort_order(b, keys, 0, false), 0);
    }
    return order;
}

/* For each row, the number of the first row that equals it. Also marks where each run of equal rows
 * starts in `order`. */
static value *first_equal_rows(builder *b, value *rows, value *order, value **starts)
{
    int64_t count = dim(rows, 0);
    value *sorted = gather(b, rows, order, 0);
    value *same = binary(b, "equal", slice_axis(b, sorted, 0, 1, count - 1, 1),
                         slice_axis(b, sorted, 0, 0, count - 1, 1));
    value *changes = negate_bool(b, flatten(b, over(b, "reduce_min", same, 2)));
    *starts = pad_with(b, changes, scalar(b, ONNCC_BOOL, 1), ONNCC_INTS(1), ONNCC_INTS(0));
    value *run =
        with_number(b, "sub", along(b, "accumulate_add", cast(b, *starts, ONNCC_I64), 0), 1);
    value *leaders = gather(b, order, select_marked(b, *starts, count).positions, 0);
    return scatter(b, "scatter", order, order, gather(b, leaders, run, 0));
}

static value *lower_unique(lowering *l)
{
    builder *b = l->b;
    value *x = has_attr(l, "axis") ? l->in[0] : flatten(b, l->in[0]);
    int axis = axis_in(l, attr_int(l, "axis", 0), rank_of(x));
    if (axis < 0)
        return NULL;
    int64_t count = dim(x, axis);
    if (count == 0 || onncc_type_elements(&x->type) / count > 4096)
        return UNSUPPORTED(l, "Unique takes a non-empty axis, and up to 4096 elements a slice");
    value *rows =
        RESHAPE(b, move_axis(b, x, axis, 0), count, onncc_type_elements(&x->type) / count);
    value *order = dictionary_order(b, rows);
    value *starts = NULL;
    value *leader = first_equal_rows(b, rows, order, &starts);
    value *all = iota(b, count, 0);
    bool sorted = attr_int(l, "sorted", 1);
    selection kept = select_marked(b, sorted ? starts : binary(b, "equal", leader, all), count);
    value *firsts = sorted ? gather(b, order, kept.positions, 0) : kept.positions;
    value *zeros = filled(b, &(onncc_type){ONNCC_I64, 1, {count}}, 0);
    value *numbers = choose(b, binary(b, "less", all, kept.count), all, zeros);
    value *inverse = gather(b, scatter(b, "scatter_add", zeros, firsts, numbers), leader, 0);
    value *tally = scatter(b, "scatter_add", zeros, inverse, with_number(b, "add", zeros, 1));
    l->results[0] = bounded(b, gather(b, x, firsts, axis), axis, kept.count);
    l->results[1] = bounded(b, firsts, 0, kept.count);
    l->results[2].tensor = inverse;
    l->results[3] = bounded(b, tally, 0, kept.count);
    return NULL;
}

/* As the lowest corner and then the highest. */
static value *box_corners(lowering *l)
{
    builder *b = l->b;
    value *first = slice_axis(b, l->in[0], 2, 0, 2, 1);
    value *second = slice_axis(b, l->in[0], 2, 2, 2, 1);
    if (attr_int(l, "center_point_box", 0)) {
        value *half = with_number(b, "div", second, 2);
        return concat(b, ONNCC_VALUES(sub(b, first, half), add(b, first, half)), 2);
    }
    return concat(b, ONNCC_VALUES(binary(b, "min", first, second), binary(b, "max", first, second)),
                  2);
}

static value *optional_number(lowering *l, size_t input, onncc_dtype dtype, double fallback)
{
    bool given = l->in[input] && onncc_type_elements(&l->in[input]->type);
    return given ? as_scalar(l->b, l->in[input]) : scalar(l->b, dtype, fallback);
}

static value *lower_non_max_suppression(lowering *l)
{
    builder *b = l->b;
    value *scores = l->in[1];
    if (!has_rank(l, l->in[0], 3, 3) || !has_rank(l, scores, 3, 3))
        return NULL;
    /* A box past the run-time length scores below every threshold. */
    if (l->operands[1].length && l->operands[1].length_axis == 2) {
        scores = filled_past_length(l, 1, scalar_like(b, scores, -INFINITY));
        l->operands[1].length_used = true;
        l->operands[0].length_used = l->operands[0].length_axis == 1;
    }
    value *limit = optional_number(l, 2, ONNCC_I64, 0);
    value *order = sort_order(b, scores, 2, true);
    value *candidates = binary(b, "less", optional_number(l, 4, ONNCC_F32, -INFINITY),
                               gather_elements(b, scores, order, 2));
    value *overlap = optional_number(l, 3, ONNCC_F32, 0);
    value *marks =
        onncc_build(b, "suppress", ONNCC_VALUES(box_corners(l), order, candidates, overlap, limit),
                    ONNCC_NO_ATTRS);
    if (!marks)
        return NULL;
    int64_t each = limit->constant && constant_int(limit, 0) < dim(scores, 2)
                       ? constant_int(limit, 0)
                       : dim(scores, 2);
    selection kept = select_marked(b, flatten(b, marks),
                                   dim(scores, 0) * dim(scores, 1) * (each > 0 ? each : 0));
    value *places = slice_axis(b, unravel(b, kept.positions, &scores->type), 0, 0, 2, 1);
    value *boxes = insert_axis(b, gather(b, flatten(b, order), kept.positions, 0), 0);
    value *triples = TRANSPOSE(b, concat(b, ONNCC_VALUES(places, boxes), 0), 1, 0);
    l->results[0] = bounded(b, triples, 0, kept.count);
    return NULL;
}

/* clang-format off */
const rule select_rules[] = {
    {"NonZero",           1, 1, 1, lower_non_zero,            .attributes = ""},
    {"Compress",          2, 2, 1, lower_compress,            .attributes = "i:axis"},
    {"Unique",            1, 1, 4, lower_unique,              .attributes = "i:axis i:sorted"},
    {"NonMaxSuppression", 2, 5, 1, lower_non_max_suppression, .attributes = "i:center_point_box"},
    {0},
};
/* clang-format on */
