/* Kernels that rearrange elements. */
#include "integer.h"
#include "walk.h"

static unsigned char *address(const k_tensor *tensor, int64_t offset)
{
    return (unsigned char *)tensor->data + offset * (int64_t)k_dtype_bytes(tensor->type->dtype);
}

static void copy_run(const k_tensor *to, int64_t to_offset, const k_tensor *from, k_run run)
{
    if (run.count == 0)
        return;
    unsigned char *target = address(to, to_offset);
    const unsigned char *source = address(from, run.offset);
    int64_t size = (int64_t)k_dtype_bytes(to->type->dtype);
    if (run.stride == 1 || run.count == 1) {
        if (target != source) /* the memory plan may have put them in one place */
            __builtin_memcpy(target, source, (size_t)(run.count * size));
    } else if (size == 4) { /* a constant size makes memcpy one move */
        for (int64_t i = 0; i < run.count; i++)
            __builtin_memcpy(target + i * 4, source + i * run.stride * 4, 4);
    } else if (size == 1) {
        for (size_t i = 0; i < (size_t)run.count; i++)
            target[i] = source[(ptrdiff_t)i * (ptrdiff_t)run.stride];
    } else {
        for (int64_t i = 0; i < run.count; i++)
            __builtin_memcpy(target + i * size, source + i * run.stride * size, (size_t)size);
    }
}

int k_copy(const k_call *call)
{
    copy_run(&call->output, 0, &call->inputs[0], (k_run){0, 1, k_elements(call->output.type)});
    return K_OK;
}

int k_view(const k_call *call)
{
    const k_view_params *params = call->params;
    const k_type *type = call->output.type;
    if (k_elements(type) == 0)
        return K_OK;
    k_walk walk;
    k_walk_start(&walk);
    for (int axis = 0; axis < type->rank; axis++)
        k_walk_add(&walk, (k_loop){type->dims[axis], {params->strides[axis]}});
    int64_t written = 0;
    do {
        k_run run = {params->offset + walk.offsets[0], walk.row.strides[0], walk.row.length};
        copy_run(&call->output, written, &call->inputs[0], run);
        written += run.count;
    } while (k_walk_next(&walk));
    return K_OK;
}

int k_pad(const k_call *call)
{
    const k_pad_params *params = call->params;
    const k_type *inner = call->inputs[0].type;
    const k_type *outer = call->output.type;
    copy_run(&call->output, 0, &call->inputs[1], (k_run){0, 0, k_elements(outer)});
    if (k_elements(inner) == 0)
        return K_OK;
    k_walk walk;
    k_walk_start(&walk);
    int64_t corner = 0;
    for (int axis = 0; axis < inner->rank; axis++) {
        int64_t stride = k_product(outer, axis + 1, outer->rank);
        corner += params->before[axis] * stride;
        k_walk_add(&walk, (k_loop){inner->dims[axis], {stride}});
    }
    int64_t stride = walk.row.strides[0];
    int64_t chunk = stride == 1 ? walk.row.length : 1;
    int64_t read = 0;
    do {
        for (int64_t i = 0; i < walk.row.length; i += chunk, read += chunk)
            copy_run(&call->output, corner + walk.offsets[0] + i * stride, &call->inputs[0],
                     (k_run){read, 1, chunk});
    } while (k_walk_next(&walk));
    return K_OK;
}

int k_concat(const k_call *call)
{
    int64_t axis = ((const k_axis_params *)call->params)->axis;
    k_split whole = k_split_at(call->output.type, axis);
    int64_t start = 0;
    for (int i = 0; i < call->input_count; i++) {
        int64_t count = call->inputs[i].type->dims[axis] * whole.inner;
        for (int64_t outer = 0; count && outer < whole.outer; outer++)
            copy_run(&call->output, outer * whole.length * whole.inner + start, &call->inputs[i],
                     (k_run){outer * count, 1, count});
        start += count;
    }
    return K_OK;
}

int k_insert(const k_call *call)
{
    const k_insert_params *params = call->params;
    k_split whole = k_split_at(call->output.type, params->axis);
    int64_t count = call->inputs[1].type->dims[params->axis] * whole.inner;
    k_copy(call);
    for (int64_t outer = 0; outer < whole.outer; outer++)
        copy_run(&call->output, (outer * whole.length + params->start) * whole.inner,
                 &call->inputs[1], (k_run){outer * count, 1, count});
    return K_OK;
}

int k_gather(const k_call *call)
{
    const k_tensor *data = &call->inputs[0];
    const k_tensor *indices = &call->inputs[1];
    k_split split = k_split_at(data->type, ((const k_axis_params *)call->params)->axis);
    int64_t count = k_elements(indices->type);
    for (int64_t outer = 0; outer < split.outer; outer++) {
        for (int64_t i = 0; i < count; i++) {
            int64_t index = k_wrap_index(k_get_integer(indices, i), split.length);
            if (index < 0)
                return K_BAD_INDEX;
            copy_run(&call->output, (outer * count + i) * split.inner, data,
                     (k_run){(outer * split.length + index) * split.inner, 1, split.inner});
        }
    }
    return K_OK;
}
