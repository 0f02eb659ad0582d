/* Run-time lengths. A rule works on tensors at their upper bound, and says where a length goes. If
 * it says nothing, the node is refused: it would have mixed meaningless entries into its result. */
#include "import/onnx/rule.h"

void carry_length(lowering *l, size_t input, int axis)
{
    operand *from = &l->operands[input];
    if (!from->length ||
        (l->carried.length && (value_storage(l->carried.length) != value_storage(from->length) ||
                               l->carried.length_axis != axis)))
        return;
    from->length_used = true;
    l->carried = (operand){.length = from->length, .length_axis = axis};
}

void carry_length_unless(lowering *l, size_t input, int64_t mask)
{
    int axis = l->operands[input].length_axis;
    if (!(mask >> axis & 1))
        carry_length(l, input, axis);
}

void carry_length_dropping(lowering *l, size_t input, int64_t mask)
{
    int axis = l->operands[input].length_axis;
    if (!(mask >> axis & 1))
        carry_length(l, input, axis - __builtin_popcountll((uint64_t)(mask & axis_mask(0, axis))));
}

/* Against a fixed axis, the true length would have to be 1 or that size, and only the run knows. */
static bool meets_fixed_axis(const lowering *l, int axis_from_end)
{
    for (size_t i = 0; i < l->input_count; i++) {
        const operand *other = &l->operands[i];
        int axis = other->tensor ? rank_of(other->tensor) - axis_from_end : -1;
        if (axis >= 0 && dim(other->tensor, axis) != 1 &&
            !(other->length && other->length_axis == axis))
            return true;
    }
    return false;
}

void carry_broadcast_lengths(lowering *l, const value *result)
{
    for (size_t i = 0; i < l->input_count; i++) {
        const operand *from = &l->operands[i];
        int axis_from_end = from->length ? rank_of(from->tensor) - from->length_axis : 0;
        if (axis_from_end && !meets_fixed_axis(l, axis_from_end))
            carry_length(l, i, rank_of(result) - axis_from_end);
    }
}

value *filled_past_length(lowering *l, size_t input, value *fill)
{
    const operand *from = &l->operands[input];
    if (!from->length)
        return from->tensor;
    int axis = from->length_axis;
    value *positions = iota(l->b, dim(from->tensor, axis), rank_of(from->tensor) - axis - 1);
    return choose(l->b, binary(l->b, "less", positions, from->length), from->tensor, fill);
}

value *identity_of(builder *b, const char *reduction, onncc_dtype dtype)
{
    return as_scalar(b, over(b, reduction, filled(b, &(onncc_type){dtype, 1, {0}}, 0), 1));
}

void set_length(lowering *l, value *length, int axis)
{
    if (!length)
        return;
    l->operands[0].length_used = true;
    l->carried = (operand){.length = as_scalar(l->b, length), .length_axis = axis};
}

value *within_length(lowering *l, value *indices, int axis)
{
    operand *data = &l->operands[0];
    if (!data->length || data->length_axis != axis)
        return indices;
    data->length_used = true;
    value *wide = cast(l->b, indices, ONNCC_I64);
    return choose(l->b, with_number(l->b, "less", wide, 0), add(l->b, wide, data->length), wide);
}

/* The most that a size can be, if it came from Shape or counts the marks in a mask. Otherwise 0. */
static int64_t bound_of(const value *size)
{
    const value *own = value_storage(size);
    if (!onncc_node_is(own->producer, "reduce_add") || own->bound)
        return own->bound;
    const value *terms = value_storage(own->producer->inputs[0].value);
    bool counts = onncc_node_is(terms->producer, "cast") &&
                  input_type(terms->producer, 0)->dtype == ONNCC_BOOL;
    return counts ? onncc_type_elements(&terms->type) : 0;
}

bool known_sizes(lowering *l, value *x, const char *what, size_list *sizes)
{
    *sizes = (size_list){0};
    int64_t count = onncc_type_elements(&x->type);
    if (x->constant || rank_of(x) > 1 || count > ONNCC_MAX_RANK || x->type.dtype != ONNCC_I64)
        return known_ints(l, x, what, &sizes->bounds);
    int64_t *bounds = NEW_ARRAY(l->job, int64_t, (size_t)count);
    for (int i = 0; i < count; i++) {
        value *size = slice_axis(l->b, flatten(l->b, x), 0, i, 1, 1);
        bounds[i] = size->constant ? constant_int(size, 0) : bound_of(size);
        if (!size->constant && (!bounds[i] || sizes->length))
            return known_ints(l, x, what, &sizes->bounds);
        if (!size->constant)
            *sizes = (size_list){.length = size, .position = i};
    }
    sizes->bounds = (onncc_ints){(size_t)count, bounds};
    return true;
}

static bool results_have_carried_axis(const lowering *l)
{
    for (size_t i = 0; l->carried.length && i < l->node->output_count; i++) {
        const value *result = l->results[i].tensor;
        if (result && (l->carried.length_axis < 0 || l->carried.length_axis >= rank_of(result)))
            return false;
    }
    return true;
}

bool settle_lengths(lowering *l)
{
    bool fits = results_have_carried_axis(l);
    for (size_t i = 0; !(l->row->traits & ANY_OPERANDS) && i < l->input_count; i++)
        if (l->operands[i].length && !(l->operands[i].length_used && fits))
            return FAIL(l->job,
                        with_remedy(l->job, MODEL_DYNAMIC, "end the model before this node"),
                        l->node,
                        "axis %d of input %zu has a size that depends on data, which %s "
                        "cannot take there",
                        l->operands[i].length_axis, i, l->row->name);
    for (size_t i = 0; l->carried.length && i < l->node->output_count; i++) {
        l->results[i].length = l->carried.length;
        l->results[i].length_axis = l->carried.length_axis;
    }
    return true;
}
