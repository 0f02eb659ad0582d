/* x86.window(image, [weights, bias, zeros, [residual]]): a convolution, a matrix product or a pool.
 *
 * The attributes mirror x86_window. Operands count only by their number of elements, and "shape"
 * gives the result's, so a product needs no reshape on either side. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "target.h"

enum { IMAGE, WEIGHTS, BIAS, ZEROS, RESIDUAL };
/* The items of the attributes "sizes", and "y" and "x". */
enum { BATCH, GROUPS, CHANNELS, FILTERS, WEIGHT_SETS, SIZE_COUNT };
enum { INPUT, OUTPUT, TAPS, STRIDE, DILATION, BEFORE, COUNTED_BEFORE, COUNTED_AFTER, AXIS_COUNT };

static const char *const kind_names[] = {"conv", "depthwise", "max_pool", "avg_pool"};
static const char *const kind_enumerators[] = {"X86_CONV", "X86_DEPTHWISE", "X86_MAX_POOL",
                                               "X86_AVG_POOL"};

typedef struct {
    x86_window_kind kind;
    int64_t sizes[SIZE_COUNT];
    int64_t axes[2][AXIS_COUNT];
    double min, max;
    onncc_type result;
    value *operands[RESIDUAL + 1];
} layer;

static value *build_layer(onncc_builder *b, const layer *l)
{
    size_t count = l->kind >= X86_MAX_POOL ? 1 : l->operands[RESIDUAL] ? RESIDUAL + 1 : RESIDUAL;
    return onncc_build(b, "x86.window", (onncc_values){count, l->operands},
                       ONNCC_ATTRS(ONNCC_TEXT_ATTR("kind", kind_names[l->kind]),
                                   ONNCC_INTS_ATTR("shape", shape_of(&l->result)),
                                   ONNCC_INTS_ATTR("sizes", ((onncc_ints){SIZE_COUNT, l->sizes})),
                                   ONNCC_INTS_ATTR("y", ((onncc_ints){AXIS_COUNT, l->axes[0]})),
                                   ONNCC_INTS_ATTR("x", ((onncc_ints){AXIS_COUNT, l->axes[1]})),
                                   ONNCC_REAL_ATTR("min", l->min), ONNCC_REAL_ATTR("max", l->max)));
}

/* The first `positive` items must be above zero. */
static bool read_list(const onncc_node *node, const char *name, size_t count, size_t positive,
                      int64_t *items)
{
    onncc_ints list = onncc_node_ints(node, name);
    for (size_t i = 0; i < count && list.count == count; i++)
        if ((items[i] = list.items[i]) < (i < positive) || items[i] > (int64_t)1 << 34)
            return false;
    return list.count == count;
}

static bool read_layer(const onncc_node *node, layer *l)
{
    *l = (layer){.min = onncc_node_real(node, "min", -INFINITY),
                 .max = onncc_node_real(node, "max", INFINITY)};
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

/* In double, which is exact up to the limit on a tensor and cannot overflow past it. */
static double area(const layer *l, int item)
{
    return (double)l->axes[0][item] * (double)l->axes[1][item];
}

static double expected_elements(const layer *l, size_t operand)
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
    return valid && elements == expected_elements(&l, RESIDUAL)
               ? NULL
               : "its attributes do not fit its operands";
}

static int64_t macs(const onncc_node *node)
{
    layer l;
    read_layer(node, &l);
    double depth = l.kind == X86_CONV ? (double)l.sizes[CHANNELS] : l.kind == X86_DEPTHWISE;
    return (int64_t)fmin(expected_elements(&l, RESIDUAL) * area(&l, TAPS) * depth, 0x1p62);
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
    for (int i = 0; i < 2; i++) {
        const int64_t *a = l.axes[i];
        onncc_write_line(w,
                         "    .%c = {%" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64
                         ", %" PRId64 ", %" PRId64 ", %" PRId64 "},",
                         "yx"[i], a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
    }
    onncc_write_line(w, "    .weights_per_image = %d, .min = %s, .max = %s};",
                     l.sizes[WEIGHT_SETS] > 1, onncc_write_real(w, (float)l.min),
                     onncc_write_real(w, (float)l.max));
    onncc_write_line(w, "const x86_window_data data = {");
    for (size_t i = 0; i <= RESIDUAL; i++)
        onncc_write_line(w, "    %s,", input_address(w, node, i));
    onncc_write_line(w, "    %s};", result_address(w, node));
    onncc_write_line(w, "x86_run_window(%s, &layer, &data);", onncc_write_state(w));
}

const onncc_op_def window_op = {
    sizeof(onncc_op_def), "x86.window", 1, RESIDUAL + 1, infer, NULL, emit, macs};

/* Packing */

/* The operand's zeroed storage, or NULL if it would be too large. */
static float *make_operand(onncc_builder *b, layer *l, size_t operand)
{
    void *data = NULL;
    onncc_type type = {ONNCC_F32, 1, {(int64_t)fmin(expected_elements(l, operand), 0x1p62)}};
    l->operands[operand] = onncc_build_constant(b, &type, &data);
    return data;
}

/* Where a filter's channel and tap lie in the source. */
typedef struct {
    const float *data;
    int64_t filter, channel, tap;
} weight_source;

static void pack_weights(onncc_builder *b, layer *l, weight_source from)
{
    float *to = make_operand(b, l, WEIGHTS);
    int64_t taps = l->axes[0][TAPS] * l->axes[1][TAPS];
    int64_t filters = l->sizes[FILTERS];
    int64_t width = l->kind == X86_CONV ? X86_PANEL : filters;
    int64_t channels = l->kind == X86_CONV ? l->sizes[CHANNELS] : 1;
    for (int64_t group = 0; to && group < l->sizes[GROUPS]; group++)
        for (int64_t first = 0; first < filters; first += width)
            for (int64_t tap = 0; tap < taps; tap++)
                for (int64_t channel = 0; channel < channels; channel++, to += width)
                    for (int64_t i = 0; i < width && first + i < filters; i++)
                        to[i] = from.data[(group * filters + first + i) * from.filter +
                                          channel * from.channel + tap * from.tap];
}

/* Sets the bias to `old` plus `amounts`, which is one number or one for each filter. Either may be
 * NULL. */
static void pack_bias(onncc_builder *b, layer *l, const float *old, const value *amounts)
{
    float *to = make_operand(b, l, BIAS);
    const float *from = amounts ? onncc_value_data(amounts) : NULL;
    int64_t step = amounts && onncc_type_elements(onncc_value_type(amounts)) > 1;
    int64_t filters = l->sizes[FILTERS];
    int64_t padded = (int64_t)expected_elements(l, BIAS) / l->sizes[GROUPS];
    for (int64_t i = 0; to && i < l->sizes[GROUPS] * filters; i++) {
        int64_t at = i / filters * padded + i % filters;
        to[at] = (old ? old[at] : 0) + (from ? from[i * step] : 0);
    }
}

/* Selection */

static layer unit_layer(x86_window_kind kind)
{
    return (layer){
        kind, {1, 1, 1, 1, 1}, {{1, 1, 1, 1, 1}, {1, 1, 1, 1, 1}}, -INFINITY, INFINITY, {0}, {0}};
}

static int64_t item_of(const onncc_node *node, const char *name, int index)
{
    onncc_ints list = onncc_node_ints(node, name);
    return (size_t)index < list.count ? list.items[index] : 0;
}

/* One spatial axis becomes a single row. */
static void read_geometry(const onncc_node *node, layer *l)
{
    const onncc_type *input = input_type(node, 0);
    const onncc_type *output = result_type(node);
    l->result = *output;
    l->result.dims[output->rank - 1] = output->dims[1];
    l->sizes[BATCH] = input->dims[0];
    l->sizes[CHANNELS] = l->sizes[FILTERS] = input->dims[1];
    for (int i = 0; i < input->rank - 2; i++) {
        const int64_t axis[AXIS_COUNT] = {input->dims[2 + i],
                                          output->dims[2 + i],
                                          l->kind < X86_MAX_POOL ? input_type(node, 1)->dims[2 + i]
                                                                 : item_of(node, "window", i),
                                          item_of(node, "strides", i),
                                          item_of(node, "dilations", i),
                                          item_of(node, "before", i),
                                          item_of(node, "counted_before", i),
                                          item_of(node, "counted_after", i)};
        memcpy(l->axes[i + (input->rank == 3)], axis, sizeof axis);
        l->result.dims[1 + i] = output->dims[2 + i];
    }
}

static void take_filters(onncc_builder *b, const onncc_node *conv, layer *l)
{
    const onncc_type *filters = input_type(conv, 1);
    int64_t groups = onncc_node_int(conv, "groups", 1);
    int64_t taps = product(filters, 2, filters->rank);
    if (groups > 1 && groups == l->sizes[CHANNELS] && groups == filters->dims[0]) {
        l->kind = X86_DEPTHWISE;
    } else {
        l->sizes[GROUPS] = groups;
        l->sizes[CHANNELS] = filters->dims[1];
        l->sizes[FILTERS] = filters->dims[0] / groups;
    }
    pack_weights(b, l,
                 (weight_source){onncc_value_data(onncc_node_input(conv, 1)),
                                 filters->dims[1] * taps, taps, 1});
    pack_bias(b, l, NULL, onncc_node_input(conv, 2));
    make_operand(b, l, ZEROS);
}

onncc_outcome claim_windows(onncc_job *job, onncc_node *node)
{
    (void)job;
    bool convolves = onncc_node_is(node, "conv") && onncc_value_data(onncc_node_input(node, 1)) &&
                     onncc_value_data(onncc_node_input(node, 2));
    bool maximises = onncc_node_is(node, "max_pool");
    if (!(convolves || maximises || onncc_node_is(node, "avg_pool")) || !is_claimable(node) ||
        input_type(node, 0)->rank > 4)
        return ONNCC_UNCHANGED;
    onncc_builder *b = onncc_builder_before(node);
    layer l = unit_layer(convolves ? X86_CONV : maximises ? X86_MAX_POOL : X86_AVG_POOL);
    read_geometry(node, &l);
    if (convolves)
        take_filters(b, node, &l);
    bool flat = l.result.rank == 3;
    l.operands[IMAGE] = onncc_build_transpose(b, onncc_node_input(node, 0),
                                              flat ? ONNCC_INTS(0, 2, 1) : ONNCC_INTS(0, 2, 3, 1));
    return replace(node,
                   onncc_build_transpose(b, build_layer(b, &l),
                                         flat ? ONNCC_INTS(0, 2, 1) : ONNCC_INTS(0, 3, 1, 2)));
}

/* The operand with the batch axes of the result. */
static value *spread_over_batch(onncc_builder *b, const onncc_node *matmul, size_t operand)
{
    onncc_type type = *result_type(matmul);
    const onncc_type *own = input_type(matmul, operand);
    type.dims[type.rank - 2] = own->dims[own->rank - 2];
    type.dims[type.rank - 1] = own->dims[own->rank - 1];
    if (onncc_type_elements(&type) == onncc_type_elements(own))
        return onncc_node_input(matmul, operand);
    return onncc_build(b, "broadcast", ONNCC_VALUES(onncc_node_input(matmul, operand)),
                       ONNCC_ATTRS(ONNCC_INTS_ATTR("shape", shape_of(&type))));
}

static value *multiply(onncc_builder *b, const onncc_node *matmul)
{
    value *right = onncc_node_input(matmul, 1);
    const onncc_type *type = onncc_value_type(right);
    layer l = unit_layer(X86_CONV);
    l.result = *result_type(matmul);
    l.sizes[CHANNELS] = type->dims[type->rank - 2];
    l.sizes[FILTERS] = type->dims[type->rank - 1];
    l.sizes[BATCH] = product(&l.result, 0, l.result.rank - 2);
    l.axes[1][INPUT] = l.axes[1][OUTPUT] = l.result.dims[l.result.rank - 2];
    bool shared = product(type, 0, type->rank - 2) == 1;
    l.sizes[WEIGHT_SETS] = shared ? 1 : l.sizes[BATCH];
    l.operands[IMAGE] = spread_over_batch(b, matmul, 0);
    if (shared && onncc_value_data(right))
        pack_weights(b, &l, (weight_source){onncc_value_data(right), 1, l.sizes[FILTERS], 0});
    else
        l.operands[WEIGHTS] = pack_at_run_time(b, shared ? right : spread_over_batch(b, matmul, 1));
    pack_bias(b, &l, NULL, NULL);
    make_operand(b, &l, ZEROS);
    return build_layer(b, &l);
}

/* A mean over the axes between the first and the last is a pool. A long one would lose precision.
 */
static value *average(onncc_builder *b, const onncc_node *mean)
{
    const onncc_type *type = input_type(mean, 0);
    int64_t taps = product(type, 1, type->rank - 1);
    if (type->rank < 3 || onncc_node_int(mean, "mask", 0) != ((int64_t)1 << (type->rank - 1)) - 2 ||
        taps > 1 << 14)
        return NULL;
    layer l = unit_layer(X86_AVG_POOL);
    l.result = *result_type(mean);
    l.sizes[BATCH] = type->dims[0];
    l.sizes[CHANNELS] = l.sizes[FILTERS] = type->dims[type->rank - 1];
    l.axes[1][INPUT] = l.axes[1][TAPS] = taps;
    l.operands[IMAGE] = onncc_node_input(mean, 0);
    return build_layer(b, &l);
}

onncc_outcome claim_products(onncc_job *job, onncc_node *node)
{
    (void)job;
    bool multiplies = onncc_node_is(node, "matmul");
    if (!(multiplies || onncc_node_is(node, "reduce_mean")) || !is_claimable(node))
        return ONNCC_UNCHANGED;
    return replace(node, (multiplies ? multiply : average)(onncc_builder_before(node), node));
}

/* Fusion */

static bool is_bias_for(const value *x, const layer *l)
{
    const onncc_type *type = onncc_value_type(x);
    int64_t count = onncc_type_elements(type);
    return onncc_value_data(x) && (count == 1 || (count == type->dims[type->rank - 1] &&
                                                  count == l->sizes[GROUPS] * l->sizes[FILTERS] &&
                                                  count == l->result.dims[l->result.rank - 1]));
}

/* The runtime adds the bias, then the residual, and then clamps. */
static bool absorb(onncc_builder *b, layer *l, const onncc_node *node, value *other)
{
    if (l->min != -INFINITY || l->max != INFINITY)
        return false;
    if (onncc_node_is(node, "clamp")) {
        l->min = onncc_node_real(node, "min", -INFINITY);
        l->max = onncc_node_real(node, "max", INFINITY);
        return !isnan(l->min) && !isnan(l->max);
    }
    if (l->kind >= X86_MAX_POOL || l->operands[RESIDUAL] || !onncc_value_data(l->operands[BIAS]))
        return false;
    if (is_bias_for(other, l)) {
        pack_bias(b, l, onncc_value_data(l->operands[BIAS]), other);
        return true;
    }
    l->operands[RESIDUAL] = other;
    return onncc_type_elements(onncc_value_type(other)) == onncc_type_elements(&l->result);
}

onncc_outcome fuse_into_windows(onncc_job *job, onncc_node *node)
{
    if (!onncc_option_bool(job, "fuse") ||
        !(onncc_node_is(node, "add") || onncc_node_is(node, "clamp")))
        return ONNCC_UNCHANGED;
    for (size_t side = 0; side < onncc_node_input_count(node); side++) {
        const value *x = onncc_node_input(node, side);
        onncc_node *producer = onncc_value_producer(x);
        layer l;
        if (!onncc_node_is(producer, "x86.window") || onncc_value_only_user(x) != node ||
            !onncc_type_equal(onncc_value_type(x), result_type(node)) || !read_layer(producer, &l))
            continue;
        onncc_builder *b = onncc_builder_before(node);
        if (!absorb(b, &l, node, onncc_node_input(node, 1 - side)))
            continue;
        onncc_builder_absorb(b, producer);
        onncc_node_replace(node, build_layer(b, &l));
        onncc_node_drop(producer);
        return ONNCC_CHANGED;
    }
    return ONNCC_UNCHANGED;
}
