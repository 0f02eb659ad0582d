/* Patterns know whole and depthwise convolutions. Any other grouping becomes whole ones side by
 * side. Narrow groups share one, with zeros for the channels that a filter does not read. */
#include <string.h>

#include "mapping/passes.h"
#include "mapping/work.h"
#include "passes/passes.h"
#include "passes/recipe.h"
#include "quant/layer.h"
#include "support/text.h"

/* Fewer channels than this would leave most of any multiplier array idle. */
enum { SHARED_CHANNELS = 32 };

typedef struct {
    int64_t first, count;      /* of groups */
    int64_t filters, channels; /* in each */
} group_run;

static value *block_diagonal(onncc_job *job, const value *weights, group_run run)
{
    onncc_type type = weights->type;
    size_t depth = (size_t)type_product(&type, 1, type.rank);
    type.dims[0] = run.count * run.filters;
    type.dims[1] = run.count * run.channels;
    value *whole = constant_zeros(job, &type);
    const char *from =
        (const char *)weights->constant->data + (size_t)(run.first * run.filters) * depth;
    for (int64_t f = 0; f < type.dims[0]; f++)
        memcpy((char *)whole->constant->data + (size_t)(f * run.count + f / run.filters) * depth,
               from + (size_t)f * depth, depth);
    return whole;
}

/* `constant` has a number for each filter, or one for all. */
static value *own_filters(builder *b, value *constant, group_run run)
{
    for (int axis = 0; axis < constant->type.rank; axis++)
        if (constant->type.dims[axis] > 1)
            return slice_axis(b, constant, axis, run.first * run.filters, run.count * run.filters,
                              1);
    return constant;
}

static value *build_part(builder *b, const integer_layer *layer, group_run run)
{
    const onncc_node *conv = layer->product;
    onncc_node recipe = recipe_without(conv, "groups");
    recipe_add_int(b->job, &recipe, "groups", 1);
    value *x = slice_axis(b, conv->inputs[0].value, 1, run.first * run.channels,
                          run.count * run.channels, 1);
    value *sums = rebuild(b, &recipe,
                          ONNCC_VALUES(x, block_diagonal(b->job, conv->inputs[1].value, run),
                                       own_filters(b, conv->inputs[2].value, run)));
    if (layer->last == conv)
        return sums;
    value *inputs[RQ_SHIFT + 1] = {sums};
    for (size_t i = RQ_MULTIPLIER; i <= RQ_SHIFT; i++)
        inputs[i] = own_filters(b, layer->last->inputs[i].value, run);
    return rebuild(b, layer->last, (onncc_values){COUNT_OF(inputs), inputs});
}

value *without_groups(builder *b, const integer_layer *layer)
{
    int64_t groups = onncc_node_int(layer->product, "groups", 1);
    return build_part(
        b, layer,
        (group_run){0, groups, layer->filters / groups, input_type(layer->product, 1)->dims[1]});
}

static onncc_outcome ungroup(onncc_job *job, onncc_node *node)
{
    integer_layer layer;
    int64_t groups = onncc_node_is(node, "conv") ? onncc_node_int(node, "groups", 1) : 1;
    if (groups == 1 || node->graph->parent || !dtype_is_byte(input_type(node, 0)->dtype) ||
        !read_integer_layer(node, &layer))
        return ONNCC_UNCHANGED;
    group_run run = {.filters = layer.filters / groups, .channels = input_type(node, 1)->dims[1]};
    if (run.filters == 1 && run.channels == 1)
        return ONNCC_UNCHANGED;
    builder *b = onncc_builder_before(layer.last);
    onncc_builder_absorb(b, node);
    int64_t together = (SHARED_CHANNELS + run.channels - 1) / run.channels;
    value_list parts = {0};
    for (; run.first < groups; run.first += run.count) {
        run.count = groups - run.first < together ? groups - run.first : together;
        PUSH(job, &parts, build_part(b, &layer, run));
    }
    onncc_node_replace(layer.last, concat(b, (onncc_values){parts.count, parts.items}, 1));
    return ONNCC_CHANGED;
}

const onncc_pass ungroup_pass = PASS("ungroup", .on_compute = ungroup);
