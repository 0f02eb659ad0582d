/* From any quantised dialect to integer IR.
 *
 * One walk gives each value its form (form.h), and its table if it is a function of one tensor of
 * bytes. Integer nodes are built beside the model's own. A node is replaced where its form binds
 * and where it quantises; whatever is then unused, of either kind, is left to remove-dead. */
#include "eval/builder.h"
#include "kernels/walk.h"
#include "passes/passes.h"
#include "quant/layer.h"
#include "quant/passes.h"
#include "quant/rules.h"
#include "quant/source.h"
#include "support/text.h"

typedef struct {
    const form *form;
    value *bytes, *entries; /* the value is lookup(bytes, entries) */
} facts;

typedef struct {
    onncc_job *job;
    VECTOR(facts) known; /* by value */
} analysis;

static facts *facts_of(analysis *a, const value *x)
{
    while (a->known.count <= x->id)
        PUSH(a->job, &a->known, (facts){0});
    return &a->known.items[x->id];
}

static const form *form_of(analysis *a, builder *b, value *x)
{
    onncc_dtype dtype = x->type.dtype;
    if (facts_of(a, x)->form || x->constant || !dtype_is_integer(dtype) || dtype_bits(dtype) > 16)
        return facts_of(a, x)->form;
    return form_of_integers(b, x, dtype_range(dtype));
}

/* Tables */

static facts table_of(analysis *a, builder *b, value *x)
{
    if (facts_of(a, x)->bytes || !dtype_is_byte(x->type.dtype))
        return *facts_of(a, x);
    return (facts){.bytes = x, .entries = every_byte(b, x->type.dtype)};
}

/* The builder folds the node itself over the 256 values that its inputs can have. */
static facts table_of_node(analysis *a, builder *b, const onncc_node *node)
{
    facts result = {0};
    value *operands[K_WALK_OPERANDS];
    if (!(node->op->traits & ELEMENTWISE) || node->op->class == OP_TARGET)
        return result;
    for (size_t i = 0; i < node->input_count; i++) {
        value *x = node->inputs[i].value;
        if (x->constant && is_uniform(x)) {
            operands[i] = flatten(b, x);
            continue;
        }
        facts own = x->constant ? (facts){0} : table_of(a, b, x);
        if (!own.bytes || (result.bytes && own.bytes != result.bytes))
            return (facts){0};
        result.bytes = own.bytes;
        operands[i] = own.entries;
    }
    if (!result.bytes || result.bytes->type.rank != output_type(node)->rank)
        return (facts){0};
    result.entries = rebuild(b, node, (onncc_values){node->input_count, operands});
    return result.entries && result.entries->constant ? result : (facts){0};
}

static bool is_form_of(const form *f, const value *bytes)
{
    return f && f->sum.count == 1 && f->sum.terms[0].integers == bytes;
}

/* Moving a function of bytes is that function of the moved bytes. `before` and `after` are the
 * forms around the node: only they can show that picking or padding the bytes does the same. */
static facts table_moved(analysis *a, builder *b, const onncc_node *node, const form *before,
                         const form *after)
{
    facts own = *facts_of(a, node->inputs[0].value);
    if (!own.bytes || !dtype_is_real(output_type(node)->dtype))
        return (facts){0};
    /* These two apply a form's bounds to its integers first. */
    bool settles = text_has_word("pad reduce_max", node->op->name);
    if (after && is_form_of(before, own.bytes) && !(settles && form_is_bounded(before)))
        return (facts){.bytes = after->sum.terms[0].integers, .entries = own.entries};
    if (settles || onncc_node_is(node, "max_pool"))
        return (facts){0};
    value *inputs[] = {own.bytes, onncc_node_input(node, 1)};
    return (facts){.bytes = rebuild(b, node, (onncc_values){node->input_count, inputs}),
                   .entries = own.entries};
}

/* Nodes */

static bool is_scaled_bytes(const form *f)
{
    return f && f->sum.count == 1 && dtype_bits(f->sum.terms[0].integers->type.dtype) <= 8;
}

static bool is_unfinished(const form *f)
{
    return f->sum.count > 1 || (f->binding && !form_is_plain(f)) ||
           dtype_bits(f->sum.terms[0].integers->type.dtype) > 16;
}

static void loosen(analysis *a, fidelity reached)
{
    module *ir = a->job->module;
    ir->fidelity = reached > ir->fidelity ? reached : ir->fidelity;
}

/* The model's floats round what they cannot hold, and the form does not. */
static bool differs_from_source(builder *b, const onncc_node *node, const form *f)
{
    return !f->exact || (f->source.dialect == HELD && f->source.error == ANY_ERROR) ||
           (output_type(node)->dtype == ONNCC_F32 && !form_is_plain(f) &&
            magnitude(form_range(b, f)) > 0x1p24);
}

/* What takes the node's place, or NULL if it stays. */
static value *replacement(analysis *a, builder *b, const onncc_node *node, const form *input,
                          facts *found)
{
    static const encoding whole = {.scale = 1};
    if (onncc_node_is(node, "quantise") && found->bytes && !is_scaled_bytes(input)) {
        found->form = NULL;
        return binary(b, "lookup", found->bytes, found->entries);
    }
    const form *f = found->form;
    if (!f || !(form_replaces(f) || onncc_node_is(node, "quantise")))
        return NULL;
    if (onncc_node_is(node, "quantise") || differs_from_source(b, node, f))
        loosen(a, RESCALED);
    value *integers = f->sum.terms[0].integers;
    if (integers && form_is_plain(f) && !integers->name &&
        dtype_is_real(output_type(node)->dtype) && dtype_bits(integers->type.dtype) <= 16) {
        onncc_value_tap(integers, node->outputs[0], (onncc_ints){0});
        integers->encoding = &whole;
        node->outputs[0]->name = integers->name ? NULL : node->outputs[0]->name;
    }
    return form_realised(b, f, output_type(node)->dtype);
}

/* A device would rather move bytes than have the host move their floats, whoever reads those. */
static value *dequantised_later(builder *b, const onncc_node *node, const form *f)
{
    const onncc_node *before = node->inputs[0].value->producer;
    if (!b->job->device || !only_moves(node) || !is_scaled_bytes(f) ||
        !onncc_node_is(before, "dequantise") ||
        input_type(before, 1)->rank + input_type(before, 2)->rank)
        return NULL;
    return dequantise(b, f->sum.terms[0].integers, before->inputs[1].value,
                      before->inputs[2].value);
}

static void lower_node(onncc_node *node, void *context)
{
    analysis *a = context;
    if (node->output_count != 1 || node->op->class == OP_CONTROL ||
        onncc_type_elements(output_type(node)) == 0 || job_error_count(a->job))
        return;
    builder *b = onncc_builder_before(node);
    const form **inputs = NEW_ARRAY(a->job, const form *, node->input_count + 1);
    for (size_t i = 0; i < node->input_count; i++) {
        if (onncc_type_elements(input_type(node, i)) == 0)
            return;
        inputs[i] = form_of(a, b, node->inputs[i].value);
        /* The nodes that a form has passed through belong to the layer that ends it. */
        if (inputs[i] && is_unfinished(inputs[i]) && node->inputs[i].value->producer)
            onncc_builder_absorb(b, node->inputs[i].value->producer);
    }
    const form *f = form_of_node(b, node, inputs);
    facts found =
        only_moves(node) ? table_moved(a, b, node, inputs[0], f) : table_of_node(a, b, node);
    found.form = f;
    value *result = replacement(a, b, node, inputs[0], &found);
    result = result ? result : dequantised_later(b, node, f);
    onncc_node_replace(node, result);
    if (!result || (result->producer && !facts_of(a, result)->form))
        *facts_of(a, result ? result : node->outputs[0]) = found;
}

/* Weights that no integer layer took become floats after all. */
static void fold_weights(onncc_node *node, void *context)
{
    (void)context;
    bool constant = node->op->class != OP_CONTROL && !node_is_unused(node);
    for (size_t i = 0; i < node->input_count; i++)
        constant &= node->inputs[i].value->constant != NULL;
    if (!constant || onncc_node_is(node, "copy"))
        return;
    builder *b = onncc_builder_before(node);
    onncc_node_replace(node, onncc_node_is(node, "dequantise")
                                 ? node->op->expand(b, node)
                                 : rebuild(b, node, node_inputs(node)));
}

static void find_integers(onncc_node *node, void *found)
{
    const char *name = node->op->name;
    *(bool *)found |= text_has_word("quantise dequantise floor round", name) ||
                      (text_equal(name, "cast") && (dtype_is_byte(output_type(node)->dtype) ||
                                                    dtype_bits(input_type(node, 0)->dtype) <= 16));
}

static onncc_outcome lower_quantised(onncc_job *job)
{
    module *ir = job->module;
    bool found = false;
    graph_walk(ir->graph, find_integers, &found);
    if (!found)
        return ONNCC_UNCHANGED;
    graph_walk(ir->graph, lower_node, &(analysis){.job = job});
    remove_dead_pass.on_module(job);
    graph_walk(ir->graph, fold_weights, NULL);
    return ONNCC_CHANGED;
}

const onncc_pass lower_quantised_pass = PASS("lower-quantised", .on_module = lower_quantised);
