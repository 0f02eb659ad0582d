/* The op table of the compute IR. A row names an operator and gives its arity, its attributes, its
 * shape rule, and its kernel or its body. docs/ir.md says what each one computes. */
#include "ir/composites.h"
#include "ir/effort.h"
#include "ir/ir.h"
#include "ir/shapes.h"
#include "support/text.h"

/* clang-format off */
#define NUMBER(type, field) {#field, offsetof(type, field), 0, NULL}
#define ROUNDING(type) {"rounding", offsetof(type, rounding), 0, K_ROUNDINGS}
#define LIST(type, field) \
    {#field, offsetof(type, field), sizeof((type *)0)->field / sizeof(int64_t), NULL}

static const kernel_field no_fields[] = {{0}};
static const kernel_field axis_fields[] = {NUMBER(k_axis_params, axis), {0}};
static const kernel_field reduce_fields[] = {NUMBER(k_reduce_params, mask), {0}};
static const kernel_field pad_fields[] = {LIST(k_pad_params, before), {0}};
static const kernel_field view_fields[] = {
    NUMBER(k_view_params, offset), LIST(k_view_params, strides), {0}};
static const kernel_field sort_fields[] = {
    NUMBER(k_sort_params, axis), NUMBER(k_sort_params, descending), {0}};
static const kernel_field roi_fields[] = {
    LIST(k_roi_params, bins), NUMBER(k_roi_params, samples), {0}};
static const kernel_field window_fields[] = {
    NUMBER(k_window_params, groups), LIST(k_window_params, window), LIST(k_window_params, strides),
    LIST(k_window_params, dilations), LIST(k_window_params, before),
    LIST(k_window_params, counted_before), LIST(k_window_params, counted_after),
    NUMBER(k_window_params, channels_last), NUMBER(k_window_params, zero),
    NUMBER(k_window_params, weight_zero), {0}};
static const kernel_field insert_fields[] = {
    NUMBER(k_insert_params, axis), NUMBER(k_insert_params, start), {0}};
static const kernel_field reach_fields[] = {
    NUMBER(k_reach_params, before), NUMBER(k_reach_params, after), {0}};
static const kernel_field packed_fields[] = {
    NUMBER(k_packed_params, groups), NUMBER(k_packed_params, depthwise), LIST(k_packed_params, window),
    LIST(k_packed_params, strides), LIST(k_packed_params, dilations), LIST(k_packed_params, before),
    NUMBER(k_packed_params, zero), ROUNDING(k_packed_params), NUMBER(k_packed_params, result_zero),
    NUMBER(k_packed_params, min), NUMBER(k_packed_params, max), {0}};
static const kernel_field matmul_fields[] = {
    NUMBER(k_matmul_params, zero), NUMBER(k_matmul_params, weight_zero), {0}};
static const kernel_field requantise_fields[] = {
    ROUNDING(k_requantise_params), NUMBER(k_requantise_params, zero), NUMBER(k_requantise_params, min),
    NUMBER(k_requantise_params, max), {0}};

#define KERNEL(name, files) \
    static const kernel name##_kernel = {k_##name, "k_" #name, files, NULL, no_fields}
#define KERNEL_WITH(name, files, params) \
    static const kernel name##_kernel = { \
        k_##name, "k_" #name, files, "k_" #params "_params", params##_fields}

KERNEL(map, "map.c element.c");
KERNEL(copy, "move.c");
KERNEL(scatter, "scatter.c move.c map.c element.c");
KERNEL(suppress, "detect.c element.c");
KERNEL(lookup, "requantise.c");
KERNEL_WITH(roi, "detect.c element.c", roi);
KERNEL_WITH(view, "move.c", view);
KERNEL_WITH(pad, "move.c", pad);
KERNEL_WITH(concat, "move.c", axis);
KERNEL_WITH(insert, "move.c", insert);
KERNEL_WITH(gather, "move.c", axis);
KERNEL_WITH(reduce, "reduce.c map.c element.c", reduce);
KERNEL_WITH(arg_reduce, "reduce.c map.c element.c", axis);
KERNEL_WITH(accumulate, "reduce.c map.c element.c", axis);
KERNEL_WITH(sort, "reduce.c map.c element.c", sort);
KERNEL_WITH(matmul, "linear.c product.c", matmul);
KERNEL_WITH(conv, "linear.c product.c", window);
KERNEL_WITH(pool, "pool.c element.c", window);
KERNEL_WITH(channel_squares, "pool.c element.c", reach);
KERNEL_WITH(packed_conv, "packed.c", packed);
KERNEL_WITH(resample, "pool.c element.c", axis);
KERNEL_WITH(integer_matmul, "integer_linear.c product.c", matmul);
KERNEL_WITH(integer_conv, "integer_linear.c product.c", window);
KERNEL_WITH(integer_pool, "integer_pool.c", window);
KERNEL_WITH(integer_softmax, "requantise.c", axis);
KERNEL_WITH(requantise, "requantise.c", requantise);
KERNEL_WITH(round_to, "round.c", requantise);

#define PRIMITIVE(name, min, max, rule, runner, applied, known, ...) \
    {name, OP_PRIMITIVE, min, max, known, .infer = shape_##rule, .kernel = &runner##_kernel, \
     .function = K_##applied, .function_name = "K_" #applied, __VA_ARGS__}
#define COMPOSITE(name, min, max, rule, known, ...) \
    {#name, OP_COMPOSITE, min, max, known, .infer = shape_##rule, .expand = expand_##name, \
     __VA_ARGS__}
#define FUNCTION(id, name, operands, rule) \
    PRIMITIVE(name, operands, operands, rule, map, id, "", .traits = ELEMENTWISE),

#define SLIDE "strides dilations before after"
#define ZEROS " zero weight_zero"
#define OR_INTEGER(runner) .integer_kernel = (&integer_##runner##_kernel)

static const op ops[] = {
    K_FUNCTIONS(FUNCTION)
    /*        name              inputs       shape rule      kernel          applies attributes */
    PRIMITIVE("cast",           1, 1,        cast,           map,            CAST, "to", .traits = ELEMENTWISE),
    PRIMITIVE("reshape",        1, 1,        reshape,        copy,           NONE, "shape", .traits = ALIAS),
    PRIMITIVE("bitcast",        1, 1,        bitcast,        copy,           NONE, "to", .traits = ALIAS),
    PRIMITIVE("copy",           1, 1,        same,           copy,           NONE, "",),
    PRIMITIVE("view",           1, 1,        view,           view,           NONE, "shape offset strides",),
    PRIMITIVE("pad",            2, 2,        pad,            pad,            NONE, "before after",),
    PRIMITIVE("concat",         1, VARIADIC, concat,         concat,         NONE, "axis",),
    PRIMITIVE("insert",         2, 2,        insert,         insert,         NONE, "axis start",),
    PRIMITIVE("gather",         2, 2,        gather,         gather,         NONE, "axis",),
    PRIMITIVE("scatter",        3, 3,        scatter,        scatter,        NONE, "",),
    PRIMITIVE("scatter_add",    3, 3,        scatter,        scatter,        ADD,  "",),
    PRIMITIVE("scatter_mul",    3, 3,        scatter,        scatter,        MUL,  "",),
    PRIMITIVE("scatter_min",    3, 3,        scatter,        scatter,        MIN,  "",),
    PRIMITIVE("scatter_max",    3, 3,        scatter,        scatter,        MAX,  "",),
    PRIMITIVE("reduce_add",     1, 1,        reduce,         reduce,         ADD,  "mask",),
    PRIMITIVE("reduce_mul",     1, 1,        reduce,         reduce,         MUL,  "mask",),
    PRIMITIVE("reduce_min",     1, 1,        reduce,         reduce,         MIN,  "mask",),
    PRIMITIVE("reduce_max",     1, 1,        reduce,         reduce,         MAX,  "mask",),
    PRIMITIVE("arg_min",        1, 1,        arg_reduce,     arg_reduce,     MIN,  "axis",),
    PRIMITIVE("arg_max",        1, 1,        arg_reduce,     arg_reduce,     MAX,  "axis",),
    PRIMITIVE("accumulate_add", 1, 1,        along_axis,     accumulate,     ADD,  "axis",),
    PRIMITIVE("accumulate_mul", 1, 1,        along_axis,     accumulate,     MUL,  "axis",),
    PRIMITIVE("sort",           1, 1,        sort,           sort,           NONE, "axis descending",),
    PRIMITIVE("matmul",         2, 2,        matmul,         matmul,         NONE, "to" ZEROS, OR_INTEGER(matmul), .macs = macs_matmul),
    PRIMITIVE("conv",           3, 3,        conv,           conv,           NONE, "groups " SLIDE ZEROS, OR_INTEGER(conv), .macs = macs_conv),
    PRIMITIVE("conv_transpose", 3, 3,        conv_transpose, conv,           TRANSPOSED, "groups " SLIDE ZEROS, OR_INTEGER(conv), .macs = macs_conv_transpose),
    PRIMITIVE("max_pool",       1, 1,        pool,           pool,           MAX,  "window channels_last " SLIDE, OR_INTEGER(pool)),
    PRIMITIVE("sum_pool",       1, 1,        sum_pool,       integer_pool,   ADD,  "window channels_last " SLIDE,),
    PRIMITIVE("avg_pool",       1, 1,        pool,           pool,           ADD,  "window counted_before counted_after " SLIDE,),
    PRIMITIVE("channel_squares", 1, 1,       channel_squares, channel_squares, NONE, "before after",),
    PRIMITIVE("resample",       3, 3,        resample,       resample,       NONE, "axis",),
    PRIMITIVE("suppress",       5, 5,        suppress,       suppress,       NONE, "",),
    PRIMITIVE("roi_avg",        3, 3,        roi,            roi,            ADD,  "bins samples",),
    PRIMITIVE("roi_max",        3, 3,        roi,            roi,            MAX,  "bins samples",),
    PRIMITIVE("requantise",     4, 6,        requantise,     requantise,     NONE, "to rounding zero min max", .traits = ELEMENTWISE),
    PRIMITIVE("round_to",       2, 2,        round_to,       round_to,       NONE, "to rounding zero min max", .traits = ELEMENTWISE),
    PRIMITIVE("packed_conv",    3, 3,        packed_conv,    packed_conv,    NONE, "channels_last groups depthwise window zero to rounding result_zero min max " SLIDE, .macs = macs_packed_conv, .scratch = scratch_packed_conv),
    PRIMITIVE("lookup",         2, 2,        lookup,         lookup,         NONE, "",),
    PRIMITIVE("integer_softmax", 2, 2,       integer_softmax, integer_softmax, NONE, "axis",),

    /*        name          inputs shape rule  attributes */
    COMPOSITE(transpose,    1, 1,  transpose,  "order",),
    COMPOSITE(slice,        1, 1,  slice,      "shape starts steps",),
    COMPOSITE(broadcast,    1, 1,  broadcast,  "shape",),
    COMPOSITE(clamp,        1, 1,  real,       "min max", .traits = ELEMENTWISE),
    COMPOSITE(leaky_relu,   1, 1,  real,       "slope", .traits = ELEMENTWISE),
    COMPOSITE(prelu,        2, 2,  same,            "", .traits = ELEMENTWISE),
    COMPOSITE(sigmoid,      1, 1,  real,       "", .traits = ELEMENTWISE),
    COMPOSITE(hard_sigmoid, 1, 1,  real,       "slope offset", .traits = ELEMENTWISE),
    COMPOSITE(softplus,     1, 1,  real,       "", .traits = ELEMENTWISE),
    COMPOSITE(gelu,         1, 1,  real,       "", .traits = ELEMENTWISE),
    COMPOSITE(gelu_tanh,    1, 1,  real,       "", .traits = ELEMENTWISE),
    COMPOSITE(quantise,     3, 3,  quantise,   "", .traits = ELEMENTWISE),
    COMPOSITE(dequantise,   3, 3,  dequantise, "", .traits = ELEMENTWISE),
    COMPOSITE(reduce_mean,  1, 1,  reduce,     "mask",),
    COMPOSITE(softmax,      1, 1,  over_mask,  "mask",),
    COMPOSITE(log_softmax,  1, 1,  over_mask,  "mask",),
    COMPOSITE(standardise,  1, 1,  over_mask,  "mask epsilon",),
    COMPOSITE(lrn,          1, 1,  channel_squares, "before after factor bias power",),

    {"if",     OP_CONTROL, 1, 1,        .attributes = "then else"},
    {"loop",   OP_CONTROL, 2, VARIADIC, .attributes = "body rows"},
    {"return", OP_CONTROL, 0, VARIADIC, .attributes = ""},
};
/* clang-format on */

void op_table_fill(onncc_job *job)
{
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        table_put(job, &job->module->ops, ops[i].name, &ops[i]);
}

const op *op_find(const onncc_job *job, const char *name)
{
    return table_get(&job->module->ops, name);
}

const op *op_source(onncc_job *job, const char *name)
{
    const op *known = op_find(job, name);
    if (known)
        return known;
    op *made = NEW(job, op);
    *made = (op){.name = onncc_format(job, "%s", name), .class = OP_SOURCE, .max_inputs = VARIADIC};
    table_put(job, &job->module->ops, made->name, made);
    return made;
}

const char *op_short_name(const char *name)
{
    return name + (text_starts_with(name, "onnx.") || text_starts_with(name, "nnef.") ? 5 : 0);
}

int64_t onncc_node_macs(const onncc_node *node)
{
    return node->op->macs ? node->op->macs(node) : 0;
}

const kernel *node_kernel(const onncc_node *node)
{
    const op *kind = node->op;
    return kind->integer_kernel && !dtype_is_real(output_type(node)->dtype) ? kind->integer_kernel
                                                                            : kind->kernel;
}

int64_t node_field(const onncc_node *node, const kernel_field *field)
{
    return field->choices
               ? text_word_position(field->choices, onncc_node_text(node, field->name, ""))
               : onncc_node_int(node, field->name, 0);
}

size_t node_positional_inputs(const onncc_node *node)
{
    return node->op->traits & ELEMENTWISE ? node->input_count : onncc_node_is(node, "lookup");
}

size_t node_scratch_bytes(const onncc_node *node)
{
    return node->op->scratch ? node->op->scratch(node) : 0;
}

bool node_may_overwrite(const onncc_node *node, size_t input)
{
    bool allowed =
        node->op->overwrites
            ? node->op->overwrites(node, input)
            : node->op->kernel && (input < node_positional_inputs(node) ||
                                   (input == 0 && (node->op->kernel == &insert_kernel ||
                                                   node->op->kernel == &scatter_kernel)));
    return allowed &&
           onncc_type_elements(input_type(node, input)) == onncc_type_elements(output_type(node)) &&
           onncc_type_bytes(input_type(node, input)) == onncc_type_bytes(output_type(node));
}
