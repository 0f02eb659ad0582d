/* Putting x86.window in place of convolutions, pools and products with constant weights, and
 * packing those weights. An integer layer gives its 32-bit sums, until a rescaling is fused into
 * it. */
#include <math.h>
#include <string.h>

#include "window.h"

/* Packing */

typedef struct {
    const value *weights;
    ptrdiff_t filter, channel, tap; /* their strides */
    int64_t zero;
} weight_source;

static int64_t integer_weight(const weight_source *from, ptrdiff_t at)
{
    const void *data = onncc_value_data(from->weights);
    return (dtype_of(from->weights) == ONNCC_I8 ? ((const int8_t *)data)[at]
                                                : ((const uint8_t *)data)[at]) -
           from->zero;
}

static bool has_usable_weights(const weight_source *from)
{
    if (!onncc_value_data(from->weights) || !is_byte(dtype_of(from->weights)))
        return onncc_value_data(from->weights) && dtype_of(from->weights) == ONNCC_F32;
    const bool are_plain = dtype_of(from->weights) == ONNCC_I8 && from->zero == 0;
    for (int64_t i = 0, count = are_plain ? 0 : elements_of(from->weights); i < count; i++)
        if (from->zero > 256 || from->zero < -256 ||
            integer_weight(from, i) != (int8_t)integer_weight(from, i))
            return false;
    return true;
}

/* A panel of filters at a time, so that both sides are touched a cache line at a time. */
static void pack_floats(const x86_window *s, const weight_source *from, float *to)
{
    const float *data = onncc_value_data(from->weights);
    const ptrdiff_t channels = s->method == X86_DIRECT ? s->channels : 1;
    for (ptrdiff_t first = 0, count; first < all_filters(s); first += count) {
        count = x86_min(X86_PANEL, s->filters - first % s->filters);
        float *line = to + weight_index(s, X86_WORD, first, 0);
        const ptrdiff_t pitch = weight_index(s, X86_WORD, first, 1) - (line - to);
        for (ptrdiff_t tap = 0; tap < s->y.taps * s->x.taps; tap++)
            for (ptrdiff_t channel = 0; channel < channels; channel++, line += pitch)
                for (ptrdiff_t i = 0; i < count; i++)
                    line[i] = data[(first + i) * from->filter + channel * from->channel +
                                   tap * from->tap];
    }
}

/* The direct method multiplies bytes as they are, so the biases take out the zero point. A
 * depthwise weight has the low half of a word. */
static void pack_bytes(const x86_window *s, const weight_source *from, int8_t *to, uint32_t *biases)
{
    const bool is_direct = s->method == X86_DIRECT;
    for (ptrdiff_t filter = 0; filter < all_filters(s); filter++) {
        const ptrdiff_t first = weight_index(s, 1, filter, 0);
        const ptrdiff_t pitch = weight_index(s, 1, filter, 1) - first;
        for (ptrdiff_t tap = 0; tap < s->y.taps * s->x.taps; tap++) {
            ptrdiff_t depth =
                tap / s->x.taps * x86_row_steps(s, 1) * X86_WORD + tap % s->x.taps * s->channels;
            for (ptrdiff_t channel = 0; is_direct && channel < s->channels; channel++, depth++) {
                int64_t weight = integer_weight(
                    from, filter * from->filter + channel * from->channel + tap * from->tap);
                to[(first + depth / X86_WORD * pitch) * X86_WORD + depth % X86_WORD] =
                    (int8_t)weight;
                biases[filter] -= (uint32_t)(weight * s->prologue.zero);
            }
            if (!is_direct)
                ((int16_t *)to)[2 * (first + tap * pitch)] =
                    (int16_t)integer_weight(from, filter * from->filter + tap * from->tap);
        }
    }
}

/* Selection */

static bool takes_input(const onncc_node *node)
{
    const onncc_dtype from = input_type(node, 0)->dtype;
    const int64_t zero = onncc_node_int(node, "zero", 0);
    const int64_t least = from == ONNCC_I8 ? INT8_MIN : 0;
    return elements_of(onncc_node_input(node, 0)) && elements_of(result_of(node)) &&
           (is_byte(from)
                ? zero >= least && zero <= least + UINT8_MAX &&
                      (result_type(node)->dtype == ONNCC_I32 || onncc_node_is(node, "max_pool"))
                : from == ONNCC_F32);
}

/* One pixel of one channel. */
static layer start_layer(const onncc_node *node, x86_method method)
{
    const int32_t flip = input_type(node, 0)->dtype == ONNCC_I8 ? 128 : 0;
    layer l = {onncc_node_job(node),
               {{method, 1, 1, 1, 1, {1, 1, 1, 1, 1}, {1, 1, 1, 1, 1}}},
               1,
               .operands = {onncc_node_input(node, 0)},
               .result = *result_type(node)};
    l.stages->prologue =
        (x86_prologue){.flip = flip, .zero = (int32_t)onncc_node_int(node, "zero", 0) + flip};
    l.stages->finish.cell = cell_of(l.result.dtype);
    return l;
}

/* Sets what follows from the sizes. False if one window is too large for scratch. */
static bool complete(layer *l)
{
    x86_window *s = l->stages;
    s->input_pitch = all_channels(s);
    s->output_pitch = all_filters(s);
    const double depth = s->method == X86_DIRECT ? (double)s->channels : s->method == X86_DEPTHWISE;
    const double window = (double)s->y.taps * (double)s->x.taps;
    l->macs = (int64_t)fmin((double)onncc_type_elements(&l->result) * window * depth, 0x1p62);
    return window * fmax(depth, 1) <= X86_MAX_SCRATCH / 2.0 / X86_WORD &&
           (double)s->y.output * (double)s->y.stride + (double)s->x.output * (double)s->x.stride <
               0x1p38 &&
           (double)s->y.taps * (double)s->y.dilation + (double)s->x.taps * (double)s->x.dilation <
               0x1p38;
}

static void take_weights(onncc_builder *b, layer *l, const weight_source *from, const value *biases)
{
    const x86_window *s = l->stages;
    void *tables = renew_tables(b, l, 1);
    void *words = NULL;
    if (from)
        l->operands[WEIGHTS] = build_vector(b, input_cell(l) == 1 ? ONNCC_I32 : ONNCC_F32,
                                            weight_words(s, input_cell(l)), &words);
    if (tables && biases)
        memcpy(tables, onncc_value_data(biases), (size_t)all_filters(s) * X86_WORD);
    if (tables && words && input_cell(l) == 1)
        pack_bytes(s, from, words, tables);
    else if (words && input_cell(l) > 1)
        pack_floats(s, from, words);
}

/* One spatial axis becomes a single row. */
static void read_geometry(const onncc_node *node, layer *l)
{
    x86_window *s = l->stages;
    const onncc_type *input = input_type(node, 0);
    l->result = channels_last_type(result_type(node));
    s->batch = input->dims[0];
    s->channels = s->filters = input->dims[1];
    for (int i = 0; i < input->rank - 2; i++) {
        const window_axis a = window_axis_of(node, i);
        *(i == input->rank - 3 ? &s->x : &s->y) =
            (x86_axis){a.input,    a.output, a.taps,           a.stride,
                       a.dilation, a.before, a.counted_before, a.counted_after};
    }
}

static weight_source read_filters(const onncc_node *conv, x86_window *s)
{
    const onncc_type *filters = input_type(conv, 1);
    const int64_t groups = onncc_node_int(conv, "groups", 1);
    const int64_t taps = elements_between(filters, 2, filters->rank);
    if (groups > 1 && groups == s->channels && groups == filters->dims[0]) {
        s->method = X86_DEPTHWISE;
    } else {
        s->groups = groups;
        s->channels = filters->dims[1];
        s->filters = filters->dims[0] / groups;
    }
    return (weight_source){onncc_node_input(conv, 1), filters->dims[1] * taps, taps, 1,
                           onncc_node_int(conv, "weight_zero", 0)};
}

onncc_outcome claim_windows(onncc_job *job, onncc_node *node)
{
    (void)job;
    static const char *const ops[] = {[X86_DIRECT] = "conv",
                                      [X86_MAX_POOL] = "max_pool",
                                      [X86_SUM_POOL] = "sum_pool",
                                      [X86_AVG_POOL] = "avg_pool"};
    size_t method = 0;
    while (method < COUNT_OF(ops) && !(ops[method] && onncc_node_is(node, ops[method])))
        method++;
    if (method == COUNT_OF(ops) || !takes_input(node) || input_type(node, 0)->rank > 4 ||
        onncc_node_int(node, "channels_last", 0) ||
        (method == X86_AVG_POOL && result_type(node)->dtype != ONNCC_F32))
        return ONNCC_UNCHANGED;
    layer l = start_layer(node, (x86_method)method);
    read_geometry(node, &l);
    const bool convolves = method == X86_DIRECT;
    const weight_source from = convolves ? read_filters(node, l.stages) : (weight_source){0};
    if (!complete(&l) ||
        (convolves && (!has_usable_weights(&from) || !onncc_value_data(onncc_node_input(node, 2)))))
        return ONNCC_UNCHANGED;
    onncc_builder *b = onncc_builder_before(node);
    take_weights(b, &l, convolves ? &from : NULL, onncc_node_input(node, 2));
    l.operands[IMAGE] = build_channels_last(b, l.operands[IMAGE]);
    return replace(node, build_channels_first(b, build_layer(b, &l)));
}

/* Where each row is a whole image that was flattened with its channels first, the layer becomes a
 * convolution with a window of that size, and the image keeps its layout. */
static void take_flattened_image(layer *l, weight_source *from)
{
    x86_window *s = l->stages;
    const onncc_node *reshape = onncc_value_producer(l->operands[IMAGE]);
    const onncc_node *transpose =
        onncc_node_is(reshape, "reshape") ? producer_of(reshape, 0) : NULL;
    if (!onncc_node_is(transpose, "transpose") || input_type(transpose, 0)->rank != 4 ||
        input_type(transpose, 0)->dims[0] != s->x.input ||
        memcmp(onncc_node_ints(transpose, "order").items, (int64_t[]){0, 3, 1, 2},
               4 * sizeof(int64_t)) != 0)
        return;
    l->operands[IMAGE] = onncc_node_input(transpose, 0);
    s->channels = last_dim(input_type(transpose, 0));
    s->x.taps = s->x.stride = elements_between(input_type(transpose, 0), 1, 3);
    s->x.input *= s->x.taps;
    from->tap = from->channel;
    from->channel *= s->x.taps;
}

onncc_outcome claim_dense_layers(onncc_job *job, onncc_node *node)
{
    (void)job;
    if (!onncc_node_is(node, "matmul") || !takes_input(node))
        return ONNCC_UNCHANGED;
    const onncc_type *type = input_type(node, 1);
    weight_source from = {onncc_node_input(node, 1), 1, last_dim(type), 0,
                          onncc_node_int(node, "weight_zero", 0)};
    if (elements_between(type, 0, type->rank - 2) != 1 || !has_usable_weights(&from))
        return ONNCC_UNCHANGED;
    layer l = start_layer(node, X86_DIRECT);
    l.stages->channels = type->dims[type->rank - 2];
    l.stages->filters = last_dim(type);
    l.stages->x.input = l.stages->x.output = elements_between(&l.result, 0, l.result.rank - 1);
    take_flattened_image(&l, &from);
    if (!complete(&l))
        return ONNCC_UNCHANGED;
    onncc_builder *b = onncc_builder_before(node);
    take_weights(b, &l, &from, NULL);
    return replace(node, build_layer(b, &l));
}
