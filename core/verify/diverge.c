#include "verify/diverge.h"

#include <string.h>

#include "emit/report.h"
#include "eval/builder.h"
#include "ir/print.h"
#include "passes/manager.h"
#include "passes/passes.h"
#include "verify/samples.h"

/* Smaller float constants are bounds, epsilons and the like, which a fault may depend on. */
enum { MIN_WEIGHT_ELEMENTS = 2 };

typedef struct {
    const subject *s;
    tolerance allowed;
    table by_tap; /* a tensor's name -> its layer's number */
    divergence found;
    recording *layers;
} search;

static const char *tap_name(const json_t *layer)
{
    return member_text(json_object_get(layer, "tap"), "name");
}

/* The tapped elements in the order of the source tensor. */
static tensor in_source_order(onncc_job *job, const tensor *tapped, const json_t *order)
{
    onncc_type type = tapped->type;
    int64_t strides[ONNCC_MAX_RANK];
    for (int axis = 0; axis < type.rank; axis++) {
        int from = order
                       ? (int)(json_integer_value(json_array_get(order, (size_t)axis)) % type.rank)
                       : axis;
        type.dims[axis] = tapped->type.dims[from];
        strides[axis] = type_product(&tapped->type, from + 1, type.rank);
    }
    return tensor_view(job, tapped->data->data, &type, strides);
}

tolerance own_ir_tolerance(const onncc_job *job)
{
    tolerance allowed = DEFAULT_TOLERANCE;
    allowed.floats_snr = job->module->in_halves ? HALF_SNR_DB : 0;
    return allowed;
}

/* Floats that differ in their last bits may round to neighbouring integers. */
static tolerance tolerance_for(const search *hunt, const onncc_value *source)
{
    bool rounded = hunt->layers && onncc_node_is(source->producer, "cast") &&
                   dtype_is_integer(source->type.dtype) &&
                   dtype_is_real(input_type(source->producer, 0)->dtype);
    return rounded        ? (tolerance){.absolute = 1, .for_integers = true}
           : hunt->layers ? own_ir_tolerance(hunt->s->job)
                          : hunt->allowed;
}

static void check_tap(search *hunt, const onncc_value *source, void *data)
{
    onncc_job *job = hunt->s->job;
    const size_t *index =
        source->name && !source->name_order.count ? table_get(&hunt->by_tap, source->name) : NULL;
    tensor tapped;
    if (!index || (hunt->found.layer && hunt->found.index < *index) ||
        !subject_read_tap(hunt->s, *index, &tapped))
        return;
    const json_t *layer = json_array_get(json_object_get(hunt->s->report, "layers"), *index);
    tensor found =
        in_source_order(job, &tapped, json_object_get(json_object_get(layer, "tap"), "order"));
    if (onncc_type_elements(&found.type) == onncc_type_elements(&source->type))
        found.type = type_of(found.type.dtype, type_shape(&source->type));
    comparison difference = compare_tensors(&found, &(tensor){source->type, &(blob){.data = data}},
                                            tolerance_for(hunt, source));
    if (difference.matches && hunt->layers)
        memcpy(data, found.data->data, onncc_type_bytes(&source->type));
    if (difference.matches)
        table_put(job, &hunt->found.agreeing, source->name, source);
    else
        hunt->found = (divergence){layer, *index, difference, hunt->found.agreeing};
    blob_release(job, tapped.data);
    blob_release(job, found.data);
}

static void check_value(void *context, const onncc_value *source, void *data)
{
    search *hunt = context;
    check_tap(hunt, source, data);
    if (hunt->layers)
        record_layer(hunt->layers, source, data);
}

divergence find_divergence(const subject *s, tolerance allowed, recording *layers, tensor *outputs)
{
    onncc_job *job = s->job;
    search hunt = {.s = s, .allowed = allowed, .layers = layers};
    size_t index = 0;
    const json_t *layer = NULL;
    json_array_foreach (json_object_get(s->report, "layers"), index, layer) {
        /* The layer that computes a tensor answers for it, not one that hands it over. */
        bool carries = text_equal(member_text(layer, "module"), "handover");
        if (tap_name(layer) && !(carries && table_get(&hunt.by_tap, tap_name(layer))))
            table_put(job, &hunt.by_tap, tap_name(layer), memory_copy(job, &index, sizeof index));
    }
    interpret(job, layers ? s->inputs.stored : s->inputs.items, outputs,
              (observer){check_value, &hunt});
    return hunt.found;
}

static void anonymise(onncc_node *node, void *seed)
{
    node->origins = (origin_list){0};
    for (size_t i = 0; i < node->output_count; i++)
        node->outputs[i]->name = NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        value *input = node->inputs[i].value;
        bool is_weight =
            input->constant && !text_has_word("resample requantise", node->op->name) &&
            onncc_type_elements(&input->type) >= MIN_WEIGHT_ELEMENTS &&
            (dtype_is_real(input->type.dtype) ||
             (dtype_is_integer(input->type.dtype) && dtype_bits(input->type.dtype) <= 8));
        if (is_weight)
            fill_random(&input->type, input->constant->data, seed);
        if (input->constant)
            input->name = NULL;
    }
}

static void cut_out(onncc_job *job, const divergence *found)
{
    onncc_graph *graph = job->module->graph;
    value *result = NULL;
    ONNCC_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->output_count; i++) {
            value *x = node->outputs[i];
            if (text_equal(x->name, tap_name(found->layer)))
                result = x;
            else if (x->name && table_get(&found->agreeing, x->name))
                value_replace_uses(x, graph_add_input(graph, &x->type, NULL));
        }
    }
    node_remove(graph->end);
    graph_return(graph, ONNCC_VALUES(result));
    job->module->ports.count = 1;
    job->module->ports.items[0] = (output_port){.name = "y"};
}

const char *make_reproducer(onncc_job *job, const divergence *found)
{
    module *ir = job->module;
    cut_out(job, found);
    if (pass_run(job, &remove_dead_pass) == ONNCC_FAILED)
        return NULL;
    value_list all = ir->graph->inputs;
    ir->graph->inputs.count = ir->input_numbers.count = 0;
    for (size_t i = 0; i < all.count; i++) {
        if (!all.items[i]->use_count)
            continue;
        all.items[i]->name = onncc_format(job, "x%zu", ir->input_numbers.count);
        PUSH(job, &ir->input_numbers, ir->graph->inputs.count);
        PUSH(job, &ir->graph->inputs, all.items[i]);
    }
    uint64_t seed = 1;
    graph_walk(ir->graph, anonymise, &seed);
    return module_print(job, (print_style){0}).chars;
}
