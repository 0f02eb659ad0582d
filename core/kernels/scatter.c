/* Writing rows at indices, or combining them with what is there. */
#include <string.h>

#include "element.h"
#include "walk.h"

int k_scatter(const k_call *call)
{
    const k_tensor *indices = &call->inputs[1];
    const k_tensor *updates = &call->inputs[2];
    k_split split = k_split_at(call->output.type, 0);
    k_kind kind = k_dtype_kind(updates->type->dtype);
    int64_t row_bytes = split.inner * (int64_t)k_dtype_bytes(updates->type->dtype);
    k_copy(call);
    for (int64_t i = 0; i < k_elements(indices->type); i++) {
        int64_t index = k_wrap_index(k_get_integer(indices, i), split.length);
        if (index < 0)
            return K_BAD_INDEX;
        if (call->function == K_NONE) {
            memcpy((char *)call->output.data + index * row_bytes,
                   (const char *)updates->data + i * row_bytes, (size_t)row_bytes);
            continue;
        }
        for (int64_t j = 0; j < split.inner; j++) {
            k_number kept = k_get(&call->output, index * split.inner + j);
            k_number update = k_get(updates, i * split.inner + j);
            k_apply(call->function, kind, 1, &kept, &update);
            k_set(&call->output, index * split.inner + j, kept);
        }
    }
    return K_OK;
}
