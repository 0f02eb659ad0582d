/* Makes one `tiled` node of each layer that a module takes. Windows come first, wrapped in
 * transposes to and from channels last. Once those have sunk, the layers that do not mind the
 * layout follow, and the transposes that are left. */
#include "eval/builder.h"
#include "mapping/passes.h"
#include "mapping/work.h"
#include "passes/passes.h"
#include "support/text.h"

const char *shape_given(const onncc_node *node, onncc_type *result)
{
    onncc_ints shape = onncc_node_ints(node, "shape");
    onncc_dtype dtype = dtype_from_name(onncc_node_text(node, "to", "u8"));
    if (shape.count > ONNCC_MAX_RANK || (node->op != &reserve_op && !node->assignment))
        return "only the mapper makes it";
    *result = type_of(dtype, shape);
    return NULL;
}

static int64_t macs_given(const onncc_node *node)
{
    return onncc_node_int(node, "macs", 0);
}

const op tiled_op = {"tiled",
                     OP_TARGET,
                     1,
                     ROLE_COUNT,
                     "pattern shape to macs",
                     .infer = shape_given,
                     .emit = write_tiled,
                     .macs = macs_given};
const op reserve_op = {"reserve", OP_TARGET, 0, 0, "shape", NO_CODE, .infer = shape_given};

void add_type_attributes(onncc_job *job, onncc_node *recipe, const onncc_type *type)
{
    onncc_ints shape = {(size_t)type->rank, memory_copy(job, type->dims, sizeof type->dims)};
    PUSH(job, &recipe->attributes, (attribute){"shape", ONNCC_ATTR_INTS, .ints = shape});
    PUSH(job, &recipe->attributes,
         (attribute){"to", ONNCC_ATTR_TEXT, .text = dtype_name(type->dtype)});
}

value *build_tiled(builder *b, work *w, onncc_values inputs, const onncc_type *type, int64_t macs)
{
    onncc_node recipe = {.op = &tiled_op, .assignment = w};
    const char *name = onncc_format(b->job, "%s %s", w->taken.module->name, w->taken.pattern->name);
    PUSH(b->job, &recipe.attributes, (attribute){"pattern", ONNCC_ATTR_TEXT, .text = name});
    add_type_attributes(b->job, &recipe, type);
    PUSH(b->job, &recipe.attributes, (attribute){"macs", ONNCC_ATTR_INT, {macs}});
    return rebuild(b, &recipe, inputs);
}

/* The numbers are read again, since the partitioner's were those before any rewriting. */
static work *finished_work(onncc_node *node, found_layer *found)
{
    onncc_job *job = onncc_node_job(node);
    work *w = memory_copy(job, node->assignment, sizeof(work));
    onncc_layer *layer = &found->layer;
    if (found->product.product)
        read_product_numbers(found, NULL);
    size_t depth = (size_t)layer->y.taps * (size_t)layer->x.taps *
                   (layer->kind == ONNCC_DEPTHWISE ? 1 : (size_t)layer->channels);
    if (layer->weights)
        layer->weights =
            memory_copy(job, layer->weights,
                        layer->kind == ONNCC_LOOKUP ? BYTE_VALUES : depth * (size_t)layer->filters);
    layer->variant = w->layer.variant;
    w->layer = *layer;
    return w;
}

static onncc_outcome offload(onncc_node *node)
{
    node = node->assignment ? node : assign_layer(node, false);
    found_layer found;
    if (!node || !node->assignment->taken.module || find_layer(node, &found))
        return ONNCC_CHANGED;
    builder *b = onncc_builder_before(found.last);
    onncc_builder_absorb(b, node);
    onncc_type type = *output_type(found.last);
    int last = type.rank - 1;
    if (found.channels_first) {
        found.inputs[0] = move_axis(b, found.inputs[0], 1, last);
        for (int axis = 1; axis <= last; axis++)
            type.dims[axis] = output_type(found.last)->dims[axis % last + 1];
    }
    work *w = finished_work(node, &found);
    value *result = build_tiled(b, w, (onncc_values){(size_t)found.layer.input_count, found.inputs},
                                &type, onncc_node_macs(node));
    onncc_node_replace(found.last, found.channels_first ? move_axis(b, result, last, 1) : result);
    onncc_node_drop(node);
    return ONNCC_CHANGED;
}

static onncc_outcome offload_windows(onncc_job *job, onncc_node *node)
{
    (void)job;
    return text_has_word("conv matmul max_pool sum_pool", node->op->name) ? offload(node)
                                                                          : ONNCC_UNCHANGED;
}

static onncc_outcome offload_rest(onncc_job *job, onncc_node *node)
{
    (void)job;
    return text_has_word("requantise lookup transpose", node->op->name) ? offload(node)
                                                                        : ONNCC_UNCHANGED;
}

const onncc_pass offload_windows_pass = PASS("offload-windows", .on_compute = offload_windows);
const onncc_pass offload_rest_pass = PASS("offload-rest", .on_compute = offload_rest);
