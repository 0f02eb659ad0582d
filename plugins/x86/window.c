#include "window.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char *const kind_names[] = {"conv", "depthwise", "max_pool", "avg_pool"};
static const char *const kind_enumerators[] = {"X86_CONV", "X86_DEPTHWISE", "X86_MAX_POOL",
                                               "X86_AVG_POOL"};

static double area(const layer *l, int item)
{
    return (double)l->axes[0][item] * (double)l->axes[1][item];
}

static int64_t own_macs(const layer *l)
{
    double depth = l->kind == X86_CONV ? (double)l->sizes[CHANNELS] : l->kind == X86_DEPTHWISE;
    return (int64_t)fmin(expected_elements(l, RESIDUAL) * area(l, TAPS) * depth, 0x1p62);
}

value *build_layer(onncc_builder *b, const layer *l)
{
    size_t count = l->kind >= X86_MAX_POOL ? 1 : l->operands[RESIDUAL] ? RESIDUAL + 1 : RESIDUAL;
    return onncc_build(b, "x86.window", (onncc_values){count, l->operands},
                       ONNCC_ATTRS(ONNCC_TEXT_ATTR("kind", kind_names[l->kind]),
                                   ONNCC_INTS_ATTR("shape", shape_of(&l->result)),
                                   ONNCC_INTS_ATTR("sizes", ((onncc_ints){SIZE_COUNT, l->sizes})),
                                   ONNCC_INTS_ATTR("y", ((onncc_ints){AXIS_COUNT, l->axes[0]})),
                                   ONNCC_INTS_ATTR("x", ((onncc_ints){AXIS_COUNT, l->axes[1]})),
                                   ONNCC_REAL_ATTR("min", l->min), ONNCC_REAL_ATTR("max", l->max),
                                   ONNCC_INT_ATTR("macs", l->macs ? l->macs : own_macs(l))));
}

bool read_list(const onncc_node *node, const char *name, size_t count, size_t positive,
               int64_t *items)
{
    onncc_ints list = onncc_node_ints(node, name);
    for (size_t i = 0; i < count && list.count == count; i++)
        if ((items[i] = list.items[i]) < (i < positive) || items[i] > (int64_t)1 << 34)
            return false;
    return list.count == count;
}

bool read_layer(const onncc_node *node, layer *l)
{
    *l = (layer){.min = onncc_node_real(node, "min", -INFINITY),
                 .max = onncc_node_real(node, "max", INFINITY),
                 .macs = onncc_node_int(node, "macs", 0)};
    while (l->kind < X86_AVG_POOL &&
           strcmp(kind_names[l->kind], onncc_node_text(node, "kind", "")) != 0)
        l->kind++;
    for (size_t i = 0; i <= RESIDUAL; i++)
        l->operands[i] = onncc_node_input(node, i);
    size_t rank = onncc_node_ints(node, "shape").count;
    l->result = (onncc_type){ONNCC_F32, (int)rank, {0}};
    return rank <= ONNCC_MAX_RANK && read_list(node, "shape", rank, rank, l->result.dims) &&
           read_list(node, "sizes", SIZE_COUNT, SIZE_COUNT, l->sizes) &&
           read_list(node, "y", AXIS_COUNT, BEFORE, l->axes[0]) &&
           read_list(node, "x", AXIS_COUNT, BEFORE, l->axes[1]);
}

double expected_elements(const layer *l, size_t operand)
{
    const int64_t *sizes = l->sizes;
    double channels = (double)sizes[GROUPS] * (double)sizes[CHANNELS];
    double padded =
        (double)sizes[GROUPS] *
        (double)(l->kind == X86_CONV ? padded_to_panels(sizes[FILTERS]) : sizes[FILTERS]);
    const double counts[] = {
        [IMAGE] = (double)sizes[BATCH] * area(l, INPUT) * channels,
        [WEIGHTS] = (double)sizes[WEIGHT_SETS] * padded * area(l, TAPS) *
                    (double)(l->kind == X86_CONV ? sizes[CHANNELS] : 1),
        [BIAS] = padded,
        [ZEROS] = l->kind == X86_CONV ? (double)l->axes[1][TAPS] * (double)sizes[CHANNELS] : 1,
        [RESIDUAL] =
            (double)sizes[BATCH] * area(l, OUTPUT) * (double)sizes[GROUPS] * (double)sizes[FILTERS],
    };
    return counts[operand];
}

static const char *infer(const onncc_node *node, onncc_type *result)
{
    layer l;
    size_t count = onncc_node_input_count(node);
    bool valid =
        read_layer(node, &l) && has_plain_inputs(node) &&
        (l.kind >= X86_MAX_POOL ? count == 1 : count > ZEROS) &&
        (l.sizes[WEIGHT_SETS] == 1 || l.sizes[WEIGHT_SETS] == l.sizes[BATCH]) &&
        (l.kind == X86_CONV || (l.sizes[GROUPS] == 1 && l.sizes[CHANNELS] == l.sizes[FILTERS]));
    for (size_t i = 0; valid && i < count; i++)
        valid = (double)onncc_type_elements(input_type(node, i)) == expected_elements(&l, i);
    double elements = 1;
    for (int axis = 0; valid && axis < l.result.rank; axis++)
        elements *= (double)l.result.dims[axis];
    *result = l.result;
    return valid && elements == expected_elements(&l, RESIDUAL) ? NULL : MISFIT;
}

static int64_t macs(const onncc_node *node)
{
    return onncc_node_int(node, "macs", 0);
}

const char *list_text(onncc_job *job, onncc_ints list)
{
    const char *joined = "";
    for (size_t i = 0; i < list.count; i++)
        joined = onncc_format(job, "%s%s%" PRId64, joined, i ? ", " : "", list.items[i]);
    return joined;
}

static void emit(onncc_writer *w, const onncc_node *node)
{
    layer l;
    read_layer(node, &l);
    onncc_write_line(w, "static const x86_window layer = {");
    onncc_write_line(w,
                     "    %s, .batch = %" PRId64 ", .groups = %" PRId64 ", .channels = %" PRId64
                     ", .filters = %" PRId64 ",",
                     kind_enumerators[l.kind], l.sizes[BATCH], l.sizes[GROUPS], l.sizes[CHANNELS],
                     l.sizes[FILTERS]);
    for (const char *const *axis = (const char *[]){"y", "x", NULL}; *axis; axis++)
        onncc_write_line(w, "    .%s = {%s},", *axis,
                         list_text(onncc_node_job(node), onncc_node_ints(node, *axis)));
    onncc_write_line(w, "    .weights_per_image = %d, .min = %s, .max = %s};",
                     l.sizes[WEIGHT_SETS] > 1, onncc_write_real(w, (float)l.min),
                     onncc_write_real(w, (float)l.max));
    onncc_write_line(w, "const x86_window_data data = {");
    for (size_t i = 0; i <= RESIDUAL; i++)
        onncc_write_line(w, "    %s,", input_address(w, node, i));
    onncc_write_line(w, "    %s};", result_address(w, node));
    onncc_write_line(w, "x86_run_window(%s, &layer, &data);", onncc_write_state(w));
}

const onncc_op_def window_op = {sizeof(onncc_op_def), "x86.window", 1, RESIDUAL + 1, infer,
                                .emit = emit,         .macs = macs};

float *make_operand(onncc_builder *b, layer *l, size_t operand)
{
    void *data = NULL;
    onncc_type type = {ONNCC_F32, 1, {(int64_t)fmin(expected_elements(l, operand), 0x1p62)}};
    l->operands[operand] = onncc_build_constant(b, &type, &data);
    return data;
}

layer unit_layer(x86_window_kind kind)
{
    return (layer){kind,
                   {1, 1, 1, 1, 1},
                   {{1, 1, 1, 1, 1}, {1, 1, 1, 1, 1}},
                   .min = -INFINITY,
                   .max = INFINITY};
}
