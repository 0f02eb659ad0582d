/* The opencl target: its name, options, operators and passes. */
#include "target.h"

/* Views stay as they are, since kernels read through them. */
static onncc_outcome inline_others(onncc_job *job, onncc_node *node)
{
    (void)job;
    return onncc_node_is_view(node)
               ? ONNCC_UNCHANGED
               : replace(node, onncc_build_body(onncc_builder_before(node), node));
}

/* clang-format off */
static void add_passes(onncc_target *target)
{
    add_pass(target,       "opencl-convolutions", claim_convolutions);
    add_pass(target,       "opencl-pools", claim_pools);
    add_core_pass(target,  "sink-transposes");
    add_core_pass(target,  "remove-dead");
    add_pass(target,       "opencl-products", claim_matrix_products);
    /* The body of a composite may have reductions and other composites. */
    for (int round = 0; round < 2; round++) {
        add_pass(target,   "opencl-reductions", claim_reductions);
        add_pass(target,   "opencl-moves", claim_moves);
        add_pass(target,   "opencl-inline", inline_others);
    }
    add_core_pass(target,  "remove-dead");
    add_graph_pass(target, "opencl-fuse", fuse_kernels);
    add_pass(target,       "opencl-handovers", add_handovers);
    add_core_pass(target,  "remove-dead");
}
/* clang-format on */

int onncc_plugin_register(onncc_registry *registry)
{
    onncc_target *target = onncc_target_add(
        registry, "opencl", "any-opencl1.2-cc",
        "OpenCL C kernels for GPUs and CPUs, in f32 and int8, with a binary cache and a tuner");
    add_switch(target, "fuse", "run element-wise operators in the kernel before them");
    onncc_target_set_runtime(target, &(onncc_runtime){.size = sizeof(onncc_runtime),
                                                      .files = runtime_sources,
                                                      .header = "opencl.h",
                                                      .state_prefix = "opencl",
                                                      .state_bytes = OPENCL_STATE_BYTES,
                                                      .mirrors_arena = true});
    onncc_target_set_host(target, "native");
    for (int family = 0; family < OPENCL_FAMILY_COUNT; family++) {
        const onncc_op_def op = family_op((opencl_family)family);
        onncc_target_add_op(target, &op);
    }
    onncc_target_add_op(target, &upload_op);
    onncc_target_add_op(target, &download_op);
    add_passes(target);
    onncc_target_add_pass(
        target, ONNCC_EMIT,
        &(onncc_pass){sizeof(onncc_pass), "opencl-launches", .on_compute = list_launch});
    onncc_target_add_pass(
        target, ONNCC_EMIT,
        &(onncc_pass){sizeof(onncc_pass), "opencl-program", "arena", .on_module = write_program});
    return ONNCC_ABI_VERSION;
}
