#include "ir/verify.h"

#include "ir/ir.h"
#include "ir/shapes.h"

typedef struct {
    onncc_job *job;
    bool *in_scope; /* by value */
    const onncc_node *culprit;
} verifier;

static const char *check_types(const onncc_node *node)
{
    onncc_job *job = onncc_node_job(node);
    onncc_type single;
    bool control = node->op->class == OP_CONTROL;
    onncc_type *types = control ? NEW_ARRAY(job, onncc_type, node->output_count + 1) : &single;
    const char *wrong = control ? control_infer(node, types) : node_infer(node, types);
    for (size_t i = 0; !wrong && i < node->output_count; i++)
        if (!onncc_type_equal(&types[i], &node->outputs[i]->type))
            return onncc_format(job, "%s gives %s, but its result is typed %s", node->op->name,
                                type_text(job, &types[i]), type_text(job, &node->outputs[i]->type));
    return wrong;
}

static const char *check_graph(verifier *check, const onncc_graph *graph);

static const char *check_subgraphs(verifier *check, const attribute_list *attributes)
{
    const char *wrong = NULL;
    for (size_t i = 0; !wrong && i < attributes->count; i++)
        if (attribute_graph(&attributes->items[i]))
            wrong = check_graph(check, attributes->items[i].graph);
    return wrong;
}

static const char *check_node(verifier *check, const onncc_node *node)
{
    const char *wrong = check_subgraphs(check, &node->attributes);
    if (wrong)
        return wrong;
    check->culprit = node;
    for (size_t i = 0; i < node->input_count; i++) {
        const onncc_value *input = node->inputs[i].value;
        if (input ? !input->constant && !check->in_scope[input->id] : node == node->graph->end)
            return onncc_format(check->job, "input %zu of %s is not defined before it", i,
                                node->op->name);
    }
    /* A node gets its type when legalisation reaches it. */
    bool typed = node->output_count && node->outputs[0]->type.dtype;
    return typed && node->op->class != OP_SOURCE ? check_types(node) : NULL;
}

static void set_scope(verifier *check, onncc_value *const *values, size_t count, bool in_scope)
{
    for (size_t i = 0; i < count; i++)
        check->in_scope[values[i]->id] = in_scope;
}

static const char *check_graph(verifier *check, const onncc_graph *graph)
{
    set_scope(check, graph->inputs.items, graph->inputs.count, true);
    for (const onncc_node *node = graph->first; node; node = node->next) {
        const char *wrong = check_node(check, node);
        if (wrong)
            return wrong;
        set_scope(check, node->outputs, node->output_count, true);
    }
    set_scope(check, graph->inputs.items, graph->inputs.count, false);
    for (const onncc_node *node = graph->first; node; node = node->next)
        set_scope(check, node->outputs, node->output_count, false);
    return NULL;
}

bool module_verify(onncc_job *job, const onncc_diagnostic *kind, const char *context)
{
    blob *marks = blob_new(job, job->module->value_count * sizeof(bool));
    verifier check = {job, marks->data, NULL};
    const char *wrong = check_graph(&check, job->module->graph);
    for (size_t i = 0; !wrong && i < job->module->functions.count; i++) {
        const function *each = job->module->functions.items[i];
        wrong = check_subgraphs(&check, &each->defaults);
        wrong = wrong ? wrong : check_graph(&check, each->body);
    }
    blob_release(job, marks);
    return !wrong || FAIL(job, kind, check.culprit, "%s%s", context, wrong);
}
