/* What all shape rules share, and those of element-wise operators and reductions. */
#include "ir/shape_checks.h"

const char *mismatch(const onncc_node *node, size_t a, size_t b, const char *how)
{
    onncc_job *job = onncc_node_job(node);
    return onncc_format(job, "%s and %s %s", type_text(job, input_type(node, a)),
                        type_text(job, input_type(node, b)), how);
}

const char *same_dtype(const onncc_node *node, size_t first)
{
    for (size_t i = first + 1; i < node->input_count; i++)
        if (input_type(node, i)->dtype != input_type(node, first)->dtype)
            return mismatch(node, first, i, "have different element types");
    return NULL;
}

static const char *broadcast_inputs(const onncc_node *node, size_t typed, onncc_type *result)
{
    *result = *input_type(node, typed);
    for (size_t i = 0; i < node->input_count; i++)
        if (!type_broadcast(result, input_type(node, i)))
            return mismatch(node, typed, i, "do not broadcast");
    return same_dtype(node, typed);
}

const char *check_list(const onncc_node *node, const char *name, int count, int64_t min,
                       int64_t max)
{
    onncc_ints list = onncc_node_ints(node, name);
    if (list.count != (size_t)count)
        return WRONG(node, "%s has %zu items and needs %d", name, list.count, count);
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i] < min || list.items[i] > max)
            return WRONG(node, "%s %s is out of range", name, ints_text(node->graph->job, list));
    return NULL;
}

/* Element-wise operators */

const char *shape_same(const onncc_node *node, onncc_type *result)
{
    return broadcast_inputs(node, 0, result);
}

const char *shape_real(const onncc_node *node, onncc_type *result)
{
    onncc_dtype dtype = input_type(node, 0)->dtype;
    return dtype_is_real(dtype) ? shape_same(node, result)
                                : WRONG(node, "it needs floats, not %s", dtype_name(dtype));
}

const char *shape_integer(const onncc_node *node, onncc_type *result)
{
    onncc_dtype dtype = input_type(node, 0)->dtype;
    return dtype_is_real(dtype) ? WRONG(node, "it needs integers, not %s", dtype_name(dtype))
                                : shape_same(node, result);
}

const char *shape_compare(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_same(node, result);
    result->dtype = ONNCC_BOOL;
    return wrong;
}

const char *shape_select(const onncc_node *node, onncc_type *result)
{
    if (input_type(node, 0)->dtype != ONNCC_BOOL)
        return "the condition is not bool";
    return broadcast_inputs(node, 1, result);
}

const char *shape_cast(const onncc_node *node, onncc_type *result)
{
    *result = *input_type(node, 0);
    result->dtype = dtype_from_name(onncc_node_text(node, "to", ""));
    return result->dtype ? NULL : "the type to cast to is unknown";
}

const char *shape_bitcast(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_cast(node, result);
    int bits = dtype_bits(input_type(node, 0)->dtype);
    if (!wrong && (dtype_bits(result->dtype) != bits || bits < 8))
        return "a bit cast needs two types of the same number of whole bytes";
    return wrong;
}

/* Reductions */

static const char *check_mask(const onncc_node *node)
{
    int64_t mask = onncc_node_int(node, "mask", 0);
    return mask < 0 || mask >> input_type(node, 0)->rank ? "the mask names a missing axis" : NULL;
}

const char *shape_reduce(const onncc_node *node, onncc_type *result)
{
    *result = *input_type(node, 0);
    for (int axis = 0; axis < result->rank; axis++)
        if (onncc_node_int(node, "mask", 0) >> axis & 1)
            result->dims[axis] = 1;
    return check_mask(node);
}

const char *shape_over_mask(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_real(node, result);
    return wrong ? wrong : check_mask(node);
}

const char *shape_sort(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_along_axis(node, result);
    result->dtype = ONNCC_I64;
    return wrong;
}

const char *shape_arg_reduce(const onncc_node *node, onncc_type *result)
{
    const char *wrong = shape_sort(node, result);
    if (wrong || result->dims[axis_of(node)] == 0)
        return wrong ? wrong : "an empty axis has no largest or smallest element";
    result->dims[axis_of(node)] = 1;
    return NULL;
}

/* Any operator */

const char *check_signature(const onncc_node *node)
{
    const op *kind = node->op;
    if (node->input_count < kind->min_inputs || node->input_count > kind->max_inputs)
        return WRONG(node, "%s cannot take %zu inputs", kind->name, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        if (!node->inputs[i].value || !type_is_valid(input_type(node, i)))
            return WRONG(node, "input %zu of %s is missing or has no type", i, kind->name);
    for (size_t i = 0; kind->attributes && i < node->attributes.count; i++)
        if (!text_has_word(kind->attributes, node->attributes.items[i].name))
            return WRONG(node, "%s has no attribute \"%s\"", kind->name,
                         node->attributes.items[i].name);
    return NULL;
}

const char *node_infer(const onncc_node *node, onncc_type *result)
{
    const char *wrong = check_signature(node);
    if (!wrong && node->output_count != 1)
        return WRONG(node, "%s has one result", node->op->name);
    wrong = wrong ? wrong : node->op->infer(node, result);
    if (!wrong && !type_is_valid(result))
        return WRONG(node, "the result %s is past the limit of 2^34 elements",
                     type_text(node->graph->job, result));
    return wrong;
}
