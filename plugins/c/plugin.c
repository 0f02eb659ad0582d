/* The c target: freestanding C99 for any processor that GCC or LLVM knows.
 *
 * It is a host and nothing else, so all its code generation is the core's. */
#include <onncc/onncc.h>

int onncc_plugin_register(onncc_registry *registry)
{
    onncc_target *target = onncc_target_add(
        registry, "c", "any-none-cc", "freestanding C99 in the least memory, for microcontrollers");
    onncc_target_set_host(target, NULL);
    /* Absent until `--budget tcm=SIZE` gives it a size. */
    onncc_target_add_memory(target, &(onncc_memory){sizeof(onncc_memory), "tcm", .capacity = 0});
    onncc_target_set_runtime(target, &(onncc_runtime){sizeof(onncc_runtime), .alignment = 8});
    return ONNCC_ABI_VERSION;
}
