/* Every new node is typed, then simplified if it does nothing, then folded if its inputs are
 * constant. So shape arithmetic has become numbers by the time a later operator needs them. */
#include "eval/builder.h"

#include <string.h>

#include "eval/call.h"
#include "eval/limits.h"
#include "ir/effort.h"
#include "ir/shapes.h"
#include "support/text.h"

enum { SMALL_BYTES = 4096 };
#define MAX_CONSTANT_BYTES WORK_LIMIT((size_t)1 << 32)
#define MAX_FOLDED_STEPS WORK_LIMIT(0x1p32)

onncc_builder *onncc_builder_before(onncc_node *node)
{
    onncc_job *job = onncc_node_job(node);
    builder made = {job, node->graph, node, node->origins, PASS_BROKE_IR};
    return memory_copy(job, &made, sizeof made);
}

onncc_builder *onncc_builder_beside(onncc_node *node, const onncc_value *x)
{
    onncc_node *outer = node;
    while (outer->graph != x->graph && outer->graph->parent)
        outer = outer->graph->parent;
    builder *b = onncc_builder_before(outer);
    b->origins = node->origins;
    return b;
}

void onncc_builder_absorb(builder *b, const onncc_node *node)
{
    b->origins = origins_merge(b->job, node->origins, b->origins);
}

static void report(builder *b, const onncc_diagnostic *kind, const char *cause)
{
    onncc_report(b->job, kind, &(onncc_node){.origins = b->origins}, "%s", cause);
}

static bool is_transposition_in_name_only(const onncc_node *node)
{
    onncc_ints order = onncc_node_ints(node, "order");
    int64_t previous = -1;
    for (size_t i = 0; i < order.count; i++) {
        if (input_type(node, 0)->dims[order.items[i]] == 1)
            continue;
        if (order.items[i] < previous)
            return false;
        previous = order.items[i];
    }
    return true;
}

static value *merge_transposes(builder *b, const onncc_node *outer, const onncc_node *inner)
{
    onncc_ints order = onncc_node_ints(outer, "order");
    int64_t merged[ONNCC_MAX_RANK];
    for (size_t i = 0; i < order.count; i++)
        merged[i] = onncc_node_ints(inner, "order").items[order.items[i]];
    return onncc_build_transpose(b, onncc_node_input(inner, 0), (onncc_ints){order.count, merged});
}

static bool steps_forward(const onncc_node *slice)
{
    onncc_ints steps = onncc_node_ints(slice, "steps");
    for (size_t i = 0; i < steps.count; i++)
        if (steps.items[i] != 1)
            return false;
    return true;
}

/* A run of a short joined vector, such as a shape, that lies within one of its parts. */
static value *slice_within_part(builder *b, const onncc_node *slice, const onncc_node *joined)
{
    if (output_type(slice)->rank != 1 || !steps_forward(slice) ||
        joined->input_count > ONNCC_MAX_RANK)
        return NULL;
    int64_t start = onncc_node_ints(slice, "starts").items[0];
    int64_t count = output_type(slice)->dims[0];
    for (size_t i = 0; i < joined->input_count && start >= 0;
         start -= input_type(joined, i++)->dims[0])
        if (start + count <= input_type(joined, i)->dims[0])
            return slice_axis(b, joined->inputs[i].value, 0, start, count, 1);
    return NULL;
}

/* A cheaper way to the node's result, or NULL. */
static value *simplify(builder *b, const onncc_node *node)
{
    value *x = onncc_node_input(node, 0);
    const char *name = node->op->name;
    const onncc_type *type = output_type(node);
    if (!x)
        return NULL;
    if (onncc_type_equal(&x->type, type) &&
        (text_has_word("reshape cast broadcast pad", name) ||
         (text_equal(name, "slice") && steps_forward(node)) || text_starts_with(name, "reduce_")))
        return x;
    for (size_t i = 0; text_equal(name, "concat") && i < node->input_count; i++)
        if (onncc_type_equal(input_type(node, i), type)) /* so the other parts are empty */
            return node->inputs[i].value;
    if (text_equal(name, "reshape") && onncc_node_is(x->producer, "reshape"))
        return reshape_like(b, onncc_node_input(x->producer, 0), type);
    if (text_equal(name, "slice") && onncc_node_is(x->producer, "concat"))
        return slice_within_part(b, node, x->producer);
    if (text_equal(name, "transpose") && onncc_node_is(x->producer, "transpose"))
        return merge_transposes(b, node, x->producer);
    if (text_equal(name, "transpose") && is_transposition_in_name_only(node))
        return reshape_like(b, x, type);
    return NULL;
}

static void *constant_data(const onncc_value *input, void *context)
{
    (void)context;
    return input->constant->data;
}

/* A small file can describe huge or costly constants. Past the limits, they wait for run time. */
static bool can_fold(const onncc_node *node)
{
    size_t read = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        if (!node->inputs[i].value->constant)
            return false;
        read += onncc_type_bytes(input_type(node, i));
    }
    /* Weights stay integers until it is known whether their layer can use them so. */
    if (onncc_node_is(node, "dequantise") && output_type(node)->rank >= 2)
        return false;
    /* A copy exists to give a constant output a place in the caller's memory. */
    if (!node->op->kernel || onncc_node_is(node, "copy"))
        return node->op->expand != NULL;
    if (node_steps(node) > MAX_FOLDED_STEPS)
        return false;
    size_t written = onncc_type_bytes(output_type(node));
    if (written <= SMALL_BYTES || written / 32 <= read)
        return written <= MAX_CONSTANT_BYTES;
    size_t *expanded = &onncc_node_job(node)->module->expanded_bytes;
    bool affordable = *expanded + written <= MAX_EXPANDED_BYTES;
    *expanded += affordable ? written : 0;
    return affordable;
}

static value *fold(builder *b, const onncc_node *node)
{
    if (node->op->expand)
        return node->op->expand(b, node);
    if (node->op->traits & ALIAS) {
        blob *shared = onncc_node_input(node, 0)->constant;
        shared->references++;
        return constant_new(b->job, output_type(node), shared);
    }
    value *result = constant_zeros(b->job, output_type(node));
    if (kernel_run(node, constant_data, NULL, result->constant->data) == K_OK)
        return result;
    report(b, MODEL_INVALID, "a constant index is out of range");
    return NULL;
}

static onncc_node *start_node(builder *b, const op *kind, onncc_values inputs, size_t outputs)
{
    for (size_t i = 0; i < inputs.count; i++)
        if (!inputs.items[i])
            return NULL;
    onncc_node *node = node_new(b->graph, b->before, kind, inputs, outputs);
    node->origins = b->origins;
    return node;
}

static value *finish_node(builder *b, onncc_node *node)
{
    const char *wrong = node_infer(node, &node->outputs[0]->type);
    value *result = NULL;
    if (wrong)
        report(b, strstr(wrong, "limit") && b->fault == MODEL_INVALID ? MODEL_LIMIT : b->fault,
               wrong);
    else if (!(result = simplify(b, node)) && !can_fold(node))
        return node->outputs[0];
    else if (!result)
        result = fold(b, node);
    node_remove(node);
    return result;
}

static attribute copy_attribute(onncc_job *job, const onncc_attr *given)
{
    attribute copy = {text_copy(job, given->name, strlen(given->name)), (int)given->kind, {0}};
    if (given->kind == ONNCC_ATTR_INTS)
        copy.ints =
            (onncc_ints){given->ints.count,
                         memory_copy(job, given->ints.items, given->ints.count * sizeof(int64_t))};
    else if (given->kind == ONNCC_ATTR_TEXT)
        copy.text = text_copy(job, given->text, strlen(given->text));
    else if (given->kind == ONNCC_ATTR_REAL)
        copy.real = given->real;
    else
        copy.integer = given->integer;
    return copy;
}

value *onncc_build(builder *b, const char *name, onncc_values inputs, onncc_attrs attrs)
{
    const op *kind = op_find(b->job, name);
    if (!kind || !kind->infer) {
        report(b, PLUGIN_MISUSE,
               onncc_format(b->job, "there is no operator \"%s\" to build", name));
        return NULL;
    }
    onncc_node *node = start_node(b, kind, inputs, 1);
    if (!node)
        return NULL;
    for (size_t i = 0; i < attrs.count; i++)
        node_add_attribute(node, copy_attribute(b->job, &attrs.items[i]));
    return finish_node(b, node);
}

value *rebuild(builder *b, const onncc_node *original, onncc_values inputs)
{
    onncc_node *node = start_node(b, original->op, inputs, 1);
    if (!node)
        return NULL;
    node->assignment = original->assignment;
    for (size_t i = 0; i < original->attributes.count; i++)
        if (!attribute_graph(&original->attributes.items[i]))
            node_add_attribute(node, original->attributes.items[i]);
    return finish_node(b, node);
}

value *onncc_build_like(builder *b, const onncc_node *like, onncc_values inputs)
{
    return rebuild(b, &(onncc_node){.op = like->op, .attributes = like->attributes}, inputs);
}

value *onncc_build_body(builder *b, const onncc_node *node)
{
    return node->op->expand ? node->op->expand(b, node) : NULL;
}

onncc_node *build_control(builder *b, const char *name, onncc_values inputs,
                          const attribute *attributes, size_t attribute_count)
{
    size_t output_count = 0;
    for (size_t i = 0; i < attribute_count; i++)
        if (attribute_graph(&attributes[i]))
            output_count = graph_result_count(attributes[i].graph);
    onncc_node *node = start_node(b, op_find(b->job, name), inputs, output_count);
    if (!node)
        return NULL;
    for (size_t i = 0; i < attribute_count; i++)
        node_add_attribute(node, attributes[i]);
    onncc_type *types = NEW_ARRAY(b->job, onncc_type, output_count + 1);
    const char *wrong = control_infer(node, types);
    if (wrong) {
        report(b, b->fault == MODEL_INVALID ? MODEL_FEATURE : b->fault, wrong);
        node_remove(node);
        return NULL;
    }
    for (size_t i = 0; i < output_count; i++)
        node->outputs[i]->type = types[i];
    return node;
}

value *onncc_build_reshape(builder *b, value *input, onncc_ints shape)
{
    return onncc_build(b, "reshape", ONNCC_VALUES(input),
                       ONNCC_ATTRS(ONNCC_INTS_ATTR("shape", shape)));
}

value *onncc_build_transpose(builder *b, value *input, onncc_ints order)
{
    return onncc_build(b, "transpose", ONNCC_VALUES(input),
                       ONNCC_ATTRS(ONNCC_INTS_ATTR("order", order)));
}

value *onncc_build_constant(builder *b, const onncc_type *type, void **data)
{
    if (!type_is_valid(type) || onncc_type_bytes(type) > MAX_CONSTANT_BYTES) {
        report(b, MODEL_LIMIT,
               onncc_format(b->job, "a table of type %s is too large", type_text(b->job, type)));
        return NULL;
    }
    value *constant = constant_zeros(b->job, type);
    *data = constant->constant->data;
    return constant;
}
