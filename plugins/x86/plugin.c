/* The x86 target: its name, options, operators and passes. */
#include "target.h"

/* So that every report has them all. */
static onncc_outcome start_stats(onncc_job *job)
{
    static const char *const stats[] = {"winograd_2x2_layers", "winograd_4x4_layers",
                                        "pipelined_layers", "placed_parts", "fused_squeezes"};
    for (size_t i = 0; i < COUNT_OF(stats); i++)
        onncc_stat_add(job, stats[i], 0);
    return ONNCC_UNCHANGED;
}

/* clang-format off */
static void add_passes(onncc_target *target)
{
    add_graph_pass(target, "x86-siblings", join_siblings);
    add_pass(target,       "x86-rewrite", rewrite_layers);
    add_core_pass(target,  "remove-dead");

    /* Each window layer is wrapped in transposes to and from channels-last, which then cancel. */
    add_pass(target,       "x86-windows", claim_windows);
    add_core_pass(target,  "sink-transposes");
    add_core_pass(target,  "remove-dead");

    add_pass(target,       "x86-activations", name_activations);
    add_pass(target,       "x86-attention", claim_attention);
    add_core_pass(target,  "remove-dead");
    add_pass(target,       "x86-dense", claim_dense_layers);
    add_pass(target,       "x86-products", claim_products);
    add_pass(target,       "x86-rows", claim_rows);
    add_core_pass(target,  "remove-dead");

    add_pass(target,       "x86-fuse-after", fuse_after);
    add_pass(target,       "x86-fuse-before", fuse_before);
    add_core_pass(target,  "remove-dead");
    add_pass(target,       "x86-winograd", use_winograd);
    add_pass(target,       "x86-pipelines", form_pipelines);
    add_pass(target,       "x86-squeeze", fuse_squeeze);
    add_graph_pass(target, "x86-place", place_parts);

    add_pass(target,       "x86-narrow", claim_narrowing);
    add_pass(target,       "x86-resample", claim_resampling);
    add_pass(target,       "x86-chains", claim_chains);
    add_graph_pass(target, "x86-copies", claim_copies);
    add_core_pass(target,  "remove-dead");
    /* The bodies of the composites that are left are reductions and element-wise operators. */
    add_core_pass(target,  "inline-composites");
    add_pass(target,       "x86-rows", claim_rows);
    add_pass(target,       "x86-chains", claim_chains);
    add_graph_pass(target, "x86-copies", claim_copies);
}
/* clang-format on */

int onncc_plugin_register(onncc_registry *registry)
{
    onncc_target *target = onncc_target_add(
        registry, "x86", "x86_64-linux-cc",
        "f32 and int8 kernels for AVX2 and AVX-512, with threads and a portable path");
    add_switch(target, "fuse", "run neighbouring operators as one layer");
    add_switch(target, "winograd", "faster 3x3 convolutions, with up to four times the weights");
    onncc_target_set_runtime(target, &(onncc_runtime){.size = sizeof(onncc_runtime),
                                                      .files = runtime_sources,
                                                      .header = "state.h",
                                                      .flags = "-pthread",
                                                      .state_prefix = "x86",
                                                      .state_bytes = X86_STATE_BYTES,
                                                      .optional_files = FLOAT_FILES
                                                      " " BYTE_FILES " layers.c products.c"});
    onncc_target_set_host(target, "native");
    const onncc_op_def *const ops[] = {&window_op,   &product_op, &chain_op, &rows_op,
                                       &resample_op, &copy_op,    &narrow_op};
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        onncc_target_add_op(target, ops[i]);
    onncc_target_add_pass(target, ONNCC_SELECT,
                          &(onncc_pass){sizeof(onncc_pass), "x86-stats", .on_module = start_stats});
    add_passes(target);
    return ONNCC_ABI_VERSION;
}
