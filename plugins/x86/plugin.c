/* The x86 target: its name, options, operators and passes. */
#include "target.h"

static void add_pass(onncc_target *target, const char *name,
                     onncc_outcome (*visit)(onncc_job *, onncc_node *))
{
    onncc_target_add_pass(
        target, ONNCC_SELECT,
        &(onncc_pass){.size = sizeof(onncc_pass), .name = name, .on_compute = visit});
}

static void add_switch(onncc_target *target, const char *name, const char *help)
{
    onncc_target_add_option(target, &(onncc_option){.size = sizeof(onncc_option),
                                                    .name = name,
                                                    .type = ONNCC_OPTION_BOOL,
                                                    .fallback = "true",
                                                    .help = help});
}

int onncc_plugin_register(onncc_registry *registry)
{
    onncc_target *target =
        onncc_target_add(registry, "x86", "x86_64-linux-cc",
                         "f32 kernels for AVX2 with FMA, with threads and a portable path");
    add_switch(target, "fuse", "merge element-wise operators into the layer before them");
    add_switch(target, "winograd", "faster 3x3 convolutions, with up to four times the weights");
    onncc_target_set_runtime(target, &(onncc_runtime){.size = sizeof(onncc_runtime),
                                                      .files = runtime_sources,
                                                      .header = "state.h",
                                                      .flags = "-pthread",
                                                      .state_prefix = "x86",
                                                      .state_bytes = X86_STATE_BYTES});
    onncc_target_set_host(target, "native");
    const onncc_op_def *const ops[] = {&window_op, &tiles_op,   &chain_op,
                                       &rows_op,   &shuffle_op, &join_op};
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++)
        onncc_target_add_op(target, ops[i]);

    /* Each window layer is wrapped in transposes to and from channels-last, which then cancel. */
    add_pass(target, "x86-windows", claim_windows);
    onncc_target_add_core_pass(target, ONNCC_SELECT, "sink-transposes");
    onncc_target_add_core_pass(target, ONNCC_SELECT, "remove-dead");
    add_pass(target, "x86-products", claim_products);
    add_pass(target, "x86-fuse", fuse_into_windows);
    add_pass(target, "x86-winograd", use_winograd);
    add_pass(target, "x86-chains", claim_chains);
    add_pass(target, "x86-rows", claim_rows);
    /* The bodies of the composites that are left are mostly element-wise. */
    onncc_target_add_core_pass(target, ONNCC_SELECT, "inline-composites");
    add_pass(target, "x86-chains", claim_chains);
    return ONNCC_ABI_VERSION;
}
