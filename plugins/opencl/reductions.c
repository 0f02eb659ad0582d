/* Reductions over any axes, and normalisations over the last ones. */
#include "target.h"

typedef struct {
    const char *op, *start, *combine;
} reduction;

static const reduction reductions[] = {
    {"reduce_add", "0", "float_add"},         {"reduce_mean", "0", "float_add"},
    {"reduce_mul", "1", "float_mul"},         {"reduce_min", "INFINITY", "float_min"},
    {"reduce_max", "-INFINITY", "float_max"},
};

/* The axes that are in the mask, or those that are not. */
static onncc_view select_axes(const onncc_view *v, int64_t mask, bool masked)
{
    onncc_view part = {v->base, masked ? 0 : v->offset};
    for (int axis = 0; axis < v->rank; axis++) {
        if ((mask >> axis & 1) == masked) {
            part.dims[part.rank] = v->dims[axis];
            part.strides[part.rank++] = v->strides[axis];
        }
    }
    return part;
}

static value *build_reduction(onncc_builder *b, const onncc_node *node, const reduction *how)
{
    onncc_job *job = onncc_node_job(node);
    const int64_t mask = onncc_node_int(node, "mask", 0);
    const onncc_view input = trace_operand(onncc_node_input(node, 0));
    const onncc_view kept = select_axes(&input, mask, false);
    kernel k = start_kernel(job, OPENCL_REDUCE, result_type(node), last_run(kept));
    k.depth = elements_of(onncc_node_input(node, 0)) / (k.rows * k.columns);
    add_operand(&k, input.base);
    define_reader(&k, "TERM", kept);
    define(&k, "DEPTH_AT(k)", offset_text(job, select_axes(&input, mask, true), "k"));
    define(&k, "START", how->start);
    define(&k, "COMBINE", how->combine);
    value *total = build_kernel(b, &k);
    if (!onncc_node_is(node, "reduce_mean"))
        return total;
    float *count = NULL;
    value *divisor = onncc_build_constant(b, &(onncc_type){ONNCC_F32}, (void **)&count);
    if (count)
        *count = (float)k.depth;
    return build_binary(b, "div", total, divisor);
}

/* How many elements a row has, or 0 if the masked ones are not neighbours. */
static int64_t row_length(const onncc_type *type, int64_t mask)
{
    int64_t length = 1;
    for (int axis = 0; axis < type->rank; axis++) {
        if (mask >> axis & 1)
            length *= type->dims[axis];
        else if (length > 1 && type->dims[axis] > 1)
            return 0;
    }
    return length;
}

static value *build_normalisation(onncc_builder *b, const onncc_node *node, int64_t length)
{
    onncc_job *job = onncc_node_job(node);
    const bool standardises = onncc_node_is(node, "standardise");
    kernel k = start_kernel(job, OPENCL_ROWS, result_type(node), length);
    add_operand(&k, onncc_node_input(node, 0));
    define_number(&k, "STANDARDISES", standardises);
    define(&k, "NORMALISED(term, spread)",
           standardises ? onncc_format(job, "term / sqrt(spread / COLUMNS + %s)",
                                       real_text(job, onncc_node_real(node, "epsilon", 0)))
           : onncc_node_is(node, "softmax") ? "exp(term) / spread"
                                            : "term - log(spread)");
    return build_kernel(b, &k);
}

onncc_outcome claim_reductions(onncc_job *job, onncc_node *node)
{
    (void)job;
    const value *x = onncc_node_input_count(node) == 1 ? onncc_node_input(node, 0) : NULL;
    if (!x || dtype_of(x) != ONNCC_F32 || !suits_device(x))
        return ONNCC_UNCHANGED;
    for (size_t i = 0; i < COUNT_OF(reductions); i++)
        if (onncc_node_is(node, reductions[i].op))
            return replace(node, build_reduction(onncc_builder_before(node), node, &reductions[i]));
    const int64_t length = row_length(onncc_value_type(x), onncc_node_int(node, "mask", 0));
    if (length && (is_one_of(node, "softmax log_softmax standardise")))
        return replace(node, build_normalisation(onncc_builder_before(node), node, length));
    return ONNCC_UNCHANGED;
}
