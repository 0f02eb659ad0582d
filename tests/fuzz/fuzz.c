#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const fuzz_target *const targets[] = {
    &onnx_target,  &ir_target,  &nnef_target,  &tensor_target,
    &table_target, &rpc_target, &nvdla_target,
#ifdef HAVE_EDDO
    &eddo_target,
#endif
};

const fuzz_target *fuzz_target_named(const char *name)
{
    for (size_t i = 0; name && i < sizeof targets / sizeof(const fuzz_target *); i++)
        if (strcmp(targets[i]->name, name) == 0)
            return targets[i];
    return NULL;
}

void abort_for(const char *promise)
{
    fprintf(stderr, "broken promise: %s\n", promise);
    abort();
}

size_t random_below(uint64_t *seed, size_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return limit ? (size_t)(*seed >> 33) % limit : 0;
}

int64_t awkward_number(uint64_t *seed)
{
    static const uint8_t powers[] = {4,  7,  8,  12, 15, 16, 20, 24, 28,
                                     30, 31, 32, 33, 34, 62, 63, 63};
    if (random_below(seed, 3))
        return (int64_t)random_below(seed, 11) - 2;
    uint64_t number =
        ((uint64_t)1 << powers[random_below(seed, sizeof powers)]) - random_below(seed, 2);
    return (int64_t)(random_below(seed, 5) ? number : -number);
}

size_t replace_bytes(uint8_t *data, size_t size, size_t room, size_t at, size_t count,
                     onncc_bytes with)
{
    uint8_t *copy = size - count + with.size <= room ? malloc(with.size + 1) : NULL;
    if (!copy)
        return size;
    memcpy(copy, with.data, with.size);
    memmove(data + at + with.size, data + at + count, size - at - count);
    memcpy(data + at, copy, with.size);
    free(copy);
    return size - count + with.size;
}
