/* A model that is defined in integers may use only a few of a byte's steps, and then cannot spare
 * the bit that padding with 0 costs. Without samples, one run on noise finds such tensors. They are
 * then padded by the host, so a wrong guess costs only time. */
#include "eval/interpret.h"
#include "mapping/arrays/arrays.h"
#include "mapping/arrays/codings.h"
#include "passes/excerpt.h"

enum { FAINT_STEPS = 32 };

/* Noise could mislead other inputs, such as indices. */
static bool can_be_noise(const value *input)
{
    return dtype_is_byte(input->type.dtype) || (input->encoding && input->type.dtype == ONNCC_F32);
}

static tensor *noise_for(onncc_job *job, const value_list *inputs)
{
    tensor *made = NEW_ARRAY(job, tensor, inputs->count);
    uint32_t state = 1;
    for (size_t i = 0; i < inputs->count; i++) {
        const onncc_type *type = &inputs->items[i]->type;
        if (!can_be_noise(inputs->items[i]))
            return NULL;
        made[i] = (tensor){*type, blob_new(job, onncc_type_bytes(type))};
        for (int64_t k = 0; k < onncc_type_elements(type); k++) {
            state = state * 1664525 + 1013904223;
            tensor_set_real(&made[i], k,
                            (double)(state >> 24) + (type->dtype == ONNCC_I8 ? INT8_MIN : 0));
        }
    }
    return made;
}

static bool would_lose_a_bit(onncc_node *conv)
{
    found_layer found;
    if (!onncc_node_is(conv, "conv") || find_array_layer(conv, &found) ||
        !reads_padding(&found.layer))
        return false;
    const value *x = value_storage(found.inputs[0]);
    return comes_from_array(x) && !x->producer->assignment && !is_sum(x->producer) &&
           is_defined_exactly(x->producer) && stored_range(x).high > INT8_MAX;
}

bool mark_faint_tensors(onncc_job *job)
{
    const onncc_graph *graph = job->module->graph;
    value_list tensors = {0};
    ONNCC_EACH_NODE (node, graph)
        if (would_lose_a_bit(node))
            PUSH(job, &tensors, (value *)value_storage(node->inputs[0].value));
    const tensor *inputs =
        tensors.count && !job_setting(job, "calibration") ? noise_for(job, &graph->inputs) : NULL;
    if (!inputs)
        return true;
    tensor *results = NEW_ARRAY(job, tensor, tensors.count);
    onncc_graph *original = excerpt_start(job, (onncc_values){tensors.count, tensors.items});
    if (!original)
        return false;
    bool ran = interpret(job, inputs, results, (observer){0});
    excerpt_finish(job, original);
    const work faint = {.reason = "it ends a layer that the host has", .is_faint = true};
    for (size_t i = 0; ran && i < tensors.count; i++) {
        const tensor *x = &results[i];
        if (tensor_real(x, tensor_largest(x, 0, onncc_type_elements(&x->type))) < FAINT_STEPS)
            tensors.items[i]->producer->assignment = memory_copy(job, &faint, sizeof faint);
        blob_release(job, x->data);
    }
    return ran;
}
