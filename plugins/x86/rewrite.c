/* Layers that would waste the vectors or the multiplies, rewritten in the core's operators into
 * ones that do not. Three of these add weights that are zero, so they spread an infinity or a NaN a
 * little further than the source would. */
#include <string.h>

#include "target.h"

/* A convolution with one or two spatial axes, as one with two. */
typedef struct {
    value *x, *filters, *biases;
    int64_t groups, count, channels; /* the last two in each group */
    int64_t taps[2], strides[2], dilations[2], before[2], after[2];
    int64_t input[2], output[2];
    int64_t batch;
} conv;

static bool read_conv(const onncc_node *node, conv *c)
{
    const onncc_type *filters = input_type(node, 1);
    const int missing = 4 - filters->rank;
    if (missing < 0 || missing > 1 || !onncc_value_data(onncc_node_input(node, 1)) ||
        !onncc_value_data(onncc_node_input(node, 2)) || !elements_of(onncc_node_input(node, 0)) ||
        !elements_of(result_of(node)) || onncc_node_int(node, "weight_zero", 0))
        return false;
    *c = (conv){onncc_node_input(node, 0),
                onncc_node_input(node, 1),
                onncc_node_input(node, 2),
                onncc_node_int(node, "groups", 1),
                .taps = {1, 1},
                {1, 1},
                {1, 1},
                .input = {1, 1},
                {1, 1},
                result_type(node)->dims[0]};
    c->count = result_type(node)->dims[1] / c->groups;
    c->channels = input_type(node, 0)->dims[1] / c->groups;
    for (int i = missing; i < 2; i++) {
        c->taps[i] = filters->dims[2 + i - missing];
        c->strides[i] = list_item(node, "strides", i - missing);
        c->dilations[i] = list_item(node, "dilations", i - missing);
        c->before[i] = list_item(node, "before", i - missing);
        c->after[i] = list_item(node, "after", i - missing);
        c->input[i] = input_type(node, 0)->dims[2 + i - missing];
        c->output[i] = result_type(node)->dims[2 + i - missing];
    }
    return true;
}

#define PAIR_ATTR(name, items) ONNCC_INTS_ATTR(name, ((onncc_ints){2, items}))

/* Gives `c` new filters, which are zeros for now. NULL if they are too large. */
static char *renew_filters(onncc_builder *b, conv *c)
{
    void *data = NULL;
    c->filters = onncc_build_constant(
        b,
        &(onncc_type){
            dtype_of(c->filters), 4, {c->groups * c->count, c->channels, c->taps[0], c->taps[1]}},
        &data);
    return data;
}

static value *build_conv(onncc_builder *b, const conv *c, int64_t zero)
{
    value *x = onncc_build_reshape(
        b, c->x, ONNCC_INTS(c->batch, c->groups * c->channels, c->input[0], c->input[1]));
    onncc_attrs attrs =
        ONNCC_ATTRS(ONNCC_INT_ATTR("groups", c->groups), PAIR_ATTR("strides", c->strides),
                    PAIR_ATTR("dilations", c->dilations), PAIR_ATTR("before", c->before),
                    PAIR_ATTR("after", c->after), ONNCC_INT_ATTR("zero", zero));
    attrs.count -= zero == 0;
    return onncc_build(b, "conv", ONNCC_VALUES(x, c->filters, c->biases), attrs);
}

/* The biases of each group, `times` over. */
static value *repeat_biases(onncc_builder *b, const conv *c, int64_t times)
{
    value *x = onncc_build_reshape(b, c->biases, ONNCC_INTS(c->groups, 1, c->count));
    return onncc_build_reshape(b, build_broadcast(b, x, ONNCC_INTS(c->groups, times, c->count)),
                               ONNCC_INTS(c->groups * times * c->count));
}

/* Groups with a few filters each are joined until they fill a panel. */
static value *join_groups(onncc_builder *b, const onncc_node *node, conv c)
{
    int64_t joined = X86_PANEL / c.count;
    while (joined > 1 && c.groups % joined)
        joined--;
    if (joined < 2 || (c.count == 1 && c.channels == 1))
        return NULL;
    const conv old = c;
    c.groups /= joined, c.count *= joined, c.channels *= joined;
    char *to = renew_filters(b, &c);
    const size_t bytes =
        onncc_type_bytes(onncc_value_type(old.filters)) / (size_t)(old.groups * old.count);
    for (int64_t f = 0; to && f < c.groups * c.count; f++)
        memcpy(to + (size_t)(f * joined + f / old.count % joined) * bytes,
               (const char *)onncc_value_data(old.filters) + (size_t)f * bytes, bytes);
    return build_conv(b, &c, onncc_node_int(node, "zero", 0));
}

/* With a few filters in all, neighbouring pixels fill the panel: they become more filters of a
 * layer with a wider window and a longer stride. */
static value *join_pixels(onncc_builder *b, conv c)
{
    const conv old = c;
    const int64_t joined = x86_min(X86_PANEL / c.count, c.output[1]);
    c.taps[1] += (joined - 1) * c.strides[1];
    if (c.groups > 1 || c.dilations[1] > 1 || joined < 2 ||
        3 * c.taps[1] > 2 * joined * old.taps[1] || c.taps[1] > 1 << 12)
        return NULL;
    c.count *= joined, c.strides[1] *= joined;
    c.output[1] = x86_divide_up(c.output[1], joined);
    c.after[1] =
        x86_max(0, (c.output[1] - 1) * c.strides[1] + c.taps[1] - c.before[1] - c.input[1]);
    c.biases = repeat_biases(b, &old, joined);
    float *to = (float *)renew_filters(b, &c);
    const float *from = onncc_value_data(old.filters);
    const int64_t rows = old.count * c.channels * c.taps[0];
    for (int64_t i = 0; to && i < joined * rows; i++)
        memcpy(to + i * c.taps[1] + i / rows * old.strides[1], from + i % rows * old.taps[1],
               (size_t)old.taps[1] * sizeof *to);
    value *y = build_channels_last(b, build_stretch(b, build_conv(b, &c, 0), 3, 0, c.output[1]));
    y = onncc_build_reshape(b, y,
                            ONNCC_INTS(c.batch, c.output[0], c.output[1] * joined, old.count));
    return build_channels_first(b, build_stretch(b, y, 2, 0, old.output[1]));
}

/* Output `o * stride + phase - before` of a transposed convolution takes input `o - j` through tap
 * `j * stride + phase`. So each phase is a plain convolution, and their results are interleaved. */
static value *split_phases(onncc_builder *b, conv c)
{
    const conv old = c;
    int64_t skipped[2];
    for (int i = 0; i < 2; i++) {
        const int64_t lead = x86_divide_up(x86_max(0, -old.before[i]), old.strides[i]);
        c.taps[i] = x86_divide_up((old.taps[i] - 1) * old.dilations[i] + 1, old.strides[i]);
        c.strides[i] = c.dilations[i] = 1;
        skipped[i] = old.before[i] + lead * old.strides[i];
        c.before[i] = c.taps[i] - 1 + lead;
        c.after[i] = x86_max(0, x86_divide_up(skipped[i] + old.output[i], old.strides[i]) - lead -
                                    c.input[i]);
        c.output[i] = c.input[i] + lead + c.after[i];
    }
    const double phases = (double)old.strides[0] * (double)old.strides[1];
    if (phases * (double)c.taps[0] * (double)c.taps[1] >
            16 * (double)old.taps[0] * (double)old.taps[1] ||
        (double)c.output[0] * (double)c.output[1] * phases >
            16 * (double)old.output[0] * (double)old.output[1] + 4096)
        return NULL;
    c.count *= (int64_t)phases;
    c.biases = repeat_biases(b, &old, (int64_t)phases);
    float *to = (float *)renew_filters(b, &c);
    const float *from = onncc_value_data(old.filters);
    for (int64_t i = 0; to && i < elements_of(old.filters); i++) {
        const int64_t x = i % old.taps[1] * old.dilations[1];
        const int64_t y = i / old.taps[1] % old.taps[0] * old.dilations[0];
        const int64_t pair = i / old.taps[1] / old.taps[0];
        const int64_t channel = pair / old.count;
        const int64_t phase = y % old.strides[0] * old.strides[1] + x % old.strides[1];
        const int64_t filter =
            channel / c.channels * c.count + phase * old.count + pair % old.count;
        to[((filter * c.channels + channel % c.channels + 1) * c.taps[0] - y / old.strides[0]) *
               c.taps[1] -
           1 - x / old.strides[1]] = from[i];
    }
    value *z = onncc_build_reshape(b, build_channels_last(b, build_conv(b, &c, 0)),
                                   ONNCC_INTS(c.batch, c.output[0], c.output[1], c.groups,
                                              old.strides[0], old.strides[1], old.count));
    z = onncc_build_reshape(b, onncc_build_transpose(b, z, ONNCC_INTS(0, 1, 4, 2, 5, 3, 6)),
                            ONNCC_INTS(c.batch, c.output[0] * old.strides[0],
                                       c.output[1] * old.strides[1], c.groups * old.count));
    for (int i = 0; i < 2; i++)
        z = build_stretch(b, z, 1 + i, skipped[i], old.output[i]);
    return build_channels_first(b, z);
}

static bool is_all(const onncc_node *node, const char *name, int64_t number)
{
    onncc_ints list = onncc_node_ints(node, name);
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i] != number)
            return false;
    return true;
}

static bool is_1x1(const onncc_node *node, conv *c)
{
    return onncc_node_is(node, "conv") && is_claimable(node) && read_conv(node, c) &&
           c->taps[0] * c->taps[1] == 1 && is_all(node, "strides", 1) &&
           is_all(node, "before", 0) && is_all(node, "after", 0);
}

/* 1x1 convolutions of one image with a few filters each, as in the heads of a detector, share a
 * panel. The note on the image is the one that has room. */
static bool join_sibling(onncc_job *job, const onncc_graph *graph, onncc_node *node)
{
    typedef struct {
        const onncc_graph *graph;
        onncc_node *node;
    } sibling;
    conv c;
    conv earlier;
    if (!is_1x1(node, &c) || c.groups > 1 || c.count >= X86_PANEL || c.channels < 2 * X86_PANEL ||
        result_type(node)->rank != 4)
        return false;
    sibling *s = onncc_value_note(job, c.x);
    if (!s || !s->node || s->graph != graph || !read_conv(s->node, &earlier) ||
        earlier.count + c.count > X86_PANEL) {
        s = onncc_alloc(job, 1, sizeof *s);
        *s = (sibling){graph, node};
        onncc_value_set_note(job, c.x, s);
        return false;
    }
    onncc_builder *b = onncc_builder_before(s->node);
    onncc_builder_absorb(b, node);
    const onncc_attrs first_axis = ONNCC_ATTRS(ONNCC_INT_ATTR("axis", 0));
    c.filters = onncc_build(b, "concat", ONNCC_VALUES(earlier.filters, c.filters), first_axis);
    c.biases = onncc_build(b, "concat", ONNCC_VALUES(earlier.biases, c.biases), first_axis);
    value *both = build_conv(b, &c, 0);
    if (!both)
        return false;
    onncc_node_replace(node, build_stretch(b, both, 1, earlier.count, c.count));
    onncc_node_replace(s->node, build_stretch(b, both, 1, 0, earlier.count));
    s->node = onncc_value_producer(both);
    return true;
}

onncc_outcome join_siblings(onncc_job *job, onncc_graph *graph)
{
    bool changed = false;
    ONNCC_EACH_NODE (node, graph)
        changed |= onncc_option_bool(job, "fuse") && join_sibling(job, graph, node);
    return changed ? ONNCC_CHANGED : ONNCC_UNCHANGED;
}

/* An average and a 1x1 convolution commute, and the convolution then has fewer pixels. */
static value *average_first(onncc_builder *b, const onncc_node *pool)
{
    const onncc_node *node = sole_producer(onncc_node_input(pool, 0), "conv");
    conv c;
    if (!is_1x1(node, &c) || result_type(pool)->rank != 4 || !is_all(pool, "before", 0) ||
        !is_all(pool, "after", 0))
        return NULL;
    static const char *const lists[] = {"window", "strides",        "dilations",    "before",
                                        "after",  "counted_before", "counted_after"};
    onncc_attr attrs[COUNT_OF(lists)];
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        attrs[i] = (onncc_attr)ONNCC_INTS_ATTR(lists[i], onncc_node_ints(pool, lists[i]));
    onncc_builder_absorb(b, node);
    c.x = onncc_build(b, "avg_pool", ONNCC_VALUES(c.x), (onncc_attrs){COUNT_OF(lists), attrs});
    memcpy(c.input, result_type(pool)->dims + 2, sizeof c.input);
    return build_conv(b, &c, 0);
}

/* (x - mean) / sqrt(mean((x - mean)^2) + epsilon), as it was exported before LayerNormalization. */
static value *name_standardise(onncc_builder *b, const onncc_node *div)
{
    const value *centred = onncc_node_input(div, 0);
    const onncc_node *sub = onncc_value_producer(centred);
    const onncc_node *mean = onncc_node_is(sub, "sub") ? producer_of(sub, 1) : NULL;
    const onncc_node *add =
        onncc_node_is(producer_of(div, 1), "sqrt") ? producer_of(producer_of(div, 1), 0) : NULL;
    const onncc_node *variance = onncc_node_is(add, "add") ? producer_of(add, 0) : NULL;
    const onncc_node *square =
        onncc_node_is(variance, "reduce_mean") ? producer_of(variance, 0) : NULL;
    double epsilon = 0;
    double exponent = 0;
    if (!onncc_node_is(mean, "reduce_mean") ||
        onncc_node_input(mean, 0) != onncc_node_input(sub, 0) || !square ||
        onncc_node_int(mean, "mask", 0) != onncc_node_int(variance, "mask", 0) ||
        onncc_node_input(square, 0) != centred ||
        !read_scalar(onncc_node_input(add, 1), &epsilon) ||
        !onncc_type_equal(input_type(sub, 0), result_type(div)) ||
        !(onncc_node_is(square, "pow")
              ? read_scalar(onncc_node_input(square, 1), &exponent) && exponent == 2 &&
                    onncc_type_equal(result_type(square), result_type(div))
              : onncc_node_is(square, "mul") && onncc_node_input(square, 1) == centred))
        return NULL;
    return onncc_build(b, "standardise", ONNCC_VALUES(onncc_node_input(sub, 0)),
                       ONNCC_ATTRS(ONNCC_INT_ATTR("mask", onncc_node_int(mean, "mask", 0)),
                                   ONNCC_REAL_ATTR("epsilon", epsilon)));
}

onncc_outcome rewrite_layers(onncc_job *job, onncc_node *node)
{
    (void)job;
    const bool convolves = onncc_node_is(node, "conv");
    conv c;
    value *made = NULL;
    if (onncc_node_is(node, "div") && is_claimable(node))
        return replace(node, name_standardise(onncc_builder_before(node), node));
    if (onncc_node_is(node, "avg_pool") && is_claimable(node))
        return replace(node, average_first(onncc_builder_before(node), node));
    if (!(convolves || onncc_node_is(node, "conv_transpose")) || !read_conv(node, &c))
        return ONNCC_UNCHANGED;
    onncc_builder *b = onncc_builder_before(node);
    if (convolves && (is_claimable(node) || is_byte(input_type(node, 0)->dtype)))
        made = join_groups(b, node, c);
    if (!made && is_claimable(node))
        made = convolves ? join_pixels(b, c) : split_phases(b, c);
    return replace(node, onncc_build_reshape(b, made, shape_of(result_type(node))));
}
