/* A whole backend to start from. It claims one operator and writes C for it, and teaches the
 * importer a custom one. Everything that it leaves alone runs on the portable kernels. */
#include <math.h>

#include <onncc/onncc.h>

static const char *infer_f32(const onncc_node *node, onncc_type *result)
{
    *result = *onncc_value_type(onncc_node_input(node, 0));
    return result->dtype == ONNCC_F32 ? NULL : "it takes f32";
}

/* The core wraps these lines in a function, and has placed every tensor. */
static void emit_relu(onncc_writer *w, const onncc_node *node)
{
    const onncc_value *result = onncc_node_output(node, 0);
    onncc_write_line(w, "const float *x = %s;", onncc_write_address(w, onncc_node_input(node, 0)));
    onncc_write_line(w, "float *y = %s;", onncc_write_address(w, result));
    onncc_write_line(w, "for (long i = 0; i < %lld; i++)",
                     (long long)onncc_type_elements(onncc_value_type(result)));
    onncc_write_line(w, "    y[i] = x[i] < 0 ? 0 : x[i];");
}

/* Called for every node. ONNX's Relu has become a clamp by now: docs/ir.md lists the operators. */
static onncc_outcome claim_relu(onncc_job *job, onncc_node *node)
{
    if (!onncc_node_is(node, "clamp") || onncc_node_real(node, "min", -INFINITY) != 0 ||
        onncc_node_real(node, "max", INFINITY) != INFINITY)
        return ONNCC_UNCHANGED;
    onncc_value *x = onncc_node_input(node, 0);
    if (onncc_value_type(x)->dtype != ONNCC_F32 ||
        onncc_type_elements(onncc_value_type(x)) < onncc_option_int(job, "min-elements"))
        return ONNCC_UNCHANGED;
    onncc_node_replace(node, onncc_build(onncc_builder_before(node), "starter.relu",
                                         ONNCC_VALUES(x), ONNCC_NO_ATTRS));
    onncc_stat_add(job, "relus", 1);
    return ONNCC_CHANGED;
}

/* ONNX's operator Double in the domain "starter" needs only a body. */
static onncc_value *expand_double(onncc_builder *b, const onncc_node *node)
{
    onncc_value *x = onncc_node_input(node, 0);
    return onncc_build(b, "add", ONNCC_VALUES(x, x), ONNCC_NO_ATTRS);
}

int onncc_plugin_register(onncc_registry *registry)
{
    onncc_target *target =
        onncc_target_add(registry, "starter", "starter-none-cc", "a backend to start from");
    onncc_target_add_option(target, &(onncc_option){.size = sizeof(onncc_option),
                                                    .name = "min-elements",
                                                    .type = ONNCC_OPTION_INT,
                                                    .fallback = "1",
                                                    .help = "leave smaller tensors to the host",
                                                    .min = 1,
                                                    .max = INT32_MAX});
    onncc_target_add_op(target, &(onncc_op_def){.size = sizeof(onncc_op_def),
                                                .name = "starter.relu",
                                                .min_inputs = 1,
                                                .max_inputs = 1,
                                                .infer = infer_f32,
                                                .emit = emit_relu});
    onncc_target_add_op(target, &(onncc_op_def){.size = sizeof(onncc_op_def),
                                                .name = "starter.Double",
                                                .min_inputs = 1,
                                                .max_inputs = 1,
                                                .infer = infer_f32,
                                                .expand = expand_double});
    onncc_target_add_pass(target, ONNCC_SELECT,
                          &(onncc_pass){.size = sizeof(onncc_pass),
                                        .name = "starter-relu",
                                        .on_compute = claim_relu});
    return ONNCC_ABI_VERSION;
}
