#include "eval/call.h"

#include <string.h>

typedef union {
    k_axis_params axis;
    k_reduce_params reduce;
    k_view_params view;
    k_pad_params pad;
    k_roi_params roi;
    k_sort_params sort;
    k_window_params window;
    k_insert_params insert;
    k_reach_params reach;
    k_packed_params packed;
    k_matmul_params matmul;
    k_requantise_params requantise;
} any_params;

static void fill_params(const onncc_node *node, any_params *params)
{
    memset(params, 0, sizeof *params);
    for (const kernel_field *field = node_kernel(node)->fields; field->name; field++) {
        int64_t *slot = (int64_t *)((char *)params + field->offset);
        onncc_ints list = onncc_node_ints(node, field->name);
        if (!field->capacity)
            *slot = node_field(node, field);
        for (size_t i = 0; i < list.count && i < field->capacity; i++)
            slot[i] = list.items[i];
    }
}

int kernel_run(const onncc_node *node, data_source *source, void *context, void *output)
{
    /* A kernel would still go through the other axes, which may be long. */
    if (onncc_type_elements(output_type(node)) == 0)
        return K_OK;
    onncc_job *job = onncc_node_job(node);
    size_t count = node->input_count;
    blob *scratch =
        blob_new(job, count * (sizeof(k_type) + sizeof(k_tensor)) + node_scratch_bytes(node));
    k_type *types = scratch->data;
    k_tensor *inputs = (k_tensor *)(types + count);
    for (size_t i = 0; i < count; i++) {
        types[i] = type_for_kernel(input_type(node, i));
        inputs[i] = (k_tensor){source(node->inputs[i].value, context), &types[i]};
    }
    any_params params;
    fill_params(node, &params);
    k_type result = type_for_kernel(output_type(node));
    int status = node_kernel(node)->run(&(k_call){
        node->op->function, &params, (int)count, inputs, {output, &result}, inputs + count});
    blob_release(job, scratch);
    return status;
}
