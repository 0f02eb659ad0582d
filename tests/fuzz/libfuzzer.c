/* libFuzzer's entries. FUZZ_TARGET names the target. */
#include <stdlib.h>

#include "fuzz.h"

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned first_seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static const fuzz_target *target;

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    target = fuzz_target_named(getenv("FUZZ_TARGET"));
    require(target, "FUZZ_TARGET names a target");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target->run((onncc_bytes){data, size});
    return 0;
}

/* Most changes of bytes end in a syntax error, so they get only a quarter of the turns. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned first_seed)
{
    uint64_t seed = first_seed;
    return target->mutate && random_below(&seed, 4) ? target->mutate(data, size, room, &seed)
                                                    : LLVMFuzzerMutate(data, size, room);
}
