/* Run-time lengths. A rule works on tensors at their upper bound, and says where a length goes. If
 * it says nothing, the node is refused: it would have mixed meaningless entries into its result. */
#include "import/onnx/rule.h"

void carry_length(lowering *l, size_t input, int axis)
{
    operand *from = &l->operands[input];
    if (!from->length || (l->carried.length &&
                          (l->carried.length != from->length || l->carried.length_axis != axis)))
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

bool settle_lengths(lowering *l)
{
    for (size_t i = 0; !(l->row->traits & ANY_OPERANDS) && i < l->input_count; i++)
        if (l->operands[i].length && !l->operands[i].length_used)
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
