/* An array multiplies, and adds two tensors as they are. So an average becomes a depthwise
 * convolution, after halving the map until its window is small enough. A rescaling becomes one with
 * a single tap, and a sum gets one wherever it cannot choose how a tensor is stored. */
#include <math.h>

#include "eval/builder.h"
#include "mapping/arrays/arrays.h"
#include "mapping/arrays/codings.h"
#include "mapping/passes.h"
#include "passes/passes.h"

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

static const onncc_array *array_for(const onncc_platform *platform, onncc_layer_kind kind)
{
    for (size_t i = 0; i < platform->offers.count; i++)
        if (platform->offers.items[i].pattern->kind == kind)
            return platform->offers.items[i].pattern->array;
    return NULL;
}

/* Of (x - zero), over windows along the rows and the columns. `x` has a rank from 2 to 4. */
static value *window_sums(builder *b, value *x, double zero, const onncc_axis *axes)
{
    onncc_type type = x->type;
    size_t count = type.rank == 4 ? 2 : 1;
    int64_t lists[4][2];
    for (size_t i = 0; i < count; i++) {
        onncc_axis a = axes[i];
        lists[0][i] = a.stride;
        lists[1][i] = a.dilation;
        lists[2][i] = a.before;
        lists[3][i] = (int64_t)fmax(onncc_axis_after(a), 0);
    }
    onncc_type filters = {ONNCC_I8, 2 + (int)count, {type.dims[1], 1, axes[0].taps, axes[1].taps}};
    return onncc_build(
        b, "conv",
        ONNCC_VALUES(type.rank == 2 ? insert_axis(b, x, 2) : x, filled(b, &filters, 1),
                     filled(b, &(onncc_type){ONNCC_I32, 1, {type.dims[1]}}, 0)),
        ONNCC_ATTRS(ONNCC_INT_ATTR("groups", type.dims[1]), ONNCC_INT_ATTR("zero", (int64_t)zero),
                    ONNCC_INTS_ATTR("strides", ((onncc_ints){count, lists[0]})),
                    ONNCC_INTS_ATTR("dilations", ((onncc_ints){count, lists[1]})),
                    ONNCC_INTS_ATTR("before", ((onncc_ints){count, lists[2]})),
                    ONNCC_INTS_ATTR("after", ((onncc_ints){count, lists[3]}))));
}

static value *scaled(builder *b, value *sums, k_rescale r, narrowing how)
{
    return build_requantise(b,
                            ONNCC_VALUES(sums, scalar(b, ONNCC_I32, r.multiplier),
                                         scalar_int(b, r.offset), scalar(b, ONNCC_U8, r.shift)),
                            how);
}

/* The sums over 2^shift, stored as `x` is. */
static value *averaged(builder *b, value *x, const onncc_axis *axes, int shift)
{
    interval range = stored_range(x);
    double zero = stored_zero(x);
    return scaled(b, window_sums(b, x, zero, axes), (k_rescale){0, 1, shift},
                  (narrowing){x->type.dtype,
                              {K_HALF_UP, (int64_t)zero, (int64_t)range.low, (int64_t)range.high}});
}

static const onncc_axis single_taps[] = {{1, 1, 1, 1, 1, 0}, {1, 1, 1, 1, 1, 0}};

static value *copied(builder *b, value *x)
{
    return reshape_like(b, averaged(b, x, single_taps, 0), &x->type);
}

/* Pools */

static bool is_whole_axis(onncc_axis a)
{
    return a.output == 1 && a.taps == a.input;
}

static bool is_halvable(onncc_axis a)
{
    return a.dilation == 1 && a.before == 0 && onncc_axis_after(a) <= 0 &&
           (is_whole_axis(a) || (a.taps % 2 == 0 && (a.output == 1 || a.stride % 2 == 0)));
}

static bool is_too_large(const onncc_array *array, onncc_axis a)
{
    return (a.taps | array->odd_taps) > array->max_taps ||
           (a.output > 1 && a.stride > array->max_stride);
}

/* Returns the window that sums pairs, and leaves what is then left to do. An odd length is padded
 * at its start, where no spare column needs clearing. */
static onncc_axis halve(onncc_axis *a)
{
    if (a->input == 1)
        return *a;
    int32_t before = is_whole_axis(*a) ? a->input % 2 : 0;
    onncc_axis pairs = {a->input, (a->input + before) / 2, 2, 2, 1, before};
    *a = (onncc_axis){pairs.output, a->output, (a->taps + 1) / 2, (a->stride + 1) / 2, 1, 0};
    return pairs;
}

static bool convolve_pool(onncc_node *pool, const onncc_array *array)
{
    found_layer found;
    if (find_layer(pool, &found) || found.last == pool || !dtype_is_byte(found.layer.result_type))
        return false;
    builder *b = onncc_builder_before(found.last);
    onncc_builder_absorb(b, pool);
    value *x = found.inputs[0];
    onncc_axis axes[] = {found.layer.y, found.layer.x};
    k_rescale r = {constant_int(found.last->inputs[RQ_OFFSET].value, 0),
                   (int32_t)constant_int(found.last->inputs[RQ_MULTIPLIER].value, 0),
                   (int32_t)constant_int(found.last->inputs[RQ_SHIFT].value, 0)};
    /* A pool's padding adds a stored 0. */
    double zero = reads_padding(&found.layer) ? 0 : stored_zero(x);
    r.offset += (int64_t)zero * axes[0].taps * axes[1].taps * r.multiplier;
    while ((is_too_large(array, axes[0]) || is_too_large(array, axes[1])) && is_halvable(axes[0]) &&
           is_halvable(axes[1]) && r.shift >= 2) {
        onncc_axis pairs[] = {halve(&axes[0]), halve(&axes[1])};
        int shift = pairs[0].taps + pairs[1].taps - 2;
        x = averaged(b, x, pairs, shift);
        r.shift -= shift;
        r.offset /= 1 << shift;
        b->job->module->fidelity = QUANTISED;
    }
    onncc_node_replace(found.last,
                       scaled(b, window_sums(b, x, zero, axes), r, narrowing_of(found.last)));
    onncc_node_drop(pool);
    return true;
}

/* Sums and rescalings */

static bool comes_from_array(const value *x)
{
    const onncc_node *maker = value_storage(x)->producer;
    return onncc_node_is(maker, "requantise") && !maker->assignment &&
           (is_sum(maker) || is_product(maker->inputs[RQ_X].value->producer));
}

static bool may_go_to_array(const onncc_node *node)
{
    return is_product(node) || onncc_node_is(node, "sum_pool") || onncc_node_is(node, "requantise");
}

static bool has_array_reader(const value *x)
{
    use_list readers = readers_of(x);
    for (size_t i = 0; i < readers.count; i++)
        if (may_go_to_array(readers.items[i]->user))
            return true;
    return false;
}

/* A sum's result is neither clamped nor aligned, which only a product without padding ignores. */
static bool needs_rescaling_after(const value *sum)
{
    use_list readers = readers_of(sum);
    for (size_t i = 0; i < readers.count; i++) {
        onncc_node *user = readers.items[i]->user;
        found_layer found;
        if (may_go_to_array(user) && (clamp_matters(sum) || !is_product(user) ||
                                      (!find_layer(user, &found) && reads_padding(&found.layer))))
            return true;
    }
    return false;
}

double term_span(const onncc_node *sum, int side)
{
    interval range = stored_range(sum->inputs[side ? RQ_Y : RQ_X].value);
    return fabs(term_scale(sum, side)) * fmax(range.high - range.low, 1);
}

double term_scale(const onncc_node *sum, int side)
{
    return ldexp(constant_real(sum->inputs[side ? RQ_Y_MULTIPLIER : RQ_MULTIPLIER].value, 0),
                 -(int)(constant_int(sum->inputs[RQ_SHIFT].value, 0) & 63));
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

/* The narrower term does not fill its bytes, so its maker could not clamp it at both ends. */
static bool needs_rescaling_before(const onncc_node *sum, int side)
{
    const value *x = sum->inputs[side ? RQ_Y : RQ_X].value;
    return comes_from_array(x) &&
           (x->use_count > 1 || value_storage(x) != x || is_sum(x->producer) ||
            (clamp_matters(x) && term_span(sum, side) < term_span(sum, !side)));
}

static bool prepare_sum(onncc_node *sum)
{
    found_layer found;
    const char *wrong = find_layer(sum, &found);
    int rank = output_type(sum)->rank;
    if (!wrong && (rank < 2 || rank > 4 || !dtype_is_byte(output_type(sum)->dtype) ||
                   term_scale(sum, 0) * term_scale(sum, 1) == 0))
        wrong = "arrays add two tensors of bytes with two to four axes, and give bytes";
    if (!wrong && !comes_from_array(found.inputs[0]) && !comes_from_array(found.inputs[1]))
        wrong = "the host has both its terms";
    if (wrong || is_plain_sum(sum))
        return wrong && stay_on_host(sum, wrong);
    for (int side = 0; side < 2; side++)
        if (needs_rescaling_before(sum, side))
            node_set_input(sum, side ? RQ_Y : RQ_X,
                           copied(onncc_builder_before(sum), found.inputs[side]));
    if (needs_rescaling_after(sum->outputs[0])) {
        builder *b = onncc_builder_before(sum);
        onncc_node_replace(sum, copied(b, rebuild(b, sum, node_inputs(sum))));
    }
    return true;
}

/* One that is alike for all channels costs the host nothing, if that converts the tensor anyway. */
static bool convolve_rescaling(onncc_node *node)
{
    value *x = node->inputs[RQ_X].value;
    bool by_channel = x->type.rank == 3 || x->type.rank == 4;
    for (size_t i = RQ_MULTIPLIER; i <= RQ_SHIFT; i++)
        by_channel &=
            node->inputs[i].value->constant && varies_only_along(input_type(node, i), &x->type, 1);
    if (!by_channel || !dtype_is_byte(x->type.dtype) || !dtype_is_byte(output_type(node)->dtype) ||
        (has_one_rescaling(node) && !(comes_from_array(x) && has_array_reader(node->outputs[0]))))
        return false;
    node_set_input(node, RQ_X, window_sums(onncc_builder_before(node), x, 0, single_taps));
    return true;
}

static onncc_outcome as_convolutions(onncc_job *job, onncc_node *node)
{
    const onncc_platform *platform = job->platform;
    const onncc_array *array = array_for(platform, ONNCC_DEPTHWISE);
    bool changed = false;
    if (is_sum(node) && !(array && array_for(platform, ONNCC_RESCALE)))
        stay_on_host(node, "no module has a pattern for it");
    else if (is_sum(node))
        changed = prepare_sum(node);
    else if (array && onncc_node_is(node, "sum_pool") && !platform->chip.plain_mapping)
        changed = convolve_pool(node, array);
    else if (array && onncc_node_is(node, "requantise") && !node->graph->parent)
        changed = convolve_rescaling(node);
    return changed ? ONNCC_CHANGED : ONNCC_UNCHANGED;
}

const onncc_pass as_convolutions_pass = PASS("as-convolutions", .on_compute = as_convolutions);
