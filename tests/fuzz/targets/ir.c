/* IR text. It can hold any operator, so it also reaches ONNX's and NNEF's rules. */
#include <string.h>

#include "fuzz.h"

static const char *run(onncc_bytes input)
{
    return fuzz_model("model.ir", input);
}

/* Gives each `[N] [ITEMS]` of one digit the number of its items, which may have changed. */
static size_t mutate(uint8_t *data, size_t size, size_t room, uint64_t *seed)
{
    size = mutate_text(data, size, room, seed);
    for (size_t at = 0; at + 5 < size; at++) {
        if (data[at] != '[' || memcmp(data + at + 2, "] [", 3) != 0)
            continue;
        int count = data[at + 5] != ']';
        for (size_t i = at + 5; i < size && data[i] != ']'; i++)
            count += data[i] == ',';
        data[at + 1] = (uint8_t)('0' + count % 10);
    }
    return size;
}

const fuzz_target ir_target = {"ir", run, mutate};
