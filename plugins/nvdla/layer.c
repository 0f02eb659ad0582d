/* The operator `nvdla.layer`. A node names its layer by a number in the job's list. */
#include "layer.h"

typedef ONNCC_VECTOR(const layer *) layer_list;

static layer_list *layers_of(onncc_job *job)
{
    return onncc_job_state(job, sizeof(layer_list));
}

const layer *layer_of(const onncc_node *node)
{
    if (!onncc_node_is(node, LAYER_OP))
        return NULL;
    const layer_list *known = layers_of(onncc_node_job(node));
    size_t number = (size_t)onncc_node_int(node, "number", -1);
    return number < known->count ? known->items[number] : NULL;
}

value *build_layer(builder *b, onncc_job *job, const layer *made, onncc_values inputs)
{
    layer *kept = NEW_ARRAY(job, layer, 1);
    *kept = *made;
    layer_list *known = layers_of(job);
    ONNCC_PUSH(job, known, kept);
    return onncc_build(b, LAYER_OP, inputs,
                       ONNCC_ATTRS(ONNCC_INT_ATTR("number", (int64_t)known->count - 1)));
}

extent extent_of_type(const onncc_type *type)
{
    int64_t dims[] = {1, 1, 1, 1};
    for (int axis = 0; axis < type->rank; axis++) {
        int place = type->rank == 1 ? 1 : axis < 2 ? axis : axis == type->rank - 1 ? 3 : 2;
        dims[place] = least(dims[place] * least(type->dims[axis], INT32_MAX), INT32_MAX);
    }
    return (extent){(int32_t)dims[0], (int32_t)dims[1], (int32_t)dims[2], (int32_t)dims[3]};
}

static const char *infer_layer(const onncc_node *node, onncc_type *result)
{
    const layer *l = layer_of(node);
    if (!l)
        return "only the target makes it";
    extent e = l->result;
    *result = (onncc_type){l->dtype, 4, {e.batch, e.channels, e.height, e.width}};
    return NULL;
}

static int64_t layer_macs(const onncc_node *node)
{
    return layer_of(node) ? layer_of(node)->macs : 0;
}

const onncc_op_def layer_op = {sizeof(onncc_op_def), LAYER_OP,          1, SIZE_MAX, infer_layer,
                               expand_layer,         .macs = layer_macs};
