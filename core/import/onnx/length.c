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

void carry_broadcast_lengths(lowering *l, const value *result)
{
    for (size_t i = 0; i < l->input_count; i++) {
        const operand *from = &l->operands[i];
        int axis = from->length ? from->length_axis + rank_of(result) - rank_of(from->tensor) : -1;
        if (axis >= 0 && dim(result, axis) == dim(from->tensor, from->length_axis))
            carry_length(l, i, axis);
    }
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
