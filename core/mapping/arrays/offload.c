/* Makes a `tiled` node of each layer on an array, and converts its result back to the dense tensor.
 * A later layer looks through that conversion, so it lives only where the host needs it. Functions
 * of single bytes next to a conversion become its table. */
#include <string.h>

#include "eval/builder.h"
#include "mapping/arrays/arrays.h"
#include "mapping/passes.h"
#include "passes/passes.h"

static bool maps_bytes(const onncc_node *node)
{
    if (!node || !node->input_count || node->input_count > RQ_Y || !node->output_count ||
        !dtype_is_byte(input_type(node, 0)->dtype) || !dtype_is_byte(output_type(node)->dtype))
        return false;
    bool is_lookup = onncc_node_is(node, "lookup");
    for (size_t i = 1; i < node->input_count; i++)
        if (!node->inputs[i].value->constant || !(is_lookup || is_uniform(node->inputs[i].value)))
            return false;
    return is_lookup || onncc_node_is(node, "requantise") || node->op->traits & ELEMENTWISE;
}

/* A tensor as a function of each byte of an earlier one. */
typedef struct {
    value *source;
    value *table; /* NULL if it has the same bytes */
} traced;

static traced trace(builder *b, value *x)
{
    VECTOR(const onncc_node *) functions = {0};
    for (x = (value *)value_storage(x); maps_bytes(x->producer);
         x = (value *)value_storage(x->producer->inputs[0].value))
        PUSH(b->job, &functions, x->producer);
    value *same = every_byte(b, x->type.dtype);
    value *entries = same;
    while (entries && functions.count) {
        const onncc_node *next = functions.items[--functions.count];
        value *inputs[] = {entries, onncc_node_input(next, 1), onncc_node_input(next, 2),
                           onncc_node_input(next, 3)};
        entries = flatten(b, rebuild(b, next, (onncc_values){next->input_count, inputs}));
    }
    bool differs =
        entries && memcmp(entries->constant->data, same->constant->data, BYTE_VALUES) != 0;
    return (traced){x, differs ? entries : NULL};
}

/* The tiled layer whose result this tensor is converted from without a table, or NULL. */
static const onncc_node *maker_behind(const value *x)
{
    const onncc_node *back = x->producer;
    return back && back->op == &arrange_op && back->input_count == 1
               ? back->inputs[0].value->producer
               : NULL;
}

/* Clears `w`'s need to clear columns, if the host does that. */
static value *arranged_input(builder *b, value *x, work *w)
{
    const fit *f = w->fit;
    traced from = trace(b, x);
    const onncc_node *maker = maker_behind(from.source);
    const fit *made = maker ? maker->assignment->fit : NULL;
    if (made && !from.table && is_direct(made, f))
        return maker->outputs[0];
    bool skips_dense = made && same_layout(&made->dense_result, &f->dense_input);
    conversion c = entering(f, skips_dense ? &made->result : &f->dense_input);
    c.fill = w->layer.padding;
    w->layer.cleared_columns = 0;
    return build_arrange(b, skips_dense ? maker->outputs[0] : from.source, &c, from.table,
                         &(onncc_type){ONNCC_U8, 1, {f->input.bytes}});
}

static work *finished_work(onncc_node *node, found_layer *found)
{
    onncc_job *job = onncc_node_job(node);
    work *w = memory_copy(job, node->assignment, sizeof(work));
    onncc_layer *given = &found->layer;
    onncc_layer *l = &w->layer;
    if (is_sum(node)) {
        int32_t shift = given->rescales->shift;
        l->rescales = memory_copy(job, &(onncc_rescale){0, 1, shift}, sizeof(onncc_rescale));
        l->second_multiplier = 1;
    } else {
        l->padding = given->padding = (int)onncc_node_int(node, "zero", 0);
        read_product_numbers(found, NULL);
        l->weights = fitted_weights(job, w->fit, given, l);
        l->weight_bits = given->weight_bits;
        l->rescales = given->rescales;
    }
    l->input_types[0] = l->input_types[1] = l->result_type = ONNCC_I8;
    l->rounding = given->rounding;
    l->zero = 0;
    l->min = given->min;
    l->max = given->max;
    return w;
}

static void offload(onncc_node *node)
{
    found_layer found;
    if (find_array_layer(node, &found))
        return;
    builder *b = onncc_builder_before(found.last);
    onncc_builder_absorb(b, node);
    work *w = finished_work(node, &found);
    for (int i = 0; i < found.layer.input_count; i++)
        found.inputs[i] = arranged_input(onncc_builder_before(node), found.inputs[i], w);
    map_alone(b->job->platform, w);
    take_lean_pattern(b->job->platform, w);
    value *result =
        build_tiled(b, w, (onncc_values){(size_t)found.layer.input_count, found.inputs},
                    &(onncc_type){ONNCC_U8, 1, {w->fit->result.bytes}}, onncc_node_macs(node));
    conversion back = leaving(w->fit);
    onncc_node_replace(found.last, build_arrange(b, result, &back, NULL, output_type(found.last)));
    onncc_node_drop(node);
}

/* `node` ends a run of functions that the host applies to an array's result. */
static void take_into_conversion(onncc_node *node)
{
    builder *b = onncc_builder_before(node);
    traced from = trace(b, node->outputs[0]);
    const onncc_node *maker = maker_behind(from.source);
    if (!maker)
        return;
    conversion back = leaving(maker->assignment->fit);
    onncc_node_replace(node,
                       build_arrange(b, maker->outputs[0], &back, from.table, output_type(node)));
}

static onncc_outcome offload_arrays(onncc_job *job)
{
    ONNCC_EACH_NODE (node, job->module->graph)
        if (is_on_array(node) && node->op != &tiled_op && !job_error_count(job))
            offload(node);
    ONNCC_EACH_NODE (node, job->module->graph)
        if (maps_bytes(node) && !maps_bytes(onncc_value_only_user(node->outputs[0])))
            take_into_conversion(node);
    return ONNCC_CHANGED;
}

const onncc_pass offload_arrays_pass = PASS("offload-arrays", .on_module = offload_arrays);
