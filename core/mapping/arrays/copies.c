/* An array clamps only at the ends of its range. So a result whose clamp is the model's must fill
 * that range, and cannot also have the zero or the unit that its reader needs. A layer that only
 * copies then stands between the two, and stores the tensor in the second way. */
#include <math.h>

#include "eval/builder.h"
#include "mapping/arrays/arrays.h"
#include "mapping/arrays/codings.h"
#include "mapping/passes.h"
#include "passes/passes.h"

/* Up to this many channels of a matrix are copied by a product with the identity. */
enum { MAX_IDENTITY = 512 };
/* Terms whose ranges are as near as this both fill their bytes. */
#define SAME_SPAN 0.99

/* Neighbours */

static void add_readers(const value *x, use_list *found)
{
    for (const use *edge = x->first_use; edge; edge = edge->next) {
        if (edge->user->op->traits & ALIAS)
            add_readers(edge->user->outputs[0], found);
        else
            PUSH(x->graph->job, found, edge);
    }
}

use_list readers_of(const value *x)
{
    use_list found = {0};
    add_readers(x, &found);
    return found;
}

bool comes_from_array(const value *x)
{
    const onncc_node *maker = value_storage(x)->producer;
    return is_sum(maker) ? !maker->assignment
                         : onncc_node_is(maker, "requantise") &&
                               is_conv_or_matmul(maker->inputs[RQ_X].value->producer);
}

bool has_array_reader(const value *x)
{
    use_list readers = readers_of(x);
    for (size_t i = 0; i < readers.count; i++) {
        const onncc_node *user = readers.items[i]->user;
        if (!user->assignment &&
            (is_conv_or_matmul(user) || is_sum(user) || onncc_node_is(user, "sum_pool")))
            return true;
    }
    return false;
}

bool is_rows(const value *x)
{
    while (is_sum(x->producer))
        x = x->producer->inputs[comes_from_array(x->producer->inputs[RQ_X].value) ? RQ_X : RQ_Y]
                .value;
    return onncc_node_is(x->producer, "requantise") &&
           onncc_node_is(x->producer->inputs[RQ_X].value->producer, "matmul");
}

/* Sums */

double term_span(const onncc_node *sum, int side)
{
    interval range = stored_range(sum->inputs[side ? RQ_Y : RQ_X].value);
    return fabs(term_scale(sum, side)) * fmax(range.high - range.low, 1);
}

bool is_plain_sum(const onncc_node *sum)
{
    k_requantise_params p = narrowing_of(sum).params;
    double scale = term_scale(sum, 0);
    return input_type(sum, RQ_X)->dtype == ONNCC_I8 && input_type(sum, RQ_Y)->dtype == ONNCC_I8 &&
           scale == term_scale(sum, 1) && scale > 0 && scale <= 1 && scale >= 0x1p-8 &&
           is_power_of_two(scale) && constant_int(sum->inputs[RQ_OFFSET].value, 0) == 0 &&
           (p.rounding == K_DOWN || scale == 1) && p.zero == 0 && p.min == INT8_MIN &&
           p.max == INT8_MAX;
}

void offer_sum(onncc_node *sum)
{
    const onncc_platform *platform = onncc_node_job(sum)->platform;
    found_layer found;
    const char *wrong = find_layer(sum, &found);
    int rank = output_type(sum)->rank;
    if (!array_for(platform, ONNCC_DEPTHWISE) || !array_for(platform, ONNCC_RESCALE))
        wrong = NO_PATTERN;
    if (!wrong && (rank < 2 || rank > 4 || !dtype_is_byte(output_type(sum)->dtype) ||
                   term_scale(sum, 0) * term_scale(sum, 1) == 0))
        wrong = "arrays add two tensors of bytes with two to four axes, and give bytes";
    if (!wrong && !comes_from_array(found.inputs[0]) && !comes_from_array(found.inputs[1]))
        wrong = "the host has both its terms";
    if (wrong)
        stay_on_host(sum, wrong);
}

/* Copies */

static value *times_identity(builder *b, value *x)
{
    int64_t channels = x->type.dims[x->type.rank - 1];
    value *identity = constant_zeros(b->job, &(onncc_type){ONNCC_I8, 2, {channels, channels}});
    for (int64_t i = 0; i < channels; i++)
        constant_set_int(identity, i * channels + i, 1);
    return onncc_build(
        b, "matmul", ONNCC_VALUES(x, identity),
        ONNCC_ATTRS(ONNCC_INT_ATTR("zero", (int64_t)stored_zero(x)), ONNCC_TEXT_ATTR("to", "i32")));
}

/* It has the same layout as the layer before it. `is_bounded` says that `x` is clamped already. */
static value *copied(builder *b, value *x, bool is_bounded)
{
    if (!x)
        return NULL;
    int rank = x->type.rank;
    value *sums =
        is_rows(x) && x->type.dims[rank - 1] <= MAX_IDENTITY
            ? times_identity(b, x)
            : widened(b,
                      rank < 2 || rank > 4 ? RESHAPE(b, x, 1, 1, onncc_type_elements(&x->type)) : x,
                      stored_zero(x));
    return reshape_like(b, stored_like(b, sums, (k_rescale){0, 1, 0}, x, is_bounded), &x->type);
}

static void copy_input(onncc_node *node, size_t index)
{
    value *copy = copied(onncc_builder_before(node), node->inputs[index].value, true);
    if (copy)
        node_set_input(node, index, copy);
}

static void prepare_terms(onncc_node *sum)
{
    for (int side = 0; side < 2; side++) {
        const value *x = sum->inputs[side ? RQ_Y : RQ_X].value;
        if (comes_from_array(x) &&
            (x->use_count > 1 || value_storage(x) != x || is_sum(x->producer) ||
             (!is_bounded(x) && term_span(sum, side) < SAME_SPAN * term_span(sum, !side))))
            copy_input(sum, side ? RQ_Y : RQ_X);
    }
}

static bool pads_with_another_zero(onncc_node *conv)
{
    found_layer found;
    const value *x = conv->inputs[0].value;
    return !find_array_layer(conv, &found) && reads_padding(&found.layer) && comes_from_array(x) &&
           !can_align(x, (double)onncc_node_int(conv, "zero", 0));
}

static void add_copies_around(onncc_node *node)
{
    if (onncc_node_is(node, "conv") && pads_with_another_zero(node))
        copy_input(node, 0);
    if (!onncc_node_is(node, "requantise") || !comes_from_array(node->outputs[0]) ||
        !dtype_is_byte(output_type(node)->dtype))
        return;
    bool is_rescaled_sum = is_sum(node) && !is_plain_sum(node);
    if (is_rescaled_sum)
        prepare_terms(node);
    /* The array does not clamp these at all. The host does, as it reads them. */
    if ((is_rescaled_sum || is_coarse(node->outputs[0])) && has_array_reader(node->outputs[0])) {
        builder *b = onncc_builder_before(node);
        onncc_node_replace(node, copied(b, rebuild(b, node, node_inputs(node)), false));
    }
}

static onncc_outcome add_copies(onncc_job *job)
{
    if (!mark_faint_tensors(job))
        return ONNCC_FAILED;
    ONNCC_EACH_NODE (node, job->module->graph)
        if (array_for(job->platform, ONNCC_DEPTHWISE))
            add_copies_around(node);
    return ONNCC_CHANGED;
}

const onncc_pass add_copies_pass = PASS("add-copies", .on_module = add_copies);
